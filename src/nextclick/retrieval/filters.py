"""What a request lets through."""

from typing import NamedTuple

import numpy as np

from nextclick.index.layout import IndexArrays, is_known
from nextclick.jit import Array, inline
from nextclick.retrieval.attributes import NO_ATTRIBUTES, compares

# Marks on items, set while a call runs.
EXCLUDED, ALLOWED, PASSED, PINNED = 1, 2, 4, 8  # PASSED: already listed, or a forbidden repeat

NO_ITEMS = np.empty(0, np.uint32)


class Filters(NamedTuple):
    exclude: Array  # uint32 items
    only: Array  # uint32 items, distinct
    restricted: bool  # whether `only` applies
    permitted: Array  # bool by item: available, and as `where` asks
    active: bool  # whether any item can fail
    attributes: Array = NO_ATTRIBUTES  # ATTRIBUTE: those that are compared or capped
    same: int = 0  # a bit for each attribute in which an item must be like the current one
    different: int = 0
    rows: Array = NO_ITEMS  # uint32 by item: its row in the catalogue plus one, or 0 if not in it
    table: Array = np.empty(0, np.int64)  # row << 32 | item, in order: all that may be permitted


NO_FILTERS = Filters(NO_ITEMS, NO_ITEMS, False, np.empty(0, bool), False)  # it permits nothing


@inline
def in_table(filters: Filters, item: int) -> bool:
    return bool(item < len(filters.rows) and filters.rows[item] > 0)


@inline
def exists(index: IndexArrays, filters: Filters, item: int) -> bool:
    """Whether a session or the catalogue has it. Erased events leave an item only its number."""
    return is_known(index, item) or in_table(filters, item)


@inline
def mark(index: IndexArrays, marks: Array, items: Array, sign: int, on: bool) -> None:
    for item in items:
        if item < index.totals[0].items:
            marks[item] = marks[item] | sign if on else marks[item] & ~sign


@inline
def relates(filters: Filters, marks: Array, item: int) -> bool:
    """Whether an item meets the conditions that are relative to the current one."""
    same, different = filters.same, filters.different
    return compares(filters.attributes, marks, item, same, different)


@inline
def passes(filters: Filters, marks: Array, item: int) -> bool:
    allowed = (marks[item] == ALLOWED * filters.restricted) & filters.permitted[item]
    if filters.same | filters.different:
        return bool(allowed and relates(filters, marks, item))
    return bool(allowed)
