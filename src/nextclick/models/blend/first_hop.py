"""Diffusion from the query to the items of its neighbours, with every signal at once."""

from nextclick.index.layout import LOW, REPEAT, IndexArrays, click_of, item_of, precedes
from nextclick.jit import Array, i64, inline, inner, u32, u64
from nextclick.jit.intrinsics import BLOCK, choose, copy_block, fill_block, prefetch
from nextclick.jit.simd import each, load, save, total
from nextclick.models.blend.memory import LEADS, MOST_LEADS, Memory
from nextclick.models.blend.signals import DEGREES, DEPTHS, RANKS, SPAN, Factors
from nextclick.retrieval.candidates import (
    FIRST_SLOT,
    clear_candidates,
    degree_of,
    take,
)
from nextclick.retrieval.scratch import Accumulator, Candidates, Query


@inline
def rank_terms(index: IndexArrays, query: Query, factors: Factors, memory: Memory) -> None:
    """Rank the terms from the latest back. Items carted or bought in a row share a rank."""
    rank = place = 0
    in_set = False
    for position in range(query.size[0].steps, 0, -1):
        number = i64(query.steps[position - 1])
        in_set &= query.types[position - 1] > 0
        if query.terms[number].position == position:
            rank, place, in_set = rank + (not in_set), place + 1, query.types[position - 1] > 0
            memory.leads[place], memory.places[number + 1] = number, place
            memory.ranks[number + 1] = min(rank, RANKS)
            rarity = load(
                factors.rarity, i64(DEGREES * index.log_degrees[query.terms[number].item])
            )
            save(memory.shares, number + 1, rarity * load(factors.fading, min(rank, RANKS)))


@inner
def find_neighbours(
    index: IndexArrays, query: Query, candidates: Candidates, memory: Memory, most: int
) -> None:
    """Give an item of rank r a share 1 / r of the neighbours, and pass on what it cannot use."""
    leads, shares, available = 0, 0.0, 0
    for number in memory.leads[1 : min(query.size[0].terms, MOST_LEADS) + 1]:
        if memory.ranks[number + 1] <= LEADS:
            leads, shares = leads + 1, shares + 1 / memory.ranks[number + 1]
            available += degree_of(index, query, number)
    clear_candidates(query, candidates, min(available, most) + max(leads, LEADS))
    for number in memory.leads[1 : leads + 1]:
        rank, first = i64(memory.ranks[number + 1]), candidates.size[0].slots
        degree, left = degree_of(index, query, number), most + FIRST_SLOT - first
        available -= degree
        quota = max(i64(left / rank / shares), left - available, 1)
        shares -= 1 / rank
        take(index, query, candidates, number, 0, min(quota, degree))
        for depth in range(candidates.size[0].slots - first):
            memory.depths[first + depth] = min(depth, DEPTHS - 1)


@inline
def _start_near_click(index: IndexArrays, posting: int, span: int) -> int:
    """Of the `span` events around a posting's click, in a session that has more."""
    session = index.sessions[u32(posting)]
    start, length = i64(session.start), i64(session.length)
    low, count = start, length
    while count > 1:
        half = count >> 1
        is_past = precedes(index, click_of(posting), i64(index.click_numbers[u64(low + half)]))
        low, count = choose(is_past, low, low + half), count - half
    return max(start, min(low - span // 3, start + length - span))


@inner
def clicks_to_read(
    index: IndexArrays, postings: Array, span: int, places: Array, spare: Array
) -> None:
    """For each posting, start << 32 | length of its session's events that are near its click.

    Long sessions are put off, so that their searches can wait for memory together.
    """
    long = 0
    for at in range(len(postings)):
        session = index.sessions[u32(postings[at])]
        start, length = i64(session.start), i64(session.length)
        places[at], spare[u64(long)] = start << 32 | length, at
        long += length > span
        prefetch(index.events, start)
        prefetch(index.events, start + BLOCK - 1)
    for at in spare[:long]:
        prefetch(index.click_numbers, (places[at] >> 32 & LOW) + (places[at] & LOW) // 2)
    for at in spare[:long]:
        start = _start_near_click(index, postings[at], span)
        places[at] = start << 32 | span
        prefetch(index.events, start)
        prefetch(index.events, start + span - 1)


@inline
def _gather(
    index: IndexArrays, candidates: Candidates, places: Array, span: int, memory: Memory
) -> int:
    """Copy the neighbours' events end to end, and return how many.

    A loop over each session would end in a mispredicted branch, which costs more than its events.
    """
    postings, end = candidates.postings[FIRST_SLOT : candidates.size[0].slots], 0
    clicks_to_read(index, postings, span, places, candidates.spare)
    for at in range(len(postings)):
        slot, start, length = FIRST_SLOT + at, places[at] >> 32 & LOW, places[at] & LOW
        copy_block(memory.flat, end, index.events, start)
        fill_block(memory.owners, end, slot)
        if span > BLOCK:  # it is at most two blocks
            offset = BLOCK * (length > BLOCK)
            copy_block(memory.flat, end + offset, index.events, start + offset)
            fill_block(memory.owners, end + offset, slot)
        neighbour = memory.neighbours[u64(slot)]
        neighbour.start, neighbour.anchor = end, end + length - 1
        neighbour.distinct = min(index.sessions[u32(postings[at])].distinct, 8 * SPAN)
        save(memory.weights, slot, each(0))
        end += length
    return end


@inline
def _number_items(memory: Memory, flat: Array) -> int:
    """Give each item a row, which replaces it in `flat`. Returns the rows in use, with row 0."""
    row_of, rows = memory.row_of, 1
    for at in range(len(flat)):
        event = flat[at]
        item = u64(item_of(event))
        old = row_of[item]
        row = choose(old == 0, rows, old)
        row_of[item], memory.row_items[u64(rows)], flat[at] = row, item, event - item + u64(row)
        rows += old == 0
    return rows


@inline
def _match_terms(query: Query, memory: Memory, flat: Array) -> None:
    """Find each neighbour's anchor, and sum in its weights what it shares with the query."""
    terms, term_of, count = query.terms[: query.size[0].terms], memory.term_of, 0
    for number in range(len(terms)):
        term_of[memory.row_of[terms[number].item]] = number + 1
    for at in range(len(flat)):
        memory.matches[u32(count)] = at
        count += term_of[u32(item_of(flat[at]))] > 0
    for at in memory.matches[:count]:
        slot, term = memory.owners[at], term_of[u32(item_of(flat[at]))]
        shared = load(memory.shares, term * (flat[at] < REPEAT))
        save(memory.weights, slot, load(memory.weights, slot) + shared)
        neighbour = memory.neighbours[slot]
        neighbour.anchor = max(neighbour.anchor, (-i64(memory.ranks[term]) & 63) << 32 | at)
    for number in range(len(terms)):
        term_of[memory.row_of[terms[number].item]] = 0


@inner
def first_hop(
    index: IndexArrays,
    query: Query,
    candidates: Candidates,
    places: Array,
    span: int,
    factors: Factors,
    memory: Memory,
) -> int:
    """Sum every signal for the neighbours' items. Returns the rows in use, with row 0."""
    flat = memory.flat[: _gather(index, candidates, places, span, memory)]
    rows = _number_items(memory, flat)
    _match_terms(query, memory, flat)
    previous = memory.row_of[query.terms[memory.leads[2]].item] if query.size[0].terms > 1 else 0
    for number in range(candidates.size[0].slots - FIRST_SLOT):
        slot = FIRST_SLOT + number
        neighbour, shared = memory.neighbours[slot], load(memory.weights, slot)
        anchor, rank = neighbour.anchor & LOW, -(neighbour.anchor >> 32) & 63
        pair = (anchor > neighbour.start) & (item_of(flat[u32(max(anchor - 1, 0))]) == previous)
        shared = shared * (shared * load(factors.powers, 0) + load(factors.powers, 1))
        shared = shared * (shared * load(factors.powers, 2) + load(factors.powers, 3))
        weight = (shared * load(factors.length, neighbour.distinct)) * (
            load(factors.anchor, 2 * rank + pair) * load(factors.recent, memory.depths[slot])
        )
        save(memory.weights, slot, weight)
        places[slot] = SPAN - anchor
    for row in range(1, rows):
        save(memory.sums, row, each(0))
    for at in range(len(flat)):
        slot, row = memory.owners[at], item_of(flat[at])
        place = load(factors.place, 2 * (at + places[slot]) + (flat[at] >> 31))
        save(memory.sums, row, load(memory.sums, row) + load(memory.weights, slot) * place)
    return rows


@inline
def accumulate_first_hop(
    accumulator: Accumulator, factors: Factors, memory: Memory, rows: int, totals: Array
) -> None:
    """Write each signal's total, and accumulate every item's weighted share of the signals."""
    sums = each(1e-20)
    for row in range(1, rows):
        sums += load(memory.sums, row)
        prefetch(accumulator.scores, memory.row_items[row])
    save(totals, 0, sums)
    weights = load(factors.weight, 0) / sums
    for row in range(1, rows):
        item, share = memory.row_items[row], total(load(memory.sums, row) * weights + each(1e-12))
        memory.first_hop[row] = accumulator.scores[item] = share
        accumulator.touched[row - 1] = item
    accumulator.size[0].touched = rows - 1
