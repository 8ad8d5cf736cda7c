"""The one kernel behind every list: score, apply repeats and filters, rank, fill."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from nextclick.index.directory import session_of
from nextclick.index.index import Index
from nextclick.index.layout import NONE, IndexArrays, item_of, type_of
from nextclick.jit import Array, bind, inline, kernel
from nextclick.retrieval.current import allow_related, mark_current
from nextclick.retrieval.engine import (
    Engine,
    Found,
    ListRules,
    Lists,
    Needs,
    Request,
    clear_cells,
    new_engine,
    new_lists,
)
from nextclick.retrieval.fill import fill_from, fill_from_table, for_goal, score_fill
from nextclick.retrieval.filters import (
    ALLOWED,
    EXCLUDED,
    NO_FILTERS,
    NO_ITEMS,
    PASSED,
    Filters,
    exists,
    mark,
    passes,
)
from nextclick.retrieval.list_rules import follow_rules
from nextclick.retrieval.query import IN_CART, QUERY, close_query, open_query
from nextclick.retrieval.rank import rank
from nextclick.retrieval.repeats import (
    HAD,
    count_forbidden,
    forbid_repeats,
    mark_history,
    reads_history,
)
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, call_scorer, scorer_address

Answer: TypeAlias = Callable[[Engine, Request, Array, Array, Lists], None]


@inline
def _current_place(index: IndexArrays, filters: Filters, clicks: Array) -> int:
    """Of the last click on an item that a list could hold, or -1."""
    for at in range(len(clicks) - 1, -1, -1):
        if type_of(clicks[at]) != IN_CART and exists(index, filters, item_of(clicks[at])):
            return at
    return -1


@inline
def _first_wanted(needs: Needs, rules: ListRules, n: int) -> int:
    """How many of the best items that may be listed the model must get right."""
    if needs.stops_early:
        return n * (1 + 3 * rules.active)
    reorders = rules.has_caps or len(rules.boosts) + len(rules.prices) > 0
    return NONE if reorders else n + len(rules.pins)


@inline
def _narrowed(filters: Filters, only: Array, count: int, has_marks: bool) -> Filters:
    """The filters, restricted to the first `count` of these items unless that is negative."""
    return Filters(
        filters.exclude,
        filters.only if count < 0 else only[:count],
        filters.restricted or count >= 0,
        filters.permitted,
        filters.active or has_marks,
        filters.attributes,
        filters.same,
        filters.different,
        filters.rows,
        filters.table,
    )


@inline
def _answer_one(
    engine: Engine, request: Request, clicks: Array, asked: Any, found: Found, wanted: int
) -> tuple[int, int]:
    index, needs, memory, rules = engine.arrays, engine.needs, engine.memory, request.rules
    (query, _, top_k, accumulator), (items, scores) = engine.scratch, found
    marks, known, related = memory.marks, index.totals[0].items, -1
    if rules.compared:
        mark_current(request.filters.attributes, rules.compared, memory, clicks, known)
    if len(rules.groups.starts) and not request.filters.restricted:
        related = allow_related(rules, memory, known)
    repeats, had = request.repeats, 0
    if reads_history(index, repeats, asked.visitor, needs.lists_bought):
        had = mark_history(index, engine.directory, repeats, asked, marks, memory.had)
    filters = _narrowed(request.filters, memory.related, related, had > 0)
    scoring = ScoringContext(
        wanted + (count_forbidden(clicks, request.repeats) if needs.stops_early else 0),
        request.goal,
        filters,
        marks,
        request.to_rank,
        clicks,
        asked.session,
        asked.visitor,
        engine.directory,
        engine.popularity,
    )
    own = NO_RANKING
    open_query(index, query, clicks, needs.window, session_of(engine.directory, asked.session))
    if query.size[0].steps or needs.always:
        parameters = engine.parameters.ctypes.data
        own = call_scorer(engine.scorer, (parameters, index, engine.scratch, scoring))
    close_query(query)

    current = -1 if len(request.to_rank) else _current_place(index, filters, clicks)
    forbid_repeats(clicks, repeats, current, known, accumulator.scores, marks, True)
    if filters.active:
        for item in accumulator.touched[: accumulator.size[0].touched]:
            accumulator.scores[item] *= passes(filters, marks, item)
    trending = for_goal(scoring, engine.fill_ranking)
    continuing = trending if own == NO_RANKING and request.fill else own
    if rules.active:
        work = accumulator, top_k, memory
        count, ranked = follow_rules(
            index, scoring, rules, needs, work, (own, continuing), wanted, request.fill, found
        )
    else:
        ranked = count = rank(index, accumulator, top_k, items, scores, True)
        if count < len(items) and continuing != NO_RANKING:
            scored = items[:count]
            mark(index, marks, scored, PASSED, True)
            count = fill_from(index, scoring, continuing, top_k.entries, found, count)
            score_fill(index, needs, own, scores[ranked:count])
            ranked = ranked if own == NO_RANKING else count
            if request.fill and count < len(items):
                count = fill_from_table(index, scoring, top_k.entries, found, count)
            mark(index, marks, scored, PASSED, False)
    forbid_repeats(clicks, repeats, current, known, accumulator.scores, marks, False)
    mark(index, marks, memory.related[: max(related, 0)], ALLOWED, False)
    mark(index, marks, memory.had[:had], HAD, False)
    clear_cells(memory)
    return count, ranked


@kernel
def answer(engine: Engine, request: Request, clicks: Array, queries: Array, lists: Lists) -> None:
    """Make a list for each QUERY record. The engine's memory must have the rules' cells."""
    index, marks, filters = engine.arrays, engine.memory.marks, request.filters
    assert request.rules.cells <= len(marks)
    mark(index, marks, filters.exclude, EXCLUDED, True)
    mark(index, marks, filters.only, ALLOWED, True)
    for row in range(len(queries)):
        session = clicks[queries[row].start : queries[row].end]
        found = lists.items[row][: request.n], lists.scores[row][: request.n]
        count, ranked, wanted = -1, 0, _first_wanted(engine.needs, request.rules, request.n)
        while count < 0:  # again if the rules reach further than the model went
            count, ranked = _answer_one(engine, request, session, queries[row], found, wanted)
            wanted *= 4
        lists.counts[row, 0], lists.counts[row, 1] = count, ranked
    mark(index, marks, filters.exclude, EXCLUDED, False)
    mark(index, marks, filters.only, ALLOWED, False)


def start_engine(index: Index, parameters: Any, needs: Needs) -> tuple[Engine, Answer]:
    """An engine for a model's parameters, and `answer` bound to it. Compiles or loads both."""
    engine, request = new_engine(index, parameters, needs), Request(1, 0, True, NO_FILTERS)
    bound = bind(answer, engine, request, NO_ITEMS, np.empty(0, QUERY), new_lists(0, 0))
    return engine._replace(scorer=scorer_address(parameters, index, engine.scratch)), bound
