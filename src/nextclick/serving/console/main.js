// The frame: which screen is shown, and whether the service is answering.
//
// A screen is a function of the latest overview and of the address's parameters. It gives its
// element, and `update`, which is called with every overview while the screen is shown, or
// less often if it also gives `isCostly`. If it gives `fail`, that is called when none comes.
import { get, getPlacements, hasKey, setKey } from "./api.js";
import { catalogue } from "./catalogue.js";
import { h, redraw } from "./dom.js";
import { experiments } from "./experiments.js";
import { sentence } from "./format.js";
import { health } from "./health.js";
import { home } from "./home.js";
import { useRoles } from "./items.js";
import { placements } from "./placements.js";
import { results } from "./results.js";
import { setup } from "./setup.js";
import { signIn } from "./sign-in.js";
import { visit } from "./visit.js";

const SCREENS = {
  overview: ["Overview", home],
  results: ["Results", results],
  experiments: ["Experiments", experiments],
  placements: ["Placements", placements],
  catalogue: ["Catalogue", catalogue],
  visit: ["Try a visit", visit],
  health: ["Health", health],
  setup: ["Set up", setup],
};
const POLL_MS = 3000,
  COSTLY_POLL_MS = 15_000,
  PATIENCE_MS = 5000;
const SILENT =
  "The service is not answering, so your pages may show no lists. Start it again with nextclick serve, or check your connection.";

const [nav, main, status, problem, label, signOut] = ["nav", "main", "#status", "#problem", "#label", "#sign-out"].map(
  (selector) => document.querySelector(selector),
);
let overview,
  screen,
  timer,
  signInForm,
  hasSignedIn = false,
  turn = 0;

function setText(element, text) {
  if (element.textContent !== (text ?? "")) element.textContent = text; // or it would be announced again
  element.hidden = !text;
}

function setStatus(text, kind, explanation, isOld = false) {
  setText(status, text);
  setText(problem, explanation);
  status.className = problem.className = kind;
  main.classList.toggle("old", isOld);
}

/** The screen waits behind the form, so that unsaved work outlives a change of key. */
function showSignIn() {
  if (signInForm) return;
  const reason = hasKey() && "The service no longer accepts the key that you signed in with. Enter its new admin key.";
  setKey(null);
  nav.hidden = signOut.hidden = true;
  setStatus("Signed out", "");
  signInForm = signIn(reason, () => {
    hasSignedIn = true;
    closeSignIn();
    poll();
  });
  if (screen) {
    const cover = h(
      "dialog.cover",
      { ariaLabel: "Sign in", onclose: () => signInForm && cover.showModal() },
      signInForm,
    );
    document.body.appendChild(cover).showModal();
  } else redraw(main, signInForm);
  signInForm.querySelector("input").focus();
}

function closeSignIn() {
  const cover = signInForm?.closest("dialog");
  signInForm?.remove();
  signInForm = undefined;
  cover?.close(); // which gives the focus back
  cover?.remove();
}

/** An action's error that blamed a silent service or an old key is no longer true. */
function withdrawPassingErrors() {
  for (const note of document.querySelectorAll(".passing")) {
    note.className = "note plain";
    note.textContent = "The service is answering again. Your last action may not have gone through, so try it again.";
  }
}

async function openScreen() {
  if (!Object.hasOwn(SCREENS, location.hash.slice(1).split("?")[0])) {
    const first = Object.keys(await getPlacements()).length ? "overview" : "setup";
    history.replaceState(null, "", `#${first}`);
  }
  const [name, parameters] = location.hash.slice(1).split("?"),
    [title, create] = SCREENS[name];
  const isFirst = !main.querySelector("h1") && !hasSignedIn;
  screen = create(overview, new URLSearchParams(parameters));
  document.title = `${title} · nextclick`;
  for (const link of nav.children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  redraw(main, screen.element);
  scrollTo(0, 0);
  if (!isFirst) main.querySelector("h1").focus({ preventScroll: true });
}

function showFailure(error) {
  if ([401, 403].includes(error.status) && (hasKey() || error.status === 401)) return showSignIn();
  const age = screen?.updatedAt
    ? ` The figures below are old: they are from ${screen.updatedAt.toLocaleTimeString("en-GB")}.`
    : "";
  screen?.fail?.();
  const isSilent = error.status === 0;
  const cause = isSilent ? SILENT : sentence(error.message);
  setStatus(isSilent ? "Not answering" : "Not ready", "bad", `${cause}${age} The console keeps trying.`, true);
}

async function poll() {
  const own = ++turn;
  clearTimeout(timer);
  try {
    const latest = await get("v1/overview", PATIENCE_MS);
    if (own !== turn) return;
    overview = latest;
    useRoles(overview.roles);
    nav.hidden = false;
    signOut.hidden = !overview.keys;
    setText(label, overview.label);
    if (overview.problem)
      setStatus(overview.ready ? "Needs attention" : "Not ready", "warn", sentence(overview.problem));
    else setStatus("Ready", "good");
    withdrawPassingErrors();
    if (!overview.model) {
      screen?.fail?.();
      return main.classList.add("old"); // it is warming up
    }
    if (!screen) await openScreen();
    const shown = screen;
    if (shown.isCostly && Date.now() - shown.updatedAt < COSTLY_POLL_MS) return;
    await shown.update(overview);
    shown.updatedAt = new Date();
  } catch (error) {
    if (own === turn) showFailure(error);
  } finally {
    if (own === turn && !signInForm) timer = setTimeout(() => document.hidden || poll(), POLL_MS);
  }
}

/** The demo's link carries the key after the #, which a browser sends to no server. */
function takeKeyFromAddress() {
  if (!location.hash.startsWith("#key=")) return;
  setKey(location.hash.slice("#key=".length));
  history.replaceState(null, "", location.pathname);
  closeSignIn();
}

redraw(
  nav,
  Object.entries(SCREENS).map(([name, [title]]) => h("a", { href: `#${name}` }, title)),
);
signOut.onclick = () => {
  setKey(null);
  location.reload(); // so that no screen keeps what it has read
};
addEventListener("hashchange", async () => {
  takeKeyFromAddress();
  if (overview?.model && !signInForm) await openScreen().catch(showFailure);
  poll();
});
document.addEventListener("visibilitychange", () => document.hidden || signInForm || poll());
takeKeyFromAddress();
poll();
