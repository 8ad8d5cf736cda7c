"""Building an index from a whole log."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from nextclick.compiled import Array, i64, kernel, u32
from nextclick.data.order import time_order
from nextclick.errors import InputError
from nextclick.index.ids import Id, home_slot, in_turns
from nextclick.index.layout import (
    ITEM,
    NONE,
    REPEAT,
    SESSION,
    SESSIONS_PER_GROUP,
    SPAN,
    TOTALS,
    Directory,
    Store,
    append_time,
    time_of,
)
from nextclick.index.log import Log, Unheld
from nextclick.intrinsics import prefetch

MAX_CLICKS = 1_000_000_000  # with their room, positions must fit 32 bits
LEAST_ROOM = 65_536
_AHEAD = 16  # rows between asking for memory and using it


class Sizes(NamedTuple):
    sessions: int
    items: int
    clicks: int


def allocate(
    sizes: Sizes,
    max_session_clicks: int,
    column: Callable[[str, Any, int], Array],
    described: int,
    room: int = 0,
) -> tuple[Store, Directory]:
    """Arrays for a log of these sizes to grow by half. Unused room takes no physical memory.

    `column(name, dtype, length)` makes each of the arrays that a saved model holds.
    """
    sessions, items, clicks = (size + max(size // 2, LEAST_ROOM, room) for size in sizes)
    items += described
    pool = sizes.clicks + 3 * (clicks - sizes.clicks)  # a run that grows leaves old copies behind
    if room:  # at worst, every click moves a built session, or starts an item's tail
        pool += 4 * sizes.clicks + 2 * room
    totals = np.zeros(1, TOTALS)
    totals["first_late"], totals["max_session_clicks"] = NONE, max_session_clicks
    store = Store(
        totals=totals,
        sessions=np.zeros(sessions, SESSION),
        items=np.zeros(items, ITEM),
        log_degrees=np.zeros(items),
        visits=column("visits", np.uint32, pool),
        visit_clicks=column("visit_clicks", np.uint32, pool),
        postings=column("postings", np.int64, pool),
        time_lows=column("time_lows", np.uint32, clicks),
        spans=column("spans", SPAN, clicks),
    )
    directory = Directory(
        keys=column("session_keys", np.int64, sessions),
        slots=np.zeros(sessions * 4 // 3, np.uint32),
        newest=np.full(sessions // SESSIONS_PER_GROUP + 1, NONE, np.uint32),
    )
    return store, directory


@kernel
def _count(numbers: Array, counts: Array) -> None:
    for number in numbers:
        counts[number] += 1


@kernel
def _lay_out(
    store: Store,
    keys: Array,
    rows: tuple[Array, Array, Array, Array],
    order: Array,
    lengths: Array,
    numbers: tuple[Array, Array],
) -> None:
    """Number sessions, items and clicks by first appearance, and write the visits and times.

    `order` is overwritten with each click's session.
    """
    sessions, items, times, log_keys = rows
    session_numbers, item_numbers = numbers
    totals = store.totals[0]
    for row in order:
        old_session, old_item = sessions[row], items[row]
        if lengths[old_session] == 0:
            continue
        if session_numbers[old_session] == NONE:
            session_numbers[old_session] = totals.sessions
            keys[totals.sessions] = log_keys[old_session]
            store.sessions[totals.sessions].start = totals.visits
            totals.visits += lengths[old_session]
            totals.sessions += 1
        if item_numbers[old_item] == NONE:
            item_numbers[old_item] = totals.items
            totals.items += 1
        session = store.sessions[session_numbers[old_session]]
        at = u32(session.start + session.length)
        store.visits[at] = item_numbers[old_item]
        store.visit_clicks[at] = click = append_time(store, times[row])
        order[click] = session_numbers[old_session]
        session.length += 1


@kernel
def _survey(store: Store, directory: Directory, tallies: Array) -> None:
    totals = store.totals[0]
    start = 0
    for number in range(totals.sessions):
        session = store.sessions[number]
        end = start + session.length
        distinct = 0
        for at in range(start, end):
            prefetch(tallies, store.visits[u32(at + _AHEAD)] & (REPEAT - 1))
            item = store.visits[u32(at)] & (REPEAT - 1)
            tally = tallies[u32(item)]  # the last session that held the item + 1, and its degree
            first = tally >> 32 != number + 1
            tallies[u32(item)] = (number + 1) << 32 | (tally & NONE) + first
            distinct += first
            visit = item | REPEAT * (not first)
            if store.visits[u32(at)] != visit:  # writing would unshare a mapped page
                store.visits[u32(at)] = visit
        session.start, session.distinct = start, distinct
        if end > start:
            group = number // SESSIONS_PER_GROUP
            newest, last = directory.newest[group], store.visit_clicks[end - 1]
            directory.newest[group] = last if newest == NONE else max(newest, last)
            totals.held_sessions += 1
        start = end

    for number in range(totals.items):
        item, degree = store.items[number], tallies[number] & NONE
        item.start, item.length, item.degree, item.count = totals.pairs, degree, degree, degree
        store.log_degrees[number] = math.log(max(degree, 1))
        totals.pairs += degree
        totals.held_items += degree > 0
    totals.robots = totals.sessions - totals.held_sessions
    totals.visits = totals.built_visits = totals.held_clicks = start
    totals.postings = totals.pairs
    totals.now = time_of(store, start - 1) if start else 0


@kernel
def _enter_keys(directory: Directory, sessions: int) -> None:
    for number in range(sessions):
        prefetch(directory.slots, home_slot(directory, directory.keys[number + _AHEAD]))
        slot = home_slot(directory, directory.keys[number])
        while directory.slots[u32(slot)]:
            slot = slot + 1 if slot + 1 < len(directory.slots) else 0
        directory.slots[u32(slot)] = number + 1


def survey(store: Store, directory: Directory) -> None:
    """Derive all tables and totals from the visits and the sessions' lengths and keys."""
    totals = store.totals[0]
    with ThreadPoolExecutor(1) as pool:
        entering = pool.submit(_enter_keys, directory, int(totals["sessions"]))
        _survey(store, directory, np.zeros(totals["items"], np.int64))
        entering.result()


@kernel
def _post(store: Store, by_click: Array, done: Array, ends: Array) -> None:
    """`by_click` gives each click's session, and `done` counts each session's visits so far."""
    for click in range(len(by_click)):
        number = by_click[click]
        visit = store.visits[u32(store.sessions[number].start + done[number])]
        done[number] += 1
        if visit < REPEAT:
            store.postings[ends[visit]] = click << 32 | i64(number)
            ends[visit] += 1


def add_unheld(store: Store, unheld: Unheld) -> None:
    counts = store.items["count"][: len(unheld.items)]
    counts += unheld.items
    store.log_degrees[: len(counts)] = np.log(counts.clip(1))
    store.totals["pairs"] += unheld.items.sum(dtype=np.int64)
    store.totals["unheld_sessions"] = unheld.sessions


def build(
    log: Log, max_session_clicks: int, described: int, room: int
) -> tuple[Store, Directory, list[Id]]:
    """Index a log. Also returns the ids of its items, by their new numbers."""
    if len(log.times) > MAX_CLICKS:
        raise InputError(f"a model holds at most {MAX_CLICKS:,} clicks, not {len(log.times):,}")
    lengths = np.zeros(len(log.keys), np.uint32)
    _count(log.sessions, lengths)
    robots = np.union1d(log.robots, np.flatnonzero(lengths > max_session_clicks))
    lengths[robots] = 0
    sizes = Sizes(
        int(np.count_nonzero(lengths)) + len(robots), len(log.item_ids), int(lengths.sum())
    )
    store, directory = allocate(
        sizes, max_session_clicks, lambda _, kind, n: np.zeros(n, kind), described, room
    )

    item_numbers = np.full(sizes.items, NONE, np.uint32)
    numbers = np.full(len(log.keys), NONE, np.uint32), item_numbers
    rows = log.sessions, log.items, log.times, log.keys
    order = time_order(log.times)
    _lay_out(store, directory.keys, rows, order, lengths, numbers)
    del lengths, numbers
    directory.keys[sizes.sessions - len(robots) : sizes.sessions] = log.keys[robots]
    store.totals["sessions"] = sizes.sessions
    survey(store, directory)

    items = store.totals[0]["items"]
    _post(
        store,
        order[: sizes.clicks],
        np.zeros(sizes.sessions, np.uint16),
        store.items["start"][:items].copy(),
    )
    by_number = np.argsort(item_numbers)[:items]
    if log.unheld is not None:
        counts = np.pad(log.unheld.items, (0, sizes.items - len(log.unheld.items)))
        add_unheld(store, Unheld(counts[by_number], log.unheld.sessions))
    return store, directory, [log.item_ids[old] for old in in_turns(by_number)]
