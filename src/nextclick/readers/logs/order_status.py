"""Which lines belong to orders that came to nothing."""

import polars as pl

from nextclick.readers.row_checks import Rows

# Over a status's lower-case letters. WooCommerce stores its statuses with the prefix wc.
_VOID = (
    "^(wc|order|payment)?(cancell?ed|void(ed)?|failed|(fully)?refunded|returned|expired|declined"
    "|rejected|trash|(auto|checkout)?draft|(pending|awaiting)payment)$|^wcpending$"
)
_NOT_CANCELLED = r"(?i)^(false|f|no|n|0|0\.0|nat|0000-00-00.*)$"


class VoidOrders:
    """Remembers them from part to part, as an export may give a status on the first line only."""

    def __init__(self) -> None:
        self._orders = pl.Series(dtype=pl.String)

    def lines(self, rows: Rows, columns: dict[str, str], order_column: str | None) -> pl.Series:
        void = pl.repeat(False, len(rows.column(columns["item"])), eager=True)
        if not columns.keys() & {"status", "cancelled"}:
            return void
        unstated = ~void
        if name := columns.get("status"):
            words = rows.column(name).cast(pl.String).str.to_lowercase()
            void |= words.str.replace_all("[^a-z]", "").str.contains(_VOID).fill_null(False)
            unstated = rows.guests(name)
        if name := columns.get("cancelled"):
            denied = rows.column(name).cast(pl.String).str.contains(_NOT_CANCELLED)
            void |= ~(rows.guests(name) | denied.fill_null(True))
        if order_column is not None:
            orders = rows.column(order_column).cast(pl.String)
            numbered = ~rows.guests(order_column)
            self._orders = pl.concat([self._orders, orders.filter(void & numbered).unique()])
            void |= unstated & orders.is_in(self._orders.implode()).fill_null(False)
        return void
