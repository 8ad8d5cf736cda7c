"""Which store holds a folder's log."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec

from nextclick.errors import InputError
from nextclick.index.retention import Retention
from nextclick.progress import notes
from nextclick.storage import sqlite
from nextclick.storage.log import Log
from nextclick.storage.model_files import lock_file, manifest_of, replacing
from nextclick.storage.records import UnavailableError
from nextclick.storage.store import Store

REDIS_NOTE = "redis.txt"  # marks a folder that is served on Redis
BASE_LOCK = "base.lock"  # a sync is worked out against the catalogue, so no refit may come between
_RETENTION = "retention.json"
STOPPED = "Its log is in Redis. The last snapshot was saved when the service stopped.\n"
RUNNING = "Its log is in Redis, which may hold more than the last snapshot.\n"


def has_sqlite(folder: Path) -> bool:
    return (folder / sqlite.FILE).is_file()


def remove_sqlite(folder: Path) -> None:
    for name in sqlite.FILES:
        (folder / name).unlink(missing_ok=True)


def is_served(folder: Path) -> bool:
    """Whether it is, or ever was."""
    if has_sqlite(folder) or (folder / REDIS_NOTE).is_file():
        return True
    return bool((manifest := manifest_of(folder)) and manifest.log)


def note_retention(folder: Path, retention: Retention) -> None:
    """Tell later refits what a service drops."""
    if retention == Retention():
        (folder / _RETENTION).unlink(missing_ok=True)
        return
    with lock_file(folder / BASE_LOCK), replacing(folder / _RETENTION) as pending:
        pending.write_bytes(msgspec.json.encode(retention))


def service_retention(folder: Path) -> Retention:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode((folder / _RETENTION).read_bytes(), type=Retention)
    return Retention()


def redis_may_hold_more(folder: Path) -> bool:
    with suppress(FileNotFoundError):
        return (folder / REDIS_NOTE).read_text() != STOPPED
    return False


def try_lock(file: IO[str], mode: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, mode | fcntl.LOCK_NB)
        return True
    return False


def claim(folder: Path, is_shared: bool) -> IO[str]:
    """Keep other servers out until the file is closed. Replicas may share a folder."""
    lock = (folder / "server.lock").open("w")
    for _ in range(20):  # the workers of a server that was killed take a moment to end
        if try_lock(lock, fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX):
            return lock
        time.sleep(0.1)
    lock.close()
    raise InputError(f"another server is using {folder}")


@contextmanager
def log_of(folder: Path, store: Store, write: bool = False) -> Iterator[Log | None]:
    """For a command or a library call. None if the folder has no log, or it is out of reach."""
    if store.address and has_sqlite(folder):
        raise InputError(
            f"the log of {folder} is in its {sqlite.FILE}, so leave out --store; "
            "`nextclick serve` with --store moves it to Redis"
        )
    if not (store.address or has_sqlite(folder)):
        if is_served(folder):
            notes.warning(
                "Only the last snapshot of %s is read, as its log is not in it. For a folder that "
                "is served on Redis, give --store.",
                folder,
            )
        yield None
        return
    try:
        with store.open(folder, write) as log:
            yield log
    except UnavailableError as error:
        raise InputError(str(error)) from None
