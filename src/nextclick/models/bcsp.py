"""The slides' bi-criterion baseline, in our reading: the best capacity / hops of any path."""

from typing import ClassVar, NamedTuple

import numpy as np

from nextclick.capacity.graph import Edges
from nextclick.index.index import Index
from nextclick.index.layout import IndexArrays
from nextclick.jit import Array, by_pointer, i64, inline, record, u32
from nextclick.jit.intrinsics import bits_float, float_bits, prefetch
from nextclick.models.base import ItemToItem, Trained
from nextclick.models.capacity import Window
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.item_graph import item_graph
from nextclick.retrieval.neighbours import accumulate
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, counts_towards_list, scorer
from nextclick.retrieval.scratch import Scratch
from nextclick.retrieval.top_k import partition

FRONTIER = record(half=np.int64, width=np.float64)  # an item's next half-edge, and its width


@by_pointer
class BcspParameters(NamedTuple):
    add: bool
    edges: Edges
    widths: Array  # float64 by item: the widest path found so far
    ratios: Array  # float64 by item
    rounds: Array  # int64 by item: the last round that widened it
    frontier: Array  # FRONTIER
    met: Array  # uint32 items
    widened: Array  # uint32: the items that this round has widened


class BCSP(ItemToItem, frozen=True):
    """Of the paths that no other beats on both capacity and hops, the best capacity / hops.

    Attributes:
        window: A session pairs each item with at most this many distinct items before it.
        over: Score from the last click, or take the max or the sum over the latest clicks' items.
        last: How many clicks `max` and `sum` read.
    """

    name: ClassVar[str] = "bcsp"

    window: Window = 100

    def parameters(self, index: Index, trained: Trained) -> BcspParameters:
        items, graph = len(index.arrays.items), item_graph(index, self.window, False, False, False)
        widths, ratios = np.zeros((2, items))
        return BcspParameters(
            self.over == "sum",
            graph.edges,
            widths,
            ratios,
            np.zeros(items, np.int64),
            np.zeros(items, FRONTIER),
            np.zeros(items + 1, np.uint32),
            np.zeros(items + 1, np.uint32),
        )

    def needs(self, window: int) -> Needs:
        return super().needs(window)._replace(stops_early=self.over != "sum")


@inline
def _least_listed(
    model: BcspParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext, met: Array
) -> float:
    """Just below the ratio that an item needs to be among the wanted ones, or 0 if any will do."""
    query, _, top_k, _ = scratch
    count = 0
    for item in met:
        top_k.entries[count] = float_bits(np.float32(model.ratios[item])) << 32
        count += counts_towards_list(index, query, scoring, item)
    if count < scoring.wanted:
        return 0.0
    partition(top_k, 0, count, scoring.wanted)
    least = top_k.entries[0]
    for entry in top_k.entries[: scoring.wanted]:
        least = min(least, entry)
    return float(bits_float(u32(least >> 32)) * (1 - 1e-6))


@inline
def _widen(
    model: BcspParameters, size: int, count: int, hops: int, least: float
) -> tuple[int, int]:
    """Extend the frontier's paths by one hop. Returns how many items are met, and were widened.

    The frontier's lists of edges take turns, so that many loads from memory are under way at once.
    """
    edges, widths, frontier, changed = model.edges, model.widths, model.frontier, 0
    while size:
        left = 0
        for at in range(size):
            half, so_far = frontier[at].half, frontier[at].width
            item, following = edges.halves[half].to, i64(edges.halves[half].next)
            prefetch(edges.halves, following)
            prefetch(edges.weights, following >> 1)
            width = min(so_far, edges.weights[half >> 1])
            if width >= least and width > widths[item]:
                model.met[count], model.widened[changed] = item, item
                count += widths[item] == 0
                changed += model.rounds[item] != hops
                widths[item], model.rounds[item] = width, hops
            frontier[left].half, frontier[left].width = following, so_far
            left += following != 0
        size = left
    return count, changed


@inline
def _search(
    model: BcspParameters,
    index: IndexArrays,
    scratch: Scratch,
    scoring: ScoringContext,
    source: int,
) -> int:
    """Round h finds the widest paths of h hops. Returns how many items it met.

    A path only narrows as it grows, so one that is too narrow to reach the list is dropped.
    """
    widths, ratios, frontier = model.widths, model.ratios, model.frontier
    model.met[0], model.widened[0], widths[source] = source, source, np.inf
    count, changed, hops, least = 1, 1, 0, 0.0
    while changed:
        hops, size = hops + 1, 0
        for item in model.widened[:changed]:
            frontier[size].half, frontier[size].width = model.edges.heads[item], widths[item]
            size += widths[item] >= least * hops and frontier[size].half != 0
        count, changed = _widen(model, size, count, hops, least * hops)
        for item in model.widened[:changed]:
            ratios[item] = max(ratios[item], widths[item] / hops)
        if changed and not model.add:
            least = _least_listed(model, index, scratch, scoring, model.met[1:count])
    return count


@scorer(BcspParameters)
def _score(
    model: BcspParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    query, _, _, accumulator = scratch
    for number in range(query.size[0].terms):
        count = _search(model, index, scratch, scoring, query.terms[number].item)
        for item in model.met[:count]:
            if model.ratios[item] and index.items[item].degree:
                accumulate(accumulator, item, model.ratios[item], model.add)
            model.widths[item] = model.ratios[item] = model.rounds[item] = 0
    return NO_RANKING
