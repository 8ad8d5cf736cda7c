"""Dropping from the log what has expired, and the item changes that later ones have overruled."""

from collections.abc import Callable

import numpy as np

from nextclick.data.events import Event, Events
from nextclick.folder.pairing import TOLERANCE
from nextclick.folder.state import State
from nextclick.index.clock import NEVER
from nextclick.storage.log import START, Cursor, Log, Page
from nextclick.storage.records import BulkChange, Counted, ErasureTraces, ItemChange, Record

_ITEMS_SHARE = 1 / 10  # of the log, which new item changes take up before it is searched for them
_LEAST_ITEM_BYTES = 100_000


def _delete(log: Log, page: Page, is_dead: Callable[[Record], bool]) -> int:
    entries = zip(page.positions, page.records, strict=True)
    dead = [(position, record) for position, record in entries if is_dead(record)]
    if dead:
        log.delete(dead)
    return len(dead)


def trim_events(state: State, log: Log, kept: Events, since: Cursor) -> int:
    """An old event stays for as long as the model keeps its session. Returns how many went.

    Old events are at the start of the log, or among those that came late, after `since`.
    """
    cutoff = state.retained_since
    old = kept.take(kept.times < cutoff + TOLERANCE)
    order = np.argsort(-old.times)
    firsts = dict(zip(old.session_keys()[order].tolist(), old.times[order].tolist(), strict=True))

    def is_expired(record: Record) -> bool:
        if not isinstance(record, Event) or record.time >= cutoff:
            return False
        return bool(record.time < firsts.get(record.session, cutoff + TOLERANCE) - TOLERANCE)

    count = sum(_delete(log, page, is_expired) for page in log.pages(since, state.cursor))
    for page in log.pages(START, since):
        count += _delete(log, page, is_expired)
        times = [record.time for record in page.records if isinstance(record, Event)]
        if min(times, default=NEVER) >= cutoff:
            break
    return count


def trim_traces(state: State, log: Log, saved: Cursor) -> None:
    """Drop old impressions, sign-ins and traces, as far as the saved snapshot holds them."""
    since = state.traces_since
    start = Cursor(saved.history, state.swept) if 0 < state.swept <= saved.position else START
    for page in log.pages(start, saved):
        entries = zip(page.positions, page.records, strict=True)
        traces = [entry for entry in entries if isinstance(entry[1], Counted | ErasureTraces)]
        old = [entry for entry in traces if entry[1].time < since]
        if old:
            log.delete(old)
        if len(old) < len(traces):
            return
        state.swept = page.end.position


def trim_item_changes(state: State, log: Log) -> None:
    """Log the bulk changes that still hold again, in full, and drop all that they stand for."""
    if state.item_bytes < max(_LEAST_ITEM_BYTES, _ITEMS_SHARE * log.size()[0]):
        return
    writer = state.writer
    standing = writer.statements.pruned(writer.catalogue, NEVER)
    for statement in standing.restated(writer.catalogue):
        if isinstance(statement, BulkChange):
            log.append([statement], state.cursor)
    singles = {(str(each.item_id), each.time) for each in standing if isinstance(each, ItemChange)}

    def is_needless(record: Record) -> bool:
        if isinstance(record, ItemChange):
            return record.time > 0 and (str(record.item_id), record.time) not in singles
        return isinstance(record, BulkChange)

    for page in log.pages(START, state.cursor):
        _delete(log, page, is_needless)
    state.item_bytes = 0
