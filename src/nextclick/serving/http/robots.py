"""Watching the public routes for robots, and the routes that show and restore them."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import msgspec
from starlette.exceptions import HTTPException

from nextclick.data.event_types import EVENT_TYPES, PURCHASE, EventType
from nextclick.data.events import Event
from nextclick.data.timestamps import wall_clock
from nextclick.placements.results import as_datetime
from nextclick.runtime.statements import Statements
from nextclick.serving.http.call import Call, Endpoint
from nextclick.serving.http.guard import Access
from nextclick.serving.http.rate_limit import RateLimit
from nextclick.serving.metrics import Metrics
from nextclick.serving.robots import Finding, is_crawler, suspicion_of
from nextclick.serving.scheduling import scheduled
from nextclick.serving.service import Service
from nextclick.serving.shared_addresses import SharedAddresses
from nextclick.storage.records import RobotVerdict, UnavailableError

_EVENTS_SHOWN = 1000
_AGENT_LENGTH = 400
_LOG_SECONDS = 0.25  # that a request waits for its verdicts to be durable


class Robot(msgspec.Struct):
    """One visitor, or those of one address."""

    id: str
    reason: str
    found: datetime
    visitors: int


class Robots(msgspec.Struct):
    robots: list[Robot]  # newest first


class RobotEvent(msgspec.Struct):
    visitor_id: str | int | None
    session_id: str | int | None
    item_id: str | int
    event: EventType
    time: datetime
    value: float | None


class RobotEvents(Robot):
    events: list[RobotEvent]


def _groups(statements: Statements) -> dict[str, list[RobotVerdict]]:
    groups = defaultdict[str, list[RobotVerdict]](list)
    for verdict in list(statements.verdicts.values()):
        if verdict.is_robot:
            groups[f"{verdict.group:016x}"].append(verdict)
    return groups


def _robot(name: str, verdicts: list[RobotVerdict]) -> Robot:
    found = as_datetime(min(verdict.time for verdict in verdicts))
    return Robot(name, verdicts[0].reason, found, len(verdicts))


def robots_in(statements: Statements) -> list[Robot]:
    """Newest first."""
    robots = [_robot(name, verdicts) for name, verdicts in _groups(statements).items()]
    return sorted(robots, key=lambda robot: robot.found, reverse=True)


def _shown(event: Event) -> RobotEvent:
    ids = event.visitor_id, event.session_id, event.item_id
    return RobotEvent(*ids, EVENT_TYPES[event.type], as_datetime(event.time), event.value)


class RobotWatch:
    def __init__(self, service: Service, metrics: Metrics, limit: RateLimit) -> None:
        self._service, self._metrics, self._limit = service, metrics, limit
        self._addresses = SharedAddresses(service.peers)

    def is_crawler(self, call: Call) -> bool:
        """Also counts its request."""
        if self._service.settings.keep_robots:
            return False
        found = is_crawler(call.headers.get(b"user-agent", b"")[:_AGENT_LENGTH])
        self._metrics.crawler_requests += found
        return found

    async def watch(
        self, client: str, session: int, visitor: int, events: Sequence[Event] = ()
    ) -> None:
        """Judge a guest's request, before any of it is logged."""
        if self._service.settings.keep_robots:
            return
        now, searcher = wall_clock(), self._service.writer.searcher
        findings = []
        if not self._limit.is_proxy(client):  # which would stand for all visitors
            orders = [each.order or session for each in events if each.type == PURCHASE]
            findings = self._addresses.add(client, visitor, orders, now)
        if events and not searcher.index.knows(session):
            records = await scheduled(lambda: searcher.records_of(visitor, by_visitor=True))
            if reason := suspicion_of(records, now):
                findings.append(Finding([visitor], reason, visitor % 2**63))
        if findings:
            await self._set_aside(findings, now)

    async def _set_aside(self, findings: list[Finding], now: int) -> None:
        """Whoever the owner has restored stays so."""
        statements, verdicts = self._service.writer.statements, dict[int, RobotVerdict]()
        for visitors, reason, group in findings:
            if group not in statements.restored_groups:
                for visitor in set(visitors).difference(verdicts):
                    verdicts[visitor] = RobotVerdict(visitor, now, True, reason, group)
        new = [each for each in verdicts.values() if each.visitor not in statements.verdicts]
        if new:
            with suppress(
                TimeoutError, UnavailableError
            ):  # a store that is away holds no list back
                async with asyncio.timeout(_LOG_SECONDS):
                    await self._service.append(new)


class RobotRoutes:
    def __init__(self, service: Service) -> None:
        self._service = service

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint("GET", "/v1/robots", Access.ADMIN, self.get_robots),
            Endpoint("GET", "/v1/robots/{id}", Access.ADMIN, self.get_robot),
            Endpoint("DELETE", "/v1/robots/{id}", Access.ADMIN, self.restore_robot),
        ]

    async def _verdicts(self, call: Call) -> list[RobotVerdict]:
        await self._service.flush()
        if verdicts := _groups(self._service.writer.statements).get(call.path_id):
            return verdicts
        raise HTTPException(404, "no such robot is set aside; see /v1/robots")

    async def get_robots(self, call: Call) -> Robots:
        """The visitors and addresses that are set aside as robots."""
        await self._service.flush()
        return Robots(robots_in(self._service.writer.statements))

    async def get_robot(self, call: Call) -> RobotEvents:
        """A robot, with the latest events that it sent."""
        verdicts, service = await self._verdicts(call), self._service

        def read() -> list[Event]:
            with service.open_log() as log:
                return log.events_of({verdict.visitor for verdict in verdicts})

        events = await asyncio.to_thread(read)
        shown = [_shown(event) for event in events[-_EVENTS_SHOWN:]]
        robot = _robot(call.path_id, verdicts)
        return RobotEvents(robot.id, robot.reason, robot.found, robot.visitors, shown)

    async def restore_robot(self, call: Call) -> Robot:
        """Take a robot for a person from now on, and let all that it sent count again."""
        verdicts = await self._verdicts(call)
        time = max(wall_clock(), *(verdict.time + 1 for verdict in verdicts))
        await self._service.append(
            [msgspec.structs.replace(each, time=time, is_robot=False) for each in verdicts]
        )
        return _robot(call.path_id, verdicts)
