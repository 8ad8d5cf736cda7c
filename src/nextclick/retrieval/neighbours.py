"""From candidates to item scores: what they share with the query, the best of them, their items."""

from nextclick.index.layout import (
    ITEM_BITS,
    LOW,
    NONE,
    REPEAT,
    TYPE_BITS,
    IndexArrays,
    session_in,
)
from nextclick.jit import Array, i64, inline, inner, u32, u64
from nextclick.jit.intrinsics import BLOCK, copy_block, fill_block, is_zero, prefetch
from nextclick.retrieval.candidates import depth_since, fill_table, runs, slot_of
from nextclick.retrieval.scratch import FLAT_EVENTS, Accumulator, Candidates, Query, TopK
from nextclick.retrieval.top_k import keep_latest, partition

TRACE = 1e-300  # a score that never shows, but whose item counts as touched
_AHEAD = 12  # sessions, whose events load while others are copied
_POSTINGS_PER_SCAN = 6  # looking up this many postings costs about as much as reading one session


@inline
def _oldest_click(index: IndexArrays, candidates: Candidates) -> int:
    """A click number that no candidate has a click before."""
    if index.totals[0].first_late != NONE:
        return 0
    session = NONE  # without late clicks, sessions are numbered by their first click
    for posting in candidates.postings[2 : candidates.size[0].slots]:
        session = min(session, session_in(posting))
    return i64(index.click_numbers[index.sessions[session].start])


@inline
def _gather(
    index: IndexArrays, places: Array, accumulator: Accumulator, with_owners: bool
) -> tuple[int, int]:
    """Copy runs of events (start << 32 | length), until `flat` is full.

    Returns how many runs and events it copied. Whole blocks spare a branch on each length.
    """
    flat, owners, count, at = accumulator.flat, accumulator.owners, 0, 0
    for place in places[:FLAT_EVENTS]:
        ahead = i64(u64(places[u64(min(count + _AHEAD, len(places) - 1))]) >> u64(32))
        prefetch(index.events, ahead)
        prefetch(index.events, ahead + BLOCK - 1)
        count, start, end = count + 1, i64(u64(place) >> u64(32)), at + (place & LOW)
        while True:
            copy_block(flat, at, index.events, start)
            if with_owners:
                fill_block(owners, at, count)
            at, start = at + BLOCK, start + BLOCK
            if at >= end:
                break
        at = end
        if at >= FLAT_EVENTS:
            break
    return count, at


@inline
def locate(index: IndexArrays, posting: int) -> int:
    """start << 32 | length, for the events of a posting's session."""
    session = index.sessions[u32(posting)]
    return i64(session.start) << 32 | i64(session.length)


@inner
def scan_shared(
    index: IndexArrays, query: Query, candidates: Candidates, top_k: TopK, accumulator: Accumulator
) -> None:
    selected = candidates.selected[: candidates.size[0].selected]
    places, sums = top_k.spare[: len(selected)], top_k.entries
    for at in range(len(selected)):
        places[at] = locate(index, candidates.postings[selected[at]])
    any_repeat, done = u32(len(query.term_of) - 1), 0
    while done < len(selected):
        count, events = _gather(index, places[done:], accumulator, False)
        total = 0  # running sums of integers may wrap, and their differences stay exact
        for at in range(events):
            total += query.weights[
                query.term_of[min(accumulator.flat[at] & ~TYPE_BITS, any_repeat)]
            ]
            sums[at + 1] = total
        sums[0] = position = 0
        for at in range(done, done + count):
            before = sums[u32(position)]
            position += places[u32(at)] & LOW
            candidates.shared[selected[u32(at)]] = sums[u32(position)] - before
        done += count


@inner
def complete_shared(
    index: IndexArrays, query: Query, candidates: Candidates, top_k: TopK, accumulator: Accumulator
) -> None:
    """Add the terms that candidates hold in postings too old to have been taken."""
    terms, size = query.size[0].terms, candidates.size[0]
    if terms == 1 or size.selected == 0:
        return
    oldest, untaken = -1, 0
    for number in range(terms):
        term = query.terms[number]
        top_k.spare[number] = term.taken
        if term.taken < index.items[term.item].degree:
            if oldest < 0:
                oldest = _oldest_click(index, candidates)
            top_k.spare[number] = depth_since(index, query, number, oldest)
            untaken += top_k.spare[number] - term.taken
    if untaken > _POSTINGS_PER_SCAN * size.selected:
        scan_shared(index, query, candidates, top_k, accumulator)
    elif untaken:
        mask = fill_table(candidates)
        for number in range(terms):
            term, weight = query.terms[number], query.weights[number + 1]
            for run in runs(index, index.items[term.item], term.taken, top_k.spare[number]):
                for posting in run:
                    slot = slot_of(candidates, mask, posting)
                    candidates.shared[u32(slot)] += weight


@inline
def keep_nearest(index: IndexArrays, candidates: Candidates, top_k: TopK, k_top: int) -> int:
    """Of the entries (similarity << 32 | slot), one for each candidate, put the best first."""
    count: int = candidates.size[0].selected
    if count > k_top:
        start, end = partition(top_k, 0, count, k_top)
        if start < end:
            keep_latest(index, candidates, top_k, start, end, k_top)
    return min(count, k_top)


@inner
def add_events(index: IndexArrays, accumulator: Accumulator, places: Array, weights: Array) -> None:
    """Add each weight, which must be above zero, to the items of a run that `locate` gave."""
    scores, flat, owners = accumulator.scores, accumulator.flat, accumulator.owners
    owner_weights, before = accumulator.owner_weights, accumulator.before
    touched, owner_weights[0] = accumulator.size[0].touched, TRACE
    while len(places):
        count, events = _gather(index, places, accumulator, True)
        for at in range(count):
            owner_weights[at + 1] = weights[at]
        places, weights = places[count:], weights[count:]
        for at in range(events):
            owners[at] *= flat[at] < REPEAT
            flat[at] &= ITEM_BITS
        for at in range(events):
            item, weight = flat[at], owner_weights[owners[at]]
            before[at] = score = scores[item]
            scores[item] = score + weight
        for at in range(events):  # apart, or each score would wait for the one before
            accumulator.touched[u64(touched)] = flat[at]
            touched += is_zero(before[at])
    accumulator.size[0].touched = touched


@inline
def accumulate(accumulator: Accumulator, item: int, score: float, add: bool) -> None:
    """Add a score, which must be above zero, to one item's; or else keep the higher of the two."""
    before = accumulator.scores[item]
    accumulator.touched[accumulator.size[0].touched] = item
    accumulator.size[0].touched += i64(before == 0)
    accumulator.scores[item] = before + score if add else max(before, score)
