"""Whether two sources with different ids hold the same traffic, and in which time zone."""

from typing import NamedTuple

import numpy as np

from nextclick.data.events import Events
from nextclick.data.units import HOUR, MINUTE, SECOND
from nextclick.folder.pairing import SAME_CLOCK, TOLERANCE, kinds_of
from nextclick.jit import Array

_OFFSETS = np.arange(-14 * HOUR, 14 * HOUR + 1, 15 * MINUTE)  # every time zone's
_CLEAR_LEAD = 5  # times as many pairs as at any other offset
_CHANCE = 1 / 10  # an event that has a partner at a larger share of the offsets proves nothing
_LONG_ENOUGH = 2 * HOUR
_SAMPLE = 20_000
_SECOND_BITS = 36


class _Timeline(NamedTuple):
    kinds: Array  # as from `kinds_of`
    times: Array

    def take(self, chosen: Array | slice) -> "_Timeline":
        return _Timeline(self.kinds[chosen], self.times[chosen])

    def spans(self, times: Array, margin: int = TOLERANCE) -> Array:
        """Whether each of these times lies in its period."""
        inside: Array = (self.times.min() - margin <= times) & (times <= self.times.max() + margin)
        return inside

    def has_near(self, kinds: Array, times: Array, tolerance: int) -> Array:
        """Whether it has an event of each of these kinds at about these times."""
        held = np.sort(_packed(*self))
        first = held.searchsorted(_packed(kinds, times - tolerance))
        is_found: Array = held.searchsorted(_packed(kinds, times + tolerance), "right") > first
        return is_found


def _packed(kinds: Array, times: Array) -> Array:
    """They sort by kind, and then by time to the second."""
    packed: Array = (kinds >> _SECOND_BITS << _SECOND_BITS) + times // SECOND
    return packed


def _pairs_by_offset(logged: _Timeline, rows: _Timeline, tolerance: int) -> Array:
    """How many of the rare events have a partner."""
    sample = logged.take(slice(None, None, len(logged.times) // _SAMPLE + 1))
    shifted = sample.times[:, None] + _OFFSETS  # by event and offset
    has_partner = rows.has_near(sample.kinds[:, None], shifted, tolerance)
    is_rare = has_partner.sum(axis=1) <= 1 + _CHANCE * rows.spans(shifted).sum(axis=1)
    pairs: Array = has_partner[is_rare].sum(axis=0)
    return pairs


def _mostly_pair(logged: _Timeline, rows: _Timeline, tolerance: int) -> bool:
    """Whether most of the smaller side has a partner, in the period that both cover."""
    logged = logged.take(rows.spans(logged.times, 2 * tolerance))
    rows = rows.take(logged.spans(rows.times, 2 * tolerance))
    pairs = min(rows.has_near(*logged, tolerance).sum(), logged.has_near(*rows, tolerance).sum())
    return bool(2 * pairs >= min(len(logged.times), len(rows.times)))


def fitting_offset(events: Events, file: Events, blur: int = 0) -> int | None:
    """How far a file's clock is ahead of the log's, if their times show the same traffic.

    Each event's time may be off by `blur`.
    """
    if not (len(events) and len(file)):
        return None
    logged = _Timeline(kinds_of(events), events.times)
    reach = _OFFSETS[-1] + TOLERANCE
    file = file.take(logged.spans(file.times, reach))
    if not len(file):
        return None
    rows = _Timeline(kinds_of(file), file.times)
    logged = logged.take(rows.spans(logged.times, reach))
    # Where the clocks agree closely, fewer events pair by chance, so more of them are evidence.
    for tolerance in (SAME_CLOCK + blur, TOLERANCE + blur):
        pairs = _pairs_by_offset(logged, rows, tolerance)
        runner_up, best = np.argsort(pairs)[-2:]
        if pairs[best] < max(_CLEAR_LEAD * pairs[runner_up], 1):
            continue
        # A few pairs may be chance, as may those of a file too short to have other offsets.
        is_proof = pairs[best] >= _CLEAR_LEAD and np.ptp(rows.times) >= _LONG_ENOUGH
        on_its_clock = logged._replace(times=logged.times + _OFFSETS[best])
        if is_proof or _mostly_pair(on_its_clock, rows, TOLERANCE + blur):
            return int(_OFFSETS[best])
    return None
