// Sending a product feed to the catalogue. Nothing is applied before its preview has been seen.
import { call, latestOnly } from "./api.js";
import { openDialog } from "./dialog.js";
import { checkbox, h, message, mistake, redraw, reveal } from "./dom.js";
import { readFailure, remedy } from "./upload-failure.js";
import { columnChoices, countsText, doubts, effects, samples } from "./upload-preview.js";

const PATIENCE_MS = 600_000;
const MODES = [
  ["PUT", "Replace the catalogue", "The file has all your products. Any others are no longer recommended."],
  ["POST", "Merge into the catalogue", "The file adds or updates some products. The others stay."],
];

function send(content, { method, reading, columns }, flags) {
  const query = new URLSearchParams(flags);
  for (const [name, value] of Object.entries(reading)) if (value) query.set(name, value);
  for (const [role, name] of Object.entries(columns)) if (name) query.append("column", `${role}:${name}`);
  return call(method, `v1/items?${query}`, content, PATIENCE_MS);
}

const outline = ({ added, changed, removed, preview }) => String([added, changed, removed, preview.needs_confirming]);

/** `applied` is given the counts. `failed` is given an error that came after the dialog was closed. */
function review(name, content, applied, failed) {
  const choices = { method: "PUT", reading: { encoding: "utf-8" }, columns: {} };
  const dryRun = latestOnly(() => send(content, choices, { dry_run: true }));
  const [verdict, remedies, result] = [h("div.stack"), h("div.stack"), h("div.stack")];
  const [columns, examples] = [h("details"), h("div.changes")];
  const outcome = message(),
    offered = new Set();
  const button = h("button.primary", { onclick: () => outcome.run(apply) }),
    cancel = h("button", { onclick: () => dialog.close() }, "Cancel");
  let seen, confirmation, table;

  function choose(settings, setting, value) {
    settings[setting] = value;
    preview();
  }

  function drawColumns() {
    if (table)
      redraw(
        columns,
        columnChoices(table, choices.columns, (role, to) => choose(choices.columns, role, to)),
      );
  }

  function show(counts) {
    [seen, table] = [counts, counts.preview];
    const causes = doubts(counts);
    const sure = causes.length > 0 && checkbox("This is the right file, and I mean these changes", false, () => {});
    confirmation = sure ? sure.querySelector("input") : null;
    redraw(verdict, sure && h("div.note.bad.stack", h("b", "This may be the wrong file"), h("ul", causes), sure));
    redraw(result, effects(counts));
    redraw(examples, samples(counts));
    drawColumns();
    button.disabled = false;
  }

  function showFailure(error) {
    const { text, setting, names } = readFailure(error),
      isFilesFault = [413, 422].includes(error.status);
    const title = h("b", `${name} could not be ${isFilesFault ? "read" : "checked"}. Nothing has changed.`);
    const again = !isFilesFault && h("button", { onclick: preview }, "Try again");
    redraw(verdict, h("div.note.bad.stack", { role: "alert" }, title, h("p", text), again));
    redraw(result);
    redraw(examples);
    columns.open ||= setting === "id";
    if (setting === "id") table = { columns: names };
    else if (setting && !offered.has(setting)) {
      offered.add(setting);
      remedies.append(remedy(setting, names, choices.reading[setting], (to) => choose(choices.reading, setting, to)));
    }
    drawColumns();
  }

  async function preview() {
    button.disabled = true;
    button.textContent = MODES.find(([method]) => method === choices.method)[1];
    outcome.say(`Reading ${name}…`, "plain");
    await dryRun().then(show, showFailure);
    outcome.say();
    if (!dialog.contains(document.activeElement)) reveal(title);
  }

  async function apply() {
    if (confirmation && !confirmation.checked) throw mistake(confirmation, "Tick this to go on, or cancel.");
    outcome.say("Applying…", "plain");
    settings.disabled = true;
    cancel.textContent = "Close";
    try {
      const latest = await dryRun();
      if (outline(latest) !== outline(seen)) {
        show(latest);
        throw new Error("The catalogue has changed meanwhile, so nothing was applied. Check the changes again.");
      }
      const counts = await send(content, choices, { confirm: Boolean(confirmation) });
      dialog.close();
      applied(counts);
    } catch (error) {
      if (dialog.open) throw error;
      failed(error);
    } finally {
      settings.disabled = false;
      cancel.textContent = "Cancel";
    }
  }

  const mode = ([method, label, hint]) => {
    const onchange = () => choose(choices, "method", method);
    const input = h("input", { type: "radio", name: "mode", checked: method === choices.method, onchange });
    return h("label.check", input, h("span", label, h("small", hint)));
  };
  const title = h("h2", `Preview of ${name}`),
    modes = h("div.fields", { role: "radiogroup", ariaLabel: "What to do with the file" }, MODES.map(mode));
  const settings = h("fieldset.stack", modes, verdict, remedies, result, columns, examples);
  const foot = h("div.dialog-foot.stack", outcome, h("div.controls", button, cancel));
  const intro = h("div", title, h("small", "Nothing changes until you apply it."));
  const dialog = openDialog(".upload", title.textContent, h("div.stack", intro, settings, foot));
  reveal(title);
  preview();
}

/** A button that asks for a file, previews it, and reports on `outcome`. */
export function uploadButton(outcome, done) {
  const input = h("input", { type: "file", hidden: true, onchange: () => input.files[0] && open(input.files[0]) });

  async function open(file) {
    const failed = (error) => outcome.show(`${file.name}: ${error.message}`, "bad");
    function applied(counts) {
      outcome.show(`Applied ${file.name}: ${countsText(counts)}.`);
      done?.();
    }
    outcome.say();
    // A copy, so that what is applied is what was previewed, even if the file is saved again meanwhile.
    await file.arrayBuffer().then((bytes) => review(file.name, new Blob([bytes]), applied, failed), failed);
    input.value = "";
  }

  return h("span", input, h("button", { onclick: () => input.click() }, "Upload a product feed"));
}
