"""Choosing the best k of many entries, by counting rather than by comparing."""

import numpy as np

from nextclick.compiled import Array, i64, inline, step, u32
from nextclick.index.layout import LOW, Store, time_of
from nextclick.intrinsics import bit_length
from nextclick.models.scratch import BIN_BITS, Picker, Reached


@step
def split(picker: Picker, start: int, end: int, cut: int) -> tuple[int, int]:
    """Move the entries of [start, end) with the highest keys in front of position `cut`.

    Returns the range of equal keys that lies across the cut, empty if there is none. Entries after
    that range are lost.
    """
    entries, spare, bins = picker
    while start < cut < end:
        part = entries[start:end]
        lowest = highest = np.int32(part[0] >> 32)
        for at in range(len(part)):
            key = np.int32(part[at] >> 32)
            lowest, highest = min(lowest, key), max(highest, key)
        low, high = i64(lowest), i64(highest)
        if low == high:
            return start, end
        bits = min(BIN_BITS, bit_length(end - start) + 1)
        shift = max(0, bit_length(high - low) - bits)
        for at in range(1 << bits):
            bins[at] = 0
        for entry in entries[start:end]:
            bins[u32(high - (entry >> 32) >> shift)] += 1
        edge, total = 0, start + bins[0]
        while total < cut:
            edge += 1
            total += bins[u32(edge)]
        above = (high - (edge << shift) << 32) + LOW  # entries above this are in earlier bins
        below = above - (1 << shift << 32) if high - (edge + 1 << shift) >= low else (low << 32) - 1
        kept, tied = start, 0
        for entry in entries[start:end]:
            entries[u32(kept)] = spare[u32(tied)] = entry
            kept += entry > above
            tied += (entry > below) & (entry <= above)
        for at in range(tied):
            entries[u32(kept + at)] = spare[at]
        start, end = kept, kept + tied
    return end, end


@inline
def keep_best(picker: Picker, count: int, wanted: int) -> tuple[int, int]:
    """Keep the best entries and their ties. Returns how many, and a floor for later entries."""
    count = split(picker, 0, count, wanted)[1]
    floor = picker.entries[0]
    for entry in picker.entries[:count]:
        floor = min(floor, entry)
    return count, floor & ~LOW


@inline
def _by_click(entries: Array, start: int, end: int, postings: Array) -> None:
    for at in range(start, end):
        slot = entries[u32(at)] & LOW
        entries[u32(at)] = postings[u32(slot)] & ~LOW | slot


@step
def keep_latest(
    store: Store, reached: Reached, picker: Picker, start: int, end: int, cut: int
) -> None:
    """Move the slots of entries [start, end) that are most recent in front of position `cut`."""
    entries = picker.entries
    _by_click(entries, start, end, reached.postings)
    newest = 0
    for entry in entries[start:end]:
        newest = max(newest, entry >> 32)
    if newest >= store.totals[0].first_late:  # click numbers may be out of time order
        for shift in (42, 21, 0):
            for at in range(start, end):
                slot = entries[at] & LOW
                time = time_of(store, i64(reached.postings[slot]) >> 32) + (1 << 62)
                entries[at] = (time >> shift & (1 << 21) - 1) << 32 | slot
            start, end = split(picker, start, end, cut)
        _by_click(entries, start, end, reached.postings)
    split(picker, start, end, cut)
