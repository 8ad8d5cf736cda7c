"""Turning a tally into a ranked list: by score, then by sessions, then by first click."""

import numpy as np

from nextclick.compiled import Array, i64, inline, step, u32
from nextclick.index.layout import LOW, Store, first_clicked_earlier
from nextclick.intrinsics import bits_float, float_bits
from nextclick.models.scratch import Picker, Tally
from nextclick.models.select import keep_best, split


@inline
def _collect(tally: Tally, touched: Array, entries: Array, count: int, floor: int) -> int:
    """Clear these items' scores, and append those that reach the floor to the entries."""
    for item in touched:
        # Single precision makes ties of scores that differ only by the order of their sums.
        entry = float_bits(np.float32(tally.scores[item])) << 32 | item
        tally.scores[item] = 0
        entries[u32(count)] = entry
        count += entry >= floor
    return count


@inline
def _sort(store: Store, keys: Array, entries: Array, count: int) -> None:
    """Shell sort, which is a plain insertion sort for lists of the usual length."""
    gap = 1
    while gap < count // 16:
        gap = 3 * gap + 1
    while gap:
        for end in range(gap, count):
            key, entry, at = keys[u32(end)], entries[u32(end)], end
            while at >= gap:
                other_key, other = keys[u32(at - gap)], entries[u32(at - gap)]
                if key < other_key or (
                    key == other_key and not first_clicked_earlier(store, entry & LOW, other & LOW)
                ):
                    break
                keys[u32(at)], entries[u32(at)] = other_key, other
                at -= gap
            keys[u32(at)], entries[u32(at)] = key, entry
        gap //= 3


@step
def rank(store: Store, tally: Tally, picker: Picker, items: Array, scores: Array) -> int:
    """Write the best items with scores above zero, clear the tally, and return their number."""
    entries, keys, wanted = picker.entries, picker.spare, len(items)
    touched = tally.touched[: tally.size[0].touched]
    tally.size[0].touched = 0

    # Good items are touched early, so the best of the first few set a floor that most others miss.
    floor, sample = 1 << 32, max(4 * wanted, len(touched) // 8)
    count = _collect(tally, touched[:sample], entries, 0, floor)
    if count > wanted and len(touched) > sample:
        count, floor = keep_best(picker, count, wanted)
    count = _collect(tally, touched[sample:], entries, count, floor)

    start, count = split(picker, 0, count, wanted)
    if count - start > 4:  # many tie at the cut: let their sessions decide before sorting
        tied = entries[start] & ~LOW
        for at in range(start, count):
            item = u32(entries[u32(at)])
            entries[u32(at)] = i64(store.items[item].count) << 32 | item
        count = split(picker, start, count, wanted)[1]
        for at in range(start, count):
            entries[u32(at)] = tied | entries[u32(at)] & LOW
    for at in range(count):
        keys[at] = entries[at] & ~LOW | i64(store.items[u32(entries[at])].count)
    _sort(store, keys, entries, count)
    count = min(count, wanted)
    for at in range(count):
        items[at], scores[at] = u32(entries[at]), bits_float(u32(entries[at] >> 32))
    return count
