"""Finding the items that are like a session's, and their cosines, at a bounded cost.

A query's profile has a row for each of its terms, with a lane for each item or mean of items that
candidates are compared with. One pass over a candidate's words then gives all its cosines.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from nextclick.index.layout import item_of, type_of
from nextclick.jit import Array, by_pointer, i64, inline, inner, record, u32
from nextclick.jit.intrinsics import float_bits, prefetch
from nextclick.jit.simd import WIDTH, aligned_zeros, each, load, save, total
from nextclick.retrieval.filters import passes
from nextclick.retrieval.scoring import ScoringContext

MOST_WORDS = 24  # of an item's vector
LEADS = 10  # the latest distinct items with words, which have the first lanes
GUESSES = 2  # lanes after those, for items that a scorer expects next; they count as leads
MOST_CLICKS = 64  # among which the leads are sought
MOST_SLOTS = 64 * MOST_WORDS  # a profile holds at most 64 items

WORD = record(term=np.uint32, weight=np.float32, in_title=np.uint8)
POSTING = record(row=np.uint32, weight=np.float32)
_SLOT = record(term=np.uint32, is_read=np.uint8)
_SIZE = record(leads=np.int64, slots=np.int64)


@by_pointer
class Vectors(NamedTuple):
    starts: Array  # int64 by catalogue row
    words: Array  # WORD: each row's heaviest first, with length 1
    posting_starts: Array  # int64 by term
    postings: Array  # POSTING


NO_VECTORS = Vectors(
    np.zeros(1, np.int64), np.empty(0, WORD), np.zeros(1, np.int64), np.empty(0, POSTING)
)


@by_pointer
class ContentSearch(NamedTuple):
    """The content index as kernels take it, with one thread's memory."""

    vectors: Vectors
    row_of: Array  # int32 by item, or -1 if it has no words; it may lack the latest items
    items: Array  # uint32 by row
    reads: int  # the most postings that a query reads
    size: Array  # one record: the session's leads, and slots in use
    leads: Array  # int64 by lane: the item, or -1
    fading: Array  # float32 by lane: 1 / the lead's rank, or 0
    slot_of: Array  # uint16 by term, or 0
    slots: Array  # from 1
    profile: Array  # float32 by slot, WIDTH each; row 0 stays zero
    cosines: Array  # float32 by lane: those of the last item compared
    sums: Array  # float32 by row, zero between queries


def has_content(prepared: Mapping[str, Array]) -> bool:
    return "content_row_of" in prepared


def new_search(prepared: Mapping[str, Array], reads: int) -> ContentSearch:
    vectors = NO_VECTORS
    if has_content(prepared):
        vectors = Vectors(*(prepared[f"content_{name}"] for name in Vectors._fields))
    return ContentSearch(
        vectors,
        row_of=prepared.get("content_row_of", np.empty(0, np.int32)),
        items=prepared.get("content_items", np.empty(0, np.uint32)),
        reads=reads,
        size=np.zeros(1, _SIZE),
        leads=np.full(LEADS + GUESSES, -1, np.int64),
        fading=aligned_zeros(WIDTH),
        slot_of=np.zeros(len(vectors.posting_starts), np.uint16),
        slots=np.zeros(MOST_SLOTS + 1, _SLOT),
        profile=aligned_zeros(MOST_SLOTS + 1, WIDTH),
        cosines=aligned_zeros(WIDTH),
        sums=np.zeros(len(vectors.starts), np.float32),
    )


@inline
def row_of(search: ContentSearch, item: int) -> int:
    return i64(search.row_of[u32(item)]) if item < len(search.row_of) else -1


@inline
def span_of(search: ContentSearch, row: int) -> slice:
    """Where a row's words are."""
    return slice(search.vectors.starts[u32(row)], search.vectors.starts[u32(row + 1)])


@inline
def prefetch_words(search: ContentSearch, row: int) -> None:
    if row >= 0:
        prefetch(search.vectors.words, search.vectors.starts[u32(row)])
        prefetch(search.vectors.words, search.vectors.starts[u32(row)] + 5)
        prefetch(search.vectors.words, search.vectors.starts[u32(row + 1)] - 1)


@inline
def add_to_lane(search: ContentSearch, lane: int, item: int, weight: float) -> None:
    """Add an item's vector, if it has one, to a lane of the profile."""
    row, used = row_of(search, item), search.size[0].slots
    if row < 0:
        return
    for word in search.vectors.words[span_of(search, row)]:
        if search.slot_of[word.term] == 0:
            used += 1
            search.slot_of[word.term] = used
            search.slots[used].term, search.slots[used].is_read = word.term, False
            save(search.profile, used, each(0))
        search.profile[search.slot_of[word.term], lane] += weight * word.weight
    search.size[0].slots = used


@inner
def add_lead(search: ContentSearch, lane: int, item: int, weight: float) -> None:
    """Seek items like this one, which must have words."""
    search.leads[lane], search.fading[lane] = item, weight
    add_to_lane(search, lane, item, 1.0)


@inner
def open_profile(search: ContentSearch, clicks: Array) -> int:
    """Give the latest items with words a lane each, and return the place of the oldest's click.

    Items carted or bought in a row share a rank.
    """
    count = rank = 0
    in_set, oldest = False, len(clicks)
    for at in range(len(clicks) - 1, max(len(clicks) - MOST_CLICKS, 0) - 1, -1):
        item, kind = item_of(clicks[at]), type_of(clicks[at])
        in_set &= kind > 0
        is_lead = row_of(search, item) >= 0
        for lead in search.leads[:count]:
            is_lead &= lead != item
        if is_lead:
            rank, in_set, oldest = rank + (not in_set), kind > 0, at
            add_lead(search, count, item, 1 / rank)
            count += 1
            if count == LEADS:
                break
    search.size[0].leads = count
    return oldest


@inline
def close_profile(search: ContentSearch) -> None:
    size = search.size[0]
    for slot in search.slots[1 : size.slots + 1]:
        search.slot_of[slot.term] = 0
    for lane in range(LEADS + GUESSES):
        search.leads[lane], search.fading[lane] = -1, 0
    size.leads = size.slots = 0


@inner
def find_alike(search: ContentSearch, scoring: ScoringContext, entries: Array) -> int:
    """Make entries (score << 32 | item) of other items that share terms with the leads.

    A lead of rank r has a share 1 / r of the reads, and spends it on its heaviest terms first.
    So a score leaves out the common terms. Returns the number of entries.
    """
    vectors, sums, leads = search.vectors, search.sums, search.leads
    left, shares, met = search.reads, total(load(search.fading, 0)), 0
    for lane in range(len(leads)):
        if leads[lane] < 0:
            continue
        quota = min(i64(left * search.fading[lane] / shares + 0.5), left)
        shares -= search.fading[lane]
        for word in search.vectors.words[span_of(search, row_of(search, leads[lane]))]:
            slot = i64(search.slot_of[word.term])
            start, end = vectors.posting_starts[word.term], vectors.posting_starts[word.term + 1]
            count = min(end - start, quota)
            if count and not search.slots[slot].is_read:
                search.slots[slot].is_read = True
                weight = total(load(search.profile, slot) * load(search.fading, 0))
                for posting in vectors.postings[start : start + count]:
                    entries[u32(met)] = posting.row
                    met += sums[posting.row] == 0
                    sums[posting.row] += weight * posting.weight
                quota, left = quota - count, left - count
    for lead in leads:
        if lead >= 0:
            sums[row_of(search, lead)] = 0
    count = 0
    for row in entries[:met]:
        item, score = search.items[u32(row)], sums[u32(row)]
        sums[u32(row)] = 0
        entries[u32(count)] = float_bits(score) << 32 | item
        count += score > 0 and (
            not scoring.filters.active or passes(scoring.filters, scoring.marks, item)
        )
    return count


@inline
def compare(search: ContentSearch, item: int) -> float:
    """Write an item's cosine to each lane, and return its likeness to the session.

    That is the sum over the other leads of cosine ** 2 / rank.
    """
    row, cosines = row_of(search, item), each(0)
    if row >= 0:
        for word in search.vectors.words[span_of(search, row)]:
            cosines += each(word.weight) * load(search.profile, search.slot_of[word.term])
    save(search.cosines, 0, cosines)
    is_lead = False
    for lane in range(LEADS + GUESSES):
        is_lead |= search.leads[lane] == item
    if is_lead:
        for lane in range(LEADS + GUESSES):
            if search.leads[lane] == item:
                search.cosines[lane] = 0
        cosines = load(search.cosines, 0)
    return float(total(cosines * cosines * load(search.fading, 0)))
