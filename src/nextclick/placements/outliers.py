"""Limits on money, so that a mistyped or invented value cannot swing a result."""

import numpy as np

from nextclick.jit import Array
from nextclick.placements.visits import AMOUNTS

IMPLAUSIBLE = 100  # times the median: the most that one visit adds to any figure
LARGE = 10  # times the median: the most that one visitor adds to a comparison


def limit_of(amounts: Array, times: float) -> float:
    """A multiple of the median of the amounts above zero. Of two, the smaller is the median."""
    paid = amounts[amounts > 0]
    return times * float(np.quantile(paid, 0.5, method="lower")) if len(paid) else np.inf


def cap_revenue(rows: Array, among: Array | bool = True) -> Array:
    """Cap the revenue of these visits in place, and give which of them that changed.

    A day's limit rests on the visits up to that day, so that later ones do not move it.
    """
    paid = np.flatnonzero((rows["session"] != 0) & (rows["revenue"] > 0))
    days, revenue = rows["day"][paid], rows["revenue"][paid]
    limits = np.full(len(rows), np.inf)
    for day in np.unique(days[revenue > IMPLAUSIBLE * revenue.min(initial=np.inf)]):
        limits[paid[days == day]] = limit_of(revenue[days <= day], IMPLAUSIBLE)
    capped: Array = among & (rows["revenue"] > limits)
    for name in AMOUNTS:
        rows[name][capped] = np.minimum(rows[name][capped], limits[capped])
    return capped
