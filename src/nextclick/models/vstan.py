"""VSTAN: session kNN that fades by position, by age and by distance from the shared item."""

import math
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
import numpy as np

from nextclick.data.units import DAY
from nextclick.index.index import Index
from nextclick.index.layout import (
    NONE,
    IndexArrays,
    item_of,
    session_count,
    time_of,
)
from nextclick.jit import Array, by_pointer, i64, inline, inner, u32
from nextclick.jit.intrinsics import float_bits
from nextclick.models.base import Count, Model, Trained
from nextclick.retrieval.candidates import most_recent
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.neighbours import TRACE, accumulate, complete_shared, keep_nearest
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, counts_towards_list, scorer
from nextclick.retrieval.scratch import UNIT_WEIGHT, Query, Scratch, longest_query

Scale = Annotated[float, msgspec.Meta(ge=0.001, le=1e9)]
_LEAST = 1e-30  # keeps a very old neighbour's items in the list
# In a long neighbour, items whose distance leaves this share of its weight are passed over. Scores
# above the second share of all such weights then stay the same in single precision.
_NEGLIGIBLE, _SAFE = 2.0**-50, 2.0**-20


@by_pointer
class VstanParameters(NamedTuple):
    k_recent: int
    k_top: int
    l2: float  # microseconds
    l5: float
    by_position: Array  # exp(-steps / l1)
    by_distance: Array  # exp(-steps / l3)
    by_match: Array  # exp(-steps / l4)
    reach: int  # the distance past which `by_distance` is negligible
    last_seen: Array  # uint16 by item: its last event in the neighbour being read


class VSTAN(Model, frozen=True):
    """Session kNN that fades by position, age and distance. With l5=0 and a huge l4 it is STAN.

    Each of `l1` to `l4` is the span over which a weight falls to 1 / e.

    Attributes:
        k_recent: How many recent sessions that share an item are candidates.
        k_top: How many of the most similar candidates give scores.
        l1: In clicks: how an item of the session fades as later ones follow it.
        l2: In days: how a neighbour fades with its age.
        l3: In clicks: how a neighbour's item fades with its distance from the shared item.
        l4: In clicks: how a neighbour fades the further back the newest shared item is.
        l5: How much rare items are favoured. 0 does not favour them.
    """

    name: ClassVar[str] = "vstan"
    space: ClassVar[dict[str, Any]] = {
        "k_recent": (200, 10_000),
        "k_top": (50, 2000),
        "l1": (0.2, 40.0),
        "l2": (0.01, 300.0),
        "l3": (0.2, 40.0),
        "l4": (0.2, 40.0),
        "l5": (0.01, 10.0),
    }

    k_recent: Count = 5000
    k_top: Count = 500
    l1: Scale = 1.02
    l2: Scale = 5.0
    l3: Scale = 2.05
    l4: Scale = 1.02
    l5: Annotated[float, msgspec.Meta(ge=0, le=1000)] = 5.0

    def parameters(self, index: Index, trained: Trained) -> VstanParameters:
        steps = np.arange(longest_query(index) + 1)
        one, three, four = (np.exp(-steps / scale) for scale in (self.l1, self.l3, self.l4))
        reach = int(np.count_nonzero(three > _NEGLIGIBLE))
        last_seen = np.zeros(len(index.arrays.items), np.uint16)
        return VstanParameters(
            self.k_recent, self.k_top, self.l2 * DAY, self.l5, one, three, four, reach, last_seen
        )

    def needs(self, window: int) -> Needs:
        return Needs(window, self.k_recent)


@inline
def _anchor(model: VstanParameters, query: Query, events: Array, shared: int) -> tuple[int, int]:
    """A neighbour's last event of the newest query item that it holds, and that item's position."""
    steps = possible = i64(query.size[0].steps)
    # It holds no item that weighs more than all it shares. An item counts at its last position.
    while possible > 1 and (
        i64(UNIT_WEIGHT * model.by_position[steps - possible]) > shared
        or query.terms[query.steps[possible - 1]].position != possible
    ):
        possible -= 1
    anchor = newest = 0
    likely = query.terms[query.steps[possible - 1]].item
    for at in range(len(events) - 1, -1, -1):
        if item_of(events[u32(at)]) == likely:
            return at, possible
    for at in range(len(events)):
        term = i64(query.term_of[item_of(events[at])])
        if term and query.terms[term - 1].position >= newest:
            anchor, newest = at, query.terms[term - 1].position
    return anchor, newest


@inner
def _add_neighbours(
    model: VstanParameters, index: IndexArrays, scratch: Scratch, count: int, reach: int
) -> float:
    """Add the items within reach of each anchor. Returns the weight of neighbours with others."""
    query, candidates, top_k, accumulator = scratch
    cut_short = 0.0
    for entry in top_k.entries[:count]:
        session = index.sessions[u32(candidates.postings[u32(entry)])]
        events = index.events[session.start : session.start + session.length]
        anchor, newest = _anchor(model, query, events, candidates.shared[u32(entry)])
        weight = candidates.similarity[u32(entry)] * model.by_match[query.size[0].steps - newest]
        start, end = max(anchor - reach, 0), min(anchor + reach + 1, len(events))
        for at in range(start, len(events)):
            model.last_seen[u32(item_of(events[u32(at)]))] = at
        for at in range(start, end):
            item = u32(item_of(events[u32(at)]))
            share = max(weight * model.by_distance[u32(abs(at - anchor))], _LEAST)
            # Only an item's last event counts. A branch on that would be mispredicted.
            accumulate(accumulator, item, share * (model.last_seen[item] == at) + TRACE, True)
        if end - start < len(events):
            cut_short += max(weight, _LEAST / _NEGLIGIBLE)
    return cut_short


@scorer(VstanParameters)
def _score(
    model: VstanParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    query, candidates, top_k, accumulator = scratch
    steps, squares, totals = query.size[0].steps, 0.0, index.totals[0]
    for number in range(query.size[0].terms):
        weight = model.by_position[steps - query.terms[number].position]
        query.weights[number + 1] = i64(UNIT_WEIGHT * weight)
        squares += weight * weight
    most_recent(index, query, candidates, model.k_recent)
    complete_shared(index, query, candidates, top_k, accumulator)

    for at in range(candidates.size[0].selected):
        slot = candidates.selected[at]
        session = index.sessions[u32(candidates.postings[slot])]
        age = totals.now - time_of(
            index, i64(index.click_numbers[session.start + session.length - 1])
        )
        cosine = candidates.shared[slot] / UNIT_WEIGHT / math.sqrt(squares * session.distinct)
        candidates.similarity[slot] = cosine * math.exp(-age / model.l2)
        top_k.entries[at] = float_bits(np.float32(candidates.similarity[slot])) << 32 | slot

    log_sessions = math.log(session_count(index))
    count = keep_nearest(index, candidates, top_k, model.k_top)
    reach = model.reach if scoring.wanted < totals.items else NONE
    while True:
        cut_short = _add_neighbours(model, index, scratch, count, reach)
        touched, safe = accumulator.touched[: accumulator.size[0].touched], 0
        floor = cut_short * _SAFE * (1 + model.l5 * log_sessions)
        for item in touched:
            if cut_short == 0 or safe == scoring.wanted:
                break
            if accumulator.scores[item] > floor:
                safe += counts_towards_list(index, query, scoring, item)
        if cut_short == 0 or safe == scoring.wanted:
            break
        for item in touched:  # the list reaches down to the faintest scores
            accumulator.scores[item] = 0
        accumulator.size[0].touched, reach = 0, NONE

    for item in accumulator.touched[: accumulator.size[0].touched]:
        accumulator.scores[item] *= 1 + model.l5 * (log_sessions - index.log_degrees[item])
    return NO_RANKING
