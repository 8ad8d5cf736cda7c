"""A heap of items still to visit: the widest first, then the nearest, then the lowest number."""

from typing import Any

import numpy as np

from nextclick.compiled import Array, inline, step
from nextclick.index.layout import record

ENTRY = record(capacity=np.float64, hops=np.int32, item=np.int32, origin=np.int32)


def new_frontier(most: int) -> Array:
    return np.zeros(most + 2, ENTRY)


@inline
def _sooner(one: Any, other: Any) -> bool:
    if one.capacity != other.capacity:
        return bool(one.capacity > other.capacity)
    return bool(one.hops < other.hops or (one.hops == other.hops and one.item < other.item))


@step
def push(heap: Array, size: int, capacity: float, hops: int, item: int, origin: int) -> int:
    """Returns the new size. The heap starts at 1."""
    entry, place = heap[0], size + 1
    entry.capacity, entry.hops, entry.item, entry.origin = capacity, hops, item, origin
    while place > 1 and _sooner(entry, heap[place >> 1]):
        heap[place], place = heap[place >> 1], place >> 1
    heap[place] = entry
    return size + 1


@step
def pop(heap: Array, size: int) -> tuple[float, int, int, int]:
    """The best entry's fields. The caller lowers the size by one."""
    best = heap[1].capacity, heap[1].hops, heap[1].item, heap[1].origin
    last, place = heap[size], 1
    while 2 * place < size:
        child = 2 * place + (2 * place + 1 < size and _sooner(heap[2 * place + 1], heap[2 * place]))
        if not _sooner(heap[child], last):
            break
        heap[place], place = heap[child], child
    heap[place] = last
    return best
