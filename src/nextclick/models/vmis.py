"""VMIS-kNN, the model that Serenade serves."""

import math
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec

from nextclick.index.index import Index
from nextclick.index.layout import IndexArrays
from nextclick.jit import by_pointer, u32
from nextclick.jit.intrinsics import bit_length
from nextclick.models.base import Count, Model, Trained
from nextclick.retrieval.candidates import most_recent
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.neighbours import add_events, complete_shared, keep_nearest, locate
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, scorer
from nextclick.retrieval.scratch import Scratch

# One integer sum gives both things needed of a neighbour. Its low bits add up the positions of the
# shared items. Above them an item d steps back sets bit 10 - d, so the top bit is the newest one's.
_POSITION_BITS = 24
_POSITIONS = (1 << _POSITION_BITS) - 1


@by_pointer
class VmisParameters(NamedTuple):
    k_recent: int
    k_top: int


class VMIS(Model, frozen=True):
    """Session kNN that favours the latest clicks, and rare items. It is Serenade's model.

    Attributes:
        k_recent: How many recent sessions that share an item are candidates.
        k_top: How many of the most similar candidates give scores.
        last: How many of the session's latest clicks are read.
    """

    name: ClassVar[str] = "vmis"
    space: ClassVar[dict[str, Any]] = {
        "k_recent": (100, 5000),
        "k_top": (20, 1500),
        "last": (1, 20),
    }

    k_recent: Count = 500
    k_top: Count = 100
    last: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 10

    @property
    def list_cost(self) -> float:
        return self.k_recent

    def parameters(self, index: Index, trained: Trained) -> VmisParameters:
        return VmisParameters(self.k_recent, self.k_top)

    def needs(self, window: int) -> Needs:
        return Needs(self.last, self.k_recent)


@scorer(VmisParameters)
def _score(
    model: VmisParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    query, candidates, top_k, accumulator = scratch
    steps, terms = query.size[0].steps, query.size[0].terms
    for number in range(terms):
        position = query.terms[number].position
        closeness = max(0, 10 - (steps - position + 1))
        query.weights[number + 1] = position + ((1 << closeness) >> 1 << _POSITION_BITS)
    # With one term all candidates are equally similar, so the most recent are the nearest.
    wanted = min(model.k_recent, model.k_top) if terms == 1 else model.k_recent
    most_recent(index, query, candidates, wanted)
    complete_shared(index, query, candidates, top_k, accumulator)

    for at in range(candidates.size[0].selected):
        slot = candidates.selected[at]
        top_k.entries[at] = (candidates.shared[slot] & _POSITIONS) << 32 | slot
    count = 0
    for entry in top_k.entries[: keep_nearest(index, candidates, top_k, model.k_top)]:
        shared = candidates.shared[u32(entry)]
        weight = bit_length(shared >> _POSITION_BITS) * (shared & _POSITIONS)
        top_k.entries[u32(count)] = locate(index, candidates.postings[u32(entry)])
        accumulator.weights[u32(count)] = weight
        count += weight > 0
    add_events(index, accumulator, top_k.entries[:count], accumulator.weights[:count])

    log_pairs, scale = math.log(index.totals[0].pairs), 0.1 / terms
    for item in accumulator.touched[: accumulator.size[0].touched]:
        accumulator.scores[item] *= scale * (log_pairs - index.log_degrees[item])
    return NO_RANKING
