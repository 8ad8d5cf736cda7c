// Choosing the days that figures cover. A day is its ISO date, in UTC.
import { field, fieldError, h, select } from "./dom.js";
import { date } from "./format.js";

const DAY_MS = 86_400_000,
  MOST_DAYS = 1000; // as many as the service keeps
const LENGTHS = [...[7, 14, 30, 90, 365].map((days) => [days, `Last ${days} days`]), [null, "Choose dates"]];

const dayAt = (time) => new Date(time).toISOString().slice(0, 10);
const daysFrom = (start, length) => Array.from({ length }, (_, place) => dayAt(start + place * DAY_MS));
const lengthOf = (first, last) => (Date.parse(last) - Date.parse(first)) / DAY_MS + 1;

/** A period is the last `length` days, or with a null length those from `first` to `last`. */
export function daysOf({ length, first, last }) {
  if (length) return daysFrom(Date.now() - (length - 1) * DAY_MS, length);
  return daysFrom(Date.parse(first), lengthOf(first, last));
}

export const inWords = ({ length, first, last }) =>
  length ? `in the last ${length} days` : `from ${date(first)} to ${date(last)}`;

/** Edits `period` in place. */
export function periodControls(period, changed) {
  const first = h("input", { type: "date", onchange: setDates }),
    last = h("input", { type: "date", onchange: setDates });
  const dates = [field("From", first), field("To", last)];

  function showDates() {
    const days = daysOf(period);
    first.value = period.first = days[0];
    last.value = period.last = days.at(-1);
    for (const element of dates) element.hidden = period.length !== null;
  }

  function setLength(length) {
    period.length = length;
    showDates();
    changed();
  }

  function setDates({ target }) {
    const length = lengthOf(first.value, last.value);
    fieldError(first);
    fieldError(last);
    if (!(length >= 1 && length <= MOST_DAYS))
      return fieldError(target, "Put the earlier date first, at most 1,000 days before the later.");
    Object.assign(period, { first: first.value, last: last.value });
    changed();
  }

  showDates();
  return [field("Period", select(LENGTHS, period.length, setLength)), dates];
}
