"""Similar products, by the item table alone."""

from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec

from nextclick.catalogue.catalogue import Catalogue
from nextclick.index.index import Index
from nextclick.index.layout import LOW, IndexArrays
from nextclick.jit import Array, by_pointer, i64, inline
from nextclick.models.base import Model, Trained
from nextclick.models.content.index import prepare_content
from nextclick.models.content.search import (
    ContentSearch,
    close_profile,
    compare,
    find_alike,
    new_search,
    open_profile,
)
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.neighbours import accumulate
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, scorer
from nextclick.retrieval.scratch import Accumulator, Scratch


@by_pointer
class ContentParameters(NamedTuple):
    search: ContentSearch


class Content(Model, frozen=True):
    """Sums an item's squared TF-IDF cosines to the last 10 items, under weights of 1 / rank.

    Attributes:
        reads: The most postings that a list reads to find the items that share words.
    """

    name: ClassVar[str] = "content"
    space: ClassVar[dict[str, Any]] = {"reads": (200, 10_000)}

    reads: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)] = 600

    @property
    def list_cost(self) -> float:
        return self.reads

    def parameters(self, index: Index, trained: Trained) -> ContentParameters:
        return ContentParameters(new_search(trained, self.reads))

    def needs(self, window: int) -> Needs:
        return Needs(1, always=True)

    def prepare(
        self, index: Index, catalogue: Catalogue, numbers: Array, trained: Trained
    ) -> Trained:
        return prepare_content(catalogue, numbers)


@inline
def _add_likeness(search: ContentSearch, accumulator: Accumulator, item: int) -> None:
    likeness = compare(search, item)
    if likeness > 0:
        accumulate(accumulator, item, likeness, False)


@scorer(ContentParameters)
def _score(
    model: ContentParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    search, entries = model.search, scratch.top_k.entries
    open_profile(search, scoring.clicks)
    if len(scoring.to_rank):
        for item in scoring.to_rank:
            _add_likeness(search, scratch.accumulator, i64(item))
    else:
        for entry in entries[: find_alike(search, scoring, entries)]:
            _add_likeness(search, scratch.accumulator, entry & LOW)
    close_profile(search)
    return NO_RANKING
