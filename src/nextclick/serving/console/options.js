// The form for a list's options. A placement and each of its arms have one.
import { field, h, redraw, select } from "./dom.js";
import { takesValue } from "./rules.js";

export const NO_LIST = "none";
const GOALS = {
  view: "What they will open next",
  purchase: "What they will cart or buy",
  revenue: "What brings most revenue",
};
const REPEATS = [
  ["skip-last", "Hide the current item"],
  ["skip-seen", "Hide all seen in this visit"],
  ["skip-bought", "Hide all that they ever bought"],
  ["skip-known", "Hide all that they ever opened"],
  ["allow", "Hide nothing"],
];
const MODELS = { history: "The visitor's own items", trending: "Trending now", popular: "Most visited" };
const KINDS = {
  where: "Only items whose",
  boost: "Boost items whose",
  at_most: "Limit items that share",
  pin: "Pin the item",
  exclude: "Never list the item",
};
const TESTS = [
  ["is", "is"],
  ["not", "is not"],
  ["min", "is at least"],
  ["max", "is at most"],
  ["same", "is the current item's"],
  ["other", "is not the current item's"],
];
const AMOUNTS = { boost: ["times", 1.5, "any"], at_most: ["to", 2, 1], pin: ["at place", 1, 1] };

export const goalChoices = (overview) =>
  Object.entries(GOALS).map(([goal, text]) => [
    goal,
    overview.goals.includes(goal) ? text : `${text} (by views, until there are purchases)`,
  ]);

function typed(text, kind) {
  if (kind === "number" && text.trim() && Number.isFinite(Number(text))) return Number(text);
  return kind === "boolean" && /^(true|false|yes|no)$/i.test(text) ? /^[ty]/i.test(text) : text;
}

function ruleRow(row, attributes, changed, remove) {
  const set = (name) => (value) => {
    row[name] = value;
    if (row.attribute) row.value = typed(valueInput.value, attributes[row.attribute]);
    valueInput.hidden = !takesValue(row);
    changed();
  };
  const valueInput = h("input", {
    value: row.value ?? "",
    hidden: !takesValue(row),
    ariaLabel: row.attribute ? "Value" : "Item's id",
    placeholder: row.attribute ? "value" : "id",
    oninput: ({ target }) => set("value")(target.value),
  });
  const [word, , step] = AMOUNTS[row.kind] ?? [];
  return h(
    "li.rule",
    h("span", KINDS[row.kind]),
    row.attribute &&
      select(
        Object.keys(attributes).map((name) => [name, name]),
        row.attribute,
        set("attribute"),
        { ariaLabel: "Attribute" },
      ),
    row.test && select(TESTS, row.test, set("test"), { ariaLabel: "Test" }),
    valueInput,
    word &&
      h(
        "label",
        word,
        h("input", {
          type: "number",
          min: 0,
          step,
          value: row.amount,
          oninput: ({ target }) => set("amount")(target.valueAsNumber),
        }),
      ),
    h("button.link", { onclick: remove }, "Remove"),
  );
}

function rulesForm({ rows, locked }, { attributes, roles }, changed) {
  const list = h("ul.rules"),
    names = Object.keys(attributes);
  const kinds = Object.keys(KINDS).filter(
    (kind) => !locked.includes(kind) && (names.length || ["pin", "exclude"].includes(kind)),
  );
  const draw = () =>
    redraw(
      list,
      rows.map((row, place) =>
        ruleRow(row, attributes, changed, () => {
          rows.splice(place, 1);
          draw();
          buttons.firstChild.focus();
          changed();
        }),
      ),
    );
  function add(kind) {
    const attribute = ["pin", "exclude"].includes(kind) ? undefined : (roles.category ?? names[0]);
    rows.push({
      kind,
      attribute,
      test: ["where", "boost"].includes(kind) ? "is" : undefined,
      value: "",
      amount: AMOUNTS[kind]?.[1],
    });
    draw();
    list.lastChild.querySelector("select, input").focus();
    changed();
  }
  const labels = { where: "Filter", boost: "Boost or bury", at_most: "Limit", pin: "Pin", exclude: "Exclude" };
  const buttons = h(
    "div.controls",
    kinds.map((kind) => h("button.small", { onclick: () => add(kind) }, `+ ${labels[kind]}`)),
  );
  draw();
  return [
    list,
    buttons,
    locked.length > 0 &&
      h(
        "small",
        `This form cannot show the rules under ${locked.join(" and ")}. They are kept, and can be edited as JSON.`,
      ),
  ];
}

/** Edits `part`, which is {options, rules}, in place. An arm's blank option is the placement's. */
export function optionsForm(part, overview, changed, isArm) {
  const { options } = part,
    inherited = isArm ? [[undefined, "As the placement"]] : [];
  const set = (name) => (value) => {
    options[name] = value;
    for (const element of ofList) element.hidden = options.model === NO_LIST;
    changed();
  };
  const models = [
    [undefined, isArm ? "As the placement" : `Your model (${overview.model})`],
    [NO_LIST, "No list (your own widget)"],
    ...Object.entries(MODELS),
    ...overview.models.filter((name) => !(name in MODELS)).map((name) => [name, name]),
  ];
  const ofList = [
    field(
      "Rank by",
      select([...inherited, ...goalChoices(overview)], options.goal ?? (isArm ? undefined : "view"), set("goal")),
    ),
    field(
      "Number of items",
      h("input", {
        type: "number",
        min: 1,
        value: options.n ?? "",
        placeholder: isArm ? "As the placement" : "20",
        oninput: ({ target }) => set("n")(target.value ? target.valueAsNumber : undefined),
      }),
    ),
    field(
      "Items already seen",
      select([...inherited, ...REPEATS], options.repeats ?? (isArm ? undefined : "skip-last"), set("repeats")),
    ),
    h("div.stack.wide", rulesForm(part.rules, overview, changed)),
  ];
  for (const element of ofList) element.hidden = options.model === NO_LIST;
  return h("div.fields", field("Model", select(models, options.model, set("model"))), ofList);
}
