"""Maximum-capacity propagation, for logs where most pairs of items have never met."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import msgspec
import numpy as np

from nextclick.capacity import buckets
from nextclick.capacity.forest import start_walk, walk_on
from nextclick.capacity.frontier import new_frontier
from nextclick.compiled import Array, inline, u32
from nextclick.errors import InputError
from nextclick.index.index import Index
from nextclick.index.layout import Store
from nextclick.intrinsics import bits_float, float_bits
from nextclick.models.base import NO_BOARD, Count, Learned, scorer
from nextclick.models.fill import Ask, passes
from nextclick.models.item_graph import Parts, item_graph
from nextclick.models.scratch import Query, Scratch
from nextclick.models.sources import FromItems, credit

Window = Annotated[int, msgspec.Meta(ge=1, le=3000)]
_PER_HOP = 2.0**-22  # the share of a score that a hop takes: just enough to break a tie


class CapacityParameters(NamedTuple):
    hops: bool
    add: bool
    k_visit: int
    graph: Parts
    frontier: Array
    widths: Array  # float64


class Capacity(FromItems, frozen=True):
    """Ranks items by their widest path in the item graph, then by fewer hops in its forest.

    A walk stops once the list is settled, or `k_visit` items after it is full.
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

    def parameters(self, index: Index, learned: Learned) -> CapacityParameters:
        by_levels, items = self.structure == "buckets", len(index.store.items)
        graph = item_graph(
            index, self.window, self.weights == "cosine", self.hops or not by_levels, by_levels
        )
        return CapacityParameters(
            self.hops, self.over == "sum", self.k_visit, graph, new_frontier(items), np.zeros(items)
        )


@inline
def counts_towards_list(store: Store, query: Query, ask: Ask, item: int) -> bool:
    listable = store.items[item].degree > 0 and passes(ask.filters, ask.marks, item)
    return bool(listable and query.term_of[item] == 0)


@inline
def _walk(
    model: CapacityParameters, store: Store, scratch: Scratch, ask: Ask, source: int, wanted: int
) -> None:
    query, _, _, tally = scratch
    trees, levels = model.graph.trees, model.graph.levels
    size, found = start_walk(trees, model.frontier, source), 0
    block, score = (np.inf, 0), np.float32(np.inf)
    while size and found < wanted + model.k_visit:
        size, capacity, hops, item = walk_on(trees, model.frontier, size)
        if len(levels.runs):  # buckets give the capacity, and only a forest has hops
            capacity = buckets.capacity_between(levels, source, item)
        if (capacity, hops * model.hops) != block:
            if found >= wanted and not model.add:
                break
            block = capacity, hops * model.hops
            below = bits_float(u32(float_bits(score) - 1))
            score = min(np.float32(capacity * (1 - _PER_HOP * min(block[1], 1000))), below)
        if store.items[item].degree:  # a forgotten item stays in the forest until it is rebuilt
            credit(tally, item, float(score), model.add)
        found += counts_towards_list(store, query, ask, item)


@scorer(CapacityParameters)
def _score(model: CapacityParameters, store: Store, scratch: Scratch, ask: Ask) -> int:
    query, _, picker, tally = scratch
    for number in range(query.size[0].terms):
        source = query.terms[number].item
        if len(model.graph.trees.links):
            _walk(model, store, scratch, ask, source, ask.wanted)
            continue
        least = ask.wanted + query.size[0].terms + model.k_visit * model.add
        while True:
            room = picker.entries[: least + model.k_visit]
            count, found = buckets.widest(model.graph.levels, source, least, room, model.widths), 0
            for item in room[:count]:
                found += counts_towards_list(store, query, ask, item)
            if found >= ask.wanted or count < least:
                break
            least *= 4  # filters took too many
        for at in range(count):
            if store.items[room[at]].degree:
                credit(tally, room[at], model.widths[at], model.add)
    return NO_BOARD
