"""Saving placements, and reading their results."""

import asyncio
import csv
import io
from typing import Any

import msgspec
from starlette.exceptions import HTTPException

from nextclick.data.timestamps import wall_clock
from nextclick.errors import InputError
from nextclick.placements.definition import MAX_PLACEMENTS, Arm, Definition, arms_of, check_name
from nextclick.placements.results import Counts, Day, Results, results_of
from nextclick.runtime.writer import Writer
from nextclick.serving.http.call import Call, Endpoint
from nextclick.serving.http.guard import Access
from nextclick.serving.http.impressions import Impressions
from nextclick.serving.service import Service
from nextclick.storage.records import PlacementChange

MAX_DEFINITION = 262_144  # bytes


class AllPlacements(msgspec.Struct):
    placements: dict[str, dict[str, Any]]


class Deleted(msgspec.Struct):
    deleted: bool


class Chosen(msgspec.Struct):
    experiment: int | None = None


def _check(writer: Writer, definition: dict[str, Any]) -> None:
    """Try every arm on the served model, which also compiles the models that they name."""
    arms = arms_of(definition)
    for name in arms[0].page:
        writer.catalogue.name_of(name)
    for arm in arms:
        try:
            writer.searcher_for(arm.options.model).request(arm.options)
        except InputError as error:
            raise InputError(f"the arm {arm.name!r}: {error}" if arms[1:] else str(error)) from None


def _note_on(writer: Writer, arms: list[Arm]) -> str | None:
    """How the lists differ, for now, from what the placement asks for."""
    notes = [writer.searcher.note_on(arm.options) for arm in arms if arm.has_list]
    return next(filter(None, notes), None)


def _as_csv(days: list[Day]) -> bytes:
    """No name of an arm can start as a spreadsheet's formula does."""
    names, text = ("day", "experiment", "arm", *Counts.__struct_fields__), io.StringIO()
    csv.writer(text).writerows([names, *([getattr(day, name) for name in names] for day in days)])
    return text.getvalue().encode()


class PlacementRoutes:
    def __init__(self, service: Service, impressions: Impressions) -> None:
        self._service, self._experiment = service, impressions.experiment

    def endpoints(self) -> list[Endpoint]:
        one, admin = "/v1/placements/{name}", Access.ADMIN
        return [
            Endpoint("GET", "/v1/placements", admin, self.list_placements),
            Endpoint("PUT", one, admin, self.put_placement, Definition),
            Endpoint("GET", one, admin, self.get_placement),
            Endpoint("DELETE", one, admin, self.delete_placement),
            Endpoint("GET", f"{one}/results", admin, self.get_results, parameters=Chosen),
            Endpoint("GET", f"{one}/results.csv", admin, self.export_results, media="text/csv"),
        ]

    async def list_placements(self, call: Call) -> AllPlacements:
        """Every placement's definition."""
        await self._service.refresh()
        self._service.check_ready()
        running = self._service.placements.running
        return AllPlacements({name: running[name].definition for name in sorted(running)})

    async def put_placement(self, call: Call) -> dict[str, Any]:
        """Save a placement. Changing its arms or its metric starts a new experiment."""
        name, service = call.path_id, self._service
        check_name(name, "a placement")
        definition = await call.body(dict[str, Any], MAX_DEFINITION)
        await service.refresh()
        await asyncio.to_thread(_check, service.writer, definition)
        if len(service.placements.running.keys() | {name}) > MAX_PLACEMENTS:
            raise InputError(f"there are {MAX_PLACEMENTS} placements already; delete one first")
        await service.append([PlacementChange(name, definition, wall_clock())])
        if note := _note_on(service.writer, arms_of(definition)):  # the body can be saved again
            call.reply_headers.append((b"nextclick-note", note.encode()))
        return definition

    async def get_placement(self, call: Call) -> dict[str, Any]:
        """A placement's definition, as it was saved."""
        await self._service.refresh()
        return self._experiment(call.path_id).definition

    async def delete_placement(self, call: Call) -> Deleted:
        """Delete a placement, with its results."""
        await self.get_placement(call)
        await self._service.append([PlacementChange(call.path_id, None, wall_clock())])
        return Deleted(True)

    async def get_results(self, call: Call) -> Results:
        """The results of a placement's current experiment, or of an earlier one."""
        number = call.parameters(Chosen).experiment
        await self._service.flush()
        chosen = self._experiment(call.path_id)
        placements = self._service.placements
        experiments = placements.of(call.path_id)
        if number is not None:
            if not (numbered := [each for each in experiments if each.number == number]):
                raise HTTPException(404, f"this placement has no experiment {number}")
            chosen = numbered[0]
        results = await asyncio.to_thread(results_of, chosen, experiments, placements.visits.rows)
        results.note = _note_on(self._service.writer, chosen.arms)
        return results

    async def export_results(self, call: Call) -> bytes:
        """A placement's figures by day, experiment and arm."""
        return await asyncio.to_thread(_as_csv, (await self.get_results(call)).days)
