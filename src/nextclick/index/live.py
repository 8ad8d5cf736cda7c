"""Learning a click and forgetting a session, in place."""

from typing import Any

from nextclick.compiled import Array, i64, inline, kernel, step
from nextclick.index.boards import Boards, enlist_up_to
from nextclick.index.ids import session_of, slot_of
from nextclick.index.layout import (
    NONE,
    REPEAT,
    SESSIONS_PER_GROUP,
    Directory,
    Store,
    append_time,
    precedes,
    time_of,
)
from nextclick.index.postings import add_posting, remove_posting, room_for_posting
from nextclick.intrinsics import BLOCK, bit_length


@inline
def _room_of(length: int) -> int:
    """The visits set aside for a learned session of this length."""
    return i64(1 << bit_length(max(length, 4) - 1))


@step
def _later(store: Store, one: int, other: int) -> int:
    """The later of two clicks, either of which may be NONE."""
    if one == NONE or other == NONE:
        return min(one, other)
    return other if precedes(store, one, other) else one


@inline
def _last_click(store: Store, session: Any) -> int:
    return i64(store.visit_clicks[session.start + session.length - 1]) if session.length else NONE


@step
def _find_now(store: Store, directory: Directory, group: int) -> None:
    """Find the newest click of a group of sessions that has lost it, and then of the index."""
    totals = store.totals[0]
    newest = i64(NONE)
    first = group * SESSIONS_PER_GROUP
    for number in range(first, min(first + SESSIONS_PER_GROUP, totals.sessions)):
        newest = _later(store, newest, _last_click(store, store.sessions[number]))
    was_now = time_of(store, i64(directory.newest[group])) == totals.now
    directory.newest[group] = newest
    if was_now:
        for other in range(totals.sessions // SESSIONS_PER_GROUP + 1):
            newest = _later(store, newest, i64(directory.newest[other]))
        totals.now = 0 if newest == NONE else time_of(store, newest)


@step
def _empty_session(store: Store, directory: Directory, boards: Boards, number: int) -> None:
    session, totals = store.sessions[number], store.totals[0]
    last = _last_click(store, session)
    for at in range(i64(session.start), i64(session.start) + session.length):
        if store.visits[at] < REPEAT:
            remove_posting(store, boards, i64(store.visits[at]), i64(store.visit_clicks[at]))
    totals.held_sessions -= 1
    totals.held_clicks -= session.length
    session.length, session.distinct = 0, 0
    if directory.newest[number // SESSIONS_PER_GROUP] == last:
        _find_now(store, directory, number // SESSIONS_PER_GROUP)


@inline
def _has_room(store: Store, item: int, length: int) -> bool:
    totals = store.totals[0]
    return bool(
        item < len(store.items)
        and totals.sessions < len(store.sessions)
        and totals.clicks < len(store.time_lows)
        and totals.spans < len(store.spans)
        and totals.visits + _room_of(length + 1) + BLOCK <= len(store.visits)
        and totals.postings + room_for_posting(store.items[item]) <= len(store.postings)
    )


@inline
def _insert_visit(store: Store, session: Any, item: int, click: int) -> int:
    """Put the click in its place among the session's visits, and return the place."""
    totals, visits, clicks = store.totals[0], store.visits, store.visit_clicks
    start, length = i64(session.start), i64(session.length)
    if length == 0 or start < totals.built_visits or length == _room_of(length):
        for offset in range(length):
            visits[totals.visits + offset] = visits[start + offset]
            clicks[totals.visits + offset] = clicks[start + offset]
        start = totals.visits
        session.start = start
        totals.visits += _room_of(length + 1)
    place = start + length
    while place > start and precedes(store, click, i64(clicks[place - 1])):
        visits[place], clicks[place] = visits[place - 1], clicks[place - 1]
        place -= 1
    visits[place], clicks[place] = item, click
    session.length += 1
    return place


@step
def learn_click(
    store: Store, directory: Directory, boards: Boards, key: int, item: int, time: int
) -> bool:
    """Learn one click. Returns False, having changed nothing, when the index is full."""
    totals = store.totals[0]
    number = session_of(directory, key)
    length = 0 if number == NONE else i64(store.sessions[number].length)
    if number != NONE and length == 0:
        return True  # a robot
    if length == totals.max_session_clicks:
        _empty_session(store, directory, boards, number)
        totals.robots += 1
        return True
    if not _has_room(store, item, length):
        return False

    if number == NONE:
        number = totals.sessions
        directory.slots[slot_of(directory, key)] = number + 1
        directory.keys[number] = key
        totals.sessions += 1
        totals.held_sessions += 1
    enlist_up_to(store, boards, item + 1)
    click = append_time(store, time)
    if time >= totals.now or totals.held_clicks == 0:
        totals.now = time
    else:
        totals.first_late = min(totals.first_late, click)
    totals.held_clicks += 1
    group = number // SESSIONS_PER_GROUP
    directory.newest[group] = _later(store, i64(directory.newest[group]), click)

    session = store.sessions[number]
    place = _insert_visit(store, session, item, click)
    for at in range(i64(session.start), i64(session.start) + session.length):
        if at != place and store.visits[at] == item:
            store.visits[max(at, place)] |= REPEAT
            if at < place:
                return True
            # This late click is now the session's first on the item.
            remove_posting(store, boards, item, i64(store.visit_clicks[at]))
            session.distinct -= 1
            break
    session.distinct += 1
    add_posting(store, boards, item, click, number)
    return True


@kernel
def learn_clicks(
    store: Store, directory: Directory, boards: Boards, keys: Array, items: Array, times: Array
) -> int:
    """Learn clicks until the index is full, and return how many."""
    for row in range(len(times)):
        if not learn_click(store, directory, boards, keys[row], i64(items[row]), times[row]):
            return row
    return len(times)


@kernel
def forget_session(store: Store, directory: Directory, boards: Boards, key: int) -> bool:
    number = session_of(directory, key)
    if number == NONE:
        return False
    if store.sessions[number].length:
        _empty_session(store, directory, boards, number)
    else:
        store.totals[0].robots -= 1
    directory.keys[number] = 0
    return True
