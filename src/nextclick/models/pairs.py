"""Items that share sessions with the current one: item kNN, and the slides' plain baselines.

For an item in more than `k_recent` sessions, counts are scaled up from the most recent `k_recent`,
which keeps the cost of a query bounded.
"""

from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
import numpy as np

from nextclick.compiled import i64, u32
from nextclick.index.boards import NO_DECAY
from nextclick.index.index import Index
from nextclick.index.layout import LOW, Store, posting_at, session_count
from nextclick.models.base import NO_BOARD, Count, Learned, Share, scorer
from nextclick.models.fill import Ask
from nextclick.models.neighbours import add_sessions
from nextclick.models.scratch import Scratch, Tally, new_tally
from nextclick.models.sources import FromItems, credit


class PairParameters(NamedTuple):
    reg: float
    powers: tuple[float, float]  # of the source's sessions, and of the scored item's
    k_recent: int
    add: bool
    itself: bool  # whether an item is paired with itself
    board: int  # the second rank
    counts: Tally


class Cooccurrence(FromItems, frozen=True):
    """The sessions that hold both items."""

    name: ClassVar[str] = "cooccurrence"

    k_recent: Count = 25_000

    def parameters(self, index: Index, learned: Learned) -> PairParameters:
        counts = new_tally(index, self.k_recent)
        return PairParameters(
            0.0, (0.0, 0.0), self.k_recent, self.over == "sum", False, NO_BOARD, counts
        )

    def reach(self, window: int) -> int:
        return self.k_recent


class Cosine(Cooccurrence, frozen=True):
    """Co-occurrence over the root of both items' sessions."""

    name: ClassVar[str] = "cosine"

    def parameters(self, index: Index, learned: Learned) -> PairParameters:
        return super().parameters(index, learned)._replace(powers=(0.5, 0.5))


class DoubleRank(Cooccurrence, frozen=True):
    """Co-occurrence, then popularity, which adds less than 1 to a score."""

    name: ClassVar[str] = "doublerank"

    def parameters(self, index: Index, learned: Learned) -> PairParameters:
        return super().parameters(index, learned)._replace(board=index.boards_for(NO_DECAY)[0])


class IKNN(Cooccurrence, frozen=True):
    """Co-occurrence, damped by both items' popularity."""

    name: ClassVar[str] = "iknn"
    space: ClassVar[dict[str, Any]] = {
        "reg": (0.5, 500.0),
        "alpha": (0.0, 1.0),
        "over": ["last", "max", "sum"],
    }

    reg: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 20.0
    alpha: Share = 0.5

    def parameters(self, index: Index, learned: Learned) -> PairParameters:
        powers = self.alpha, 1 - self.alpha
        return super().parameters(index, learned)._replace(reg=self.reg, powers=powers, itself=True)


@scorer(PairParameters)
def _score(model: PairParameters, store: Store, scratch: Scratch, ask: Ask) -> int:
    query, _, picker, tally = scratch
    counts, own, power = model.counts, query.size[0].own, model.powers[1]
    for number in range(query.size[0].terms):
        source = query.terms[number].item
        entry = store.items[source]
        sample, count = min(i64(entry.degree), model.k_recent), 0
        for depth in range(sample):
            posting = posting_at(store.postings, entry, depth)
            picker.entries[u32(count)], counts.weights[u32(count)] = posting, 1.0
            count += posting & LOW != own
        add_sessions(store, counts, picker.entries[:count], counts.weights[:count])

        scale = entry.count / sample / (entry.count + model.reg) ** model.powers[0]
        for item in counts.touched[: counts.size[0].touched]:
            if model.itself or item != source:
                damped = store.items[item].count + model.reg
                damping = 1.0 if power == 0 else np.sqrt(damped) if power == 0.5 else damped**power
                credit(tally, item, counts.scores[item] * scale / damping, model.add)
            counts.scores[item] = 0
        counts.size[0].touched = 0
    if model.board != NO_BOARD:
        for item in tally.touched[: tally.size[0].touched]:
            tally.scores[item] += store.items[item].count / (session_count(store) + 1)
    return model.board
