"""Rows by the moment at which something happens to them, so that time passes without a scan."""

import math

import numpy as np

from nextclick.jit import Array

_MOST_RECENT = 4096  # entries that are kept apart, so that adding one does not move all the others


def _in_order(*parts: tuple[Array, Array]) -> tuple[Array, Array]:
    """Without missing moments and repeats."""
    moments, rows = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((rows, moments))[: np.count_nonzero(~np.isnan(moments))]
    moments, rows = moments[order], rows[order]
    is_new = (np.diff(moments, prepend=-np.inf) > 0) | (np.diff(rows, prepend=-1) != 0)
    return moments[is_new], rows[is_new]


class Timetable:
    """Moments are float64 microseconds. One that was replaced stays, and costs a needless look."""

    def __init__(self) -> None:
        self._settled = self._recent = np.empty(0), np.empty(0, np.int64)

    def add(self, moments: Array, rows: Array) -> None:
        self._recent = _in_order(self._recent, (moments, rows))
        if len(self._recent[0]) > _MOST_RECENT:
            self._settled = _in_order(self._settled, self._recent)
            self._recent = np.empty(0), np.empty(0, np.int64)

    def between(self, after: float, until: float) -> Array:
        """The rows with a moment later than `after`, and no later than `until`."""
        found = []
        for moments, rows in (self._settled, self._recent):
            start, end = np.searchsorted(moments, [float(after), float(until)], side="right")
            found.append(rows[start:end])
        return np.concatenate(found)

    def next_after(self, time: float) -> float:
        """Or infinity."""
        coming = [math.inf]
        for moments, _ in (self._settled, self._recent):
            place = np.searchsorted(moments, float(time), side="right")
            coming += moments[place : place + 1].tolist()
        return min(coming)
