"""VSTAN: session kNN that fades by position, by age and by distance from the shared item."""

import math
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
import numpy as np

from nextclick.compiled import Array, i64, u32
from nextclick.data.units import DAY
from nextclick.index.index import Index
from nextclick.index.layout import REPEAT, Store, session_count, time_of
from nextclick.intrinsics import float_bits
from nextclick.models.base import NO_BOARD, Count, Learned, Model, scorer
from nextclick.models.fill import Ask
from nextclick.models.neighbours import complete_shared, keep_nearest
from nextclick.models.reach import most_recent
from nextclick.models.scratch import Scratch, query_window
from nextclick.models.sources import credit

Scale = Annotated[float, msgspec.Meta(ge=0.001, le=1e9)]
_ONE = float(1 << 47)
_LEAST = 1e-30  # keeps a very old neighbour's items in the list


class VstanParameters(NamedTuple):
    k_recent: int
    k_top: int
    l2: float  # microseconds
    l5: float
    by_position: Array  # exp(-steps / l1)
    by_distance: Array  # exp(-steps / l3)
    by_match: Array  # exp(-steps / l4)
    last_seen: Array  # int64 by item: its last visit in the neighbour being read


class VSTAN(Model, frozen=True):
    """`l1`, `l3` and `l4` are in clicks, and `l2` in days. With l5=0 and a huge l4 it is STAN."""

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

    def parameters(self, index: Index, learned: Learned) -> VstanParameters:
        steps = np.arange(query_window(index) + 1)
        one, three, four = (np.exp(-steps / scale) for scale in (self.l1, self.l3, self.l4))
        last_seen = np.zeros(len(index.store.items), np.int64)
        return VstanParameters(
            self.k_recent, self.k_top, self.l2 * DAY, self.l5, one, three, four, last_seen
        )

    def reach(self, window: int) -> int:
        return self.k_recent


@scorer(VstanParameters)
def _score(model: VstanParameters, store: Store, scratch: Scratch, ask: Ask) -> int:
    query, reached, picker, tally = scratch
    steps, squares, totals = query.size[0].steps, 0.0, store.totals[0]
    for number in range(query.size[0].terms):
        weight = model.by_position[steps - query.terms[number].position]
        query.weights[number + 1] = i64(_ONE * weight)
        squares += weight * weight
    most_recent(store, query, reached, model.k_recent)
    complete_shared(store, query, reached, picker, tally)

    for at in range(reached.size[0].candidates):
        slot = reached.candidates[at]
        session = store.sessions[u32(reached.postings[slot])]
        age = totals.now - time_of(
            store, i64(store.visit_clicks[session.start + session.length - 1])
        )
        cosine = reached.shared[slot] / _ONE / math.sqrt(squares * session.distinct)
        reached.similarity[slot] = cosine * math.exp(-age / model.l2)
        picker.entries[at] = float_bits(np.float32(reached.similarity[slot])) << 32 | slot

    for entry in picker.entries[: keep_nearest(store, reached, picker, model.k_top)]:
        session = store.sessions[u32(reached.postings[u32(entry)])]
        visits = store.visits[session.start : session.start + session.length]
        anchor = newest = 0
        for at in range(len(visits)):
            item = visits[at] & REPEAT - 1
            model.last_seen[item] = at
            if query.term_of[item] and query.terms[query.term_of[item] - 1].position >= newest:
                anchor, newest = at, query.terms[query.term_of[item] - 1].position
        weight = reached.similarity[u32(entry)] * model.by_match[steps - newest]
        for item in visits:
            if item < REPEAT:
                distance = abs(model.last_seen[item] - anchor)
                credit(tally, item, max(weight * model.by_distance[distance], _LEAST), True)

    log_sessions = math.log(session_count(store))
    for item in tally.touched[: tally.size[0].touched]:
        tally.scores[item] *= 1 + model.l5 * (log_sessions - store.log_degrees[item])
    return NO_BOARD
