// A placement while it is being edited, and its definition for the service.
import { readRules, withRules } from "./rules.js";

const part = (options) => ({ options, rules: readRules(options) });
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

/** Throws, in words for the user, if the draft is not a definition yet. */
export function definitionOf(draft) {
  const definition = withRules(draft.options, draft.rules);
  if (!draft.arms.length) return definition;
  if (new Set(draft.arms.map(({ name }) => name)).size < draft.arms.length)
    throw new Error("Give each arm a name of its own.");
  const total = draft.arms.reduce((sum, { percent }) => sum + percent, 0);
  if (!(Math.abs(total - 100) <= 1.1)) throw new Error("The arms' shares must add up to 100%.");
  // Shares that nobody touched stay as they were written, or a new experiment would start.
  const untouched = splitOf(draft.arms) === draft.split;
  const arms = draft.arms.map(({ name, percent, share, options, rules }) => [
    name,
    { share: untouched ? share : percent / 100, ...withRules(options, rules) },
  ]);
  return { ...definition, metric: draft.metric, arms: Object.fromEntries(arms), baseline: draft.arms[0].name };
}

/** Gives the arms equal shares, in whole percents. */
export function shareEqually(arms) {
  arms.forEach((arm, place) => (arm.percent = Math.floor(100 / arms.length) + (place < 100 % arms.length)));
}
