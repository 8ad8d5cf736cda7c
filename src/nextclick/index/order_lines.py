"""Which of a session's purchases were made together, as an index keeps no order ids."""

from nextclick.data.event_types import PURCHASE
from nextclick.data.units import MINUTE
from nextclick.index.layout import IndexArrays, item_of, time_of, type_of
from nextclick.jit import i64, inline, inner

_SPREAD = MINUTE  # of one order's lines, which may be reported one by one


@inline
def _time_at(index: IndexArrays, place: int) -> int:
    return time_of(index, i64(index.click_numbers[place]))


@inner
def last_order_of(index: IndexArrays, item: int, start: int, end: int) -> tuple[int, int]:
    """Narrow the places of a session that buys an item to those near its last such purchase."""
    bought = end - 1
    while item_of(index.events[bought]) != item or type_of(index.events[bought]) != PURCHASE:
        bought -= 1
    time = _time_at(index, bought)
    while type_of(index.events[start]) != PURCHASE or _time_at(index, start) < time - _SPREAD:
        start += 1
    while type_of(index.events[end - 1]) != PURCHASE or _time_at(index, end - 1) > time + _SPREAD:
        end -= 1
    return start, end
