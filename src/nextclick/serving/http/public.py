"""The routes that pages may call. They give named placements, and never another's history."""

import asyncio
import re
import time
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta
from starlette.exceptions import HTTPException

from nextclick.data.event_types import EventType, type_number
from nextclick.data.events import Event
from nextclick.data.ids import id_key
from nextclick.data.timestamps import wall_clock
from nextclick.data.units import DAY, MAX_VALUE, SECOND
from nextclick.errors import InputError
from nextclick.placements.definition import MAX_PAGE_ATTRIBUTES, Arm
from nextclick.placements.options import Id, Text
from nextclick.placements.page import narrowed
from nextclick.runtime.searcher import UserContext
from nextclick.serving.http.call import MAX_SMALL_BODY, Call, Endpoint
from nextclick.serving.http.cards import find_cards, without
from nextclick.serving.http.guard import Access
from nextclick.serving.http.impressions import Assignment, Impressions
from nextclick.serving.http.lister import Lister
from nextclick.serving.http.messages import Accepted, ListId, OrderId
from nextclick.serving.http.rate_limit import RateLimit
from nextclick.serving.http.recorder import Recorder, as_report
from nextclick.serving.http.robots import RobotWatch
from nextclick.serving.http.signature import is_current
from nextclick.serving.metrics import Metrics
from nextclick.serving.scheduling import scheduled
from nextclick.serving.service import PAUSE, Service
from nextclick.storage.records import Impression

NAMESPACE = "page:"  # before the ids that a page made up, so that none can pass for a shop's own
MAX_BATCH, MAX_LISTS = 200, 20
_EMPTY = {"", "undefined", "null", "NaN", "[object Object]"}  # as a script writes a missing value
_ORDER_LINE = re.compile(r"order:(.+):[0-9]+", re.DOTALL)  # the id that the script gives a line

RandomId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{8,64}$")]
PageCart = Annotated[list[Id], Meta(max_length=MAX_BATCH)]


class _FromPage(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    visitor: RandomId | None = None
    session: RandomId | None = None
    customer: Id | None = None
    signature: Annotated[str, Meta(max_length=128)] | None = None


class PageList(msgspec.Struct, forbid_unknown_fields=True):
    placement: Text
    item: Id | None = None
    cart: PageCart | None = None
    request_id: Id | None = None
    page: Annotated[dict[Text, Text], Meta(max_length=MAX_PAGE_ATTRIBUTES)] = {}


class PageQuery(_FromPage, kw_only=True):
    """Give `lists`, or one `placement`. Without `visitor` and `session`, nothing is stored."""

    lists: Annotated[list[PageList], Meta(min_length=1, max_length=MAX_LISTS)] | None = None
    placement: Text | None = None
    item: Id | None = None
    cart: PageCart | None = None
    request_id: Id | None = None
    in_cart: Annotated[PageCart, Meta(description="Items that no list may show.")] = []

    def wanted(self) -> list[PageList]:
        single = self.placement, self.item, self.cart, self.request_id
        if self.lists is None and self.placement is not None:
            return [PageList(self.placement, self.item, self.cart, self.request_id)]
        if self.lists is None or any(value is not None for value in single):
            raise InputError("give either lists, or one placement with its item and cart")
        return self.lists


class PageAnswer(msgspec.Struct, omit_defaults=True):
    items: list[str]  # as text, since JavaScript would round a large number
    fields: list[dict[str, Any]]
    arm: str | None = None
    list_id: str | None = None
    no_list: bool = False
    error: Annotated[str | None, Meta(description="Why this one of `lists` was refused.")] = None


class PageAnswers(msgspec.Struct):
    lists: list[PageAnswer]


class PageEvent(msgspec.Struct, forbid_unknown_fields=True):
    item: Id
    id: Id
    event: EventType = "view"
    value: Annotated[float, Meta(le=MAX_VALUE, description="Negative for a return.")] | None = None
    list_id: ListId | None = None
    order_id: OrderId = None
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

    @property
    def keys(self) -> tuple[int, int]:
        return id_key(self.session_id), id_key(self.visitor_id)


def _is_item(item: Id | None) -> bool:
    return item is not None and str(item).strip() not in _EMPTY


def _is_usable(given: PageEvent) -> bool:
    is_return = given.value is not None and given.value < 0
    return _is_item(given.item) and not is_return


def _order_of(given: PageEvent) -> Id | None:
    """Browsers keep scripts, and unsent events, that name the order only in the event's id."""
    if given.order_id is not None or given.event != "purchase":
        return given.order_id
    line = _ORDER_LINE.fullmatch(str(given.id))
    return line[1] if line else None


def _event_of(given: PageEvent, who: _Identity, now: int) -> Event:
    return Event(
        who.session_id,
        given.item,
        now - round(given.age * SECOND),
        id=str(given.id),
        type=type_number(given.event),
        visitor_id=who.visitor_id,
        value=given.value,
        list_id=given.list_id,
        order_id=_order_of(given),
        is_public=True,
    )


@dataclass
class _Page:
    """One request for a page's lists, as far as it has been answered."""

    who: _Identity | None
    now: int
    in_cart: list[Id]
    listed: list[Id] = field(default_factory=list)  # which later lists leave out
    to_log: list[Assignment] = field(default_factory=list)


class PublicRoutes:
    def __init__(
        self,
        service: Service,
        recorder: Recorder,
        lister: Lister,
        impressions: Impressions,
        metrics: Metrics,
    ) -> None:
        self._service, self._recorder = service, recorder
        self._lister, self._impressions = lister, impressions
        self._metrics = metrics
        self._limit = RateLimit(service.settings.public_rate, service.settings.trust_proxy)
        self._robots = RobotWatch(service, metrics, self._limit)

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint("POST", f"/v1/public/{name}", access, handle, body, is_traffic=True)
            for name, access, handle, body in (
                ("recommend", Access.PUBLIC, self.recommend_for_page, PageQuery),
                ("events", Access.PUBLIC, self.add_page_events, PageEvents),
                ("order", Access.SANDBOX, self.add_order, PageEvents),
            )
        ]

    def _spend(self, call: Call, cost: int) -> str:
        """Returns the client's address."""
        # A proxy may add a header line of its own, rather than add to the client's.
        lines = [value for name, value in call.lines if name == b"x-forwarded-for"]
        client = self._limit.client(call.client, b",".join(lines).decode("latin-1"))
        self._limit.spend(client, max(cost, 1), time.monotonic())
        return client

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

    async def _user(self, query: PageList, who: _Identity | None) -> UserContext:
        current = [query.item] if query.item is not None and _is_item(query.item) else []
        if who is None:
            return UserContext(current, query.cart)
        if query.cart and not current:  # the cart leads, and not what was last viewed
            return UserContext([], query.cart, *who.keys)
        user = UserContext(current, query.cart, *who.keys, PAUSE)
        if current and await self._lister.is_at(user, current[0]):
            user.events = []  # its view has arrived first
        return user

    async def _make_list(
        self, asked: PageList, user: UserContext, arm: Arm, page: _Page
    ) -> PageAnswer:
        if not arm.has_list:
            return PageAnswer([], [], arm.name, no_list=True)
        writer, options = self._service.writer, msgspec.structs.replace(arm.options, explain=False)
        if options.fields and "price" in options.fields:  # a card shows both during a sale
            options.fields = [*options.fields, "regular_price"]
        if asked.page:
            options.where = await scheduled(lambda: narrowed(arm, asked.page, writer.catalogue))
        may_repeat = (options.model or writer.searcher.model.name).partition(":")[0] == "recent"
        left_out = [*page.in_cart, *(asked.cart or []), *([] if may_repeat else page.listed)]
        cards = await find_cards(self._lister, user, without(options, left_out), writer.catalogue)
        if not may_repeat:
            page.listed += cards
        return PageAnswer(list(map(str, cards)), list(cards.values()), arm.name)

    async def _answer(self, asked: PageList, page: _Page) -> PageAnswer:
        user, anonymous = await self._user(asked, page.who), page.who.anonymous if page.who else 0
        assigned = self._impressions.assign(
            asked.placement, user, page.now, asked.request_id, anonymous
        )
        answer = await self._make_list(asked, user, assigned.arm, page)
        if page.who:
            answer.list_id = assigned.impression.list_id
            assigned.note_list(page.who.session_id, page.who.visitor_id, answer.items)
            page.to_log.append(assigned)
            if answer.items:
                self._recorder.last_lists.add(user.session, asked.placement, answer.items)
        return answer

    async def _answer_or_refusal(self, asked: PageList, page: _Page) -> PageAnswer:
        """One wrong element does not cost a page its other lists."""
        try:
            return await self._answer(asked, page)
        except InputError as error:
            status, cause = 422, str(error)
        except HTTPException as error:
            status, cause = error.status_code, error.detail
        self._metrics.refused("POST /v1/public/recommend", status, cause)
        return PageAnswer([], [], error=cause)

    async def recommend_for_page(self, call: Call) -> PageAnswer | PageAnswers:
        """Placements' lists, with their chosen fields. Each leaves out the earlier ones' items."""
        client = self._spend(call, 1)
        query = await call.body(PageQuery, MAX_SMALL_BODY)
        wanted = query.wanted()
        if len(wanted) > 1:
            self._spend(call, len(wanted) - 1)
        who = self._identity(query) if query.visitor or query.session else None
        if self._robots.is_crawler(call):
            who = None
        await self._service.refresh()
        if who and not who.anonymous:
            await self._robots.watch(client, *who.keys)
        page = _Page(who, wall_clock(), query.in_cart)
        reply: PageAnswer | PageAnswers
        if query.lists is None:
            reply = await self._answer(wanted[0], page)
        else:
            reply = PageAnswers([await self._answer_or_refusal(each, page) for each in wanted])
        if who and who.anonymous:
            await self._service.link(*who.keys, who.anonymous, page.now)
        await self._impressions.log(*page.to_log)
        return reply

    async def add_page_events(self, call: Call) -> Accepted:
        """Record a page's events, and which lists it showed."""
        given = await call.body(PageEvents, MAX_SMALL_BODY)
        client = self._spend(call, len(given.events) + len(given.seen))
        return await self._record(call, client, given)

    async def add_order(self, call: Call) -> Accepted:
        """Record an order from a checkout's sandboxed frame, if the shop has seen its visitor."""
        given = await call.body(PageEvents, MAX_SMALL_BODY)
        client = self._spend(call, len(given.events))
        if given.seen or any(e.event != "purchase" or e.order_id is None for e in given.events):
            raise InputError("this route takes only purchases that have an order_id")
        # The origin proves nothing here. The visitor's id does, as other sites cannot read it.
        _, visitor = self._identity(given).keys
        await self._service.flush()
        if not await asyncio.to_thread(self._is_known, visitor):
            raise HTTPException(403, "this order's visitor has not been on an allowed site")
        return await self._record(call, client, given)

    def _is_known(self, visitor: int) -> bool:
        if len(self._service.writer.searcher.records_of(visitor, by_visitor=True)):
            return True
        return len(self._service.placements.visits.sessions_of(visitor)) > 0

    async def _record(self, call: Call, client: str, given: PageEvents) -> Accepted:
        who, now = self._identity(given), wall_clock()
        events = as_report([_event_of(each, who, now) for each in given.events if _is_usable(each)])
        seen = [Impression(each, *who.keys, now, who.anonymous, seen=True) for each in given.seen]
        if self._robots.is_crawler(call):
            return Accepted(0, 0, len(given.events))
        if who.anonymous:
            await self._service.link(*who.keys, who.anonymous, now)
        else:
            await self._robots.watch(client, *who.keys, events)
        reply = await self._recorder.record(events, now, seen)
        reply.ignored += len(given.events) - len(events)
        return reply
