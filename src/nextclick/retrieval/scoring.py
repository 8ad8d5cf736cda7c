"""How the one kernel behind every list calls a model's own.

The call goes by address, so that kernel is compiled once for all models, and apart from them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from nextclick.index.directory import Directory
from nextclick.index.index import Index
from nextclick.index.layout import IndexArrays
from nextclick.index.popularity import Popularity
from nextclick.jit.compiler import Array, Function, inline, kernel
from nextclick.jit.internals import address_of, call_by_address
from nextclick.retrieval.filters import NO_FILTERS, NO_ITEMS, Filters, passes
from nextclick.retrieval.scratch import Query, Scratch

NO_RANKING = -1

_scorers: dict[type, Callable[..., int]] = {}


class ScoringContext(NamedTuple):
    """What a model may need to know of a request, beyond the query in its scratch memory."""

    wanted: int  # how many of the best items must be right; their scores may not depend on it
    goal: int
    filters: Filters
    marks: Array  # uint8 by item
    to_rank: Array  # uint32: distinct items that must all be scored, or empty for a list
    clicks: Array  # as given, with unknown items
    session: int  # keys, or 0
    visitor: int
    directory: Directory
    popularity: Popularity


@inline
def counts_towards_list(
    index: IndexArrays, query: Query, scoring: ScoringContext, item: int
) -> bool:
    """Whether a model may count an item among the `wanted` ones."""
    listable = index.items[item].degree > 0 and passes(scoring.filters, scoring.marks, item)
    return bool(listable and query.term_of[item] == 0)


def scorer(parameters: type) -> Callable[[Function], Function]:
    """Make a function the kernel of the models whose parameters are this `by_pointer` class.

    It takes (parameters, index, scratch, scoring), and adds the query's scores to the accumulator.
    It returns NO_RANKING, or the ranking by popularity that continues the model's own.
    """

    def register(function: Function) -> Function:
        _scorers[parameters] = kernel(function)
        return function

    return register


def scorer_address(parameters: Any, index: Index, scratch: Scratch) -> int:
    """Where the kernel for these parameters is. The first call compiles or loads it."""
    marks, tables = np.empty(0, np.uint8), (index.directory, index.popularity)
    scoring = ScoringContext(0, 0, NO_FILTERS, marks, NO_ITEMS, NO_ITEMS, 0, 0, *tables)
    return address_of(_scorers[type(parameters)], parameters, index.arrays, scratch, scoring)


call_scorer = call_by_address(numba.int64)
