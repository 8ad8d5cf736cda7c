"""The same list for every session: the items in the most sessions or sales, ever or lately."""

from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec

from nextclick.data.units import HOUR
from nextclick.index.index import Index
from nextclick.index.layout import IndexArrays
from nextclick.index.popularity import NO_DECAY
from nextclick.jit import by_pointer
from nextclick.models.base import Model, Trained
from nextclick.retrieval.engine import FILL_HALF_LIFE, Needs
from nextclick.retrieval.fill import for_goal
from nextclick.retrieval.scoring import ScoringContext, scorer
from nextclick.retrieval.scratch import Scratch


@by_pointer
class PopularParameters(NamedTuple):
    ranking: int


def _parameters(index: Index, half_life: int) -> PopularParameters:
    (ranking,) = index.popularity_for(half_life)
    index.popularity_for(half_life, by_sales=True)
    return PopularParameters(ranking)


class Popular(Model, frozen=True):
    """Counts the sessions that hold an item, or its purchases if the goal is not views."""

    name: ClassVar[str] = "popular"

    @property
    def list_cost(self) -> float:
        return 0

    def parameters(self, index: Index, trained: Trained) -> PopularParameters:
        return _parameters(index, NO_DECAY)

    def needs(self, window: int) -> Needs:
        return Needs(0, always=True, stops_early=True)


class Trending(Popular, frozen=True):
    """Counts as `popular` does, with less weight on older sessions or purchases.

    Attributes:
        half_life: The hours in which a session loses half its weight.
    """

    name: ClassVar[str] = "trending"
    space: ClassVar[dict[str, Any]] = {"half_life": (0.05, 1000.0)}

    half_life: Annotated[float, msgspec.Meta(ge=0.001, le=1e6)] = FILL_HALF_LIFE / HOUR

    def parameters(self, index: Index, trained: Trained) -> PopularParameters:
        return _parameters(index, round(self.half_life * HOUR))


@scorer(PopularParameters)
def _score(
    model: PopularParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    return for_goal(scoring, model.ranking)
