"""The event log in a SQLite file, which the processes of one machine can share."""

import os
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from nextclick.data.events import Event
from nextclick.errors import InputError
from nextclick.storage.log import (
    RECORDS_PER_PAGE,
    START,
    Appended,
    Cursor,
    DivergedError,
    Log,
    Page,
)
from nextclick.storage.model_files import VERSION, lock_file
from nextclick.storage.records import (
    CatalogueChange,
    Erasure,
    Record,
    UnavailableError,
    decode,
    encode,
)
from nextclick.threads import before_waiting

FILE = "clicks.sqlite"
FILES = FILE, f"{FILE}-wal", f"{FILE}-shm"
_WAIT_SECONDS = 5.0
_QUICK_RECORDS = 512
_SLOW_KINDS = {Erasure, CatalogueChange}

_UPGRADES = {
    0: [
        "CREATE TABLE events (position INTEGER PRIMARY KEY, session INTEGER, click_id TEXT,"
        " event BLOB NOT NULL, visitor INTEGER)",
        "CREATE UNIQUE INDEX by_session ON events (session, click_id) WHERE session IS NOT NULL",
    ],
    1: ["ALTER TABLE events ADD COLUMN visitor INTEGER"],
}
_HISTORIES = {
    0: "SELECT '', 0 WHERE 0",
    1: "SELECT identity, coalesce((SELECT seq FROM sqlite_sequence), 0) FROM log",
    2: "SELECT name, last FROM histories ORDER BY number",
}
_PRESENT = "SELECT name, last FROM histories ORDER BY number DESC LIMIT 1"
_ADD_HISTORY = "INSERT OR REPLACE INTO histories (name, last) VALUES (?, ?)"
_INSERT = (
    "INSERT OR IGNORE INTO events (position, session, click_id, event, visitor)"
    " VALUES (?, ?, ?, ?, ?)"
)
_SETTINGS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "secure_delete = ON",
    "cache_size = -65536",
    "wal_autocheckpoint = 8000",
    "journal_size_limit = 67108864",
)


def _row(position: int, record: Record) -> tuple[Any, ...]:
    if isinstance(record, Event):
        return position, record.session, record.id, encode(record), record.visitor or None
    return position, None, None, encode(record), None


def _inode(path: str) -> int:
    try:
        return os.stat(path).st_ino  # noqa: PTH116 (this runs at every commit)
    except FileNotFoundError:
        return 0


class SqliteLog(Log):
    """Opening it to `write` makes or upgrades the file. The first write begins a history."""

    name, is_remote = "SQLite", False

    def __init__(self, folder: Path, write: bool = False) -> None:
        self._folder, self._write = folder, write
        self._paths = [str(folder.absolute() / name) for name in FILES]
        self._open()

    def _open(self) -> None:
        path, mode = Path(self._paths[0]), "mode=rw"
        if self._write:
            with suppress(FileExistsError):
                path.touch(0o600, exist_ok=False)
        elif not os.access(self._folder, os.W_OK):
            mode = "mode=ro" if _inode(self._paths[1]) else "immutable=1"
        with self._failures():
            address = f"{path.as_uri()}?{mode}"
            connect = partial(sqlite3.connect, address, uri=True, check_same_thread=False)
            self._db = connect(timeout=0, isolation_level=None)
            self._probe = connect(timeout=0)  # for `is_at`, which must not wait for a commit
            self._version = self._execute("PRAGMA user_version").fetchone()[0]
            if self._version > VERSION:
                raise InputError(f"{path} is from a newer nextclick; upgrade nextclick")
            if self._write:
                self._set_up()
        self._inodes = list(map(_inode, self._paths[:2]))
        self._has_begun, self._has_traces = False, self._write

    def _set_up(self) -> None:
        # Each click rewrites a page of the index, so pages are small.
        for setting in ("page_size = 1024", "journal_mode = WAL", *_SETTINGS):
            self._execute(f"PRAGMA {setting}").fetchall()
        if self._version == VERSION:
            return
        self._execute("BEGIN IMMEDIATE")
        if (version := self._execute("PRAGMA user_version").fetchone()[0]) < VERSION:
            histories = self._db.execute(_HISTORIES[version]).fetchall()
            for statement in (
                *_UPGRADES[version],
                "DROP TABLE IF EXISTS log",
                "CREATE INDEX by_visitor ON events (visitor) WHERE visitor IS NOT NULL",
                "CREATE TABLE histories"
                " (number INTEGER PRIMARY KEY, name TEXT UNIQUE, last INTEGER NOT NULL)",
                f"PRAGMA user_version = {VERSION}",
            ):
                self._db.execute(statement)
            self._db.executemany(_ADD_HISTORY, histories or [(secrets.token_hex(8), 0)])
        self._db.commit()
        self._version = VERSION

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            with suppress(sqlite3.Error, AttributeError):
                self._db.rollback()
            if isinstance(error, sqlite3.OperationalError) and "no such" not in str(error):
                raise UnavailableError(f"{FILE} cannot be used: {error}") from None
            if isinstance(error, sqlite3.Error | msgspec.DecodeError | UnicodeError):
                raise UnavailableError(
                    f"{FILE} is damaged ({type(error).__name__}); run `nextclick restore`, or move "
                    f"{FILE}* away and serve, which logs again what the last snapshot holds"
                ) from None
            raise

    def _execute(self, statement: str) -> sqlite3.Cursor:
        """SQLite's own waiting sleeps too long between tries for workers that take turns."""
        for tries in count():
            try:
                return self._db.execute(statement)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
                before_waiting()
                if tries == 0:
                    deadline = time.monotonic() + _WAIT_SECONDS
                elif time.monotonic() > deadline:
                    raise
                time.sleep(min(1e-4 * (1 + tries // 20), 0.005))
        raise AssertionError

    def _check_place(self) -> None:
        if list(map(_inode, self._paths[:2])) != self._inodes and self._write:
            raise DivergedError(f"{FILE} was removed or replaced")

    def histories(self) -> dict[str, int]:
        with self._failures():
            self._check_place()
            return dict(self._execute(_HISTORIES[self._version]).fetchall())

    def _end(self, after: Cursor) -> Cursor:
        present = self._execute(_PRESENT if self._version == VERSION else _HISTORIES[self._version])
        end = Cursor(*(present.fetchall() or [START])[0])
        if end != after and not self.holds(after):
            raise DivergedError
        return end

    def read(self, after: Cursor) -> Page:
        query = "SELECT position, event FROM events WHERE position > ? ORDER BY position LIMIT ?"
        with self._failures():
            self._check_place()
            self._db.execute("BEGIN")
            end, rows = self._end(after), []
            if end.position > after.position:
                rows = self._db.execute(query, (after.position, RECORDS_PER_PAGE)).fetchall()
            self._db.rollback()
            is_last = len(rows) < RECORDS_PER_PAGE
            end = end if is_last else Cursor(end.history, rows[-1][0])
            return Page([decode(row[1]) for row in rows], [row[0] for row in rows], end, is_last)

    def is_at(self, cursor: Cursor) -> bool:
        with suppress(sqlite3.Error, AttributeError):
            return bool(self._probe.execute(_PRESENT).fetchall() == [cursor])
        return False

    def _put(self, positions: Sequence[int], records: Sequence[Record], erases: bool) -> list[bool]:
        """Returns whether each record was new."""
        if erases and len(records) > 1:
            return [self._put([p], [r], erases)[0] for p, r in zip(positions, records, strict=True)]
        if erases and isinstance(erasure := records[0], Erasure):
            keys = [(key,) for key in erasure.session_keys]
            self._db.executemany("DELETE FROM events WHERE session = ?", keys)
            self._has_traces = True
        if self._db.executemany(_INSERT, map(_row, positions, records)).rowcount == len(records):
            return [True] * len(records)
        found = self._db.execute("SELECT position FROM events WHERE position >= ?", positions[:1])
        taken = {position for (position,) in found}
        return [position in taken for position in positions]

    def _erase_visitors(self, records: Sequence[Record], last: int) -> tuple[list[bool], int]:
        """Log records, and with a visitor's erasure, one for each session that it did not name."""
        query, fresh = "SELECT DISTINCT session FROM events WHERE visitor = ?", []
        for record in records:
            fresh += self._put([last := last + 1], [record], True)
            if isinstance(record, Erasure) and record.by_visitor:
                for (session,) in self._db.execute(query, (record.key,)).fetchall():
                    self._put([last := last + 1], [Erasure(session, record.time)], True)
        return fresh, last

    def prepare(self, records: Sequence[Record], after: Cursor) -> Callable[[], Appended]:
        slow = _SLOW_KINDS.intersection(map(type, records))
        if slow or len(records) > _QUICK_RECORDS:
            before_waiting()
        with self._failures():  # inserts only reach memory; it is the commit that waits
            self._execute("BEGIN IMMEDIATE")
            history, before = self._end(after)
            history, last = history if self._has_begun else secrets.token_hex(8), before
            if Erasure in slow:
                fresh, last = self._erase_visitors(records, last)
            else:
                last += len(records)
                fresh = self._put(range(before + 1, last + 1), records, False)
            update = "UPDATE histories SET last = ?2 WHERE name = ?1"
            self._db.execute(update if self._has_begun else _ADD_HISTORY, (history, last))

        def commit() -> Appended:
            with self._failures():
                self._db.commit()
            self._check_place()
            self._has_begun = True
            if Erasure in slow:
                self.tidy()
            return Appended(fresh, Cursor(history, last), last == after.position + len(records))

        return commit

    def insert(self, page: Page, histories: dict[str, int]) -> None:
        with self._failures():
            self._execute("BEGIN IMMEDIATE")
            if page.records:
                self._put(page.positions, page.records, Erasure in map(type, page.records))
            if histories:
                own = secrets.token_hex(8), page.end.position
                self._db.executemany(_ADD_HISTORY, [*histories.items(), own])
            self._db.commit()

    def delete(self, entries: Sequence[tuple[int, Record]]) -> None:
        with self._failures():
            self._execute("BEGIN IMMEDIATE")
            positions = [entry[:1] for entry in entries]
            self._db.executemany("DELETE FROM events WHERE position = ?", positions)
            self._db.commit()
        self._has_traces = True
        time.sleep(0.002)  # the service's turn to write

    def tidy(self) -> None:
        """Deleted rows live on in the write-ahead file until no reader keeps it from emptying."""
        if self._has_traces:
            with suppress(sqlite3.Error):
                ((is_busy, *_),) = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
                self._has_traces = bool(is_busy)

    def lock(self) -> AbstractContextManager[object]:
        return lock_file(self._folder / "log.lock")

    def mend(self, held: Cursor) -> None:
        file, journal = map(_inode, self._paths[:2])
        if [file, journal] != self._inodes and self._write:
            if journal == self._inodes[1]:  # it belongs to the file that has gone
                for path in self._paths[1:]:
                    Path(path).unlink(missing_ok=True)
            del self._probe  # it closes once the event loop has done with it
            self._db.close()
            self._open()
        self._has_begun = False

    def size(self) -> tuple[int, int]:
        with self._failures():
            pages, free, size = (
                self._execute(f"PRAGMA {name}").fetchall()[0][0]
                for name in ("page_count", "freelist_count", "page_size")
            )
        return (pages - free) * size, 0

    def close(self) -> None:
        self._probe.close()
        self._db.close()
