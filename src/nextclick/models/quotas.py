"""The paper's EPCS and EPCSR: each click gets an equal share of the candidates."""

import math

from nextclick.compiled import i64, inline, step, u32, u64
from nextclick.index.layout import LOW, NONE, Store, posting_at
from nextclick.models.reach import (
    FIRST_SLOT,
    OWN,
    degree_of,
    make_all_candidates,
    open_reach,
    take,
)
from nextclick.models.scratch import Picker, Query, Reached
from nextclick.models.select import keep_latest

MOST_RECENT = -1  # in place of a seed: EPCS


def quota_reach(k_recent: int, window: int) -> int:
    """An upper bound on the sum of ceil(k_recent / |x|) while |x| grows to `window`."""
    return math.ceil(k_recent * (1 + math.log(window))) + window


@inline
def _depth_for(store: Store, query: Query, number: int, quota: int) -> int:
    """How many postings give a term its quota of sessions other than the query's own."""
    item, own = store.items[query.terms[number].item], query.size[0].own
    if own != NONE and quota < item.degree:
        for depth in range(quota):
            if posting_at(store.postings, item, depth) & LOW == own:
                return quota + 1
    return min(quota, i64(item.degree))


@inline
def _drop_at_random(reached: Reached, older: int, excess: int, stamp: int, state: int) -> int:
    """Drop candidates among the first `older`, sparing this step's. Returns the random state."""
    candidates, stamps, size = reached.candidates, reached.stamps, reached.size[0]
    count = size.candidates
    while excess > 0:
        state = state * 6364136223846793005 + 1442695040888963407  # Knuth's generator
        at = u32(u64(state >> 32 & LOW) * u64(older) >> u64(32))
        slot = candidates[at]
        dropped = i64(stamps[slot] != stamp)
        stamps[slot] = stamp & dropped - 1
        # The slot leaves the part that is drawn from; if dropped, the last candidate replaces it.
        older -= 1
        candidates[at] = candidates[u32(older)]
        candidates[u32(older)] = slot
        count -= dropped
        candidates[u32(older)] = candidates[u32(older + (count - older) * dropped)]
        excess -= dropped
    size.candidates = count
    return state


@inline
def _drop_oldest(store: Store, reached: Reached, picker: Picker, keep: int, stamp: int) -> None:
    candidates, stamps, entries = reached.candidates, reached.stamps, picker.entries
    spared = others = 0
    for slot in candidates[: reached.size[0].candidates]:
        candidates[u32(spared)] = entries[u32(others)] = slot
        current = i64(stamps[slot] == stamp)
        stamps[slot] = stamp * current
        spared += current
        others += 1 - current
    keep_latest(store, reached, picker, 0, others, keep - spared)
    for at in range(keep - spared):
        slot = u32(entries[at])
        candidates[u32(spared + at)], stamps[slot] = slot, 1
    reached.size[0].candidates = keep


@step
def by_quotas(
    store: Store, query: Query, reached: Reached, picker: Picker, k_recent: int, seed: int
) -> None:
    """Choose candidates click by click, filling from the last set at random or by recency."""
    size, candidates, stamps = reached.size[0], reached.candidates, reached.stamps
    most = 0
    for number in range(query.size[0].terms):
        most += min(degree_of(store, query, number), k_recent // (number + 1) + 1)
    open_reach(query, reached, most)
    state = (seed + 1) * 0x2545F4914F6CDD1D
    distinct, full = 0, False
    for position in range(query.size[0].steps):
        number = i64(query.steps[position])
        distinct = max(distinct, number + 1)
        depth = _depth_for(store, query, number, (k_recent + distinct - 1) // distinct)
        if not full and query.terms[number].taken:
            continue  # nothing has been dropped, so a repeated click changes nothing
        before = size.slots
        take(store, query, reached, number, 0, depth)
        if not full:
            if size.slots - FIRST_SLOT <= k_recent:
                continue
            full = True
            make_all_candidates(reached)
            size.candidates = before - FIRST_SLOT
            for slot in range(OWN, before):
                stamps[u32(slot)] = 1
        for slot in range(before, size.slots):
            stamps[u32(slot)] = 0
        stamp = position + 2
        older = count = size.candidates
        for slot in reached.taken[:depth]:
            candidates[u32(count)] = slot
            count += stamps[slot] == 0
            stamps[slot] = stamp
        size.candidates = count
        if count > k_recent:
            if seed == MOST_RECENT:
                _drop_oldest(store, reached, picker, k_recent, stamp)
            else:
                state = _drop_at_random(reached, older, count - k_recent, stamp, state)
    if not full:
        make_all_candidates(reached)
