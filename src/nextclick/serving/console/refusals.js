// What the service's JSON decoder refused, as the name of a field and plain words.

const KINDS = {
  int: "a whole number",
  float: "a number",
  str: "text",
  bool: "yes or no",
  array: "a list",
  object: "named settings",
};
const BOUNDS = { "<=": "at most", ">=": "at least", "<": "below", ">": "above" };

const kindOf = (types) => KINDS[types.split(" | ")[0]] ?? "another kind of value";
const bound = (sign, limit) => `${BOUNDS[sign]} ${Number(limit).toLocaleString("en")}`;

const WORDINGS = [
  [/^Expected `(?:int|float)` ([<>]=?) (\S+)$/, (sign, limit) => `Enter a number that is ${bound(sign, limit)}.`],
  [/^Expected `str` of length ([<>]=?) (\d+)$/, (sign, limit) => `Use ${bound(sign, limit)} characters.`],
  [/^Expected `\w+` of length ([<>]=?) (\d+)$/, (sign, limit) => `Give ${bound(sign, limit)} of these.`],
  [/^Expected `str` matching regex/, () => "Use only letters, digits, hyphens and underscores."],
  [/^Expected `([^`]+)`, got/, (types) => `Enter ${kindOf(types)}.`],
  [/^Invalid (?:enum )?value (.+)$/, (value) => `${value} is not one of the choices. Choose another.`],
  [/^Object contains unknown field `(.+)`$/, (name) => `There is no setting called "${name}". Remove it.`],
  [/^Object missing required field `(.+)`$/, (name) => `The setting "${name}" is missing. Add it.`],
];

/** Gives {text, field}. The field is a path such as "n" or "arms.share", or undefined. */
export function readRefusal(error) {
  const [cause, place] = error.split(/ - at (?:`key` in )?`\$\.?/);
  const field = place?.replace(/\[.*?\]|`.*/g, "") || undefined;
  for (const [pattern, wording] of WORDINGS) {
    const found = cause.match(pattern);
    if (found) return { text: wording(...found.slice(1)), field };
  }
  return { text: cause[0].toUpperCase() + cause.slice(1), field };
}
