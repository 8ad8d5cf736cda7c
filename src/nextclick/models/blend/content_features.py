"""The blend's use of words: content neighbours as candidates, and their cosines as features."""

import numpy as np

from nextclick.index.layout import LOW, NONE, IndexArrays, item_of
from nextclick.jit import Array, i64, inline, inner, u32
from nextclick.jit.intrinsics import bits_float, float_bits
from nextclick.jit.simd import WIDTH, each, save
from nextclick.models.blend.feature_groups import CONTENT, CONTENT_CONTEXT, ITEM, log_feature
from nextclick.models.blend.history import VisitorHistory
from nextclick.models.blend.memory import FROM_CONTENT, Memory
from nextclick.models.content.search import (
    GUESSES,
    LEADS,
    ContentSearch,
    add_lead,
    add_to_lane,
    compare,
    find_alike,
    prefetch_words,
    row_of,
    span_of,
)
from nextclick.retrieval.candidates import FIRST_SLOT
from nextclick.retrieval.scoring import ScoringContext
from nextclick.retrieval.scratch import Scratch, TopK
from nextclick.retrieval.top_k import partition

READS = 600  # postings of a query
RARE = 5  # an item in fewer sessions has shown little of itself
_COMPARED = 32  # the best by their rarer terms, whose whole cosines then decide
_EVEN_NEIGHBOURS = 100  # with so many neighbouring sessions, behaviour and content count alike
_LEAST_NEIGHBOURS = 5  # are counted, for the sessions that stand in for a new item's
_MOST_GUESSED = 0.3  # the weight of a likely item as a lead
_CHANCE = 0.1  # that the next item is one with the very words of the current one

# The profile's further lanes, and the most items in each.
_LIKELIEST, _HISTORY, _EARLIER, _TITLE = range(LEADS + GUESSES, WIDTH)
_MOST_MEANED = 8


@inline
def _add_guesses(search: ContentSearch, memory: Memory, seeds: int) -> None:
    """What is like a likely item is likely too, which is how a new stove comes to follow a tent."""
    scores = memory.likeliest_scores[:seeds]
    for at in range(seeds):
        item, place = i64(memory.likeliest[at]), 0
        for other in range(seeds):
            place += scores[other] > scores[at] or (scores[other] == scores[at] and other < at)
        if place < GUESSES and row_of(search, item) >= 0:
            add_lead(search, LEADS + place, item, min(2 * scores[at], _MOST_GUESSED))


@inner
def find_content_neighbours(
    search: ContentSearch, scoring: ScoringContext, top_k: TopK, memory: Memory, seeds: int
) -> int:
    """Keep in `memory.alike` the items most like the session's, or like the best of the `seeds`.

    Returns how many they are.
    """
    _add_guesses(search, memory, seeds)
    entries = top_k.entries
    count = find_alike(search, scoring, entries)
    partition(top_k, 0, count, _COMPARED)
    count = min(count, _COMPARED)
    for entry in entries[:count]:
        prefetch_words(search, row_of(search, entry & LOW))
    for at in range(count):
        item = entries[at] & LOW
        entries[at] = float_bits(np.float32(compare(search, item))) << 32 | item
    partition(top_k, 0, count, FROM_CONTENT)
    count = min(count, FROM_CONTENT)
    for at in range(count):
        memory.alike[at] = u32(entries[at])
        memory.alike_scores[at] = bits_float(u32(entries[at] >> 32)) ** 2 + 1e-12
    return count


@inline
def current_is_new(search: ContentSearch, index: IndexArrays) -> bool:
    return bool(search.size[0].leads and index.items[search.leads[0]].degree == 0)


@inner
def _add_mean(search: ContentSearch, lane: int, clicks: Array) -> None:
    for click in clicks:
        add_to_lane(search, lane, item_of(click), 1 / len(clicks))


@inner
def extend_profile(
    search: ContentSearch, earlier: Array, history: VisitorHistory, likeliest: tuple[Array, Array]
) -> None:
    """Add the clicks before the leads, the visitor's past, and the first hop's best items."""
    items, scores = likeliest
    mass = 1e-20
    for at in range(len(items)):
        prefetch_words(search, row_of(search, items[at]))
        mass += scores[at]
    _add_mean(search, _EARLIER, earlier[max(len(earlier) - _MOST_MEANED, 0) :])
    _add_mean(search, _HISTORY, history.items[1 : min(history.size[0].rows, _MOST_MEANED + 1)])
    for at in range(len(items)):
        add_to_lane(search, _LIKELIEST, i64(items[at]), scores[at] / mass)
    if search.size[0].leads:
        for word in search.vectors.words[span_of(search, row_of(search, search.leads[0]))]:
            if word.in_title:
                search.profile[search.slot_of[word.term], _TITLE] = word.weight


@inline
def _rarity(index: IndexArrays, item: int) -> float:
    """1 for an item without sessions, falling to 0 at RARE."""
    return float(max(1 - index.items[u32(item)].degree / RARE, 0.0))


@inline
def _describe_session(
    search: ContentSearch, index: IndexArrays, own: int, clicks: Array, facts: Array
) -> None:
    save(facts, 0, each(0))
    leads = search.leads[: search.size[0].leads]
    if len(leads):
        facts[CONTENT_CONTEXT.leads] = 0.3 * len(leads)
        facts[CONTENT_CONTEXT.coherence] = 3 * np.sqrt(compare(search, leads[0]))
        facts[CONTENT_CONTEXT.last_step] = 4 * search.cosines[1]
        facts[CONTENT_CONTEXT.current_to_likeliest] = 6 * search.cosines[_LIKELIEST]
        facts[CONTENT_CONTEXT.current_rarity] = 2 * _rarity(index, leads[0])
        facts[CONTENT_CONTEXT.current_is_new] = 2 * current_is_new(search, index)
    for lead in leads:
        facts[CONTENT_CONTEXT.new_share] += 3 * (index.items[lead].degree == 0) / len(leads)
    learned = 0 if own == NONE else i64(index.sessions[own].length)
    facts[CONTENT_CONTEXT.has_unlearned_clicks] = learned < len(clicks)


@inner
def content_features(
    search: ContentSearch,
    index: IndexArrays,
    scratch: Scratch,
    clicks: Array,
    items: Array,
    features: Array,
    context: Array,
    first: int,
) -> None:
    """`with_behaviour` mixes two guesses at an item's chance, by how many neighbours there are."""
    leads, cosines = search.size[0].leads, search.cosines
    for item in items:
        prefetch_words(search, row_of(search, item))
    _describe_session(search, index, scratch.query.size[0].own, clicks, context[first:])
    neighbours = max(scratch.candidates.size[0].slots - FIRST_SLOT, _LEAST_NEIGHBOURS)
    trust = neighbours / (neighbours + _EVEN_NEIGHBOURS)
    current_rarity = _rarity(index, search.leads[0]) if leads else 0.0
    for at in range(len(items)):
        item, row = i64(items[at]), features[at][first:]
        likeness = compare(search, item)
        closest = summed = np.float32(0)
        for lane in range(leads):
            closest, summed = max(closest, cosines[lane]), summed + cosines[lane]
        by_words = _CHANCE * likeness * np.sqrt(likeness)
        by_clicks, rarity = scratch.accumulator.scores[item], _rarity(index, item)
        lift = log_feature(2**16 * (by_clicks + by_words)) - features[at, ITEM.diffused]
        row[CONTENT.to_current] = 4 * cosines[0]
        row[CONTENT.to_previous] = 4 * cosines[1]
        row[CONTENT.to_third] = 4 * cosines[2]
        row[CONTENT.to_closest] = 4 * closest
        row[CONTENT.to_session] = 4 * np.sqrt(summed / max(leads, 1))
        row[CONTENT.to_title] = 4 * cosines[_TITLE]
        row[CONTENT.to_attributes] = 4 * np.sqrt(max(cosines[0] - cosines[_TITLE], 0))
        row[CONTENT.to_likeliest] = 4 * np.sqrt(cosines[_LIKELIEST])
        row[CONTENT.to_history] = 4 * np.sqrt(cosines[_HISTORY])
        row[CONTENT.to_earlier] = 4 * np.sqrt(cosines[_EARLIER])
        row[CONTENT.likeness] = 2 * log_feature(256 * likeness)
        row[CONTENT.has_words] = row_of(search, item) >= 0
        row[CONTENT.is_new] = 2 * (rarity == 1)
        row[CONTENT.rarity] = 2 * rarity
        row[CONTENT.lift_if_rare] = lift * max(rarity, current_rarity)
        row[CONTENT.with_behaviour] = log_feature(
            2**16 * (trust * by_clicks + (1 - trust) * by_words)
        )
