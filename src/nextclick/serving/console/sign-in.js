// The form that asks for the admin key, until the service accepts one.
import { get, setKey } from "./api.js";
import { field, form, h, message, mistake } from "./dom.js";

const REFUSALS = {
  401: "That key was not accepted. Check it, and try again.",
  403: "That is the API key. The console needs the admin key.",
};

/** `reason` says why someone who was signed in must do so again. */
export function signIn(reason, done) {
  const outcome = message(),
    input = h("input", { type: "password", required: true, autocomplete: "current-password" });

  async function tryKey() {
    const key = input.value.trim();
    try {
      if (/[^ -~]/.test(key)) throw { status: 401 }; // it could not be sent in a header
      setKey(key);
      await get("v1/overview");
    } catch (error) {
      setKey(null);
      input.select();
      throw error.status in REFUSALS ? mistake(input, REFUSALS[error.status]) : error;
    }
    done();
  }

  return form(
    ".panel.sign-in",
    () => outcome.run(tryKey),
    h("h1", "Sign in"),
    reason && h("p.note.warn", { role: "alert" }, reason),
    field(
      "Admin key",
      input,
      "This is the service's NEXTCLICK_ADMIN_KEY. It is kept until you sign out or close this tab.",
    ),
    outcome,
    h("button.primary", { type: "submit" }, "Sign in"),
  );
}
