"""Keeping an item's postings in time order as sessions come and go."""

import math
from typing import Any

from nextclick.compiled import Array, i64, inline, step, u32
from nextclick.index.boards import Boards, restand
from nextclick.index.layout import Store, posting_at, precedes


@inline
def room_for_posting(item: Any) -> int:
    """The free postings that adding one to this ITEM may use up."""
    return 2 * i64(item.tail_length) + 4


@step
def _depth_of(store: Store, item: Any, click: int) -> int:
    """How many of an ITEM's postings come after this click."""
    low, high, stride = 0, i64(item.degree), 1
    while low < high:  # gallop first, as most clicks are new or nearly so
        middle = min(low + stride - 1, (low + high) >> 1)
        if precedes(store, click, posting_at(store.postings, item, middle) >> 32):
            low, stride = middle + 1, min(2 * stride, high)
        else:
            high = middle
    return low


@step
def _shift_up(postings: Array, start: int, end: int) -> None:
    run = postings[start : end + 1]
    for at in range(len(run) - 1, 0, -1):
        run[at] = run[at - 1]


@step
def _close_gap(postings: Array, start: int, length: int, gap: int) -> int:
    """Drop one posting of a run by moving its shorter side. Returns how far the start moved."""
    if gap - start < length // 2:
        _shift_up(postings, start, gap)
        return 1
    run = postings[gap : start + length]
    for at in range(len(run) - 1):
        run[at] = run[at + 1]
    return 0


@inline
def _count(store: Store, boards: Boards, number: int, click: int, sign: int) -> None:
    item, totals = store.items[number], store.totals[0]
    totals.held_items -= item.degree > 0
    item.degree += sign
    item.count += sign
    totals.held_items += item.degree > 0
    totals.pairs += sign
    store.log_degrees[number] = math.log(max(i64(item.count), 1))
    restand(store, boards, number, click, sign)


@step
def add_posting(store: Store, boards: Boards, number: int, click: int, session: int) -> None:
    item, totals, postings = store.items[number], store.totals[0], store.postings
    tail = i64(item.tail_length)
    if item.tail_start + tail == item.tail_limit:
        for at in range(tail):
            postings[u32(totals.postings + at)] = postings[u32(item.tail_start + at)]
        item.tail_start = totals.postings
        totals.postings += room_for_posting(item)
        item.tail_limit = totals.postings
    depth = _depth_of(store, item, click)
    tail_end = i64(item.tail_start) + tail
    place = tail_end - min(depth, tail)
    _shift_up(postings, place, tail_end)
    if depth > tail:  # it belongs in the built run, whose newest posting makes way
        last = i64(item.start) + i64(item.length) - 1
        postings[place] = postings[last]
        place = last + 1 - (depth - tail)
        _shift_up(postings, place, last)
    postings[place] = click << 32 | session
    item.tail_length += 1
    _count(store, boards, number, click, 1)


@step
def remove_posting(store: Store, boards: Boards, number: int, click: int) -> None:
    item = store.items[number]
    depth = min(_depth_of(store, item, click), i64(item.degree) - 1)
    tail = i64(item.tail_length)
    if depth < tail:
        start = i64(item.tail_start)
        item.tail_start += _close_gap(store.postings, start, tail, start + tail - 1 - depth)
        item.tail_length -= 1
    else:
        start, length = i64(item.start), i64(item.length)
        item.start += _close_gap(store.postings, start, length, start + length + tail - 1 - depth)
        item.length -= 1
    _count(store, boards, number, click, -1)
