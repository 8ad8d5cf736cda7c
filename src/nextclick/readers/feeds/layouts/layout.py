"""The terms in which a maker's layout is written.

Columns go by their plain names, with `|` between the names that one column has had.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from nextclick.catalogue.prices import as_number

GROUP = "item_group_id"


def cell(names: str) -> pl.Expr:
    """A column's text, which is empty for a blank, or where the table lacks the column."""
    return pl.col(names)


def _numbers(texts: pl.Series) -> pl.Series:
    distinct = texts.unique()
    numbers = pl.Series([as_number(text, priced=True) for text in distinct], dtype=pl.Float64)
    return texts.replace_strict(distinct, numbers, return_dtype=pl.Float64)


def number(names: str) -> pl.Expr:
    """A column's amounts, or null. A guard against formulas may stand before a minus."""
    return cell(names).str.strip_prefix("'").map_batches(_numbers, pl.Float64)


def first_of_list(names: str) -> pl.Expr:
    """The first of several addresses, which may have commas of their own."""
    return cell(names).str.replace(r",\s+.*|,https?://.*", "")


def reduced(price: pl.Expr, discount: pl.Expr) -> pl.Expr:
    """A sale price, which is blank where there is no discount."""
    return pl.when(discount > 0).then(price - discount).round(2).cast(pl.String).fill_null("")


class Rule(NamedTuple):
    """If the table has the column `source`, `value` replaces it, or becomes the column `name`.

    Where `value` is null, nothing changes.
    """

    source: str
    value: pl.Expr
    name: str | None = None


@dataclass(frozen=True)
class Layout:
    """How to read one maker's export. The steps are taken in the order of these fields."""

    name: str
    marks: Sequence[str]  # the export has all of these columns
    product: Rule | None = None  # gives each row its product
    is_variant: pl.Expr = field(default_factory=lambda: pl.lit(False))  # not the product's own row
    inherited: str = ""  # a pattern: the columns whose blanks the product's own row fills
    prices: Sequence[str] = ()  # without the first, a product takes them all from a variant
    rules: Sequence[Rule] = ()
    rows: pl.Expr | None = None  # those that are items
    of_one_variant: str = ""  # a pattern: the columns to drop if the ids are those of products
    unused: str = ""  # a pattern: the columns that are settings, or whose names would mislead
    repeats: bool = False  # rows may share an id, and the first one on sale then counts
    stock: str = ""  # the column without which the export says nothing of stock
    local_times: str = ""  # a pattern: the columns with a sale's dates on the shop's own clock
