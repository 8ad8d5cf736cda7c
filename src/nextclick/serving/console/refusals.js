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

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const kindOf = (types) => KINDS[types.split(" | ")[0]] ?? "another kind of value";
const bound = (sign, limit) => `${BOUNDS[sign]} ${Number(limit).toLocaleString("en")}`;

const WORDINGS = [
  [/Expected `(?:int|float)` ([<>]=?) (\S+)$/, (sign, limit) => `enter a number that is ${bound(sign, limit)}.`],
  [/Expected `str` of length ([<>]=?) (\d+)$/, (sign, limit) => `use ${bound(sign, limit)} characters.`],
  [/Expected `\w+` of length ([<>]=?) (\d+)$/, (sign, limit) => `give ${bound(sign, limit)} of these.`],
  [/Expected `str` matching regex/, () => "use only letters, digits, hyphens and underscores."],
  [/Expected `([^`]+)`, got/, (types) => `enter ${kindOf(types)}.`],
  [/Invalid (?:enum )?value (.+)$/, (value) => `${value} is not one of the choices. Choose another.`],
  [/Object contains unknown field `(.+)`$/, (name) => `there is no setting called "${name}". Remove it.`],
  [/Object missing required field `(.+)`$/, (name) => `the setting "${name}" is missing. Add it.`],
];

/** Gives {text, field}. The field is a path such as "n" or "boost.by", or undefined. */
export function readRefusal(error) {
  const [cause, place] = error.split(/ - at (?:`key` in )?`\$\.?/);
  const field = place?.replace(/\[.*?\]|`.*/g, "") || undefined;
  for (const [pattern, wording] of WORDINGS) {
    const found = cause.match(pattern);
    if (!found) continue;
    const context = cause.slice(0, found.index); // such as the arm's name
    return { text: capitalised(context + wording(...found.slice(1))), field };
  }
  return { text: capitalised(cause), field };
}
