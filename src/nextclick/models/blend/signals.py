"""The signals that a neighbouring session gives each of its items, as tables of factors.

A signal is a product: what the session shares with the query, raised to a power, times factors
for its length, its recency, its anchor, and the item's place beside the anchor. The anchor is the
session's last click on the latest query item that it holds. All signals are summed at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from nextclick.jit import Array, by_pointer
from nextclick.jit.simd import aligned

SPAN = 32  # the most clicks that are read of a neighbour
RANKS = 32  # query items further back than this count as this far
DEPTHS = 1024
DEGREES = 8  # table rows for each unit of a degree's natural logarithm


def _anywhere(offset: Array, repeat: Array) -> Array:
    return ~repeat


def _after(offset: Array, repeat: Array) -> Array:
    return np.where(offset > 0, 0.7 ** (offset - 1.0), 0)


def _before(offset: Array, repeat: Array) -> Array:
    return np.where(offset < 0, 0.7 ** (-offset - 1.0), 0)


def _near(offset: Array, repeat: Array) -> Array:
    return np.where(offset != 0, 0.75 ** abs(offset), 0) * np.where(offset < 0, 0.6, 1)


def _next(offset: Array, repeat: Array) -> Array:
    return np.asarray(offset == 1)


def _again(offset: Array, repeat: Array) -> Array:
    return repeat


@dataclass(frozen=True)
class Signal:
    place: Callable[[Array, Array], Array]  # by offset from the anchor, and whether it is a repeat
    rarity: float = 0.5  # a shared item weighs its sessions ** -rarity
    fading: float = 1.0  # and its rank in the query ** -fading
    power: int = 1
    length: float = 0.0  # times the session's distinct items ** -length
    anchor: float = 0.0  # times the anchor's rank ** -anchor; inf keeps only the current item
    recent: float = 0.0  # halves over this many newer neighbours, then falls ever more slowly
    pair: bool = False  # only if the query's previous item comes right before the anchor
    weight: float = 0.0  # in choosing candidates, and in the ranking of an untrained model


_CURRENT: dict[str, Any] = {"rarity": 0.0, "fading": np.inf, "anchor": np.inf}
SIGNALS = {
    "diffusion": Signal(_anywhere, fading=0, length=0.5, weight=0.1),
    "close match": Signal(_anywhere, fading=0.3, rarity=0.25, power=4, length=1, weight=0.1),
    "latest items": Signal(_anywhere, rarity=1, fading=1, length=0.7, weight=0.15),
    "lately": Signal(_anywhere, power=2, fading=0.5, length=0.5, recent=8, weight=0.05),
    "after": Signal(_after, power=2, fading=0.5, rarity=0.25, anchor=1, weight=0.15),
    "after lately": Signal(_after, fading=0.5, anchor=1, recent=8, weight=0.1),
    "before": Signal(_before, power=2, fading=0.5, rarity=0.25, anchor=1, weight=0.05),
    "near earlier": Signal(_near, rarity=0.75, fading=0.5, anchor=-0.5, weight=0.05),
    "next": Signal(_next, **_CURRENT, weight=0.15),
    "next lately": Signal(_next, **_CURRENT, recent=4, weight=0.05),
    "next in a match": Signal(_next, rarity=0, fading=0.3, power=4, anchor=3, weight=0.05),
    "next after a pair": Signal(_next, **_CURRENT, pair=True),
    "previous": Signal(lambda offset, _: offset == -1, **_CURRENT),
    "second next": Signal(lambda offset, _: offset == 2, rarity=0, anchor=1),
    "with current": Signal(_anywhere, **_CURRENT, length=0.5),
    "returned to": Signal(_again, rarity=0.5, fading=0),
}


@by_pointer
class Factors(NamedTuple):
    """Each row has a lane for every signal."""

    rarity: Array  # by DEGREES * ln(sessions)
    fading: Array  # by rank
    powers: Array  # two pairs of rows (a, b), each of which turns x into x * (a * x + b)
    length: Array  # by distinct items, up to SPAN * 8
    anchor: Array  # by rank * 2 + pair
    recent: Array  # by depth
    place: Array  # by (offset + SPAN) * 2 + repeat
    weight: Array  # one row


@cache
def factors() -> Factors:
    def table(factor: Callable[[Signal], Array | float]) -> Array:
        return aligned(np.column_stack([factor(signal) for signal in SIGNALS.values()]))

    ranks, places = np.arange(RANKS + 1.0).clip(1), np.arange(4 * SPAN + 2)
    paired = np.tile([False, True], RANKS + 1)
    return Factors(
        rarity=table(lambda s: np.exp(-s.rarity * np.arange(24 * DEGREES) / DEGREES)),
        fading=table(lambda s: ranks**-s.fading),
        powers=table(lambda s: np.array([s.power > 1, s.power <= 1, s.power > 2, s.power <= 2])),
        length=table(lambda s: np.arange(8 * SPAN + 1.0).clip(1) ** -s.length),
        anchor=table(lambda s: np.repeat(ranks**-s.anchor, 2) * (paired | (not s.pair))),
        recent=table(lambda s: 1 / (1 + np.arange(DEPTHS) / (s.recent or np.inf))),
        place=table(lambda s: s.place(places // 2 - SPAN, places % 2 == 1)),
        weight=table(lambda s: s.weight),
    )
