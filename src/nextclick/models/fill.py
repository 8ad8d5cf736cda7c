"""What a request lets through, and continuing a list from a leaderboard."""

from typing import NamedTuple

from nextclick.compiled import Array, i64, inline, step
from nextclick.index.boards import Boards, ahead, count_now
from nextclick.index.layout import Store, is_known
from nextclick.models.likeness import Kin

# Marks on items, set while a call runs.
EXCLUDED, ALLOWED, PASSED = 1, 2, 4  # PASSED: already listed, or a forbidden repeat


class Filters(NamedTuple):
    exclude: Array  # uint32 items
    only: Array  # uint32 items, distinct
    restricted: bool  # whether `only` applies
    permitted: Array  # bool by item: available, and as `where` asks
    active: bool  # whether any item can fail


class Ask(NamedTuple):
    """What a model may need to know of a request."""

    wanted: int
    filters: Filters
    marks: Array  # uint8 by item
    boards: Boards
    kin: Kin


@inline
def mark(store: Store, marks: Array, items: Array, sign: int, on: bool) -> None:
    for item in items:
        if item < store.totals[0].items:
            marks[item] = marks[item] | sign if on else marks[item] & ~sign


@inline
def passes(filters: Filters, marks: Array, item: int) -> bool:
    return bool((marks[item] == ALLOWED * filters.restricted) & filters.permitted[item])


@step
def _sink(store: Store, standings: Array, frontier: Array, size: int, place: int) -> None:
    item = frontier[place]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and ahead(store, standings, frontier[child + 1], frontier[child]):
            child += 1
        if not ahead(store, standings, frontier[child], item):
            break
        frontier[place], place = frontier[child], child
    frontier[place] = item


@inline
def _push(store: Store, standings: Array, frontier: Array, place: int, item: int) -> None:
    while place > 0 and ahead(store, standings, item, frontier[(place - 1) >> 1]):
        frontier[place], place = frontier[(place - 1) >> 1], (place - 1) >> 1
    frontier[place] = item


@step
def continue_from(
    store: Store,
    ask: Ask,
    board: int,
    frontier: Array,
    found: tuple[Array, Array],
    count: int,
) -> int:
    """Append the board's best unmarked items to `found`, and return the new count.

    The board is a heap, so the next best item is a child of one already seen. `frontier` is a small
    heap of those children, or of the `only` items.
    """
    items, scores = found
    _, filters, marks, boards, _ = ask
    standings, heap, known = boards.standings[board], boards.heaps[board], store.totals[0].items
    size = 0
    for item in filters.only if filters.restricted else heap[: min(known, 1)]:
        if is_known(store, i64(item)):
            frontier[size] = item
            size += 1
    for place in range(size // 2 - 1, -1, -1):
        _sink(store, standings, frontier, size, place)
    while size > 0 and count < len(items):
        item = frontier[0]
        if store.items[item].degree == 0:
            break
        if passes(filters, marks, item):
            items[count], scores[count] = item, count_now(store, boards, board, item)
            count += 1
        size -= 1
        frontier[0] = frontier[size]
        _sink(store, standings, frontier, size, 0)
        if not filters.restricted:
            first = 2 * standings[item].place + 1
            for child in range(first, min(first + 2, known)):
                _push(store, standings, frontier, size, i64(heap[child]))
                size += 1
    return count
