"""Turning an index back into the events that it was made of."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nextclick.data.events import Events
from nextclick.data.ids import Id, Ids
from nextclick.index.directory import NO_CLICK, Directory, Visitors, link_at
from nextclick.index.layout import NONE, IndexArrays, item_of, time_of, type_of
from nextclick.jit import Array, i64, kernel

Empty: TypeAlias = Callable[[int, Any], Array]  # as `numpy.empty`


class SetAside(NamedTuple):
    """What an index knows of sessions, apart from their events."""

    robots: Array = np.empty(0, np.int64)  # keys
    pruned_sessions: int = 0  # Spark counted them, and did not keep them
    pruned_items: Array = np.empty(0, np.uint32)  # by item: how many of those hold it
    second_visitors: Array = np.empty((0, 2), np.int64)  # the keys of a session, and of a visitor

    def with_second_visitors(self, sessions: Array, visitors: Array) -> "SetAside":
        """These sessions are also in these visitors' histories."""
        more = np.column_stack([sessions, visitors])
        return self._replace(second_visitors=np.vstack([self.second_visitors, more]))


NOTHING_ASIDE = SetAside()


def set_aside_in(index: IndexArrays, directory: Directory) -> SetAside:
    totals = index.totals[0]
    keys, items = directory.keys[: totals["sessions"]], index.items[: totals["items"]]
    robots = keys[(keys != 0) & (index.sessions["length"][: len(keys)] == 0)]
    links = directory.visitors.links[: totals["links"]]
    second = np.flatnonzero(links["click"] == NO_CLICK)
    pairs = np.column_stack([keys[links["session"][second]], directory.visitors.keys[second]])
    aside = SetAside(robots, second_visitors=pairs[pairs.all(axis=1)])
    if not totals["pruned_sessions"]:
        return aside
    pruned_items = items["count"] - items["degree"]
    return aside._replace(pruned_sessions=int(totals["pruned_sessions"]), pruned_items=pruned_items)


@kernel
def _unpack(index: IndexArrays, sessions: Array, items: Array, times: Array, types: Array) -> None:
    for number in range(index.totals[0].sessions):
        session = index.sessions[number]
        for at in range(i64(session.start), i64(session.start) + session.length):
            click = i64(index.click_numbers[at])
            sessions[click], items[click] = number, item_of(index.events[at])
            times[click] = time_of(index, click)
            if len(types):
                types[click] = type_of(index.events[at])


@kernel
def _find_links(visitors: Visitors, sessions: Array, links: Array) -> None:
    for click in range(len(sessions)):
        if sessions[click] != NONE:
            links[click] = link_at(visitors, i64(sessions[click]), click)


def _visitors(index: IndexArrays, directory: Directory, sessions: Array) -> tuple[Array, Ids]:
    linked, links = directory.visitors.keys[: index.totals[0]["links"]], np.zeros_like(sessions)
    keys, numbers = np.unique(linked, return_inverse=True)
    _find_links(directory.visitors, sessions, links)
    return np.append(NONE, numbers).astype(np.uint32)[links], Ids(keys=keys)


def events_in(
    index: IndexArrays, directory: Directory, item_ids: Sequence[Id], timed: bool, empty: Empty
) -> Events:
    """A copy of the events that an index holds, in their order of arrival."""
    totals = index.totals[0]
    kinds = np.uint32, np.uint32, np.int64
    sessions, items, times = (empty(int(totals["clicks"]), kind) for kind in kinds)
    sessions[:] = NONE
    types = np.zeros(len(sessions) * bool(totals["conversions"]), np.uint8)
    _unpack(index, sessions, items, times, types)
    visitors, visitor_ids = (
        _visitors(index, directory, sessions) if totals["links"] else (None, Ids([]))
    )
    values = index.values[: len(sessions)]
    events = Events(
        sessions,
        items,
        times,
        Ids(keys=directory.keys[: totals["sessions"]].copy()),
        Ids(item_ids[:]),
        timed,
        types if len(types) else None,
        visitors,
        visitor_ids,
        np.where(values == 0, np.nan, values) if totals["has_values"] else None,
    )
    return events.keep(sessions != NONE) if totals["held_clicks"] < len(sessions) else events
