// A list's rules as rows of a form, and back. What a row cannot say is left as it is.
import { mistake } from "./dom.js";

const CURRENT = "@current",
  MOST_EXCLUSIONS = 20;

export const KINDS = {
  where: "Only items whose",
  boost: "Boost items whose",
  at_most: "Limit items that share",
  pin: "Pin",
  exclude: "Never list",
};

/** For each test: its words, those for a date if they differ, its key in a condition, and its value if that is fixed. */
export const TESTS = {
  is: { words: "is", key: "is" },
  not: { words: "is not", key: "not" },
  within: { words: "is within the last", key: "within" },
  min: { words: "is at least", ofDate: "is on or after", key: "min" },
  max: { words: "is at most", ofDate: "is on or before", key: "max" },
  above: {
    words: "is at least the current item's",
    ofDate: "is no earlier than the current item's",
    key: "min",
    fixed: CURRENT,
  },
  below: {
    words: "is at most the current item's",
    ofDate: "is no later than the current item's",
    key: "max",
    fixed: CURRENT,
  },
  same: { words: "is the current item's", key: "same", fixed: true },
  other: { words: "is not the current item's", key: "same", fixed: false },
};

export const SPANS = [
  ["1h", "hour"],
  ["24h", "24 hours"],
  ["3d", "3 days"],
  ["7d", "7 days"],
  ["30d", "30 days"],
  ["90d", "90 days"],
  ["365d", "year"],
];

export const testWords = (test, type) => (type === "date" && TESTS[test]?.ofDate) || TESTS[test]?.words;

let lastKey = 0;

/** A name for a part of the form, by which a mistake finds its control. */
export const newKey = () => `part-${++lastKey}`;

export const takesValue = ({ kind, test }) => kind !== "at_most" && TESTS[test]?.fixed === undefined;

/** The rule in words, such as "Only items whose price is at least 20". */
export function describe(row) {
  const span = row.test === "within" ? new Map(SPANS).get(row.value) : null;
  const value = takesValue(row) ? String(span ?? row.title ?? row.value) : null;
  return [KINDS[row.kind], row.attribute, testWords(row.test, row.type), value].filter(Boolean).join(" ");
}

const isPlain = (value) => value?.constructor === Object;
const isSingle = (value) => ["string", "number", "boolean"].includes(typeof value);

/** Null stands for what a row cannot show. */
function rowOf(attribute, key, value) {
  if (!isSingle(value)) return null;
  const fixed = Object.keys(TESTS).find((test) => TESTS[test].key === key && TESTS[test].fixed === value);
  if (fixed) return { attribute, test: fixed, value: "" };
  return key !== "same" && TESTS[key]?.key === key ? { attribute, test: key, value } : null;
}

function rowsOf(attribute, condition) {
  const parts = isPlain(condition) ? Object.entries(condition) : [["is", condition]];
  const rows = parts.flatMap(([key, values]) => [values].flat().map((value) => rowOf(attribute, key, value)));
  return rows.length ? rows : [null];
}

const READERS = {
  where: (where) => Object.entries(where).flatMap(([attribute, condition]) => rowsOf(attribute, condition)),
  boost: (boosts) =>
    boosts.map(({ where, by }) => {
      const rows = READERS.where(where);
      return rows.length === 1 && rows[0] ? { ...rows[0], amount: by } : null;
    }),
  at_most: (limits) =>
    Object.entries(limits).map(([attribute, amount]) => (amount === null ? null : { attribute, amount })),
  pin: (pins) => Object.entries(pins).map(([value, amount]) => ({ value, amount })),
  exclude: (ids) => (ids.length > MOST_EXCLUSIONS ? [null] : ids.map((value) => ({ value }))),
};

/** Gives the rows, and the kinds of rule that can only be edited as JSON. */
export function readRules(options) {
  const rows = [],
    locked = [];
  for (const [kind, read] of Object.entries(READERS)) {
    const found = options[kind] ? read(options[kind]) : [];
    if (found.includes(null)) locked.push(kind);
    else rows.push(...found.map((row) => ({ kind, key: newKey(), ...row })));
  }
  return { rows, locked };
}

function conditionOf(rows) {
  const condition = {};
  for (const { test, value } of rows) {
    const { key, fixed } = TESTS[test];
    condition[key] = key in condition ? [condition[key], value].flat() : (fixed ?? value);
  }
  return condition.is ?? condition;
}

const WRITERS = {
  where: (rows) =>
    Object.fromEntries(
      [...Map.groupBy(rows, (row) => row.attribute)].map(([attribute, own]) => [attribute, conditionOf(own)]),
    ),
  boost: (rows) => rows.map((row) => ({ where: WRITERS.where([row]), by: row.amount })),
  at_most: (rows) => Object.fromEntries(rows.map(({ attribute, amount }) => [attribute, amount])),
  pin: (rows) => Object.fromEntries(rows.map(({ value, amount }) => [value, amount])),
  exclude: (rows) => rows.map(({ value }) => value),
};

function checkFinished(row) {
  if (takesValue(row) && row.value === "") {
    const remedy = row.attribute ? "Give it a value" : "Search for an item and choose it from the list";
    throw mistake(`${row.key}-value`, `A rule is unfinished. ${remedy}, or remove the rule.`);
  }
  if (takesValue(row) && Number.isNaN(row.value))
    throw mistake(`${row.key}-value`, "Enter a number, such as 12.50 or 1200, without a currency or a unit.");
  if (row.kind === "boost" && !(row.amount > 0))
    throw mistake(`${row.key}-amount`, "Enter a number above 0: 2 promotes these items, and 0.5 buries them.");
  if (["pin", "at_most"].includes(row.kind) && !(Number.isInteger(row.amount) && row.amount >= 1))
    throw mistake(`${row.key}-amount`, "Enter a whole number, 1 or more.");
}

/** Why a definition could not hold both of two rules of one kind, or null. */
function clash(earlier, row) {
  if (row.kind === "pin" && String(earlier.value) === String(row.value))
    return "This item is pinned twice. Remove one of the pins.";
  if (row.kind === "pin" && earlier.amount === row.amount)
    return `Another item is pinned at place ${row.amount}. Choose another place.`;
  if (earlier.attribute !== row.attribute) return null;
  if (row.kind === "at_most") return `There is already a limit on ${row.attribute}. Remove one of the two.`;
  if (row.kind !== "where") return null;
  const [one, other] = [TESTS[earlier.test].key, TESTS[row.test].key];
  const canJoin = one === other ? ["is", "not"].includes(one) : ![one, other].includes("is");
  return canJoin ? null : `This cannot be combined with “${describe(earlier)}”. Change or remove one of the two.`;
}

function checkRows(rows) {
  for (const [place, row] of rows.entries()) {
    checkFinished(row);
    for (const earlier of rows.slice(0, place)) {
      const text = earlier.kind === row.kind && clash(earlier, row);
      if (text) throw mistake(`${row.key}-${row.kind === "where" ? "test" : "amount"}`, text);
    }
  }
}

/** The options with these rules. Throws a mistake if a rule is unfinished or would replace another. */
export function withRules(options, { rows, locked }) {
  checkRows(rows);
  const result = { ...options };
  for (const [kind, write] of Object.entries(WRITERS)) {
    const own = rows.filter((row) => row.kind === kind);
    // A rule that was saved empty stays as it was written.
    if (own.length) result[kind] = write(own);
    else if (!locked.includes(kind) && Object.keys(result[kind] ?? {}).length) delete result[kind];
  }
  return result;
}
