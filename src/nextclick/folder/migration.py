"""Served folders of older format versions, read as present ones and rewritten at the first write.

Version 1 dated no statement, and did not say which of a snapshot's rows were logged. Version 2
kept the item table's date in its manifest, only the time of each sync, and the placements' figures
in a file of their own. `storage/migration.py` reads their logs and arrays.
"""

from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from nextclick.data.events import Event
from nextclick.data.timestamps import wall_clock
from nextclick.errors import DamagedError
from nextclick.folder.logged_rows import LoggedRows
from nextclick.folder.scanning import Logged, scan
from nextclick.folder.state import State
from nextclick.placements import Placements
from nextclick.placements.experiment import Experiment
from nextclick.placements.visits import AMOUNTS, VISIT
from nextclick.runtime.statements import WHOLE, Statements
from nextclick.storage.log import START, Cursor, Log
from nextclick.storage.model_files import MANIFEST, VERSION, Manifest
from nextclick.storage.records import (
    BulkChange,
    Erasure,
    ItemChange,
    ItemStatement,
    ItemTable,
    Statement,
    encode,
)

RESULTS = "results.bin"
_CHECKSUM = 8  # bytes at the start of the results
_BEFORE_ALL = -1  # as a time, since undated changes have 0
_COUNTS = "requests", "seen", "clicks", "carts", "purchases", "credited_carts", "credited_purchases"
_VISIT = np.dtype(
    [(name, np.int64) for name in ("session", "visitor", "member", "joined")]
    + [(name, np.float64) for name in AMOUNTS]
    + [(name, np.uint32) for name in ("experiment", *_COUNTS, "visitors", "buyers")]
    + [("day", np.int32), ("arm", np.int32)]
)


class _Results(msgspec.Struct):
    cursor: Cursor
    time: int
    columns: dict[str, tuple[str, bytes]]


def is_older(manifest: Manifest) -> bool:
    return manifest.version < VERSION


def date_catalogue(state: State, folder: Path) -> None:
    """Give a catalogue the statement that it lacks. The folder must be open."""
    base = msgspec.json.decode((folder / MANIFEST).read_bytes()).get("base")
    statements, catalogue = state.writer.statements, state.writer.catalogue
    if base and base["table_time"]:
        statements.add(ItemTable(base["table_columns"], base["table_time"]))
    elif len(catalogue) and (base is None or catalogue.closed):
        statements.add(ItemTable(list(catalogue.columns), _BEFORE_ALL))
    elif len(catalogue) and statements.last_item_change < 0:
        statements.add(BulkChange(WHOLE, state.base.fitted_at))


def has_met(manifest: Manifest, log: Log) -> bool:
    """Version 1 cannot tell its logged rows by itself, so it meets another log as a new base."""
    return manifest.version > 1 or log.holds(Cursor(manifest.log, manifest.position))


def dated(logged: Logged, log: Log) -> Logged:
    """An undated item change is as old as the event before it."""
    if all(each.time for each in logged.statements if isinstance(each, ItemChange)):
        return logged
    statements: list[Statement] = [s for s in logged.statements if not isinstance(s, ItemChange)]
    time = 0
    for page in log.pages(START, logged.end):
        for record in page.records:
            if isinstance(record, Event):
                time = max(time, record.time)
            elif isinstance(record, ItemChange):
                time += 1
                statements.append(msgspec.structs.replace(record, time=record.time or time))
    return logged._replace(statements=statements)


def mark_logged_rows(state: State, manifest: Manifest, log: Log) -> None:
    """For a snapshot that has yet to catch up with its log."""
    if manifest.version == 1:
        events = scan(log, state.cursor).events
        state.logged_rows = LoggedRows.of(state.base.until, events)
        clicks = max(state.base.clicks - len(events), 0)
        state.base = msgspec.structs.replace(state.base, clicks=clicks)


def take_statements(state: State, log: Log) -> None:
    """The log has the statements and sign-ins in full that an older snapshot does not."""
    logged, writer = dated(scan(log, state.cursor), log), state.writer
    others = [each for each in writer.statements if not isinstance(each, ItemChange)]
    writer.statements = Statements([*others, *logged.statements])
    state.links = state.links.joined(logged.links.to_array())
    changes = [each for each in logged.statements if isinstance(each, ItemStatement)]
    state.item_bytes = len(encode(changes))
    state.unsaved, state.is_urgent = state.unsaved + 1, True


def date_erasures(state: State) -> None:
    """An undated one counts from now, once all that was logged after it has been taken in."""
    statements, now = state.writer.statements, wall_clock()
    undated = [each for each in statements.erasures() if not each.time]
    dated_keys = {each.key for each in statements.erasures() if each.time}
    for erasure in undated:
        if erasure.key not in dated_keys:
            statements.add(Erasure(erasure.key, now))


def _decoded(content: bytes) -> _Results:
    if xxhash.xxh3_64_digest(content[_CHECKSUM:]) != content[:_CHECKSUM]:
        raise DamagedError(f"{RESULTS} is cut short or altered")
    return msgspec.msgpack.decode(content[_CHECKSUM:], type=_Results)


def _placements(results: _Results) -> Placements:
    arrays = {name: np.frombuffer(data, kind) for name, (kind, data) in results.columns.items()}
    if not arrays:
        return Placements()
    members, experiments = msgspec.json.decode(arrays["placements_experiments"].tobytes())
    head = {"members": members, "experiments": experiments, "counted_until": results.time}
    old = arrays["placements_visits"].view(_VISIT)
    visits = np.zeros(len(old), VISIT)
    for name in _VISIT.names or ():
        visits[name] = old[name]
    # Version 2 counted no lists or orders. A visit with purchases is taken for one order.
    visits["orders"] = np.where(visits["session"] == 0, visits["buyers"], visits["purchases"] > 0)
    for experiment in msgspec.convert(experiments, list[Experiment]):
        listing = [number for number, arm in enumerate(experiment.arms) if arm.has_list]
        listed = (visits["experiment"] == experiment.id) & np.isin(visits["arm"], listing)
        visits["lists"][listed] = visits["requests"][listed]
    arrays["placements_head"] = np.frombuffer(msgspec.json.encode(head), np.uint8)
    return Placements.from_arrays(arrays | {"placements_visits": visits})


def older_figures(folder: Path, log: Log, until: Cursor) -> Placements | None:
    """The placements as they were saved apart from the model, and counted on to a cursor."""
    contents = [log.shared_results()]
    with suppress(FileNotFoundError):
        contents.append((folder / RESULTS).read_bytes())
    if not any(contents):
        return None
    results = max(map(_decoded, filter(None, contents)), key=lambda results: results.time)
    placements, is_sound = _placements(results), log.holds(results.cursor)
    for page in log.pages(results.cursor if is_sound else START, until):
        placements.apply(each for each in page.records if is_sound or each.time > results.time)
    return placements


def copy_older_figures(folder: Path, log: Log | None, target: Path) -> None:
    """For a backup, whose log is not the one that they were shared in."""
    shared = b"" if log is None else log.shared_results()
    with suppress(FileNotFoundError):
        (target / RESULTS).write_bytes(shared or (folder / RESULTS).read_bytes())


def remove_older_figures(folder: Path, log: Log | None) -> None:
    """Once a snapshot holds them."""
    for name in (RESULTS, "results.lock"):
        (folder / name).unlink(missing_ok=True)
    if log is not None and log.shared_results():
        log.drop_shared_results()
