"""Bringing a model and a log back into agreement, when the log has lost what the model holds."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import msgspec

from nextclick.data.events import Event, Events
from nextclick.folder.logged_rows import keyed_events
from nextclick.folder.pairing import UNPAIRED, by_ids, is_taken, pair
from nextclick.folder.state import State
from nextclick.folder.stores import REDIS_NOTE, RUNNING, has_sqlite, remove_sqlite
from nextclick.index.clock import NEVER
from nextclick.progress import notes
from nextclick.runtime.erasures import ErasedIds
from nextclick.runtime.statements import Statements
from nextclick.storage.log import RECORDS_PER_PAGE, START, Cursor, Log
from nextclick.storage.records import Counted, Erasure, Impression, Record, Statement, encode
from nextclick.storage.sqlite import FILE, SqliteLog


class _Source:
    """A run of records by kind, less the events that a later erasure among them has removed."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.statements = Statements(each for each in records if isinstance(each, Statement))
        self.counted = [each for each in records if isinstance(each, Counted)]
        self.events: list[Event] = []
        later = ErasedIds()
        for record in reversed(records):
            if isinstance(record, Erasure):
                later.add(record)
            elif isinstance(record, Event) and later.time_for(record) == NEVER:
                self.events.append(record)
        self.events.reverse()

    def lacking(self, other: "_Source") -> list[Statement]:
        return [each for each in other.statements if each not in self.statements]

    def erasures_to_come(self, other: "_Source") -> ErasedIds:
        return ErasedIds(each for each in self.lacking(other) if isinstance(each, Erasure))

    def has_erased(self, record: Counted) -> bool:
        erased = self.statements.erased
        return isinstance(record, Impression) and record.time <= erased.time_for(record)

    def events_left(self, other: "_Source") -> list[Event]:
        """Those that are not from before an erasure that only the other has."""
        erased = self.erasures_to_come(other)
        return [event for event in self.events if event.time > erased.time_for(event)]


def _partition(events: list[Event], others: list[Event]) -> tuple[list[Event], list[Event]]:
    """The events that the others lack, and those of the others that are among the events."""
    times = {(other.session, other.id): other.time for other in others}
    as_others_have_them = [  # a retry may have been stamped with another time
        event
        if event.id is None
        else msgspec.structs.replace(event, time=times.get((event.session, event.id), event.time))
        for event in events
    ]
    ours, theirs = Events.of(as_others_have_them), Events.of(others)
    partners = pair(ours, theirs, by_ids(ours, theirs, tolerance=0))
    lacking, shared = partners == UNPAIRED, is_taken(partners, len(others))
    return list(compress(events, lacking)), list(compress(others, shared))


def _uncounted(records: list[Counted], known: list[Counted]) -> list[Counted]:
    counts, found = Counter(map(encode, known)), []
    for record in records:
        counts[encode(record)] -= 1
        if counts[encode(record)] < 0:
            found.append(record)
    return found


def needed(records: Sequence[Record], others: Sequence[Record]) -> list[Record]:
    """What must follow some records for them to hold all that the others do."""
    ours, theirs = _Source(records), _Source(others)
    own_events, erased = ours.events_left(theirs), ours.erasures_to_come(theirs)
    new, _ = _partition(theirs.events_left(ours), own_events)
    # An erasure that comes late removes whole sessions, so their later events must follow it.
    again = [event for event in own_events if erased.time_for(event) != NEVER]
    counted = [
        each for each in theirs.counted if not (ours.has_erased(each) or theirs.has_erased(each))
    ]
    rest: list[Record] = [*_uncounted(counted, ours.counted), *new, *again]
    return [*ours.lacking(theirs), *sorted(rest, key=lambda record: record.time)]


class _Divergence(NamedTuple):
    """What a model and a log each hold since they last agreed."""

    held: list[Record]
    logged: list[Record]
    end: Cursor


def _read(log: Log, start: Cursor) -> tuple[list[Record], Cursor]:
    pages = list(log.pages(start))
    return [record for page in pages for record in page.records], pages[-1].end


def _append(log: Log, records: list[Record], after: Cursor) -> None:
    for first in range(0, len(records) or 1, RECORDS_PER_PAGE):
        after = log.append(records[first : first + RECORDS_PER_PAGE], after).end


def _from_the_model(state: State, recent: list[Record], log: Log) -> _Divergence:
    """All that the model holds of the log, with ids where the recent records have them."""
    keyed = list[Event](keyed_events(state.logged_events()))
    without_ids, with_ids = _partition(keyed, _Source(recent).events)
    statements = state.writer.statements.restated(state.writer.catalogue)
    held: list[Record] = [*statements, *without_ids, *with_ids]

    records, end = _read(log, START)
    source = _Source(records)
    # The model knows which report of an order came first, which a mended log may no longer show.
    events = list(state.writer.orders.reported().without_repeats(source.events))
    events = list(compress(events, ~state.has_replaced(Events.of(events))))
    events = [event for event in events if event.visitor not in state.writer.statements.robots]
    counted = [each for each in source.counted if each.time > state.placements.counted_until]
    return _Divergence(held, [*source.statements, *events, *counted], end)


def _divergence(state: State, log: Log) -> _Divergence:
    """From the recent records if they reach back far enough, and otherwise from the model."""
    recent, ends = list[Record](), log.histories()
    for start, records in reversed(state.recent.batches):
        recent += reversed(records)
        if start.position <= ends.get(start.history, 0):
            return _Divergence(recent[::-1], *_read(log, start if start.position else START))
    return _from_the_model(state, recent[::-1], log)


def take_in(state: State, log: Log) -> None:
    """Add what a diverged log has and the model lacks, and leave the log as it is."""
    held, logged, end = _divergence(state, log)
    state.apply(needed(held, logged), end)


def recover(state: State, log: Log) -> None:
    """Log again what the log has lost, and take in what the model lacks."""
    with log.lock():
        log.mend(state.cursor)
        held, logged, end = _divergence(state, log)
        lost = needed(logged, held)
        _append(log, lost, end)
        meanwhile, end = _read(log, end)
    state.apply(needed(held, logged) + needed(lost, meanwhile), end)
    # Even if nothing was new, the snapshot's cursor may be unsound.
    state.unsaved, state.is_urgent = state.unsaved + 1, True
    if lost:
        notes.warning("Logged again %s records that %s lacked.", f"{len(lost):,}", log.name)


def move_to_redis(folder: Path, log: Log) -> None:
    """Give Redis all that the folder's own log holds, if it has one, and then remove that."""
    with log.lock() if has_sqlite(folder) else nullcontext():
        if has_sqlite(folder):  # unless another replica has just moved it
            with SqliteLog(folder) as source:
                if not any(log.histories().values()):
                    log.copy_from(source)
                elif not all(log.holds(Cursor(*end)) for end in source.histories().items()):
                    logged, end = _read(log, START)
                    _append(log, needed(logged, _read(source, START)[0]), end)
            notes.info("Moved the log from %s to Redis.", FILE)
        (folder / REDIS_NOTE).write_text(RUNNING)
        remove_sqlite(folder)
