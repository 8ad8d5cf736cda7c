"""The route that Serenade's clients call."""

import re
from typing import Literal

import msgspec
from starlette.exceptions import HTTPException

from nextclick.data.events import Event
from nextclick.data.ids import Id, checked_id, id_key
from nextclick.data.timestamps import wall_clock
from nextclick.data.units import MINUTE
from nextclick.errors import InputError
from nextclick.placements.options import MAX_N
from nextclick.retrieval.options import ListOptions
from nextclick.runtime.searcher import UserContext
from nextclick.serving.http.call import Call, Endpoint
from nextclick.serving.http.guard import Access
from nextclick.serving.http.lister import Lister
from nextclick.serving.http.recorder import Recorder
from nextclick.serving.service import Service

IDLE, LENGTH = 20 * MINUTE, 21
_UNSIGNED = re.compile(r"0|[1-9][0-9]{0,19}")


class Parameters(msgspec.Struct):
    session_id: str
    item_id: str
    user_consent: Literal["true", "false"]


def is_unsigned(item: Id) -> bool:
    if type(item) is int:
        return 0 <= item < 2**64
    return bool(_UNSIGNED.fullmatch(str(item))) and int(item) < 2**64


def _parameters(call: Call) -> Parameters:
    try:
        given = call.parameters(Parameters)
        if given.session_id and is_unsigned(given.item_id):
            return given
    except InputError:
        pass
    message = "give session_id, item_id (unsigned, 64 bits) and user_consent (true or false)"
    raise HTTPException(400, message)


class SerenadeRoute:
    def __init__(self, service: Service, recorder: Recorder, lister: Lister) -> None:
        self._service, self._recorder, self._lister = service, recorder, lister

    def endpoints(self) -> list[Endpoint]:
        headers = {"pragma": "no-cache", "expires": "0"}
        route = "GET", "/v1/recommend", Access.SERENADE, self.recommend_as_serenade
        return [Endpoint(*route, parameters=Parameters, extra_headers=headers, is_traffic=True)]

    async def recommend_as_serenade(self, call: Call) -> list[int]:
        """Serenade's route: record the click if there is consent, and list 21 items."""
        given = _parameters(call)
        item, user = int(given.item_id), UserContext([int(given.item_id)])
        if given.user_consent == "true":
            user = UserContext(
                session=id_key(checked_id(given.session_id, "session_id")), pause=IDLE
            )
            await self._service.refresh()
            if not await self._lister.is_at(user, item):
                now = wall_clock()
                await self._recorder.record([Event(given.session_id, item, now)], now)
        for n in (LENGTH, MAX_N):  # the second only if some ids are not integers
            found = (await self._lister.find(user, ListOptions(n=n))).items
            numbers = [int(item) for item in found if is_unsigned(item)][:LENGTH]
            if len(numbers) == min(len(found), LENGTH):
                break
        if user.session:
            self._recorder.last_lists.add(user.session, "", list(numbers))
        return numbers
