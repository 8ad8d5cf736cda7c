"""Clicks as plain arrays: what an index is built from, and can be turned back into."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nextclick.compiled import Array, i64, kernel
from nextclick.index.ids import Id, in_turns, session_keys
from nextclick.index.layout import NONE, REPEAT, Store, time_of

if TYPE_CHECKING:
    from nextclick.data.clicks import Clicks


class Unheld(NamedTuple):
    """Sessions that were counted but not kept."""

    items: Array  # uint32 by item: how many of them hold it
    sessions: int


class Log(NamedTuple):
    sessions: Array  # uint32 positions in `keys`, by row
    items: Array  # uint32 positions in `item_ids`, by row
    times: Array  # int64 microseconds, by row
    keys: Array  # int64, distinct
    item_ids: list[Id]
    robots: Array  # uint32 positions in `keys` of sessions already known to be robots
    unheld: Unheld | None = None

    def take(self, rows: Array) -> "Log":
        return self._replace(
            sessions=self.sessions[rows], items=self.items[rows], times=self.times[rows]
        )


def log_of(clicks: "Clicks") -> Log:
    # Numba would compile anew for read-only or strided arrays.
    columns = (
        np.require(a, requirements=["C", "W"])
        for a in (clicks.sessions, clicks.items, clicks.times)
    )
    sessions, items, times = columns
    keys = session_keys(clicks.session_ids)
    return Log(
        sessions, items, times, keys, list(in_turns(clicks.item_ids)), np.empty(0, np.uint32)
    )


@kernel
def _unpack(store: Store, sessions: Array, items: Array, times: Array) -> None:
    for number in range(store.totals[0].sessions):
        session = store.sessions[number]
        for at in range(i64(session.start), i64(session.start) + session.length):
            click = i64(store.visit_clicks[at])
            sessions[click] = number
            items[click] = store.visits[at] & (REPEAT - 1)
            times[click] = time_of(store, click)


def unheld_in(store: Store) -> Unheld | None:
    items, sessions = (
        store.items[: store.totals[0]["items"]],
        int(store.totals[0]["unheld_sessions"]),
    )
    return Unheld(items["count"] - items["degree"], sessions) if sessions else None


def log_in(store: Store, keys: Array, item_ids: list[Id]) -> Log:
    """A copy of the clicks that an index holds, in their order of arrival."""
    totals = store.totals[0]
    sessions = np.full(totals["clicks"], NONE, np.uint32)
    items, times = np.empty_like(sessions), np.empty(len(sessions), np.int64)
    _unpack(store, sessions, items, times)
    if totals["held_clicks"] < len(sessions):
        held = sessions != NONE
        sessions, items, times = sessions[held], items[held], times[held]
    keys = keys[: totals["sessions"]].copy()
    robots = np.flatnonzero((keys != 0) & (store.sessions["length"][: len(keys)] == 0))
    return Log(
        sessions, items, times, keys, list(item_ids), robots.astype(np.uint32), unheld_in(store)
    )


def extended(log: Log, keys: Array, items: Array, times: Array) -> Log:
    """The log with more rows. `keys` are by row, and `items` numbered as in the log."""
    distinct, numbers = np.unique(np.concatenate([log.keys, keys]), return_inverse=True)
    numbers = numbers.astype(np.uint32)
    return Log(
        np.concatenate([numbers[log.sessions], numbers[len(log.keys) :]]),
        np.concatenate([log.items, items]),
        np.concatenate([log.times, times]),
        distinct,
        log.item_ids,
        numbers[log.robots],
        log.unheld,
    )


def empty_log() -> Log:
    numbers, wide = np.empty(0, np.uint32), np.empty(0, np.int64)
    return Log(numbers, numbers, wide, wide, [], numbers)
