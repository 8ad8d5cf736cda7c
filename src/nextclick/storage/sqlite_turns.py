"""How the processes that share a SQLite log wait for each other."""

import fcntl
import sqlite3
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import IO, Any, TypeVar

from nextclick.storage.records import UnavailableError
from nextclick.threads import before_waiting

Value = TypeVar("Value")

_WAIT_SECONDS = 5.0


def when_free(step: Callable[..., Value], *arguments: Any) -> Value:
    """Try a step again while another process is in its way.

    SQLite's own waiting sleeps too long between tries for workers that take turns.
    """
    deadline = time.monotonic() + _WAIT_SECONDS
    for tries in count():
        try:
            return step(*arguments)
        except BlockingIOError:
            pass
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
        before_waiting()
        if time.monotonic() > deadline:
            break
        time.sleep(min(1e-4 * (1 + tries // 20), 0.005))
    raise sqlite3.OperationalError("database is locked")


class Turn:
    """The sole right to commit or to checkpoint.

    SQLite lets a checkpoint begin while another connection commits. From 3.7.0 to 3.51.2 that can
    lose the commit: see "The WAL-Reset Bug" at https://sqlite.org/wal.html.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder.absolute() / "write.lock"
        self._file: IO[str] | None = None  # a process that only reads never makes it

    def take(self) -> None:
        if self._file is None:
            try:
                self._file = self._path.open("w")
            except OSError as error:
                raise UnavailableError(
                    f"{self._path.name} cannot be used: {error.strerror}"
                ) from None
        when_free(fcntl.flock, self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def end(self) -> None:
        if self._file is not None:
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None
