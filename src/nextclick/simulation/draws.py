"""The random draws that both kinds of simulated visitor make."""

from typing import NamedTuple, Self

import numpy as np

from nextclick.data.units import SECOND
from nextclick.jit import Array, i64, inline, u64

NEW_SHARE = 0.2  # of items arrive after the opening


class Releases(NamedTuple):
    times: Array  # when each item goes on sale
    arrivals: Array  # the new items, in order of release

    @classmethod
    def drawn(cls, random: np.random.Generator, items: int, opening: int, span: int) -> Self:
        is_new = random.random(items) < NEW_SHARE
        is_new[0] = False  # something is always on sale
        times = opening + is_new * random.integers(0, span, items)
        return cls(times, np.flatnonzero(is_new)[np.argsort(times[is_new], kind="stable")])


@inline
def uniform(state: Array) -> float:
    state[0] = state[0] * u64(6364136223846793005) + u64(1442695040888963407)
    return float(state[0] >> u64(11)) / 2.0**53


@inline
def skewed(state: Array, count: int) -> int:
    """A number below `count`, where k has a chance of about 1 / (k + 4): Zipf's law."""
    return min(i64(4 * (1 + count / 4) ** uniform(state) - 4), count - 1)


@inline
def dwell(state: Array) -> int:
    """The time until a visitor's next event."""
    return (3 + i64(-40 * np.log(1 - uniform(state)))) * SECOND


@inline
def arrived_by(releases: Releases, time: int, arrived: int) -> int:
    """How many new items are on sale, given that `arrived` were earlier."""
    while arrived < len(releases.arrivals) and releases.times[releases.arrivals[arrived]] <= time:
        arrived += 1
    return arrived


@inline
def new_item(state: Array, releases: Releases, arrived: int) -> int:
    return i64(releases.arrivals[arrived - 1 - skewed(state, min(arrived, 200))])


@inline
def on_sale(releases: Releases, item: int, time: int) -> bool:
    return bool(0 <= item < len(releases.times) and releases.times[item] <= time)
