"""Lists: recommending and ranking, with or without a placement."""

from typing import Any

import msgspec
from msgspec import UNSET

from nextclick.data.event_types import type_number
from nextclick.data.events import Event
from nextclick.data.ids import Id
from nextclick.data.timestamps import wall_clock
from nextclick.data.units import IDLE
from nextclick.errors import InputError
from nextclick.placements.definition import NO_LIST, Arm, arms_of
from nextclick.placements.options import OPTION_NAMES, with_changes
from nextclick.retrieval.options import ListOptions
from nextclick.runtime.results import Recommendations
from nextclick.runtime.searcher import UserContext
from nextclick.serving.http.call import Call, Endpoint, decoded
from nextclick.serving.http.events import keys_of
from nextclick.serving.http.guard import Access
from nextclick.serving.http.impressions import Assignment, Impressions
from nextclick.serving.http.lister import Lister
from nextclick.serving.http.messages import Answer, ListQuery, Preview, RankQuery
from nextclick.serving.http.recorder import Recorder, as_report
from nextclick.serving.service import PAUSE, Service

_Given = msgspec.defstruct("Given", [(name, msgspec.Raw, UNSET) for name in OPTION_NAMES], gc=False)
_NONE_GIVEN, _read_given = _Given(), msgspec.json.Decoder(_Given).decode


def _user(query: ListQuery) -> UserContext:
    session, visitor = keys_of(query.session_id, query.visitor_id) if query.consent else (0, 0)
    if query.items is None and session:
        return UserContext(
            [], query.cart, session, visitor, PAUSE if query.session_id is not None else IDLE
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


def _click(query: ListQuery, now: int) -> Event | None:
    if query.click is None or not query.consent:
        return None
    event = Event(
        query.session_id,
        query.click,
        now,
        id=None if query.click_id is None else str(query.click_id),
        type=type_number(query.event),
        visitor_id=query.visitor_id,
        value=query.value,
        list_id=query.list_id,
        order_id=query.order_id,
    )
    return as_report([event])[0]


class _ListCall:
    """One request for a list, as its steps see it."""

    __slots__ = ("candidates", "content", "now", "query", "user")

    def __init__(
        self, query: ListQuery, content: bytes, candidates: list[Id] | None = None
    ) -> None:
        self.query, self.content, self.candidates = query, content, candidates
        self.now = wall_clock()
        self.user = _user(query)

    def options_in(self, arm: Arm | None) -> ListOptions:
        """The arm's options, and those that the request spells out, even as their defaults."""
        if arm is None:
            return self.query
        given = _read_given(self.content)
        if given == _NONE_GIVEN:
            return arm.options
        names = [name for name in OPTION_NAMES if getattr(given, name) is not UNSET]
        return with_changes(arm.options, {name: getattr(self.query, name) for name in names})


def _can_be_refused(query: ListQuery) -> bool:
    """Whether it has options that only the model can check."""
    rules = query.where or query.at_most or query.boost or query.pin or query.fields
    return bool(rules) or query.model is not None or query.goal != "view"


def _as_given(items: list[Id]) -> Recommendations:
    """What an arm with no list gets."""
    return Recommendations(items, [0.0] * len(items), ["given"] * len(items))


def _answer(found: Recommendations, arm: Arm | None = None) -> Answer:
    listed = found.items, found.scores, found.sources, found.reasons, found.fields
    if arm is None:
        return Answer(*listed, note=found.note)
    return Answer(*listed, arm=arm.name, no_list=not arm.has_list, note=found.note)


class ListRoutes:
    def __init__(
        self, service: Service, recorder: Recorder, lister: Lister, impressions: Impressions
    ) -> None:
        self._service, self._recorder = service, recorder
        self._lister, self._impressions = lister, impressions

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(
                "POST", "/v1/recommend", Access.API, self.recommend, ListQuery, is_traffic=True
            ),
            Endpoint("POST", "/v1/rank", Access.API, self.rank, RankQuery, is_traffic=True),
            Endpoint("POST", "/v1/preview", Access.ADMIN, self.preview, Preview),
        ]

    async def recommend(self, call: Call) -> Answer:
        """Recommend, after recording a click if one is given."""
        content = await call.content()
        return await self._serve(_ListCall(decoded(content, ListQuery), content))

    async def rank(self, call: Call) -> Answer:
        """Order the candidates, such as a category page, for this visitor."""
        content = await call.content()
        query = decoded(content, RankQuery)
        return await self._serve(_ListCall(query, content, query.candidates))

    async def _serve(self, asked: _ListCall) -> Answer:
        click = _click(asked.query, asked.now)
        assigned = await self._choose_arm(asked, has_click=click is not None)
        arm = assigned.arm if assigned else None
        options = asked.options_in(arm)
        has_new_click = click and await self._record(click, asked, options)
        answer = await self._make_list(asked, options, arm)
        if not has_new_click:  # which would have carried both ids
            await self._link(asked)
        await self._count_list(asked, answer, assigned)
        return answer

    async def _choose_arm(self, asked: _ListCall, has_click: bool) -> Assignment | None:
        """Other processes may know the session, the placement or the visitor's arm."""
        service, query = self._service, asked.query
        if asked.user.session and not has_click:  # a click's commit refreshes too
            await service.refresh()
        if query.placement is None:
            return None
        if query.placement not in service.placements.running:
            await service.refresh()
        retry_id = query.click_id if query.request_id is None else query.request_id
        assigned = self._impressions.assign(query.placement, asked.user, asked.now, retry_id)
        if has_click and assigned.must_share:
            await service.refresh()
            assigned = self._impressions.assign(query.placement, asked.user, asked.now, retry_id)
        return assigned

    async def _record(self, click: Event, asked: _ListCall, options: ListOptions) -> bool:
        """Gives whether the click was new. A request with bad options records nothing."""
        if _can_be_refused(asked.query):
            await self._lister.check(options, len(asked.content))
        counts = await self._recorder.record([click], asked.now)
        return counts.accepted > 0

    async def _make_list(self, asked: _ListCall, options: ListOptions, arm: Arm | None) -> Answer:
        if arm and not arm.has_list:
            return _answer(_as_given(asked.candidates or []), arm)
        size, is_counted = len(asked.content), not isinstance(asked.query, Preview)
        found = await self._lister.find(asked.user, options, asked.candidates, size, is_counted)
        return _answer(found, arm)

    async def _link(self, asked: _ListCall) -> None:
        user = asked.user
        if user.visitor and asked.query.session_id is not None:
            await self._service.link(user.session, user.visitor, 0, asked.now)

    async def _count_list(
        self, asked: _ListCall, answer: Answer, assigned: Assignment | None
    ) -> None:
        """In its placement's results, under the id that the answer gets, and in the hit rate."""
        session, query = asked.user.session, asked.query
        if assigned and query.consent:
            answer.list_id = assigned.impression.list_id
            assigned.note_list(query.session_id, query.visitor_id, answer.items)
            await self._impressions.log(assigned)
        if session and answer.items:
            self._recorder.last_lists.add(session, query.placement or "", answer.items)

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
        arm, asked = self._previewed_arm(query), _ListCall(query, content)
        options = asked.options_in(arm)
        has_list = query.model != NO_LIST and (arm is None or arm.has_list)
        if has_list:
            await self._lister.check(options, len(content))
        click = _click(query, asked.now) if asked.user.session else None
        if click:
            await self._service.append([click])
        if not has_list:
            return msgspec.structs.replace(_answer(_as_given([]), arm), no_list=True)
        return await self._make_list(asked, options, arm)
