"""Reading a session's clicks into a query."""

from nextclick.compiled import Array, i64, inline, u32
from nextclick.index.layout import NONE, Store, is_known
from nextclick.models.likeness import Kin, stand_in
from nextclick.models.scratch import Query


@inline
def is_usable(store: Store, kin: Kin, item: int) -> bool:
    return is_known(store, item) or stand_in(store, kin, item) != NONE


@inline
def open_query(store: Store, kin: Kin, query: Query, clicks: Array, window: int, own: int) -> None:
    """Take the last `window` clicks on known items. A stand-in goes before the item it helps."""
    start, steps = len(clicks), 0
    while start > 0 and steps < window:
        start -= 1
        item = i64(clicks[start])
        steps += i64(is_known(store, item)) + i64(stand_in(store, kin, item) != NONE)
    position = terms = 0
    for click in clicks[start:]:
        for item in (stand_in(store, kin, i64(click)), i64(click)):
            if is_known(store, item):
                if query.term_of[item] == 0:
                    term = query.terms[terms]
                    term.item, term.taken = item, 0
                    terms += 1
                    query.term_of[item] = terms
                number = u32(query.term_of[item] - 1)
                query.steps[position] = number
                position += 1
                query.terms[number].position = position
    size = query.size[0]
    size.steps, size.terms, size.own = steps, terms, own


@inline
def current_item(query: Query) -> int:
    return i64(query.terms[query.steps[query.size[0].steps - 1]].item)


@inline
def close_query(query: Query) -> None:
    for number in range(query.size[0].terms):
        query.term_of[query.terms[number].item] = 0
