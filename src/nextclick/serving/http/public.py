"""The routes that pages may call. They give named placements, and never anyone's history."""

import time
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from nextclick.data.event_types import EventType, type_number
from nextclick.data.events import Event, in_order
from nextclick.data.ids import id_key
from nextclick.data.timestamps import wall_clock
from nextclick.data.units import DAY, SECOND
from nextclick.errors import InputError
from nextclick.placements.options import Id, Text
from nextclick.runtime.searcher import UserContext
from nextclick.serving.http.call import MAX_SMALL_BODY, Call, Endpoint
from nextclick.serving.http.events import EventRoutes, checked_event
from nextclick.serving.http.guard import Access
from nextclick.serving.http.impressions import Impressions
from nextclick.serving.http.lists import ListRoutes
from nextclick.serving.http.messages import Accepted, ListId, Value
from nextclick.serving.http.rate_limit import RateLimit
from nextclick.serving.http.signature import is_current
from nextclick.serving.service import PAUSE, Service
from nextclick.storage.records import Impression, Record

NAMESPACE = "page:"  # before the ids that a page made up, so that none can pass for a shop's own
MAX_BATCH = 200

RandomId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{8,64}$")]


class _FromPage(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    visitor: RandomId | None = None
    session: RandomId | None = None
    customer: Id | None = None
    signature: Annotated[str, Meta(max_length=128)] | None = None


class PageQuery(_FromPage, kw_only=True):
    """Without `visitor` and `session`, nothing is read or stored."""

    placement: Text
    item: Id | None = None
    cart: Annotated[list[Id], Meta(max_length=MAX_BATCH)] | None = None
    request_id: Id | None = None


class PageAnswer(msgspec.Struct, omit_defaults=True):
    items: list[str]  # as text, since JavaScript would round a large number
    fields: list[dict[str, Any]]
    arm: str
    list_id: str | None = None
    no_list: bool = False


class PageEvent(msgspec.Struct, forbid_unknown_fields=True):
    item: Id
    id: Id
    event: EventType = "view"
    value: Value | None = None
    list_id: ListId | None = None
    age: Annotated[
        float, Meta(ge=0, le=7 * DAY / SECOND, description="Seconds since it happened.")
    ] = 0


class PageEvents(_FromPage, kw_only=True):
    events: Annotated[list[PageEvent], Meta(max_length=MAX_BATCH)] = []
    seen: Annotated[list[ListId], Meta(max_length=MAX_BATCH)] = []


class _Identity(NamedTuple):
    session_id: str
    visitor_id: str | int
    anonymous: int  # once signed in, the key of the page's own id for the visitor


class PublicRoutes:
    def __init__(
        self, service: Service, events: EventRoutes, lists: ListRoutes, impressions: Impressions
    ) -> None:
        self._impressions = impressions
        self._service, self._events, self._lists = service, events, lists
        self._limit = RateLimit(service.settings.public_rate, service.settings.trust_proxy)

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint("POST", f"/v1/public/{name}", Access.PUBLIC, handle, body, is_traffic=True)
            for name, handle, body in (
                ("recommend", self.recommend_for_page, PageQuery),
                ("events", self.add_page_events, PageEvents),
            )
        ]

    def _spend(self, call: Call, cost: int) -> None:
        # A proxy may add a header line of its own, rather than add to the client's.
        lines = [value for name, value in call.scope["headers"] if name == b"x-forwarded-for"]
        peer = (call.scope.get("client") or ("127.0.0.1",))[0]
        client = self._limit.client(peer, b",".join(lines).decode("latin-1"))
        self._limit.spend(client, max(cost, 1), time.monotonic())

    def _identity(self, given: _FromPage) -> _Identity:
        if given.visitor is None or given.session is None:
            raise InputError("give both visitor and session")
        session, visitor = NAMESPACE + given.session, NAMESPACE + given.visitor
        key = self._service.settings.api_key or ""
        if given.customer is None or not is_current(
            key, given.customer, given.signature, time.time()
        ):
            return _Identity(session, visitor, 0)
        return _Identity(session, given.customer, id_key(visitor))

    async def recommend_for_page(self, call: Call) -> PageAnswer:
        """A placement's list, with its chosen fields."""
        self._spend(call, 1)
        query = await call.body(PageQuery, MAX_SMALL_BODY)
        user, anonymous = UserContext([] if query.item is None else [query.item], query.cart), 0
        await self._service.refresh()
        if query.visitor or query.session:
            session_id, visitor_id, anonymous = self._identity(query)
            user.session, user.visitor, user.pause = id_key(session_id), id_key(visitor_id), PAUSE
            if query.item is not None and await self._lists.is_at(user, query.item):
                user.events = []
        assigned = self._impressions.assign(
            query.placement, user, wall_clock(), query.request_id, anonymous
        )
        arm = assigned.arm
        answer = PageAnswer([], [], arm.name, no_list=not arm.has_list)
        if arm.has_list:
            options = msgspec.structs.replace(arm.options, explain=False)
            found = await self._lists.find(user, options, arm.model)
            answer.items = list(map(str, found.items))
            answer.fields = [dict(fields) for fields in found.fields or [{}] * len(found)]
            if user.session:
                self._events.last_lists.add(user.session, query.placement, found.items)
        if user.session:
            answer.list_id = assigned.impression.list_id
            await self._impressions.log(assigned)
        return answer

    async def add_page_events(self, call: Call) -> Accepted:
        """Record a page's events, and which lists it showed."""
        given = await call.body(PageEvents, MAX_SMALL_BODY)
        self._spend(call, len(given.events) + len(given.seen))
        who, now = self._identity(given), wall_clock()
        keys, events = (id_key(who.session_id), id_key(who.visitor_id)), []
        for each in given.events:
            what = each.item, now - round(each.age * SECOND), str(each.id), type_number(each.event)
            event = Event(who.session_id, *what, who.visitor_id, each.value, each.list_id)
            events.append(checked_event(event))
        first: list[Record] = [
            Impression(list_id, *keys, now, who.anonymous, seen=True) for list_id in given.seen
        ]
        if who.anonymous:
            await self._service.link(*keys, who.anonymous, now)
        return await self._events.accept(in_order(events) if events[1:] else events, now, first)
