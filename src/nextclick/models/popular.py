"""The same list for every session: the items in the most sessions, ever or lately."""

from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec

from nextclick.data.units import HOUR
from nextclick.index.index import Index
from nextclick.index.layout import IndexArrays
from nextclick.index.popularity import NO_DECAY
from nextclick.jit import i64
from nextclick.models.base import Model, Trained
from nextclick.retrieval.engine import FILL_HALF_LIFE, Needs
from nextclick.retrieval.scoring import ScoringContext, scorer
from nextclick.retrieval.scratch import Scratch


class PopularParameters(NamedTuple):
    ranking: int


class Popular(Model, frozen=True):
    """Counts the sessions that hold an item."""

    name: ClassVar[str] = "popular"

    @property
    def list_cost(self) -> float:
        return 0

    def parameters(self, index: Index, trained: Trained) -> PopularParameters:
        return PopularParameters(*index.popularity_for(NO_DECAY))

    def needs(self, window: int) -> Needs:
        return Needs(0, always=True, stops_early=True)


class Trending(Popular, frozen=True):
    """Counts the sessions that hold an item, with less weight on older ones.

    Attributes:
        half_life: The hours in which a session loses half its weight.
    """

    name: ClassVar[str] = "trending"
    space: ClassVar[dict[str, Any]] = {"half_life": (0.05, 1000.0)}

    half_life: Annotated[float, msgspec.Meta(ge=0.001, le=1e6)] = FILL_HALF_LIFE / HOUR

    def parameters(self, index: Index, trained: Trained) -> PopularParameters:
        return PopularParameters(*index.popularity_for(round(self.half_life * HOUR)))


@scorer(PopularParameters)
def _score(
    model: PopularParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    return i64(model.ranking)
