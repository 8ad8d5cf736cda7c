// The list that a placement would give as it is being edited. Nothing is saved or counted.
import { call, latestOnly, searchItems } from "./api.js";
import { checkbox, debounced, field, h, message, redraw, redrawFor, select } from "./dom.js";
import { definitionOf } from "./draft.js";
import { cardFields, itemsOf, listed, picture, titleOf } from "./items.js";
import { picker } from "./picker.js";
import { remarksOn } from "./remarks.js";

/** `read` gives the present draft. The element's `refresh` shows its list, and `retry` does if the last try got no reply. */
export function preview(read) {
  const rows = h("ol.list", { ariaLabel: "Preview" }),
    context = h("div.stack"),
    arms = h("div"),
    outcome = message(),
    remarks = h("div.stack.remarks", { role: "status" });
  let item,
    arm,
    inCart = false,
    wasUnanswered = false;

  function listFor(definition) {
    const ids = item ? [item.id] : [];
    const visit = inCart ? { items: [], cart: ids } : { items: ids };
    return call("POST", "v1/preview", { definition, arm, ...visit, fields: cardFields(), explain: true });
  }

  function offerArms(names) {
    if (!names.includes(arm)) arm = names.at(-1);
    redrawFor(
      arms,
      names,
      () =>
        names.length > 0 &&
        field(
          "Arm",
          select(
            names.map((name) => [name, name]),
            arm,
            (name) => set(() => (arm = name)),
          ),
        ),
    );
  }

  const ask = latestOnly(async () => {
    const draft = structuredClone(read()),
      definition = definitionOf(draft);
    offerArms(draft.arms.map(({ name }) => name));
    const list = await listFor(definition);
    const listWithout = (rule) => listFor(definitionOf(draft, rule));
    return { list, texts: await remarksOn(list, draft, arm, listWithout) };
  });

  async function show() {
    wasUnanswered = false;
    try {
      const { list, texts } = await ask();
      redraw(
        rows,
        itemsOf(list).map((one, place) => h("li.item", listed(one, place))),
      );
      redrawFor(remarks, texts, () => texts.map(([text, kind]) => h(`p.note.${kind}`, text)));
      outcome.say(null);
      rows.classList.remove("old");
    } catch (error) {
      wasUnanswered = [0, 503].includes(error.status);
      redrawFor(remarks, [], () => null);
      outcome.say(error.message, "warn");
      rows.classList.add("old");
    }
  }

  function set(change) {
    change();
    redrawFor(context, item ?? null, () =>
      item
        ? [
            h(
              "div.item",
              picture(item),
              h("span", h("small", "The visitor is looking at"), h("b", titleOf(item))),
              h("button.link", { onclick: () => set(() => (item = undefined)) }, "Clear"),
            ),
            checkbox("It is in their cart", inCart, (checked) => set(() => (inCart = checked))),
          ]
        : h("p.soft", "The visitor has opened nothing yet, as on a home page."),
    );
    show();
  }

  searchItems("", 1)
    .catch(() => [])
    .then(([first]) => set(() => (item ??= first)));
  const element = h(
    "section.panel.preview",
    h("h2", "Preview"),
    picker("Preview for an item", (picked) => set(() => (item = picked))),
    context,
    arms,
    outcome,
    remarks,
    rows,
  );
  return Object.assign(element, { refresh: debounced(show), retry: () => void (wasUnanswered && show()) });
}
