"""What an analyst needs to work the results out again: each list, and each order as it counts."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from nextclick.data.events import Event
from nextclick.data.ids import Id
from nextclick.errors import InputError
from nextclick.folder.opening import open_state
from nextclick.folder.state import State
from nextclick.folder.stores import log_of
from nextclick.placements.orders import CountedLine, take_line
from nextclick.placements.visits import NO_ROW, Visits
from nextclick.progress import notes
from nextclick.runtime.orders import line_of
from nextclick.storage.log import START, Cursor, Log
from nextclick.storage.records import Arrival, Impression, ImpressionBatch, Record, SignIn
from nextclick.storage.store import Store

_LISTS = pl.Schema(
    {
        "list_id": pl.String(),
        "time": pl.Datetime("us", "UTC"),
        "placement": pl.String(),
        "experiment": pl.Int64(),
        "arm": pl.String(),
        "visitor_id": pl.String(),
        "items": pl.List(pl.String),
        "session_id": pl.String(),
        "member": pl.Int64(),
        "known_as": pl.List(pl.String),
    }
)


class ExportedEvent(Event, tag="exported"):
    arrived: int = 0  # when it reached the service, as far as the results go


def _records(log: Log, end: Cursor) -> Iterator[Record]:
    for page in log.pages(START, end):
        yield from page.records


class CountedOrders:
    """What an order's later reports change about its first, which is the one that is exported."""

    def __init__(self, log: Log, end: Cursor) -> None:
        self._listed: set[int] = set()  # the keys of those who have had a list so far
        self._latest: dict[int, CountedLine] = {}  # by line
        # These go by line and first report.
        self._revalued: dict[tuple[int, int], float] = {}
        self._of_nobody: set[tuple[int, int]] = set()
        self._owners: dict[tuple[int, int], dict[str, Any]] = {}
        arrived = 0
        for record in _records(log, end):
            if type(record) is Arrival:
                arrived = max(arrived, record.time)
            elif type(record) is Impression and not record.seen:
                self._listed |= {record.session, record.visitor, record.anonymous} - {0}
            elif type(record) is SignIn:
                self._follow(record.session, record.visitor, record.anonymous)
            elif type(record) is Event:
                is_listed = self._follow(record.session, record.visitor)
                if record.order:
                    self._add(record, is_listed, max(arrived, record.time))

    def _follow(self, *keys: int) -> bool:
        """Whether someone with these keys has had a list, which then holds for all of them."""
        if self._listed.isdisjoint(keys):
            return False
        self._listed.update(filter(None, keys))
        return True

    def _add(self, event: Event, is_listed: bool, arrived: int) -> None:
        line, added = take_line(self._latest, event)
        key, is_repeat = (line_of(event), line.first_report), added is not None
        if added:
            self._revalued[key] = line.value
        if not (is_repeat or is_listed):
            self._of_nobody.add(key)
        elif is_repeat and is_listed and key in self._of_nobody:
            self._of_nobody.remove(key)
            ids = {"session_id": event.session_id, "visitor_id": event.visitor_id}
            self._owners[key] = ids | {"arrived": arrived}

    def as_counted(self, event: Event) -> Event:
        """With the value, and under the ids, that the results use."""
        if not event.order:
            return event
        key = line_of(event), event.report
        changes = dict(self._owners.get(key, {}))
        if key in self._revalued:  # the item's first line takes the whole of it
            changes["value"], self._revalued[key] = self._revalued[key], 0.0
        return msgspec.structs.replace(event, **changes)


def _member(visits: Visits, experiment: int, *keys: int) -> int | None:
    row = visits.find(experiment, *keys)
    return None if row == NO_ROW else visits.column["member"][row]


def _visitor_ids(state: State, log: Log) -> dict[int | None, list[str]]:
    """For each member, the visitors' ids that lead to them."""
    ids = {
        record.visitor: str(record.visitor_id)
        for record in _records(log, state.cursor)
        if (type(record) is Event or type(record) is Impression) and record.visitor_id is not None
    }
    visits, found = state.placements.visits, defaultdict[int | None, list[str]](list)
    for experiment, visitor in sorted(set(visits.rows[["experiment", "visitor"]].tolist())):
        member = _member(visits, experiment, 0, visitor)
        if member and visitor in ids:
            found[member].append(ids[visitor])
    return dict(found)


def _text(given: Id | None) -> str | None:
    return None if given is None else str(given)


def _row(shown: Impression, state: State, ids: dict[int | None, list[str]]) -> dict[str, Any]:
    row = {
        "list_id": shown.list_id,
        "time": shown.time,
        "visitor_id": _text(shown.visitor_id),
        "items": list(map(str, shown.items or [])),
        "session_id": _text(shown.session_id),
    }
    source = state.placements.source_of(shown.list_id)
    if source is None:  # its placement was deleted
        return row
    experiment, arm = source
    keys = shown.session, shown.visitor, shown.anonymous
    member = _member(state.placements.visits, experiment.id, *keys)
    return row | {
        "placement": experiment.placement,
        "experiment": experiment.number,
        "arm": experiment.arms[arm].name,
        "member": member,
        "known_as": ids.get(member, []),
    }


def _frames(state: State, log: Log) -> Iterator[pl.DataFrame]:
    ids, retried, older = _visitor_ids(state, log), set[str](), 0
    for page in log.pages(START, state.cursor):
        rows = []
        for record in page.records:
            if type(record) is ImpressionBatch:
                older += sum(not each.seen for each in record.impressions)
            if type(record) is not Impression or record.seen or record.list_id in retried:
                continue
            if record.may_repeat:
                retried.add(record.list_id)
            if record.items is None:
                older += 1
            elif record.visitor not in state.placements.robots:
                rows.append(_row(record, state, ids))
        yield pl.DataFrame(rows, _LISTS)
    if older:
        notes.warning("Left out %s lists that an older version logged without ids.", f"{older:,}")


def logged_lists(folder: Path, store: Store) -> Iterator[pl.DataFrame]:
    """A row for each request that a placement answered. Retries and robots have none."""
    with log_of(folder, store) as log:
        if log is None:
            raise InputError(f"{folder} has no log; if it is served on Redis, give --store")
        yield from _frames(open_state(folder, log, figures=True), log)
