"""Recently viewed: what this session and this visitor opened, the latest first."""

from typing import ClassVar, NamedTuple

from nextclick.data.event_types import VIEW
from nextclick.index.directory import link_at
from nextclick.index.index import Index
from nextclick.index.layout import IndexArrays, item_of, type_of
from nextclick.index.lookup import first_cursor, next_session
from nextclick.jit import by_pointer, i64, inline
from nextclick.models.base import Count, Model, Trained
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.filters import Filters, exists
from nextclick.retrieval.neighbours import accumulate
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, scorer
from nextclick.retrieval.scratch import Accumulator, Scratch


@by_pointer
class RecentParameters(NamedTuple):
    last: int


class Recent(Model, frozen=True):
    """The viewed items of the session and then of the visitor's history, scored 1 / place.

    Its lists are never filled.

    Attributes:
        last: How many of the visitor's latest events are read.
    """

    name: ClassVar[str] = "recent"
    takes_fill: ClassVar[bool] = False

    last: Count = 500

    @property
    def list_cost(self) -> float:
        return self.last

    def parameters(self, index: Index, trained: Trained) -> RecentParameters:
        return RecentParameters(self.last)

    def needs(self, window: int) -> Needs:
        return Needs(0, always=True, lists_bought=True)


@inline
def _add_view(index: IndexArrays, filters: Filters, accumulator: Accumulator, event: int) -> None:
    item = item_of(event)
    if type_of(event) == VIEW and exists(index, filters, item) and accumulator.scores[item] == 0:
        accumulate(accumulator, item, 1 / (accumulator.size[0].touched + 1), False)


@scorer(RecentParameters)
def _score(
    model: RecentParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    directory, accumulator = scoring.directory, scratch.accumulator
    for at in range(len(scoring.clicks) - 1, -1, -1):
        _add_view(index, scoring.filters, accumulator, scoring.clicks[at])
    cursor, left = first_cursor(directory, True, scoring.visitor), model.last
    while cursor and left > 0:
        link = cursor
        number, cursor = next_session(directory, True, cursor)
        length = i64(index.sessions[number].length)
        last = i64(index.sessions[number].start) + length - 1
        for at in range(last, last - min(length, left), -1):
            # Of a session that people shared, a visitor sees only their own views.
            if link_at(directory.visitors, number, i64(index.click_numbers[at])) == link:
                _add_view(index, scoring.filters, accumulator, index.events[at])
        left -= max(length, 1)
    return NO_RANKING
