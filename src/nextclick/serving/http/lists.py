"""Lists: recommending and ranking, with or without a placement."""

import asyncio
from functools import partial
from typing import Any

import msgspec
from msgspec import UNSET

from nextclick.data.event_types import type_number
from nextclick.data.events import Event
from nextclick.data.ids import Id
from nextclick.data.timestamps import wall_clock
from nextclick.data.units import IDLE
from nextclick.errors import InputError
from nextclick.models.base import Model
from nextclick.models.spec import parse_spec
from nextclick.placements.definition import NO_LIST, Arm, arms_of
from nextclick.placements.options import OPTION_NAMES, with_changes
from nextclick.retrieval.options import ListOptions
from nextclick.runtime.results import Recommendations
from nextclick.runtime.searcher import UserContext
from nextclick.serving.http.call import Call, Endpoint, decoded
from nextclick.serving.http.events import EventRoutes, checked_event, keys_of
from nextclick.serving.http.guard import Access
from nextclick.serving.http.impressions import Assignment, Impressions
from nextclick.serving.http.messages import Answer, Preview, Query, RankQuery
from nextclick.serving.scheduling import scheduled
from nextclick.serving.service import PAUSE, Service
from nextclick.threads import before_waiting

# Only lists within all of these take little enough time to be made on the event loop.
_QUICK_COST = 5000  # sessions
_QUICK_PLACES = 250
_QUICK_BODY = 4096  # bytes

_Given = msgspec.defstruct("Given", [(name, msgspec.Raw, UNSET) for name in OPTION_NAMES], gc=False)
_NONE_GIVEN, _read_given = _Given(), msgspec.json.Decoder(_Given).decode


def _options_in(arm: Arm, query: Query, content: bytes) -> ListOptions:
    """The arm's options, and those that the request spells out, even as their defaults."""
    if (given := _read_given(content)) == _NONE_GIVEN:
        return arm.options
    names = [name for name in OPTION_NAMES if getattr(given, name) is not UNSET]
    return with_changes(arm.options, {name: getattr(query, name) for name in names})


def _user(query: Query) -> UserContext:
    session, visitor = keys_of(query.session_id, query.visitor_id) if query.consent else (0, 0)
    if query.items is None and session:
        return UserContext(
            (), query.cart, session, visitor, PAUSE if query.session_id is not None else IDLE
        )
    events: list[Any] = query.items or []
    if query.click is not None and list in map(type, events):  # refuse before it is recorded
        for _, kind in (event for event in events if type(event) is list):
            type_number(kind)
    if query.click is not None:
        latest = query.click if query.event == "view" else [query.click, query.event]
        if events[-1:] not in ([latest], [[query.click, query.event]]):
            events = [*events, latest]
    return UserContext(events, query.cart, session, visitor)


def _click(query: Query, now: int) -> Event:
    assert query.click is not None
    label = None if query.click_id is None else str(query.click_id)
    what = query.session_id, query.click, now, label, type_number(query.event)
    return checked_event(Event(*what, query.visitor_id, query.value, query.list_id))


def _can_be_refused(query: Query) -> bool:
    """Whether it has options that only the model can check."""
    rules = query.where or query.at_most or query.boost or query.pin or query.fields
    return bool(rules) or query.goal != "view"


def _as_given(items: list[Id]) -> Recommendations:
    """What an arm with no list gets."""
    return Recommendations(items, [0.0] * len(items), ["given"] * len(items))


def _answer(found: Recommendations, arm: Arm | None = None) -> Answer:
    listed = found.items, found.scores, found.sources, found.reasons, found.fields
    return Answer(*listed) if arm is None else Answer(*listed, None, arm.name, not arm.has_list)


class ListRoutes:
    def __init__(self, service: Service, events: EventRoutes, impressions: Impressions) -> None:
        self._service, self._events, self._impressions = service, events, impressions

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint("POST", "/v1/recommend", Access.API, self.recommend, Query, is_traffic=True),
            Endpoint("POST", "/v1/rank", Access.API, self.rank, RankQuery, is_traffic=True),
            Endpoint("POST", "/v1/preview", Access.ADMIN, self.preview, Preview),
        ]

    def _find(
        self,
        user: UserContext,
        options: ListOptions,
        model: Model | None,
        candidates: list[Any] | None,
    ) -> Recommendations:
        writer = self._service.writer
        searcher = writer.searcher if model is None else writer.searcher_for(model)
        places = options.n + options.offset
        if options.explain or places > _QUICK_PLACES or searcher.model.list_cost > _QUICK_COST:
            before_waiting()
        if candidates is None:
            return searcher.recommend(user, options)
        return searcher.rank(user, candidates, options)

    async def find(
        self,
        user: UserContext,
        options: ListOptions,
        model: Model | None = None,
        candidates: list[Any] | None = None,
        size: int = 0,
    ) -> Recommendations:
        """A list, made in a thread unless it is sure to be quick. `size` is the request's."""
        work = partial(self._find, user, options, model, candidates)
        return await scheduled(work, size <= _QUICK_BODY)

    async def is_at(self, user: UserContext, item: Id) -> bool:
        """Whether this item is the latest of the remembered session."""
        return await scheduled(partial(self._service.writer.searcher.is_at, user, item))

    async def _check(self, options: ListOptions, size: int) -> None:
        """Refuse bad options before anything is recorded."""
        searcher = self._service.writer.searcher
        await scheduled(partial(searcher.request, options), size <= _QUICK_BODY)

    def _assign(self, query: Query, user: UserContext, now: int) -> Assignment | None:
        if query.placement is None:
            return None
        retry_id = query.click_id if query.request_id is None else query.request_id
        return self._impressions.assign(query.placement, user, now, retry_id)

    async def _serve(self, query: Query, content: bytes, candidates: list[Any] | None) -> Answer:
        service, user, size, now = self._service, _user(query), len(content), wall_clock()
        click = _click(query, now) if query.click is not None and query.consent else None
        is_known = query.placement is None or query.placement in service.placements.running
        if (user.session and not click) or not is_known:  # a click's commit refreshes too
            await service.refresh()
        assigned = self._assign(query, user, now)
        if click and assigned and assigned.must_share:  # another process may know them after all
            await service.refresh()
            assigned = self._assign(query, user, now)
        arm = assigned.arm if assigned else None
        options, shared = _options_in(arm, query, content) if arm else query, []
        if click:
            if _can_be_refused(query):
                await self._check(options, size)
            if assigned and assigned.must_share:  # which saves waiting for a second commit
                shared = [assigned.impression]
            await self._events.record([click], [user.session], now, after=shared)
        if arm is None or arm.has_list:
            found = await self.find(user, options, arm.model if arm else None, candidates, size)
        else:
            found = _as_given(candidates or [])
        answer = _answer(found, arm)
        if assigned and query.consent:
            answer.list_id = assigned.impression.list_id
            if not shared:
                await self._impressions.log(assigned)
        if user.session and found.items:
            self._events.last_lists.add(user.session, query.placement or "", found.items)
        # The requests of one commit all score, then all reply, which keeps the caches warm.
        await asyncio.sleep(0)
        return answer

    async def recommend(self, call: Call) -> Answer:
        """Recommend, after recording a click if one is given."""
        content = await call.content()
        return await self._serve(decoded(content, Query), content, None)

    async def rank(self, call: Call) -> Answer:
        """Order the candidates, such as a category page, for this visitor."""
        content = await call.content()
        query = decoded(content, RankQuery)
        return await self._serve(query, content, query.candidates)

    def _previewed_arm(self, query: Preview) -> Arm | None:
        if query.definition is not None:
            arms = arms_of(query.definition)
        elif query.placement is not None:
            arms = self._impressions.experiment(query.placement).arms
        else:
            return None
        if query.arm is None:
            return next((arm for arm in arms if arm.has_list), arms[0])
        if named := [arm for arm in arms if arm.name == query.arm]:
            return named[0]
        raise InputError(f"the arms are {', '.join(arm.name for arm in arms)}, not {query.arm!r}")

    async def preview(self, call: Call) -> Answer:
        """Try a list or a placement. It counts for nothing, though a click is learned."""
        content = await call.content()
        query = decoded(content, Preview)
        await self._service.refresh()
        arm, user = self._previewed_arm(query), _user(query)
        options = query if arm is None else _options_in(arm, query, content)
        await self._check(options, len(content))
        if query.click is not None and user.session:
            await self._service.append([_click(query, wall_clock())])
        if query.model == NO_LIST or not (arm is None or arm.has_list):
            return msgspec.structs.replace(_answer(_as_given([]), arm), no_list=True)
        model = parse_spec(query.model) if query.model else getattr(arm, "model", None)
        return _answer(await self.find(user, options, model, None, len(content)), arm)
