// Numbers and dates as people read them. A missing value is a dash.

const formatter = (options) => {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (Number.isFinite(value) ? format(value) : "–");
};

export const count = formatter({ maximumFractionDigits: 0 });
const amount = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = formatter({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
export const share = formatter({ style: "percent", maximumFractionDigits: 1 });
export const change = formatter({ style: "percent", signDisplay: "exceptZero", maximumFractionDigits: 0 });
const threeDigits = formatter({ maximumSignificantDigits: 3 });

export const money = (value, currency) =>
  /^[a-z]{3}$/i.test(currency ?? "") ? formatter({ style: "currency", currency })(value) : amount(value);
export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const duration = (ms) =>
  ms === null ? "–" : ms < 1000 ? `${threeDigits(ms)} ms` : `${threeDigits(ms / 1000)} s`;
export const period = (seconds) =>
  seconds < 90 ? counted(Math.round(seconds), "second") : counted(Math.round(seconds / 60), "minute");
export const day = (moment) =>
  new Date(moment).toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
export const date = (moment) => new Date(moment).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });

/** A typed number, or NaN. The comma of 2,50 is a decimal one. That of 2,500 may be either kind, so it is NaN. */
export const readNumber = (text) => (/^-?\d*(\.?\d+|,\d\d?|\d\.)$/.test(text) ? Number(text.replace(",", ".")) : NaN);

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log10(size || 1) / 3));
  return `${threeDigits(size / 1000 ** power)} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}
