"""The sizes of one query's work, and each thread's memory for it."""

from typing import NamedTuple

import numpy as np

from nextclick.jit import Array, by_pointer, record
from nextclick.jit.simd import WIDTH, aligned_zeros
from nextclick.models.blend.feature_groups import MOST_FEATURES
from nextclick.models.blend.signals import SPAN
from nextclick.retrieval.options import MAX_CANDIDATES

LEADS = 10  # the latest distinct items of the query, through which neighbours are met
MOST_LEADS = 32  # with the items of a cart or an order, which share one rank
SEEDS = 16  # the best items of the first hop, from which the second starts
OWN = 16  # the latest distinct items of the query, which are always candidates
TRENDING = 24  # the most candidates from each ranking by popularity that is used
FROM_HISTORY = 48  # candidates from the visitor's earlier sessions
FROM_TASTE = 64  # candidates from similar customers, for a home page
FROM_CONTENT = 20  # candidates whose words are most like the session's
TILE = 6  # candidates that pass through the network together

MOST_HIDDEN = 64  # units in a layer of the network


# Places in `flat`. The anchor has the rank of its item above it, so that the latest is the highest.
NEIGHBOUR = record(start=np.uint32, distinct=np.uint32, anchor=np.int64)


def most_candidates(shortlist: int, rows: int) -> int:
    """In whole tiles. Training records many rows, and ranks no given items."""
    chosen = shortlist + 2 * TRENDING + FROM_HISTORY + FROM_TASTE + FROM_CONTENT
    most = max(chosen, MAX_CANDIDATES * (rows == 1))
    return (most + OWN + TILE) // TILE * TILE


@by_pointer
class Recording(NamedTuple):
    """A row for each query. Queries fill them in turn while `size.wanted`, or else use row 0."""

    size: Array  # one record: wanted, used
    items: Array  # uint32 [rows, candidates]
    counts: Array  # int64 by row: its candidates
    features: Array  # float32 [rows, candidates, MOST_FEATURES]
    contexts: Array  # float32 [rows, MOST_FEATURES]


@by_pointer
class Memory(NamedTuple):
    recording: Recording
    ranks: Array  # uint32 by term + 1: 1 for the current item, 2 for the distinct one before...
    shares: Array  # float32 by term + 1, WIDTH each: what sharing the term adds to a session
    leads: Array  # int64: the terms from the latest back, from 1
    places: Array  # uint32 by term + 1: its place in `leads`
    converted: Array  # uint8 by term + 1: its types in the query, as bits
    depths: Array  # uint32 by neighbour: how many newer ones were met through the same item
    flat: Array  # uint32: the neighbours' events end to end, and then with rows for their items
    owners: Array  # uint16 by place in `flat`: the neighbour
    matches: Array  # uint32: the places in `flat` that hold a term
    neighbours: Array  # NEIGHBOUR
    weights: Array  # float32 by neighbour, WIDTH each
    term_of: Array  # uint16 by row: its term + 1, or 0
    row_of: Array  # uint32 by item: its row of `sums`, or 0
    row_items: Array  # uint32 by row
    sums: Array  # float32 by row, WIDTH each; row 0 stays zero
    first_hop: Array  # float32 by row: the weighted sum of its signals' shares
    likeliest: Array  # uint32: the best items of the first hop, and then the query's latest
    likeliest_scores: Array  # float64
    alike: Array  # uint32: the items whose words are most like the session's
    alike_scores: Array  # float64
    hidden: Array  # float32 [2, TILE, MOST_HIDDEN]
    bias: Array  # float32 [MOST_HIDDEN]: the first layer's, with the context added
    logits: Array  # float32 by candidate


def new_memory(items: int, window: int, neighbours: int, shortlist: int, rows: int) -> Memory:
    candidates, slots = most_candidates(shortlist, rows), neighbours + 2 * MOST_LEADS + 4
    events = slots * SPAN
    met = min(items, events) + 2
    return Memory(
        Recording(
            size=np.zeros(1, record(wanted=np.int64, used=np.int64)),
            items=np.zeros((rows, candidates), np.uint32),
            counts=np.zeros(rows, np.int64),
            features=aligned_zeros(rows, candidates, MOST_FEATURES),
            contexts=aligned_zeros(rows, MOST_FEATURES),
        ),
        ranks=np.zeros(window + 1, np.uint32),
        shares=aligned_zeros(window + 1, WIDTH),
        leads=np.zeros(window + 1, np.int64),
        places=np.zeros(window + 1, np.uint32),
        converted=np.zeros(window + 1, np.uint8),
        depths=np.zeros(slots, np.uint32),
        flat=np.zeros(events, np.uint32),
        owners=np.zeros(events, np.uint16),
        matches=np.zeros(events, np.uint32),
        neighbours=np.zeros(slots, NEIGHBOUR),
        weights=aligned_zeros(slots, WIDTH),
        term_of=np.zeros(met, np.uint16),
        row_of=np.zeros(items, np.uint32),
        row_items=np.zeros(met, np.uint32),
        sums=aligned_zeros(met, WIDTH),
        first_hop=np.zeros(met, np.float32),
        likeliest=np.zeros(SEEDS + OWN, np.uint32),
        likeliest_scores=np.zeros(SEEDS + OWN),
        alike=np.zeros(FROM_CONTENT, np.uint32),
        alike_scores=np.zeros(FROM_CONTENT),
        hidden=aligned_zeros(2, TILE, MOST_HIDDEN),
        bias=aligned_zeros(MOST_HIDDEN),
        logits=np.zeros(candidates, np.float32),
    )
