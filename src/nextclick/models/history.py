"""The baseline for returning visitors: their own items, then trending."""

import math
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec

from nextclick.data.event_types import PURCHASE
from nextclick.data.units import DAY
from nextclick.index.index import Index
from nextclick.index.layout import REPEAT, IndexArrays, item_of, time_of, type_of
from nextclick.index.lookup import first_cursor, next_session
from nextclick.jit import by_pointer, i64
from nextclick.models.base import Count, Model, Trained
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.neighbours import accumulate
from nextclick.retrieval.options import VIEW_GOAL
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, scorer
from nextclick.retrieval.scratch import Scratch

_LEAST_WEIGHT = 1e-30  # a score must stay above zero as a float32


@by_pointer
class HistoryParameters(NamedTuple):
    rate: float  # of decay, by microsecond
    last: int


class History(Model, frozen=True):
    """Counts the visitor's earlier sessions that hold an item, with less weight on older ones.

    With the goal purchase or revenue, it counts their purchases of it. The fill adds trending
    items, which are all that a guest gets.

    Attributes:
        half_life: The days in which a session loses half its weight.
        last: How many of the visitor's latest events are read.
    """

    name: ClassVar[str] = "history"
    space: ClassVar[dict[str, Any]] = {"half_life": (0.1, 1000.0), "last": (10, 5000)}

    half_life: Annotated[float, msgspec.Meta(ge=0.001, le=1e6)] = 90.0
    last: Count = 2000

    @property
    def list_cost(self) -> float:
        return self.last

    def parameters(self, index: Index, trained: Trained) -> HistoryParameters:
        return HistoryParameters(math.log(2) / (self.half_life * DAY), self.last)

    def needs(self, window: int) -> Needs:
        return Needs(0, always=True, lists_bought=True)


@scorer(HistoryParameters)
def _score(
    model: HistoryParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    query, _, _, accumulator = scratch
    cursor, left, newest = first_cursor(scoring.directory, True, scoring.visitor), model.last, 0
    while cursor and left > 0:
        number, cursor = next_session(scoring.directory, True, cursor)
        if number == query.size[0].own:
            continue
        session = index.sessions[number]
        end = i64(session.start) + session.length
        for at in range(end - 1, end - 1 - min(i64(session.length), left), -1):
            event, time = index.events[at], time_of(index, i64(index.click_numbers[at]))
            # Ages count from the visitor's newest event, so a long absence does not blur the order.
            newest = time if accumulator.size[0].touched == 0 else newest
            counts = event < REPEAT if scoring.goal == VIEW_GOAL else type_of(event) == PURCHASE
            if counts:
                weight = max(math.exp(model.rate * min(time - newest, 0)), _LEAST_WEIGHT)
                accumulate(accumulator, item_of(event), weight, True)
        left -= max(i64(session.length), 1)
    return NO_RANKING
