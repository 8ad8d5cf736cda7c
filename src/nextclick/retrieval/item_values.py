"""The forms in which lists read an attribute. Each gives some rows' values at one time."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.roles import plain
from nextclick.catalogue.schedule import PRICE
from nextclick.jit import Array
from nextclick.retrieval.attributes import NO_NUMBER, in_order

Form: TypeAlias = Callable[[Catalogue, str, Array | slice, int], Array]


def codes(catalogue: Catalogue, name: str, rows: Array | slice, _now: int) -> Array:
    held: Array = catalogue.columns[name].codes[rows].copy()
    return held


def alike(catalogue: Catalogue, name: str, rows: Array | slice, now: int) -> Array:
    own = codes(catalogue, name, rows, now)  # first, so that the values cover them
    firsts: Array = catalogue.columns[name].values.alike()[own]
    return firsts


def prices(catalogue: Catalogue, _name: str, rows: Array | slice, now: int) -> Array:
    return catalogue.schedule().prices(rows, now).astype(np.float32)


def times(catalogue: Catalogue, name: str, rows: Array | slice, _now: int) -> Array:
    return catalogue.columns[name].periods(rows)[0]


def ordered(catalogue: Catalogue, name: str, rows: Array | slice, now: int) -> Array:
    if plain(name) == PRICE:
        return in_order(catalogue.schedule().prices(rows, now))
    column = catalogue.columns[name]
    is_dates = column.values.kind() == "date"
    return in_order(column.periods(rows)[0] if is_dates else column.numbers(rows))


def blank(size: int, kind: np.dtype[np.generic]) -> Array:
    """An array of a form's type, in which no item has a value."""
    if kind == np.uint32:
        return np.zeros(size, kind)
    return np.full(size, NO_NUMBER if kind == np.int64 else np.nan, kind)
