"""Sequential rules: what followed the current item, and how closely."""

from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec

from nextclick.index.index import Index
from nextclick.index.layout import (
    IndexArrays,
    item_of,
    posting_at,
    session_in,
)
from nextclick.jit import by_pointer, i64, inline, u32
from nextclick.jit.intrinsics import prefetch
from nextclick.models.base import Count, Model, Trained
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.neighbours import accumulate
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, scorer
from nextclick.retrieval.scratch import Scratch


@by_pointer
class RuleParameters(NamedTuple):
    steps: int
    k_recent: int


class Rules(Model, frozen=True):
    """Sequential rules: each time b follows a, the rule a -> b gains 1 / distance.

    Attributes:
        steps: The furthest that b may follow a, in clicks.
        k_recent: How many recent sessions of the current item are read.
    """

    name: ClassVar[str] = "rules"
    space: ClassVar[dict[str, Any]] = {"steps": (1, 40), "k_recent": (100, 25_000)}

    steps: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 10
    k_recent: Count = 25_000

    def parameters(self, index: Index, trained: Trained) -> RuleParameters:
        return RuleParameters(self.steps, self.k_recent)

    def needs(self, window: int) -> Needs:
        return Needs(1)


@inline
def _follow(model: RuleParameters, index: IndexArrays, scratch: Scratch, source: int) -> None:
    query, _, _, accumulator = scratch
    entry, events = index.items[source], index.events
    sample = min(i64(entry.degree), model.k_recent)
    for depth in range(sample):
        ahead = posting_at(index.postings, entry, min(depth + 8, sample - 1))
        prefetch(index.sessions, session_in(ahead))
        number = session_in(posting_at(index.postings, entry, depth))
        if number == query.size[0].own:
            continue
        start = i64(index.sessions[number].start)
        end = start + index.sessions[number].length
        for at in range(start, end - 1):
            if item_of(events[u32(at)]) == source:
                for distance in range(1, min(model.steps + 1, end - at)):
                    accumulate(accumulator, item_of(events[u32(at + distance)]), 1 / distance, True)


@scorer(RuleParameters)
def _score(
    model: RuleParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    for term in scratch.query.terms[: scratch.query.size[0].terms]:  # the current item, and a cart
        _follow(model, index, scratch, term.item)
    return NO_RANKING
