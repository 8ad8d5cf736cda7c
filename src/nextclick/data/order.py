"""The one order of clicks: by time, then by input row."""

import numpy as np
from numpy.typing import NDArray

_ROWS_PER_CHECK = 1 << 18


def time_order(times: NDArray[np.int64]) -> NDArray[np.uint32]:
    """The rows in order: a stable argsort, several times faster than NumPy's."""
    rows = np.arange(len(times), dtype=np.uint32)
    if np.all(times[:-1] <= times[1:]):
        return rows
    # Sorting plain integers is vectorised, so pack as much of each time as fits above its row.
    row_bits = len(times).bit_length()
    packed = times - times.min()
    dropped = max(0, int(packed.max()).bit_length() + row_bits - 63)
    packed >>= dropped
    packed <<= row_bits
    packed |= rows
    packed.sort()
    np.bitwise_and(packed, (1 << row_bits) - 1, out=rows, casting="unsafe")
    if dropped:
        for start in range(0, len(rows), _ROWS_PER_CHECK):
            part = slice(start, start + _ROWS_PER_CHECK)
            packed[part] = times[rows[part]]
        if np.any(packed[:-1] > packed[1:]):
            return rows[np.argsort(packed, kind="stable")]  # quick, as they are nearly in order
    return rows


def occurrences(values: NDArray[np.integer]) -> NDArray[np.int64]:
    """For each element, how often its value came before it."""
    order = np.argsort(values, kind="stable")
    counts = np.empty(len(values), np.int64)
    counts[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return counts
