"""Sequential rules: what followed the current item, and how closely."""

from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec

from nextclick.compiled import i64, u32
from nextclick.index.index import Index
from nextclick.index.layout import LOW, REPEAT, Store, posting_at
from nextclick.intrinsics import prefetch
from nextclick.models.base import NO_BOARD, Count, Learned, Model, scorer
from nextclick.models.fill import Ask
from nextclick.models.query import current_item
from nextclick.models.scratch import Scratch
from nextclick.models.sources import credit


class RuleParameters(NamedTuple):
    steps: int
    k_recent: int


class Rules(Model, frozen=True):
    """Each time b follows a within `steps` clicks, the rule a -> b gains 1 / distance.

    Only the `k_recent` most recent sessions of the current item are read.
    """

    name: ClassVar[str] = "rules"
    space: ClassVar[dict[str, Any]] = {"steps": (1, 40), "k_recent": (100, 25_000)}

    steps: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 10
    k_recent: Count = 25_000

    def parameters(self, index: Index, learned: Learned) -> RuleParameters:
        return RuleParameters(self.steps, self.k_recent)

    def clicks_read(self, longest: int) -> int:
        return 1


@scorer(RuleParameters)
def _score(model: RuleParameters, store: Store, scratch: Scratch, ask: Ask) -> int:
    query, _, _, tally = scratch
    source = current_item(query)
    entry, visits = store.items[source], store.visits
    sample = min(i64(entry.degree), model.k_recent)
    for depth in range(sample):
        prefetch(
            store.sessions, posting_at(store.postings, entry, min(depth + 8, sample - 1)) & LOW
        )
        number = posting_at(store.postings, entry, depth) & LOW
        if number == query.size[0].own:
            continue
        start = i64(store.sessions[number].start)
        end = start + store.sessions[number].length
        for at in range(start, end - 1):
            if visits[u32(at)] & REPEAT - 1 == source:
                for distance in range(1, min(model.steps + 1, end - at)):
                    credit(tally, visits[u32(at + distance)] & REPEAT - 1, 1 / distance, True)
    return NO_BOARD
