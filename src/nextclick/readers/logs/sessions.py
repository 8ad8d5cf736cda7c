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

IDLE_MINUTES = IDLE // MINUTE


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


def with_sessions(events: Events, layout: LogLayout, options: ReadOptions) -> Events:
    """Cut the rows whose session is NONE by visitor, and the others only if the user asks."""
    reading, idle = events.reading or Reading(), idle_minutes(layout, options)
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
