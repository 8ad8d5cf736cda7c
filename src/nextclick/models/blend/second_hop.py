"""Diffusion on from the best items of the first hop, to items that never met the query's."""

from nextclick.index.layout import LOW, IndexArrays, session_in
from nextclick.jit import Array, i64, inline, inner, u32
from nextclick.jit.intrinsics import prefetch
from nextclick.models.blend.first_hop import clicks_to_read
from nextclick.models.blend.memory import OWN, SEEDS, Memory
from nextclick.retrieval.candidates import fill_table, runs, slot_of
from nextclick.retrieval.neighbours import add_events
from nextclick.retrieval.scratch import Accumulator, Candidates, Query, TopK
from nextclick.retrieval.top_k import collect_best, partition

_SECOND_HOP = 0.25  # its weight beside the first hop's 1


@inline
def _negate_terms(query: Query, scores: Array) -> None:
    for term in query.terms[: query.size[0].terms]:
        scores[term.item] = -scores[term.item]


@inner
def best_others(query: Query, accumulator: Accumulator, top_k: TopK, wanted: int) -> int:
    """Put the best scored items that are not the query's first in the entries; return how many."""
    sample = max(3 * wanted, accumulator.size[0].touched // 6)
    _negate_terms(query, accumulator.scores)
    count = collect_best(accumulator, top_k, wanted, sample, False)
    _negate_terms(query, accumulator.scores)
    partition(top_k, 0, count, wanted)
    return min(count, wanted)


@inner
def find_likeliest(
    query: Query, accumulator: Accumulator, top_k: TopK, memory: Memory
) -> tuple[int, int]:
    """Keep the first hop's best items and the query's latest. Returns the first count, and both."""
    seeds, own = best_others(query, accumulator, top_k, SEEDS), min(query.size[0].terms, OWN)
    for at in range(seeds + own):
        item = u32(
            top_k.entries[at] if at < seeds else query.terms[memory.leads[at - seeds + 1]].item
        )
        memory.likeliest[at], memory.likeliest_scores[at] = item, accumulator.scores[item]
    return seeds, seeds + own


@inner
def second_hop(
    index: IndexArrays,
    query: Query,
    candidates: Candidates,
    top_k: TopK,
    accumulator: Accumulator,
    weighted: tuple[Array, Array],
    most: int,
    span: int,
) -> None:
    """Score the items of up to `most` sessions that hold a seed but no item of the query's.

    `weighted` has the seeds and their scores.
    """
    seeds, scores = weighted
    mask, own, count, mass = fill_table(candidates), query.size[0].own, 0, 0.0
    postings, places = top_k.entries, top_k.spare
    for number in seeds:
        prefetch(index.items, number)
    for number in seeds:
        item = index.items[number]
        prefetch(index.postings, i64(item.start) + i64(item.length) - 1)
        prefetch(index.postings, i64(item.start) + i64(item.length) - 9)
    for seed, number in enumerate(seeds):
        item, first = index.items[number], count
        for run in runs(
            index, item, 0, min(i64(item.degree), (most - count) // (len(seeds) - seed))
        ):
            for posting in run:
                postings[u32(count)] = posting
                prefetch(index.sessions, session_in(posting))
                count += (slot_of(candidates, mask, posting) == 0) & (session_in(posting) != own)
        weight = scores[seed] / (count - first + 4)
        mass += scores[seed]
        for at in range(first, count):
            accumulator.weights[at] = weight
    clicks_to_read(index, postings[:count], span, places, candidates.spare)
    for at in range(count):
        accumulator.weights[at] *= _SECOND_HOP / mass / (places[at] & LOW)
    add_events(index, accumulator, places[:count], accumulator.weights[:count])
