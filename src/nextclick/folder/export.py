"""The service's logged events, as a table that `fit` reads back."""

from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import msgspec
import polars as pl

from nextclick.data.event_types import EVENT_TYPES
from nextclick.data.events import Event, Events
from nextclick.data.ids import Id, Ids
from nextclick.errors import InputError
from nextclick.folder.audit_trail import CountedOrders, ExportedEvent
from nextclick.folder.opening import open_state
from nextclick.folder.stores import log_of
from nextclick.index.clock import NEVER
from nextclick.placements.robots import Robots
from nextclick.progress import notes
from nextclick.runtime.orders import Orders
from nextclick.storage.log import START, Cursor, Log
from nextclick.storage.model_files import manifest_of
from nextclick.storage.records import Arrival, Impression, KeyedEvent, RobotVerdict
from nextclick.storage.store import Store

_IDS = "session_id", "item_id", "visitor_id", "order_id", "list_id"


def _events(log: Log, end: Cursor) -> Iterator[list[Event]]:
    arrived = 0
    for page in log.pages(START, end):
        events: list[Event] = []
        for record in page.records:
            if type(record) is Arrival:
                arrived = max(arrived, record.time)
            elif type(record) is Event:
                event = ExportedEvent(*msgspec.structs.astuple(record))
                event.arrived = max(arrived, record.time)
                events.append(event)
        yield events


def _survey(log: Log) -> tuple[pl.Schema, Robots, Cursor]:
    """The columns that the log uses, or all if it has lists. One holds integers if its ids are."""
    kinds: dict[str, pl.DataType] = {}
    has_types = has_values = has_lists = False
    keyed, robots = 0, Robots()
    for page in log.pages():
        events = [record for record in page.records if type(record) is Event]
        keyed += sum(type(record) is KeyedEvent for record in page.records)
        for record in page.records:
            if type(record) is RobotVerdict:
                robots.add(record)
        has_lists |= any(type(record) is Impression for record in page.records)
        has_types |= any(event.type for event in events)
        has_values |= any(event.value is not None for event in events)
        for name in _IDS:
            ids: list[Id] = [i for event in events if (i := getattr(event, name)) is not None]
            if ids and kinds.get(name) != pl.String:
                kinds[name] = Ids(ids).series().dtype
    if keyed:
        notes.warning(
            "Left out %s clicks that were logged again from a snapshot, which keeps no session "
            "ids. A refit still adds them.",
            f"{keyed:,}",
        )
    columns = {name: kinds.get(name, pl.String()) for name in _IDS[:2]}
    columns["time"] = pl.Datetime("us", "UTC")
    optional = {
        "visitor_id": ("visitor_id" in kinds, kinds.get("visitor_id", pl.String())),
        "event": (has_types, pl.String()),
        "value": (has_values, pl.Float64()),
        "order_id": ("order_id" in kinds, kinds.get("order_id", pl.String())),
        "list_id": ("list_id" in kinds, pl.String()),
        "arrived": (False, columns["time"]),
    }
    columns |= {name: kind for name, (is_used, kind) in optional.items() if is_used or has_lists}
    return pl.Schema(columns), robots, page.end


def _frame(events: list[Event], schema: pl.Schema) -> pl.DataFrame:
    columns = {}
    for name, kind in schema.items():
        values = [EVENT_TYPES[e.type] if name == "event" else getattr(e, name) for e in events]
        is_text = kind == pl.String
        columns[name] = [v if v is None else str(v) for v in values] if is_text else values
    return pl.DataFrame(columns, schema)


def _as_learned(folder: Path, log: Log, end: Cursor) -> Iterator[list[Event]]:
    """Repeated orders, and what `--replace` removed, must not come back through the export."""
    manifest, orders = manifest_of(folder), Orders()
    until = manifest.base.replaced_until if manifest and manifest.base else NEVER

    def first_reports(events: list[Event]) -> list[Event]:
        kept = list(orders.without_repeats(events))
        orders.add(kept)
        return kept

    if until != NEVER:
        state = open_state(folder, log, figures=False)
        early = [event for events in _events(log, end) for event in events if event.time <= until]
        early = first_reports(early)
        yield list(compress(early, ~state.has_replaced(Events.of(early))))
    for events in _events(log, end):
        yield first_reports([event for event in events if event.time > until])


def logged_clicks(folder: Path, store: Store) -> Iterator[pl.DataFrame]:
    with log_of(folder, store) as log:
        if log is None:
            raise InputError(
                f"{folder} has no logged clicks; if it is served on Redis, give --store"
            )
        schema, robots, end = _survey(log)
        orders = CountedOrders(log, end)
        for events in _as_learned(folder, log, end):
            counted = [orders.as_counted(event) for event in events if event.visitor not in robots]
            yield _frame(counted, schema)
