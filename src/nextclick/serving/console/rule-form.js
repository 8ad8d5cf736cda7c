// The form for a list's rules. Items and the values of attributes are chosen by search.
import { at, get } from "./api.js";
import { h, numberInput, redraw, select } from "./dom.js";
import { picture, titleOf } from "./items.js";
import { picker, valuePicker } from "./picker.js";
import { KINDS, newKey, SPANS, takesValue, testWords } from "./rules.js";

const BUTTONS = { where: "Filter", boost: "Boost or bury", at_most: "Limit", pin: "Pin", exclude: "Exclude" };
const OF_ITEMS = ["pin", "exclude"];
const AMOUNTS = {
  boost: { words: "times", initial: 1.5 },
  at_most: { words: "to at most", initial: 2 },
  pin: { words: "at place", initial: 1 },
};
const TESTS_OF_WORDS = ["is", "not", "same", "other"];
const TESTS_BY_TYPE = {
  number: ["min", "max", "above", "below", ...TESTS_OF_WORDS],
  date: ["within", "min", "max", "above", "below"],
};
const LAST_DAY = "9999-12-31"; // without it, a browser takes years of six digits
const ANSWERS = [
  [true, "yes"],
  [false, "no"],
];

const typeOf = (attribute, { attributes, roles }) => attributes[attribute] ?? attributes[roles[attribute]];
const testsFor = (type) => TESTS_BY_TYPE[type] ?? TESTS_OF_WORDS;

function initialValue(test, type) {
  if (test === "within") return "7d";
  return type === "boolean" ? true : "";
}

function chosenItem(row) {
  const element = h("span.item", String(row.title ?? row.value));
  function show(item) {
    row.title = titleOf(item);
    redraw(element, picture(item), h("b", row.title));
  }
  function showUnknown(error) {
    if (error.status !== 404) return;
    redraw(element, h("span.note.warn", `No item has the id ${row.value}. Change or remove this rule.`));
  }
  get(at("items", row.value)).then(show, showUnknown);
  return element;
}

/** A search box, or else what was chosen in it. */
function searchedValue(row, choose) {
  const properties = { name: `${row.key}-value`, "data-key": `${row.key}-value` };
  if (row.value === "" && row.attribute) return valuePicker(row.attribute, choose, properties);
  if (row.value === "") return picker("Item", (item) => choose(item.id, titleOf(item)), properties);
  return h(
    "div.chosen",
    row.attribute ? h("b", String(row.value)) : chosenItem(row),
    h("button.small", { onclick: () => choose(""), ...properties }, "Change"),
  );
}

function valueControl(row, set, choose) {
  const { type } = row;
  const properties = { name: `${row.key}-value`, ariaLabel: "Value" };
  if (row.test === "within") return select(SPANS, row.value, set, properties);
  if (type === "boolean") return select(ANSWERS, row.value, set, properties);
  if (type === "number") return numberInput(row.value, set, properties);
  if (type === "date") {
    const hasTime = String(row.value).length > "YYYY-MM-DD".length;
    const oninput = ({ target }) => set(target.value);
    return h("input", { type: hasTime ? "text" : "date", max: LAST_DAY, value: row.value, oninput, ...properties });
  }
  return searchedValue(row, choose);
}

/** A choice redraws only the parts after it. A new select would forget the letters that were typed into it. */
function ruleRow(row, overview, changed, remove) {
  const testPart = h("div.rule-part"),
    valuePart = h("div.rule-part"),
    amount = AMOUNTS[row.kind];
  const named = (part, ariaLabel) => ({ name: `${row.key}-${part}`, ariaLabel });

  function set(values) {
    Object.assign(row, values);
    changed();
  }

  function setAttribute(attribute) {
    const type = typeOf(attribute, overview),
      tests = testsFor(type);
    const test = !row.test || tests.includes(row.test) ? row.test : tests[0];
    set({ attribute, type, test, value: initialValue(test, type) });
    drawTest();
    drawValue();
  }

  function setTest(test) {
    const keepsValue = row.value !== "" && ![test, row.test].includes("within");
    set({ test, value: keepsValue ? row.value : initialValue(test, row.type) });
    drawValue();
  }

  function choose(value, title) {
    set({ value, title });
    drawValue();
  }

  function drawTest() {
    const tests = testsFor(row.type).map((test) => [test, testWords(test, row.type)]);
    redraw(testPart, row.test && select(tests, row.test, setTest, named("test", "Test")));
  }

  function drawValue() {
    redraw(valuePart, takesValue(row) && valueControl(row, (value) => set({ value }), choose));
  }

  row.type = typeOf(row.attribute, overview);
  drawTest();
  drawValue();
  const attributes = Object.keys(overview.attributes).map((name) => [name, name]);
  const setAmount = (number) => set({ amount: number });
  return h(
    "li.rule",
    h("span", KINDS[row.kind]),
    row.attribute &&
      h("div.rule-part", select(attributes, row.attribute, setAttribute, named("attribute", "Attribute"))),
    testPart,
    valuePart,
    amount && h("label.amount", amount.words, numberInput(row.amount, setAmount, named("amount"))),
    h("button.link", { onclick: remove }, "Remove"),
  );
}

function newRow(kind, rows, overview) {
  const row = { kind, key: newKey(), value: "", amount: AMOUNTS[kind]?.initial };
  if (kind === "pin")
    row.amount += Math.max(0, ...rows.filter((one) => one.kind === kind).map((one) => one.amount || 0));
  if (OF_ITEMS.includes(kind)) return row;
  row.attribute = overview.roles.category ?? Object.keys(overview.attributes)[0];
  if (kind === "at_most") return row;
  const type = typeOf(row.attribute, overview);
  row.test = testsFor(type)[0];
  row.value = initialValue(row.test, type);
  return row;
}

/** Edits `rows` in place. */
export function rulesForm({ rows, locked }, overview, changed) {
  const hasAttributes = Object.keys(overview.attributes).length > 0;
  const kinds = Object.keys(KINDS).filter(
    (kind) => !locked.includes(kind) && (hasAttributes || OF_ITEMS.includes(kind)),
  );
  const list = h("ul.rules", rows.map(rowForm));
  const buttons = h(
    "div.controls",
    kinds.map((kind) => h("button.small", { onclick: () => add(kind) }, `+ ${BUTTONS[kind]}`)),
  );

  function rowForm(row) {
    const element = ruleRow(row, overview, changed, () => {
      rows.splice(rows.indexOf(row), 1);
      element.remove();
      buttons.firstChild.focus();
      changed();
    });
    return element;
  }

  function add(kind) {
    rows.push(newRow(kind, rows, overview));
    list.append(rowForm(rows.at(-1)));
    list.lastChild.querySelector("select, input").focus();
    changed();
  }

  return [
    list,
    buttons,
    !hasAttributes &&
      h("small", "Filters, boosts and limits need ", h("a", { href: "#catalogue" }, "a catalogue"), "."),
    locked.length > 0 &&
      h(
        "small",
        `This form cannot show the rules under ${locked.join(" and ")}. They are kept, and can be edited as JSON.`,
      ),
  ];
}
