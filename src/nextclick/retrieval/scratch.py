"""The memory that one query works in. Each thread has its own, and leaves it clean."""

from typing import NamedTuple

import numpy as np

from nextclick.data.units import MAX_SESSION_CLICKS
from nextclick.index.index import Index
from nextclick.jit import Array, by_pointer, record
from nextclick.jit.intrinsics import BLOCK
from nextclick.retrieval.options import MAX_CART

FLAT_EVENTS = 1024  # gathered at a time, so that they stay in the first-level cache
BIN_BITS = 8
UNIT_WEIGHT = float(1 << 47)  # terms' weights are fixed-point, so no sum depends on its order
SPARSENESS = 4  # table cells for each session reached, at least; collisions are slow


@by_pointer
class Query(NamedTuple):
    """The known items of the current session. Its distinct items are its terms.

    `size` counts its steps and terms, and has `own`, the session that may not be a neighbour, and
    `current`, the place of the current item among the clicks that were given, or -1.
    """

    size: Array  # one record: see below
    steps: Array  # uint32: the term of each click
    types: Array  # uint8: the type of each click
    terms: Array  # records: item, its last position from 1, and the postings taken so far
    weights: Array  # int64 by term + 1: what sharing the term adds to a session
    term_of: Array  # uint16 by item: term + 1, or 0; one more cell stands for any repeat


@by_pointer
class Candidates(NamedTuple):
    """The sessions met through the query's postings, each in a slot."""

    size: Array  # one record: slots in use, those in the table, those selected, the table's mask
    table: Array  # uint32: the last slot whose session hashes to each cell
    links: Array  # uint32 by slot: the slot before it with the same cell
    postings: Array  # int64 by slot: the latest posting that led here
    shared: Array  # int64 by slot: the sum of the weights of the terms that the session holds
    similarity: Array  # float64 by slot
    selected: Array  # uint32 slots
    taken: Array  # uint32: the slots of the last postings taken
    spare: Array  # uint32
    stamps: Array  # uint32 by slot: the last step that took the session, or 0 once it is dropped


@by_pointer
class TopK(NamedTuple):
    entries: Array  # int64: key << 32 | slot or item
    spare: Array  # int64
    bins: Array  # uint32


@by_pointer
class Accumulator(NamedTuple):
    size: Array  # one record: items touched
    scores: Array  # float64 by item, zero unless touched
    touched: Array  # uint32 items
    flat: Array  # uint32: the events of several sessions, end to end
    owners: Array  # uint16: which of them each event is from, counted from 1
    owner_weights: Array  # float64
    before: Array  # float64: the score that each event found its item with
    weights: Array  # float64: of the sessions to add


@by_pointer
class Scratch(NamedTuple):
    query: Query
    candidates: Candidates
    top_k: TopK
    accumulator: Accumulator


def query_window(index: Index) -> int:
    """How many of a session's latest known clicks a model sees."""
    return max(MAX_SESSION_CLICKS, index.total("max_session_clicks"))


def longest_query(index: Index) -> int:
    """The most steps of a query."""
    return query_window(index) + MAX_CART


def _sizes(*names: str) -> Array:
    return np.zeros(1, record(**dict.fromkeys(names, np.int64)))


def new_accumulator(index: Index, sessions: int) -> Accumulator:
    """An accumulator to which at most this many sessions are added at once."""
    items, flat = len(index.arrays.items) + 1, FLAT_EVENTS + query_window(index) + BLOCK
    return Accumulator(
        size=_sizes("touched"),
        scores=np.zeros(items),
        touched=np.zeros(items, np.uint32),
        flat=np.zeros(flat, np.uint32),
        owners=np.zeros(flat, np.uint16),
        owner_weights=np.zeros(FLAT_EVENTS + 1),
        before=np.zeros(flat),
        weights=np.zeros(sessions),
    )


def new_scratch(index: Index, most_candidates: int) -> Scratch:
    """Memory for queries that meet at most `most_candidates` sessions."""
    items, window = len(index.arrays.items) + 1, longest_query(index)
    slots = most_candidates + window + FLAT_EVENTS + BLOCK
    return Scratch(
        Query(
            size=_sizes("steps", "terms", "own", "current"),
            steps=np.zeros(window, np.uint32),
            types=np.zeros(window, np.uint8),
            terms=np.zeros(window, record(item=np.int64, position=np.int64, taken=np.int64)),
            weights=np.zeros(window + 1, np.int64),
            term_of=np.zeros(items, np.uint16),
        ),
        Candidates(
            size=_sizes("slots", "entered", "selected", "mask"),
            table=np.zeros(1 << (SPARSENESS * slots).bit_length(), np.uint32),
            links=np.zeros(slots, np.uint32),
            postings=np.zeros(slots, np.int64),
            shared=np.zeros(slots, np.int64),
            similarity=np.zeros(slots),
            selected=np.zeros(slots, np.uint32),
            taken=np.zeros(slots, np.uint32),
            spare=np.zeros(slots, np.uint32),
            stamps=np.zeros(slots, np.uint32),
        ),
        TopK(
            entries=np.zeros(max(items, slots), np.int64),
            spare=np.zeros(max(items, slots), np.int64),
            bins=np.zeros(1 << BIN_BITS, np.uint32),
        ),
        new_accumulator(index, slots),
    )
