"""Counts of sessions that explain why an item is listed."""

from collections.abc import Container, Iterator
from typing import Any, TypeAlias

import numpy as np

from nextclick.data.event_types import PURCHASE
from nextclick.index.directory import Directory, session_of
from nextclick.index.index import Index
from nextclick.index.layout import (
    REPEAT,
    TYPE_BITS,
    IndexArrays,
    count_since,
    item_of,
    posting_at,
    session_in,
    type_of,
)
from nextclick.index.order_lines import last_order_of
from nextclick.jit import Array, i64, inline, kernel, u32, u64
from nextclick.jit.hash_table import GOLDEN, home_slot, probe_by
from nextclick.jit.intrinsics import prefetch

SAMPLE = 100_000  # clicks, in an item's most recent sessions; a reason says so if there are more

# The ways in which two items meet in a session, and their weights.
BOUGHT, CARTED, AFTER, WITH = range(4)
_WEIGHTS = 12, 6, 5, 1
_WAYS = len(_WEIGHTS)
_OF_CART = 2.0**64  # a factor that outweighs any other strength
_AHEAD = 8  # sessions whose events are on their way into the cache
_SPARE_SLOTS = 4096  # so that an item that is not sought seldom finds its slot taken

# The items that are sought, a hash table of them, and room for the positions of a session's events.
_Sought: TypeAlias = tuple[Array, Array, Array]


@inline
def _session_at(index: IndexArrays, item: Any, depth: int) -> int:
    return u32(session_in(posting_at(index.postings, item, min(depth, i64(item.degree) - 1))))


@inline
def _events_at(index: IndexArrays, item: Any, depth: int, own: int) -> slice:
    """The places of the events of one of an ITEM's sessions; none for the query's own."""
    prefetch(index.sessions, _session_at(index, item, depth + 2 * _AHEAD))
    prefetch(index.events, index.sessions[_session_at(index, item, depth + _AHEAD)].start)
    number = _session_at(index, item, depth)
    start, length = i64(index.sessions[number].start), i64(index.sessions[number].length)
    return slice(start, start if number == own else start + length)


@inline
def _item_at(items: Array, place: int) -> int:
    return i64(items[u32(place)])


_probe = probe_by(_item_at)


@inline
def _hashed(item: int) -> int:
    return u64(item) * u64(GOLDEN)


@inline
def _count_session(
    index: IndexArrays, sought: _Sought, source: int, places: slice, stamp: int, tallies: Array
) -> None:
    """`tallies[place, way]` has a count, and then the stamp of the last session in it."""
    items, slots, hits = sought
    events = index.events[places]
    source_type = found = order_start = order_end = 0
    for at in range(len(events)):  # without a branch, which would often be mispredicted
        item = item_of(events[at])
        hits[u32(found)] = at
        found += slots[u32(home_slot(slots, _hashed(item)))] > 0
        source_type = max(source_type, type_of(events[at]) * (item == source))
    if found and source_type == PURCHASE:
        order_start, order_end = last_order_of(index, source, places.start, places.stop)
    for at in hits[:found]:
        item, kind = item_of(events[u32(at)]), type_of(events[u32(at)])
        held = slots[u32(_probe(slots, items, item, _hashed(item)))]
        if held:
            both, before = min(kind, source_type), item_of(events[u32(max(at - 1, 0))])
            follows = (at > 0) & (before == source) & (kind != PURCHASE)
            is_in_order = (kind == PURCHASE) & (order_start <= places.start + at < order_end)
            for way, holds in enumerate((is_in_order, both > 0, follows, True)):
                tally = tallies[u32(held - 1), way]
                tally[0] += holds & (tally[1] != stamp)
                tally[1] = stamp if holds else tally[1]


@kernel
def _count_meetings(
    index: IndexArrays, own: int, sources: Array, sought: _Sought, tallies: Array, read: Array
) -> None:
    """Fill `tallies` and `read`, which are by source and start as zeros."""
    items, slots, _ = sought
    for place, item in enumerate(items):
        slots[_probe(slots, items, item, _hashed(item))] = place + 1
    for rank, source in enumerate(sources):
        clicks = sessions = 0
        for depth in range(index.items[source].degree):
            if clicks >= SAMPLE:
                sessions = -sessions
                break
            places = _events_at(index, index.items[source], depth, own)
            length = places.stop - places.start
            clicks, sessions = clicks + length, sessions + (length > 0)
            _count_session(index, sought, source, places, sessions, tallies[rank])
        read[rank] = sessions


@kernel
def _weigh_meetings(
    by_item: Array, sources: Array, in_cart: Array, items: Array, tallies: Array, strengths: Array
) -> None:
    """A strength is the way's weight, times its share of the source's sessions, over rank ** 2."""
    for rank, source in enumerate(sources):
        for place, item in enumerate(items):
            told = 0  # a way is left out if a stronger one has said as much
            for way in range(_WAYS):
                count = tallies[rank, place, way, 0]
                if item != source and (count > told or way == AFTER):
                    strength = _WEIGHTS[way] * count / by_item[source].degree / (1 + rank) ** 2
                    if in_cart[rank] and way <= CARTED:
                        strength *= _OF_CART
                    strengths[place, rank * _WAYS + way] = strength
                if way != AFTER:
                    told = count


class Meetings:
    """In how many sessions each of a few sources met each of some items, in each way.

    Attributes:
        read: By source, how many of its sessions were read; negated if it has more.
    """

    def __init__(self, index: Index, own: int, sources: list[int], items: list[int]) -> None:
        """The items are distinct. The session `own` does not count."""
        self._index, self._sources, self._items = index, sources, np.array(items, np.int64)
        self._places = {item: place for place, item in enumerate(items)}
        self._tallies = np.zeros((len(sources), len(items), _WAYS, 2), np.int64)
        slots = np.zeros(2 * len(items) + _SPARE_SLOTS, np.uint32)
        sought = self._items, slots, np.empty(index.total("max_session_clicks"), np.int32)
        read = np.zeros(len(sources), np.int64)
        _count_meetings(index.arrays, own, np.array(sources, np.int64), sought, self._tallies, read)
        self.read = dict(zip(sources, read.tolist(), strict=True))

    def count(self, source: int, item: int, way: int) -> int:
        return int(self._tallies.item(self._sources.index(source), self._places[item], way, 0))

    def strongest(
        self, items: list[int], cart: Container[int], most: int
    ) -> Iterator[tuple[int, int, int, int]]:
        """Up to `most` of (item, source, way, count) for each item, the strongest first.

        What was carted or bought with an item of the cart comes before all else.
        """
        sources, tallies = np.array(self._sources, np.int64), self._tallies
        in_cart = np.array([source in cart for source in self._sources], bool)
        strengths = np.zeros((len(self._items), len(sources) * _WAYS))
        _weigh_meetings(self._index.arrays.items, sources, in_cart, self._items, tallies, strengths)
        for columns in (-strengths).argsort(kind="stable").T[:most].tolist():
            for item in items:
                place = self._places[item]
                if strengths.item(place, columns[place]):
                    rank, way = divmod(columns[place], _WAYS)
                    yield item, self._sources[rank], way, tallies.item(rank, place, way, 0)


@kernel
def count_returns(index: IndexArrays, item: int, own: int) -> tuple[int, int]:
    """The item's sessions that came back to it, and those read, negated if there are more."""
    clicks = read = count = 0
    for depth in range(index.items[item].degree):
        if clicks >= SAMPLE:
            return count, -read
        events, found = index.events[_events_at(index, index.items[item], depth, own)], False
        for place in range(len(events)):
            found |= u32(events[place] & ~TYPE_BITS) == u32(item | REPEAT)
        clicks, read, count = clicks + len(events), read + (len(events) > 0), count + found
    return count, read


@kernel
def count_recent(index: IndexArrays, number: int, span: int) -> int:
    """An item's sessions in the latest span of time."""
    item = index.items[number]
    return count_since((index, item, index.totals[0].now - span), 0, i64(item.degree))


@kernel
def find_session(directory: Directory, key: int) -> int:
    return session_of(directory, key)


@kernel
def find_strongest_events(events: Array, items: Array, found: Array) -> None:
    """Raise each item's row of `found` to the greatest (type, time) among these EVENT records."""
    for event in events:
        for place in range(len(items)):
            if items[place] == event.item:
                kind, time = found[place, 0], found[place, 1]
                if event.type > kind or (event.type == kind and event.time > time):
                    found[place, 0], found[place, 1] = event.type, event.time
