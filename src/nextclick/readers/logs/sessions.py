"""Giving every event a session, and the lines of an order one time."""

from dataclasses import replace

import numpy as np
import polars as pl

from nextclick.data.event_types import PURCHASE
from nextclick.data.events import Events
from nextclick.data.ids import NONE, Ids
from nextclick.data.order import time_order
from nextclick.data.reading import Reading
from nextclick.data.units import IDLE, MINUTE
from nextclick.errors import InputError
from nextclick.jit import Array
from nextclick.readers.logs.roles import LogLayout
from nextclick.readers.options import ReadOptions
from nextclick.readers.parts import listed, shown

IDLE_MINUTES = IDLE // MINUTE
PLACEHOLDERS = ["null", "none", "nan", "na", "n/a", "undefined", "unknown", "-", "0", "-1"]
_CROWD = 10  # visitors in one session, which no shared computer explains


def idle_minutes(layout: LogLayout, options: ReadOptions) -> float:
    """The pause that cuts the events of a visitor that name no session, or 0."""
    timed = "time" in layout.columns
    if options.idle_minutes is None:
        return IDLE_MINUTES * (timed and not layout.ratings)
    if options.idle_minutes and not timed:
        raise InputError("idle_minutes needs times, and the log has none")
    return options.idle_minutes


def _by_owner(owners: Array, times: Array) -> Array:
    order = time_order(times)
    return order[time_order(owners[order].astype(np.int64))]


def _cut(owners: Array, ids: Ids, times: Array, minutes: float) -> tuple[Array, pl.Series]:
    """Each row's session, and their ids: the owner's, an @, and the session's first time."""
    order = _by_owner(owners, times)
    owners, times = owners[order], times[order]
    starts = np.ones(len(order), bool)
    starts[1:] = (owners[1:] != owners[:-1]) | (np.diff(times) > minutes * MINUTE)
    sessions = np.empty(len(order), np.uint32)
    sessions[order] = np.cumsum(starts) - 1
    names = ids.series().gather(owners[starts]).cast(pl.String)
    return sessions, names + "@" + pl.Series(times[starts]).cast(pl.String)


def _with_orders_at_once(events: Events, by_order: bool) -> Events:
    """An order's lines are a set, so each takes the time of the first.

    They are a session's consecutive purchases, where it has no times or is itself an order.
    """
    if events.types is None or (events.timed and not by_order):
        return events
    order = _by_owner(events.sessions, events.times)
    sessions, bought = events.sessions[order], events.types[order] == PURCHASE
    firsts = np.arange(len(order))
    firsts[1:][bought[1:] & bought[:-1] & (sessions[1:] == sessions[:-1])] = 0
    times = np.empty_like(events.times)
    times[order] = events.times[order[np.maximum.accumulate(firsts)]]
    return replace(events, times=times)


def _mark_guests(events: Events, reading: Reading) -> None:
    """Some shops give all guests the customer id 0 or -1, which in other logs is somebody's."""
    ids, visitors = events.visitor_ids.series(), events.column("visitors")
    for number in ids.cast(pl.String).is_in(["0", "-1"]).arg_true():
        theirs = (visitors == number) & (events.sessions != NONE)
        busiest = np.bincount(visitors[~theirs & (visitors != NONE)]).max(initial=0)
        sessions, usual = (
            len(np.unique(events.sessions[theirs])),
            len(events.session_ids) / len(ids),
        )
        if theirs.sum() > 2 * busiest and sessions > 10 * usual:
            visitors[theirs] = NONE
            reading.remark(f"Read the visitor {ids[number]} as guests, as it is so common.")


def _other_visitors(events: Events) -> Array:
    """For each session, how many visitors it has beyond one."""
    sessions, visitors = events.sessions, events.column("visitors")
    if not (named := (sessions != NONE) & (visitors != NONE)).all():
        sessions, visitors = sessions[named], visitors[named]
    owners = np.empty(len(events.session_ids), np.uint32)
    owners[sessions] = visitors
    others = np.flatnonzero(owners[sessions] != visitors)
    pairs = np.unique(sessions[others].astype(np.int64) << 32 | visitors[others])
    return np.bincount(pairs >> 32, minlength=len(owners))


def _without_shared_sessions(events: Events, column: str, reading: Reading) -> Events:
    """An id such as 0 that strangers share stands for no session. Other sharing is reported."""
    ids, others = events.session_ids.series(), _other_visitors(events)
    shared = np.flatnonzero(others)
    is_marker = ids.gather(shared).cast(pl.String).str.to_lowercase().is_in(PLACEHOLDERS).to_numpy()
    markers, real = shared[is_marker], shared[~is_marker]
    most = others[real].max(initial=0)
    if len(real) > len(ids) / 10 or most >= _CROWD:
        reading.remark(
            f"{len(real):,} session(s) have several visitors, such as "
            f"{shown(ids[int(real[others[real].argmax()])])} in {shown(column)}. If session ids "
            "repeat across visitors, give --session none to cut sessions by visitor."
        )
    markers = markers[others[markers] > 2 * most]
    if not len(markers):
        return events
    names = listed(ids.gather(markers).to_list())
    reading.remark(f"Read the session {names} in {shown(column)} as none, as strangers share it.")
    sessions = events.sessions
    sessions[np.isin(sessions, markers) & (events.column("visitors") != NONE)] = NONE
    named = sessions != NONE
    used, sessions[named] = np.unique(sessions[named], return_inverse=True)
    return replace(events, session_ids=Ids(ids.gather(used)))


def with_sessions(events: Events, layout: LogLayout, options: ReadOptions) -> Events:
    """Cut the rows whose session is NONE by visitor, and the others only if the user asks."""
    reading, idle = events.reading or Reading(), idle_minutes(layout, options)
    if "session" in layout.columns and events.visitors is not None:
        events = _without_shared_sessions(events, layout.columns["session"], reading)
    sessions, ids, times = events.sessions, events.session_ids.series(), events.times
    pauses = f"cut at pauses of over {idle:g} minutes"
    if layout.session_role is None and not idle:
        reading.sessions = "one for each visitor"
        events = replace(events, sessions=events.column("visitors"), session_ids=events.visitor_ids)
        return _with_orders_at_once(events, by_order=False)
    if len(ids) and layout.columns.get("visitor", "visitor_id") != "visitor_id":
        _mark_guests(events, reading)
    if layout.session_role == "order":
        reading.sessions = "one for each order"
    if options.idle_minutes and len(ids):
        reading.sessions, named = pauses, sessions != NONE
        sessions[named], ids = _cut(sessions[named], events.session_ids, times[named], idle)
    if "visitor" in layout.columns and (implied := sessions == NONE).any():
        rows = slice(None) if implied.all() else implied
        visitors = events.column("visitors")[rows]
        numbers, new = _cut(visitors, events.visitor_ids, times[rows], idle or np.inf)
        sessions[rows] = numbers + len(ids)
        reading.sessions = f"{len(new):,} of them cut by visitor" if len(ids) else pauses
        ids = pl.concat([ids.cast(pl.String), new], rechunk=True)
    events = replace(events, sessions=sessions, session_ids=Ids(ids))
    return _with_orders_at_once(events, layout.session_role == "order")
