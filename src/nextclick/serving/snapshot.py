"""Writing a snapshot. It runs as a process of its own, so that it never holds the server's GIL."""

import os
import sys
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from nextclick.errors import InputError
from nextclick.folder import migration
from nextclick.folder.bases import update_previous
from nextclick.folder.compacting import compacted
from nextclick.folder.opening import open_state
from nextclick.folder.scratch import remove_leftovers
from nextclick.folder.state import State
from nextclick.folder.trimming import trim_events, trim_item_changes, trim_traces
from nextclick.index.clock import NEVER
from nextclick.index.retention import Retention
from nextclick.serving.children import receive_order
from nextclick.storage.log import START, Cursor, Log
from nextclick.storage.mapping import Copies
from nextclick.storage.model_files import lock_file, manifest_of, stamp_of
from nextclick.storage.records import UnavailableError
from nextclick.storage.store import Store

LEAST_TO_RETRAIN = 2000
RETRAIN_SHARE = 0.1  # of the clicks held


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


def retention_of(state: State, services: Retention) -> Retention:
    """The service's flags, or without any, what the model itself retains."""
    return state.base.retention if services == Retention() else services


def is_due_for_training(state: State) -> bool:
    held = state.writer.index.total("held_clicks")
    is_due = state.untrained >= max(LEAST_TO_RETRAIN, RETRAIN_SHARE * held)
    return is_due and state.writer.searcher.model.needs_training


def _retain(state: State, folder: Path, log: Log, order: Order, outcome: Outcome) -> None:
    """Rebuild the model with what retention keeps, and trim the log to match."""
    writer, retention = state.writer, retention_of(state, order.retention)
    held, since = writer.index.total("held_clicks"), _saved_cursor(folder, log)
    with compacted(writer, folder, retention, outcome.trained) as events:
        by_days, by_clicks = retention.cutoffs(events)
        state.retained_since = max(by_days, by_clicks)
        if state.retained_since != NEVER:
            outcome.trimmed = trim_events(state, log, events, since)
    if by_days != NEVER:
        state.placements.retain(by_days)
    outcome.dropped = held - writer.index.total("held_clicks")


def _saved_cursor(folder: Path, log: Log) -> Cursor:
    manifest = manifest_of(folder)
    cursor = Cursor(manifest.log, manifest.position) if manifest else START
    return cursor if log.holds(cursor) else START


def write_snapshot(order: Order, log: Log) -> Outcome:
    """Start from the last snapshot, never from the serving model, which therefore never pauses.

    The model is saved last, so that the service does not load it while this needs its memory.
    """
    folder, outcome = Path(order.folder), Outcome()
    remove_leftovers(folder)
    with closing(Copies(Path(order.links))) as copies:
        state = open_state(folder, log, mend=True, copies=copies)
    writer, retention = state.writer, retention_of(state, order.retention)
    update_previous(folder, log, writer.statements.erasures(), retention)
    outcome.trained = order.may_train and is_due_for_training(state)
    if outcome.trained or state.unsaved or retention != Retention():
        _retain(state, folder, log, order, outcome)
    outcome.saved = bool(outcome.trained or state.unsaved or outcome.dropped)
    if not outcome.saved:
        return outcome
    trim_traces(state, log, _saved_cursor(folder, log))
    with suppress(UnavailableError):  # a full Redis takes no new record
        trim_item_changes(state, log)
    log.tidy()
    if outcome.trained:
        state.untrained = 0
    state.save(folder, over=state.stamp)  # a refit meanwhile stays, and the service takes it up
    migration.remove_older_figures(folder, log)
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
