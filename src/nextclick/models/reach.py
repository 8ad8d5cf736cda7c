"""Meeting sessions through the postings of the query's terms."""

from typing import Any

from nextclick.compiled import Array, i64, inline, step, u32
from nextclick.index.layout import LOW, NONE, Store, posting_at, precedes
from nextclick.intrinsics import bit_length
from nextclick.models.scratch import SPARSENESS, Query, Reached

# Slot 0 stands for a free cell of the table. Slot 1 soaks up the query's own session.
OWN, FIRST_SLOT = 1, 2
_FEW_TERMS = 32


@inline
def _cell(mask: int, posting: int) -> int:
    return u32(u32(posting) * 0x9E3779B97F4A7C1 >> 36 & mask)


@inline
def slot_of(reached: Reached, mask: int, posting: int) -> int:
    """The slot of a posting's session, or 0."""
    slot = i64(reached.table[_cell(mask, posting)])
    while True:
        differs = (reached.postings[u32(slot)] ^ posting) & LOW
        if min(differs, i64(reached.links[u32(slot)])) == 0:  # one branch, nearly always taken
            return i64(slot & differs - 1 >> 63)
        slot = i64(reached.links[u32(slot)])


@inline
def open_reach(query: Query, reached: Reached, most: int) -> None:
    """Start afresh, to meet at most this many sessions."""
    cells = min(len(reached.table), 1 << bit_length(SPARSENESS * (most + 1)))
    for cell in range(cells):
        reached.table[cell] = 0
    size, own = reached.size[0], query.size[0].own
    size.slots, size.mask = FIRST_SLOT, cells - 1
    reached.postings[0], reached.shared[0] = 0, 0
    reached.postings[OWN] = own
    if own != NONE:
        reached.table[_cell(cells - 1, own)] = OWN


@inline
def runs(store: Store, item: Any, first: int, last: int) -> tuple[Array, Array]:
    """An ITEM's postings from depth `first` up to `last`: those in its tail, and the others."""
    tail = i64(item.tail_length)
    tail_end, end = i64(item.tail_start) + tail, i64(item.start) + i64(item.length) + tail
    return (
        store.postings[tail_end - min(last, tail) : tail_end - min(first, tail)],
        store.postings[end - max(last, tail) : end - max(first, tail)],
    )


@step
def take(store: Store, query: Query, reached: Reached, number: int, first: int, last: int) -> None:
    """Meet the sessions of a term's postings from depth `first` up to `last`, newest first.

    Taking postings for a second time adds no weight.
    """
    term, size = query.terms[number], reached.size[0]
    weight = query.weights[number + 1] if last > term.taken else 0
    term.taken = max(term.taken, last)
    slots, mask, in_order = size.slots, size.mask, store.totals[0].first_late == NONE
    postings, taken, count = reached.postings, reached.taken, 0
    for run in runs(store, store.items[term.item], first, last):
        if len(run) == 0:
            continue
        # Two loops, as the processor stalls when a store's address waits on a load that may alias.
        found, top = taken[count:], len(run) - 1
        for at in range(len(run)):
            found[at] = slot_of(reached, mask, run[u32(top - at)])
        for at in range(len(run) * (not in_order)):  # then only their times can order clicks
            posting, before = run[u32(top - at)], postings[found[at]]
            if found[at] > OWN and precedes(store, before >> 32, posting >> 32):
                postings[found[at]] = posting
        for at in range(len(run)):
            posting, old = run[u32(top - at)], i64(found[at])
            new = old - 1 >> 63  # all ones for a new session; a branch would be mispredicted
            latest = max(postings[u32(old)], posting & (new | -i64(in_order)))
            slot, cell = u32(old | slots & new), _cell(mask, posting)
            head = reached.table[cell]
            reached.links[u32(slots)], reached.table[cell] = head, head ^ (head ^ slots) & new
            postings[slot], found[at] = latest, slot
            reached.shared[slot] = reached.shared[u32(old)] + weight
            slots -= new
        count += len(run)
    size.slots = slots


@inline
def degree_of(store: Store, query: Query, number: int) -> int:
    return i64(store.items[u32(query.terms[u32(number)].item)].degree)


@inline
def make_all_candidates(reached: Reached) -> None:
    size = reached.size[0]
    size.candidates = size.slots - FIRST_SLOT
    for at in range(size.candidates):
        reached.candidates[at] = FIRST_SLOT + at


@inline
def _sink(store: Store, heap: Array, clicks: Array, size: int, place: int) -> None:
    number = heap[place]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and precedes(
            store, i64(clicks[heap[child]]), i64(clicks[heap[child + 1]])
        ):
            child += 1
        if precedes(store, i64(clicks[heap[child]]), i64(clicks[number])):
            break
        heap[place], place = heap[child], child
    heap[place] = number


@step
def _merge_by_heap(store: Store, query: Query, reached: Reached, wanted: int) -> None:
    """Take postings one by one, newest first. Looking ahead in every term would be quadratic."""
    heap, clicks, size = reached.candidates, reached.stamps, i64(query.size[0].terms)
    for number in range(size):
        item = store.items[query.terms[number].item]
        heap[number], clicks[number] = number, posting_at(store.postings, item, 0) >> 32
    for place in range(size // 2 - 1, -1, -1):
        _sink(store, heap, clicks, size, place)
    while size > 0 and reached.size[0].slots - FIRST_SLOT < wanted:
        number = i64(heap[0])
        term = query.terms[number]
        item = store.items[term.item]
        take(store, query, reached, number, term.taken, term.taken + 1)
        if term.taken < item.degree:
            clicks[number] = posting_at(store.postings, item, term.taken) >> 32
        else:
            size -= 1
            heap[0] = heap[size]
        _sink(store, heap, clicks, size, 0)


@step
def most_recent(store: Store, query: Query, reached: Reached, wanted: int) -> None:
    """Make candidates of the `wanted` most recent sessions that hold any term.

    With r sessions to go and m terms left, look r / m postings ahead in each. Where that posting is
    newest, all before it are among the next r overall, so they are taken with no more comparing.
    """
    terms = query.size[0].terms
    left = 0
    for number in range(terms):
        left += degree_of(store, query, number)
    open_reach(query, reached, min(left, wanted))
    active = terms
    if terms > _FEW_TERMS and left > wanted:
        _merge_by_heap(store, query, reached, wanted)
        active = 0
    while active > 0 and reached.size[0].slots - FIRST_SLOT < wanted:
        to_go = wanted + FIRST_SLOT - reached.size[0].slots
        stride = to_go if left <= to_go else max(1, to_go // active)
        best = best_click = best_depth = -1
        for number in range(terms):
            term = query.terms[number]
            item = store.items[u32(term.item)]
            if term.taken < item.degree:
                depth = min(term.taken + stride, i64(item.degree))
                if left <= to_go:  # everything fits, so any order will do
                    best, best_depth = number, depth
                    break
                click = posting_at(store.postings, item, depth - 1) >> 32
                if best < 0 or precedes(store, best_click, click):
                    best, best_click, best_depth = number, click, depth
        first = query.terms[best].taken
        take(store, query, reached, best, first, best_depth)
        left -= best_depth - first
        active -= best_depth == degree_of(store, query, best)
    make_all_candidates(reached)
