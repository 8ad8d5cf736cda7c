// The one name and format of each figure, on every screen that shows it.
import { count, money } from "./format.js";

export const moneyIn = (currency) => (value) => money(value, currency);

export const FIGURES = {
  credited_revenue: "Credited revenue",
  credited_purchases: "Credited purchases",
  credited_carts: "Credited carts",
  clicks: "Clicks",
  seen: "Lists seen",
  lists: "Lists served",
  visitors: "Visitors",
  buyers: "Buyers",
  orders: "Orders",
  revenue: "Revenue",
};

export const formatOf = (figure, currency) => (figure.endsWith("revenue") ? moneyIn(currency) : count);

export const MEANINGS =
  "Orders and revenue are all that a placement's visitors bought, anywhere in the shop. " +
  "The credited part is what they bought within 7 days of clicking it in a list. ";

/** An arm without a list may count clicks on the shop's own widget, which are not ours to show here. */
export function withLists(rows) {
  const armOf = (row) => `${row.experiment} ${row.arm}`,
    listing = new Set(rows.filter((row) => row.lists).map(armOf));
  return rows.filter((row) => listing.has(armOf(row)));
}
