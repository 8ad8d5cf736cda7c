"""Which events an erasure covers: single ones, and the rows of a file that is fitted after it."""

from collections.abc import Iterable

import numpy as np

from nextclick.data.events import Event, Events
from nextclick.data.units import DAY, MINUTE
from nextclick.index.clock import NEVER
from nextclick.jit import Array
from nextclick.runtime.searcher import Searcher
from nextclick.storage.records import Erasure, Impression


def erasure_of(key: int, by_visitor: bool, time: int, searcher: Searcher) -> Erasure:
    """An erasure, with all that the model knows of the sessions that it will remove."""
    rows = searcher.records_of(key, by_visitor)
    if by_visitor:
        return Erasure(key, time, True, np.unique(rows["session"]).tolist())
    visits = []
    for visitor in set(rows["visitor"].tolist()) - {0}:
        times = rows["time"][rows["visitor"] == visitor]
        visits.append((visitor, int(times.min()), int(times.max())))
    return Erasure(key, time, visits=visits)


def _times(erased: dict[int, int], keys: Array) -> Array:
    times = np.full(len(keys), NEVER)
    for row in np.flatnonzero(np.isin(keys, list(erased))):
        times[row] = erased[keys[row]]
    return times


class ErasedIds:
    """When each session and each visitor was last erased."""

    def __init__(self, erasures: Iterable[Erasure] = ()) -> None:
        self._sessions: dict[int, int] = {}
        self._visitors: dict[int, int] = {}
        self._of_visits: list[Erasure] = []
        self.count = 0
        for erasure in erasures:
            self.add(erasure)

    def add(self, erasure: Erasure) -> None:
        self.count += 1
        for key in erasure.session_keys:
            self._sessions[key] = max(erasure.time, self._sessions.get(key, NEVER))
        if erasure.by_visitor:
            self._visitors[erasure.key] = max(erasure.time, self._visitors.get(erasure.key, NEVER))
        if erasure.visits:
            self._of_visits.append(erasure)

    def time_for(self, event: Event | Impression) -> int:
        """Of the last erasure of its session or visitor, or NEVER."""
        if not (self._sessions or self._visitors):
            return NEVER
        by_session = self._sessions.get(event.session, NEVER)
        return max(by_session, self._visitors.get(event.visitor, NEVER))

    def times_for(self, sessions: Array, visitors: Array) -> Array:
        """`time_for` for columns of keys."""
        times: Array = np.maximum(
            _times(self._sessions, sessions), _times(self._visitors, visitors)
        )
        return times

    def rows_in(self, rows: Events, known: Array) -> Array:
        """Whether each row of a file is erased. The log adds back those that it holds too.

        A session that is not among the `known` keys may be an erased one under another id.
        """
        keys = rows.session_ids.keys()
        erased_at = _times(self._sessions, keys)
        if rows.visitors is not None:
            self._add_visitors(rows, ~np.isin(keys, known), erased_at)
        is_erased: Array = (erased_at != NEVER)[rows.sessions]
        if rows.timed:  # a file's clock may be in another time zone
            found = np.flatnonzero(is_erased)
            is_erased[found] = rows.times[found] <= erased_at[rows.sessions[found]] + DAY
        return is_erased

    def _add_visitors(self, rows: Events, is_unknown: Array, erased_at: Array) -> None:
        """Date the sessions of erased visitors, and the unknown ones within an erased visit."""
        visitors = rows.visitor_keys()
        named = [visit[0] for erasure in self._of_visits for visit in erasure.visits]
        found = np.flatnonzero(np.isin(visitors, [*self._visitors, *named]))
        found = found[np.argsort(visitors[found])]
        owners = visitors[found]

        def sessions_of(visitor: int, first: int, last: int) -> Array:
            own = found[owners.searchsorted(visitor) : owners.searchsorted(visitor, "right")]
            if rows.timed:
                own = own[(first <= rows.times[own]) & (rows.times[own] <= last)]
            sessions: Array = rows.sessions[own]
            return sessions

        for visitor, time in self._visitors.items():
            np.maximum.at(erased_at, sessions_of(visitor, NEVER, time + DAY), time)
        for erasure in self._of_visits:
            for visitor, first, last in erasure.visits:
                sessions = sessions_of(visitor, first - MINUTE, last + MINUTE)
                np.maximum.at(erased_at, sessions[is_unknown[sessions]], erasure.time)
