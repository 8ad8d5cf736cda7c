"""Buckets for whole weights: level a joins the items that edges heavier than a connect.

Each level is a union-find. An item has a cell only in the levels below its heaviest edge.
"""

from typing import Any, NamedTuple

import numpy as np

from nextclick.jit import Array, by_pointer, i64, inline, inner, kernel, record

RUN = record(start=np.int64, top=np.int32, room=np.int32)
CELL = record(parent=np.int32, size=np.int32, next=np.int32)  # `next` rings a component


@by_pointer
class Levels(NamedTuple):
    used: Array  # one int64: cells
    runs: Array  # RUN by item: its cells, from level 0
    cells: Array  # CELL


def new_levels(items: int, cells: int) -> Levels:
    return Levels(np.zeros(1, np.int64), np.zeros(items, RUN), np.zeros(cells, CELL))


@inline
def cell_of(levels: Levels, level: int, item: int) -> Any:
    return levels.cells[levels.runs[item].start + level]


@inline
def _root(levels: Levels, level: int, item: int) -> int:
    while level < levels.runs[item].top and cell_of(levels, level, item).parent != item:
        item = i64(cell_of(levels, level, item).parent)
    return item


@inline
def connected(levels: Levels, level: int, a: int, b: int) -> bool:
    return _root(levels, level, a) == _root(levels, level, b)


@inline
def component_size(levels: Levels, level: int, item: int) -> int:
    return i64(cell_of(levels, level, _root(levels, level, item)).size)


@inline
def _reach(levels: Levels, item: int, top: int) -> None:
    run = levels.runs[item]
    if top > run.room:
        start = levels.used[0]
        for level in range(run.top):
            levels.cells[start + level] = levels.cells[run.start + level]
        run.start, run.room = start, max(top, 2 * run.room)
        levels.used[0] += run.room
    for level in range(run.top, top):
        cell = cell_of(levels, level, item)
        cell.parent, cell.size, cell.next = item, 1, item
    run.top = max(run.top, top)


@inner
def insert(levels: Levels, one: int, other: int, weight: int) -> None:
    """Each item may take up to twice `weight` free cells."""
    if one == other:
        return
    _reach(levels, one, weight)
    _reach(levels, other, weight)
    for level in range(weight - 1, -1, -1):
        a, b = _root(levels, level, one), _root(levels, level, other)
        if a == b:  # then also in every level below
            break
        if cell_of(levels, level, a).size > cell_of(levels, level, b).size:
            a, b = b, a
        small, large = cell_of(levels, level, a), cell_of(levels, level, b)
        small.parent, small.next, large.next = b, large.next, small.next
        large.size += small.size


@inner
def capacity_between(levels: Levels, a: int, b: int) -> float:
    """The first level at which two items are not connected."""
    if a == b:
        return np.inf
    low, high = 0, i64(min(levels.runs[a].top, levels.runs[b].top))
    while low < high:
        middle = (low + high) >> 1
        if connected(levels, middle, a, b):
            low = middle + 1
        else:
            high = middle
    return float(low)


@kernel
def stream(levels: Levels, pairs: Array, weights: Array, asked: Array, answers: Array) -> int:
    """As the forest's `stream`, but stops when the cells may run out. Returns the rows done."""
    rows = max(len(weights), len(answers))
    for row in range(rows):
        if row < len(weights):
            if levels.used[0] + 4 * weights[row] > len(levels.cells):
                return row
            insert(levels, i64(pairs[row, 0]), i64(pairs[row, 1]), i64(weights[row]))
        if row < len(answers):
            answers[row] = capacity_between(levels, i64(asked[row, 0]), i64(asked[row, 1]))
    return rows


@kernel
def widest(levels: Levels, source: int, least: int, items: Array, capacities: Array) -> int:
    """List items level by level from the top, until `least` are found or `items` is full."""
    count = 0
    for level in range(levels.runs[source].top - 1, -1, -1):
        item, wanted = source, min(component_size(levels, level, source) - 1, len(items))
        while count < wanted:
            item = i64(cell_of(levels, level, item).next)
            if not connected(levels, level + 1, source, item):
                items[count], capacities[count] = item, level + 1
                count += 1
        if count >= min(least, len(items)):
            break
    return count
