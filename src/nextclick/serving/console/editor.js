// Editing one placement, beside a preview of its list.
import { armsForm } from "./arms.js";
import { changedElsewhere, choiceNote, differences } from "./conflict.js";
import { code, field, form, h, message, mistake, panel, redraw, reveal } from "./dom.js";
import { addressOfSaved, checkName, definitionOf, draftOf, isEdited, unsaved } from "./draft.js";
import { optionsForm } from "./options.js";
import { fieldsForm, pageForm } from "./page-form.js";
import { preview } from "./preview.js";
import { placementTag } from "./snippets.js";
import { deletePlacement, isStale, readPlacement, savePlacement } from "./versions.js";

let justCreated;

/** Whether the owner accepts what saving would do to a running experiment. */
function mayReplace(name, saved, definition) {
  if (!saved?.arms || differences(saved, definition).every((setting) => setting === "fields")) return true;
  const effect = definition.arms ? "Saving starts a new one, which counts from zero." : "Saving ends it.";
  return confirm(`An experiment is running on ${name}. ${effect} Its results so far are kept. Save?`);
}

const onYourPage = (name, recipe) =>
  panel(
    "On your page",
    h("p.soft", "Put this where the list belongs, on a page that has ", h("a", { href: "#setup" }, "the script"), "."),
    code(placementTag(name, recipe?.widget)),
  );

/** Edits `work` in place. The element's `resume` is called whenever the service answers. */
export function editor(work, recipe, overview) {
  const isNew = !work.version;
  const outcome = message(),
    conflict = h("div"),
    listForm = h("div"),
    otherForms = h("div.stack"),
    state = h("span.unsaved"),
    shown = preview(() => work.draft);
  const nameInput = h("input", { name: "name", value: work.name, autocomplete: "off", oninput: rename });
  const json = h("textarea", {
    rows: 12,
    spellcheck: false,
    ariaLabel: "The placement as JSON",
    oninput: keepTypedJson,
    onchange: () => outcome.run(takeJson),
  });

  function showState() {
    const isUnsaved = isEdited(work);
    if (isUnsaved) unsaved.set(work.address, work);
    else unsaved.delete(work.address);
    state.textContent = isUnsaved || isNew ? "Not saved yet" : "";
  }

  function showJson() {
    try {
      json.value = work.typedJson ?? JSON.stringify(definitionOf(work.draft), null, 2);
    } catch {
      // The preview says what is unfinished.
    }
  }

  function changed() {
    outcome.say(null);
    showState();
    showJson();
    shown.refresh();
  }

  function rename() {
    work.name = nameInput.value.trim();
    redraw(conflict);
    showState();
  }

  function keepTypedJson() {
    work.typedJson = json.value;
    showState();
  }

  function takeJson() {
    if (work.typedJson === undefined) return;
    try {
      work.draft = draftOf(JSON.parse(work.typedJson));
    } catch {
      throw mistake(
        json,
        "This is not the JSON of a placement. Check its quotes, commas and brackets, or undo changes.",
      );
    }
    work.typedJson = undefined;
    draw();
    changed();
  }

  function draw() {
    const { draft } = work;
    redraw(listForm, panel("The list", optionsForm(draft, overview, changed, false)));
    redraw(
      otherForms,
      panel("Experiment", armsForm(draft, overview, changed)),
      fieldsForm(draft.options, overview, changed),
      pageForm(draft.options, overview, changed),
    );
    showJson();
  }

  function undo() {
    Object.assign(work, { draft: draftOf(work.start.definition), name: work.start.name, typedJson: undefined });
    nameInput.value = work.name;
    redraw(conflict);
    draw();
    changed();
  }

  function leave(address) {
    unsaved.delete(work.address);
    if (element.isConnected) location.hash = address;
  }

  /** Later edits are measured against this version. The form is left as it is. */
  function startFrom(version) {
    Object.assign(work, { version, start: { name: work.name, definition: version.definition } });
  }

  function takeTheirs(version) {
    if (!version) return leave("#placements");
    startFrom(version);
    undo();
    outcome.show("This is the placement as it is now saved.");
  }

  function ask(note) {
    redraw(conflict, note);
    reveal(conflict);
  }

  function askWhichToKeep(theirs) {
    const overwrite = () => outcome.run(() => save(theirs));
    if (isNew) {
      const choices = [
        ["Choose another name", () => reveal(nameInput)],
        ["Replace it with mine", overwrite],
      ];
      return ask(
        choiceNote(`There is already a placement called ${work.name}`, "Nothing has been overwritten.", choices),
      );
    }
    const wouldRestart = work.version.definition.arms && work.draft.arms.length > 0 && !theirs?.definition.arms;
    const saveMine = wouldRestart ? "Save mine, and start the experiment again" : "Save mine over theirs";
    const choices = [
      [theirs ? "Use theirs, and drop my changes" : "Leave it deleted", () => takeTheirs(theirs)],
      [theirs ? saveMine : "Create it again", overwrite],
    ];
    ask(changedElsewhere(work.version, theirs, choices));
  }

  /** Gives the saved version, or null if the owner has to choose first. */
  async function write(definition, replaced) {
    try {
      return await savePlacement(work.name, definition, replaced);
    } catch (error) {
      if (!isStale(error)) throw error;
    }
    const theirs = await readPlacement(work.name);
    // An earlier try may have been saved, though its reply was lost.
    if (theirs && !differences(theirs.definition, definition).length) return theirs;
    askWhichToKeep(theirs);
    return null;
  }

  async function save(replaced) {
    takeJson();
    if (isNew) checkName(work.name, "name");
    const definition = structuredClone(definitionOf(work.draft));
    if (!isNew && !isEdited(work) && replaced === work.version) return "Nothing has changed.";
    if (!mayReplace(work.name, replaced?.definition, definition)) return null;
    redraw(conflict);
    state.textContent = "Saving…";
    nameInput.readOnly = true;
    try {
      const version = await write(definition, replaced);
      if (!version) return null;
      startFrom(version);
      if (isNew) return openCreated();
    } finally {
      nameInput.readOnly = false;
      showState();
    }
    if (isEdited(work)) return "Your earlier changes are saved. Press Save again for those that you made meanwhile.";
    return "Saved. Pages get this list from now on.";
  }

  function openCreated() {
    leave(addressOfSaved(work.name));
    work.address = justCreated = addressOfSaved(work.name);
  }

  async function remove(version) {
    if (!confirm(`Delete ${work.name} and its results? Pages that use it will get no list.`)) return;
    try {
      await deletePlacement(work.name, version);
    } catch (error) {
      if (!isStale(error) && error.status !== 404) throw error;
      const theirs = await readPlacement(work.name);
      const choices = [
        ["Keep it, and show theirs", () => takeTheirs(theirs)],
        ["Delete it anyway", () => outcome.run(() => remove(theirs))],
      ];
      if (theirs) return ask(changedElsewhere(work.version, theirs, choices));
    }
    leave("#placements");
  }

  const hint = "Pages ask for the list by this name. Visitors never see it.";
  const element = form(
    ".stack",
    () => outcome.run(() => save(work.version)),
    h(
      "div.editor",
      h(
        "div.stack",
        isNew && panel(recipe.widget, h("p.soft", `${recipe.lists}.`), field("Name", nameInput, hint)),
        !isNew && onYourPage(work.name, recipe),
        listForm,
      ),
      shown,
      h(
        "div.stack",
        otherForms,
        h("details.panel", h("summary", "Edit as JSON"), json),
        !isNew &&
          h("button.link.danger", { onclick: () => outcome.run(() => remove(work.version)) }, "Delete this placement"),
      ),
    ),
    h(
      "div.save",
      conflict,
      outcome,
      h(
        "div.controls",
        h("button.primary", { type: "submit" }, isNew ? "Create" : "Save"),
        h("button", { onclick: undo }, "Undo changes"),
        state,
      ),
    ),
  );
  draw();
  showState();
  if (justCreated === work.address) outcome.say("Created. To show it, copy the line under “On your page”.");
  justCreated = undefined;
  return Object.assign(element, { noValidate: true, resume: shown.retry });
}
