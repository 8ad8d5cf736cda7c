"""Reading single sessions and items back from an index."""

from nextclick.compiled import Array, i64, kernel
from nextclick.index.ids import session_of
from nextclick.index.layout import NONE, REPEAT, Directory, Store, time_of


@kernel
def read_session(store: Store, directory: Directory, key: int, found: Array) -> int:
    """Write a session's last clicks as columns of items and times, and return how many."""
    number = session_of(directory, key)
    if number == NONE:
        return 0
    session = store.sessions[number]
    count = min(i64(session.length), found.shape[1])
    for offset in range(count):
        at = session.start + session.length - count + offset
        found[0, offset] = store.visits[at] & REPEAT - 1
        found[1, offset] = time_of(store, i64(store.visit_clicks[at]))
    return count


@kernel
def mark_held(
    store: Store, directory: Directory, rows: tuple[Array, Array, Array], held: Array
) -> None:
    """For each row of keys, items and times, whether the index has that very click."""
    keys, items, times = rows
    for row in range(len(held)):
        number = session_of(directory, keys[row])
        held[row] = False
        if number != NONE:
            session = store.sessions[number]
            for at in range(i64(session.start), i64(session.start) + session.length):
                if store.visits[at] & REPEAT - 1 == items[row]:
                    held[row] |= time_of(store, i64(store.visit_clicks[at])) == times[row]
