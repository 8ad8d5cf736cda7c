"""Maximum-capacity propagation, for logs where most pairs of items have never met."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import msgspec
import numpy as np

from nextclick.capacity import buckets
from nextclick.capacity.forest import start_walk, walk_on
from nextclick.capacity.frontier import new_frontier
from nextclick.errors import InputError
from nextclick.index.index import Index
from nextclick.index.layout import IndexArrays
from nextclick.jit import Array, by_pointer, inline, u32
from nextclick.jit.intrinsics import bits_float, float_bits
from nextclick.models.base import Count, ItemToItem, Trained
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.item_graph import Parts, item_graph
from nextclick.retrieval.neighbours import accumulate
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, counts_towards_list, scorer
from nextclick.retrieval.scratch import Scratch

Window = Annotated[int, msgspec.Meta(ge=1, le=3000)]
_PER_HOP = 2.0**-22  # the share of a score that a hop takes: just enough to break a tie


@by_pointer
class CapacityParameters(NamedTuple):
    hops: bool
    add: bool
    k_visit: int
    graph: Parts
    frontier: Array
    widths: Array  # float64


class Capacity(ItemToItem, frozen=True):
    """Ranks items by their widest path in the item graph, then by fewer hops in its forest.

    Attributes:
        weights: An edge's weight: the sessions that hold both items, or their cosine.
        structure: What holds the capacities. buckets need `count` weights.
        hops: Whether fewer hops break ties.
        window: A session pairs each item with at most this many distinct items before it.
        k_visit: A tie ends after each this many items of a walk, so that the walk can stop there.
            With `sum`, a walk meets this many items that may be listed.
        over: Score from the last click, or take the max or the sum over the latest clicks' items.
        last: How many clicks `max` and `sum` read.
    """

    name: ClassVar[str] = "capacity"
    space: ClassVar[dict[str, Any]] = {
        "weights": ["count", "cosine"],
        "over": ["last", "max", "sum"],
    }

    weights: Literal["count", "cosine"] = "count"
    structure: Literal["forest", "buckets"] = "forest"
    hops: bool = True
    window: Window = 100
    k_visit: Count = 1000

    def __post_init__(self) -> None:
        if self.structure == "buckets" and self.weights == "cosine":
            raise InputError("buckets take whole weights; use structure=forest with weights=cosine")

    def fixed_keys(self) -> list[str]:
        return ["weights"] * (self.structure == "buckets")

    def parameters(self, index: Index, trained: Trained) -> CapacityParameters:
        by_levels, items = self.structure == "buckets", len(index.arrays.items)
        graph = item_graph(
            index, self.window, self.weights == "cosine", self.hops or not by_levels, by_levels
        )
        return CapacityParameters(
            self.hops, self.over == "sum", self.k_visit, graph, new_frontier(items), np.zeros(items)
        )

    def needs(self, window: int) -> Needs:
        return super().needs(window)._replace(stops_early=self.over != "sum")


@inline
def _below(score: float) -> float:
    return float(bits_float(u32(float_bits(np.float32(score)) - 1)))


@inline
def _walk(
    model: CapacityParameters,
    index: IndexArrays,
    scratch: Scratch,
    scoring: ScoringContext,
    source: int,
    wanted: int,
) -> None:
    query, _, _, accumulator = scratch
    trees, levels = model.graph.trees, model.graph.levels
    size, met, found = start_walk(trees, model.frontier, source), 0, 0
    block, score = (np.inf, 0, 0), np.inf
    while size > 0:
        size, capacity, hops, item = walk_on(trees, model.frontier, size)
        if len(levels.runs):  # buckets give the capacity, and only a forest has hops
            capacity = buckets.capacity_between(levels, source, item)
        tie = capacity, hops * model.hops, met // model.k_visit
        if tie != block:
            if found >= wanted:
                break
            block, exact = tie, np.float32(capacity * (1 - _PER_HOP * min(tie[1], 1000)))
            score = min(float(exact), _below(score))
        if index.items[item].degree:  # a forgotten item stays in the forest until it is rebuilt
            accumulate(accumulator, item, score, model.add)
        met, found = met + 1, found + counts_towards_list(index, query, scoring, item)


@inline
def _list_levels(
    model: CapacityParameters,
    index: IndexArrays,
    scratch: Scratch,
    scoring: ScoringContext,
    source: int,
    wanted: int,
) -> None:
    """As `_walk`, with buckets alone."""
    query, _, top_k, accumulator = scratch
    least, step, widths = wanted + query.size[0].terms, model.k_visit, model.widths
    while True:
        room = top_k.entries[: (least + step - 1) // step * step]
        count, found = buckets.widest(model.graph.levels, source, least, room, widths), 0
        for item in room[:count]:
            found += counts_towards_list(index, query, scoring, item)
        if found >= wanted or count < least:
            break
        least *= 4  # filters took too many
    score = np.inf
    for at in range(count):
        if at % step == 0 or widths[at] != widths[at - 1]:
            score = min(widths[at], _below(score))
        if index.items[room[at]].degree:
            accumulate(accumulator, room[at], score, model.add)


@scorer(CapacityParameters)
def _score(
    model: CapacityParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    query = scratch.query
    wanted = model.k_visit if model.add else scoring.wanted  # a sum must not depend on `n`
    for number in range(query.size[0].terms):
        source = query.terms[number].item
        if len(model.graph.trees.links):
            _walk(model, index, scratch, scoring, source, wanted)
        else:
            _list_levels(model, index, scratch, scoring, source, wanted)
    return NO_RANKING
