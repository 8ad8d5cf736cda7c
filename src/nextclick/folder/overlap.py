"""What a file and a log have in common: their events, their sessions and their visitors."""

from dataclasses import dataclass, replace
from datetime import timedelta, timezone

import numpy as np

from nextclick.data.events import Events
from nextclick.data.ids import Ids
from nextclick.data.units import DAY, HOUR, MINUTE
from nextclick.errors import InputError
from nextclick.folder.pairing import (
    SAME_CLOCK,
    TOLERANCE,
    UNPAIRED,
    Criterion,
    by_ids,
    by_time_alone,
    is_taken,
    pair,
)
from nextclick.folder.time_offset import fitting_offset
from nextclick.index.clock import NEVER
from nextclick.jit import Array
from nextclick.runtime.orders import ORDER_WINDOW, lines_of

LEAST_OVERLAP = 10  # logged events in a file's period, from which it must be the same traffic
_TRACE_BLUR = MINUTE // 2
_ANY_TIME = -NEVER // 2
_ANY_ZONE = DAY + 14 * HOUR  # from a date to the times that it can stand for


@dataclass(frozen=True)
class Overlap:
    """How a file's rows stand to the logged events.

    Attributes:
        partners: For each logged event, its row or UNPAIRED.
        sessions: For each of the file's sessions, the key of the logged one that it is, or 0.
        offset: How far the file's clock is ahead, if the times alone show that.
    """

    partners: Array
    sessions: Array
    offset: int | None

    @property
    def pairs(self) -> int:
        return int(np.count_nonzero(self.partners != UNPAIRED))


def _tolerance(rows: Events) -> int:
    if not rows.timed:
        return _ANY_TIME
    return TOLERANCE if (rows.times % DAY).any() else _ANY_ZONE


def has_time_of_day(rows: Events) -> bool:
    return _tolerance(rows) == TOLERANCE


def _same_sessions(logged: Events, rows: Events, partners: Array) -> Array:
    """`Overlap.sessions`. A file's session is a logged one if it holds most of its events."""
    paired = np.flatnonzero(partners != UNPAIRED)
    both = logged.sessions[paired].astype(np.int64) << 32 | rows.sessions[partners[paired]]
    both, pairs = np.unique(both, return_counts=True)
    ours, theirs = both >> 32, both & 0xFFFFFFFF
    is_most = 2 * pairs > np.bincount(logged.sessions)[ours]
    is_no_accident = (pairs > 1) | (np.bincount(rows.sessions)[theirs] <= 2)
    found = np.flatnonzero(is_most & is_no_accident)
    found = found[np.argsort(pairs[found], kind="stable")]  # so the most pairs are written last
    keys, logged_keys = rows.session_ids.keys(), logged.session_ids.keys()
    sessions = np.zeros(len(keys), np.int64)
    sessions[theirs[found]] = logged_keys[ours[found]]
    return np.where(np.isin(keys, logged_keys), keys, sessions)


def renamed(rows: Events, sessions: Array) -> Events:
    """The rows, under the logged ids of their sessions."""
    keys = np.where(sessions != 0, sessions, rows.session_ids.keys())
    return replace(rows, session_ids=Ids(keys=keys))


def overlap_of(logged: Events, traces: Events, rows: Events, lines: Array) -> Overlap:
    """Pair by order and by id, and then by time alone if the two are the same traffic.

    `traces` are what is left of erased events, and `lines` are the rows' lines of orders.
    """
    tolerance = _tolerance(rows)
    by_order = Criterion(lines_of(logged), lines, max(ORDER_WINDOW, tolerance))
    criteria = [by_order, *by_ids(logged, rows, tolerance)]
    partners, offset = pair(logged, rows, criteria), None
    if has_time_of_day(rows):
        free_rows = rows.take(~is_taken(partners, len(rows)))
        offset = fitting_offset(logged.take(partners == UNPAIRED), free_rows)
        if offset is None:
            offset = fitting_offset(traces, free_rows, _TRACE_BLUR)
    if offset != 0:
        return Overlap(partners, _same_sessions(logged, rows, partners), offset)

    # A popular item has many rows a minute. Knowing the sessions tells which of them is whose.
    by_time = [by_time_alone(logged, rows, SAME_CLOCK), by_time_alone(logged, rows)]
    sessions = _same_sessions(logged, rows, pair(logged, rows, criteria + by_time))
    criteria = [by_order, *by_ids(logged, renamed(rows, sessions)), by_time[-1]]
    return Overlap(pair(logged, rows, criteria), sessions, offset)


def cancelled_rows(traces: Events, rows: Events, overlap: Overlap, is_erased: Array) -> Array:
    """Whether each row stands for an erased event, or its session mostly does.

    `is_erased` marks the rows that their ids have given away.
    """
    if overlap.offset != 0 or not len(traces):
        return np.zeros(len(rows), bool)
    is_free = ~is_taken(overlap.partners, len(rows))
    is_of_no_logged_session = overlap.sessions[rows.sessions] == 0
    anyone, tolerance = np.ones(len(traces), np.int64), TOLERANCE + _TRACE_BLUR
    criteria = [
        Criterion(anyone, (is_free & among).astype(np.int64), tolerance)
        for among in (is_erased, is_of_no_logged_session, is_free)
    ]
    is_cancelled = is_taken(pair(traces, rows, criteria), len(rows))
    counts = np.bincount(rows.sessions, is_cancelled)
    is_mostly_cancelled = 2 * counts > np.bincount(rows.sessions)
    cancelled: Array = is_cancelled | (is_mostly_cancelled[rows.sessions] & is_free)
    return cancelled


def in_period(events: Events, of: Events, margin: int = 0) -> Array:
    """Whether each event lies between the first and the last of some others."""
    if not len(of):
        return np.zeros(len(events), bool)
    first, last = of.times.min() - margin, of.times.max() + margin
    is_inside: Array = (first <= events.times) & (events.times <= last)
    return is_inside


def check_same_traffic(logged: Events, rows: Events, overlap: Overlap, counted: Array) -> None:
    """Refuse a file whose rows would count logged events a second time.

    `counted` marks the logged events that the model is to hold in any case.
    """
    if not rows.timed or overlap.offset == 0:
        return
    remedy = "--replace takes the file alone for its period, and --force takes both"
    counted = counted & np.isin(logged.column("types"), np.unique(rows.column("types")))
    on_its_clock = replace(logged, times=logged.times + (overlap.offset or 0))
    is_inside = counted & in_period(on_its_clock, rows, TOLERANCE)
    inside = np.count_nonzero(is_inside)
    if inside < LEAST_OVERLAP:
        return
    held = np.count_nonzero(is_inside & (overlap.partners != UNPAIRED))
    meanwhile = np.count_nonzero(in_period(rows, logged.take(is_inside), _tolerance(rows)))
    if held and 2 * held >= min(inside, meanwhile):
        return
    if overlap.offset:
        zone = timezone(timedelta(microseconds=overlap.offset))
        raise InputError(
            f"this file holds the clicks that the service logged, but in the time zone {zone}, "
            f"and its times do not say so; export them in UTC, or with their zone. Or {remedy}"
        )
    raise InputError(
        f"the service logged {inside:,} clicks in the period of this file, and neither ids nor "
        f"times show more than {held:,} of them in it, so it may have other ids for the same "
        f"visits; {remedy}"
    )
