"""The arrays of an index, and how kernels read them.

Clicks are numbered in time order when an index is built, and in order of arrival after that. Each
array ends in unused room for what is learned later, so it never moves while the index lives.
"""

from typing import Any, NamedTuple

import numpy as np

from nextclick.compiled import Array, i64, inline, step, u32

LOW = 0xFFFFFFFF  # the low half of a packed pair
NONE = 0x7FFFFFFF  # no session, item or click
REPEAT = 0x80000000  # set on a visit when its session has had that item before
SESSIONS_PER_GROUP = 1024


def record(**fields: type) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


TOTALS = record(
    # How much of each array is in use.
    sessions=np.int64,
    items=np.int64,
    clicks=np.int64,
    visits=np.int64,
    postings=np.int64,
    spans=np.int64,
    # What the index holds now, without robots and what was forgotten.
    held_sessions=np.int64,
    held_items=np.int64,
    held_clicks=np.int64,
    pairs=np.int64,
    robots=np.int64,
    unheld_sessions=np.int64,  # counted but not kept; `pairs` includes theirs
    built_visits=np.int64,  # sessions that start below this have no room to grow in place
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


class Store(NamedTuple):
    totals: Array  # one TOTALS
    sessions: Array  # SESSION
    items: Array  # ITEM
    log_degrees: Array  # float64 by item
    visits: Array  # uint32: item | REPEAT, session after session, each in time order
    visit_clicks: Array  # uint32: the click number of each visit
    postings: Array  # int64: click << 32 | session, for a session's first click on an item
    time_lows: Array  # uint32 by click
    spans: Array  # SPAN


class Directory(NamedTuple):
    """What only learning, forgetting and finding a session by its id need."""

    keys: Array  # int64 by session: the hash of its id
    slots: Array  # uint32: an open-addressed table of session + 1
    newest: Array  # uint32: the newest click in each group of sessions, or NONE


@step
def search_time(spans: Array, count: int, time_lows: Array, click: int) -> int:
    low = 0
    while count > 1:
        half = count >> 1
        low += half * (spans[u32(low + half)].first <= click)
        count -= half
    return i64(spans[u32(low)].high) << 32 | i64(time_lows[u32(click)])


@inline
def time_of(store: Store, click: int) -> int:
    return search_time(store.spans, store.totals[0].spans, store.time_lows, click)


@inline
def precedes(store: Store, one: int, other: int) -> bool:
    """Whether click `one` comes before `other`: by time, then by arrival."""
    if max(one, other) < store.totals[0].first_late:
        return one < other
    gap = time_of(store, other) - time_of(store, one)
    return gap > 0 or (gap == 0 and one < other)


@inline
def posting_at(postings: Array, item: Any, depth: int) -> int:
    """One posting of an ITEM, where depth 0 is the newest."""
    tail = i64(item.tail_length)
    end = i64(item.tail_start) if depth < tail else i64(item.start) + i64(item.length)
    return i64(postings[u32(end + tail - 1 - depth)])


@inline
def first_clicked_earlier(store: Store, one: int, other: int) -> bool:
    """The last of the rules that order items with equal scores."""
    a, b = store.items[u32(one)], store.items[u32(other)]
    if a.degree == 0 or b.degree == 0:
        return one < other
    first_a = posting_at(store.postings, a, i64(a.degree) - 1) >> 32
    first_b = posting_at(store.postings, b, i64(b.degree) - 1) >> 32
    return precedes(store, first_a, first_b)


@inline
def session_count(store: Store) -> int:
    return i64(store.totals[0].held_sessions + store.totals[0].unheld_sessions)


@inline
def is_known(store: Store, item: int) -> bool:
    return bool(item < store.totals[0].items and store.items[u32(item)].degree > 0)


@inline
def append_time(store: Store, time: int) -> int:
    """Give the next click number this time, and return the number."""
    totals = store.totals[0]
    click: int = totals.clicks
    if totals.spans == 0 or store.spans[totals.spans - 1].high != time >> 32:
        span = store.spans[totals.spans]
        span.first, span.high = click, time >> 32
        totals.spans += 1
    store.time_lows[click] = time & LOW
    totals.clicks = click + 1
    return click
