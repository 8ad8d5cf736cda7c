"""Rankings by popularity: all items in a heap by their sessions or sales, with or without decay.

A decayed count is kept as exact integers, so that it is the same in whatever order clicks come and
go. Time is cut into eras of 16 half-lives, and an item keeps one sum for the era of its newest
posting and one for the era before. Older postings, each worth under 2^-16 of the newest, count 0.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nextclick.data.event_types import PURCHASE
from nextclick.index.layout import (
    IndexArrays,
    click_of,
    first_clicked_earlier,
    item_of,
    posting_at,
    session_in,
    time_of,
    type_of,
)
from nextclick.jit import Array, by_pointer, i64, inline, inner, kernel, record, u32
from nextclick.jit.heap import heap_by

ERA = 16  # half-lives
UNIT = 16  # a posting at the start of its era weighs 2^UNIT
NO_DECAY = 0  # as a half-life

Ranking: TypeAlias = tuple[int, bool]  # its half-life, and whether it is by sales

DECAYED_COUNT = record(
    rank=np.float64,  # log2 of the count, moved to time zero: time passing changes no order
    era=np.int64,
    current=np.int64,
    previous=np.int64,
    place=np.int64,  # in the heap
)


@by_pointer
class Popularity(NamedTuple):
    half_lives: Array  # int64 microseconds by ranking
    by_sales: Array  # bool by ranking: it counts purchases, not sessions
    decayed: Array  # DECAYED_COUNT by ranking and item
    heaps: Array  # uint32 items by ranking and place


def empty_popularity(index: IndexArrays, rankings: Sequence[Ranking]) -> Popularity:
    shape = len(rankings), len(index.items)
    return Popularity(
        np.array([half_life for half_life, _ in rankings], np.int64),
        np.array([by_sales for _, by_sales in rankings], bool),
        np.zeros(shape, DECAYED_COUNT),
        np.zeros(shape, np.uint32),
    )


def rankings_of(popularity: Popularity) -> list[Ranking]:
    return list(zip(popularity.half_lives.tolist(), popularity.by_sales.tolist(), strict=True))


def with_rankings(index: IndexArrays, old: Popularity, added: list[Ranking]) -> Popularity:
    """A copy with more rankings. Only those are worked out."""
    new = empty_popularity(index, rankings_of(old) + added)
    kept, items = len(old.half_lives), index.totals[0]["items"]
    new.decayed[:kept, :items] = old.decayed[:, :items]
    new.heaps[:kept, :items] = old.heaps[:, :items]
    _fill(index, Popularity(*(array[kept:] for array in new)))
    return new


@inline
def sales_ranking(popularity: Popularity, ranking: int) -> int:
    """The ranking by sales with the same half-life, or this one if there is none."""
    for other in range(len(popularity.half_lives)):
        is_alike = popularity.half_lives[other] == popularity.half_lives[ranking]
        if is_alike and popularity.by_sales[other]:
            return other
    return i64(ranking)


@inline
def ahead(context: tuple[IndexArrays, Array], one: int, other: int) -> bool:
    index, decayed = context
    a, b = decayed[u32(one)].rank, decayed[u32(other)].rank
    if a != b:
        return bool(a > b)
    degree_a, degree_b = index.items[u32(one)].count, index.items[u32(other)].count
    if degree_a != degree_b or degree_a == 0:
        return bool(degree_a > degree_b)
    return first_clicked_earlier(index, i64(one), i64(other))


@inline
def count_now(index: IndexArrays, popularity: Popularity, ranking: int, item: int) -> float:
    """The item's sessions or sales, each decayed to the time of the newest click."""
    half_life = popularity.half_lives[ranking]
    if half_life == NO_DECAY:
        return float(max(popularity.decayed[ranking, item].rank, 0.0))
    return float(2.0 ** (popularity.decayed[ranking, item].rank - index.totals[0].now / half_life))


@inner
def _add(entry: Any, half_life: int, time: int, sign: int) -> None:
    era = time // (ERA * half_life)
    weight = sign * i64(np.exp2(UNIT + (time - era * ERA * half_life) / half_life))
    if entry.current == 0 or era > entry.era:
        entry.previous = entry.current if era == entry.era + 1 else 0
        entry.era, entry.current = era, 0
    if era == entry.era:
        entry.current += weight
    elif era == entry.era - 1:
        entry.previous += weight


@inline
def _decayed_rank(entry: Any) -> float:
    count = entry.current + entry.previous / (1 << ERA)
    return float(math.log2(count) - UNIT + entry.era * ERA)


@inner
def _update_rank(index: IndexArrays, entry: Any, half_life: int, item: int) -> None:
    """Work out the rank, from the postings if the newest era is empty."""
    postings = index.items[item]
    if postings.degree == 0:
        entry.rank, entry.current = -math.inf, 0
    elif half_life == NO_DECAY:
        entry.rank = postings.count
    else:
        if entry.current == 0:
            since = -(1 << 62)
            for depth in range(postings.degree):
                time = time_of(index, click_of(posting_at(index.postings, postings, depth)))
                if time < since:
                    break
                _add(entry, half_life, time, 1)
                since = (entry.era - 1) * ERA * half_life
        entry.rank = _decayed_rank(entry)


@inner
def _update_sales_rank(index: IndexArrays, entry: Any, half_life: int, item: int) -> None:
    """Work out the rank, from the item's sessions if the newest era is empty."""
    sales, postings = index.conversions[item, PURCHASE - 1], index.items[item]
    if sales == 0:
        entry.rank, entry.current = -math.inf, 0
    elif half_life == NO_DECAY:
        entry.rank = sales
    else:
        for depth in range(postings.degree if entry.current == 0 else 0):
            session = index.sessions[session_in(posting_at(index.postings, postings, depth))]
            for at in range(i64(session.start), i64(session.start) + session.length):
                if item_of(index.events[at]) == item and type_of(index.events[at]) == PURCHASE:
                    _add(entry, half_life, time_of(index, i64(index.click_numbers[at])), 1)
        entry.rank = _decayed_rank(entry)


@inline
def _put(context: tuple[IndexArrays, Array], heap: Array, place: int, item: int) -> None:
    heap[place], context[1][item].place = item, place


_sift_up, _sift_down = heap_by(ahead, _put)


@inline
def add_item(popularity: Popularity, item: int) -> None:
    """Put the next item, which has no sessions yet, at the end of every heap."""
    for ranking in range(len(popularity.half_lives)):
        popularity.heaps[ranking, item] = item
        popularity.decayed[ranking, item].place = item
        popularity.decayed[ranking, item].rank = -math.inf


@kernel
def add_items_up_to(index: IndexArrays, popularity: Popularity, count: int) -> None:
    totals = index.totals[0]
    while totals.items < count:
        add_item(popularity, totals.items)
        totals.items += 1


@inner
def _move_to_its_place(index: IndexArrays, popularity: Popularity, ranking: int, item: int) -> None:
    decayed, heap = popularity.decayed[ranking], popularity.heaps[ranking]
    _sift_up((index, decayed), heap, index.totals[0].items, decayed[item].place, u32(item))
    _sift_down((index, decayed), heap, index.totals[0].items, decayed[item].place, u32(item))


@inner
def count_sale(
    index: IndexArrays, popularity: Popularity, event: int, click: int, sign: int
) -> None:
    """If an event that comes (sign 1) or goes (-1) is a purchase, count it. `rank_sale` follows."""
    for ranking in range(len(popularity.half_lives) if type_of(event) == PURCHASE else 0):
        entry = popularity.decayed[ranking, item_of(event)]
        half_life = popularity.half_lives[ranking]
        is_recounted = sign < 0 and entry.current == 0
        if popularity.by_sales[ranking] and half_life != NO_DECAY and not is_recounted:
            _add(entry, half_life, time_of(index, click), sign)


@inner
def rank_sale(index: IndexArrays, popularity: Popularity, event: int) -> None:
    """Follow a counted event. If its session goes, all its postings must have gone."""
    for ranking in range(len(popularity.half_lives) if type_of(event) == PURCHASE else 0):
        if popularity.by_sales[ranking]:
            item, half_life = item_of(event), popularity.half_lives[ranking]
            _update_sales_rank(index, popularity.decayed[ranking, item], half_life, item)
            _move_to_its_place(index, popularity, ranking, item)


@inner
def update_popularity(
    index: IndexArrays, popularity: Popularity, item: int, click: int, sign: int
) -> None:
    """Follow one posting that has just been added (sign 1) or removed (sign -1)."""
    time = time_of(index, click)
    for ranking in range(len(popularity.half_lives)):
        entry, half_life = popularity.decayed[ranking, item], popularity.half_lives[ranking]
        if not popularity.by_sales[ranking]:  # in which sessions only break ties
            if half_life != NO_DECAY:
                _add(entry, half_life, time, sign)
            _update_rank(index, entry, half_life, item)
        _move_to_its_place(index, popularity, ranking, item)


@kernel
def _fill(index: IndexArrays, popularity: Popularity) -> None:
    count = index.totals[0].items
    for item in range(count):
        add_item(popularity, item)
    counts_sales = True in popularity.by_sales  # to load `any`, Numba would import SciPy
    for session in index.sessions[: index.totals[0].sessions * counts_sales]:
        for at in range(i64(session.start), i64(session.start) + session.length):
            if type_of(index.events[at]) == PURCHASE:
                click = i64(index.click_numbers[at])
                count_sale(index, popularity, i64(index.events[at]), click, 1)
    for ranking in range(len(popularity.half_lives)):
        for item in range(count):
            entry, half_life = popularity.decayed[ranking, item], popularity.half_lives[ranking]
            if popularity.by_sales[ranking]:
                _update_sales_rank(index, entry, half_life, item)
            else:
                _update_rank(index, entry, half_life, item)
        for place in range(count // 2 - 1, -1, -1):
            heap = popularity.heaps[ranking]
            _sift_down((index, popularity.decayed[ranking]), heap, count, place, heap[place])
