"""New arrivals: items by their `published` date, or else by when they first appeared."""

from typing import ClassVar, NamedTuple

import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.index.index import Index
from nextclick.index.layout import IndexArrays, click_of, posting_at, time_of
from nextclick.jit import Array, by_pointer, i64, inline, kernel
from nextclick.models.base import Model, Trained
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.fill import MAX_UNRELATED
from nextclick.retrieval.filters import exists, passes, relates
from nextclick.retrieval.neighbours import accumulate
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, scorer
from nextclick.retrieval.scratch import Scratch

MOST_SCORED = 5000  # where caps admit no more, a list must not read every item
_NOT_YET = np.iinfo(np.int64).max


@by_pointer
class NewestParameters(NamedTuple):
    order: Array  # uint32 items, the oldest first
    positions: Array  # uint32 by item: where it is in that order


class Newest(Model, frozen=True):
    """Orders items by their `published` date, or else by their first event. Scores 1 / place."""

    name: ClassVar[str] = "newest"
    reads_dates: ClassVar[bool] = True

    @property
    def list_cost(self) -> float:
        return 0

    def prepare(
        self, index: Index, catalogue: Catalogue, numbers: Array, trained: Trained
    ) -> Trained:
        times = np.full(index.total("items"), _NOT_YET)
        _note_first_events(index.arrays, times)
        # New rows join the table at its end, so a row is at least as old as any that follows it.
        by_row = times[numbers]
        at_latest = np.minimum.accumulate(by_row[::-1])[::-1]
        times[numbers] = np.where(by_row == _NOT_YET, at_latest, by_row)
        published = catalogue.published()[: len(numbers)]
        is_dated = ~np.isnan(published)
        times[numbers[is_dated]] = published[is_dated]

        rows = np.full(len(times), -1)
        rows[numbers] = np.arange(len(numbers))
        order = np.lexsort((rows, times)).astype(np.uint32)
        positions = np.empty_like(order)
        positions[order] = np.arange(len(order))
        return {"order": order, "positions": positions}

    def parameters(self, index: Index, trained: Trained) -> NewestParameters:
        return NewestParameters(trained["order"], trained["positions"])

    def needs(self, window: int) -> Needs:
        return Needs(0, always=True, stops_early=True)


@kernel
def _note_first_events(index: IndexArrays, times: Array) -> None:
    for item in range(len(times)):
        entry = index.items[item]
        if entry.degree:
            first = posting_at(index.postings, entry, i64(entry.degree) - 1)
            times[item] = time_of(index, click_of(first))


@inline
def _renumbered(numbers: Array, number: int) -> int:
    """An item that came after the order was made follows it, at its own number."""
    return i64(numbers[number]) if number < len(numbers) else i64(number)


@scorer(NewestParameters)
def _score(
    model: NewestParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    filters, accumulator, known = scoring.filters, scratch.accumulator, index.totals[0].items
    if filters.restricted:
        for item in filters.only:
            if exists(index, filters, i64(item)):
                place = known - _renumbered(model.positions, i64(item))
                accumulate(accumulator, item, 1 / place, False)
        return NO_RANKING
    wanted, unrelated = min(scoring.wanted + 1, MOST_SCORED), 0  # one may be the current item
    for place in range(1, known + 1):
        newer = _renumbered(model.order, known - place)
        if passes(filters, scoring.marks, newer) and exists(index, filters, newer):
            accumulate(accumulator, newer, 1 / place, False)
        if filters.same | filters.different:
            unrelated = 0 if relates(filters, scoring.marks, newer) else unrelated + 1
        if accumulator.size[0].touched == wanted or unrelated == MAX_UNRELATED:
            break
    return NO_RANKING
