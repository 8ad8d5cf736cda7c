"""The blend's settings, and its kernel from query to scores."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.data.events import Events
from nextclick.data.units import DAY, HOUR, MINUTE
from nextclick.index.index import Index
from nextclick.index.layout import LOW, IndexArrays
from nextclick.jit import Array, i64, inline, inner
from nextclick.models.base import Model, Seed, Trained
from nextclick.models.blend import (
    attributes,
    cold_start,
    content_training,
    history,
    limits,
    rankers,
)
from nextclick.models.blend.conversions import conversion_features
from nextclick.models.blend.features import compute_features, select_candidates
from nextclick.models.blend.first_hop import (
    accumulate_first_hop,
    find_neighbours,
    first_hop,
    rank_terms,
)
from nextclick.models.blend.memory import LEADS, MOST_LEADS, TRENDING, new_memory
from nextclick.models.blend.network import forward
from nextclick.models.blend.parameters import BlendParameters
from nextclick.models.blend.rankers import OPENINGS, PURCHASES
from nextclick.models.blend.second_hop import find_likeliest, second_hop
from nextclick.models.blend.sequence import table
from nextclick.models.blend.sequence.features import current_row, prefetch_rows, sequence_features
from nextclick.models.blend.signals import factors
from nextclick.models.blend.training import train
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.options import VIEW_GOAL
from nextclick.retrieval.query import open_query
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, scorer
from nextclick.retrieval.scratch import Accumulator, Scratch, longest_query

HALF_LIVES = 10 * MINUTE, 6 * HOUR, 4 * DAY


class Blend(Model, frozen=True):
    """The default model: signals from neighbours and a sequence model, ranked by a network.

    Attributes:
        k_recent: How many recent sessions that share an item are neighbours.
        k_second: The most sessions that the second hop reads.
        shortlist: How many of the neighbours' best items the ranker scores, at most.
        examples: The most queries that the ranker trains on. With 0 it keeps fixed weights.
        seed: For training.
    """

    name: ClassVar[str] = "blend"
    needs_training: ClassVar[bool] = True
    space: ClassVar[dict[str, Any]] = {
        "k_recent": (200, 2000),
        "k_second": (50, 1500),
        "shortlist": (40, 160),
    }

    k_recent: Annotated[int, msgspec.Meta(ge=1, le=20_000)] = 500
    k_second: Annotated[int, msgspec.Meta(ge=0, le=20_000)] = 400
    shortlist: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 72
    examples: Annotated[int, msgspec.Meta(ge=0, le=5_000_000)] = 300_000
    seed: Seed = 0

    @property
    def list_cost(self) -> float:
        return self.k_recent

    def parameters(self, index: Index, trained: Trained, rows: int = 1) -> BlendParameters:
        items, window = len(index.arrays.items), longest_query(index)
        return BlendParameters(
            self.k_recent,
            self.k_second,
            self.shortlist,
            limits.from_arrays(trained),
            tuple(index.popularity_for(*HALF_LIVES)),
            factors(),
            rankers.for_kernels(rankers.from_arrays(trained)),
            new_memory(items, window, self.k_recent, self.shortlist, rows),
            history.new_history(items, trained.get("return_rates", np.empty(0, np.float32))),
            attributes.new_attributes(trained),
            table.sequence_model(trained),
            cold_start.content_neighbours(trained, index),
        )

    def needs(self, window: int) -> Needs:
        return Needs(window, max(self.k_recent + 2 * MOST_LEADS, self.k_second), always=True)

    def train(
        self, events: Events, index: Index, catalogue: Catalogue, threads: int | None
    ) -> Trained:
        return self.train_on_items(index, catalogue) | train(
            self, events, index, catalogue, threads
        )

    def train_on_items(self, index: Index, catalogue: Catalogue) -> Trained:
        return content_training.train_content(index, catalogue)

    def train_on_changes(
        self, index: Index, catalogue: Catalogue, numbers: Array, trained: Trained, changed: Array
    ) -> Trained:
        return content_training.renew_content(index, catalogue, numbers, trained, changed)

    def trained_from(self, saved: Mapping[str, Array], catalogue: Catalogue) -> Trained:
        trained = rankers.to_arrays(rankers.from_arrays(saved)) | table.from_arrays(saved)
        if "ranker_limits" in saved:
            trained |= limits.to_arrays(limits.from_arrays(saved))
        if "ranker_attributes" in saved:
            trained["ranker_attributes"] = np.array(saved["ranker_attributes"])
        return trained | cold_start.saved_content(saved, len(catalogue))

    def retained(self, trained: Trained, index: Index) -> Trained:
        return table.retained(trained, index)

    def measure_log(self, index: Index) -> Trained:
        return {"return_rates": history.return_rates(index)}

    def prepare(
        self, index: Index, catalogue: Catalogue, numbers: Array, trained: Trained
    ) -> Trained:
        return (
            trained
            | cold_start.prepare_content(trained, numbers, index.total("items"))
            | attributes.prepare_attributes(trained, catalogue, numbers, index.total("items"))
            | table.prepare_table(trained, index)
        )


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
    count = history.best_of_history(model.history, query, scoring, top_k, LEADS)
    clicks, best = model.content.clicks[:count], top_k.entries[:count]
    for entry in best:
        place = 0
        for other in best:
            place += other < entry
        clicks[place] = entry & LOW
    open_query(index, query, clicks, count, query.size[0].own)
    query.size[0].current = -1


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
    if len(model.content.lookalikes):
        cold_start.add_lookalikes(index, model.content, query, scoring.clicks)
    task = PURCHASES * (scoring.goal != VIEW_GOAL) + OPENINGS * (query.size[0].steps == 0)
    layout, memory = model.rankers.layouts[task], model.memory
    if layout.history:
        history.read_history(index, scoring, query.size[0].own, model.history)
    is_personal = model.history.size[0].sessions > 0
    recording = memory.recording
    row = i64(recording.size[0].used)
    recording.counts[row] = 0
    recording.size[0].used += recording.size[0].wanted
    if task & OPENINGS and is_personal:
        _open_from_history(model, index, scratch, scoring)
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
    if spare > 0:
        second_hop(
            index, query, candidates, top_k, accumulator, memory.likeliest[:seeds], spare, span
        )
    trends = model.trends[0], model.trends[2] if task else -1
    # An item without a vector is often new, and what follows a new item is often trending.
    is_new = not current_row(model.sequence, query)
    shortlist = max(model.shortlist * model.limits.percent // 100, 1)
    sizes = shortlist, TRENDING if is_new else model.limits.trending
    count = select_candidates(index, scratch, memory, model.history, scoring, trends, sizes, items)
    items = items[:count]
    prefetch_rows(model.sequence, items)
    compute_features(index, scratch, memory, scoring, model.trends, items, features, context)
    for item in memory.row_items[1:rows]:
        memory.row_of[item] = 0
    if layout.events:
        conversion_features(index, scratch, memory, items, features, context, layout.events)
    if layout.history:
        history.history_features(model.history, query, items, features, context, layout.history)
    if layout.attributes:
        attributes.attribute_features(
            model.attributes, query, model.history, items, features, context, layout.attributes
        )
    if layout.sequence:
        sequence_features(model.sequence, query, best, items, features, context, layout.sequence)
    history.clear_history(model.history)

    if recording.size[0].wanted:
        recording.counts[row] = count
    else:
        forward(model.rankers.weights[task], layout, memory, features, context, count)
        keep_others = scoring.wanted + query.size[0].terms > count and len(scoring.to_rank) == 0
        _accumulate_probabilities(accumulator, items, memory.logits, keep_others)
        cold_start.pass_on_scores(index, model.content, accumulator, items, memory.logits)
    return NO_RANKING
