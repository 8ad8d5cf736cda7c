"""A maximum spanning forest, kept edge by edge.

Finding a cycle's lightest edge in the forest itself takes as long as the path. So each edge is kept
twice: between its own items, for walks, and as a link in a shallow twin. An edge can slide along a
heavier one without changing any capacity, and the twin slides each towards items of higher random
priority. That leaves it about log(items) deep, even for a chain.
"""

from typing import NamedTuple

import numpy as np

from nextclick.capacity.frontier import pop, push
from nextclick.jit import Array, by_pointer, i64, inline, inner, kernel, record, u32

UNCHANGED, RAISED, JOINED, REPLACED = range(4)

# A root has weight 0. Of equal weights the lower `order` is heavier, so the forest is unique.
LINK = record(weight=np.float64, order=np.int64, parent=np.uint32, slot=np.uint32)
HALF = record(to=np.uint32, next=np.uint32, previous=np.uint32)


@by_pointer
class Trees(NamedTuple):
    size: Array  # one record: edges, and the slot that the next one takes
    links: Array  # LINK by item
    heads: Array  # uint32 by item: its first half-edge, or 0
    halves: Array  # HALF: slot s, from 1, is halves 2s and 2s + 1
    weights: Array  # float64 by slot


def new_trees(items: int) -> Trees:
    size = np.array([(0, 1)], record(edges=np.int64, spare=np.int64))
    halves = np.zeros(2 * items + 4, HALF)
    return Trees(
        size, np.zeros(items, LINK), np.zeros(items, np.uint32), halves, np.zeros(items + 2)
    )


@inline
def _priority(item: int) -> int:
    mixed = u32(u32(item) * 0x9E3779B1)  # each step can be undone, so no two items tie
    mixed = u32(u32(mixed ^ mixed >> 15) * 0x85EBCA6B)
    return i64(u32(u32(mixed ^ mixed >> 13) * 0xC2B2AE35))


@inline
def _outweighs(links: Array, item: int, weight: float, order: int) -> bool:
    link = links[u32(item)]
    return bool((link.weight > weight) | (link.weight == weight) & (link.order <= order))


@inline
def _parent(links: Array, item: int) -> int:
    """The item's parent, after sliding its link as far up as it goes."""
    link = links[u32(item)]
    while _outweighs(links, link.parent, link.weight, link.order):
        link.parent = links[link.parent].parent
    return i64(link.parent)


@inline
def _attach(trees: Trees, half: int, item: int, other: int) -> None:
    entry, head = trees.halves[half], trees.heads[item]
    entry.to, entry.next, entry.previous = other, head, 0
    trees.halves[head].previous = trees.heads[item] = half


@inline
def _detach(trees: Trees, half: int) -> None:
    entry = trees.halves[half]
    trees.halves[entry.next].previous = entry.previous
    if entry.previous:
        trees.halves[entry.previous].next = entry.next
    else:
        trees.heads[trees.halves[half ^ 1].to] = entry.next


@inner
def insert(trees: Trees, one: int, other: int, weight: float) -> int:
    """Offer an edge, and return what became of the forest."""
    links, size = trees.links, trees.size[0]
    own_order, own_slot = min(one, other) << 32 | max(one, other), i64(size.spare)
    a, b, carried, order, slot = one, other, weight, own_order, own_slot
    if weight == 0:
        return UNCHANGED
    while carried > 0:
        while _outweighs(links, a, carried, order):
            a = _parent(links, a)
        while _outweighs(links, b, carried, order):
            b = _parent(links, b)
        if a == b:  # the edge now carried is the lightest of a cycle
            break
        if _priority(a) > _priority(b):
            a, b = b, a
        link = links[u32(a)]
        a, link.parent = i64(link.parent), b
        carried, link.weight = link.weight, carried
        order, link.order = link.order, order
        slot, link.slot = i64(link.slot), slot
    if slot == own_slot:
        return UNCHANGED
    _attach(trees, 2 * own_slot, one, other)
    _attach(trees, 2 * own_slot + 1, other, one)
    trees.weights[own_slot] = weight
    if carried == 0:
        size.edges += 1
        size.spare = size.edges + 1
        return JOINED
    _detach(trees, 2 * slot)
    _detach(trees, 2 * slot + 1)
    size.spare = slot
    return RAISED if order == own_order else REPLACED


@inline
def capacity_between(trees: Trees, a: int, b: int) -> float:
    """Tidies the twin as it goes, so it is not for concurrent readers."""
    links, lightest = trees.links, np.inf
    while a != b and lightest > 0:
        if _priority(a) > _priority(b):
            a, b = b, a
        lightest = min(lightest, links[u32(a)].weight)
        if lightest > 0:
            a = _parent(links, a)
    return lightest


@kernel
def stream(trees: Trees, pairs: Array, weights: Array, asked: Array, answers: Array) -> int:
    """Offer each edge in turn, and answer the matching query after it. Either may run out first."""
    outcome = UNCHANGED
    for row in range(max(len(weights), len(answers))):
        if row < len(weights):
            outcome = max(
                outcome, insert(trees, i64(pairs[row, 0]), i64(pairs[row, 1]), weights[row])
            )
        if row < len(answers):
            answers[row] = capacity_between(trees, i64(asked[row, 0]), i64(asked[row, 1]))
    return outcome


@inner
def walk_on(trees: Trees, heap: Array, size: int) -> tuple[int, float, int, int]:
    """Visit the frontier's best item. Returns the frontier's size, then capacity, hops and item."""
    capacity, hops, item, origin = pop(heap, size)
    size, half = size - 1, i64(trees.heads[item])
    while half:
        entry = trees.halves[half]
        if entry.to != origin:
            width = min(capacity, trees.weights[half >> 1])
            size = push(heap, size, width, i64(hops) + 1, i64(entry.to), i64(item))
        half = i64(entry.next)
    return size, capacity, i64(hops), i64(item)


@inline
def start_walk(trees: Trees, heap: Array, source: int) -> int:
    return walk_on(trees, heap, push(heap, 0, np.inf, 0, source, -1))[0]


@kernel
def nearest(trees: Trees, heap: Array, source: int, items: Array) -> int:
    """Fill `items` by capacity, then hops, and return how many there are."""
    size, count = start_walk(trees, heap, source), 0
    while size and count < len(items):
        size, _, _, items[count] = walk_on(trees, heap, size)
        count += 1
    return count


@kernel
def insert_all(trees: Trees, pairs: Array, weights: Array, heavy: float, labels: Array) -> None:
    """As `stream`, but heavy edges go first. Most light ones then join nothing new."""
    for row in range(len(weights)):
        if weights[row] >= heavy:
            insert(trees, i64(pairs[row, 0]), i64(pairs[row, 1]), weights[row])
    for item in range(len(labels)):
        root = item
        while trees.links[root].weight >= heavy:
            root = _parent(trees.links, root)
        labels[item] = root
    for row in range(len(weights)):
        if labels[pairs[row, 0]] != labels[pairs[row, 1]]:
            insert(trees, i64(pairs[row, 0]), i64(pairs[row, 1]), weights[row])
