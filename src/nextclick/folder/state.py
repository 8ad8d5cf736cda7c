"""A folder's model and placements, and how far into the log they have got."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Self, get_args

import msgspec

from nextclick.data.events import Event, Events
from nextclick.data.timestamps import wall_clock
from nextclick.data.units import DAY, HOUR
from nextclick.folder.links import LINK, Links
from nextclick.folder.logged_rows import LoggedRows
from nextclick.folder.pairing import UNPAIRED, by_ids, pair
from nextclick.folder.sales import SALES, Sales
from nextclick.index.clock import NEVER
from nextclick.jit import Array
from nextclick.placements import Placements
from nextclick.runtime import storing
from nextclick.runtime.writer import Writer
from nextclick.storage.log import START, Cursor, Log
from nextclick.storage.model_files import Base, Manifest
from nextclick.storage.records import (
    BulkChange,
    Erasure,
    ItemStatement,
    KeyedEvent,
    Record,
    RobotVerdict,
    Statement,
    encode,
)
from nextclick.threads import before_waiting

PAUSE = 6 * HOUR  # a session's events before a pause this long are history, not this visit
TRACES_KEPT = 90 * DAY  # impressions, and what is left of erased events
RECENT_RECORDS = 50_000
_BYTES_PER_RECORD = 200

# `isinstance` with a union of these classes is many times slower.
_STATEMENTS, _EVENTS = frozenset(get_args(Statement)), frozenset([Event, KeyedEvent])


def _runs(records: Sequence[Record]) -> list[tuple[bool, list[Any]]]:
    """Runs of statements and of other records, in order, each after whether it is of statements."""
    groups = groupby(records, lambda record: type(record) in _STATEMENTS)
    return [(is_statement, list(run)) for is_statement, run in groups]


class RecentRecords:
    """The last records that were applied, as they came, in case the store loses them."""

    def __init__(self) -> None:
        self.batches: deque[tuple[Cursor, Sequence[Record]]] = deque()  # each with its start
        self._sizes, self._size = deque[int](), 0

    def add(self, start: Cursor, records: Sequence[Record]) -> None:
        if not records:
            return
        bulk = sum(len(record.change) for record in records if type(record) is BulkChange)
        self.batches.append((start, records))
        self._sizes.append(len(records) + bulk // _BYTES_PER_RECORD)
        self._size += self._sizes[-1]
        while self._size - self._sizes[0] >= RECENT_RECORDS:
            self._size -= self._sizes.popleft()
            self.batches.popleft()


class State:
    """One thread at a time may apply records, while others query.

    Attributes:
        has_figures: Whether the placements have counted the whole log, and so may be saved.
        unsaved: The records that the folder's snapshot lacks.
        untrained: The events since the ranker was trained.
        item_bytes: The size of the item changes that were logged since those were last trimmed.
        swept: The position up to which old impressions have left the log.
        retained_since: Where retention last cut the events.
        is_urgent: Whether the next snapshot should start at once.
        has_unsaved_erasure: Whether the snapshot holds something that was erased.
        idle_erasures: Those that removed nothing here, though the previous base may need them.
        restored: The visitors who are no longer robots, and whose events the model still lacks.
    """

    def __init__(self, writer: Writer, base: Base) -> None:
        self.writer, self.base, self.cursor, self.stamp = writer, base, START, ""
        self.placements, self.has_figures = Placements(), False
        self.logged_rows = LoggedRows.of(base.until, Events.of([]))
        self.links, self.recent, self.sales = Links(), RecentRecords(), Sales()
        self.unsaved = self.untrained = self.item_bytes = self.swept = 0
        self.retained_since = NEVER
        self.is_urgent = self.has_unsaved_erasure = False
        self.idle_erasures: list[Erasure] = []
        self.restored: set[int] = set()

    @classmethod
    def from_folder(cls, manifest: Manifest, arrays: Mapping[str, Array]) -> Self:
        writer = storing.from_manifest(manifest, arrays)
        unknown_date = msgspec.structs.replace(storing.base_of(writer), fitted_at=0)
        self = cls(writer, manifest.base or unknown_date)
        self.cursor, self.stamp = Cursor(manifest.log, manifest.position), manifest.stamp
        self.untrained = manifest.position - manifest.trained_at
        self.item_bytes, self.swept = manifest.item_bytes, manifest.swept
        self.retained_since = manifest.retained_since
        if "marks" in arrays:
            self.logged_rows = LoggedRows(self.base.until, arrays["marks"], arrays["delays"])
        self.links = Links(storing.records_in(arrays, "links", LINK))
        self.sales = Sales(storing.records_in(arrays, "sales", SALES))
        return self

    def take_over_from(self, other: "State") -> None:
        """Keep what belongs to the log, and not to a base. Both are at the same cursor."""
        self.placements, self.has_figures = other.placements, other.has_figures
        self.item_bytes, self.swept = other.item_bytes, other.swept
        self.retained_since = other.retained_since
        self.sales = other.sales

    @property
    def traces_since(self) -> int:
        return max(wall_clock() - TRACES_KEPT, self.retained_since)

    def save(self, folder: Path, **placing: Any) -> None:
        """`placing` is as for `write_folder`."""
        writer = self.writer
        writer.orders = writer.orders.recent()
        sessions = writer.index.directory.keys[: writer.index.total("sessions")]
        marks, delays = self.logged_rows.arrays()
        links = self.links.of_sessions(sessions, self.traces_since).to_array()
        arrays = {"marks": marks, "delays": delays, "links": links, "sales": self.sales.to_array()}
        storing.save(
            writer,
            folder,
            arrays | (self.placements.to_arrays() if self.has_figures else {}),
            self.traces_since,
            base=self.base,
            erasures=len(writer.statements.erasures()),
            log=self.cursor.history,
            position=self.cursor.position,
            trained_at=self.cursor.position - self.untrained,
            item_bytes=self.item_bytes,
            swept=self.swept,
            retained_since=self.retained_since,
            **placing,
        )

    def logged_events(self) -> Events:
        """Those that the model holds, with keys for ids."""
        return self.logged_rows.among(self.writer.to_events())

    def has_replaced(self, logged: Events) -> Array:
        """Whether a `--replace` has removed each of these events, for good."""
        is_replaced: Array = logged.times <= self.base.replaced_until
        if is_replaced.any():
            early, held = logged.take(is_replaced), self.logged_events()
            is_replaced[is_replaced.copy()] = pair(early, held, by_ids(early, held)) == UNPAIRED
        return is_replaced

    def ignores(self, event: Event) -> bool:
        """Whether a new event is from before an erasure of its ids, or the retained period."""
        writer, time, since = self.writer, event.time, self.retained_since
        if event.order_id is not None:
            time = min(time, writer.orders.first_time(event) or time)
        if writer.retention.days is not None:
            since = max(since, writer.index.total("now") - round(writer.retention.days * DAY))
        return time < since or time <= writer.statements.erased.time_for(event)

    def apply(self, records: Sequence[Record], end: Cursor) -> Counter[int]:
        """Take in the log up to `end`. Returns the clicks that were erased, by erased key."""
        erased: Counter[int] = Counter()
        runs = _runs(records)
        if any(is_statement for is_statement, _ in runs):
            before_waiting()
        for is_statement, run in runs:
            if is_statement:
                erased.update(self._fold(run))
            else:
                self._learn([record for record in run if type(record) in _EVENTS])
            self.links = self.links.after(run)
            self.placements.apply(run)
        self.recent.add(self.cursor, records)
        self.cursor, self.unsaved = end, self.unsaved + len(records)
        return erased

    def _learn(self, events: list[Event]) -> None:
        if robots := self.writer.statements.robots:
            events = [event for event in events if event.visitor not in robots]
        if any(map(self.logged_rows.may_hold, events)):
            before_waiting()
            with self.writer.lock:
                events = self.logged_rows.unheld(events, self.writer.index)
        if events:
            self.writer.learn_each(events, PAUSE)
            self.untrained += len(events)
            self.sales.add(events)

    def _fold(self, statements: list[Statement]) -> Counter[int]:
        for statement in statements:
            if isinstance(statement, ItemStatement) and statement not in self.writer.statements:
                self.item_bytes += len(encode(statement))
            elif isinstance(statement, Erasure) and self.holds_any_of(statement):
                self.is_urgent = self.has_unsaved_erasure = True
            elif isinstance(statement, Erasure):
                self.idle_erasures.append(statement)
        verdicts = [each for each in statements if isinstance(each, RobotVerdict)]
        judged = {each.visitor for each in verdicts if each not in self.writer.statements}
        erased = self.writer.apply(statements)
        robots = self.writer.statements.robots
        self.writer.forget_visitors(judged & robots)
        if judged - robots:  # the next snapshot reads the log for them
            self.restored |= judged - robots
            self.is_urgent = True
        return erased

    def learn_restored(self, log: Log) -> None:
        """Learn all of their sessions afresh, as the model may have the latest ones already."""
        visitors, self.restored = self.restored - self.writer.statements.robots, set()
        if visitors:
            events = log.events_of(visitors, until=self.cursor)
            events = [event for event in events if event.time > self.base.replaced_until]
            self.writer.forget_visitors(visitors)
            self._learn(sorted(events, key=lambda event: event.time))

    def holds_any_of(self, erasure: Erasure) -> bool:
        """Whether the model, the links or the placements' figures have what it would remove."""
        index, keys = self.writer.index, erasure.session_keys
        visitor = erasure.key if erasure.by_visitor else 0
        return bool(
            any(map(index.knows, keys))
            or index.knows(visitor, by_visitor=True)
            or len(self.placements.visits.rows_of(keys, visitor))
            or self.links.after([erasure]) is not self.links
        )

    def catch_up(self, log: Log, until: Cursor | None = None) -> None:
        """To the end of the log, or to a later cursor in it."""
        for page in log.pages(self.cursor, until):
            self.apply(page.records, page.end)
        self.learn_restored(log)
