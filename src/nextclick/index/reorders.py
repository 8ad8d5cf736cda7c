"""How often people buy an item again.

A session belongs to the first visitor who was named in it. Each of their sessions that buys an item
is an order of it, and all of those but one are reorders, in whatever sequence they come.
"""

from nextclick.data.event_types import PURCHASE
from nextclick.index.directory import Directory, Visitors, link_at, newest_link
from nextclick.index.layout import REPEAT, TYPE_SHIFT, IndexArrays, item_of, places_of, type_of
from nextclick.index.lookup import next_session
from nextclick.jit import Array, i64, inline, inner, kernel, u32

HISTORY_EVENTS = 10_000  # the latest of a visitor's, among which earlier purchases are sought
_LEAST_RATE = 0.05  # the share of an item's orders that must be reorders
_PRIOR_ORDERS = 10  # at the log's rate, which are added to each item's own
_ORDERS, _REORDERS = range(2)


@inline
def is_bought_again(index: IndexArrays, item: int) -> bool:
    totals, counts = index.totals[0], index.orders[u32(item)]
    prior = _PRIOR_ORDERS * totals.reorders / max(totals.orders, 1)
    return bool(counts[_REORDERS] + prior >= _LEAST_RATE * (counts[_ORDERS] + _PRIOR_ORDERS))


@inline
def first_link(visitors: Visitors, session: int) -> int:
    """The session's first link + 1, or 0."""
    return link_at(visitors, session, -1)


@inner
def buys(events: Array, item: int) -> bool:
    purchase, found = u32(item | PURCHASE << TYPE_SHIFT), False
    for at in range(len(events)):
        found |= u32(events[at] & ~REPEAT) == purchase
    return found


@inline
def _count(index: IndexArrays, item: int, is_reorder: bool, sign: int) -> None:
    index.orders[item, _ORDERS] += sign
    index.totals[0].orders += sign
    if is_reorder:
        index.orders[item, _REORDERS] += sign
        index.totals[0].reorders += sign


@inner
def count_order(
    index: IndexArrays, directory: Directory, session: int, item: int, sign: int
) -> None:
    """Add (sign 1) or take away (sign -1) one session's order of an item, if it has a visitor."""
    visitors = directory.visitors
    link = first_link(visitors, session)
    if link == 0:
        return
    cursor, left, is_reorder = newest_link(visitors, visitors.keys[link - 1]), HISTORY_EVENTS, False
    while cursor and left > 0 and not is_reorder:
        other, earlier = next_session(directory, True, cursor)
        events = index.events[places_of(index, other)]
        if other != session and first_link(visitors, other) == cursor:
            is_reorder = buys(events, item)
        cursor, left = earlier, left - max(len(events), 1)
    _count(index, item, is_reorder, sign)


@inner
def count_orders(index: IndexArrays, directory: Directory, session: int, sign: int) -> None:
    """`count_order` for each item that a session buys."""
    events = index.events[places_of(index, session)]
    for at in range(len(events)):
        if type_of(events[at]) == PURCHASE and not buys(events[:at], item_of(events[at])):
            count_order(index, directory, session, item_of(events[at]), sign)


@kernel
def count_all_orders(
    index: IndexArrays, directory: Directory, last_link: Array, last_visitor: Array
) -> None:
    """Count an index that has no counts yet. The other arrays are zeros by item."""
    visitors = directory.visitors
    for newest in visitors.slots:
        cursor = i64(newest)
        while cursor:
            session, earlier = next_session(directory, True, cursor)
            if first_link(visitors, session) == cursor:
                for event in index.events[places_of(index, session)]:
                    item = item_of(event)
                    if type_of(event) == PURCHASE and last_link[item] != cursor:
                        _count(index, item, last_visitor[item] == newest, 1)
                        last_link[item], last_visitor[item] = cursor, newest
            cursor = earlier
