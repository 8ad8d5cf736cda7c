"""The one kernel behind every list: score, apply repeats and filters, rank, fill."""

from typing import Any, Literal, NamedTuple

from nextclick.compiled import Array, i64, inline, kernel
from nextclick.index.boards import Boards
from nextclick.index.ids import session_of
from nextclick.index.layout import NONE, Directory, Store, session_count
from nextclick.models.base import NO_BOARD, score
from nextclick.models.fill import (
    ALLOWED,
    EXCLUDED,
    PASSED,
    Ask,
    Filters,
    continue_from,
    mark,
    passes,
)
from nextclick.models.likeness import Kin
from nextclick.models.query import close_query, is_usable, open_query
from nextclick.models.scratch import Scratch
from nextclick.recommender.rank import rank

Repeats = Literal["skip-last", "skip-seen", "allow"]
SKIP_LAST, SKIP_SEEN, ALLOW = range(3)
POLICIES = {"skip-last": SKIP_LAST, "skip-seen": SKIP_SEEN, "allow": ALLOW}


class Engine(NamedTuple):
    """All that stays the same from call to call."""

    model: Any
    window: int
    fill_board: int
    store: Store
    directory: Directory
    boards: Boards
    scratch: Scratch
    marks: Array  # uint8 by item
    kin: Kin


class Request(NamedTuple):
    n: int
    repeats: int
    fill: bool
    filters: Filters


class Lists(NamedTuple):
    """A row for each query."""

    items: Array  # uint32 [rows, n or more]
    scores: Array  # float32 [rows, n or more]
    counts: Array  # int64 [rows, 2]: the list's length, and how much of it is the model's


@inline
def _forbidden(store: Store, kin: Kin, clicks: Array, repeats: int) -> tuple[int, int]:
    """The range of clicks whose items may not be returned."""
    if repeats != SKIP_LAST:
        return 0, len(clicks) if repeats == SKIP_SEEN else 0
    end = len(clicks)
    while end > 0 and not is_usable(store, kin, i64(clicks[end - 1])):
        end -= 1
    return max(end - 1, 0), end


@inline
def _answer_one(
    engine: Engine, request: Request, clicks: Array, own: int, items: Array, scores: Array
) -> tuple[int, int]:
    store, marks, filters = engine.store, engine.marks, request.filters
    query, _, picker, tally = engine.scratch
    open_query(store, engine.kin, query, clicks, engine.window, own)
    board, ask = NO_BOARD, Ask(len(items), filters, marks, engine.boards, engine.kin)
    if query.size[0].steps or not engine.window:
        board = score(engine.model, store, engine.scratch, ask)
    close_query(query)

    start, end = _forbidden(store, engine.kin, clicks, request.repeats)
    forbidden = clicks[start:end]
    for item in forbidden:
        if item < store.totals[0].items:
            tally.scores[item] = 0
    if filters.active:
        for item in tally.touched[: tally.size[0].touched]:
            tally.scores[item] *= passes(filters, marks, item)
    ranked = count = rank(store, tally, picker, items, scores)

    if count < len(items) and (board != NO_BOARD or request.fill):
        mark(store, marks, forbidden, PASSED, True)
        mark(store, marks, items[:ranked], PASSED, True)
        source = engine.fill_board if board == NO_BOARD else board
        count = continue_from(store, ask, source, picker.entries, (items, scores), ranked)
        mark(store, marks, forbidden, PASSED, False)
        mark(store, marks, items[:ranked], PASSED, False)
        # After a model's own scores its board only breaks the tie at zero, so it stays below 1.
        scale = 1 / (session_count(store) + 1) if engine.window else 1.0
        for at in range(ranked, count):
            scores[at] *= scale * (board != NO_BOARD)
        if board != NO_BOARD:
            return count, count
    return count, ranked


@kernel
def answer(engine: Engine, request: Request, clicks: Array, queries: Array, lists: Lists) -> None:
    """Answer each row of `queries`: a start and an end in `clicks`, and a session's key or 0."""
    store, marks, filters = engine.store, engine.marks, request.filters
    mark(store, marks, filters.exclude, EXCLUDED, True)
    mark(store, marks, filters.only, ALLOWED, True)
    for row in range(len(queries)):
        key = queries[row, 2]
        lists.counts[row, 0], lists.counts[row, 1] = _answer_one(
            engine,
            request,
            clicks[queries[row, 0] : queries[row, 1]],
            session_of(engine.directory, key) if key else NONE,
            lists.items[row][: request.n],
            lists.scores[row][: request.n],
        )
    mark(store, marks, filters.exclude, EXCLUDED, False)
    mark(store, marks, filters.only, ALLOWED, False)
