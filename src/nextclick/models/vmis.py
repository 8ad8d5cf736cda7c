"""VMIS-kNN, the model that Serenade serves."""

import math
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec

from nextclick.compiled import u32
from nextclick.index.index import Index
from nextclick.index.layout import Store
from nextclick.intrinsics import bit_length
from nextclick.models.base import NO_BOARD, Count, Learned, Model, scorer
from nextclick.models.fill import Ask
from nextclick.models.neighbours import add_sessions, complete_shared, keep_nearest
from nextclick.models.reach import most_recent
from nextclick.models.scratch import Scratch

# One integer sum gives both things needed of a neighbour. Its low bits add up the positions of the
# shared items. Above them an item d steps back sets bit 10 - d, so the top bit is the newest one's.
_POSITION_BITS = 20
_POSITIONS = (1 << _POSITION_BITS) - 1


class VmisParameters(NamedTuple):
    k_recent: int
    k_top: int


class VMIS(Model, frozen=True):
    """Session kNN that favours the latest of the `last` clicks, and rare items."""

    name: ClassVar[str] = "vmis"
    space: ClassVar[dict[str, Any]] = {
        "k_recent": (100, 5000),
        "k_top": (20, 1500),
        "last": (1, 20),
    }

    k_recent: Count = 500
    k_top: Count = 100
    last: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 10

    def parameters(self, index: Index, learned: Learned) -> VmisParameters:
        return VmisParameters(self.k_recent, self.k_top)

    def clicks_read(self, longest: int) -> int:
        return self.last

    def reach(self, window: int) -> int:
        return self.k_recent


@scorer(VmisParameters)
def _score(model: VmisParameters, store: Store, scratch: Scratch, ask: Ask) -> int:
    query, reached, picker, tally = scratch
    steps, terms = query.size[0].steps, query.size[0].terms
    for number in range(terms):
        position = query.terms[number].position
        closeness = max(0, 10 - (steps - position + 1))
        query.weights[number + 1] = position + ((1 << closeness) >> 1 << _POSITION_BITS)
    # With one term all candidates are equally similar, so the most recent are the nearest.
    wanted = min(model.k_recent, model.k_top) if terms == 1 else model.k_recent
    most_recent(store, query, reached, wanted)
    complete_shared(store, query, reached, picker, tally)

    for at in range(reached.size[0].candidates):
        slot = reached.candidates[at]
        picker.entries[at] = (reached.shared[slot] & _POSITIONS) << 32 | slot
    count = 0
    for entry in picker.entries[: keep_nearest(store, reached, picker, model.k_top)]:
        shared = reached.shared[u32(entry)]
        weight = bit_length(shared >> _POSITION_BITS) * (shared & _POSITIONS)
        picker.entries[u32(count)] = reached.postings[u32(entry)]
        tally.weights[u32(count)] = weight
        count += weight > 0
    add_sessions(store, tally, picker.entries[:count], tally.weights[:count])

    log_pairs, scale = math.log(store.totals[0].pairs), 0.1 / terms
    for item in tally.touched[: tally.size[0].touched]:
        tally.scores[item] *= scale * (log_pairs - store.log_degrees[item])
    return NO_BOARD
