"""Recording events, reading back what is held on a visitor, and erasure."""

import asyncio
from datetime import datetime

import msgspec

from nextclick.data.event_types import EVENT_TYPES, EventType, type_number
from nextclick.data.events import Event
from nextclick.data.ids import Id, checked_id, id_key, implied_session
from nextclick.data.timestamps import to_microseconds, wall_clock
from nextclick.data.units import MINUTE
from nextclick.errors import InputError
from nextclick.folder.logged_rows import only_in_log
from nextclick.placements.results import Day, as_datetime, days_of
from nextclick.placements.visits import by_day
from nextclick.readers.logs.event_words import meaning_of
from nextclick.readers.options import IGNORE
from nextclick.runtime.writer import Writer
from nextclick.serving.http.call import Call, Endpoint
from nextclick.serving.http.guard import Access
from nextclick.serving.http.messages import Accepted, NewClick, NewClicks
from nextclick.serving.http.recorder import Recorder, as_report
from nextclick.serving.scheduling import scheduled
from nextclick.serving.service import Service
from nextclick.storage.log import Log
from nextclick.storage.records import Impression

CLOCK_SKEW = 5 * MINUTE
_QUICK_BATCH = 200  # events


class ErasureReply(msgspec.Struct):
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


def _event_of(click: NewClick, time: int) -> Event:
    return Event(
        click.session_id,
        click.item_id,
        time,
        id=None if click.id is None else str(click.id),
        type=type_number(meaning_of(click.event) or click.event),
        visitor_id=click.visitor_id,
        value=click.value,
        list_id=click.list_id,
        order_id=click.order_id,
    )


def _is_ignored(click: NewClick) -> bool:
    is_return = click.value is not None and click.value < 0
    return is_return or meaning_of(click.event) == IGNORE


def _events_of(clicks: list[NewClick], now: int) -> list[Event]:
    events = []
    for number, click in enumerate(clicks):
        if click.consent and not _is_ignored(click):
            time = now if click.time is None else to_microseconds(click.time)
            if time > now + CLOCK_SKEW:
                raise InputError(f"the time of click {number} is over 5 minutes in the future")
            events.append(_event_of(click, min(time, now)))
    return as_report(events)


def _held_on(
    visitor: int, writer: Writer, log: Log
) -> list[tuple[int, int, Id, int, float | None]]:
    """Each event's time, session, item, type and value, from the model or else from the log."""
    logged = [event for event in log.events_of([visitor]) if event.visitor == visitor]
    unlearned = only_in_log(logged, writer)
    rows = writer.searcher.records_of(visitor, by_visitor=True)
    columns = rows[["time", "session", "item", "type", "value"]].tolist()
    ids = writer.index.vocabulary.ids
    return [
        *((time, session, ids[item], kind, value) for time, session, item, kind, value in columns),
        *((each.time, each.session, each.item_id, each.type, each.value) for each in unlearned),
    ]


class EventRoutes:
    def __init__(self, service: Service, recorder: Recorder) -> None:
        self._service, self._recorder = service, recorder

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint("POST", "/v1/clicks", Access.API, self.add_clicks, NewClicks, is_traffic=True),
            Endpoint("DELETE", "/v1/sessions/{id}", Access.ADMIN, self.erase_session),
            Endpoint("GET", "/v1/visitors/{id}", Access.ADMIN, self.get_visitor),
            Endpoint("DELETE", "/v1/visitors/{id}", Access.ADMIN, self.erase_visitor),
        ]

    async def add_clicks(self, call: Call) -> Accepted:
        """Record views, carts and purchases: all of them, or none."""
        given, now = await call.body(NewClicks), wall_clock()
        if not given.consent:
            return Accepted(0, 0, 0)
        events = await scheduled(
            lambda: _events_of(given.clicks, now), len(given.clicks) <= _QUICK_BATCH
        )
        seen = [
            Impression(each.list_id, *keys_of(each.session_id, each.visitor_id), now, seen=True)
            for each in given.seen
        ]
        reply = await self._recorder.record(events, now, seen)
        reply.ignored += sum(_is_ignored(click) for click in given.clicks if click.consent)
        return reply

    async def _erase(self, call: Call, by_visitor: bool) -> ErasureReply:
        erased = await self._service.erase(id_key(checked_id(call.path_id)), by_visitor)
        self._recorder.forget(erased.sessions)
        return ErasureReply(erased.was_known, erased.clicks)

    async def erase_session(self, call: Call) -> ErasureReply:
        """Erase a session from the model, the log, the results, the snapshots and every replica."""
        return await self._erase(call, False)

    async def erase_visitor(self, call: Call) -> ErasureReply:
        """Erase a visitor, and each of their sessions."""
        return await self._erase(call, True)

    async def get_visitor(self, call: Call) -> Visitor:
        """All that is held on a visitor, for an access request."""
        key = id_key(checked_id(call.path_id))
        await self._service.flush()
        writer, placements = self._service.writer, self._service.placements

        def read() -> Visitor:
            with self._service.open_log() as log:
                held = _held_on(key, writer, log)
            clicks = [
                HeldEvent(
                    f"{session % 2**64:016x}",
                    item,
                    EVENT_TYPES[kind],
                    as_datetime(time),
                    value or None,
                )
                for time, session, item, kind, value in sorted(held, key=lambda row: row[0])
            ]
            visits = placements.visits
            rows = visits.rows_of([session for _, session, *_ in held], key)
            sums = by_day(visits.rows[rows])
            days = {name: days_of(sums, placements.of(name)) for name in placements.running}
            return Visitor(call.path_id, clicks, {name: own for name, own in days.items() if own})

        return await asyncio.to_thread(read)
