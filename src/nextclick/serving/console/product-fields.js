// A control for each of a product's attributes. What is typed stays text until it is saved.
import { checkbox, field, h, mistake } from "./dom.js";
import { readNumber } from "./format.js";
import { attributeFor } from "./items.js";

const LONG_TEXT = 120;
const LABELS = { title: "Title", price: "Price", image: "Picture's address", link: "Page's address" };

/** What an attribute's control holds before it is edited. */
export function entryFor(item, name) {
  if (name === "available") return !item.unlisted?.some(({ cause }) => cause === "unavailable");
  const value = item.attributes[name] ?? "";
  return typeof value === "boolean" ? value : [value].flat().join("\n");
}

/** An entry as the service takes it. `type` is the attribute's. */
export function valueFrom(entry, name, type) {
  if (typeof entry === "boolean") return entry;
  const text = entry.trim();
  if (!text) return null;
  if (type === "list") return text.split(/\s*\n\s*/);
  const isPrice = name === attributeFor("price");
  if (type !== "number" && !isPrice) return text;
  const number = readNumber(text);
  if (Number.isNaN(number) || (isPrice && number < 0))
    throw mistake(name, `Enter a number, such as ${isPrice ? "12.50, without the currency" : "12 or 0.5"}.`);
  return number;
}

function control(label, name, type, entry, edit) {
  if (type === "boolean") return checkbox(label, entry === true, (checked) => edit(name, checked));
  const properties = { name, value: entry, "data-key": name, oninput: ({ target }) => edit(name, target.value) };
  if (type === "list") return field(label, h("textarea", { rows: 3, ...properties }), "One on each line.");
  if (entry.length > LONG_TEXT || entry.includes("\n")) return field(label, h("textarea", { rows: 4, ...properties }));
  return field(label, h("input", properties), type === "date" && "As in 2030-12-31.");
}

/** `types` has each attribute's type, `entryOf` gives its present entry, and `edit` takes a new one. */
export function productFields(types, entryOf, edit) {
  const main = Object.entries(LABELS).map(([role, label]) => [label, attributeFor(role)]);
  const others = Object.keys(types).filter((name) => name !== "available" && !main.some(([, own]) => own === name));
  const controlFor = ([label, name]) => {
    const entry = entryOf(name);
    return control(label, name, typeof entry === "boolean" ? "boolean" : types[name], entry, edit);
  };
  return [
    controlFor(["Available: it is in stock", "available"]),
    h("div.fields", [...main, ...others.map((name) => [name, name])].map(controlFor)),
  ];
}
