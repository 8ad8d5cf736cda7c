"""All edges with their weights, and the searches that need them all."""

from typing import NamedTuple

import numpy as np

from nextclick.capacity.frontier import pop, push
from nextclick.jit import Array, by_pointer, i64, inline, kernel, record, u64
from nextclick.jit.hash_table import GOLDEN, probe_by

HALF = record(to=np.uint32, next=np.uint32)


@by_pointer
class Edges(NamedTuple):
    used: Array  # one int64
    table: Array  # uint32: an open-addressed table of edges
    heads: Array  # uint32 by item: its first half-edge, or 0
    halves: Array  # HALF: edge e, from 1, is halves 2e (to its higher item) and 2e + 1
    weights: Array  # float64 by edge


def new_edges(items: int, edges: int) -> Edges:
    return Edges(
        np.zeros(1, np.int64),
        np.zeros(edges * 3 // 2 + 2, np.uint32),
        np.zeros(items, np.uint32),
        np.zeros(2 * edges + 2, HALF),
        np.zeros(edges + 1),
    )


@inline
def _ends(halves: Array, before: int) -> int:
    """The two items of the edge after number `before`, as one key."""
    return i64(halves[2 * before + 3].to) << 32 | i64(halves[2 * before + 2].to)


_find_edge = probe_by(_ends)


@inline
def edge_between(edges: Edges, one: int, other: int, create: bool) -> int:
    """The edge's number, or 0. A new edge weighs 0."""
    low, high, halves = min(one, other), max(one, other), edges.halves
    key = low << 32 | high
    slot = _find_edge(edges.table, halves, key, i64(u64(key) * u64(GOLDEN)))
    if edges.table[slot] or not create:
        return i64(edges.table[slot])
    edges.used[0] += 1
    edge = i64(edges.used[0])
    edges.table[slot] = edge
    up, down = halves[2 * edge], halves[2 * edge + 1]
    up.to, up.next, edges.heads[low] = high, edges.heads[low], 2 * edge
    down.to, down.next, edges.heads[high] = low, edges.heads[high], 2 * edge + 1
    return edge


@kernel
def stream(edges: Edges, pairs: Array, weights: Array, asked: Array, answers: Array) -> None:
    """As the forest's `stream`, but a query gives the weight of the direct edge."""
    for row in range(max(len(weights), len(answers))):
        if row < len(weights) and pairs[row, 0] != pairs[row, 1]:
            edge = edge_between(edges, i64(pairs[row, 0]), i64(pairs[row, 1]), True)
            edges.weights[edge] = max(edges.weights[edge], weights[row])
        if row < len(answers):
            answers[row] = edges.weights[
                edge_between(edges, i64(asked[row, 0]), i64(asked[row, 1]), False)
            ]


@kernel
def dijkstra(edges: Edges, heap: Array, source: int, capacities: Array, order: Array) -> int:
    """Dijkstra's search with max and min in place of min and plus. Lists items as they settle."""
    capacities[source] = np.inf
    size, count = push(heap, 0, np.inf, 0, source, -1), 0
    while size:
        capacity, _, item, _ = pop(heap, size)
        size -= 1
        if capacity == capacities[item]:  # else a wider path has been found since
            order[count] = item
            count += 1
            half = i64(edges.heads[item])
            while half:
                other, width = i64(edges.halves[half].to), min(capacity, edges.weights[half >> 1])
                if width > capacities[other]:
                    capacities[other] = width
                    size = push(heap, size, width, 0, other, -1)
                half = i64(edges.halves[half].next)
    return count
