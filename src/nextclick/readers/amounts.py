"""Columns of money and quantities. Plain numbers are cast, and `read_price` reads the rest."""

import polars as pl

from nextclick.catalogue.prices import AMBIGUOUS, decimal_mark, read_price
from nextclick.errors import InputError

_SAMPLE = 100  # distinct values of a column, which show its decimal mark
_AMBIGUOUS = rf"^\D*{AMBIGUOUS.pattern}\D*$"
_UNIT = r"^x\s*|\s*x$|\s+\p{L}+\.?$"  # as in x2, 2x and 2 pcs


def decimal_mark_in(columns: list[pl.Series]) -> str | None:
    """The mark that these columns show, if they agree. Where it is a comma, 1.299 is 1299."""
    sample: list[str] = []
    for column in columns:
        if column.dtype == pl.String:
            marked = column.filter(column.str.contains("[.,]")).unique(maintain_order=True)
            telling = marked.filter(~marked.str.contains(_AMBIGUOUS))
            sample += telling.head(_SAMPLE).to_list()
    return decimal_mark(sample)


def ambiguous_in(columns: list[pl.Series]) -> str | None:
    """The first bare amount, such as 1.299, whose size depends on the decimal mark."""
    for column in columns:
        if column.dtype == pl.String:
            found = column.filter(column.str.contains(f"^(?:{AMBIGUOUS.pattern})$"))
            if len(found):
                return str(found[0])
    return None


def _amount(text: str, mark: str | None) -> float | None:
    try:
        return read_price(text, mark)
    except InputError:
        return None


def amounts(column: pl.Series, mark: str | None) -> pl.Series:
    """Floats, from numbers or from text such as "$1,299.00" and "9,50 EUR". Others become null."""
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    if column.dtype.is_nested():
        return pl.Series(column.name, dtype=pl.Float64).extend_constant(None, len(column))
    text = column.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    needs_parser = numbers.is_null()
    if mark != ".":
        needs_parser |= text.str.contains(_AMBIGUOUS)
    written = text.filter(needs_parser).unique()
    written = written.filter(written.str.contains(r"\d"))
    if len(written):
        parsed = pl.Series([_amount(value, mark) for value in written], dtype=pl.Float64)
        numbers = text.replace_strict(written, parsed, default=numbers)
    return numbers.fill_nan(None)


def quantities(column: pl.Series, mark: str | None) -> pl.Series:
    """As `amounts`, where a number may have a unit."""
    if column.dtype == pl.String and column.cast(pl.Float64, strict=False).has_nulls():
        column = column.str.replace(_UNIT, "")
    return amounts(column, mark)
