"""The memory that one query works in. Each thread has its own, and leaves it clean."""

from typing import NamedTuple

import numpy as np

from nextclick.compiled import Array
from nextclick.data.units import MAX_SESSION_CLICKS
from nextclick.index.index import Index
from nextclick.index.layout import record
from nextclick.intrinsics import BLOCK

FLAT_VISITS = 1024  # gathered at a time, so that they stay in the first-level cache
BIN_BITS = 8
SPARSENESS = 4  # table cells for each session reached, at least; collisions are slow


class Query(NamedTuple):
    """The known items of the current session. Its distinct items are its terms."""

    size: Array  # one record: steps, terms, and `own`, the session that may not be a neighbour
    steps: Array  # uint32: the term of each click
    terms: Array  # records: item, its last position from 1, and the postings taken so far
    weights: Array  # int64 by term + 1: what sharing the term adds to a session
    term_of: Array  # uint16 by item: term + 1, or 0; one more cell stands for any repeat


class Reached(NamedTuple):
    """The sessions met through the query's postings, each in a slot."""

    size: Array  # one record: slots in use, candidates, and the mask of the table in use
    table: Array  # uint32: the last slot whose session hashes to each cell
    links: Array  # uint32 by slot: the slot before it with the same cell
    postings: Array  # int64 by slot: the latest posting that led here
    shared: Array  # int64 by slot: the sum of the weights of the terms that the session holds
    similarity: Array  # float64 by slot
    candidates: Array  # uint32 slots
    taken: Array  # uint32: the slots of the last postings taken
    stamps: Array  # uint32 by slot: the last step that took the session, or 0 once it is dropped


class Picker(NamedTuple):
    entries: Array  # int64: key << 32 | slot or item
    spare: Array  # int64
    bins: Array  # uint32


class Tally(NamedTuple):
    size: Array  # one record: items touched
    scores: Array  # float64 by item, zero unless touched
    touched: Array  # uint32 items
    flat: Array  # uint32: the visits of several sessions, end to end
    flat_weights: Array  # float64
    fresh: Array  # uint32: whether each flat visit was the first to touch its item
    weights: Array  # float64: of the sessions to add


class Scratch(NamedTuple):
    query: Query
    reached: Reached
    picker: Picker
    tally: Tally


def query_window(index: Index) -> int:
    """How many of a session's latest known clicks a model sees."""
    return max(MAX_SESSION_CLICKS, index.total("max_session_clicks"))


def _sizes(*names: str) -> Array:
    return np.zeros(1, record(**dict.fromkeys(names, np.int64)))


def new_tally(index: Index, sessions: int) -> Tally:
    """A tally to which at most this many sessions are added at once."""
    items, flat = len(index.store.items) + 1, FLAT_VISITS + query_window(index) + BLOCK
    return Tally(
        size=_sizes("touched"),
        scores=np.zeros(items),
        touched=np.zeros(items, np.uint32),
        flat=np.zeros(flat, np.uint32),
        flat_weights=np.zeros(flat),
        fresh=np.zeros(flat, np.uint32),
        weights=np.zeros(sessions),
    )


def new_scratch(index: Index, reach: int) -> Scratch:
    """Memory for queries that meet at most `reach` sessions."""
    items, window = len(index.store.items) + 1, query_window(index) + 1  # with a stand-in
    slots = reach + window + FLAT_VISITS + BLOCK
    return Scratch(
        Query(
            size=_sizes("steps", "terms", "own"),
            steps=np.zeros(window, np.uint32),
            terms=np.zeros(window, record(item=np.int64, position=np.int64, taken=np.int64)),
            weights=np.zeros(window + 1, np.int64),
            term_of=np.zeros(items, np.uint16),
        ),
        Reached(
            size=_sizes("slots", "candidates", "mask"),
            table=np.zeros(1 << (SPARSENESS * slots).bit_length(), np.uint32),
            links=np.zeros(slots, np.uint32),
            postings=np.zeros(slots, np.int64),
            shared=np.zeros(slots, np.int64),
            similarity=np.zeros(slots),
            candidates=np.zeros(slots, np.uint32),
            taken=np.zeros(slots, np.uint32),
            stamps=np.zeros(slots, np.uint32),
        ),
        Picker(
            entries=np.zeros(max(items, slots), np.int64),
            spare=np.zeros(max(items, slots), np.int64),
            bins=np.zeros(1 << BIN_BITS, np.uint32),
        ),
        new_tally(index, slots),
    )
