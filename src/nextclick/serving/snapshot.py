"""Writing a snapshot. It runs as a process of its own, so that it never holds the server's GIL."""

import os
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np

from nextclick.data.events import Event, Events
from nextclick.data.timestamps import wall_clock
from nextclick.data.units import MINUTE
from nextclick.errors import InputError
from nextclick.folder.compacting import compacted
from nextclick.folder.opening import open_state, update_previous
from nextclick.folder.pairing import TOLERANCE, session_keys
from nextclick.folder.state import State
from nextclick.index.clock import NEVER
from nextclick.index.retention import Retention
from nextclick.serving.children import receive_order
from nextclick.serving.saved_placements import placements_at, save_placements
from nextclick.storage.log import START, Cursor, Log
from nextclick.storage.mapping import Copies
from nextclick.storage.model_files import lock_file, stamp_of
from nextclick.storage.records import Counted, Record, UnavailableError
from nextclick.storage.results import Results, newest_results
from nextclick.storage.store import Store

LEAST_TO_RETRAIN = 2000
RETRAIN_SHARE = 0.1  # of the clicks held
_GRACE = MINUTE  # for other replicas to read an impression


class Order(msgspec.Struct):
    folder: str
    links: str  # to the service's copies of the model's files
    store: Store
    retention: Retention
    may_train: bool


class Outcome(msgspec.Struct):
    saved: bool = False
    trained: bool = False
    dropped: int = 0  # clicks that retention took from the model
    trimmed: int = 0  # and from the log


def is_due_for_training(state: State) -> bool:
    held = state.writer.index.total("held_clicks")
    is_due = state.untrained >= max(LEAST_TO_RETRAIN, RETRAIN_SHARE * held)
    return is_due and state.writer.searcher.model.needs_training


def _expiry(events: Events, cutoff: int) -> Callable[[Record], bool]:
    """An old event stays in the log for as long as the model keeps its session."""
    old = events.take(events.times < cutoff + TOLERANCE)
    order = np.argsort(-old.times)
    firsts = dict(zip(session_keys(old)[order].tolist(), old.times[order].tolist(), strict=True))

    def is_expired(record: Record) -> bool:
        if not isinstance(record, Event) or record.time >= cutoff:
            return False
        return bool(record.time < firsts.get(record.session, cutoff + TOLERANCE) - TOLERANCE)

    return is_expired


def _trim(log: Log, events: Events, cutoff: int, since: Cursor, until: Cursor) -> int:
    """Old events are at the start of the log, or among those that came late, after `since`."""
    is_expired, count = _expiry(events, cutoff), 0
    for start in dict.fromkeys([START, since]):
        for page in log.pages(start):
            entries = zip(page.positions, page.records, strict=True)
            if expired := [e for e in entries if e[0] <= until.position and is_expired(e[1])]:
                log.delete(expired)
                count += len(expired)
            times = [record.time for record in page.records if isinstance(record, Event)]
            is_past = start != since and not expired and min(times, default=NEVER) >= cutoff
            if is_past or page.end.position >= until.position:
                break
    return count


def _sweep(log: Log, swept: int, saved: Cursor) -> int:
    """Drop the impressions that saved figures hold. Returns the position that this reached."""
    newest = wall_clock() - _GRACE
    for page in log.pages(Cursor(saved.history, swept)):
        found, is_done = list[tuple[int, Record]](), False
        for position, record in zip(page.positions, page.records, strict=True):
            counted = isinstance(record, Counted)
            if is_done := position > saved.position or (counted and record.time > newest):
                break
            found += [(position, record)] * counted
            swept = position
        if found:
            log.delete(found)
        if is_done:
            break
    return swept


def _save_results(
    folder: Path, log: Log, saved: Results, cursor: Cursor, time: int, cutoff: int
) -> None:
    """Impressions leave the log one snapshot later, as another replica may still be counting."""
    placements = placements_at(saved, log, cursor)
    if cutoff != NEVER:
        placements.retain(cutoff)
    swept = _sweep(log, saved.swept, saved.cursor) if log.holds(saved.cursor) else 0
    save_placements(placements, folder, log, cursor, time, swept)


def write_snapshot(order: Order, log: Log) -> Outcome:
    """Start from the last snapshot, never from the serving model, which therefore never pauses.

    The model is saved last, so that the service does not load it while this needs its memory.
    """
    folder, retention, outcome = Path(order.folder), order.retention, Outcome()
    results, cutoffs = newest_results(folder, log) or Results(), (NEVER, NEVER)
    with closing(Copies(Path(order.links))) as copies:
        state = open_state(folder, log, mend=True, copies=copies)
    writer, time, held = state.writer, wall_clock(), state.writer.index.total("held_clicks")
    update_previous(folder, log, state.erasures(), retention)
    outcome.trained = order.may_train and is_due_for_training(state)
    if outcome.trained or state.unsaved or retention != Retention():
        with compacted(writer, folder, retention, outcome.trained) as events:
            if max(cutoffs := retention.cutoffs(events)) != NEVER:
                since = results.cursor if log.holds(results.cursor) else START
                outcome.trimmed = _trim(log, events, max(cutoffs), since, state.cursor)
        del events
    outcome.dropped = held - writer.index.total("held_clicks")
    outcome.saved = bool(outcome.trained or state.unsaved or outcome.dropped)
    try:
        _save_results(folder, log, results, state.cursor, time, cutoffs[0])
        log.tidy()
    finally:  # a full Redis refuses the results
        if outcome.trained:
            state.untrained = 0
        elif outcome.saved:
            writer.train_on_items()
        if outcome.saved:  # a refit meanwhile stays, and the service takes it up
            state.save(folder, over=state.stamp)
    return outcome


def main() -> None:
    order = receive_order(Order)
    os.nice(10)
    folder = Path(order.folder)
    try:
        with lock_file(folder / "snapshot.lock"):  # replicas may share a folder
            if not stamp_of(folder):
                raise InputError("the folder has no model")
            with order.store.open(folder, write=True) as log:
                print(msgspec.json.encode(write_snapshot(order, log)).decode())
    except (InputError, OSError, UnavailableError) as error:
        sys.exit(f"No snapshot was saved: {error}")


if __name__ == "__main__":
    main()
