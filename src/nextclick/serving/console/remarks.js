// What a previewed list says about its rules. Each is judged by the list that is made without it.
import { counted } from "./format.js";
import { describe } from "./rules.js";

const MOST_RULES = 12, // each costs a request
  USUAL_LENGTH = 20;
const NEED_A_PAST = {
  recent: "It lists what a visitor opened earlier, so it is empty for this new visitor.",
  history: "It lists a returning visitor's own items, so it has few or none for this new visitor.",
  together: "It lists only what two orders or more had together with this item. Try another item.",
};

const hasSameItems = (one, other) => JSON.stringify(one.items) === JSON.stringify(other.items);

function remarkOn(rule, list, without) {
  const quoted = `“${describe(rule)}”`;
  if (rule.kind === "pin") {
    if (list.items.map(String).includes(String(rule.value))) return null;
    const causes = "It may be unavailable, the current item, left out by another rule, or pinned past the list's end.";
    return [`${quoted} does nothing here, as the item is not listed. ${causes}`, "warn"];
  }
  if (without.items.length > list.items.length)
    return [`${quoted} leaves the list short. Loosen or remove it to list more.`, "warn"];
  if (hasSameItems(list, without))
    return [`${quoted} does nothing to this list. Preview another item to see whether it matters there.`, "plain"];
  return null;
}

function shortness(length, wanted, model) {
  const size = length ? `The list has only ${length} of ${counted(wanted, "item")}.` : "The list is empty.";
  return `${size} ${NEED_A_PAST[model] ?? "No other item in your catalogue fits this list and its rules."}`;
}

/** Gives a list of [text, kind of note]. */
export async function remarksOn(list, draft, armName, listWithout) {
  if (list.no_list) return [["There is no list. The page keeps whatever the element holds.", "plain"]];
  const arm = draft.arms.find(({ name }) => name === armName);
  const option = (name) => arm?.options[name] ?? draft.options[name];
  const rules = [...draft.rules.rows, ...(arm?.rules.rows ?? [])].slice(0, MOST_RULES);
  const ofRules = await Promise.all(rules.map(async (rule) => remarkOn(rule, list, await listWithout(rule))));
  const remarks = [],
    wanted = option("n") ?? USUAL_LENGTH;
  if (list.note) remarks.push([list.note[0].toUpperCase() + list.note.slice(1), "plain"]);
  if (list.items.length < wanted) remarks.push([shortness(list.items.length, wanted, option("model")), "plain"]);
  return [...remarks, ...ofRules.filter(Boolean)];
}
