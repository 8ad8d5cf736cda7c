"""The item graph of an index. It is built for the models that ask for it, and follows learning."""

import math
from typing import NamedTuple

import numpy as np

from nextclick.capacity import buckets, forest
from nextclick.capacity.graph import Edges, edge_between, new_edges
from nextclick.compiled import Array, bind, i64, inline, kernel, step
from nextclick.errors import InputError
from nextclick.index.ids import session_of
from nextclick.index.index import LONGEST_BOUND, Index
from nextclick.index.layout import NONE, REPEAT, Directory, Store

MAX_EDGES = 2_000_000_000


class Parts(NamedTuple):
    window: int  # a session pairs each item with at most this many distinct ones before it
    cosine: bool
    edges: Edges
    trees: forest.Trees  # for no items, if unused
    levels: buckets.Levels  # likewise
    earlier: Array  # int64: a session's distinct items
    seen: Array  # uint32 by item: the last click + 1 for which it was listed


@step
def _offer(store: Store, parts: Parts, edge: int) -> None:
    a, b = i64(parts.edges.halves[2 * edge].to), i64(parts.edges.halves[2 * edge + 1].to)
    weight = parts.edges.weights[edge]
    if len(parts.levels.runs):
        buckets.insert(parts.levels, a, b, i64(weight))
    if parts.cosine:
        weight /= math.sqrt(i64(store.items[a].degree) * i64(store.items[b].degree))
    if len(parts.trees.links):
        forest.insert(parts.trees, a, b, weight)


@inline
def _pair(store: Store, parts: Parts, item: int, count: int, offer: bool) -> None:
    for other in parts.earlier[max(count - parts.window, 0) : count]:
        edge = edge_between(parts.edges, item, other, True)
        parts.edges.weights[edge] += 1
        if offer:
            _offer(store, parts, edge)


@kernel
def _build(store: Store, parts: Parts) -> None:
    for session in store.sessions[: store.totals[0].sessions]:
        count = 0
        for item in store.visits[session.start : session.start + session.length]:
            if item < REPEAT:
                _pair(store, parts, i64(item), count, False)
                parts.earlier[count] = item
                count += 1
    for edge in range(1, parts.edges.used[0] + 1):
        _offer(store, parts, edge)


@kernel
def _follow(store: Store, directory: Directory, parts: Parts, keys: Array, first: int) -> None:
    """Pair each click from number `first` on with the items that its session had by then."""
    for key in keys:
        number = session_of(directory, key)
        if number == NONE:
            continue
        start = i64(store.sessions[number].start)
        visits = range(start, start + store.sessions[number].length)
        for at in visits:
            click, count = store.visit_clicks[at], 0
            if click >= first:
                for other in visits:
                    item = store.visits[other] & REPEAT - 1
                    if store.visit_clicks[other] < click and parts.seen[item] != click + 1:
                        parts.seen[item], parts.earlier[count] = click + 1, item
                        count += 1
                item = store.visits[at] & REPEAT - 1
                if parts.seen[item] != click + 1:
                    _pair(store, parts, i64(item), count, True)


class ItemGraph:
    def __init__(self, index: Index, window: int, cosine: bool, trees: bool, levels: bool) -> None:
        store = index.store
        distinct = store.sessions["distinct"][: index.total("sessions")].astype(np.int64)
        reach = np.minimum(distinct - 1, window)
        pairs = int((reach * distinct - reach * (reach + 1) // 2).sum())
        pairs, items = min(pairs, index.total("items") ** 2 // 2), len(store.items)
        room = pairs + max(pairs // 2, 1 << 18, index.room * window) + window
        if room > MAX_EDGES:
            raise InputError(f"the item graph could pass {MAX_EDGES:,} edges; lower `window`")
        # An item's heaviest edge is at most its clicks, and its cells double as they move.
        cells = 4 * len(store.time_lows) * levels
        self.parts = Parts(
            window,
            cosine,
            new_edges(items, room),
            forest.new_trees(items * trees),
            buckets.new_levels(items * levels, cells),
            np.zeros(LONGEST_BOUND, np.int64),
            np.zeros(items, np.uint32),
        )
        self._arrays = store, index.directory, self.parts
        _build(store, self.parts)

    def compile(self) -> None:
        bind(_follow, *self._arrays, np.empty(0, np.int64), 0)

    def room(self) -> int:
        edges = self.parts.edges
        return int(len(edges.weights) - 1 - edges.used[0]) // self.parts.window

    def follow(self, keys: Array, first: int) -> None:
        _follow(*self._arrays, np.unique(keys) if len(keys) > 1 else keys, first)


def item_graph(index: Index, window: int, cosine: bool, trees: bool, levels: bool) -> Parts:
    settings = window, cosine, trees, levels
    graph = index.followers.get(settings)
    if not isinstance(graph, ItemGraph):
        graph = index.followers[settings] = ItemGraph(index, *settings)
    return graph.parts
