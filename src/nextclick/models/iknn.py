"""Item kNN: items that share sessions with the current one."""

from typing import Annotated, ClassVar, NamedTuple

import msgspec

from nextclick.compiled import i64, u32
from nextclick.index.index import Index
from nextclick.index.layout import LOW, Store, posting_at
from nextclick.models.base import NO_BOARD, Count, Learned, Model, Share, scorer
from nextclick.models.fill import Ask
from nextclick.models.neighbours import add_sessions
from nextclick.models.query import current_item
from nextclick.models.scratch import Scratch


class Parameters(NamedTuple):
    reg: float
    alpha: float
    k_recent: int


class IKNN(Model, frozen=True):
    """Co-occurrence with the last click, damped by both items' popularity.

    For an item in more than `k_recent` sessions, the counts are scaled up from the most recent
    `k_recent`, which keeps the cost of a query bounded.
    """

    name: ClassVar[str] = "iknn"

    reg: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 20.0
    alpha: Share = 0.5
    k_recent: Count = 25_000

    def parameters(self, index: Index, learned: Learned) -> Parameters:
        return Parameters(self.reg, self.alpha, self.k_recent)

    def window(self, longest: int) -> int:
        return 1

    def reach(self, window: int) -> int:
        return self.k_recent


@scorer(Parameters)
def _score(model: Parameters, store: Store, scratch: Scratch, ask: Ask) -> int:
    query, _, picker, tally = scratch
    current, own = store.items[current_item(query)], query.size[0].own
    sample, count = min(i64(current.degree), model.k_recent), 0
    for depth in range(sample):
        posting = posting_at(store.postings, current, depth)
        picker.entries[u32(count)], tally.weights[u32(count)] = posting, 1.0
        count += posting & LOW != own
    add_sessions(store, tally, picker.entries[:count], tally.weights[:count])

    scale = current.degree / sample / (current.degree + model.reg) ** model.alpha
    for item in tally.touched[: tally.size[0].touched]:
        damped = store.items[item].degree + model.reg
        tally.scores[item] *= scale / (
            damped**0.5 if model.alpha == 0.5 else damped ** (1 - model.alpha)
        )
    return NO_BOARD
