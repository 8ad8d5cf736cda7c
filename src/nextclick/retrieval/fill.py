"""Continuing a list from a ranking by popularity, and then from the item table."""

from nextclick.index.layout import LOW, IndexArrays, is_known, session_count
from nextclick.index.popularity import ahead, count_now, sales_ranking
from nextclick.jit import Array, i64, inline, inner
from nextclick.jit.heap import heap_by
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.filters import in_table, passes, relates
from nextclick.retrieval.options import VIEW_GOAL
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext

_sift_up, _sift_down = heap_by(ahead)

# Conditions relative to the current item may match nothing, which no cache can know beforehand.
MAX_UNRELATED = 10_000  # items in a row, after which the fill gives up


@inline
def for_goal(scoring: ScoringContext, ranking: int) -> int:
    """A ranking by sessions, or its twin by sales if the goal is not views."""
    return i64(ranking) if scoring.goal == VIEW_GOAL else sales_ranking(scoring.popularity, ranking)


@inner
def fill_from(
    index: IndexArrays,
    scoring: ScoringContext,
    ranking: int,
    frontier: Array,
    found: tuple[Array, Array],
    count: int,
) -> int:
    """Append the ranking's best unmarked items to `found`, and return the new count.

    The ranking is a heap, so the next best item is a child of one already seen. `frontier` is a
    small heap of those children, or of the `only` items.
    """
    items, scores = found
    filters, popularity, known = scoring.filters, scoring.popularity, index.totals[0].items
    decayed, heap, size = popularity.decayed[ranking], popularity.heaps[ranking], 0
    context = index, decayed
    for item in filters.only if filters.restricted else heap[: min(known, 1)]:
        if is_known(index, i64(item)):
            frontier[size] = item
            size += 1
    for place in range(size // 2 - 1, -1, -1):
        _sift_down(context, frontier, size, place, frontier[place])
    unrelated = 0
    while size > 0 and count < len(items) and unrelated < MAX_UNRELATED:
        item = frontier[0]
        if index.items[item].degree == 0:
            break
        if passes(filters, scoring.marks, item):
            items[count], scores[count] = item, count_now(index, popularity, ranking, item)
            count += 1
        if filters.same | filters.different and not filters.restricted:
            fits = filters.permitted[item] and relates(filters, scoring.marks, item)
            unrelated = 0 if fits else unrelated + 1
        size -= 1
        _sift_down(context, frontier, size, 0, frontier[size])
        if not filters.restricted:
            first = 2 * decayed[item].place + 1
            for child in range(first, min(first + 2, known)):
                _sift_up(context, frontier, size, size, i64(heap[child]))
                size += 1
    return count


@inline
def _is_lower(_: int, one: int, other: int) -> bool:
    return one < other


_, _sift_down_lowest = heap_by(_is_lower)


@inline
def _heap_of_only(scoring: ScoringContext, heap: Array) -> int:
    """Make a heap of the `only` items' entries in the table, and return its size."""
    filters, size = scoring.filters, 0
    for item in filters.only:
        if in_table(filters, item):
            heap[size] = i64(filters.rows[item]) << 32 | i64(item)
            size += 1
    for place in range(size // 2 - 1, -1, -1):
        _sift_down_lowest(0, heap, size, place, heap[place])
    return size


@inner
def fill_from_table(
    index: IndexArrays, scoring: ScoringContext, heap: Array, found: tuple[Array, Array], count: int
) -> int:
    """Append the catalogue's unmarked items that have no sessions, in its order. As `fill_from`."""
    (items, scores), filters, unrelated = found, scoring.filters, 0
    size = _heap_of_only(scoring, heap) if filters.restricted else len(filters.table)
    for at in range(size):
        if count == len(items) or unrelated == MAX_UNRELATED:
            break
        if filters.restricted:
            item, left = heap[0] & LOW, size - at - 1
            _sift_down_lowest(0, heap, left, 0, heap[left])
        else:
            item = filters.table[at] & LOW
        is_new = in_table(filters, item) and index.items[item].degree == 0
        if is_new and passes(filters, scoring.marks, item):
            items[count], scores[count] = item, 0
            count += 1
        if filters.same | filters.different and not filters.restricted:
            unrelated = 0 if relates(filters, scoring.marks, item) else unrelated + 1
    return count


@inline
def score_fill(index: IndexArrays, needs: Needs, own_ranking: int, scores: Array) -> None:
    """Turn counts into scores: 0, unless the fill is from the model's own ranking."""
    # After a model's own scores its ranking only breaks the tie at zero, so it stays below 1.
    scale = 1 / (session_count(index) + 1) if needs.window else 1.0
    for at in range(len(scores)):
        scores[at] *= scale * (own_ranking != NO_RANKING)
