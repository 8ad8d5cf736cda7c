"""The current item, with which relative conditions compare. For a bare cart, all its items."""

from typing import Any

from nextclick.index.layout import item_of, type_of
from nextclick.jit import Array, i64, inline, inner
from nextclick.retrieval.attributes import (
    BOUND_CELLS,
    NO_NUMBER,
    cell_at,
    is_in_bound,
    number_of,
    values_of,
)
from nextclick.retrieval.engine import ListRules, RuleMemory, use_cell
from nextclick.retrieval.filters import ALLOWED
from nextclick.retrieval.query import IN_CART

# The fill needs about g steps for a list of g related items, or 30 N / g in a heap of all N.
_FEW = 30


@inline
def current_clicks(clicks: Array, known: int) -> slice:
    """The last click on an item that has a number, even if it is too new to have any sessions."""
    end = len(clicks)
    while end and item_of(clicks[end - 1]) >= known:
        end -= 1
    return slice(end - 1 if end and type_of(clicks[end - 1]) != IN_CART else 0, end)


@inline
def _widen_bound(attribute: Any, memory: RuleMemory, item: int) -> None:
    """Let this item set the bound, unless another of the cart's allows as much."""
    if number_of(attribute, item) != NO_NUMBER and not is_in_bound(attribute, memory.marks, item):
        for place in range(BOUND_CELLS):
            cell = attribute.first_cell + place
            use_cell(memory, cell)
            memory.counts[cell] = 1  # its mark may be 0, and it must be noted only once
            memory.marks[cell] = (item + 1) >> 8 * place & 255


@inner
def mark_current(
    attributes: Array, compared: int, memory: RuleMemory, clicks: Array, known: int
) -> None:
    """Mark the cells of the current item's values."""
    for click in clicks[current_clicks(clicks, known)]:
        for number in range(len(attributes)):
            if compared >> number & 1 and item_of(click) < known:
                if attributes[number].sign:
                    _widen_bound(attributes[number], memory, i64(item_of(click)))
                    continue
                for place in values_of(attributes[number], item_of(click)):
                    cell = cell_at(attributes[number], place)
                    use_cell(memory, cell)
                    memory.marks[cell] = 1


@inner
def allow_related(rules: ListRules, memory: RuleMemory, known: int) -> int:
    """If few items are in the marked groups, mark them as allowed and put them in `related`.

    Returns how many they are, or else -1.
    """
    (starts, members), marked = rules.groups, memory.used[1 : 1 + memory.used[0]]
    size = count = 0
    for cell in marked:
        value = cell - rules.first_group
        if 0 <= value < len(starts) - 1:
            size += starts[value + 1] - starts[value]
    if size * size > _FEW * known:
        return -1
    for cell in marked:
        value = cell - rules.first_group
        if 0 <= value < len(starts) - 1:
            for item in members[starts[value] : starts[value + 1]]:
                if item < known and not memory.marks[item] & ALLOWED:
                    memory.marks[item] |= ALLOWED
                    memory.related[count] = item
                    count += 1
    return count
