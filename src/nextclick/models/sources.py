"""For item-to-item models: which of the session's items to start from, and how scores combine."""

from typing import Annotated, Any, ClassVar, Literal

import msgspec

from nextclick.compiled import i64, inline
from nextclick.models.base import Model
from nextclick.models.scratch import Tally


class FromItems(Model, frozen=True):
    """Scores from the last click, or the maximum or sum over the `last` clicks' items."""

    space: ClassVar[dict[str, Any]] = {"over": ["last", "max", "sum"]}

    over: Literal["last", "max", "sum"] = "last"
    last: Annotated[int, msgspec.Meta(ge=1, le=3000)] = 10

    def clicks_read(self, longest: int) -> int:
        return 1 if self.over == "last" else self.last


@inline
def credit(tally: Tally, item: int, score: float, add: bool) -> None:
    """`score` must be above zero."""
    before = tally.scores[item]
    tally.touched[tally.size[0].touched] = item
    tally.size[0].touched += i64(before == 0)
    tally.scores[item] = before + score if add else max(before, score)
