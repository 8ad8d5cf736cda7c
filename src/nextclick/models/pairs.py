"""Items that share sessions with the current one: item kNN, and the slides' plain baselines.

For an item in more than `k_recent` sessions, counts are scaled up from the most recent `k_recent`,
which keeps the cost of a query bounded.
"""

from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
import numpy as np

from nextclick.index.index import Index
from nextclick.index.layout import (
    IndexArrays,
    posting_at,
    session_count,
    session_in,
)
from nextclick.index.popularity import NO_DECAY
from nextclick.jit import by_pointer, i64, u32
from nextclick.models.base import Count, ItemToItem, Share, Trained
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.neighbours import accumulate, add_events, locate
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, scorer
from nextclick.retrieval.scratch import Accumulator, Scratch, new_accumulator


@by_pointer
class PairParameters(NamedTuple):
    reg: float
    powers: tuple[float, float]  # of the source's sessions, and of the scored item's
    k_recent: int
    add: bool
    itself: bool  # whether an item is paired with itself
    ranking: int  # the second rank
    counts: Accumulator


class Cooccurrence(ItemToItem, frozen=True):
    """The sessions that hold both items.

    Attributes:
        k_recent: How many of an item's sessions are read. Past that, counts are scaled up.
        over: Score from the last click, or take the max or the sum over the latest clicks' items.
        last: How many clicks `max` and `sum` read.
    """

    name: ClassVar[str] = "cooccurrence"

    k_recent: Count = 25_000

    def parameters(self, index: Index, trained: Trained) -> PairParameters:
        counts = new_accumulator(index, self.k_recent)
        return PairParameters(
            0.0, (0.0, 0.0), self.k_recent, self.over == "sum", False, NO_RANKING, counts
        )

    def needs(self, window: int) -> Needs:
        return super().needs(window)._replace(sessions=self.k_recent)


class Cosine(Cooccurrence, frozen=True):
    """Co-occurrence over the root of both items' sessions.

    Attributes:
        k_recent: How many of an item's sessions are read. Past that, counts are scaled up.
        over: Score from the last click, or take the max or the sum over the latest clicks' items.
        last: How many clicks `max` and `sum` read.
    """

    name: ClassVar[str] = "cosine"

    def parameters(self, index: Index, trained: Trained) -> PairParameters:
        return super().parameters(index, trained)._replace(powers=(0.5, 0.5))


class DoubleRank(Cooccurrence, frozen=True):
    """Co-occurrence, then popularity, which adds less than 1 to a score.

    Attributes:
        k_recent: How many of an item's sessions are read. Past that, counts are scaled up.
        over: Score from the last click, or take the max or the sum over the latest clicks' items.
        last: How many clicks `max` and `sum` read.
    """

    name: ClassVar[str] = "doublerank"

    def parameters(self, index: Index, trained: Trained) -> PairParameters:
        return (
            super().parameters(index, trained)._replace(ranking=index.popularity_for(NO_DECAY)[0])
        )


class IKNN(Cooccurrence, frozen=True):
    """Item kNN: co-occurrence, damped by both items' popularity.

    Attributes:
        reg: Added to each item's sessions, so that rare items do not win by chance.
        alpha: From 0 to 1: the share of the damping that the current item has, and not the listed
            one.
        k_recent: How many of an item's sessions are read. Past that, counts are scaled up.
        over: Score from the last click, or take the max or the sum over the latest clicks' items.
        last: How many clicks `max` and `sum` read.
    """

    name: ClassVar[str] = "iknn"
    space: ClassVar[dict[str, Any]] = {
        "reg": (0.5, 500.0),
        "alpha": (0.0, 1.0),
        "over": ["last", "max", "sum"],
    }

    reg: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 20.0
    alpha: Share = 0.5

    def parameters(self, index: Index, trained: Trained) -> PairParameters:
        powers = self.alpha, 1 - self.alpha
        return super().parameters(index, trained)._replace(reg=self.reg, powers=powers, itself=True)


@scorer(PairParameters)
def _score(
    model: PairParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    query, _, top_k, accumulator = scratch
    counts, own, power = model.counts, query.size[0].own, model.powers[1]
    for number in range(query.size[0].terms):
        source = query.terms[number].item
        entry = index.items[source]
        sample, count = min(i64(entry.degree), model.k_recent), 0
        for depth in range(sample):
            posting = posting_at(index.postings, entry, depth)
            top_k.entries[u32(count)], counts.weights[u32(count)] = locate(index, posting), 1.0
            count += session_in(posting) != own
        add_events(index, counts, top_k.entries[:count], counts.weights[:count])

        scale = entry.count / sample / (entry.count + model.reg) ** model.powers[0]
        for item in counts.touched[: counts.size[0].touched]:
            if model.itself or item != source:
                damped = index.items[item].count + model.reg
                damping = 1.0 if power == 0 else np.sqrt(damped) if power == 0.5 else damped**power
                accumulate(accumulator, item, counts.scores[item] * scale / damping, model.add)
            counts.scores[item] = 0
        counts.size[0].touched = 0
    if model.ranking != NO_RANKING:
        for item in accumulator.touched[: accumulator.size[0].touched]:
            accumulator.scores[item] += index.items[item].count / (session_count(index) + 1)
    return model.ranking
