"""Recording events, reading back what is held on a visitor, and erasure."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

import msgspec
from starlette.exceptions import HTTPException

from nextclick.data.event_types import EVENT_TYPES, EventType, type_number
from nextclick.data.events import Event, in_order
from nextclick.data.ids import Id, checked_id, id_key, implied_session
from nextclick.data.timestamps import to_microseconds, wall_clock
from nextclick.data.units import MINUTE
from nextclick.errors import InputError
from nextclick.placements.results import Day, as_datetime, days_of
from nextclick.placements.visits import by_day
from nextclick.serving.http.call import Call, Endpoint
from nextclick.serving.http.guard import Access
from nextclick.serving.http.messages import Accepted, NewClick, NewClicks
from nextclick.serving.metrics import Metrics
from nextclick.serving.scheduling import scheduled
from nextclick.serving.service import Service
from nextclick.serving.sessions import LastLists, OpenSessions
from nextclick.storage.records import Impression, Record

CLOCK_SKEW = 5 * MINUTE
_QUICK_BATCH = 200  # events


class Erased(msgspec.Struct):
    erased: bool  # false if nothing was held under the id
    clicks: int


class HeldEvent(msgspec.Struct):
    session: str  # a hash, as the model holds no session's id
    item_id: str | int
    event: EventType
    time: datetime
    value: float | None


class Visitor(msgspec.Struct):
    visitor_id: str
    clicks: list[HeldEvent]
    placements: dict[str, list[Day]]


def keys_of(session_id: Id | None, visitor_id: Id | None) -> tuple[int, int]:
    """The keys of a session and a visitor, where 0 is none."""
    visitor = 0 if visitor_id is None else id_key(visitor_id)
    if session_id is not None:
        return id_key(session_id), visitor
    return visitor and implied_session(visitor), visitor


def checked_event(event: Event) -> Event:
    """The JSON decoder has checked ids that are text, but no number's size."""
    if event.session_id is None and event.visitor_id is None:
        raise InputError("a click needs a session_id or a visitor_id, or consent: false")
    for value in (event.session_id, event.item_id, event.visitor_id):
        if type(value) is int:
            checked_id(value)
    return event


def _events_of(clicks: list[NewClick], now: int) -> list[Event]:
    events = []
    for number, click in enumerate(clicks):
        if click.consent:
            moment = now if click.time is None else to_microseconds(click.time)
            if moment > now + CLOCK_SKEW:
                raise InputError(f"the time of click {number} is over 5 minutes in the future")
            label, kind = None if click.id is None else str(click.id), type_number(click.event)
            what = click.session_id, click.item_id, min(moment, now), label, kind
            events.append(checked_event(Event(*what, click.visitor_id, click.value, click.list_id)))
    return in_order(events) if len(events) > 1 else events


class EventRoutes:
    def __init__(self, service: Service, metrics: Metrics) -> None:
        self._service, self._metrics = service, metrics
        self.open_sessions = OpenSessions(service.settings.max_open_sessions)
        self.last_lists = LastLists()

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint("POST", "/v1/clicks", Access.API, self.add_clicks, NewClicks, is_traffic=True),
            Endpoint("DELETE", "/v1/sessions/{id}", Access.ADMIN, self.erase_session),
            Endpoint("GET", "/v1/visitors/{id}", Access.ADMIN, self.get_visitor),
            Endpoint("DELETE", "/v1/visitors/{id}", Access.ADMIN, self.erase_visitor),
        ]

    async def record(
        self,
        events: list[Event],
        sessions: list[int],
        now: int,
        first: Sequence[Record] = (),
        after: Sequence[Record] = (),
    ) -> int:
        """Log events, with their sessions' keys, between other records. Gives how many were new."""
        if not self.open_sessions.admit(sessions, now):
            message = f"{self.open_sessions.limit:,} sessions are open; raise --max-open-sessions"
            raise HTTPException(429, message, {"Retry-After": "60"})
        outcomes = await self._service.append([*first, *events, *after])
        tally, fresh = self._metrics.period(), 0
        for at, event in enumerate(events):
            if outcomes[len(first) + at]:
                fresh += 1
                if not event.type:  # a cart or a purchase is seldom of a listed item
                    for placement, hit in self.last_lists.judge(
                        sessions[at], event.item_id
                    ).items():
                        tally.judged[placement] = tally.judged.get(placement, 0) + 1
                        tally.hits[placement] = tally.hits.get(placement, 0) + hit
        tally.clicks += fresh
        return fresh

    async def accept(self, events: list[Event], now: int, first: Sequence[Record]) -> Accepted:
        if not (events or first):
            return Accepted(0, 0)
        fresh = await self.record(events, [event.session for event in events], now, first)
        return Accepted(fresh, len(events) - fresh)

    async def add_clicks(self, call: Call) -> Accepted:
        """Record views, carts and purchases: all of them, or none."""
        given, now = await call.body(NewClicks), wall_clock()
        if not given.consent:
            return Accepted(0, 0)
        events = await scheduled(
            lambda: _events_of(given.clicks, now), len(given.clicks) <= _QUICK_BATCH
        )
        seen = [
            Impression(each.list_id, *keys_of(each.session_id, each.visitor_id), now, seen=True)
            for each in given.seen
        ]
        return await self.accept(events, now, seen)

    async def _erase(self, call: Call, by_visitor: bool) -> Erased:
        erased = await self._service.erase(id_key(checked_id(call.path_id)), by_visitor)
        for session in erased.sessions:
            self.open_sessions.erase(session)
            self.last_lists.erase(session)
        return Erased(erased.was_known, erased.clicks)

    async def erase_session(self, call: Call) -> Erased:
        """Erase a session from the model, the log, the results, the snapshots and every replica."""
        return await self._erase(call, False)

    async def erase_visitor(self, call: Call) -> Erased:
        """Erase a visitor, and each of their sessions."""
        return await self._erase(call, True)

    async def get_visitor(self, call: Call) -> Visitor:
        """All that is held on a visitor, for an access request."""
        key = id_key(checked_id(call.path_id))
        await self._service.flush()
        searcher, placements = self._service.writer.searcher, self._service.placements

        def read() -> Visitor:
            held, ids = searcher.records_of(key, by_visitor=True), searcher.index.vocabulary.ids
            columns = held[["time", "session", "item", "type", "value"]].tolist()
            clicks = [
                HeldEvent(
                    f"{session % 2**64:016x}",
                    ids[item],
                    EVENT_TYPES[kind],
                    as_datetime(time),
                    value or None,
                )
                for time, session, item, kind, value in sorted(columns, key=lambda row: row[0])
            ]
            visits = placements.visits
            rows = visits.rows_of(held["session"].tolist(), key)
            sums = by_day(visits.rows[rows])
            days = {name: days_of(sums, placements.of(name)) for name in placements.running}
            return Visitor(call.path_id, clicks, {name: own for name, own in days.items() if own})

        return await asyncio.to_thread(read)
