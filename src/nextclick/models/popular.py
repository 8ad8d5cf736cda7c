"""The same list for every session: the items in the most sessions, ever or lately."""

from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec

from nextclick.compiled import i64
from nextclick.data.units import HOUR
from nextclick.index.boards import NO_DECAY
from nextclick.index.index import Index
from nextclick.index.layout import Store
from nextclick.models.base import Learned, Model, scorer
from nextclick.models.fill import Ask
from nextclick.models.scratch import Scratch


class PopularParameters(NamedTuple):
    board: int


class Popular(Model, frozen=True):
    """Counts the sessions that hold an item."""

    name: ClassVar[str] = "popular"

    def parameters(self, index: Index, learned: Learned) -> PopularParameters:
        return PopularParameters(*index.boards_for(NO_DECAY))

    def clicks_read(self, longest: int) -> int:
        return 0


class Trending(Popular, frozen=True):
    """Counts the sessions that hold an item; each loses half its weight in `half_life` hours."""

    name: ClassVar[str] = "trending"
    space: ClassVar[dict[str, Any]] = {"half_life": (0.05, 1000.0)}

    half_life: Annotated[float, msgspec.Meta(ge=0.001, le=1e6)] = 6.0

    def parameters(self, index: Index, learned: Learned) -> PopularParameters:
        return PopularParameters(*index.boards_for(round(self.half_life * HOUR)))


@scorer(PopularParameters)
def _score(model: PopularParameters, store: Store, scratch: Scratch, ask: Ask) -> int:
    return i64(model.board)
