"""Learning an event and forgetting a session, in place."""

from typing import Any

from nextclick.data.event_types import PURCHASE
from nextclick.data.units import IDLE
from nextclick.index.directory import Directory, enter_session, link_visitor, session_of
from nextclick.index.layout import (
    NONE,
    REPEAT,
    SESSIONS_PER_GROUP,
    TYPE_BITS,
    TYPE_SHIFT,
    IndexArrays,
    append_time,
    count_conversion,
    item_of,
    places_of,
    precedes,
    time_of,
)
from nextclick.index.lookup import first_cursor, next_session
from nextclick.index.popularity import Popularity, add_items_up_to, count_sale, rank_sale
from nextclick.index.postings import add_posting, remove_posting, room_for_posting
from nextclick.index.reorders import buys, count_order, count_orders
from nextclick.jit import Array, i64, inline, inner, kernel
from nextclick.jit.intrinsics import BLOCK, bit_length


@inline
def _room_of(length: int) -> int:
    """The places set aside for a learned session of this length."""
    return i64(1 << bit_length(max(length, 4) - 1))


@inner
def _later(index: IndexArrays, one: int, other: int) -> int:
    """The later of two clicks, either of which may be NONE."""
    if one == NONE or other == NONE:
        return min(one, other)
    return other if precedes(index, one, other) else one


@inline
def _last_click(index: IndexArrays, session: Any) -> int:
    return i64(index.click_numbers[session.start + session.length - 1]) if session.length else NONE


@inner
def _find_now(index: IndexArrays, directory: Directory, group: int) -> None:
    """Find the newest click of a group of sessions that has lost it, and then of the index."""
    totals = index.totals[0]
    newest = i64(NONE)
    first = group * SESSIONS_PER_GROUP
    for number in range(first, min(first + SESSIONS_PER_GROUP, totals.sessions)):
        newest = _later(index, newest, _last_click(index, index.sessions[number]))
    was_now = time_of(index, i64(directory.newest[group])) == totals.now
    directory.newest[group] = newest
    if was_now:
        for other in range(totals.sessions // SESSIONS_PER_GROUP + 1):
            newest = _later(index, newest, i64(directory.newest[other]))
        totals.now = 0 if newest == NONE else time_of(index, newest)


@inner
def _empty_session(
    index: IndexArrays, directory: Directory, popularity: Popularity, number: int
) -> None:
    session, totals = index.sessions[number], index.totals[0]
    last = _last_click(index, session)
    count_orders(index, directory, number, -1)
    for at in range(i64(session.start), i64(session.start) + session.length):
        count_conversion(index, index.events[at], -1)
        count_sale(index, popularity, i64(index.events[at]), i64(index.click_numbers[at]), -1)
        if index.events[at] < REPEAT:
            remove_posting(
                index, popularity, item_of(index.events[at]), i64(index.click_numbers[at])
            )
    for at in range(i64(session.start), i64(session.start) + session.length):
        rank_sale(index, popularity, i64(index.events[at]))
    totals.held_sessions -= 1
    totals.held_clicks -= session.length
    session.length, session.distinct = 0, 0
    if directory.newest[number // SESSIONS_PER_GROUP] == last:
        _find_now(index, directory, number // SESSIONS_PER_GROUP)


@inline
def _has_room(
    index: IndexArrays, directory: Directory, count: int, events: int, postings: int
) -> bool:
    """For `count` more events, which take up this many places for events and for postings."""
    totals = index.totals[0]
    return bool(
        totals.sessions + count <= len(index.sessions)
        and totals.links + count <= len(directory.visitors.links)
        and max(totals.clicks, totals.spans) + count <= len(index.time_lows)
        and totals.events + events + BLOCK <= len(index.events)
        and totals.postings + postings <= len(index.postings)
    )


@kernel
def has_room_for(index: IndexArrays, directory: Directory, events: Array) -> bool:
    """Whether all of these EVENT records are sure to fit."""
    count, places, postings = len(events), 0, 0
    for event in events:
        if event.item >= len(index.items):
            return False
        postings += room_for_posting(index.items[event.item]) + 2 * count
        number = session_of(directory, event.session)
        places += _room_of(count + (0 if number == NONE else i64(index.sessions[number].length)))
    return _has_room(index, directory, count, places, postings)


@inline
def _insert_event(index: IndexArrays, session: Any, event: int, click: int) -> int:
    """Put the click in its place among the session's events, and return the place."""
    totals, events, clicks = index.totals[0], index.events, index.click_numbers
    start, length = i64(session.start), i64(session.length)
    if length == 0 or start < totals.built_events or length == _room_of(length):
        for offset in range(length):
            events[totals.events + offset] = events[start + offset]
            clicks[totals.events + offset] = clicks[start + offset]
        start = totals.events
        session.start = start
        totals.events += _room_of(length + 1)
    place = start + length
    while place > start and precedes(index, click, i64(clicks[place - 1])):
        events[place], clicks[place] = events[place - 1], clicks[place - 1]
        place -= 1
    events[place], clicks[place] = event, click
    session.length += 1
    return place


@inline
def _session_for(index: IndexArrays, directory: Directory, event: Any, pause: int) -> int:
    """The session that an event continues, or NONE."""
    number = session_of(directory, event.session)
    if event.session == ~event.visitor:  # it named no session
        pause = IDLE
    if number != NONE and pause and index.sessions[number].length:
        last = time_of(index, _last_click(index, index.sessions[number]))
        return NONE if event.time - last > pause else number
    return number


@inner
def learn_event(
    index: IndexArrays, directory: Directory, popularity: Popularity, event: Any, pause: int
) -> bool:
    """Learn one EVENT. Returns False, having changed nothing, when the index is full."""
    totals, item, time = index.totals[0], i64(event.item), event.time
    number = _session_for(index, directory, event, pause)
    length = 0 if number == NONE else i64(index.sessions[number].length)
    if number != NONE and length == 0:
        return True  # a robot
    if length == totals.max_session_clicks:
        _empty_session(index, directory, popularity, number)
        totals.robots += 1
        return True
    if item >= len(index.items) or not _has_room(
        index, directory, 1, _room_of(length + 1), room_for_posting(index.items[item])
    ):
        return False

    if number == NONE:
        number = totals.sessions
        directory.keys[number] = event.session
        enter_session(directory, number)
        totals.sessions += 1
        totals.held_sessions += 1
    add_items_up_to(index, popularity, item + 1)
    click = append_time(index, time)
    if time >= totals.now or totals.held_clicks == 0:
        totals.now = time
    else:
        totals.first_late = min(totals.first_late, click)
    totals.held_clicks += 1
    group = number // SESSIONS_PER_GROUP
    directory.newest[group] = _later(index, i64(directory.newest[group]), click)
    if event.visitor:
        was_guest = directory.visitors.latest[number] == 0
        link_visitor(index, directory.visitors, event.visitor, number, click)
        if was_guest:
            count_orders(index, directory, number, 1)
    if event.type == PURCHASE and not buys(index.events[places_of(index, number)], item):
        count_order(index, directory, number, item, 1)
    if event.value:
        index.values[click], totals.has_values = event.value, 1

    session, word = index.sessions[number], item | i64(event.type) << TYPE_SHIFT
    count_conversion(index, word, 1)
    count_sale(index, popularity, word, click, 1)
    rank_sale(index, popularity, word)
    place = _insert_event(index, session, word, click)
    for at in range(i64(session.start), i64(session.start) + session.length):
        if at != place and index.events[at] & ~TYPE_BITS == item:
            index.events[max(at, place)] |= REPEAT
            if at < place:
                return True
            # This late click is now the session's first on the item.
            remove_posting(index, popularity, item, i64(index.click_numbers[at]))
            session.distinct -= 1
            break
    session.distinct += 1
    add_posting(index, popularity, item, click, number)
    return True


@kernel
def learn_events(
    index: IndexArrays, directory: Directory, popularity: Popularity, events: Array, pause: int
) -> int:
    """Learn EVENT records until the index is full, and return how many.

    After a `pause` other than 0, a session's key starts a new session.
    """
    for row in range(len(events)):
        if not learn_event(index, directory, popularity, events[row], pause):
            return row
    return len(events)


@inner
def _forget_session(
    index: IndexArrays, directory: Directory, popularity: Popularity, key: int
) -> int:
    cursor, clicks = first_cursor(directory, False, key), 0
    while cursor:
        number, cursor = next_session(directory, False, cursor)
        clicks += index.sessions[number].length
        if index.sessions[number].length:
            _empty_session(index, directory, popularity, number)
        else:
            index.totals[0].robots -= 1
        directory.keys[number] = 0
    return clicks


@kernel
def forget(
    index: IndexArrays, directory: Directory, popularity: Popularity, by_visitor: bool, key: int
) -> int:
    """Forget all sessions with a key, or all with the keys of a visitor's. Returns their clicks."""
    if not by_visitor:
        return _forget_session(index, directory, popularity, key)
    newest = cursor = first_cursor(directory, True, key)
    clicks = 0
    while cursor:
        number, cursor = next_session(directory, True, cursor)
        clicks += _forget_session(index, directory, popularity, directory.keys[number])
    cursor = newest
    while cursor:  # only now, as their orders were found by the key
        directory.visitors.keys[cursor - 1] = 0
        cursor = next_session(directory, True, cursor)[1]
    return clicks
