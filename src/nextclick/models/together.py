"""Bought together: the items that share orders with the current one, or with those of a cart.

Few of an item's sessions are orders, so they are listed once for each index. A list also reads the
item's latest sessions, for the orders that have come since.
"""

from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
import numpy as np

from nextclick.data.event_types import PURCHASE
from nextclick.index.index import Index
from nextclick.index.layout import (
    LOW,
    NONE,
    IndexArrays,
    click_of,
    is_known,
    item_of,
    posting_at,
    precedes,
    session_in,
    type_of,
)
from nextclick.index.order_lines import last_order_of
from nextclick.jit import Array, by_pointer, i64, inline, inner, kernel
from nextclick.models.base import Count, Model, Trained
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.filters import in_table
from nextclick.retrieval.neighbours import accumulate
from nextclick.retrieval.query import IN_CART
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, scorer
from nextclick.retrieval.scratch import Accumulator, Query, Scratch, new_accumulator

_LEAST_READS = 200  # for each item of a large cart
_SESSION_READS = 10  # reaching a session costs about as much as reading this many events


@by_pointer
class TogetherParameters(NamedTuple):
    orders: int
    reads: int
    purchases: Array  # int64, sorted: item << 32 | a session that bought it
    counts: Accumulator  # of the orders that each item shares with one source
    counted_in: Array  # uint32 by item: the last of those orders + 1, or 0


class Together(Model, frozen=True):
    """Counts the orders that hold both an item and the current one, or one of the cart.

    Attributes:
        orders: In how many sessions' orders two items must have been bought together.
        reads: About how many events a list reads, from the latest sessions back.
    """

    name: ClassVar[str] = "together"
    space: ClassVar[dict[str, Any]] = {"orders": (1, 10), "reads": (1000, 100_000)}

    orders: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 2
    reads: Count = 6000

    @property
    def list_cost(self) -> float:
        return self.reads / _SESSION_READS

    def measure_log(self, index: Index) -> Trained:
        purchases = np.empty(index.total("conversions"), np.int64)
        return {"purchases": np.unique(purchases[: _list_purchases(index.arrays, purchases)])}

    def parameters(self, index: Index, trained: Trained) -> TogetherParameters:
        counts, counted_in = new_accumulator(index, 0), np.zeros(len(index.arrays.items), np.uint32)
        return TogetherParameters(self.orders, self.reads, trained["purchases"], counts, counted_in)

    def needs(self, window: int) -> Needs:
        return Needs(1)


@kernel
def _list_purchases(index: IndexArrays, purchases: Array) -> int:
    count = 0
    for number in range(index.totals[0].sessions if len(purchases) else 0):
        session = index.sessions[number]
        for event in index.events[session.start : i64(session.start) + session.length]:
            if type_of(event) == PURCHASE:
                purchases[count] = item_of(event) << 32 | number
                count += 1
    return count


@inner
def _count_order(
    model: TogetherParameters, index: IndexArrays, number: int, source: int, before: int
) -> int:
    """Count the lines of a session's order of the source, and return the reads that it took.

    Unless `before` is NONE, the session must have met the source before that click.
    """
    start, length = i64(index.sessions[number].start), i64(index.sessions[number].length)
    first, is_bought = NONE, False
    for at in range(start, start + length):
        if item_of(index.events[at]) == source:
            first = min(first, at)
            is_bought |= type_of(index.events[at]) == PURCHASE
    if is_bought and (before == NONE or precedes(index, i64(index.click_numbers[first]), before)):
        order_start, order_end = last_order_of(index, source, start, start + length)
        for event in index.events[order_start:order_end]:
            item = item_of(event)
            if type_of(event) == PURCHASE and model.counted_in[item] != number + 1:
                model.counted_in[item] = number + 1
                accumulate(model.counts, item, 1.0, True)
    return length + _SESSION_READS


@inline
def _count_orders(
    model: TogetherParameters, index: IndexArrays, source: int, own: int, reads: int
) -> None:
    entry, left, oldest = index.items[source], reads, NONE
    for depth in range(entry.degree):
        posting = posting_at(index.postings, entry, depth)
        oldest = click_of(posting)
        if session_in(posting) != own:
            left -= _count_order(model, index, session_in(posting), source, NONE)
        if left < reads // 2:
            break
    at = np.searchsorted(model.purchases, source + 1 << 32) - 1
    while left > 0 and at >= 0 and model.purchases[at] >> 32 == source:
        if model.purchases[at] & LOW != own:
            left -= _count_order(model, index, model.purchases[at] & LOW, source, oldest)
        at -= 1


@inline
def _source_count(index: IndexArrays, query: Query, scoring: ScoringContext) -> int:
    """The cart's terms, and the current item's. An earlier item never stands in for a new one."""
    latest = item_of(scoring.clicks[-1])
    if is_known(index, latest) or not in_table(scoring.filters, latest):
        return i64(query.size[0].terms)
    in_cart = 0
    for kind in query.types[: query.size[0].steps]:
        in_cart += kind == IN_CART
    return in_cart


@scorer(TogetherParameters)
def _score(
    model: TogetherParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    query, counts = scratch.query, model.counts
    sources = _source_count(index, query, scoring)
    for term in query.terms[:sources]:
        if index.conversions[term.item, PURCHASE - 1] >= model.orders:
            reads = max(model.reads // sources, _LEAST_READS)
            _count_orders(model, index, term.item, query.size[0].own, reads)
        for item in counts.touched[: counts.size[0].touched]:
            if item != term.item and counts.scores[item] >= model.orders:
                accumulate(scratch.accumulator, item, counts.scores[item], True)
            counts.scores[item], model.counted_in[item] = 0, 0
        counts.size[0].touched = 0
    return NO_RANKING
