// A search box that offers items or an attribute's values, for the mouse and for the arrow keys and Enter.
import { at, get, latestOnly, searchItems } from "./api.js";
import { debounced, h, redraw } from "./dom.js";
import { counted } from "./format.js";
import { picture, priceOf, titleOf } from "./items.js";

const SHOWN = 8;

let boxes = 0;

/** `source` has the `search` for a text, how to `show` one find, and what to say of `none` or `more`. */
function searchBox(label, source, pick, properties) {
  const search = latestOnly(source.search),
    id = `picker-${++boxes}`;
  let found = [],
    active = 0,
    isTyping = false,
    foundFor;
  // A search that a key has started must not be overtaken, or that key would be lost.
  const findAfterPause = debounced(() => isTyping && find(), 120);
  const options = h("ul", { id, role: "listbox", "aria-label": "Matches" }),
    note = h("p.soft", { role: "status" });
  const popup = h("div.popup", { hidden: true, onmousedown: (event) => event.preventDefault() }, options, note);
  const input = h("input", {
    type: "search",
    role: "combobox",
    placeholder: source.placeholder,
    autocomplete: "off",
    "aria-controls": options.id,
    "aria-autocomplete": "list",
    "aria-expanded": "false",
    onclick: find,
    oninput: () => {
      isTyping = true;
      findAfterPause();
    },
    onblur: () => open(false),
    onkeydown,
    ...properties,
  });

  function open(isOpen) {
    popup.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
    input.setAttribute("aria-activedescendant", isOpen && found.length ? `${id}-${active}` : "");
  }

  function draw() {
    redraw(
      options,
      found.map((item, place) =>
        h(
          "li",
          { id: `${id}-${place}`, role: "option", "aria-selected": place === active, onclick: () => choose(item) },
          source.show(item),
        ),
      ),
    );
    open(document.activeElement === input);
    options.children[active]?.scrollIntoView({ block: "nearest" });
  }

  async function find() {
    const text = input.value;
    isTyping = false;
    try {
      const items = await search(text, SHOWN + 1);
      [found, foundFor] = [items.slice(0, SHOWN), text];
      note.textContent = items.length > SHOWN ? source.more : "";
      if (!items.length) note.textContent = source.none;
    } catch (error) {
      [found, foundFor, note.textContent] = [[], undefined, error.message];
    }
    active = 0;
    draw();
  }

  function choose(item) {
    input.value = "";
    open(false);
    pick(item);
  }

  async function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") return open(false);
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    const wasOpen = !popup.hidden;
    if (!wasOpen || foundFor !== input.value) await find();
    else if (step && found.length) active = (active + step + found.length) % found.length;
    if (step) draw();
    else if (found[active] && (wasOpen || input.value)) choose(found[active]);
  }

  return h("div.picker", h("label.field", h("span", label), input), popup);
}

const ITEMS = {
  placeholder: "Search by title, id or category",
  search: searchItems,
  show: (item) => [picture(item), h("span", titleOf(item)), h("small", priceOf(item))],
  none: "No item matches.",
  more: `These are the first ${SHOWN}. Type more to narrow them down.`,
};

export const picker = (label, pick, properties) => searchBox(label, ITEMS, pick, properties);

export function valuePicker(attribute, pick, properties) {
  const source = {
    placeholder: "Search your catalogue",
    search: (search, n) => get(`${at("attributes", attribute)}?${new URLSearchParams({ search, n })}`),
    show: ({ value, items }) => [h("span", String(value)), h("small", counted(items, "item"))],
    none: `No item has such a ${attribute}. Try fewer letters.`,
    more: `These are the ${SHOWN} most common. Type more to narrow them down.`,
  };
  return searchBox("Value", source, ({ value }) => pick(value), properties);
}
