// What a dry run says of a file: its match with the visits, what it would change, and how it was read.
import { field, h, select } from "./dom.js";
import { count, counted, share } from "./format.js";
import { valueText } from "./items.js";

const ROLES = {
  id: "Product id",
  title: "Title",
  price: "Price",
  image: "Picture",
  link: "Page's address",
  category: "Category",
  brand: "Brand",
  available: "Stock",
};
const WELL_MATCHED = 0.5,
  SHOWN_VALUES = 4,
  SHOWN_CHARACTERS = 80;

function shortened(value) {
  const text = valueText(value);
  return text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text;
}

const kindOf = (value) => ({ number: "a number", string: "text", boolean: "yes or no" })[typeof value] ?? "a list";

/** Why it looks like the wrong file. */
export function doubts({ removed, preview }) {
  const wordings = {
    removes: `It would remove ${counted(removed, "product")}, which is most of your catalogue. It may be cut short.`,
    unmatched: "Few or none of its ids are those of the products that your visitors open.",
    retitles: `It would change or remove the titles of ${counted(preview.retitled, "product")}.`,
  };
  return preview.needs_confirming.map((cause) => h("li", wordings[cause]));
}

function match({ coverage }) {
  if (!coverage) return h("p.soft", "There are no visits yet to check its ids against.");
  const missing = coverage.missing.length > 0 && ` The most visited ids that it lacks: ${coverage.missing.join(", ")}.`;
  const part = missing && coverage.events > 0.999 ? "nearly all" : share(coverage.events);
  const text = `Its products account for ${part} of your visitors' views and purchases.`;
  return h(coverage.events < WELL_MATCHED ? "p.note.warn" : "p", text, missing);
}

function sample({ id, title, before, after }) {
  function describe([name, value]) {
    if (!(name in before)) return `${name}: ${shortened(value)}`;
    if (valueText(before[name]) === valueText(value))
      return `${name}: ${shortened(value)}, now read as ${kindOf(value)}`;
    return `${name}: ${shortened(before[name])} → ${shortened(value)}`;
  }
  const values = Object.entries(after).filter(([name]) => name !== "title" || name in before);
  values.sort(([one], [other]) => (other === "title") - (one === "title"));
  const lines = values.slice(0, SHOWN_VALUES).map((value) => h("small", describe(value)));
  if (values.length > SHOWN_VALUES) lines.push(h("small", `and ${count(values.length - SHOWN_VALUES)} more`));
  return h("li", h("b", title), title !== String(id) && h("span.soft", ` · ${id}`), lines);
}

export function samples(counts) {
  const kinds = Object.entries(counts.preview.samples).filter(([, some]) => some.length);
  const section = ([kind, some]) => {
    const title = `${count(counts[kind])} ${kind}${counts[kind] > some.length ? ", such as" : ""}`;
    return h("section", h("h3", title), h("ul.samples", some.map(sample)));
  };
  return kinds.map(section);
}

export const countsText = (counts) =>
  ["added", "changed", "removed", "unchanged"].map((kind) => `${count(counts[kind])} ${kind}`).join(", ");

export function effects(counts) {
  const { report, dropped_attributes: dropped } = counts.preview;
  const layout = report.layout ? ` (${report.layout})` : "";
  const unavailable = report.unavailable ? `, with ${count(report.unavailable)} out of stock or withdrawn` : "";
  const holds = `It holds ${counted(report.items, "product")}${layout}${unavailable}.`;
  const lost = `It has no column for these, so all products lose them: ${dropped.join(", ")}.`;
  return [
    h("p", holds, " If you apply it: ", h("b", countsText(counts)), "."),
    match(report),
    dropped.length > 0 && h("p.note.warn", lost),
  ];
}

function foundFor(role, report) {
  if (role === "id") return report.id_column;
  if (role === "available") return report.named_columns.available ?? report.availability[0];
  return report.named_columns[role] ?? report.roles[role];
}

/** A menu of the file's columns for each role. Without a report, only the id can be chosen. */
export function columnChoices({ columns, report }, chosen, choose) {
  const menu = (role) => {
    const found = report && !chosen[role] && foundFor(role, report);
    const first = chosen[role] ? "Find it for me" : found ? `Found: ${found}` : "Not found";
    const choices = [[undefined, first], ...columns.map((name) => [name, name])];
    return field(
      ROLES[role],
      select(choices, chosen[role], (name) => choose(role, name), { "data-key": role }),
    );
  };
  const roles = report ? Object.keys(ROLES) : ["id"];
  const missing = roles.filter((role) => report && !foundFor(role, report)).map((role) => ROLES[role].toLowerCase());
  return [
    h(
      "summary",
      { "data-key": "columns" },
      "Check or correct the columns",
      missing.length > 0 && h("small", `Not found: ${missing.join(", ")}.`),
    ),
    h("div.fields", roles.map(menu)),
  ];
}
