"""Telling an index's logged events from the rows that only its base has."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from nextclick.data.events import EVENT, Event, Events, hashed
from nextclick.data.order import occurrences
from nextclick.folder.pairing import TOLERANCE, UNPAIRED, by_ids, pair
from nextclick.index.index import Index
from nextclick.jit import Array
from nextclick.runtime.writer import Writer
from nextclick.storage.records import KeyedEvent


def fingerprints(events: Events) -> Array:
    items = events.item_ids.keys()[events.items]
    return hashed(hashed(events.session_keys(), items, events.column("types")), events.times)


def _rows_of(events: Sequence[Event], index: Index) -> Events:
    """All that an index holds of these events' sessions and visitors."""
    sessions = {event.session for event in events}
    parts = [np.empty(0, EVENT), *map(index.records_of, sessions)]
    for visitor in {event.visitor for event in events} - {0}:
        own = index.records_of(visitor, by_visitor=True)
        parts.append(own[~np.isin(own["session"], list(sessions))])
    records = np.concatenate(parts)
    items, records["item"] = np.unique(records["item"], return_inverse=True)
    return Events.from_records(records, [index.vocabulary.ids[item] for item in items.tolist()])


def only_in_log(events: Sequence[Event], writer: Writer) -> list[Event]:
    """The logged events that a model lacks, such as a robot's or those that `--replace` removed."""
    events = [event for event in events if writer.orders.first_time(event) is None]
    with writer.lock:
        logged, rows = Events.of(events), _rows_of(events, writer.index)
    return list(compress(events, pair(logged, rows, by_ids(logged, rows)) == UNPAIRED))


class LoggedRows:
    """All rows after `until`, the base's last time, are logged ones.

    Each earlier one that is has a mark: its fingerprint, and how much later the logged event was.
    """

    def __init__(self, until: int, marks: Array, delays: Array) -> None:
        self.until, self._marks, self._delays = until, marks, delays  # sorted by mark
        self._new_marks: list[tuple[int, int]] = []
        self._new_counts: Counter[int] = Counter()

    @classmethod
    def of(cls, until: int, logged: Events) -> "LoggedRows":
        """For an index that holds these events as they were logged."""
        marks = np.sort(fingerprints(logged.take(logged.times <= until)))
        return cls(until, marks, np.zeros(len(marks), np.int32))

    def arrays(self) -> tuple[Array, Array]:
        """The marks and their delays."""
        if not self._new_marks:
            return self._marks, self._delays
        new_marks, new_delays = np.array(self._new_marks).T
        marks, delays = np.append(self._marks, new_marks), np.append(self._delays, new_delays)
        order = np.argsort(marks)
        return marks[order], delays[order].astype(np.int32)

    def may_hold(self, event: Event) -> bool:
        return event.time <= self.until + TOLERANCE

    def unheld(self, events: Sequence[Event], index: Index) -> list[Event]:
        """Those of some newly logged events that must be learned. Each other one takes its row."""
        early = [event for event in events if self.may_hold(event)]
        logged, rows = Events.of(early), self._unmarked(_rows_of(early, index))
        partners = pair(logged, rows, by_ids(logged, rows))
        is_held = partners != UNPAIRED
        taken = rows.take(partners[is_held])
        self._mark(taken, logged.times[is_held] - taken.times)
        new = logged.take(~is_held & (logged.times <= self.until))
        self._mark(new, np.zeros(len(new), np.int64))
        held = set(map(id, compress(early, is_held)))
        return [event for event in events if id(event) not in held]

    def _mark(self, rows: Events, delays: Array) -> None:
        marks = fingerprints(rows).tolist()
        self._new_marks += zip(marks, delays.tolist(), strict=True)
        self._new_counts.update(marks)

    def _unmarked(self, rows: Events) -> Events:
        rows = rows.take(rows.times <= self.until)
        own = fingerprints(rows)
        marked = self._marks.searchsorted(own, "right") - self._marks.searchsorted(own)
        marked += np.array([self._new_counts[mark] for mark in own.tolist()], np.int64)
        return rows.take(occurrences(own) >= marked)

    def among(self, events: Events) -> Events:
        """The logged ones among an index's events, at the times that were logged."""
        is_logged, times = events.times > self.until, events.times
        marks, delays = self.arrays()
        if len(marks):
            rows = np.flatnonzero(~is_logged)
            own = fingerprints(events.take(rows))
            places = marks.searchsorted(own) + occurrences(own)
            is_marked = places < marks.searchsorted(own, "right")
            is_logged[rows[is_marked]], times = True, times.copy()
            times[rows[is_marked]] += delays[places[is_marked]]
        return replace(events, times=times, timed=True).take(is_logged)


def keyed_events(events: Events) -> Iterator[KeyedEvent]:
    ids, values = events.item_ids.to_list(), np.nan_to_num(events.column("values"))
    columns = events.items, events.times, events.column("types"), events.visitor_keys(), values
    for session, item, time, kind, visitor, value in zip(
        *(column.tolist() for column in (events.session_keys(), *columns)), strict=True
    ):
        yield KeyedEvent(session, ids[item], time, None, kind, visitor or None, value or None)
