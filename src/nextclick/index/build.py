"""Building an index from a whole log."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from nextclick.data.events import Events
from nextclick.data.ids import Id
from nextclick.errors import InputError
from nextclick.index.directory import (
    LINK,
    NO_CLICK,
    Directory,
    Visitors,
    enter_session,
    link_visitor,
)
from nextclick.index.layout import (
    ITEM,
    ITEM_BITS,
    NONE,
    REPEAT,
    SESSION,
    SESSIONS_PER_GROUP,
    SPAN,
    TOTALS,
    TYPE_SHIFT,
    IndexArrays,
    append_time,
    count_conversion,
    item_of,
    time_of,
)
from nextclick.index.unpack import SetAside
from nextclick.jit import Array, i64, kernel, u32
from nextclick.jit.hash_table import home_slot
from nextclick.jit.intrinsics import prefetch

MAX_CLICKS = 1_000_000_000  # with their room, positions must fit 32 bits
LEAST_ROOM = 65_536
_AHEAD = 16  # rows between asking for memory and using it


class Sizes(NamedTuple):
    sessions: int
    items: int
    clicks: int
    links: int


def allocate(
    sizes: Sizes,
    max_session_clicks: int,
    column: Callable[[str, Any, int], Array],
    catalogue_size: int,
    room: int = 0,
) -> tuple[IndexArrays, Directory]:
    """Arrays for a log of these sizes to grow by half. Unused room takes no physical memory.

    `column(name, dtype, length)` makes each of the arrays that a saved model holds.
    """
    sessions, items, clicks, links = (size + max(size // 2, LEAST_ROOM, room) for size in sizes)
    items += catalogue_size
    if items > ITEM_BITS:
        raise InputError(f"a model holds at most {ITEM_BITS * 2 // 3:,} items")
    links = max(links, sizes.links + sessions - sizes.sessions)
    pool = sizes.clicks + 3 * (clicks - sizes.clicks)  # a run that grows leaves old copies behind
    if room:  # at worst, every click moves a built session, or starts an item's tail
        pool += 4 * sizes.clicks + 2 * room
    totals = np.zeros(1, TOTALS)
    totals["first_late"], totals["max_session_clicks"] = NONE, max_session_clicks
    index = IndexArrays(
        totals=totals,
        sessions=np.zeros(sessions, SESSION),
        items=np.zeros(items, ITEM),
        log_degrees=np.zeros(items),
        events=column("visits", np.uint32, pool),
        click_numbers=column("visit_clicks", np.uint32, pool),
        postings=column("postings", np.int64, pool),
        time_lows=column("time_lows", np.uint32, clicks),
        spans=column("spans", SPAN, clicks),
        values=column("values", np.float64, clicks),
        conversions=np.zeros((items, 2), np.uint32),
        orders=np.zeros((items, 2), np.int32),
    )
    directory = Directory(
        keys=column("session_keys", np.int64, sessions),
        slots=np.zeros(sessions * 4 // 3, np.uint32),
        earlier=np.zeros(sessions, np.uint32),
        newest=np.full(sessions // SESSIONS_PER_GROUP + 1, NONE, np.uint32),
        visitors=Visitors(
            keys=column("visitor_keys", np.int64, links),
            links=column("visitor_links", LINK, links),
            slots=np.zeros(links * 4 // 3, np.uint32),
            earlier=np.zeros(links, np.uint32),
            latest=np.zeros(sessions + 1, np.uint32),
            replaced=np.zeros(links, np.uint32),
        ),
    )
    return index, directory


class _Rows(NamedTuple):
    """The columns of a batch of events. One that it lacks is empty."""

    sessions: Array
    items: Array
    times: Array
    types: Array
    visitors: Array  # keys
    values: Array
    keys: Array  # by session
    second_visitors: Array  # keys by session, or empty


def _second_visitors(events: Events, aside: SetAside) -> Array:
    if not len(aside.second_visitors):
        return np.empty(0, np.int64)
    keys = events.session_ids.keys()
    sessions, visitors = aside.second_visitors[np.argsort(aside.second_visitors[:, 0])].T
    places = sessions.searchsorted(keys, "right") - 1
    return np.where(sessions[places] == keys, visitors[places], 0)


def _rows_of(events: Events, aside: SetAside) -> _Rows:
    columns = (
        events.sessions,
        events.items,
        events.times,
        np.empty(0, np.uint8) if events.types is None else events.types,
        np.empty(0, np.int64) if events.visitors is None else events.visitor_keys(),
        np.empty(0) if events.values is None else np.nan_to_num(events.values),
        events.session_ids.keys(),
        _second_visitors(events, aside),
    )
    # Numba would compile anew for read-only or strided arrays.
    return _Rows(*(np.require(column, requirements=["C", "W"]) for column in columns))


@kernel
def _count(rows: _Rows, lengths: Array, last_visitors: Array) -> int:
    """Count each session's events. Returns a bound on the links from visitors."""
    for session in rows.sessions:
        lengths[session] += 1
    links = 0
    for row in range(len(rows.visitors)):
        if rows.visitors[row] not in (0, last_visitors[rows.sessions[row]]):
            last_visitors[rows.sessions[row]] = rows.visitors[row]
            links += 1
    return links


@kernel
def _lay_out(
    index: IndexArrays,
    directory: Directory,
    rows: _Rows,
    order: Array,
    lengths: Array,
    numbers: tuple[Array, Array],
) -> None:
    """Number sessions, items and clicks by first appearance, and write the events and times.

    `order` is overwritten with each click's session.
    """
    session_numbers, item_numbers = numbers
    totals = index.totals[0]
    for row in order:
        old_session, old_item = rows.sessions[row], rows.items[row]
        if lengths[old_session] == 0:
            continue
        if session_numbers[old_session] == NONE:
            session_numbers[old_session] = totals.sessions
            directory.keys[totals.sessions] = rows.keys[old_session]
            index.sessions[totals.sessions].start = totals.events
            totals.events += lengths[old_session]
            totals.sessions += 1
        if item_numbers[old_item] == NONE:
            item_numbers[old_item] = totals.items
            totals.items += 1
        number = i64(session_numbers[old_session])
        session = index.sessions[number]
        at = u32(session.start + session.length)
        index.events[at] = item_numbers[old_item]
        index.click_numbers[at] = click = append_time(index, rows.times[row])
        if len(rows.types):
            index.events[at] |= i64(rows.types[row]) << TYPE_SHIFT
        if len(rows.visitors) and rows.visitors[row]:
            link_visitor(index, directory.visitors, rows.visitors[row], number, click)
        if len(rows.second_visitors) and rows.second_visitors[old_session] and not session.length:
            second = rows.second_visitors[old_session]
            link_visitor(index, directory.visitors, second, number, i64(NO_CLICK))
        if len(rows.values) and rows.values[row]:
            index.values[click], totals.has_values = rows.values[row], 1
        order[click] = number
        session.length += 1


@kernel
def _derive_tables(index: IndexArrays, directory: Directory, seen: Array) -> None:
    totals = index.totals[0]
    start = 0
    for number in range(totals.sessions):
        session = index.sessions[number]
        end = start + session.length
        distinct = 0
        for at in range(start, end):
            prefetch(seen, item_of(index.events[u32(at + _AHEAD)]))
            item = item_of(index.events[u32(at)])
            state = seen[u32(item)]  # the last session that held the item + 1, and its degree
            first = state >> 32 != number + 1
            seen[u32(item)] = (number + 1) << 32 | (state & NONE) + first
            distinct += first
            event = index.events[u32(at)] & ~REPEAT | REPEAT * (not first)
            count_conversion(index, event, 1)
            if index.events[u32(at)] != event:  # writing would unshare a mapped page
                index.events[u32(at)] = event
        session.start, session.distinct = start, distinct
        if end > start:
            group = number // SESSIONS_PER_GROUP
            newest, last = directory.newest[group], index.click_numbers[end - 1]
            directory.newest[group] = last if newest == NONE else max(newest, last)
            totals.held_sessions += 1
        start = end

    for number in range(totals.items):
        item, degree = index.items[number], seen[number] & NONE
        item.start, item.length, item.degree, item.count = totals.pairs, degree, degree, degree
        index.log_degrees[number] = math.log(max(degree, 1))
        totals.pairs += degree
        totals.held_items += degree > 0
    totals.robots = totals.sessions - totals.held_sessions
    totals.events = totals.built_events = totals.held_clicks = start
    totals.postings = totals.pairs
    totals.now = time_of(index, start - 1) if start else 0


@kernel
def _enter_keys(directory: Directory, sessions: int) -> None:
    for number in range(sessions):
        prefetch(directory.slots, home_slot(directory.slots, directory.keys[number + _AHEAD]))
        enter_session(directory, number)


def derive_tables(index: IndexArrays, directory: Directory) -> None:
    """Derive all tables and totals from the events and the sessions' lengths and keys."""
    totals = index.totals[0]
    with ThreadPoolExecutor(1) as pool:
        entering = pool.submit(_enter_keys, directory, int(totals["sessions"]))
        _derive_tables(index, directory, np.zeros(totals["items"], np.int64))
        entering.result()


@kernel
def _post(index: IndexArrays, by_click: Array, done: Array, ends: Array) -> None:
    """`by_click` gives each click's session, and `done` counts each session's events so far."""
    for click in range(len(by_click)):
        number = by_click[click]
        event = index.events[u32(index.sessions[number].start + done[number])]
        done[number] += 1
        if event < REPEAT:
            index.postings[ends[item_of(event)]] = click << 32 | i64(number)
            ends[item_of(event)] += 1


def add_pruned(index: IndexArrays, sessions: int, by_item: Array) -> None:
    counts = index.items["count"][: len(by_item)]
    counts += by_item
    index.log_degrees[: len(counts)] = np.log(counts.clip(1))
    index.totals["pairs"] += by_item.sum(dtype=np.int64)
    index.totals["pruned_sessions"] = sessions


def build(
    events: Events, aside: SetAside, max_session_clicks: int, catalogue_size: int, room: int
) -> tuple[IndexArrays, Directory, Sequence[Id]]:
    """Index a log. Also returns the ids of its items, by their new numbers."""
    if len(events) > MAX_CLICKS:
        raise InputError(f"a model holds at most {MAX_CLICKS:,} clicks, not {len(events):,}")
    rows = _rows_of(events, aside)
    lengths = np.zeros(len(rows.keys), np.uint32)
    links = _count(rows, lengths, np.zeros(len(rows.keys), np.int64))
    links += int(np.count_nonzero(rows.second_visitors))
    robots = np.union1d(aside.robots, rows.keys[lengths > max_session_clicks])
    lengths[lengths > max_session_clicks] = 0
    sessions = int(np.count_nonzero(lengths)) + len(robots)
    sizes = Sizes(sessions, len(events.item_ids), int(lengths.sum()), links)
    index, directory = allocate(
        sizes, max_session_clicks, lambda _, kind, n: np.zeros(n, kind), catalogue_size, room
    )

    item_numbers, order = np.full(sizes.items, NONE, np.uint32), events.order()
    numbers = np.full(len(rows.keys), NONE, np.uint32), item_numbers
    _lay_out(index, directory, rows, order, lengths, numbers)
    del rows, lengths, numbers
    directory.keys[sessions - len(robots) : sessions] = robots
    index.totals["sessions"] = sessions
    derive_tables(index, directory)

    items = index.totals[0]["items"]
    ends = index.items["start"][:items].copy()
    _post(index, order[: sizes.clicks], np.zeros(sessions, np.uint16), ends)
    by_number = np.argsort(item_numbers)[:items]
    if aside.pruned_sessions:
        counts = np.pad(aside.pruned_items, (0, sizes.items - len(aside.pruned_items)))
        add_pruned(index, aside.pruned_sessions, counts[by_number])
    return index, directory, events.item_ids.take(by_number).sequence()
