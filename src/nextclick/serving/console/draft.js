// A placement while it is being edited, and its definition for the service.
import { differences } from "./conflict.js";
import { mistake } from "./dom.js";
import { newKey, readRules, withRules } from "./rules.js";

const MOST_ITEMS = 1000,
  LEAST_PERCENT = 0.1;

/** Work that is not saved, by its editor's address. It outlives a look at another screen. */
export const unsaved = new Map();
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

export const addressOfSaved = (name) => `#placements?name=${name}`;

/** What an editor holds. `version` is the saved one, or null, and `start` is what undoing goes back to. */
export const newWork = (address, name, version, definition) => ({
  address,
  name,
  version,
  start: { name, definition },
  draft: draftOf(definition),
});

export function isEdited({ name, draft, start, typedJson }) {
  if (name !== start.name || typedJson !== undefined) return true;
  try {
    return differences(definitionOf(draft), definitionOf(draftOf(start.definition))).length > 0;
  } catch {
    return true; // it is unfinished
  }
}

const part = (options) => ({ key: newKey(), options, rules: readRules(options) });
const splitOf = (arms) => JSON.stringify(arms.map(({ name, percent }) => [name, percent]));

/** `percent` is the arm's share of visitors. */
export const newArm = (name, percent, options = {}) => ({ name, percent, ...part(options) });

export function draftOf(definition) {
  const { arms, baseline, metric, ...options } = structuredClone(definition),
    entries = Object.entries(arms ?? {}).sort(([one], [other]) => (other === baseline) - (one === baseline));
  const given = entries.map(([, { share }]) => share).filter(Boolean);
  const rest = (1 - given.reduce((sum, share) => sum + share, 0)) / (entries.length - given.length);
  const all = entries.map(([name, { share, ...own }]) => ({
    ...newArm(name, Number((100 * (share ?? rest)).toFixed(2)), own),
    share,
  }));
  return { ...part(options), metric, arms: all, split: splitOf(all) };
}

export function checkName(name, control) {
  if (!/^\w[\w.-]{0,63}$/.test(name))
    throw mistake(control, "Use up to 64 letters, digits and dashes, with no spaces or accents, as in best-sellers.");
}

function checkArms(arms) {
  for (const [place, { key, name, percent }] of arms.entries()) {
    checkName(name, `${key}-name`);
    if (arms.slice(0, place).some((earlier) => earlier.name === name))
      throw mistake(`${key}-name`, "Another arm has this name. Give each arm a name of its own.");
    if (!(percent >= LEAST_PERCENT))
      throw mistake(`${key}-percent`, `Give this arm at least ${LEAST_PERCENT}% of visitors, or remove it.`);
  }
  const total = arms.reduce((sum, { percent }) => sum + percent, 0);
  if (Math.abs(total - 100) > 1.1)
    throw mistake(`${arms.at(-1).key}-percent`, `The shares add up to ${Number(total.toFixed(2))}%. Make them 100%.`);
}

function optionsOf({ key, options, rules }, omitted) {
  const n = options.n ?? 1;
  if (!(Number.isInteger(n) && n >= 1 && n <= MOST_ITEMS))
    throw mistake(`${key}-n`, "A list can hold 1 to 1,000 items. Enter a whole number in that range.");
  return withRules(options, { ...rules, rows: rules.rows.filter((row) => row !== omitted) });
}

/** Throws a mistake if the draft is not a definition yet. `omitted` is a rule to leave out. */
export function definitionOf(draft, omitted) {
  const definition = optionsOf(draft, omitted);
  if (!draft.arms.length) return definition;
  checkArms(draft.arms);
  // Shares that nobody touched stay as they were written, or a new experiment would start.
  const untouched = splitOf(draft.arms) === draft.split;
  const arms = draft.arms.map((arm) => [
    arm.name,
    { share: untouched ? arm.share : arm.percent / 100, ...optionsOf(arm, omitted) },
  ]);
  return { ...definition, metric: draft.metric, arms: Object.fromEntries(arms), baseline: draft.arms[0].name };
}

/** Gives the arms equal shares, in whole percents. */
export function shareEqually(arms) {
  for (const [place, arm] of arms.entries())
    arm.percent = Math.floor(100 / arms.length) + (place < 100 % arms.length ? 1 : 0);
}
