"""The blend's settings, and its kernel from query to scores."""

from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
import numpy as np

from nextclick.compiled import Array, i64, inline
from nextclick.data.units import DAY, HOUR, MINUTE
from nextclick.index.index import Index
from nextclick.index.layout import Store
from nextclick.lanes import aligned
from nextclick.models.base import NO_BOARD, Learned, Model, Seed, scorer
from nextclick.models.blend.features import choose, describe
from nextclick.models.blend.hops import (
    first_hop,
    meet_neighbours,
    rank_terms,
    second_hop,
    tally_first_hop,
)
from nextclick.models.blend.memory import LEADS, Memory, new_memory
from nextclick.models.blend.network import Network, as_network, fixed_weights, judge
from nextclick.models.blend.signals import Factors, factors
from nextclick.models.fill import Ask
from nextclick.models.likeness import THIN, Kin
from nextclick.models.scratch import Scratch, Tally, query_window
from nextclick.models.sources import credit

HALF_LIVES = 10 * MINUTE, 6 * HOUR, 4 * DAY


class BlendParameters(NamedTuple):
    k_recent: int
    k_second: int
    shortlist: int
    trends: tuple[int, ...]  # boards, by HALF_LIVES
    factors: Factors
    network: Network
    memory: Memory


class Blend(Model, frozen=True):
    """Ranks a `shortlist` of items from `k_recent` neighbours and `k_second` of their neighbours.

    The ranker trains on at most `examples` queries; with 0 it keeps its fixed weights.
    """

    name: ClassVar[str] = "blend"
    space: ClassVar[dict[str, Any]] = {
        "k_recent": (200, 2000),
        "k_second": (50, 1500),
        "shortlist": (40, 160),
    }

    k_recent: Annotated[int, msgspec.Meta(ge=1, le=20_000)] = 500
    k_second: Annotated[int, msgspec.Meta(ge=0, le=20_000)] = 400
    shortlist: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 72
    examples: Annotated[int, msgspec.Meta(ge=0, le=5_000_000)] = 300_000
    seed: Seed = 0

    def parameters(self, index: Index, learned: Learned, rows: int = 1) -> BlendParameters:
        items, window = len(index.store.items), query_window(index) + 1
        return BlendParameters(
            self.k_recent,
            self.k_second,
            self.shortlist,
            tuple(index.boards_for(*HALF_LIVES)),
            factors(),
            as_network(aligned(learned["ranker"]) if "ranker" in learned else fixed_weights()),
            new_memory(items, window, self.k_recent, self.shortlist, rows),
        )

    def reach(self, window: int) -> int:
        return max(self.k_recent + 2 * LEADS, self.k_second)


@inline
def _tally_chances(tally: Tally, items: Array, logits: Array, keep_others: bool) -> None:
    """Candidates get the softmax of their logits. Other items may follow, in their own order."""
    top = low = logits[0]
    for logit in logits[: len(items)]:
        top, low = max(top, logit), min(low, logit)
    mass = np.float32(0)
    for at in range(len(items)):
        logits[at] = np.exp(max(logits[at] - top, np.float32(-40)))
        mass += logits[at]
    below = np.exp(max(low - top, -40.0)) / mass / 2 * keep_others
    size = tally.size[0]
    for item in items:
        tally.scores[item] = 0
    count = 0
    for item in tally.touched[: size.touched]:
        tally.scores[item] *= below
        if keep_others:
            tally.touched[count] = item
            count += tally.scores[item] > 0
    for at in range(len(items)):
        logits[at] /= mass
        tally.scores[items[at]], tally.touched[count + at] = logits[at], items[at]
    size.touched = count + len(items)


@inline
def _lend(store: Store, tally: Tally, kin: Kin, items: Array, chances: Array) -> None:
    for at in range(len(items) * (len(kin.loans) > 0)):
        if items[at] < len(kin.stand_ins):
            for loan in kin.loans[kin.starts[items[at]] : kin.starts[items[at] + 1]]:
                need = 1 - store.items[loan.heir].degree / THIN
                if need > 0:
                    credit(tally, loan.heir, need * loan.share * chances[at], True)


@scorer(BlendParameters)
def _score(model: BlendParameters, store: Store, scratch: Scratch, ask: Ask) -> int:
    query, reached, picker, tally = scratch
    memory = model.memory
    recording = memory.recording
    row = i64(recording.size[0].used)
    items, features, context = (
        recording.items[row],
        recording.features[row],
        recording.contexts[row],
    )

    rank_terms(store, query, model.factors, memory)
    meet_neighbours(store, query, reached, memory, model.k_recent)
    rows = first_hop(store, query, reached, picker.spare, model.factors, memory)
    tally_first_hop(tally, model.factors, memory, rows, context)
    # The second hop matters where neighbours are few, and there the first leaves time for it.
    spare = model.k_second * (model.k_recent - reached.size[0].slots * 3 // 4) // model.k_recent
    if spare > 0:
        second_hop(store, query, reached, picker, tally, spare)
    count = choose(store, scratch, memory, ask, model.trends[0], model.shortlist, items)
    describe(store, scratch, memory, ask, model.trends, items[:count], features, context)
    for item in memory.row_items[1:rows]:
        memory.row_of[item] = 0

    if recording.size[0].wanted:
        recording.counts[row] = count
        recording.size[0].used += 1
    else:
        judge(model.network, memory, features, context, count)
        _tally_chances(
            tally, items[:count], memory.logits, ask.wanted + query.size[0].terms > count
        )
        _lend(store, tally, ask.kin, items[:count], memory.logits)
    return NO_BOARD
