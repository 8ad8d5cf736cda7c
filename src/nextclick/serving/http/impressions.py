"""Choosing a request's arm, and logging that it was served."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import count
from secrets import randbits

import msgspec
from starlette.exceptions import HTTPException
from xxhash import xxh3_64_hexdigest

from nextclick.data.ids import Id
from nextclick.placements.definition import Arm
from nextclick.placements.experiment import Experiment
from nextclick.runtime.searcher import UserContext
from nextclick.serving.service import Service
from nextclick.storage.records import Impression

_DRAWS_KEPT = 10_000


class Assignment(msgspec.Struct, gc=False):
    arm: Arm
    impression: Impression
    must_share: bool  # the visitor is new, and another process may get their next request

    def note_list(self, session_id: Id | None, visitor_id: Id | None, items: Sequence[Id]) -> None:
        """Who got what, for the audit trail."""
        shown = self.impression
        shown.session_id, shown.visitor_id, shown.items = session_id, visitor_id, list(items)


class Impressions:
    def __init__(self, service: Service) -> None:
        self._service, self._serials = service, count(randbits(62) | 1 << 62)
        self._is_shared = bool(service.settings.store) or service.settings.workers > 1
        self._draws: OrderedDict[int, int] = OrderedDict()  # oldest first

    def experiment(self, placement: str) -> Experiment:
        if found := self._service.placements.running.get(placement):
            return found
        self._service.check_ready()
        raise HTTPException(404, f"there is no placement {placement[:70]!r}")

    def _draw(self, experiment: Experiment, session: int, visitor: int) -> int:
        """A draw is remembered until its impression is logged, in case they sign in at once."""
        draws, salt = self._draws, experiment.id
        arm = draws.get(session ^ salt, draws.get(visitor ^ salt))
        if arm is None:
            arm = experiment.draw(visitor or session)
        draws[session ^ salt] = draws[(visitor or session) ^ salt] = arm
        while len(draws) > _DRAWS_KEPT:
            draws.popitem(last=False)
        return arm

    def assign(
        self, placement: str, user: UserContext, now: int, retry_id: Id | None, anonymous: int = 0
    ) -> Assignment:
        """A retry gets the same list id. `anonymous` is the visitor's key before signing in."""
        experiment, session, visitor = self.experiment(placement), user.session, user.visitor
        arm = held = self._service.placements.arm_of(experiment, session, visitor, anonymous)
        if arm is None:
            is_split = session and len(experiment.arms) > 1
            arm = self._draw(experiment, session, visitor) if is_split else experiment.listing_arm
        if retry_id is None:
            list_id = f"{experiment.prefixes[arm]}{next(self._serials):x}"
        else:
            list_id = experiment.prefixes[arm] + xxh3_64_hexdigest(str(retry_id).encode(), session)
        impression = Impression(
            list_id, session, visitor, now, anonymous, False, retry_id is not None
        )
        must_share = self._is_shared and held is None and session != 0
        return Assignment(experiment.arms[arm], impression, must_share)

    async def log(self, *assignments: Assignment) -> None:
        must_share = False
        for assignment in assignments:
            self._service.append_later(assignment.impression)
            must_share |= assignment.must_share
        if must_share:
            await self._service.flush()
