// The items, with their pictures: search them, and look at or change one.
import { latestOnly, searchItems } from "./api.js";
import { arrowKeys, debounced, empty, h, heading, message, redraw } from "./dom.js";
import { count, counted } from "./format.js";
import { picture, priceOf, titleOf, unlistedTag } from "./items.js";
import { openProduct } from "./product.js";
import { hasDraft } from "./product-draft.js";
import { uploadButton } from "./upload.js";

const PAGE = 48;

export function catalogue() {
  const search = latestOnly(searchItems),
    outcome = message();
  const grid = arrowKeys(h("ul.cards"), "button"),
    summary = h("p.soft", { role: "status" }),
    footer = h("div.more");
  const input = h("input", {
    type: "search",
    placeholder: "Search by title, id or category",
    ariaLabel: "Search the catalogue",
    oninput: debounced(reload),
    onkeydown: enterGrid,
  });
  let items = [],
    hasMore = false,
    shownText = "",
    size;

  function closed(latest) {
    items = items.map((item) => (item.id === latest.id ? latest : item));
    draw();
  }

  const open = (item) => outcome.run(() => openProduct(item.id, closed));

  const focus = (place) => grid.children[place]?.firstChild.focus();

  function summaryText() {
    const [matching, best] = shownText ? [` for “${shownText}”`, "best matches"] : ["", "most visited"];
    if (hasMore) return `Showing the ${count(items.length)} ${best}${matching}. More can be shown at the end.`;
    if (items.length) return `${counted(items.length, "item")}${matching}, the ${best} first.`;
    return shownText && "No item matches. Try fewer words, or its id.";
  }

  function draw() {
    redraw(
      grid,
      items.map((item) =>
        h(
          "li",
          h(
            "button.card",
            { onclick: () => open(item), "data-key": item.id },
            picture(item),
            h("b", titleOf(item)),
            h("small", [priceOf(item), counted(item.sessions, "session")].filter(Boolean).join(" · ")),
            unlistedTag(item),
            hasDraft(item.id) && h("span.tag.plain", "unsaved changes"),
          ),
        ),
      ),
    );
    summary.textContent = summaryText();
    redraw(
      footer,
      hasMore && h("button", { onclick: showMore }, "Show more"),
      !items.length &&
        !input.value &&
        empty(
          "No items yet",
          "Upload your product feed or item table. Items also appear here as soon as visitors click them.",
        ),
    );
  }

  async function load(offset) {
    const text = input.value;
    const found = await search(text, PAGE + 1, offset);
    shownText = text;
    [items, hasMore] = [[...items.slice(0, offset), ...found.slice(0, PAGE)], found.length > PAGE];
    draw();
  }

  function showMore() {
    const offset = input.value === shownText ? items.length : 0; // or two searches would be mixed
    load(offset).then(() => document.activeElement === input || focus(offset), showError);
  }

  function reload() {
    load(0).catch(showError);
  }

  function showError(error) {
    summary.textContent = error.message;
    size = undefined; // so the next overview loads it again
  }

  function enterGrid(event) {
    if (event.key !== "ArrowDown") return;
    event.preventDefault();
    focus(0);
  }

  const hint = h("div");
  const element = h(
    "div.stack",
    heading("Catalogue", "The items that may be recommended.", uploadButton(outcome, reload)),
    outcome,
    hint,
    input,
    summary,
    grid,
    footer,
  );

  function update(overview) {
    const untitled = overview.model_items > 0 && !overview.roles.title;
    redraw(
      hint,
      untitled &&
        h(
          "p.note.plain",
          "These items have no titles, so they are shown by their ids. Upload a product feed to add titles, pictures and prices.",
        ),
    );
    // A longer list stays as it is, so that it does not move while it is being read.
    const latestSize = `${overview.model_items} ${overview.catalogue_items}`;
    if (document.querySelector("dialog")) return;
    if (!size || (size !== latestSize && items.length < PAGE)) reload();
    size = latestSize;
  }

  return { element, update };
}
