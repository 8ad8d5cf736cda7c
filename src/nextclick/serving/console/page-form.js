// The forms for the attributes that pages receive, and for those by which they may narrow a list.
import { checkbox, h, panel } from "./dom.js";
import { cardFields } from "./items.js";

/** A box for each name, which puts it in the list `options[option]`. */
function ticks(options, option, names, changed) {
  const toggle = (name) => (checked) => {
    const others = (options[option] ?? []).filter((one) => one !== name);
    const chosen = checked ? [...others, name] : others;
    options[option] = chosen.length ? chosen : undefined;
    changed();
  };
  const ticked = options[option] ?? [];
  return h(
    "div.checks",
    [...new Set([...names, ...ticked])].map((name) => checkbox(name, ticked.includes(name), toggle(name))),
  );
}

function besidesCards({ attributes, roles }) {
  const onCards = cardFields().map((role) => roles[role]);
  return Object.keys(attributes).filter((name) => !onCards.includes(name));
}

export function fieldsForm(options, overview, changed) {
  const names = [...cardFields(), ...besidesCards(overview)];
  if (!names.length) return null;
  return panel(
    "What pages receive",
    h("p.soft", "Anyone can read these attributes from your pages. Cards show the title, link, image and price."),
    ticks(options, "fields", names, changed),
  );
}

export function pageForm(options, overview, changed) {
  const names = besidesCards(overview).filter((name) => ["text", "list"].includes(overview.attributes[name]));
  if (!names.length && !options.page) return null;
  return h(
    "details.panel",
    { open: Boolean(options.page?.length) },
    h("summary", "Let each page narrow the list"),
    h(
      "div.stack",
      h(
        "p.soft",
        "One placement can serve every category. Tick up to four attributes, and let each page give its own value, as in ",
        h("code", 'data-page-category="Camping"'),
        ".",
      ),
      ticks(options, "page", names, changed),
    ),
  );
}
