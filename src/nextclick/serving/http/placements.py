"""Saving placements, and reading their results."""

import asyncio
import csv
import io
from typing import Any

import msgspec
from starlette.exceptions import HTTPException

from nextclick.data.timestamps import wall_clock
from nextclick.errors import InputError
from nextclick.placements.currency import currency_of
from nextclick.placements.definition import (
    MAX_PLACEMENTS,
    Arm,
    Definition,
    arms_of,
    check_name,
    etag_of,
    with_baseline,
)
from nextclick.placements.recipes import RECIPES, FittedRecipe, fitted_recipe
from nextclick.placements.results import Counts, Day, Results, results_of
from nextclick.runtime.writer import Writer
from nextclick.serving.http.call import Call, Endpoint, header_line
from nextclick.serving.http.guard import Access
from nextclick.serving.http.impressions import Impressions
from nextclick.serving.service import Service
from nextclick.storage.records import PlacementChange

MAX_DEFINITION = 262_144  # bytes


class AllPlacements(msgspec.Struct):
    placements: dict[str, dict[str, Any]]


class AllRecipes(msgspec.Struct):
    recipes: list[FittedRecipe]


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


def _if_match(call: Call) -> list[str] | None:
    """A proxy that compresses a reply marks its ETag as weak, though the definition is the same."""
    if call.headers.get(b"if-none-match") == b"*":
        return []
    header = call.headers.get(b"if-match")
    if header is None:
        return None
    return [etag.strip().removeprefix("W/") for etag in header.decode("latin-1").split(",")]


def _with_etag(call: Call, definition: dict[str, Any]) -> dict[str, Any]:
    call.reply_headers += header_line("etag", etag_of(definition))
    return definition


class PlacementRoutes:
    def __init__(self, service: Service, impressions: Impressions) -> None:
        self._service, self._experiment = service, impressions.experiment

    def endpoints(self) -> list[Endpoint]:
        one, admin = "/v1/placements/{name}", Access.ADMIN
        return [
            Endpoint("GET", "/v1/recipes", admin, self.list_recipes),
            Endpoint("GET", "/v1/placements", admin, self.list_placements),
            Endpoint("PUT", one, admin, self.put_placement, Definition),
            Endpoint("GET", one, admin, self.get_placement),
            Endpoint("DELETE", one, admin, self.delete_placement),
            Endpoint("GET", f"{one}/results", admin, self.get_results, parameters=Chosen),
            Endpoint("GET", f"{one}/results.csv", admin, self.export_results, media="text/csv"),
        ]

    async def _change(self, call: Call, definition: dict[str, Any] | None) -> None:
        """Another process may log a change first, so the log's order has the last word."""
        service = self._service
        change = PlacementChange(call.path_id, definition, wall_clock(), _if_match(call))
        if service.placements.matches(change.name, change.if_match):
            await service.append([change])
            if change.time not in service.placements.refused:
                return
        if change.if_match == []:
            raise HTTPException(412, "there is already a placement of that name")
        raise HTTPException(412, "the placement was changed elsewhere since you read it")

    async def list_recipes(self, call: Call) -> AllRecipes:
        """The usual widgets, each as a placement that fits the catalogue."""
        await self._service.refresh()
        catalogue = self._service.writer.catalogue
        return AllRecipes([fitted_recipe(name, catalogue) for name in RECIPES])

    async def list_placements(self, call: Call) -> AllPlacements:
        """Every placement's definition."""
        await self._service.refresh()
        self._service.check_ready()
        running = self._service.placements.running
        return AllPlacements({name: running[name].saved for name in sorted(running)})

    async def put_placement(self, call: Call) -> dict[str, Any]:
        """Save a placement. Changing its arms or its metric starts a new experiment."""
        name, service = call.path_id, self._service
        check_name(name, "a placement")
        definition = await call.body(dict[str, Any], MAX_DEFINITION)
        await service.refresh()
        await asyncio.to_thread(_check, service.writer, definition)
        if len(service.placements.running.keys() | {name}) > MAX_PLACEMENTS:
            raise InputError(f"there are {MAX_PLACEMENTS} placements already; delete one first")
        definition = with_baseline(definition)
        await self._change(call, definition)
        if note := _note_on(service.writer, arms_of(definition)):  # the body can be saved again
            call.reply_headers += header_line("nextclick-note", note)
        return _with_etag(call, definition)

    async def get_placement(self, call: Call) -> dict[str, Any]:
        """A placement's definition, as it was saved, with an ETag for If-Match."""
        await self._service.refresh()
        return _with_etag(call, self._experiment(call.path_id).saved)

    async def delete_placement(self, call: Call) -> Deleted:
        """Delete a placement, with its results."""
        await self._service.refresh()
        self._experiment(call.path_id)  # it must exist
        await self._change(call, None)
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
        rows = await asyncio.to_thread(placements.visits_of_people)
        currency = currency_of(self._service.writer.catalogue)
        results = await asyncio.to_thread(
            results_of, chosen, experiments, rows, wall_clock(), currency
        )
        results.note = _note_on(self._service.writer, chosen.arms)
        return results

    async def export_results(self, call: Call) -> bytes:
        """A placement's figures by day, experiment and arm."""
        return await asyncio.to_thread(_as_csv, (await self.get_results(call)).days)
