"""Recording events for any route, and counting them in the metrics."""

from collections.abc import Sequence
from itertools import repeat

from starlette.exceptions import HTTPException

from nextclick.data.event_types import VIEW
from nextclick.data.events import Event, in_order
from nextclick.data.ids import NONE, checked_id
from nextclick.errors import InputError
from nextclick.runtime.orders import new_report
from nextclick.serving.follower import IGNORED, NEW, REPEATED
from nextclick.serving.http.messages import Accepted
from nextclick.serving.peers import SharedMetrics
from nextclick.serving.service import Service
from nextclick.serving.sessions import LastLists
from nextclick.storage.records import Arrival, Record


def _check(event: Event) -> None:
    """The JSON decoder has checked ids that are text, but no number's size."""
    if event.session_id is None and event.visitor_id is None:
        raise InputError("a click needs a session_id or a visitor_id, or consent: false")
    for value in (event.session_id, event.item_id, event.visitor_id, event.order_id):
        if type(value) is int:
            checked_id(value)


def _is_late(event: Event, now: int) -> bool:
    """Whether the placements' figures need to be told when it arrived."""
    return event.time < now and (event.type != VIEW or event.list_id is not None)


def as_report(events: list[Event]) -> list[Event]:
    """One request's events, checked and in order of time, with its number on each order's line.

    A retry gets another number. It is thus a second report of its orders, which adds nothing.
    """
    report = 0
    for event in events:
        _check(event)
        if event.order_id is not None:
            report = report or new_report()
            event.report = report
    return in_order(events) if len(events) > 1 else events


class Recorder:
    def __init__(self, service: Service, metrics: SharedMetrics) -> None:
        self._service, self._metrics = service, metrics.own
        self._open_sessions = metrics.open_sessions
        self.last_lists = LastLists(service.peers.last_lists)

    async def record(self, events: list[Event], now: int, first: Sequence[Record] = ()) -> Accepted:
        """Log events after other records, in one commit."""
        if not (events or first):
            return Accepted(0, 0, 0)
        sessions = [event.session for event in events]
        if not self._open_sessions.admit(sessions, now):
            message = f"{self._open_sessions.limit:,} sessions are open; raise --max-open-sessions"
            raise HTTPException(429, message, {"Retry-After": "60"})
        if any(map(_is_late, events, repeat(now))) and self._service.placements.running:
            first = [*first, Arrival(now)]
        outcomes = (await self._service.append([*first, *events]))[len(first) :]
        self._count(events, sessions, outcomes)
        return Accepted(outcomes.count(NEW), outcomes.count(REPEATED), outcomes.count(IGNORED))

    def _count(self, events: list[Event], sessions: list[int], outcomes: list[int]) -> None:
        period, hour = self._metrics.period(), self._metrics.tracking.current()
        writer = self._service.writer
        catalogue, robots = writer.catalogue, writer.statements.robots
        for event, session, outcome in zip(events, sessions, outcomes, strict=True):
            if outcome != NEW:
                continue
            period.clicks += 1
            if robots and event.visitor in robots:
                hour.robot_events += 1
                continue
            hour.events[event.type] += 1
            if catalogue.rows:
                hour.ids += 1
                hour.unknown_ids += catalogue.row_of(event.item_id) == NONE
            if event.type == VIEW:  # a purchase is seldom of a listed item
                hits = self.last_lists.take_hits(session, event.item_id)
                period.add_view(hits)
                hour.followed += len(hits)
                hour.hits += sum(hits.values())

    def forget(self, sessions: list[int]) -> None:
        for session in sessions:
            self._open_sessions.erase(session)
            self.last_lists.erase(session)
