// How an item is shown, whatever the shop's table calls its columns.
import { h } from "./dom.js";
import { money } from "./format.js";

const CARD_ROLES = ["title", "link", "image", "price"];
let columns = {};

/** Takes the service's word for which attribute is the title, the image and so on. */
export const useRoles = (roles = {}) => (columns = roles);

/** The parts of a card that the catalogue has. */
export const cardFields = () => CARD_ROLES.filter((role) => columns[role]);

const valueFor = (role, { attributes }) => [attributes[role] ?? attributes[columns[role]]].flat()[0] ?? undefined;

export const titleOf = (item) => String(valueFor("title", item) ?? item.id);

export function priceOf(item) {
  const price = valueFor("price", item);
  return typeof price === "number" ? money(price) : price;
}

/** The item's picture, or its initial where it has none that loads. */
export function picture(item) {
  const initial = h("span.picture", { "aria-hidden": "true" }, [...titleOf(item)][0]?.toUpperCase());
  const src = String(valueFor("image", item) ?? "");
  if (!/^(https?:)?\/\//i.test(src)) return initial;
  return h("img.picture", { loading: "lazy", alt: "", src, onerror: ({ target }) => target.replaceWith(initial) });
}

/** What a row of a list holds. */
export const listed = (item, place) => [
  h("span.place", place + 1),
  picture(item),
  h("span", h("b", titleOf(item)), h("small", item.reason)),
  h("span.price", priceOf(item)),
];

/** The entries of a list from the service, as items. */
export const itemsOf = (list) =>
  list.items.map((id, place) => ({ id, attributes: list.fields?.[place] ?? {}, reason: list.reasons?.[place] }));

/** The attribute with a role, or the name under which one would be added. */
export const attributeFor = (role) => columns[role] ?? role;

export const valueText = (value) =>
  typeof value === "boolean" ? (value ? "yes" : "no") : [value ?? "empty"].flat().join(", ");

// By cause: a tag, and a sentence from the attribute at fault.
const UNLISTED = {
  removed: ["removed", () => "It was removed from the catalogue."],
  absent: ["not in the feed", () => "Visitors have opened it, but it is not in your product feed."],
  unavailable: ["unavailable", () => "It is marked as out of stock."],
  withdrawn: ["withdrawn", (name, value) => `Its “${name}” is “${value}”.`],
  expired: ["expired", (name, value) => `Its “${name}”, ${value}, has passed.`],
};

/** Sentences on why an item is never listed. There are none if it may be. */
export const whyUnlisted = ({ unlisted = [], attributes }) =>
  unlisted.map(({ cause, attribute }) => UNLISTED[cause][1](attribute, valueText(attributes[attribute])));

export const unlistedTag = ({ unlisted }) => unlisted && h("span.tag.warn", UNLISTED[unlisted[0].cause][0]);
