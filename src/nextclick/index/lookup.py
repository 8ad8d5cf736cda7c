"""Reading single sessions and visitors back from an index."""

from nextclick.index.directory import Directory, link_at, newest_link, session_of
from nextclick.index.layout import NONE, REPEAT, IndexArrays, item_of, time_of, type_of
from nextclick.jit import Array, i64, inner, kernel


@kernel
def read_session(
    index: IndexArrays, directory: Directory, key: int, now: int, pause: int, clicks: Array
) -> int:
    """Write a session's events since its last pause, as queries take them. Returns how many."""
    number = session_of(directory, key)
    if number == NONE:
        return 0
    session = index.sessions[number]
    start = end = i64(session.start) + session.length
    while start > session.start and end - start < len(clicks):
        time = time_of(index, i64(index.click_numbers[start - 1]))
        if now - time > pause:
            break
        start, now = start - 1, time
    for at in range(start, end):
        clicks[at - start] = index.events[at] & ~REPEAT
    return i64(end - start)


@inner
def next_session(directory: Directory, by_visitor: bool, cursor: int) -> tuple[int, int]:
    """The session at a cursor from `first_cursor`, and the cursor of the one before it, or 0."""
    if by_visitor:
        visitors = directory.visitors
        return i64(visitors.links[cursor - 1].session), i64(visitors.earlier[cursor - 1])
    return cursor - 1, i64(directory.earlier[cursor - 1])


@inner
def first_cursor(directory: Directory, by_visitor: bool, key: int) -> int:
    """Start on the sessions of a visitor or of a session's key, newest first. 0 if none."""
    if by_visitor:
        return newest_link(directory.visitors, key)
    return (session_of(directory, key) + 1) & NONE


@kernel
def is_known(directory: Directory, by_visitor: bool, key: int) -> bool:
    """Whether a session or a visitor has this key, even if it is a robot's."""
    return first_cursor(directory, by_visitor, key) != 0


@kernel
def read_events(
    index: IndexArrays, directory: Directory, by_visitor: bool, key: int, events: Array
) -> int:
    """Write as many of a key's EVENT records as fit, newest first, and return how many.

    Of a session that people shared, a visitor gets only their own events.
    """
    cursor, count, visitors = first_cursor(directory, by_visitor, key), 0, directory.visitors
    while cursor and count < len(events):
        own, (number, cursor) = cursor, next_session(directory, by_visitor, cursor)
        start = i64(index.sessions[number].start)
        for at in range(start + index.sessions[number].length - 1, start - 1, -1):
            click = i64(index.click_numbers[at])
            link = link_at(visitors, number, click)
            if count < len(events) and (link == own or not by_visitor):
                event = events[count]
                event.session = directory.keys[number]
                event.visitor = visitors.keys[link - 1] if link else 0
                event.item, event.type = item_of(index.events[at]), type_of(index.events[at])
                event.time, event.value = time_of(index, click), index.values[click]
                count += 1
    return count
