"""Items' attributes as list rules read them: to cap each value, and to compare items."""

from typing import Any, NamedTuple

import numpy as np

from nextclick.jit import Array, i64, inline, inner, record
from nextclick.jit.references import REFERENCE, read_int64, read_uint32

# Each value of a request's attributes has a cell, for its count and its mark. Cells are numbered
# after the items, so that one array holds the marks of both.
ATTRIBUTE = record(
    codes=REFERENCE,  # this and the next three are as in AttributeCodes
    starts=REFERENCE,
    members=REFERENCE,
    code_count=np.int64,
    first_cell=np.int64,
    most=np.int64,  # its cap, or 0
)
NO_ATTRIBUTES = np.empty(0, ATTRIBUTE)


class AttributeCodes(NamedTuple):
    """An attribute. A code is a value, or stands for `members[starts[code] : starts[code + 1]]`."""

    codes: Array  # uint32 by item, 0 for none
    code_count: int
    value_count: int
    starts: Array = np.empty(0, np.int64)  # empty unless the attribute holds lists
    members: Array = np.empty(0, np.uint32)


class Groups(NamedTuple):
    """The items that have each value of one attribute."""

    starts: Array  # uint32 by value
    items: Array  # uint32


@inline
def values_of(attribute: Any, item: int) -> range:
    """Places for `cell_at`. There are none if the item's code is newer than the request."""
    codes, starts = attribute.codes, attribute.starts
    code = read_uint32(codes.address, codes.length, item)
    if code == 0 or code >= attribute.code_count:
        return range(0)
    if starts.length == 0:
        return range(code, code + 1)
    start = read_int64(starts.address, starts.length, code)
    return range(start, read_int64(starts.address, starts.length, code + 1))


@inline
def cell_at(attribute: Any, place: int) -> int:
    members = attribute.members
    value = read_uint32(members.address, members.length, place) if members.length else place
    return i64(attribute.first_cell + value)


@inner
def compares(attributes: Array, marks: Array, item: int, same: int, different: int) -> bool:
    """Whether an item has a marked value of each `same` attribute, and none of a `different` one.

    Both have a bit for each attribute.
    """
    for number in range(len(attributes)):
        if (same | different) >> number & 1:
            shares = 0
            for place in values_of(attributes[number], item):
                shares |= marks[cell_at(attributes[number], place)]
            if shares != same >> number & 1:
                return False
    return True


def new_groups(values: AttributeCodes) -> Groups:
    items = np.flatnonzero((values.codes > 0) & (values.codes < values.code_count))
    held = values.codes[items].astype(np.int64)
    if len(values.starts):
        sizes = np.diff(values.starts)[held]
        shifts = np.repeat(values.starts[held + 1] - np.cumsum(sizes), sizes)
        items, held = np.repeat(items, sizes), values.members[np.arange(len(shifts)) + shifts]
    pairs = np.sort(held.astype(np.int64) << 32 | items)
    starts = np.append(0, np.cumsum(np.bincount(held, minlength=values.value_count)))
    return Groups(starts.astype(np.uint32), pairs.astype(np.uint32))
