"""Which logged events are also rows of the base."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nextclick.data.events import Event, Events
from nextclick.data.ids import id_key
from nextclick.data.order import occurrences
from nextclick.data.units import MINUTE
from nextclick.index.index import Index
from nextclick.jit import Array, kernel
from nextclick.jit.hash_table import GOLDEN
from nextclick.storage.records import KeyedEvent

TOLERANCE = MINUTE  # between the clocks of a site's own log and of the service
UNMATCHED = -1


def _hashed(*columns: Array) -> Array:
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed = (mixed ^ column.astype(np.uint64)) * np.uint64(GOLDEN)
        mixed ^= mixed >> np.uint64(29)
    return mixed.view(np.int64)


def session_keys(events: Events) -> Array:
    """For each row."""
    keys: Array = events.session_ids.keys()[events.sessions]
    return keys


def _identities(events: Events, owners: Array) -> Array:
    return _hashed(owners, events.item_ids.keys()[events.items], events.column("types"))


def fingerprints(events: Events) -> Array:
    return _hashed(_identities(events, session_keys(events)), events.times)


@kernel
def _pair(names: Array, times: Array, other_names: Array, other_times: Array, pairs: Array) -> None:
    """Both sides are sorted by name, then time. Taking the earliest partner pairs the most."""
    other = 0
    for row in range(len(names)):
        earliest = names[row], times[row] - TOLERANCE
        while other < len(other_names) and (other_names[other], other_times[other]) < earliest:
            other += 1
        latest = names[row], times[row] + TOLERANCE
        if other < len(other_names) and (other_names[other], other_times[other]) <= latest:
            pairs[row] = other
            other += 1


def match(logged: Events, base: Events) -> Array:
    """For each logged event, its row of the base or UNMATCHED. No row is taken twice.

    They match first by session, and then by visitor. Rows without times match at any time.
    """
    found = np.full(len(logged), UNMATCHED)
    free = np.ones(len(base), bool)
    if base.timed and len(logged):
        free = base.times >= logged.times.min() - TOLERANCE
    for owners_of in (session_keys, Events.visitor_keys):
        sides = []
        for events, wanted in ((logged, found == UNMATCHED), (base, free)):
            part = events.take(rows := np.flatnonzero(wanted))
            owners = owners_of(part)
            names, times = _identities(part, owners), part.times * base.timed
            order = np.lexsort([times, names])
            order = order[owners[order] != 0]
            sides.append((rows[order], names[order], times[order]))
        (ours, *columns), (theirs, *other_columns) = sides
        pairs = np.full(len(ours), UNMATCHED)
        _pair(columns[0], columns[1], other_columns[0], other_columns[1], pairs)
        found[ours[pairs != UNMATCHED]] = taken = theirs[pairs[pairs != UNMATCHED]]
        free[taken] = False
    return found


class LoggedRows:
    """Tells the rows of an index that stand for logged events from those only in the base.

    All rows after `until` are logged ones. Each earlier one that is has a mark: its fingerprint,
    and how much later the logged event's time is.
    """

    def __init__(self, until: int, marks: Array, delays: Array) -> None:
        self.until, self._marks, self._delays = until, marks, delays  # sorted by mark
        self._added: dict[int, list[int]] = {}

    @classmethod
    def of(cls, until: int, marks: Array, delays: Array | int = 0) -> "LoggedRows":
        order = np.argsort(marks)
        return cls(until, marks[order], np.broadcast_to(delays, len(marks))[order].astype(np.int32))

    def arrays(self) -> tuple[Array, Array]:
        if not self._added:
            return self._marks, self._delays
        marks, delays = np.array([(m, d) for m, own in self._added.items() for d in own]).T
        return self.of(0, np.append(self._marks, marks), np.append(self._delays, delays)).arrays()

    def may_hold(self, event: Event) -> bool:
        return event.time <= self.until + TOLERANCE

    def is_new(self, event: Event, index: Index) -> bool:
        """Whether an event that has just been logged must be learned. If not, it takes its row."""
        item, kind = np.array([id_key(event.item_id)]), np.array([event.type])
        number, latest = index.vocabulary.find(event.item_id), event.time + TOLERANCE

        def fingerprint(session: int, time: int) -> int:
            return int(_hashed(_hashed(np.array([session]), item, kind), np.array([time]))[0])

        for key, by_visitor in ((event.session, False), (event.visitor, True)):
            rows = index.records_of(key, by_visitor)
            rows = rows[(rows["item"] == number) & (rows["type"] == event.type)]
            near = (event.time - TOLERANCE <= rows["time"]) & (
                rows["time"] <= min(latest, self.until)
            )
            for (session, time), copies in Counter(
                rows[near][["session", "time"]].tolist()
            ).items():
                mark = fingerprint(session, time)
                saved = self._marks.searchsorted(mark, "right") - self._marks.searchsorted(mark)
                if saved + len(self._added.get(mark, ())) < copies:
                    self._added.setdefault(mark, []).append(event.time - time)
                    return False
        if event.time <= self.until:
            self._added.setdefault(fingerprint(event.session, event.time), []).append(0)
        return True

    def among(self, events: Events) -> Events:
        """The logged ones among an index's events, at the times that were logged."""
        logged, times, (marks, delays) = events.times > self.until, events.times, self.arrays()
        if len(marks):
            rows = np.flatnonzero(~logged)
            own = fingerprints(events.take(rows))
            places = marks.searchsorted(own) + occurrences(own)
            is_marked = places < marks.searchsorted(own, "right")
            logged[rows[is_marked]], times = True, times.copy()
            times[rows[is_marked]] += delays[places[is_marked]]
        return replace(events, times=times, timed=True).take(logged)


def keyed_events(events: Events) -> Iterator[KeyedEvent]:
    ids, values = events.item_ids.to_list(), np.nan_to_num(events.column("values"))
    columns = events.items, events.times, events.column("types"), events.visitor_keys(), values
    for session, item, time, kind, visitor, value in zip(
        *(column.tolist() for column in (session_keys(events), *columns)), strict=True
    ):
        yield KeyedEvent(session, ids[item], time, None, kind, visitor or None, value or None)
