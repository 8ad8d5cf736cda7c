"""The arrays of an index, and how kernels read them.

Clicks are numbered in time order when an index is built, and in order of arrival after that. Each
array ends in unused room for what is learned later, so it never moves while the index lives.
"""

from typing import Any, NamedTuple

import numpy as np

from nextclick.data.ids import NONE as NONE
from nextclick.jit import Array, by_pointer, i64, inline, inner, record, u32
from nextclick.jit.search import gallop_by

LOW = 0xFFFFFFFF  # the low half of a packed pair

# An event is one word: its item, above that its type, and on top whether it is a repeat.
TYPE_SHIFT = 29
ITEM_BITS = (1 << TYPE_SHIFT) - 1
TYPE_BITS = 3 << TYPE_SHIFT
REPEAT = 1 << 31  # its session has had that item before

SESSIONS_PER_GROUP = 1024


TOTALS = record(
    # How much of each array is in use.
    sessions=np.int64,
    items=np.int64,
    clicks=np.int64,
    events=np.int64,
    postings=np.int64,
    spans=np.int64,
    links=np.int64,  # from visitors to sessions
    has_values=np.int64,
    # What the index holds now, without robots and what was forgotten.
    held_sessions=np.int64,
    held_items=np.int64,
    held_clicks=np.int64,
    pairs=np.int64,
    conversions=np.int64,  # carts and purchases
    orders=np.int64,  # the sums of the array of that name
    reorders=np.int64,
    robots=np.int64,
    pruned_sessions=np.int64,  # counted but not kept; `pairs` includes theirs
    built_events=np.int64,  # sessions that start below this have no room to grow in place
    first_late=np.int64,  # clicks numbered below this are in time order
    now=np.int64,  # the time of the newest click
    max_session_clicks=np.int64,
)

# A session with a key and no length is a robot. One with no key was forgotten.
SESSION = record(start=np.uint32, length=np.uint16, distinct=np.uint16)

# An item's postings are oldest first: those it was built with, then a tail that grows.
ITEM = record(
    start=np.uint32,
    length=np.uint32,
    tail_start=np.uint32,
    tail_length=np.uint32,
    tail_limit=np.uint32,
    degree=np.uint32,  # its postings
    count=np.uint32,  # its sessions, with any that Spark counted but did not keep
)

# Clicks from `first` on share the high half of their time, which halves the size of the timeline.
SPAN = record(first=np.uint32, high=np.int32)


@by_pointer
class IndexArrays(NamedTuple):
    totals: Array  # one TOTALS
    sessions: Array  # SESSION
    items: Array  # ITEM
    log_degrees: Array  # float64 by item
    events: Array  # uint32: session after session, each in time order
    click_numbers: Array  # uint32: the click number of each event
    postings: Array  # int64: click << 32 | session, for a session's first click on an item
    time_lows: Array  # uint32 by click
    spans: Array  # SPAN
    values: Array  # float64 by click, 0 for none
    conversions: Array  # uint32 by item and type - 1: its carts and purchases
    orders: Array  # int32 [items, 2]: visitors' orders of the item, and the reorders among them


@inline
def item_of(event: int) -> int:
    return i64(event) & ITEM_BITS


@inline
def type_of(event: int) -> int:
    return (i64(event) & TYPE_BITS) >> TYPE_SHIFT


@inline
def click_of(posting: int) -> int:
    return i64(posting) >> 32


@inline
def session_in(posting: int) -> int:
    return i64(posting) & LOW


@inline
def latest_places(index: IndexArrays, number: int, most: int) -> slice:
    """Where a session's latest `most` events are."""
    session = index.sessions[u32(number)]
    end = i64(session.start) + i64(session.length)
    return slice(end - min(i64(session.length), most), end)


@inline
def places_of(index: IndexArrays, number: int) -> slice:
    return latest_places(index, number, NONE)


@inner
def search_time(spans: Array, count: int, time_lows: Array, click: int) -> int:
    low = 0
    while count > 1:
        half = count >> 1
        low += half * (spans[u32(low + half)].first <= click)
        count -= half
    return i64(spans[u32(low)].high) << 32 | i64(time_lows[u32(click)])


@inline
def time_of(index: IndexArrays, click: int) -> int:
    return search_time(index.spans, index.totals[0].spans, index.time_lows, click)


@inline
def precedes(index: IndexArrays, one: int, other: int) -> bool:
    """Whether click `one` comes before `other`: by time, then by arrival."""
    if max(one, other) < index.totals[0].first_late:
        return one < other
    gap = time_of(index, other) - time_of(index, one)
    return gap > 0 or (gap == 0 and one < other)


@inline
def posting_at(postings: Array, item: Any, depth: int) -> int:
    """One posting of an ITEM, where depth 0 is the newest."""
    tail = i64(item.tail_length)
    end = i64(item.tail_start) if depth < tail else i64(item.start) + i64(item.length)
    return i64(postings[u32(end + tail - 1 - depth)])


@inline
def _is_since(context: tuple[IndexArrays, Any, int], depth: int) -> bool:
    index, item, time = context
    return time_of(index, click_of(posting_at(index.postings, item, depth))) >= time


count_since = gallop_by(_is_since, 16)  # ((index, ITEM, time), 0, its degree): its sessions since


@inline
def count_conversion(index: IndexArrays, event: int, sign: int) -> None:
    if type_of(event):
        index.conversions[item_of(event), type_of(event) - 1] += sign
        index.totals[0].conversions += sign


@inline
def first_clicked_earlier(index: IndexArrays, one: int, other: int) -> bool:
    """The last of the rules that order items with equal scores."""
    a, b = index.items[u32(one)], index.items[u32(other)]
    if a.degree == 0 or b.degree == 0:
        return one < other
    first_a = click_of(posting_at(index.postings, a, i64(a.degree) - 1))
    first_b = click_of(posting_at(index.postings, b, i64(b.degree) - 1))
    return precedes(index, first_a, first_b)


@inline
def session_count(index: IndexArrays) -> int:
    return i64(index.totals[0].held_sessions + index.totals[0].pruned_sessions)


@inline
def is_known(index: IndexArrays, item: int) -> bool:
    return bool(item < index.totals[0].items and index.items[u32(item)].degree > 0)


@inline
def append_time(index: IndexArrays, time: int) -> int:
    """Give the next click number this time, and return the number."""
    totals = index.totals[0]
    click: int = totals.clicks
    if totals.spans == 0 or index.spans[totals.spans - 1].high != time >> 32:
        span = index.spans[totals.spans]
        span.first, span.high = click, time >> 32
        totals.spans += 1
    index.time_lows[click] = time & LOW
    totals.clicks = click + 1
    return click
