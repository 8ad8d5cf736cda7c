"""What the one kernel behind every list takes and returns."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nextclick.data.units import HOUR
from nextclick.index.directory import Directory
from nextclick.index.index import Index
from nextclick.index.layout import IndexArrays
from nextclick.index.popularity import Popularity
from nextclick.jit import Array, by_pointer, inline, record
from nextclick.jit.pointers import block_of
from nextclick.jit.references import REFERENCE
from nextclick.retrieval.attributes import Groups
from nextclick.retrieval.filters import NO_ITEMS, Filters
from nextclick.retrieval.options import VIEW_GOAL
from nextclick.retrieval.scratch import Scratch, new_scratch

FILL_HALF_LIFE = 6 * HOUR

BOOST = record(
    items=REFERENCE,  # bool by item: whether it meets the conditions that are not relative
    same=np.int64,  # as in Filters
    different=np.int64,
    by=np.float64,
)
PIN = record(item=np.int64, place=np.int64)  # from 0

Found: TypeAlias = tuple[Array, Array]  # a list's items and scores


class Needs(NamedTuple):
    """What a model asks of the engine."""

    window: int  # how many of the session's latest known clicks it reads
    sessions: int = 0  # the most that one query can meet
    always: bool = False  # whether it also scores a session without known clicks
    stops_early: bool = False  # whether it costs far less to score only the `wanted` best items
    lists_bought: bool = False  # whether by default it lists all that the visitor bought earlier


@by_pointer
class RuleMemory(NamedTuple):
    marks: Array  # uint8 by item, and then by cell: whether the current item has the value
    met: Array  # uint32: the items that a list has taken or passed over, in order
    scores: Array  # float32: theirs
    related: Array  # uint32: the few items that share a value with the current one
    had: Array  # uint32: the items of the visitor's past that may not be listed
    boosts: Array  # float64 by item: what the last list's scores were multiplied by
    counts: Array  # uint32 by cell: the listed items with each value
    used: Array  # uint32: how many cells have a count or a mark, and then which


@by_pointer
class Engine(NamedTuple):
    """One thread's means to run one model on one index."""

    scorer: int  # the address of the model's kernel
    parameters: Array  # the model's, as words, so that all engines have one type
    needs: Needs
    fill_ranking: int
    arrays: IndexArrays
    directory: Directory
    popularity: Popularity
    scratch: Scratch
    memory: RuleMemory


def new_rule_memory(items: int, cells: int) -> RuleMemory:
    """`cells` counts the items too. Pages that no list touches take no memory."""
    return RuleMemory(
        marks=np.zeros(cells, np.uint8),
        met=np.empty(items + 1, np.uint32),
        scores=np.empty(items + 1, np.float32),
        related=np.empty(items, np.uint32),
        had=np.empty(items, np.uint32),
        boosts=np.empty(items),
        counts=np.zeros(cells, np.uint32),
        used=np.zeros(cells - items + 1, np.uint32),
    )


def new_engine(index: Index, parameters: Any, needs: Needs) -> Engine:
    """It has no scorer until `start_engine` gives it one."""
    items = len(index.arrays.items)
    return Engine(
        0,
        block_of(parameters),
        needs,
        index.popularity_for(FILL_HALF_LIFE)[0],
        index.arrays,
        index.directory,
        index.popularity,
        new_scratch(index, needs.sessions),
        new_rule_memory(items, items),
    )


@inline
def use_cell(memory: RuleMemory, cell: int) -> None:
    """Note a cell that is about to change. Its item may have other values by the list's end."""
    if memory.counts[cell] == 0 and memory.marks[cell] == 0:
        memory.used[0] += 1
        memory.used[memory.used[0]] = cell


@inline
def clear_cells(memory: RuleMemory) -> None:
    for cell in memory.used[1 : 1 + memory.used[0]]:
        memory.counts[cell] = memory.marks[cell] = 0
    memory.used[0] = 0


@by_pointer
class ListRules(NamedTuple):
    """What changes the order of the items that the filters let through."""

    active: bool = False
    has_caps: bool = False
    cells: int = 0  # one more than the last cell of the filters' attributes
    compared: int = 0  # a bit for each attribute that is compared with the current item's
    groups: Groups = Groups(NO_ITEMS, NO_ITEMS)  # by an attribute that must be the current item's
    first_group: int = 0  # that attribute's first cell
    pins: Array = np.empty(0, PIN)  # by place
    boosts: Array = np.empty(0, BOOST)
    prices: Array = np.empty(0, np.float32)  # by item, if scores are weighed by them
    top_weight: float = 1.0  # no score is multiplied by more


NO_RULES = ListRules()


class Request(NamedTuple):
    """The options of a list, as the kernel takes them."""

    n: int  # with the places before `offset`
    repeats: int
    fill: bool
    filters: Filters
    goal: int = VIEW_GOAL
    to_rank: Array = NO_ITEMS
    rules: ListRules = NO_RULES
    offset: int = 0


class Lists(NamedTuple):
    """A row for each query."""

    items: Array  # uint32 [rows, n or more]
    scores: Array  # float32 [rows, n or more]
    counts: Array  # int64 [rows, 2]: the list's length, and how much of it is the model's


def new_lists(rows: int, n: int) -> Lists:
    return Lists(
        np.empty((rows, n), np.uint32),
        np.empty((rows, n), np.float32),
        np.zeros((rows, 2), np.int64),
    )
