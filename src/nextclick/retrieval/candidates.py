"""Meeting sessions through the postings of the query's terms."""

from typing import Any

from nextclick.index.layout import NONE, IndexArrays, click_of, posting_at, precedes
from nextclick.jit import Array, i64, inline, inner, u32, u64
from nextclick.jit.heap import heap_by
from nextclick.jit.intrinsics import bit_length, choose
from nextclick.jit.search import gallop_by
from nextclick.retrieval.scratch import FLAT_EVENTS, SPARSENESS, Candidates, Query

# Slot 0 stands for a free cell of the table. Slot 1 soaks up the query's own session.
OWN, FIRST_SLOT = 1, 2
_FEW_TERMS = 32


@inline
def _cell(mask: int, posting: int) -> int:
    return u32(u32(posting) * 0x9E3779B97F4A7C1 >> 36 & mask)


@inner
def fill_table(candidates: Candidates) -> int:
    """Enter the new slots, and return the mask for `slot_of`.

    This waits until something is looked up, which a query's last term is often spared.
    """
    size, table = candidates.size[0], candidates.table
    mask = i64(size.mask)
    if size.entered == OWN:
        for cell in range(mask + 1):
            table[u32(cell)] = 0
    for slot in range(size.entered, size.slots):
        cell = _cell(mask, candidates.postings[u32(slot)])
        candidates.links[u32(slot)], table[cell] = table[cell], slot
    size.entered = size.slots
    return mask


@inline
def slot_of(candidates: Candidates, mask: int, posting: int) -> int:
    """The slot of a posting's session, or 0."""
    slot = candidates.table[_cell(mask, posting)]
    while True:
        differs, link = u32(candidates.postings[slot] ^ posting), candidates.links[slot]
        if min(differs, link) == 0:  # one branch, nearly always taken
            return i64(choose(differs == 0, slot, 0))
        slot = link


@inline
def clear_candidates(query: Query, candidates: Candidates, most: int) -> None:
    """Start afresh, to meet at most this many sessions."""
    size = candidates.size[0]
    size.slots, size.entered = FIRST_SLOT, OWN
    size.mask = min(len(candidates.table), 1 << bit_length(SPARSENESS * (most + 1))) - 1
    candidates.postings[OWN] = query.size[0].own


@inline
def runs(index: IndexArrays, item: Any, first: int, last: int) -> tuple[Array, Array]:
    """An ITEM's postings from depth `first` up to `last`: those in its tail, and the others."""
    tail = i64(item.tail_length)
    tail_end, end = i64(item.tail_start) + tail, i64(item.start) + i64(item.length) + tail
    return (
        index.postings[tail_end - min(last, tail) : tail_end - min(first, tail)],
        index.postings[end - max(last, tail) : end - max(first, tail)],
    )


@inline
def _take_first(candidates: Candidates, run: Array, found: Array) -> None:
    """For sessions that cannot have been met."""
    size = candidates.size[0]
    first, postings = size.slots, candidates.postings[size.slots :]
    for at in range(len(run)):
        postings[at], found[at] = run[u64(len(run) - 1 - at)], first + at
    size.slots += len(run)


@inline
def _take_more(
    index: IndexArrays, candidates: Candidates, mask: int, run: Array, found: Array, weight: int
) -> None:
    """A session that was met before gains the weight, and keeps its later posting."""
    postings, again, top = candidates.postings, candidates.spare, len(run) - 1
    slots, count = candidates.size[0].slots, 0
    # Two loops, as the processor stalls when a store's address waits on a load that may alias.
    for at in range(len(run)):
        found[at] = slot_of(candidates, mask, run[u64(top - at)])
    for at in range(len(run)):
        old = found[at]
        postings[u64(slots)], again[u64(count)] = run[u64(top - at)], at
        found[at] = choose(old == 0, slots, old)
        slots, count = slots + (old == 0), count + (old > 0)
    candidates.size[0].slots = slots
    in_order = index.totals[0].first_late == NONE
    for at in again[:count]:
        slot, posting = found[at], run[u64(top - at)]
        candidates.shared[slot] += weight
        if in_order:
            postings[slot] = max(postings[slot], posting)
        elif slot != OWN and precedes(index, click_of(postings[slot]), click_of(posting)):
            postings[slot] = posting


@inner
def take(
    index: IndexArrays, query: Query, candidates: Candidates, number: int, first: int, last: int
) -> None:
    """Meet the sessions of a term's postings from depth `first` up to `last`, newest first.

    Taking postings for a second time adds no weight.
    """
    term, size = query.terms[number], candidates.size[0]
    weight = query.weights[number + 1] if last > term.taken else 0
    term.taken = max(term.taken, last)
    before, found = size.slots, candidates.taken
    is_first = before == FIRST_SLOT and query.size[0].own == NONE
    mask = 0 if is_first else fill_table(candidates)
    for run in runs(index, index.items[term.item], first, last):
        if is_first:
            _take_first(candidates, run, found)
        elif len(run):
            _take_more(index, candidates, mask, run, found, weight)
        found = found[len(run) :]
    for slot in range(before, size.slots):
        candidates.shared[u64(slot)] = weight


@inline
def degree_of(index: IndexArrays, query: Query, number: int) -> int:
    return i64(index.items[u32(query.terms[u32(number)].item)].degree)


@inline
def select_all(candidates: Candidates) -> None:
    size = candidates.size[0]
    size.selected = size.slots - FIRST_SLOT
    for at in range(size.selected):
        candidates.selected[at] = FIRST_SLOT + at


@inline
def _is_newer(context: tuple[Array, Any, int], depth: int) -> bool:
    postings, item, click = context
    return click_of(posting_at(postings, item, depth)) >= click


_count_newer = gallop_by(_is_newer, 16)


@inline
def depth_since(index: IndexArrays, query: Query, number: int, click: int) -> int:
    """The depth at which a term's untaken postings become older than a click."""
    item = index.items[query.terms[number].item]
    low = i64(query.terms[number].taken if click else item.degree)
    return _count_newer((index.postings, item, click), low, i64(item.degree))


@inner
def _take_since(
    index: IndexArrays, query: Query, candidates: Candidates, click: int, wanted: int
) -> bool:
    """Take every term's postings from a click on, unless they lead to too many sessions."""
    for number in range(query.size[0].terms):
        term, depth = query.terms[number], depth_since(index, query, number, click)
        while term.taken < depth:
            take(index, query, candidates, number, term.taken, min(depth, term.taken + FLAT_EVENTS))
            if candidates.size[0].slots - FIRST_SLOT > wanted:
                return False
    return True


@inline
def _take_most(index: IndexArrays, query: Query, candidates: Candidates, wanted: int) -> None:
    """Go back in strides that should each find half of the sessions that are left to find.

    Click numbers must be in time order.
    """
    totals, found, stride = index.totals[0], 0, wanted
    since = i64(totals.clicks)
    if totals.held_sessions <= wanted:
        stride = since
    while since > 0 and wanted - found > _FEW_TERMS:
        if not _take_since(index, query, candidates, max(since - stride, 0), wanted):
            clear_candidates(query, candidates, wanted)
            for term in query.terms[: query.size[0].terms]:
                term.taken = 0
            _take_since(index, query, candidates, since, wanted)
            return
        since, found = since - stride, candidates.size[0].slots - FIRST_SLOT
        stride = i64(
            (totals.clicks - since) / (found + 1) * min((wanted - found) / 2, 8 * found + 8)
        )


@inline
def _has_newer_posting(context: tuple[IndexArrays, Array], one: int, other: int) -> bool:
    index, clicks = context
    return precedes(index, i64(clicks[other]), i64(clicks[one]))


_, _sift_down = heap_by(_has_newer_posting)


@inner
def _merge_by_heap(index: IndexArrays, query: Query, candidates: Candidates, wanted: int) -> None:
    """Take postings one by one, newest first. Looking ahead in every term would be quadratic."""
    heap, clicks, size = candidates.selected, candidates.stamps, 0
    for number in range(query.size[0].terms):
        term = query.terms[number]
        item = index.items[term.item]
        if term.taken < item.degree:
            clicks[number] = click_of(posting_at(index.postings, item, term.taken))
            heap[size] = number
            size += 1
    for place in range(size // 2 - 1, -1, -1):
        _sift_down((index, clicks), heap, size, place, heap[place])
    while size > 0 and candidates.size[0].slots - FIRST_SLOT < wanted:
        number = i64(heap[0])
        term = query.terms[number]
        item = index.items[term.item]
        take(index, query, candidates, number, term.taken, term.taken + 1)
        if term.taken < item.degree:
            clicks[number] = click_of(posting_at(index.postings, item, term.taken))
        else:
            size -= 1
            heap[0] = heap[size]
        _sift_down((index, clicks), heap, size, 0, heap[0])


@inner
def most_recent(index: IndexArrays, query: Query, candidates: Candidates, wanted: int) -> None:
    """Make candidates of the `wanted` most recent sessions that hold any term.

    With r sessions to go and m terms left, look r / m postings ahead in each. Where that posting is
    newest, all before it are among the next r overall, so they are taken with no more comparing.
    """
    terms = query.size[0].terms
    left = 0
    for number in range(terms):
        left += degree_of(index, query, number)
    clear_candidates(query, candidates, min(left, wanted))
    active = terms
    if terms > _FEW_TERMS and left > wanted:
        if index.totals[0].first_late == NONE:
            _take_most(index, query, candidates, wanted)
        _merge_by_heap(index, query, candidates, wanted)
        active = 0
    while active > 0 and candidates.size[0].slots - FIRST_SLOT < wanted:
        to_go = wanted + FIRST_SLOT - candidates.size[0].slots
        stride = to_go if left <= to_go else max(1, to_go // active)
        best = best_click = best_depth = -1
        for number in range(terms):
            term = query.terms[number]
            item = index.items[u32(term.item)]
            if term.taken < item.degree:
                depth = min(term.taken + stride, i64(item.degree))
                if left <= to_go:  # everything fits, so any order will do
                    best, best_depth = number, depth
                    break
                click = click_of(posting_at(index.postings, item, depth - 1))
                if best < 0 or precedes(index, best_click, click):
                    best, best_click, best_depth = number, click, depth
        first = query.terms[best].taken
        take(index, query, candidates, best, first, best_depth)
        left -= best_depth - first
        active -= best_depth == degree_of(index, query, best)
    select_all(candidates)
