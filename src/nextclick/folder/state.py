"""A folder's model, and how far into the log it has got."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from nextclick.data.events import Event
from nextclick.data.units import HOUR
from nextclick.errors import DamagedError, InputError
from nextclick.folder.items import change_for
from nextclick.folder.pairing import LoggedRows
from nextclick.jit import Array
from nextclick.progress import notes
from nextclick.runtime import storing
from nextclick.runtime.writer import Writer
from nextclick.storage.log import START, Cursor, Log
from nextclick.storage.model_files import Base, Manifest
from nextclick.storage.records import (
    CatalogueChange,
    Erasure,
    ItemChange,
    PlacementChange,
    Record,
    encode,
)
from nextclick.threads import before_waiting

PAUSE = 6 * HOUR  # a session's events before a pause this long are history, not this visit
RECENT_RECORDS = 50_000
_BYTES_PER_RECORD = 200

Statement = ItemChange | CatalogueChange | PlacementChange | Erasure


def subject(statement: Statement) -> tuple[Any, ...]:
    """A statement makes an earlier one on the same subject needless."""
    if isinstance(statement, ItemChange):
        return "item", str(statement.item_id), *sorted(statement.attributes)
    if isinstance(statement, PlacementChange):
        return "placement", statement.name
    if isinstance(statement, Erasure):
        return "erasure", statement.key, statement.by_visitor, statement.time
    return "sync", statement.time


def latest(records: Iterable[Record]) -> list[Statement]:
    """The statements that still hold, oldest first."""
    found: dict[tuple[Any, ...], Statement] = {}
    for record in records:
        if not isinstance(record, Statement):
            continue
        if record.time >= found.get(key := subject(record), record).time:
            found.pop(key, None)
            found[key] = record
    return sorted(found.values(), key=lambda statement: statement.time)


class Recent:
    """The last records that were applied, as they came, in case the store loses them."""

    def __init__(self) -> None:
        self.batches: deque[tuple[Cursor, Sequence[Record]]] = deque()  # each with its start
        self._sizes, self._size = deque[int](), 0

    def add(self, start: Cursor, records: Sequence[Record]) -> None:
        if not records:
            return
        bulk = sum(len(r.change) for r in records if type(r) is CatalogueChange)
        self.batches.append((start, records))
        self._sizes.append(size := len(records) + bulk // _BYTES_PER_RECORD)
        self._size += size
        while self._size - self._sizes[0] >= RECENT_RECORDS:
            self._size -= self._sizes.popleft()
            self.batches.popleft()


class State:
    """One thread at a time may apply records, while others query the writer's model."""

    def __init__(self, writer: Writer, base: Base) -> None:
        self.writer, self.base, self.cursor, self.stamp = writer, base, START, ""
        self.logged_rows, self.recent = LoggedRows.of(base.until, np.empty(0, np.int64)), Recent()
        self.has_unsaved_erasure = False
        self.unsaved = 0  # records that the folder's snapshot lacks
        self.is_urgent = False  # whether the next snapshot should start at once
        self.untrained = 0  # events since the ranker was trained
        self._saved_statements = np.frombuffer(b"[]", np.uint8)
        self._statements: list[Statement] = []

    @classmethod
    def from_folder(cls, manifest: Manifest, arrays: Mapping[str, Array]) -> Self:
        writer = storing.from_manifest(manifest, arrays)
        self = cls(
            writer, manifest.base or msgspec.structs.replace(storing.base_of(writer), fitted_at=0)
        )
        self.cursor, self.stamp = Cursor(manifest.log, manifest.position), manifest.stamp
        self.untrained = manifest.position - manifest.trained_at
        if arrays.keys() >= {"statements", "marks", "delays"}:
            self._saved_statements = arrays["statements"]
            self.logged_rows = LoggedRows(self.base.until, arrays["marks"], arrays["delays"])
        return self

    def save(self, folder: Path, **placing: Any) -> None:
        """`placing` is as for `write_folder`."""
        statements = self.statements()
        erasures = sum(isinstance(statement, Erasure) for statement in statements)
        text, (marks, delays) = encode(statements), self.logged_rows.arrays()
        arrays = {"statements": np.frombuffer(text, np.uint8), "marks": marks, "delays": delays}
        history, position = self.cursor
        facts = {"log": history, "position": position, "trained_at": position - self.untrained}
        storing.save(
            self.writer, folder, arrays, base=self.base, erasures=erasures, **facts, **placing
        )

    def statements(self) -> list[Statement]:
        """Every erasure, the changes that still hold, and the time of every sync."""
        try:
            saved = msgspec.json.decode(self._saved_statements.data, type=list[Statement])
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"the model's record of erasures is damaged: {error}") from None
        return latest(saved + self._statements)

    def erasures(self) -> list[Erasure]:
        return [statement for statement in self.statements() if isinstance(statement, Erasure)]

    def note(self, statement: Statement) -> None:
        """Remember a statement that the model already reflects."""
        is_sync = isinstance(statement, CatalogueChange)
        self._statements.append(CatalogueChange(b"", statement.time) if is_sync else statement)

    def apply(self, records: Sequence[Record], end: Cursor) -> dict[int, int]:
        """Take in the log up to `end`. Returns the clicks that were erased, by erased key."""
        erased: dict[int, int] = {}
        if any(isinstance(record, Statement) for record in records):
            before_waiting()
        for is_statement, run in groupby(records, lambda record: isinstance(record, Statement)):
            same: list[Any] = list(run)
            if not is_statement:
                self._learn([record for record in same if isinstance(record, Event)])
                continue
            for statement in same:
                if isinstance(statement, Erasure):
                    visitors = [statement.key] * statement.by_visitor
                    clicks = self.writer.forget(statement.session_keys, visitors)
                    erased[statement.key] = erased.get(statement.key, 0) + clicks
                    self.is_urgent = self.has_unsaved_erasure = True
                elif not isinstance(statement, PlacementChange):
                    self._change(statement)
                self.note(statement)
        self.recent.add(self.cursor, records)
        self.cursor, self.unsaved = end, self.unsaved + len(records)
        return erased

    def _learn(self, events: list[Event]) -> None:
        rows, replaced_until = self.logged_rows, self.base.replaced_until
        events = [event for event in events if event.time > replaced_until]
        if any(map(rows.may_hold, events)):
            before_waiting()
            with self.writer.lock:
                index = self.writer.index
                events = [e for e in events if not rows.may_hold(e) or rows.is_new(e, index)]
        if events:
            self.writer.learn_each(events, PAUSE)
            self.untrained += len(events)

    def _change(self, change: ItemChange | CatalogueChange) -> None:
        try:
            if isinstance(change, ItemChange) and change.time >= self.base.table_time:
                self.writer.set_item(change.item_id, change.attributes)
            else:
                self.writer.change_items(change_for(change, self.base, self.writer.catalogue))
        except (InputError, DamagedError) as error:  # one record must never stop a restart
            notes.error("An item change was passed over (%s).", type(error).__name__)

    def catch_up(self, log: Log) -> None:
        for page in log.pages(self.cursor):
            self.apply(page.records, page.end)
