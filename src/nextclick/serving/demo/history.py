"""The days before the demo starts, logged as if the service had been running through them."""

from itertools import count
from pathlib import Path
from random import Random
from typing import Any

from nextclick.data.event_types import EVENT_TYPES
from nextclick.data.events import Event
from nextclick.data.ids import Id
from nextclick.placements.experiment import Experiment
from nextclick.placements.recipes import RECIPES
from nextclick.runtime.searcher import UserContext
from nextclick.serving.demo.visitors import play
from nextclick.serving.service import Service
from nextclick.serving.settings import Settings
from nextclick.storage.records import Impression, PlacementChange, Record

OWN_ARM = "nextclick"
_ARMS = {"most-popular": {"share": 0.5, "model": "popular"}, OWN_ARM: {"share": 0.5}}
PLACEMENTS: dict[str, dict[str, Any]] = {name: each.definition for name, each in RECIPES.items()}
# Without consent nobody joins an experiment, and `product` would give its baseline.
PLACEMENTS["product-without-consent"] = PLACEMENTS["product"]
PLACEMENTS["product"] = PLACEMENTS["product"] | {"arms": _ARMS}
_VISITS_PER_COMMIT = 200


class _PastSite:
    """The HTTP routes date every list now, so these are made and logged directly."""

    def __init__(self, service: Service, regular: Id) -> None:
        self._service, self._regular, self._serials = service, regular, count()
        self.records: list[Record] = []

    async def show(
        self, placement: str, at: Event, earlier: list[Event], seen: bool
    ) -> tuple[str, list[Id]]:
        placements, writer = self._service.placements, self._service.writer
        experiment, keys = placements.running[placement], (at.session, at.visitor)
        number = placements.arm_of(experiment, *keys, 0)
        if at.visitor_id == self._regular:  # whom a person can sign in as
            number = len(experiment.arms) - 1
        elif number is None:
            number = experiment.draw(at.visitor or at.session)
        arm, list_id = (
            experiment.arms[number],
            f"{experiment.prefixes[number]}{next(self._serials):x}",
        )
        searcher = writer.searcher_for(arm.options.model)
        events = [(event.item_id, EVENT_TYPES[event.type]) for event in earlier]
        found = searcher.recommend(UserContext(events, None, *keys), arm.options)
        shown = Impression(list_id, *keys, at.time, items=list(found.items))
        shown.session_id, shown.visitor_id = at.session_id, at.visitor_id
        self.records.append(shown)
        if seen:
            self.records.append(Impression(list_id, *keys, at.time, seen=True))
        return list_id, found.items

    async def record(self, event: Event) -> None:
        self.records.append(event)


async def log_history(folder: Path, visits: list[list[Event]], regular: Id) -> Experiment:
    """Gives the experiment that it leaves running."""
    service = Service(folder, Settings())
    try:
        await service.start()
        start, site, random = visits[0][0].time, _PastSite(service, regular), Random(0)
        await service.append([PlacementChange(*named, start) for named in PLACEMENTS.items()])
        for first in range(0, len(visits), _VISITS_PER_COMMIT):
            for visit in visits[first : first + _VISITS_PER_COMMIT]:
                await play(visit, site, random)
            await service.append(site.records)
            site.records = []
        return service.placements.running["product"]
    finally:
        await service.close()
