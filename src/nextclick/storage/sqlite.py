"""The event log in a SQLite file, which the processes of one machine can share."""

import os
import secrets
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from nextclick.data.events import Event
from nextclick.storage import migration
from nextclick.storage.log import (
    RECORDS_PER_PAGE,
    START,
    Appended,
    Cursor,
    DivergedError,
    Log,
    Page,
)
from nextclick.storage.model_files import lock_file
from nextclick.storage.records import (
    BulkChange,
    Erasure,
    Impression,
    Record,
    UnavailableError,
    decode,
    encode,
)
from nextclick.storage.sqlite_turns import Turn, when_free
from nextclick.threads import before_waiting

FILE = "clicks.sqlite"
FILES = FILE, f"{FILE}-wal", f"{FILE}-shm"
_QUICK_RECORDS = 512
_SLOW_KINDS = {Erasure, BulkChange}

_HISTORIES = "SELECT name, last FROM histories ORDER BY number"
_PRESENT = f"{_HISTORIES} DESC LIMIT 1"
_ADD_HISTORY = "INSERT OR REPLACE INTO histories (name, last) VALUES (?, ?)"
_OF_SESSIONS_AND_VISITORS = """
    SELECT position, event FROM events WHERE session IN (
        SELECT value FROM json_each(?)
        UNION SELECT session FROM events WHERE visitor IN (SELECT value FROM json_each(?))
    )"""
_INSERT = "INSERT OR IGNORE INTO events (position, session, click_id, event, visitor) VALUES "
_ROW = "(?, ?, ?, ?, ?)"
_ROWS_PER_INSERT = 64  # each number of rows is a statement, and a connection keeps 128 compiled
_SETTINGS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "secure_delete = ON",
    "cache_size = -65536",
    "wal_autocheckpoint = 8000",
    "journal_size_limit = 67108864",
)


def _row(position: int, record: Record) -> tuple[Any, ...]:
    if type(record) is Impression:
        return position, record.session or None, None, encode(record), record.visitor or None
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
        self._turn = Turn(self._folder)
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
            version = when_free(migration.sqlite_version, self._db, str(path))
            if self._write:
                self._set_up(version)
            else:
                when_free(migration.view_as_present, self._db, version)
        self._inodes = list(map(_inode, self._paths[:2]))
        self._has_begun, self._has_traces = False, self._write

    def _set_up(self, version: int) -> None:
        # Each click rewrites a page of the index, so pages are small.
        for setting in ("page_size = 1024", "journal_mode = WAL", *_SETTINGS):
            self._execute(f"PRAGMA {setting}").fetchall()
        if migration.is_older_sqlite(version):
            with self._transaction():  # another process may have upgraded it meanwhile
                migration.upgrade_sqlite(self._db, migration.sqlite_version(self._db, FILE))

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            with suppress(sqlite3.Error, AttributeError):
                self._db.rollback()
            self._turn.end()
            if isinstance(error, sqlite3.OperationalError) and "no such" not in str(error):
                raise UnavailableError(f"{FILE} cannot be used: {error}") from None
            if isinstance(error, sqlite3.Error | msgspec.DecodeError | UnicodeError):
                raise UnavailableError(
                    f"{FILE} is damaged ({type(error).__name__}); run `nextclick restore`, or move "
                    f"{FILE}* away and serve, which logs again what the last snapshot holds"
                ) from None
            raise

    def _execute(self, statement: str) -> sqlite3.Cursor:
        return when_free(self._db.execute, statement)

    def _begin(self) -> None:
        self._turn.take()
        self._execute("BEGIN IMMEDIATE")

    def _commit(self) -> None:
        self._db.commit()  # which may checkpoint, so the turn must outlast it
        self._turn.end()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._failures():
            self._begin()
            yield
            self._commit()

    def _check_place(self) -> None:
        if list(map(_inode, self._paths[:2])) != self._inodes and self._write:
            raise DivergedError(f"{FILE} was removed or replaced")

    def histories(self) -> dict[str, int]:
        with self._failures():
            self._check_place()
            return dict(self._execute(_HISTORIES).fetchall())

    def _end(self, after: Cursor) -> Cursor:
        end = Cursor(*(self._execute(_PRESENT).fetchall() or [START])[0])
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

    def records_of(self, sessions: Collection[int], visitors: Collection[int]) -> dict[int, Record]:
        keys = [msgspec.json.encode(list(each)).decode() for each in (sessions, visitors)]
        with self._failures():
            rows = when_free(self._db.execute, _OF_SESSIONS_AND_VISITORS, keys).fetchall()
            return {position: decode(text) for position, text in rows}

    def is_at(self, cursor: Cursor) -> bool:
        with suppress(sqlite3.Error, AttributeError):
            return bool(self._probe.execute(_PRESENT).fetchall() == [cursor])
        return False

    def _insert_rows(self, rows: list[tuple[Any, ...]]) -> int:
        """Returns how many were new. A statement for each row would take half as long again."""
        count = 0
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            part = rows[start : start + _ROWS_PER_INSERT]
            statement = _INSERT + ", ".join([_ROW] * len(part))
            count += self._db.execute(statement, list(chain.from_iterable(part))).rowcount
        return count

    def _put(self, positions: Sequence[int], records: Sequence[Record], erases: bool) -> list[bool]:
        """Returns whether each record was new."""
        if erases and len(records) > 1:
            return [self._put([p], [r], erases)[0] for p, r in zip(positions, records, strict=True)]
        if erases and isinstance(erasure := records[0], Erasure):
            keys = [(key,) for key in erasure.session_keys]
            self._db.executemany("DELETE FROM events WHERE session = ?", keys)
            self._has_traces = True
        if self._insert_rows(list(map(_row, positions, records))) == len(records):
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
            self._begin()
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
                self._commit()
            self._check_place()
            self._has_begun = True
            if Erasure in slow:
                self.tidy()
            return Appended(fresh, Cursor(history, last), last == after.position + len(records))

        return commit

    def insert(self, page: Page, histories: dict[str, int]) -> None:
        with self._transaction():
            if page.records:
                self._put(page.positions, page.records, Erasure in map(type, page.records))
            if histories:
                own = secrets.token_hex(8), page.end.position
                self._db.executemany(_ADD_HISTORY, [*histories.items(), own])

    def delete(self, entries: Sequence[tuple[int, Record]]) -> None:
        with self._transaction():
            positions = [entry[:1] for entry in entries]
            self._db.executemany("DELETE FROM events WHERE position = ?", positions)
        self._has_traces = True
        time.sleep(0.002)  # the service's turn to write

    def tidy(self) -> None:
        """Deleted rows live on in the write-ahead file until no reader keeps it from emptying."""
        if self._has_traces:
            with suppress(UnavailableError), self._failures():
                self._turn.take()
                ((is_busy, *_),) = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
                self._has_traces = bool(is_busy)
                self._turn.end()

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
            self._turn.close()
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
        self._turn.close()
