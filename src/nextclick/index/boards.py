"""Leaderboards: all items in a heap by popularity, with or without decay.

A decayed count is kept as exact integers, so that it is the same in whatever order clicks come and
go. Time is cut into eras of 16 half-lives, and an item keeps one sum for the era of its newest
posting and one for the era before. Older postings, each worth under 2^-16 of the newest, count 0.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nextclick.compiled import Array, i64, inline, kernel, step, u32
from nextclick.index.layout import Store, first_clicked_earlier, posting_at, record, time_of

ERA = 16  # half-lives
UNIT = 16  # a posting at the start of its era weighs 2^UNIT
NO_DECAY = 0  # as a half-life

STANDING = record(
    rank=np.float64,  # log2 of the count, moved to time zero: time passing changes no order
    era=np.int64,
    current=np.int64,
    previous=np.int64,
    place=np.int64,  # in the heap
)


class Boards(NamedTuple):
    half_lives: Array  # int64 microseconds by board
    standings: Array  # STANDING by board and item
    heaps: Array  # uint32 items by board and place


def empty_boards(store: Store, half_lives: Sequence[int]) -> Boards:
    shape = len(half_lives), len(store.items)
    return Boards(
        np.array(half_lives, np.int64), np.zeros(shape, STANDING), np.zeros(shape, np.uint32)
    )


def new_boards(store: Store, half_lives: Sequence[int]) -> Boards:
    _fill(store, boards := empty_boards(store, half_lives))
    return boards


@inline
def ahead(store: Store, standings: Array, one: int, other: int) -> bool:
    a, b = standings[u32(one)].rank, standings[u32(other)].rank
    if a != b:
        return bool(a > b)
    degree_a, degree_b = store.items[u32(one)].count, store.items[u32(other)].count
    if degree_a != degree_b or degree_a == 0:
        return bool(degree_a > degree_b)
    return first_clicked_earlier(store, one, other)


@inline
def count_now(store: Store, boards: Boards, board: int, item: int) -> float:
    """The item's sessions, each decayed to the time of the newest click."""
    half_life = boards.half_lives[board]
    if half_life == NO_DECAY:
        return float(store.items[item].count)
    return float(2.0 ** (boards.standings[board, item].rank - store.totals[0].now / half_life))


@step
def _add(standing: Any, half_life: int, time: int, sign: int) -> None:
    era = time // (ERA * half_life)
    weight = sign * i64(np.exp2(UNIT + (time - era * ERA * half_life) / half_life))
    if standing.current == 0 or era > standing.era:
        standing.previous = standing.current if era == standing.era + 1 else 0
        standing.era, standing.current = era, 0
    if era == standing.era:
        standing.current += weight
    elif era == standing.era - 1:
        standing.previous += weight


@step
def _settle(store: Store, standing: Any, half_life: int, item: int) -> None:
    """Work out the rank, from the postings if the newest era is empty."""
    entry = store.items[item]
    if entry.degree == 0:
        standing.rank, standing.current = -math.inf, 0
    elif half_life == NO_DECAY:
        standing.rank = entry.count
    else:
        if standing.current == 0:
            since = -(1 << 62)
            for depth in range(entry.degree):
                time = time_of(store, posting_at(store.postings, entry, depth) >> 32)
                if time < since:
                    break
                _add(standing, half_life, time, 1)
                since = (standing.era - 1) * ERA * half_life
        count = standing.current + standing.previous / (1 << ERA)
        standing.rank = math.log2(count) - UNIT + standing.era * ERA


@step
def _sift(store: Store, standings: Array, heap: Array, place: int, may_rise: bool) -> None:
    item, size = i64(heap[place]), store.totals[0].items
    while True:
        other = (place - 1) >> 1
        if not (may_rise and place > 0 and ahead(store, standings, item, i64(heap[other]))):
            other = 2 * place + 1
            if other + 1 < size and ahead(store, standings, i64(heap[other + 1]), i64(heap[other])):
                other += 1
            if other >= size or not ahead(store, standings, i64(heap[other]), item):
                break
            may_rise = False
        heap[place] = heap[other]
        standings[heap[place]].place = place
        place = other
    heap[place] = item
    standings[item].place = place


@inline
def enlist(boards: Boards, item: int) -> None:
    """Put the next item, which has no sessions yet, at the end of every heap."""
    for board in range(len(boards.half_lives)):
        boards.heaps[board, item] = item
        boards.standings[board, item].place = item
        boards.standings[board, item].rank = -math.inf


@kernel
def enlist_up_to(store: Store, boards: Boards, count: int) -> None:
    totals = store.totals[0]
    while totals.items < count:
        enlist(boards, totals.items)
        totals.items += 1


@step
def restand(store: Store, boards: Boards, item: int, click: int, sign: int) -> None:
    """Follow one posting that has just been added (sign 1) or removed (sign -1)."""
    time = time_of(store, click)
    for board in range(len(boards.half_lives)):
        standing, half_life = boards.standings[board, item], boards.half_lives[board]
        if half_life != NO_DECAY:
            _add(standing, half_life, time, sign)
        _settle(store, standing, half_life, item)
        _sift(store, boards.standings[board], boards.heaps[board], standing.place, True)


@kernel
def _fill(store: Store, boards: Boards) -> None:
    count = store.totals[0].items
    for item in range(count):
        enlist(boards, item)
    for board in range(len(boards.half_lives)):
        for item in range(count):
            _settle(store, boards.standings[board, item], boards.half_lives[board], item)
        for place in range(count // 2 - 1, -1, -1):
            _sift(store, boards.standings[board], boards.heaps[board], place, False)
