// Building the page. Text becomes text nodes, never markup.
import { readNumber } from "./format.js";

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** An element from "tag.class.class", then optional properties, then children. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split("."),
    element = document.createElement(tag);
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.className = classes.join(" ");
  if (tag === "button") element.type = "button";
  element.append(...present(rest));
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (name === "style") Object.assign(element.style, value);
    // A listener's result is ignored, whereas `onkeydown` returning false would swallow the key.
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.includes("-") || name === "role") element.setAttribute(name, value);
    else element[name] = value;
  }
  return element;
}

/** Replaces the children. Focus moves to the new element with the same data-key. */
export function redraw(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...present(children));
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** Like redraw, but leaves the page alone, with its selection and scrolling, while `data` is the same. */
export function redrawFor(parent, data, draw) {
  const text = JSON.stringify(data);
  if (parent.drawnFor !== text) redraw(parent, draw());
  parent.drawnFor = text;
}

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));

export const checkbox = (label, checked, change) =>
  h("label.check", h("input", { type: "checkbox", checked, onchange: ({ target }) => change(target.checked) }), label);

/** `change` gets the number, NaN, or "" for a blank. A browser's own number field drops keys, and reads 2,50 as 250. */
export function numberInput(value, change, properties) {
  function oninput({ target }) {
    const text = target.value.trim();
    change(text && readNumber(text));
  }
  const shown = Number.isNaN(value) ? "" : value;
  return h("input", { inputMode: "decimal", autocomplete: "off", value: shown, oninput, ...properties });
}

/** `choices` is a list of [value, text]. A value that is not among them is added, so it is never lost. */
export function select(choices, value, change, properties = {}) {
  const all = choices.some(([choice]) => choice === value) ? choices : [...choices, [value, String(value)]];
  return h(
    "select",
    { onchange: ({ target }) => change(all[target.selectedIndex][0]), ...properties },
    all.map(([choice, text]) => h("option", { selected: choice === value }, text)),
  );
}

export const heading = (title, text, ...controls) =>
  h("div.heading", h("div", h("h1", { tabIndex: -1 }, title), text && h("p.soft", text)), h("div.controls", controls));

export const panel = (title, ...children) => h("section.panel", title && h("h2", title), children);

export const empty = (title, text, ...actions) => h("section.panel.empty", h("h2", title), h("p.soft", text), actions);

export const tile = (label, value, detail) => h("div.tile", h("dt", label), h("dd", h("b", value), h("small", detail)));

/** Each row starts with its header. On a phone, a row becomes a block that names its cells. */
export const table = (columns, rows) =>
  h(
    "table",
    h(
      "thead",
      h(
        "tr",
        columns.map((name) => h("th", { scope: "col" }, name)),
      ),
    ),
    h(
      "tbody",
      rows.map(([first, ...cells]) =>
        h(
          "tr",
          h("th", { scope: "row" }, first),
          cells.map((cell, at) => h("td", { "data-label": columns[at + 1] }, h("span", cell))),
        ),
      ),
    ),
  );

/** A form whose submission calls `submit`, and never leaves the page. */
export function form(selector, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(`form${selector}`, { onsubmit }, children);
}

/** Brings an element into view, and gives it the focus. */
export function reveal(element) {
  for (let part = element.closest("details"); part; part = part.parentElement.closest("details")) part.open = true;
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "nearest" });
}

let fieldErrors = 0;

/** Shows `text` beside a control until it is next edited. Without a text, it clears the last one. */
export function fieldError(control, text) {
  document.getElementById(control.getAttribute("aria-describedby"))?.remove();
  control.removeAttribute("aria-describedby");
  control.ariaInvalid = text ? "true" : null;
  if (!text) return;
  const note = h("small.field-error", { id: `field-error-${++fieldErrors}`, role: "alert" }, text);
  (control.closest(".field") ?? control.parentElement).append(note);
  control.setAttribute("aria-describedby", note.id);
  control.addEventListener("input", () => fieldError(control), { once: true });
}

/** A mistake in what was entered. `field` is the control, or its name. */
export const mistake = (field, text) => Object.assign(new Error(text), { field });

function controlAtFault({ field }, scope) {
  if (typeof field !== "string") return field;
  return [...(scope?.querySelectorAll(`[name="${CSS.escape(field)}"]`) ?? [])].find((one) => !one.closest("[hidden]"));
}

/** A place for the outcome of an action, which screen readers announce. */
export function message() {
  const element = h("div", { role: "status" });
  const say = (text, kind = "good") => redraw(element, text && h(`p.note.${kind}`, text));

  /** Like say, and the note comes into view and takes the focus. */
  function show(text, kind) {
    say(text, kind);
    if (text) reveal(element);
  }

  /** Shows an error beside the control that it names, or else here. */
  function fail(error) {
    const control = controlAtFault(error, element.closest("dialog, main"));
    if (!control) {
      show(error.field ? `${error.field}: ${error.message}` : error.message, "bad");
      element.firstChild?.classList.toggle("passing", [0, 401].includes(error.status));
      return;
    }
    say();
    fieldError(control, error.message);
    reveal(control);
  }

  let busy = false;
  /** Runs the action, and shows its text or its error. A second press meanwhile does nothing. */
  async function run(action) {
    if (busy) return;
    busy = true;
    for (const control of document.querySelectorAll("[aria-invalid]")) fieldError(control);
    const pressed = document.activeElement;
    try {
      const text = await action();
      // Someone who has gone on to another control keeps their place.
      const hasMovedOn = ![pressed, document.body].includes(document.activeElement);
      (hasMovedOn ? say : show)(text);
    } catch (error) {
      fail(error);
    } finally {
      busy = false;
    }
  }
  return Object.assign(element, { say, show, fail, run });
}

export function code(text) {
  const block = h("pre", { tabIndex: 0 }, text);
  async function copy({ target }) {
    getSelection().selectAllChildren(block);
    await navigator.clipboard?.writeText(text); // only on localhost and over HTTPS
    target.textContent = navigator.clipboard ? "Copied" : "Selected";
  }
  return h("div.code", block, h("button.small", { onclick: copy }, "Copy"));
}

/** Arrow keys move through the elements of `list` that match `selector`. */
export function arrowKeys(list, selector) {
  list.addEventListener("keydown", (event) => {
    const all = [...list.querySelectorAll(selector)],
      at = all.findIndex((one) => one.closest("li").contains(event.target));
    const to = {
      ArrowDown: at + 1,
      ArrowRight: at + 1,
      ArrowUp: at - 1,
      ArrowLeft: at - 1,
      Home: 0,
      End: all.length - 1,
    }[event.key];
    if (event.altKey || event.metaKey || !all[to]) return;
    event.preventDefault();
    all[to].focus();
  });
  return list;
}

/** Calls `action` once typing has paused. */
export function debounced(action, milliseconds = 200) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}
