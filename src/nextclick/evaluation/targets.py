"""The test cases that a protocol makes of a test log."""

from dataclasses import dataclass, replace

import numpy as np

from nextclick.data.event_types import PURCHASE
from nextclick.data.events import Events
from nextclick.data.ids import Ids
from nextclick.data.units import SECOND
from nextclick.evaluation.protocol import Protocol
from nextclick.index.index import Index
from nextclick.index.layout import ITEM_BITS, TYPE_BITS
from nextclick.index.reorders import HISTORY_EVENTS
from nextclick.jit import Array
from nextclick.jit.hash_table import GOLDEN
from nextclick.retrieval.replay import Cases, cases_in


@dataclass(frozen=True)
class Targets:
    records: Array  # EVENT: the test log, in time order
    cases: Cases
    sessions: Array  # the session of each case, numbered from 0
    firsts: Array  # by session: the row of its first event in the records
    forbidden: int  # targets left out, as the repeats policy would never return them

    def __len__(self) -> int:
        return len(self.cases)


def _as_new_sessions(test: Events) -> Events:
    """Test sessions get keys of their own, as a test file may reuse the training file's ids."""
    keys = (np.arange(1, len(test.session_ids) + 1, dtype=np.uint64) * GOLDEN).view(np.int64)
    return replace(test, session_ids=Ids(keys=keys))


def _records_of(test: Events, index: Index, seed: int) -> Array:
    records = test.to_records(index.vocabulary, seed)
    if len(records) and not (test.timed and index.clock.timed):
        records["time"] += index.total("now") + SECOND - records["time"][0]
    return records


def _first_rows(column: Array, values: Array) -> Array:
    """Where each value first stands in the column, or past any row if it does not."""
    distinct, firsts = np.unique(column, return_index=True)
    places = np.append(firsts, np.iinfo(np.int64).max)[np.searchsorted(distinct, values)]
    return np.where(np.isin(values, distinct), places, np.iinfo(np.int64).max)


def _forbidden(cases: Cases, protocol: Protocol) -> Array:
    """Whether the repeats policy keeps each case's target out of its list."""
    if protocol.repeats == "allow" or protocol.openings:
        return np.zeros(len(cases), bool)
    items, starts, ends = cases.clicks & ITEM_BITS, cases.queries["start"], cases.queries["end"]
    # Each click goes with the nearest start before it. Those of sessions without a case lie past
    # that session's end, so they forbid nothing.
    owners = np.zeros(len(items), np.int64)
    owners[starts] = starts
    pairs = np.maximum.accumulate(owners) << 32 | items
    if protocol.repeats in ("skip-last", "skip-bought"):
        pairs[cases.clicks & TYPE_BITS == 0] = -1
    earlier = _first_rows(pairs, starts << 32 | cases.targets) < ends
    return np.asarray(earlier | (cases.targets == items[ends - 1]))


def _had_before(cases: Cases, records: Array, index: Index, protocol: Protocol) -> Array:
    """Whether skip-bought or skip-known forbids each target, for what its visitor did earlier."""
    if protocol.repeats not in ("skip-bought", "skip-known"):
        return np.zeros(len(cases), bool)
    visitors = np.unique(cases.queries["visitor"])
    trained = [index.records_of(key, True, HISTORY_EVENTS) for key in visitors.tolist()]
    known = np.concatenate([records[:0], *trained])
    past = np.concatenate([known, records]) if protocol.live else known
    counts = np.isin(past["visitor"], visitors[visitors != 0])
    if protocol.repeats == "skip-bought":
        counts &= past["type"] == PURCHASE
    pairs = np.where(counts, np.searchsorted(visitors, past["visitor"]) << 32 | past["item"], -1)
    asked = np.searchsorted(visitors, cases.queries["visitor"]) << 32 | cases.targets
    return np.asarray(_first_rows(pairs, asked) < len(known) + cases.rows)


def _returning(cases: Cases, records: Array, index: Index, live: bool) -> Array:
    """Whether the model has learned an event of each case's visitor by then."""
    visitors = cases.queries["visitor"]
    trained = np.isin(visitors, index.directory.visitors.keys[: index.total("links")])
    learned = _first_rows(records["visitor"], visitors) < cases.rows
    return np.asarray((visitors != 0) & (trained | live & learned))


def targets_of(
    test: Events, index: Index, protocol: Protocol, held_out: Array | None = None
) -> Targets:
    """`held_out` is as in `Split`. Such sessions keep their keys, so none is its own neighbour."""
    if held_out is None:
        test = _as_new_sessions(test)
    records = _records_of(test, index, protocol.seed)
    cases = cases_in(records, protocol.goal != "view", protocol.openings)
    if held_out is not None:
        by_record = held_out[test.order(protocol.seed)]
        cases = cases.take(by_record[cases.rows])
    if protocol.openings:
        cases = cases.take(_returning(cases, records, index, protocol.live))
    forbidden = _forbidden(cases, protocol) | _had_before(cases, records, index, protocol)
    chosen = np.flatnonzero(~forbidden)
    # A session's queries read much the same memory, so they go together.
    kept = cases.take(chosen[np.argsort(cases.queries["end"][chosen])])
    _, leaders, sessions = np.unique(kept.queries["start"], return_index=True, return_inverse=True)
    firsts = _first_rows(records["session"], kept.queries["session"][leaders])
    return Targets(records, kept, sessions, firsts, len(cases) - len(kept))
