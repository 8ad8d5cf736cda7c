"""The item graph of an index. It is built for the models that ask for it, and follows learning."""

import math
from typing import NamedTuple

import numpy as np

from nextclick.capacity import buckets, forest
from nextclick.capacity.graph import Edges, edge_between, new_edges
from nextclick.errors import InputError
from nextclick.index.directory import Directory, session_of
from nextclick.index.index import LONGEST_BOUND, Index
from nextclick.index.layout import NONE, REPEAT, IndexArrays, item_of
from nextclick.jit import Array, bind, by_pointer, i64, inline, inner, kernel

MAX_EDGES = 2_000_000_000


@by_pointer
class Parts(NamedTuple):
    window: int  # a session pairs each item with at most this many distinct ones before it
    cosine: bool
    edges: Edges
    trees: forest.Trees  # for no items, if unused
    levels: buckets.Levels  # likewise
    earlier: Array  # int64: a session's distinct items
    seen: Array  # uint32 by item: the last click + 1 for which it was listed


@inner
def _offer(index: IndexArrays, parts: Parts, edge: int) -> None:
    a, b = i64(parts.edges.halves[2 * edge].to), i64(parts.edges.halves[2 * edge + 1].to)
    weight = parts.edges.weights[edge]
    if len(parts.levels.runs):
        buckets.insert(parts.levels, a, b, i64(weight))
    if parts.cosine:
        weight /= math.sqrt(i64(index.items[a].degree) * i64(index.items[b].degree))
    if len(parts.trees.links):
        forest.insert(parts.trees, a, b, weight)


@inline
def _pair(index: IndexArrays, parts: Parts, item: int, count: int, offer: bool) -> None:
    for other in parts.earlier[max(count - parts.window, 0) : count]:
        edge = edge_between(parts.edges, item, other, True)
        parts.edges.weights[edge] += 1
        if offer:
            _offer(index, parts, edge)


@kernel
def _build(index: IndexArrays, parts: Parts) -> None:
    for session in index.sessions[: index.totals[0].sessions]:
        count = 0
        for event in index.events[session.start : session.start + session.length]:
            if event < REPEAT:
                _pair(index, parts, item_of(event), count, False)
                parts.earlier[count] = item_of(event)
                count += 1
    for edge in range(1, parts.edges.used[0] + 1):
        _offer(index, parts, edge)


@kernel
def _follow(
    index: IndexArrays, directory: Directory, parts: Parts, keys: Array, first: int
) -> None:
    """Pair each click from number `first` on with the items that its session had by then."""
    for key in keys:
        number = session_of(directory, key)
        if number == NONE:
            continue
        start = i64(index.sessions[number].start)
        events = range(start, start + index.sessions[number].length)
        for at in events:
            click, count = index.click_numbers[at], 0
            if click >= first:
                for other in events:
                    item = item_of(index.events[other])
                    if index.click_numbers[other] < click and parts.seen[item] != click + 1:
                        parts.seen[item], parts.earlier[count] = click + 1, item
                        count += 1
                item = item_of(index.events[at])
                if parts.seen[item] != click + 1:
                    _pair(index, parts, i64(item), count, True)


class ItemGraph:
    def __init__(self, index: Index, window: int, cosine: bool, trees: bool, levels: bool) -> None:
        arrays = index.arrays
        distinct = arrays.sessions["distinct"][: index.total("sessions")].astype(np.int64)
        reach = np.minimum(distinct - 1, window)
        pairs = int((reach * distinct - reach * (reach + 1) // 2).sum())
        pairs, items = min(pairs, index.total("items") ** 2 // 2), len(arrays.items)
        room = pairs + max(pairs // 2, 1 << 18, index.room * window) + window
        if room > MAX_EDGES:
            raise InputError(f"the item graph could pass {MAX_EDGES:,} edges; lower `window`")
        # An item's heaviest edge is at most its clicks, and its cells double as they move.
        cells = 4 * len(arrays.time_lows) * levels
        self.parts = Parts(
            window,
            cosine,
            new_edges(items, room),
            forest.new_trees(items * trees),
            buckets.new_levels(items * levels, cells),
            np.zeros(LONGEST_BOUND, np.int64),
            np.zeros(items, np.uint32),
        )
        self._arrays = arrays, index.directory, self.parts
        _build(arrays, self.parts)

    def compile(self) -> None:
        bind(_follow, *self._arrays, np.empty(0, np.int64), 0)

    def room(self) -> int:
        edges = self.parts.edges
        return int(len(edges.weights) - 1 - edges.used[0]) // self.parts.window

    def follow(self, keys: Array, first: int) -> None:
        _follow(*self._arrays, np.unique(keys) if len(keys) > 1 else keys, first)


def item_graph(index: Index, window: int, cosine: bool, trees: bool, levels: bool) -> Parts:
    settings = window, cosine, trees, levels
    graph = index.derived.get(settings)
    if not isinstance(graph, ItemGraph):
        graph = index.derived[settings] = ItemGraph(index, *settings)
    return graph.parts
