"""Diffusion from the query: to the items of its neighbours, and on from the best of those."""

import numpy as np

from nextclick.compiled import Array, i64, inline, step, u32
from nextclick.index.layout import LOW, REPEAT, Store, precedes
from nextclick.intrinsics import float_bits, prefetch
from nextclick.lanes import each, load, save, total
from nextclick.models.blend.memory import LEADS, SEEDS, Memory
from nextclick.models.blend.signals import DEGREES, DEPTHS, RANKS, SPAN, Factors
from nextclick.models.neighbours import add_visits
from nextclick.models.reach import FIRST_SLOT, degree_of, open_reach, runs, slot_of, take
from nextclick.models.scratch import Picker, Query, Reached, Tally
from nextclick.models.select import keep_best, split

_SECOND_HOP = 0.25  # its weight beside the first hop's 1


@inline
def rank_terms(store: Store, query: Query, factors: Factors, memory: Memory) -> None:
    rank = 0
    for position in range(query.size[0].steps, 0, -1):
        number = i64(query.steps[position - 1])
        if query.terms[number].position == position:
            rank += 1
            memory.leads[rank], memory.ranks[number + 1] = number, min(rank, RANKS)
            rarity = load(
                factors.rarity, i64(DEGREES * store.log_degrees[query.terms[number].item])
            )
            save(memory.shares, number + 1, rarity * load(factors.fading, min(rank, RANKS)))


@step
def meet_neighbours(
    store: Store, query: Query, reached: Reached, memory: Memory, most: int
) -> None:
    """Give the item of rank r a share 1 / r of the neighbours, and pass on what it cannot use."""
    leads = min(query.size[0].terms, LEADS)
    shares, available = 0.0, 0
    for rank in range(1, leads + 1):
        shares += 1 / rank
        available += degree_of(store, query, memory.leads[rank])
    open_reach(query, reached, min(available, most) + LEADS)
    for rank in range(1, leads + 1):
        number, first = memory.leads[rank], reached.size[0].slots
        degree, left = degree_of(store, query, number), most + FIRST_SLOT - first
        available -= degree
        quota = max(i64(left / rank / shares), left - available, 1)
        shares -= 1 / rank
        take(store, query, reached, number, 0, min(quota, degree))
        for depth in range(reached.size[0].slots - first):
            memory.depths[first + depth] = min(depth, DEPTHS - 1)


@inline
def _clicks_to_read(store: Store, posting: int) -> int:
    """start << 32 | length, for the visits of a posting's session that are near its click."""
    session = store.sessions[u32(posting)]
    start, length = i64(session.start), i64(session.length)
    if length > SPAN:
        low, count = start, length
        while count > 1:
            half = count >> 1
            if not precedes(store, posting >> 32, i64(store.visit_clicks[low + half])):
                low += half
            count -= half
        start, length = max(start, min(low - SPAN // 3, start + length - SPAN)), SPAN
    prefetch(store.visits, start)
    prefetch(store.visits, start + length - 1)
    return start << 32 | length


@step
def first_hop(
    store: Store, query: Query, reached: Reached, places: Array, factors: Factors, memory: Memory
) -> int:
    """Sum every signal for the neighbours' items. Returns the rows in use, with row 0."""
    slots, visits, term_of = reached.size[0].slots, store.visits, query.term_of
    for slot in range(FIRST_SLOT, slots):
        places[slot] = _clicks_to_read(store, reached.postings[slot])
    previous = query.terms[memory.leads[2]].item if query.size[0].terms > 1 else -1
    sums, row_of, rows = memory.sums, memory.row_of, 1
    for slot in range(FIRST_SLOT, slots):
        start = places[slot] >> 32 & LOW
        end = start + (places[slot] & LOW)
        shared, best = each(0), 0
        for at in range(start, end):
            visit = i64(visits[u32(at)])
            term = term_of[u32(visit & REPEAT - 1)]
            shared += load(memory.shares, term * (visit < REPEAT))
            best = max(best, (-i64(memory.ranks[term]) & 63) << 32 | at)
        anchor, rank = best & LOW, -(best >> 32) & 63
        pair = (anchor > start) & (visits[u32(max(anchor - 1, 0))] & REPEAT - 1 == previous)
        shared = shared * (shared * load(factors.powers, 0) + load(factors.powers, 1))
        shared = shared * (shared * load(factors.powers, 2) + load(factors.powers, 3))
        distinct = store.sessions[u32(reached.postings[slot])].distinct
        weight = (shared * load(factors.length, min(i64(distinct), 8 * SPAN))) * (
            load(factors.anchor, 2 * rank + pair) * load(factors.recent, memory.depths[slot])
        )
        for at in range(start, end):
            visit = i64(visits[u32(at)])
            item = u32(visit & REPEAT - 1)
            old = i64(row_of[item])
            new = old - 1 >> 63  # all ones for an item not met yet
            row = old | rows & new
            row_of[item], memory.row_items[u32(rows)] = row, item
            rows -= new
            place = load(factors.place, 2 * (at - anchor + SPAN) + (visit >> 31))
            save(sums, row, load(sums, old) + weight * place)
    return rows


@inline
def tally_first_hop(
    tally: Tally, factors: Factors, memory: Memory, rows: int, totals: Array
) -> None:
    """Write each signal's total, and tally every item's weighted share of the signals."""
    sums = each(1e-20)
    for row in range(1, rows):
        sums += load(memory.sums, row)
    save(totals, 0, sums)
    weights = load(factors.weight, 0) / sums
    for row in range(1, rows):
        item, share = memory.row_items[row], total(load(memory.sums, row) * weights + each(1e-12))
        memory.first_hop[row] = tally.scores[item] = share
        tally.touched[row - 1] = item
    tally.size[0].touched = rows - 1


@inline
def best_others(query: Query, tally: Tally, picker: Picker, wanted: int) -> int:
    """Put the best tallied items that are not the query's first in the entries; return how many."""
    entries, touched = picker.entries, tally.touched[: tally.size[0].touched]
    # The best of a sample set a floor that most of the others miss.
    count, floor, sample = 0, 1 << 32, max(3 * wanted, len(touched) // 6)
    for part in (touched[:sample], touched[sample:]):
        if count > wanted and len(part):
            count, floor = keep_best(picker, count, wanted)
        for item in part:
            entry = float_bits(np.float32(tally.scores[item])) << 32 | item
            entries[u32(count)] = entry
            count += (entry >= floor) & (query.term_of[item] == 0)
    split(picker, 0, count, wanted)
    return min(count, wanted)


@step
def second_hop(
    store: Store, query: Query, reached: Reached, picker: Picker, tally: Tally, most: int
) -> None:
    """Tally the items of up to `most` sessions that hold the best items but none of the query's."""
    seeds, count = best_others(query, tally, picker, SEEDS), 0
    mask, own, mass = reached.size[0].mask, query.size[0].own, 0.0
    for entry in picker.entries[:seeds]:
        item = store.items[u32(entry)]
        prefetch(store.postings, i64(item.start) + i64(item.length) - 1)
        prefetch(store.postings, i64(item.start) + i64(item.length) - 9)
    for seed in range(seeds):
        number = u32(picker.entries[seed])
        item, first = store.items[number], count
        for run in runs(store, item, 0, min(i64(item.degree), (most - count) // (seeds - seed))):
            for posting in run:
                picker.spare[u32(count)] = posting
                prefetch(store.sessions, posting & LOW)
                count += (slot_of(reached, mask, posting) == 0) & (posting & LOW != own)
        weight = tally.scores[number] / (count - first + 4)
        mass += tally.scores[number]
        for at in range(first, count):
            tally.weights[at] = weight
    for at in range(count):
        picker.spare[at] = _clicks_to_read(store, picker.spare[at])
        tally.weights[at] *= _SECOND_HOP / mass / (picker.spare[at] & LOW)
    add_visits(store, tally, picker.spare[:count], tally.weights[:count])
