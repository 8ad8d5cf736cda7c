// What the owner is told, and may choose, when a placement was changed elsewhere.
import { h } from "./dom.js";

const SETTINGS = {
  n: "the number of items",
  model: "the kind of list",
  goal: "the ranking",
  repeats: "items already seen",
  fill: "filling a short list",
  where: "the filters",
  boost: "the boosts",
  at_most: "the limits",
  pin: "the pins",
  exclude: "the exclusions",
  fields: "what pages receive",
  page: "what a page may narrow",
  arms: "the experiment",
  baseline: "the experiment",
  metric: "the experiment",
};

/** The names of the settings in which two definitions differ. */
export const differences = (one, other) =>
  Object.keys({ ...one, ...other }).filter((name) => JSON.stringify(one[name]) !== JSON.stringify(other[name]));

function whatChanged(before, after) {
  if (!after) return "This placement has been deleted since you opened it.";
  const names = new Set(differences(before.definition, after.definition).map((name) => SETTINGS[name] ?? name));
  const sentences = [`Since you opened it, someone has changed ${new Intl.ListFormat("en-GB").format(names)}.`];
  if (before.definition.arms && !after.definition.arms) sentences.push("Its experiment has ended.");
  if (!before.definition.arms && after.definition.arms) sentences.push("An experiment is now running on it.");
  return sentences.join(" ");
}

/** `choices` is a list of [text, action], the safest first. */
export const choiceNote = (title, text, choices) =>
  h(
    "div.note.warn.conflict",
    h("b", title),
    h("p", text),
    h(
      "div.controls",
      choices.map(([label, onclick]) => h("button.small", { onclick }, label)),
    ),
  );

/** `before` is the version that was opened, and `after` the present one, or null. */
export const changedElsewhere = (before, after, choices) =>
  choiceNote("Changed elsewhere", `${whatChanged(before, after)} Nothing has been overwritten.`, choices);
