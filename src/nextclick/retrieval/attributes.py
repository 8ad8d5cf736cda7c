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
    numbers=REFERENCE,  # in place of the codes, if it is a bound: `in_order` by item
    sign=np.int64,  # 1 if the current item's number is the least allowed, -1 if the most, or 0
)
NO_NUMBER = np.iinfo(np.int64).min
BOUND_CELLS = 4  # a bound's cells hold the bytes of the item that sets it, plus one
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


def in_order(numbers: Array) -> Array:
    """int64 in the same order as these float64, with NO_NUMBER for NaN."""
    sizes = np.abs(numbers).view(np.int64)
    return np.where(np.isnan(numbers), NO_NUMBER, np.where(numbers < 0, -sizes, sizes))


@inline
def number_of(attribute: Any, item: int) -> int:
    return i64(read_int64(attribute.numbers.address, attribute.numbers.length, item))


@inline
def bounding_item(attribute: Any, marks: Array) -> int:
    """The item whose number is the bound, or -1."""
    item = 0
    for place in range(BOUND_CELLS):
        item |= i64(marks[attribute.first_cell + place]) << 8 * place
    return item - 1


@inline
def is_in_bound(attribute: Any, marks: Array, item: int) -> bool:
    current, number = bounding_item(attribute, marks), number_of(attribute, item)
    if current < 0 or number == NO_NUMBER:
        return False
    return bool(attribute.sign * number >= attribute.sign * number_of(attribute, current))


@inner
def compares(attributes: Array, marks: Array, item: int, same: int, different: int) -> bool:
    """Whether an item has a marked value of each `same` attribute, and none of a `different` one.

    Both have a bit for each attribute. A bound is a `same` attribute that the item must keep to.
    """
    for number in range(len(attributes)):
        if (same | different) >> number & 1:
            shares = 0
            if attributes[number].sign:
                shares = i64(is_in_bound(attributes[number], marks, item))
            else:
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
