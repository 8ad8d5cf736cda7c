"""Which events of two sources are the same."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nextclick.data.events import Event, Events, hashed
from nextclick.data.units import MINUTE, SECOND
from nextclick.jit import Array, kernel

TOLERANCE = MINUTE  # between the clocks of a site's own log and of the service
SAME_CLOCK = 2 * SECOND  # between those that agree
UNPAIRED = -1


class Criterion(NamedTuple):
    """Two events of one item and type pair if they share a key other than 0, and nearly a time."""

    keys: Array  # by event
    other_keys: Array
    tolerance: int


def by_ids(events: Events, others: Events, tolerance: int = TOLERANCE) -> list[Criterion]:
    """By session, and then by visitor."""
    return [
        Criterion(events.session_keys(), others.session_keys(), tolerance),
        Criterion(events.visitor_keys(), others.visitor_keys(), tolerance),
    ]


def by_time_alone(events: Events, others: Events, tolerance: int = TOLERANCE) -> Criterion:
    return Criterion(np.ones(len(events), np.int64), np.ones(len(others), np.int64), tolerance)


def kinds_of(events: Events) -> Array:
    """Each event's item and type, as one key."""
    return hashed(events.item_ids.keys()[events.items], events.column("types"))


@kernel
def _pair_sorted(
    ours: tuple[Array, Array], theirs: tuple[Array, Array], tolerance: int, partners: Array
) -> None:
    """Both sides are sorted by key, then time. Taking the earliest partner pairs the most."""
    keys, times = ours
    other_keys, other_times = theirs
    other = 0
    for row in range(len(keys)):
        earliest = keys[row], times[row] - tolerance
        while other < len(other_keys) and (other_keys[other], other_times[other]) < earliest:
            other += 1
        latest = keys[row], times[row] + tolerance
        if other < len(other_keys) and (other_keys[other], other_times[other]) <= latest:
            partners[row] = other
            other += 1


def _sorted(events: Events, keys: Array, is_free: Array) -> tuple[Array, tuple[Array, Array]]:
    """The rows that may pair, and their full keys and times, in the order of those."""
    rows = np.flatnonzero(is_free & (keys != 0))
    part = events.take(rows)
    full_keys = hashed(keys[rows], kinds_of(part))
    order = np.lexsort([part.times, full_keys])
    return rows[order], (full_keys[order], part.times[order])


def pair(events: Events, others: Events, criteria: Iterable[Criterion]) -> Array:
    """For each event, its row of `others` or UNPAIRED. No row is taken twice.

    Each criterion pairs as many as it can of those that the earlier ones have left.
    """
    partners = np.full(len(events), UNPAIRED)
    is_free = np.ones(len(others), bool)
    for keys, other_keys, tolerance in criteria if len(events) else ():
        is_near = others.times >= events.times.min() - tolerance
        our_rows, ours = _sorted(events, keys, partners == UNPAIRED)
        their_rows, theirs = _sorted(others, other_keys, is_free & is_near)
        found = np.full(len(our_rows), UNPAIRED)
        _pair_sorted(ours, theirs, tolerance, found)
        taken = their_rows[found[found != UNPAIRED]]
        partners[our_rows[found != UNPAIRED]] = taken
        is_free[taken] = False
    return partners


def load_pairing() -> None:
    """Compile or load its kernel, so that no request has to."""
    events = Events.of([Event(0, 0, 0)])
    pair(events, events, by_ids(events, events))


def is_taken(partners: Array, rows: int) -> Array:
    """For each of so many rows, whether it has a partner."""
    taken = np.zeros(rows, bool)
    taken[partners[partners != UNPAIRED]] = True
    return taken
