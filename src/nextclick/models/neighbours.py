"""From candidates to item scores: what they share with the query, the best of them, their items."""

from nextclick.compiled import Array, i64, inline, step, u32
from nextclick.index.layout import LOW, NONE, REPEAT, Store, posting_at
from nextclick.intrinsics import BLOCK, copy_block, fill_block, prefetch
from nextclick.models.reach import runs, slot_of
from nextclick.models.scratch import FLAT_VISITS, Picker, Query, Reached, Tally
from nextclick.models.select import keep_latest, split

_TRACE = 1e-300  # what a repeat adds: nothing that shows, but its item counts as touched
_POSTINGS_PER_SCAN = 6  # looking up this many postings costs about as much as reading one session


@inline
def _oldest_click(store: Store, reached: Reached) -> int:
    """A click number that no candidate has a click before."""
    if store.totals[0].first_late != NONE:
        return 0
    session = NONE  # without late clicks, sessions are numbered by their first click
    for posting in reached.postings[2 : reached.size[0].slots]:
        session = min(session, posting & LOW)
    return i64(store.visit_clicks[store.sessions[session].start])


@inline
def _depth_since(store: Store, query: Query, number: int, click: int) -> int:
    """The depth at which a term's untaken postings become older than a click."""
    term = query.terms[number]
    item = store.items[term.item]
    low, high, stride = i64(term.taken), i64(item.degree), 1
    if click == 0:
        return high
    while low < high:
        middle = min(low + stride - 1, (low + high) >> 1)
        if posting_at(store.postings, item, middle) >> 32 >= click:
            low, stride = middle + 1, min(16 * stride, high)
        else:
            high = middle
    return low


@inline
def _gather(
    store: Store, sessions: Array, first: int, tally: Tally, weights: Array
) -> tuple[int, int]:
    """Copy the visits of sessions (start << 32 | length) from `first` on, until `flat` is full.

    Returns the next session and the visits copied. Whole blocks spare a branch on each length.
    """
    at = 0
    while first < len(sessions) and at < FLAT_VISITS:
        start, length = sessions[u32(first)] >> 32 & LOW, sessions[u32(first)] & LOW
        offset = 0
        while True:
            copy_block(tally.flat, at + offset, store.visits, start + offset)
            if len(weights):
                fill_block(tally.flat_weights, at + offset, weights[u32(first)])
            offset += BLOCK
            if offset >= length:
                break
        at += length
        first += 1
    return first, at


@inline
def _locate(store: Store, posting: int) -> int:
    session = store.sessions[u32(posting)]
    prefetch(store.visits, i64(session.start))
    return i64(session.start) << 32 | i64(session.length)


@step
def scan_shared(store: Store, query: Query, reached: Reached, picker: Picker, tally: Tally) -> None:
    candidates = reached.candidates[: reached.size[0].candidates]
    places, sums = picker.spare[: len(candidates)], picker.entries
    for at in range(len(candidates)):
        places[at] = _locate(store, reached.postings[candidates[at]])
    any_repeat, done = u32(len(query.term_of) - 1), 0
    while done < len(candidates):
        end, visits = _gather(store, places, done, tally, tally.flat_weights[:0])
        total = 0  # running sums of integers may wrap, and their differences stay exact
        for at in range(visits):
            total += query.weights[query.term_of[min(tally.flat[at], any_repeat)]]
            sums[at + 1] = total
        sums[0] = position = 0
        for at in range(done, end):
            before = sums[u32(position)]
            position += places[u32(at)] & LOW
            reached.shared[candidates[u32(at)]] = sums[u32(position)] - before
        done = end


@step
def complete_shared(
    store: Store, query: Query, reached: Reached, picker: Picker, tally: Tally
) -> None:
    """Add the terms that candidates hold in postings too old to have been taken."""
    terms, size = query.size[0].terms, reached.size[0]
    if terms == 1 or size.candidates == 0:
        return
    oldest, untaken = -1, 0
    for number in range(terms):
        term = query.terms[number]
        picker.spare[number] = term.taken
        if term.taken < store.items[term.item].degree:
            if oldest < 0:
                oldest = _oldest_click(store, reached)
            picker.spare[number] = _depth_since(store, query, number, oldest)
            untaken += picker.spare[number] - term.taken
    if untaken > _POSTINGS_PER_SCAN * size.candidates:
        scan_shared(store, query, reached, picker, tally)
    elif untaken:
        mask = size.mask
        for number in range(terms):
            term, weight = query.terms[number], query.weights[number + 1]
            for run in runs(store, store.items[term.item], term.taken, picker.spare[number]):
                for posting in run:
                    slot = slot_of(reached, mask, posting)
                    reached.shared[u32(slot)] += weight


@inline
def keep_nearest(store: Store, reached: Reached, picker: Picker, k_top: int) -> int:
    """Of the entries (similarity << 32 | slot), one for each candidate, put the best first."""
    count: int = reached.size[0].candidates
    if count > k_top:
        start, end = split(picker, 0, count, k_top)
        if start < end:
            keep_latest(store, reached, picker, start, end, k_top)
    return min(count, k_top)


@step
def add_sessions(store: Store, tally: Tally, postings: Array, weights: Array) -> None:
    """Add each weight, which must be above zero, to the items of its posting's session.

    Overwrites `postings`.
    """
    for at in range(len(postings)):
        postings[at] = _locate(store, postings[at])
    add_visits(store, tally, postings, weights)


@step
def add_visits(store: Store, tally: Tally, places: Array, weights: Array) -> None:
    """Add each weight to the items of a run of visits (start << 32 | length)."""
    scores, flat, flat_weights = tally.scores, tally.flat, tally.flat_weights
    touched, done = tally.size[0].touched, 0
    while done < len(places):
        done, visits = _gather(store, places, done, tally, weights)
        for at in range(visits):
            flat_weights[at] = flat_weights[at] if flat[at] < REPEAT else _TRACE
            flat[at] &= REPEAT - 1
        for at in range(visits):
            item = flat[at]
            before = scores[item]
            scores[item] = before + flat_weights[at]
            tally.fresh[at] = before == 0
        for at in range(visits):  # apart, or each score would wait for the one before
            tally.touched[u32(touched)] = flat[at]
            touched += tally.fresh[at]
    tally.size[0].touched = touched
