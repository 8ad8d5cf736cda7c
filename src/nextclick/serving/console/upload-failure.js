// Why a file could not be read, and the controls that put it right.
import { checkbox, field, select } from "./dom.js";

const ENCODINGS = [
  ["utf-8", "Unicode (UTF-8)"],
  ["cp1252", "Western European, as Excel on Windows saves it"],
  ["utf-16", "Unicode text from Excel (UTF-16)"],
  ["cp1250", "Central European"],
  ["cp1251", "Cyrillic"],
  ["cp1253", "Greek"],
  ["cp1254", "Turkish"],
  ["cp932", "Japanese (Shift JIS)"],
  ["gb18030", "Chinese, simplified"],
  ["big5", "Chinese, traditional"],
  ["cp949", "Korean"],
];
const DATE_ORDERS = [
  ["day-first", "Day first: 03/04 is 3 April"],
  ["month-first", "Month first: 03/04 is 4 March"],
];
const WHAT_TO_UPLOAD = "Export your shop's products as CSV, Excel or an XML feed, and upload that file.";
const UNCHOSEN = [undefined, "Choose…"];

const quoted = (text) => [...text.matchAll(/'(.*?)'(?=,|$)|"(.*?)"(?=,|$)/g)].map((found) => found[1] ?? found[2]);

// The service's advice names a parameter. Each entry has its pattern, the setting, and our own words.
const CAUSES = [
  [/\?encoding=/, "encoding", () => "It is not in the chosen text encoding. If it is a product feed, choose another."],
  [/has the sheets (.*); choose/s, "sheet", () => "It has several sheets. Choose the one with your products."],
  [
    /^(.*) could have the day or the month first/s,
    "dates",
    (place) => `${place} could have the day or the month first. Choose which.`,
  ],
  [
    /^(.*)\. Correct it, or leave such rows out/s,
    "skip_bad_rows",
    (cause) => `${cause}. Correct the file, or leave such rows out.`,
  ],
  [
    /has no column of item ids .*? its columns are (.*)\. Rename/s,
    "id",
    () => "No column looks like product ids. If it is a product feed, choose the column with the ids.",
  ],
  [
    /has differing rows for the item (.*), at the request, (.*); keep one/s,
    undefined,
    (id, places) =>
      `It has differing rows for the product ${id}, at ${places}. A product feed has one row for each product, so this may be an export of orders or visits. Choose another file, or keep one of the rows.`,
  ],
];

/** Gives {text, setting, names}. The names are the sheets or columns to choose from. */
export function readFailure(error) {
  const inOwnWords = (text) =>
    text
      .replace(/^the request, /i, "")
      .replace(/^the request /i, "It ")
      .replace(/the request/gi, "the file")
      .replace(/^./, (first) => first.toUpperCase())
      .replace(/\.?$/, ".");
  for (const [pattern, setting, wording] of CAUSES) {
    const found = error.message.match(pattern);
    if (found) return { text: inOwnWords(wording(...found.slice(1))), setting, names: quoted(found[1] ?? "") };
  }
  const advice = error.status === 422 ? ` ${WHAT_TO_UPLOAD}` : "";
  return { text: inOwnWords(error.message) + advice };
}

/** The control for a setting of how a file is read. */
export function remedy(setting, names, value, change) {
  const choice = (label, choices) => field(label, select(choices, value, change, { "data-key": setting }));
  if (setting === "encoding") return choice("Text encoding", ENCODINGS);
  if (setting === "dates") return choice("Order of dates", [UNCHOSEN, ...DATE_ORDERS]);
  if (setting === "sheet") return choice("Sheet", [UNCHOSEN, ...names.map((name) => [name, name])]);
  return checkbox("Leave out rows that cannot be read, as if they were not in the file", Boolean(value), change);
}
