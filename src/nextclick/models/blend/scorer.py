"""The blend's kernel, from query to scores."""

from typing import NamedTuple

import numpy as np

from nextclick.index.layout import LOW, IndexArrays
from nextclick.index.lookup import first_cursor
from nextclick.jit import Array, by_pointer, i64, inline, inner, u32
from nextclick.models.blend import attributes, history
from nextclick.models.blend.attributes import Attributes
from nextclick.models.blend.content_features import (
    content_features,
    current_is_new,
    extend_profile,
    find_content_neighbours,
)
from nextclick.models.blend.conversions import conversion_features
from nextclick.models.blend.features import append_new, compute_features, select_candidates
from nextclick.models.blend.first_hop import (
    accumulate_first_hop,
    find_neighbours,
    first_hop,
    rank_terms,
)
from nextclick.models.blend.history import VisitorHistory
from nextclick.models.blend.limits import Limits
from nextclick.models.blend.memory import LEADS, TRENDING, Memory
from nextclick.models.blend.network import forward
from nextclick.models.blend.rankers import FIXED, OPENINGS, PURCHASES, Rankers
from nextclick.models.blend.second_hop import find_likeliest, second_hop
from nextclick.models.blend.sequence.features import current_row, prefetch_rows, sequence_features
from nextclick.models.blend.sequence.table import SequenceModel
from nextclick.models.blend.signals import Factors
from nextclick.models.blend.taste import Taste, best_of_taste, find_taste, taste_features
from nextclick.models.content.search import ContentSearch, close_profile, open_profile
from nextclick.retrieval.options import VIEW_GOAL
from nextclick.retrieval.query import open_query
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, scorer
from nextclick.retrieval.scratch import Accumulator, Scratch


@by_pointer
class BlendParameters(NamedTuple):
    k_recent: int
    k_second: int
    shortlist: int
    limits: Limits
    trends: tuple[int, ...]  # rankings, by HALF_LIVES
    factors: Factors
    rankers: Rankers
    memory: Memory
    history: VisitorHistory
    taste: Taste
    attributes: Attributes
    sequence: SequenceModel
    content: ContentSearch


@inline
def _accumulate_probabilities(
    accumulator: Accumulator, items: Array, logits: Array, keep_others: bool
) -> None:
    """Candidates get the softmax of their logits. Other items may follow, in their own order."""
    top = low = logits[0]
    for logit in logits[: len(items)]:
        top, low = max(top, logit), min(low, logit)
    mass = np.float32(0)
    for at in range(len(items)):
        logits[at] = np.exp(max(logits[at] - top, np.float32(-40)))
        mass += logits[at]
    below = np.exp(max(low - top, -40.0)) / mass / 2
    size = accumulator.size[0]
    for item in items:
        accumulator.scores[item] = 0
    count = 0
    for item in accumulator.touched[: size.touched]:
        if keep_others:
            accumulator.scores[item] = min(accumulator.scores[item], 1) * below
            accumulator.touched[count] = item
            count += accumulator.scores[item] > 0
        else:
            accumulator.scores[item] = 0
    for at in range(len(items)):
        logits[at] /= mass
        accumulator.scores[items[at]], accumulator.touched[count + at] = logits[at], items[at]
    size.touched = count + len(items)


@inner
def _open_from_history(
    model: BlendParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> None:
    """For an empty session: ask about the best items of the visitor's history, the best last."""
    query, _, top_k, _ = scratch
    count = history.best_of_history(model.history, query, scoring, top_k, LEADS, True)
    clicks, best = model.history.leads[:count], top_k.entries[:count]
    for entry in best:
        place = 0
        for other in best:
            place += other < entry
        clicks[place] = entry & LOW
    open_query(index, query, clicks, count, query.size[0].own)
    open_profile(model.content, clicks)


@inline
def _second_sessions(model: BlendParameters, neighbours: int, items: int) -> int:
    """The second hop matters where the first finds little, and there the first leaves time."""
    if model.limits.enough:
        return model.k_second * (model.limits.enough - items) // model.limits.enough
    return model.k_second * (model.k_recent - neighbours * 3 // 4) // model.k_recent


@scorer(BlendParameters)
def _score(
    model: BlendParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    query, candidates, top_k, accumulator = scratch
    content, memory = model.content, model.memory
    earlier = open_profile(content, scoring.clicks) if len(content.row_of) else 0
    task = ranker = PURCHASES * (scoring.goal != VIEW_GOAL)
    if query.size[0].steps == 0 and content.size[0].leads:
        ranker = FIXED + task  # only words tell of this session, and few logs can teach that case
    elif query.size[0].steps == 0:
        task = ranker = task + OPENINGS
        is_returning = first_cursor(scoring.directory, True, scoring.visitor) != 0
        if is_returning and not model.rankers.layouts[task].history:
            ranker = FIXED + task  # the trained one has met only guests
    layout = model.rankers.layouts[ranker]
    if layout.history:
        history.read_history(index, scoring, query.size[0].own, model.history)
    is_personal = model.history.size[0].sessions > 0
    recording = memory.recording
    row = i64(recording.size[0].used)
    recording.counts[row] = 0
    recording.size[0].used += recording.size[0].wanted
    if task & OPENINGS and is_personal:
        _open_from_history(model, index, scratch, scoring)
        if layout.taste:
            find_taste(index, scoring, model.history, model.taste, top_k)
    elif task == OPENINGS and not layout.is_trained:
        return NO_RANKING  # the fill has the trending items
    items, features, context = (
        recording.items[row],
        recording.features[row],
        recording.contexts[row],
    )

    span = model.limits.span
    rank_terms(index, query, model.factors, memory)
    find_neighbours(index, query, candidates, memory, model.k_recent)
    rows = first_hop(index, query, candidates, top_k.spare, span, model.factors, memory)
    accumulate_first_hop(accumulator, model.factors, memory, rows, context)
    spare = _second_sessions(model, candidates.size[0].slots, rows)
    seeds, likeliest = find_likeliest(query, accumulator, top_k, memory)
    best = memory.likeliest[:likeliest], memory.likeliest_scores
    prefetch_rows(model.sequence, best[0])
    leading = memory.likeliest[:seeds], memory.likeliest_scores
    if spare > 0:
        second_hop(index, query, candidates, top_k, accumulator, leading, spare, span)
    alike = 0
    if len(content.row_of):
        alike = find_content_neighbours(content, scoring, top_k, memory, seeds)
    if current_is_new(content, index):  # its content neighbours' sessions stand in for its own
        stand_ins = memory.alike[:alike], memory.alike_scores
        second_hop(index, query, candidates, top_k, accumulator, stand_ins, model.k_second, span)
    trends = model.trends[0], model.trends[2] if task else -1
    # An item without a vector is often new, and what follows a new item is often trending.
    is_new = not current_row(model.sequence, query)
    shortlist = max(model.shortlist * model.limits.percent // 100, 1)
    sizes = shortlist, TRENDING if is_new else model.limits.trending
    count = select_candidates(index, scratch, memory, model.history, scoring, trends, sizes, items)
    if alike and len(scoring.to_rank) == 0:
        for at in range(alike):
            items[count + at] = memory.alike[at]
        count = append_new(index, scoring.marks, items, count, count + alike)
    if layout.taste and len(scoring.to_rank) == 0:
        unknown = best_of_taste(model.taste, model.history, scoring, top_k)
        for at in range(unknown):
            items[count + at] = u32(top_k.entries[at])
        count = append_new(index, scoring.marks, items, count, count + unknown)
    items = items[:count]
    prefetch_rows(model.sequence, items)
    compute_features(index, scratch, memory, scoring, model.trends, items, features, context)
    for item in memory.row_items[1:rows]:
        memory.row_of[item] = 0
    if layout.events:
        conversion_features(index, scratch, memory, items, features, context, layout.events)
    if layout.history:
        history.history_features(model.history, query, items, features, context, layout.history)
    if layout.taste:
        taste_features(model.taste, model.history, items, features, context, layout.taste)
    if layout.attributes:
        attributes.attribute_features(
            model.attributes, query, model.history, items, features, context, layout.attributes
        )
    if layout.sequence:
        sequence_features(model.sequence, query, best, items, features, context, layout.sequence)
    if layout.content:
        extend_profile(content, scoring.clicks[:earlier], model.history, leading)
        content_features(
            content, index, scratch, scoring.clicks, items, features, context, layout.content
        )
    close_profile(content)
    history.clear_history(model.history)

    if recording.size[0].wanted:
        recording.counts[row] = count if ranker == task else 0
    elif count:
        forward(model.rankers.weights[ranker], layout, memory, features, context, count)
        keep_others = scoring.wanted + query.size[0].terms > count and len(scoring.to_rank) == 0
        _accumulate_probabilities(accumulator, items, memory.logits, keep_others)
    return NO_RANKING
