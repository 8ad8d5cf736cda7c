"""Training the blend: its sequence model on the log, and its rankers on the end of the log."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from nextclick.catalogue.catalogue import Catalogue
from nextclick.data.events import Events, hashed
from nextclick.index.index import Index
from nextclick.jit import Array
from nextclick.models.base import Trained
from nextclick.models.blend import attributes, history, limits, rankers
from nextclick.models.blend.examples import collect, stage_starts
from nextclick.models.blend.feature_groups import BASIC, CONTENT, layout_of
from nextclick.models.blend.network import HIDDEN, WIDE_HIDDEN
from nextclick.models.blend.ranker_training import (
    FIRST_TASK,
    LATER_TASK,
    LEAST_EXAMPLES,
    Examples,
    train_ranker,
)
from nextclick.models.blend.rankers import OPENINGS, PURCHASES, Ranker, fixed_ranker
from nextclick.models.blend.sequence.schedule import sequence_models, suits_vectors
from nextclick.models.blend.sequence.table import prepare_table
from nextclick.models.blend.settings import BlendSettings
from nextclick.models.content.index import prepare_content, renew_content
from nextclick.models.content.search import has_content
from nextclick.progress import progress
from nextclick.threads import in_background, thread_count

MAX_CLICKS = 8_000_000  # older clicks are left out of training, which caps its cost
REPLAYED_SHARE = 0.4
# In each stage some items lose their vectors, and some their words, so that the ranker also learns
# to judge items without.
WITHHELD_SHARE = 0.05
# With words, some lose all their events before the replay, and arrive in it as new products do.
NEW_SHARE = 0.07
# Fixed weights with words are good, so few examples should not move them far. The weight decay is
# this number over that of the examples, within the decays of a first task and a later one.
EXAMPLES_AT_UNIT_DECAY = 20_000
# A log understates new products, as nothing listed them. Their learned odds are multiplied by this.
NEW_ITEM_ODDS = 3


def _is_lean(index: Index, has_vectors: bool) -> bool:
    """Whether queries can read less, and use the smaller network, at little cost in accuracy."""
    return has_vectors and not index.total("conversions")


def _opening_groups(index: Index, groups: tuple[str, ...]) -> tuple[str, ...]:
    """Where few visitors return, the ranker is for guests, and the others get fixed weights."""
    returns = np.count_nonzero(index.directory.visitors.earlier[: index.total("links")])
    if returns >= LEAST_EXAMPLES:
        return *groups, "taste"
    return tuple(group for group in groups if group != "history")


def _fixed_rankers(index: Index, described: Trained, has_vectors: bool) -> dict[int, Ranker]:
    """A ranker to start from for each task that the log has, with the features that it has."""
    conversions, has_visitors = index.total("conversions"), index.total("links") > 0
    is_mixed = 0 < conversions < index.total("held_clicks")
    groups = BASIC + ("events",) * is_mixed + ("history",) * has_visitors
    groups += ("attributes",) * ("ranker_attributes" in described) + ("sequence",) * has_vectors
    groups += ("content",) * has_content(described)
    goals = (0, PURCHASES) if is_mixed else (PURCHASES * (conversions > 0),)
    starts = (0, OPENINGS) if conversions or has_visitors else (0,)
    hidden = HIDDEN if _is_lean(index, has_vectors) else WIDE_HIDDEN
    by_start = {0: groups, OPENINGS: _opening_groups(index, groups)}
    return {
        start + goal: fixed_ranker(start + goal, by_start[start], hidden)
        for start in starts
        for goal in goals
    }


def _from_catalogue(index: Index, catalogue: Catalogue, compared: Trained) -> Trained:
    """Its words and attributes, with every item numbered in the index, as it is when serving."""
    if not len(catalogue):
        return {}
    numbers = catalogue.number_in(index.vocabulary)
    items = len(index.vocabulary.ids)
    index.add_items(items)
    renew_content(catalogue)
    words = prepare_content(catalogue, numbers)
    return compared | words | attributes.prepare_attributes(compared, catalogue, numbers, items)


def _without_some_items(events: Events, rows: Array, random: np.random.Generator) -> Array:
    """They are drawn by their ids, as a log's numbering of items depends on how it was read."""
    keys = events.item_ids.keys()
    draws = hashed(keys, np.full(len(keys), random.integers(2**62))) % 1000
    kept: Array = rows[(draws >= 1000 * NEW_SHARE)[events.items[rows]]]
    return kept


def _arrivals(index: Index, items: Array) -> Array:
    """By item, the place of its first event among the replayed `items`; 0 if that is not there."""
    places = np.zeros(index.total("items"), np.int64)
    distinct, firsts = np.unique(items, return_index=True)
    places[distinct] = firsts
    places[index.arrays.items["degree"][: len(places)] > 0] = 0
    return places


def _prepared(
    index: Index,
    lasting: Trained,
    items: Array,
    sequences: Iterator[Trained],
    random: np.random.Generator,
) -> Iterator[Trained]:
    """The model's arrays for each stage, with the next of the sequence models.

    `items` are those of the replayed events.
    """
    row_of = lasting.get("content_row_of")
    arrivals = items[:0] if row_of is None else _arrivals(index, items)[: len(row_of)]
    for end in stage_starts(len(items))[1:]:
        sequence, rates = next(sequences, {}), {"return_rates": history.return_rates(index)}
        if table := prepare_table(sequence, index):
            table["vector_rows"] *= random.random(index.total("items")) >= WITHHELD_SHARE
        words = {}
        if row_of is not None:
            # An item that arrives in a later stage is not on sale yet. It would pass for a new
            # product that nobody wants.
            is_withheld = (random.random(len(row_of)) < WITHHELD_SHARE) | (arrivals >= end)
            words["content_row_of"] = np.where(is_withheld, -1, row_of)
        yield lasting | rates | sequence | table | words


def _favour_new_items(ranker: Ranker) -> None:
    """Not on a home page that knows its visitors' taste, where that costs accuracy."""
    layout = layout_of(ranker.groups)
    if layout.content and not layout.taste:
        # The linear weights come first, and the feature is 2 for a new item.
        ranker.weights[layout.content + CONTENT.is_new] += np.log(NEW_ITEM_ODDS) / 2


def _train_rankers(
    found: dict[int, Examples], fixed: dict[int, Ranker], random: np.random.Generator, threads: int
) -> dict[int, Ranker]:
    """Those of the tasks that have enough examples."""
    trained: dict[int, Ranker] = {}
    for task, examples in found.items():
        if len(examples.contexts) >= LEAST_EXAMPLES:
            # Later tasks have fewer examples, so each starts from the one most like it.
            nearest = trained.get(task & OPENINGS) or trained.get(0) or fixed[task]
            groups, start = rankers.with_groups(nearest, fixed[task])
            schedule = LATER_TASK if trained else FIRST_TASK
            if "content" in groups:
                decay = min(EXAMPLES_AT_UNIT_DECAY / len(examples.contexts), LATER_TASK.decay)
                schedule = schedule._replace(decay=max(decay, schedule.decay))
            with progress("Training the ranker", 100) as advance:
                weights = train_ranker(examples, start, random, threads, advance, schedule)
            trained[task] = Ranker(groups, weights)
    for ranker in trained.values():
        _favour_new_items(ranker)
    for task in list(trained):
        if task & ~PURCHASES not in fixed:  # in a log of orders, the next event is a purchase
            trained[task & ~PURCHASES] = trained[task]
    return trained


def train(
    model: BlendSettings, events: Events, source: Index, catalogue: Catalogue, threads: int | None
) -> Trained:
    """`source` is an index of the events."""
    order, lengths = events.order()[-MAX_CLICKS:], np.bincount(events.sessions)
    order = order[lengths[events.sessions[order]] <= source.total("max_session_clicks")]
    replayed = min(int(len(order) * REPLAYED_SHARE), 2 * model.examples)
    if replayed < LEAST_EXAMPLES:
        return {}
    random, own_random = np.random.default_rng(model.seed).spawn(2)
    compared = attributes.choose_attributes(catalogue)
    has_vectors = suits_vectors(events.items[order])
    before, during, threads = order[:-replayed], order[-replayed:], thread_count(threads)
    if len(catalogue):
        before = _without_some_items(events, before, random)
    chosen = compared | limits.to_arrays(
        limits.WITH_VECTORS if _is_lean(source, has_vectors) else limits.FULL
    )
    unseen = [replayed - start for start in stage_starts(replayed)]
    models = sequence_models(events, order, unseen, own_random) if has_vectors else iter(())
    with (
        threadpool_limits(1, "blas"),  # its threads gain nothing on matrices this small
        in_background(models, threads) as sequences,
    ):
        with progress("Replaying the log", replayed) as advance:
            index = source.rebuilt(events.take(before), len(catalogue), room=replayed)
            begun = before[np.isin(events.sessions[before], events.sessions[during])]
            records = events.take(np.append(begun, during)).to_records(index.vocabulary)
            described = _from_catalogue(index, catalogue, compared)
            fixed = _fixed_rankers(source, described, has_vectors)
            lasting = chosen | described | rankers.to_arrays(fixed)
            prepared = _prepared(index, lasting, records["item"][len(begun) :], sequences, random)
            found = collect(
                index, records, len(begun), model, list(fixed), prepared, random, advance
            )
        trained = _train_rankers(found, fixed, random, threads)
        return rankers.to_arrays(trained) | chosen | next(sequences, {}) if trained else {}
