"""Amounts of money and quantities, as people write them."""

import re

import polars as pl
from price_parser import Price

# One number, perhaps with a sign or an accountant's brackets, and a currency beside it.
_AMOUNT = re.compile(r"[^\d#]{0,6}\d[\d\s.,']*[^\d%]{0,6}")


def _parsed(text: str, mark: str | None) -> float | None:
    if not _AMOUNT.fullmatch(text):
        return None
    amount = Price.fromstring(text, decimal_separator=mark).amount_float
    return -amount if amount and re.match(r"\D*[-\u2212(]|.*-$", text) else amount


def decimal_comma(*columns: pl.Series) -> bool:
    """Whether these columns write 9,50 and never 9.50. Then 1.299 is over a thousand."""
    texts = [column for column in columns if column.dtype == pl.String]

    def any_has(mark: str) -> bool:
        return any(text.str.contains(rf"\d{mark}\d\d?(\D|$)").any() for text in texts)

    return any_has(",") and not any_has(r"\.")


def amounts(column: pl.Series, comma: bool | None = None) -> pl.Series:
    """Floats, from numbers or from text such as "$1,299.00" and "9,50 EUR". Others become null.

    `comma` says whether the decimal mark is a comma, where other columns have shown that.
    """
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    if column.dtype.is_nested():
        return pl.Series(column.name, dtype=pl.Float64).extend_constant(None, len(column))
    text = column.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    if not comma and numbers.null_count() == text.null_count():
        return numbers.fill_nan(None)
    mark = "," if (decimal_comma(text) if comma is None else comma) else None
    written = (text if mark else text.filter(numbers.is_null())).drop_nulls().unique()
    parsed = pl.Series([_parsed(value, mark) for value in written], dtype=pl.Float64)
    return text.replace_strict(written, parsed, default=numbers).fill_nan(None)
