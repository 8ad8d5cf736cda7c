"""What belongs to an order and not to one of its lines: its number, and a discount on all of it."""

from dataclasses import replace

import numpy as np
import polars as pl

from nextclick.data.events import Events
from nextclick.data.ids import Ids
from nextclick.jit import Array
from nextclick.readers.numbering import as_ids
from nextclick.readers.row_checks import Rows

OF_AN_ORDER = "subtotal", "order discount"  # the first is what its lines cost after all discounts


class WholeOrders:
    """Collects them from part to part, as an order's lines may lie in several."""

    def __init__(self) -> None:
        self._ids: list[pl.Series] = []
        self._amounts: list[pl.DataFrame] = []

    def keys_of(self, rows: Rows, column: str) -> Array:
        """`order_key` of each row's order, or 0."""
        ids = as_ids(rows.column(column)).cast(pl.String)
        has_order = ids.is_not_null() & ~rows.guests(column)
        ids = ids.filter(has_order).str.strip_prefix("#")
        ids = ids.str.replace(r"^(\d+)\.0+$", "$1")  # as pandas writes whole numbers with gaps
        self._ids.append(ids.unique())
        keys = np.zeros(len(has_order), np.int64)
        keys[has_order.to_numpy()] = Ids(ids).keys()
        return keys

    def add_amounts(self, keys: Array, totals: pl.Series, numbers: pl.DataFrame) -> None:
        """Lines that are left out, such as those without a SKU, take their share too."""
        if "subtotal" in numbers:
            paid, taken_off = numbers["subtotal"], None
        else:
            paid, taken_off = None, numbers["order discount"]
        amounts = {"total": totals, "paid": paid, "taken_off": taken_off}
        self._amounts.append(
            pl.DataFrame({"key": keys} | amounts).cast(dict.fromkeys(amounts, pl.Float64))
        )

    def _shares_paid(self, keys: Array) -> Array:
        """An order's own amounts stand on its first line, or on each."""
        total = pl.sum("total")
        paid = pl.coalesce(pl.max("paid"), total - pl.max("taken_off"))
        orders = pl.concat(self._amounts).filter(pl.col("key") != 0).group_by("key")
        shares = orders.agg(share=(paid / total).clip(0, 1).fill_nan(1).fill_null(1))
        return pl.Series(keys).replace_strict(shares["key"], shares["share"], default=1).to_numpy()

    def given_to(self, events: Events, keys: Array) -> Events:
        """With their orders, each of whose discount is shared among its lines by their values."""
        values = events.values
        if self._amounts and values is not None:
            values = (values * self._shares_paid(keys)).round(6)
        return replace(
            events, values=values, orders=keys, order_ids=Ids(pl.concat(self._ids).unique())
        )
