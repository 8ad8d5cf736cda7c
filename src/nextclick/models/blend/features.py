"""Choosing a query's candidates, and the features that every ranker has of them."""

from nextclick.index.layout import NONE, IndexArrays
from nextclick.jit import Array, i64, inline, inner, u32
from nextclick.jit.intrinsics import prefetch
from nextclick.jit.simd import each, load, positive, rough_log2, save
from nextclick.models.blend.feature_groups import ITEM, SESSION, SIGNAL, log_feature
from nextclick.models.blend.history import VisitorHistory, best_of_history
from nextclick.models.blend.memory import FROM_HISTORY, OWN, TRENDING, Memory
from nextclick.models.blend.second_hop import best_others
from nextclick.retrieval.fill import fill_from
from nextclick.retrieval.filters import PASSED, mark, passes
from nextclick.retrieval.scoring import ScoringContext
from nextclick.retrieval.scratch import Query, Scratch


@inner
def append_new(index: IndexArrays, marks: Array, items: Array, count: int, end: int) -> int:
    """Keep the known items from `count` up to `end` that are not before them. Returns the count."""
    first = count
    mark(index, marks, items[:first], PASSED, True)
    for item in items[first:end]:
        items[count] = item
        count += item < index.totals[0].items and marks[item] & PASSED == 0
    mark(index, marks, items[:first], PASSED, False)
    return count


@inner
def select_candidates(
    index: IndexArrays,
    scratch: Scratch,
    memory: Memory,
    history: VisitorHistory,
    scoring: ScoringContext,
    rankings: tuple[int, int],
    sizes: tuple[int, int],
    items: Array,
) -> int:
    """The query's latest items, and those to rank; or the best of diffusion, history and trends.

    The second of the `rankings` by popularity is left out if it is negative. `sizes` are the
    shortlist, and what each ranking adds if that is full. They make up for one that is not.
    """
    query, _, top_k, accumulator = scratch
    count, marks = min(query.size[0].terms, OWN), scoring.marks
    for at in range(count):
        items[at] = query.terms[memory.leads[at + 1]].item
    if len(scoring.to_rank):
        for at in range(len(scoring.to_rank)):
            items[count + at] = scoring.to_rank[at]
        return append_new(index, marks, items, count, count + len(scoring.to_rank))
    if scoring.filters.active:
        for item in accumulator.touched[: accumulator.size[0].touched]:
            accumulator.scores[item] *= (
                passes(scoring.filters, marks, item) or query.term_of[item] > 0
            )
    best = best_others(query, accumulator, top_k, sizes[0])
    trending = min(sizes[1] + sizes[0] - best, TRENDING)
    for at in range(best):
        items[count + at] = u32(top_k.entries[at])
    count += best
    if history.size[0].sessions:
        best = best_of_history(history, query, scoring, top_k, FROM_HISTORY, False)
        for at in range(best):
            items[count + at] = u32(top_k.entries[at])
        count = append_new(index, marks, items, count, count + best)
    for ranking in rankings:
        if ranking >= 0:
            found = items[: count + trending], memory.logits
            end = fill_from(index, scoring, ranking, top_k.entries, found, count)
            count = append_new(index, marks, items, count, end)
    return count


@inline
def _trend(decayed: Array, now: float, item: int) -> float:
    return float(max(decayed[item].rank - now + 6, 0.0) * 0.2)


@inline
def _session_features(query: Query, memory: Memory, items: Array, features: Array) -> None:
    """Features of the candidates that the query holds."""
    steps = query.size[0].steps
    for at in range(len(items)):
        term = i64(query.term_of[items[at]])
        if term:
            row, back = features[at], steps - query.terms[term - 1].position
            row[ITEM.seen], row[ITEM.first], row[ITEM.back] = 1, term == 1, 2 * log_feature(back)
            row[ITEM.current], row[ITEM.previous] = back == 0, memory.ranks[term] == 2
    for position in range(max(steps - 64, 0), steps):
        place = i64(memory.places[query.steps[position] + 1])
        if place <= OWN:  # these candidates come first, in this order
            row = features[place - 1]
            row[ITEM.clicks] += (4 - row[ITEM.clicks]) / 6
            if position and query.steps[position - 1] == query.steps[steps - 1]:
                row[ITEM.followed] += (4 - row[ITEM.followed]) / 4


@inner
def compute_features(
    index: IndexArrays,
    scratch: Scratch,
    memory: Memory,
    scoring: ScoringContext,
    trends: tuple[int, ...],
    items: Array,
    features: Array,
    context: Array,
) -> None:
    """Fill in `features` and `context`, whose first row holds the totals of the signals."""
    (query, candidates, _, accumulator), popularity = scratch, scoring.popularity
    for item in items:
        prefetch(index.log_degrees, item)
        for ranking in trends:
            prefetch(popularity.decayed[ranking], item)
    totals = load(context, 0)
    scale = each(4096) / totals
    for at in range(len(items)):
        item, row = items[at], features[at]
        sums = memory.row_of[item]
        save(row, 0, rough_log2(load(memory.sums, sums) * scale + each(1)) * each(0.25))
        save(row, 1, each(0))
        row[ITEM.diffused] = log_feature(accumulator.scores[item] * 2**16)
        row[ITEM.second_hop] = log_feature(
            max(accumulator.scores[item] - memory.first_hop[sums], 0.0) * 2**18
        )
        row[ITEM.sessions] = index.log_degrees[item] * 0.25
    save(context, 1, each(0))
    for number in range(len(trends)):
        decayed, column = popularity.decayed[trends[number]], ITEM.trend_minutes + number
        now = index.totals[0].now / popularity.half_lives[trends[number]]
        for at in range(len(items)):
            features[at, column] = _trend(decayed, now, items[at])
        top = popularity.heaps[trends[number], 0]
        context[SESSION.top_trend_minutes + number] = _trend(decayed, now, top)
        context[SESSION.current_trend_minutes + number] = features[0, column]
    _session_features(query, memory, items, features)

    steps, terms = query.size[0].steps, query.size[0].terms
    save(context, 0, positive(rough_log2(totals) + each(8)) * each(0.15))
    if steps:
        context[SESSION.is_learned] = query.size[0].own != NONE and len(scoring.clicks) > 0
        context[SESSION.steps] = 2 * log_feature(steps)
        context[SESSION.terms] = 2 * log_feature(terms)
        context[SESSION.neighbours] = log_feature(candidates.size[0].slots)
        context[SESSION.is_first_click] = steps == 1
        context[SESSION.is_reload] = steps > 1 and query.steps[steps - 1] == query.steps[steps - 2]
        context[SESSION.repeat_share] = 2 * (1 - terms / steps)
        context[SESSION.current_clicks] = features[0, ITEM.clicks]
        context[SESSION.current_sessions] = features[0, ITEM.sessions]
        context[SESSION.last_pair] = features[min(terms - 1, 1), SIGNAL.with_current]
