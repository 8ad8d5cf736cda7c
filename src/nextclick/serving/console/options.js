// The form for a list's options. A placement and each of its arms have one.
import { field, h, numberInput, select } from "./dom.js";
import { rulesForm } from "./rule-form.js";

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
const FILLS = [
  [true, "Fill up with trending items"],
  [false, "Leave the list short"],
];
const MODELS = {
  content: "Similar items",
  together: "Bought together",
  popular: "Most popular",
  trending: "Trending now",
  newest: "New arrivals",
  recent: "Recently viewed",
  history: "The visitor's own items",
  cknn: "Opened in similar visits",
  vstan: "Opened next in similar, recent visits",
  vmis: "Opened in visits that ended alike",
  rules: "Opened right after this item",
  cooccurrence: "Most often opened with this item",
  doublerank: "Most often opened with this item, then most popular",
  cosine: "Mostly opened with this item, even if rare",
  iknn: "Mostly opened with this item, unless rare",
  capacity: "Linked to this item by a strong chain of others",
  bcsp: "Linked to this item by a short, strong chain",
  [NO_LIST]: "No list (your own widget)",
};

export const modelName = (model) => (model ? (MODELS[model] ?? `The model ${model}`) : "Chosen for each visitor");

export const goalChoices = (overview) =>
  Object.entries(GOALS).map(([goal, text]) => [
    goal,
    overview.goals.includes(goal) ? text : `${text} (by views for now)`,
  ]);

/** Edits `part`, which is {key, options, rules}, in place. An arm's blank option is the placement's. */
export function optionsForm(part, overview, changed, isArm) {
  const { options } = part,
    inherited = isArm ? [[undefined, "As the placement"]] : [];

  function showWhatApplies() {
    for (const element of ofList) element.hidden = options.model === NO_LIST;
  }

  function set(name, value) {
    options[name] = value;
    showWhatApplies();
    changed();
  }

  function choice(label, name, choices, usual) {
    const value = options[name] ?? (isArm ? undefined : usual);
    return field(
      label,
      select([...inherited, ...choices], value, (chosen) => set(name, chosen)),
    );
  }

  const models = [...new Set([...(isArm ? [] : [undefined]), ...Object.keys(MODELS), ...overview.models])];
  const length = numberInput(options.n, (n) => set("n", n === "" ? undefined : n), {
    name: `${part.key}-n`,
    placeholder: isArm ? "As the placement" : "20",
  });
  const ofList = [
    choice("Rank by", "goal", goalChoices(overview), "view"),
    field("Number of items", length),
    choice("Items already seen", "repeats", REPEATS, "skip-last"),
    choice("If too few are found", "fill", FILLS, true),
    h("div.stack.wide", rulesForm(part.rules, overview, changed)),
  ];
  showWhatApplies();
  const kinds = models.map((model) => [model, modelName(model)]);
  return h("div.fields", choice("Kind of list", "model", kinds), ofList);
}
