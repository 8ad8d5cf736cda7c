"""What an erasure removes: from a run of records, and from a base that was fitted after it."""

from collections.abc import Iterable, Sequence

import numpy as np

from nextclick.data.events import Event, Events
from nextclick.data.timestamps import LATEST
from nextclick.data.units import DAY
from nextclick.folder.pairing import TOLERANCE
from nextclick.index.clock import NEVER
from nextclick.jit import Array
from nextclick.runtime.searcher import Searcher
from nextclick.storage.records import Erasure, Record


def described(erasure: Erasure, searcher: Searcher) -> Erasure:
    """The erasure, with all that the model knows of the sessions that it will remove."""
    rows = searcher.records_of(erasure.key, erasure.by_visitor)
    if erasure.by_visitor:
        return Erasure(erasure.key, erasure.time, True, np.unique(rows["session"]).tolist())
    visits = []
    for visitor in set(rows["visitor"].tolist()) - {0}:
        times = rows["time"][rows["visitor"] == visitor]
        visits.append((visitor, int(times.min()), int(times.max())))
    return Erasure(erasure.key, erasure.time, visits=visits)


class Erased:
    """When each session and each visitor was last erased."""

    def __init__(self, erasures: Iterable[Erasure] = ()) -> None:
        self._sessions, self._visitors = dict[int, int](), dict[int, int]()
        self._visits: list[tuple[int, int, int, int]] = []
        for erasure in erasures:
            self.add(erasure)

    def add(self, erasure: Erasure) -> None:
        time = erasure.time or LATEST  # version 1 did not note it
        visitors = [erasure.key] * erasure.by_visitor
        for times, keys in ((self._sessions, erasure.session_keys), (self._visitors, visitors)):
            times.update({key: max(time, times.get(key, time)) for key in keys})
        self._visits += [(*visit, time) for visit in erasure.visits]

    def time_for(self, event: Event) -> int:
        """Of the last erasure of its session or visitor, or NEVER."""
        if not (self._sessions or self._visitors):
            return NEVER
        by_session = self._sessions.get(event.session, NEVER)
        return max(by_session, self._visitors.get(event.visitor, NEVER))

    def rows_in(self, base: Events, known: Array) -> Array:
        """Whether each row of a base is erased. The log adds back those that it holds too.

        A session that is not among the `known` keys may be an erased one under another id.
        """
        keys, erased_at = base.session_ids.keys(), np.full(len(base.session_ids), NEVER)
        for session in np.flatnonzero(np.isin(keys, list(self._sessions))):
            erased_at[session] = self._sessions[keys[session]]
        if base.visitors is not None:
            visitors = base.visitor_keys()
            spans = self._visits + [(key, NEVER, t + DAY, t) for key, t in self._visitors.items()]
            rows = np.flatnonzero(np.isin(visitors, [span[0] for span in spans]))
            rows = rows[np.argsort(visitors[rows])]
            owners, is_new = visitors[rows], ~np.isin(keys[base.sessions[rows]], known)
            for visitor, first, last, time in spans:
                own = slice(owners.searchsorted(visitor), owners.searchsorted(visitor, "right"))
                times = base.times[rows[own]]
                inside = (first - TOLERANCE <= times) & (times <= last + TOLERANCE) | (
                    not base.timed
                )
                chosen = rows[own][inside & (is_new[own] | (first == NEVER))]
                np.maximum.at(erased_at, base.sessions[chosen], time)
        is_erased: Array = (erased_at != NEVER)[base.sessions]
        if base.timed:  # a file's clock may be in another time zone
            rows = np.flatnonzero(is_erased)
            is_erased[rows] = base.times[rows] <= erased_at[base.sessions[rows]] + DAY
        return is_erased


def without_erased(records: Sequence[Record]) -> list[Record]:
    """Less the events that a later erasure among them removes."""
    later, kept = Erased(), []
    for record in reversed(records):
        if isinstance(record, Erasure):
            later.add(record)
        if not isinstance(record, Event) or later.time_for(record) == NEVER:
            kept.append(record)
    return kept[::-1]
