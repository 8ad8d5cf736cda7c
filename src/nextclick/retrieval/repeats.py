"""What the repeats policy keeps out of a list: items of the session, and of the visitor's past."""

from typing import Any

from nextclick.data.event_types import PURCHASE
from nextclick.index.directory import Directory
from nextclick.index.layout import IndexArrays, item_of, latest_places, type_of
from nextclick.index.lookup import first_cursor, next_session
from nextclick.index.reorders import HISTORY_EVENTS, is_bought_again
from nextclick.jit import Array, inline, inner, u32
from nextclick.retrieval.filters import PASSED
from nextclick.retrieval.options import ALLOW, SKIP_BOUGHT, SKIP_KNOWN, SKIP_SEEN

HAD = 128  # a mark: the visitor has had the item, and it may not be listed to them again


@inline
def _skips_seen(repeats: int) -> bool:
    return repeats in (SKIP_SEEN, SKIP_KNOWN)


@inline
def forbid_repeats(
    clicks: Array, repeats: int, current: int, known: int, scores: Array, marks: Array, on: bool
) -> None:
    """Clear the scores of the session's items that may not be listed, and mark or unmark them."""
    for at in range(len(clicks) * (repeats != ALLOW)):
        item = item_of(clicks[at])
        is_repeat = _skips_seen(repeats) or at == current
        if (is_repeat or type_of(clicks[at])) and item < known:
            scores[item] = 0
            marks[item] = marks[item] | PASSED if on else marks[item] & ~PASSED


@inline
def count_forbidden(clicks: Array, repeats: int) -> int:
    """A model that reads only the last few clicks would count these among its wanted items."""
    count = 0
    for click in clicks:
        count += _skips_seen(repeats) or type_of(click) > 0
    return count


@inline
def reads_history(index: IndexArrays, repeats: int, visitor: int, lists_bought: bool) -> bool:
    """Whether the policy may keep out anything of the visitor's past."""
    if repeats in (SKIP_BOUGHT, SKIP_KNOWN):
        return True
    return bool(visitor and index.totals[0].conversions and repeats != ALLOW and not lists_bought)


@inline
def _is_forbidden(index: IndexArrays, repeats: int, event: int) -> bool:
    if repeats == SKIP_KNOWN:
        return True
    if type_of(event) != PURCHASE:
        return False
    return repeats == SKIP_BOUGHT or not is_bought_again(index, item_of(event))


@inner
def mark_history(
    index: IndexArrays, directory: Directory, repeats: int, asked: Any, marks: Array, had: Array
) -> int:
    """Mark the forbidden items of a QUERY's visitor, or else of its session's id.

    They are also written to `had`. Returns how many they are.
    """
    by_visitor, left, count = asked.visitor != 0, HISTORY_EVENTS, 0
    cursor = first_cursor(directory, by_visitor, asked.visitor if by_visitor else asked.session)
    while cursor and left > 0:
        session, cursor = next_session(directory, by_visitor, cursor)
        events = index.events[latest_places(index, session, left)]
        for event in events:
            item = u32(item_of(event))
            if _is_forbidden(index, repeats, event) and not marks[item] & HAD:
                marks[item] |= HAD
                had[u32(count)] = item
                count += 1
        left -= max(len(events), 1)
    return count
