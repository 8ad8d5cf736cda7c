"""What the clock changes about items: when they expire, and which price is in force."""

from collections.abc import Mapping

import numpy as np

from nextclick.catalogue.column import Column
from nextclick.catalogue.roles import plain, with_role
from nextclick.data.text_arrays import Texts
from nextclick.jit import Array

PRICE, REGULAR_PRICE = "price", "regular_price"


def _either(chosen: Array, these: Texts, others: Texts) -> Texts:
    places = np.arange(len(others))
    return Texts.joined([others, these]).take(np.where(chosen, places + len(others), places))


class Schedule:
    """A view of a catalogue's columns. Times are in microseconds, and NaN is none."""

    def __init__(self, columns: Mapping[str, Column], price: str | None) -> None:
        def column(role: str) -> Column | None:
            return columns.get(with_role(role, columns) or "")

        self.price, self._compare_at = columns.get(price or ""), column("compare_at")
        self._expiry, self._start, self._end = map(
            column, ("expiration_date", "sale_start", "sale_end")
        )
        sale = column("sale_price")
        self.sale = sale if sale and sale is not self.price and sale.values.has_numbers() else None

    def moments(self, rows: Array) -> list[Array]:
        """For each kind of change, when it comes to each row."""
        moments = [c.periods(rows)[0] for c in (self._expiry, self._start) if c]
        return [*moments, self._end.periods(rows)[1] + 1] if self._end else moments

    def has_expired(self, rows: Array | slice, now: int) -> Array:
        return self._expiry.periods(rows)[0] <= now if self._expiry else np.zeros(1, bool)

    def on_sale(self, rows: Array | slice, now: int) -> Array:
        """Whether the sale price is in force. One that is no discount is not."""
        assert self.sale and self.price
        sale = self.sale.numbers(rows)
        on_sale: Array = (sale > 0) & ~(sale >= self.price.numbers(rows))
        if self._start:
            on_sale &= ~(now < self._start.periods(rows)[0])
        if self._end:
            on_sale &= ~(now > self._end.periods(rows)[1])
        return on_sale

    def prices(self, rows: Array | slice, now: int) -> Array:
        """Those in force, as numbers."""
        assert self.price
        if self.sale is None:
            return self.price.numbers(rows)
        return np.where(self.on_sale(rows, now), self.sale.numbers(rows), self.price.numbers(rows))

    def shown(self, name: str, rows: Array, now: int) -> Texts | None:
        """A card's price of this name as stored values, or None if it is as its column has it."""
        price, sale, before = self.price, self.sale, self._compare_at
        if price and sale and plain(name) == PRICE:
            return _either(self.on_sale(rows, now), sale.stored(rows), price.stored(rows))
        if price and sale and name in (sale.values.name, "sale_price"):
            codes = np.where(self.on_sale(rows, now), sale.codes[rows], 0)
            return sale.values.dictionary.texts.take(codes)
        if price and before and name == REGULAR_PRICE:
            is_reduced = before.numbers(rows) > price.numbers(rows)
            return _either(is_reduced, before.stored(rows), price.stored(rows))
        return None
