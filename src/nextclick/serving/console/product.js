// One product: whether it is listed, and its attributes to edit.
import { at, get, request } from "./api.js";
import { openDialog } from "./dialog.js";
import { form, h, message, mistake, redraw, reveal } from "./dom.js";
import { counted } from "./format.js";
import { picture, titleOf, valueText, whyUnlisted } from "./items.js";
import { draftOf, keepDraft } from "./product-draft.js";
import { entryFor, productFields, valueFrom } from "./product-fields.js";

const isOutside = (item) => ["removed", "absent"].includes(item.unlisted?.[0].cause);

function standing(item) {
  const causes = whyUnlisted(item);
  if (!causes.length) return h("p.note.good", h("b", "Listed"), "It may be recommended.");
  const advice = isOutside(item) ? " Save it here to add it to the catalogue." : "";
  return h("p.note.warn", h("b", "Not listed"), causes.join(" ") + advice);
}

function differences(before, after) {
  const names = Object.keys({ ...before.attributes, ...after.attributes });
  const [was, is] = [before, after].map((item) => (name) => valueText(item.attributes[name]));
  if (isOutside(after) && !isOutside(before)) return ["It was taken out of the catalogue."];
  return names.filter((name) => was(name) !== is(name)).map((name) => `${name}: ${was(name)} → ${is(name)}`);
}

/** The service's refusal of a value, beside the value's control. */
function placed(error) {
  const found = error.message.match(/^For the attribute '(.+?)', (.*)$/s);
  return found
    ? mistake(
        found[1],
        found[2].replace(/^./, (first) => first.toUpperCase()),
      )
    : error;
}

/** Opens a product as it is now. `closed` is given its latest state. */
export async function openProduct(id, closed) {
  const path = at("items", id);
  const [reply, attributes] = await Promise.all([request("GET", path), get("v1/attributes")]);
  const types = Object.fromEntries(attributes.map(({ name, type }) => [name, type]));
  let latest = reply;
  const draft = draftOf(id) ?? { base: latest.data, etag: latest.etag, changes: {} };
  const [head, fields, conflict, unsaved, outcome] = [h("div.stack"), h("div.stack"), h("div"), h("span"), message()];
  let sending = {};

  function keep() {
    keepDraft(id, draft);
    const isEdited = Object.keys(draft.changes).length > 0;
    redraw(
      unsaved,
      isEdited && [h("span.tag.warn", "Unsaved"), " ", h("button.link", { onclick: discard }, "Discard")],
    );
  }

  function edit(name, entry) {
    draft.changes[name] = entry;
    if (entry === entryFor(draft.base, name) && !(name in sending)) delete draft.changes[name];
    outcome.say();
    keep();
  }

  function draw() {
    const item = latest.data;
    const about = h("div", h("h2", titleOf(item)), h("small", `Id ${id} · in ${counted(item.sessions, "session")}`));
    redraw(head, h("div.item", picture(item), about), standing(item));
    const entryOf = (name) => draft.changes[name] ?? entryFor(draft.base, name);
    const caret = document.activeElement.selectionStart;
    redraw(fields, productFields(types, entryOf, edit));
    if (fields.contains(document.activeElement)) document.activeElement.setSelectionRange(caret, caret);
    keep();
  }

  function rebase() {
    Object.assign(draft, { base: latest.data, etag: latest.etag });
    redraw(conflict);
  }

  function discard() {
    draft.changes = {};
    rebase();
    draw();
    outcome.show("Your changes were discarded.", "plain");
  }

  function overrule() {
    rebase();
    outcome.run(save);
  }

  function showConflict() {
    const changes = differences(draft.base, latest.data).map((text) => h("li", text));
    const choices = h(
      "div.controls",
      h("button", { onclick: overrule }, "Save my changes on top"),
      h("button", { onclick: discard }, "Discard my changes"),
    );
    const title = h("b", "Changed elsewhere since you opened it. Your changes are not saved.");
    redraw(conflict, h("div.note.warn.stack", title, h("ul", changes), choices));
    reveal(conflict);
  }

  async function save() {
    const entries = Object.entries(draft.changes);
    if (!entries.length && !isOutside(latest.data)) return "There are no changes to save.";
    const body = Object.fromEntries(entries.map(([name, entry]) => [name, valueFrom(entry, name, types[name])]));
    if (isOutside(latest.data)) body.available ??= true;
    sending = { ...draft.changes };
    outcome.say("Saving…", "plain");
    try {
      latest = await request("PUT", path, { body, ifMatch: draft.etag });
    } catch (error) {
      if (error.status !== 412) throw placed(error);
      latest = await request("GET", path);
      return showConflict();
    } finally {
      sending = {};
    }
    for (const [name, entry] of entries) if (draft.changes[name] === entry) delete draft.changes[name];
    rebase();
    if (!dialog.open) return tellClosed();
    draw();
    if (Object.keys(draft.changes).length) return "Saved, but for what you have changed since.";
    return latest.data.unlisted ? `Saved. It is not listed. ${whyUnlisted(latest.data).join(" ")}` : "Saved.";
  }

  function tellClosed() {
    keep();
    closed(latest.data);
  }

  const controls = h(
    "div.controls",
    h("button.primary", { type: "submit" }, "Save"),
    h("button", { onclick: () => dialog.close() }, "Close"),
    unsaved,
  );
  const content = form(
    ".stack",
    () => outcome.run(save),
    head,
    fields,
    h("small", "Your next product feed overrides what you change here."),
    h("a", { href: `#visit?${new URLSearchParams({ item: id })}` }, "See what follows it"),
    conflict,
    h("div.dialog-foot.stack", outcome, controls),
  );
  draw();
  const dialog = openDialog(".product", titleOf(latest.data), content, tellClosed);
  if (draft.etag !== latest.etag) showConflict();
}
