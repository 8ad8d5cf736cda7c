"""The hidden folders of a backup, a restore or a service. Some hold ids, so none may stay."""

import fcntl
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nextclick.folder.stores import try_lock

_PREFIX = ".nextclick-scratch-"
_LOCK, _WORK = "scratch.lock", "folder"


@contextmanager
def _unwinding_at_sigterm() -> Iterator[None]:
    earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


@contextmanager
def locked_folder(place: Path) -> Iterator[Path]:
    """An empty folder, within a hidden one in `place` that goes at the end.

    If this process is killed, the next such folder in `place` takes the hidden one away.
    """
    remove_leftovers(place)
    with (
        tempfile.TemporaryDirectory(
            prefix=_PREFIX, dir=place.absolute(), ignore_cleanup_errors=True
        ) as name,
        Path(name, _LOCK).open("w") as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        work = Path(name, _WORK)
        work.mkdir()
        yield work


@contextmanager
def scratch_folder(place: Path, served: Path) -> Iterator[Path]:
    """A `locked_folder` for a copy of the served one, and for the main thread.

    The served folder has a link to it meanwhile, by which `remove_leftovers` finds it after a kill.
    """
    remove_leftovers(served)
    with _unwinding_at_sigterm(), locked_folder(place) as work:
        link = served / f"{work.parent.name}.link"
        try:
            with suppress(OSError):  # a read-only folder can be backed up
                link.symlink_to(work.parent)
            yield work
        finally:
            _remove(link, work.parent)


def _open_no_link(path: str, flags: int) -> int:
    """Anyone may have made a folder in /tmp."""
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def _remove(link: Path, scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    if not scratch.exists():
        with suppress(OSError):
            link.unlink()


def remove_leftovers(folder: Path) -> None:
    """Remove what killed processes left in this folder. Those that are running are spared."""
    for path in folder.glob(f"{_PREFIX}*"):
        scratch = path.resolve()
        if not scratch.name.startswith(_PREFIX):
            continue
        with suppress(OSError):
            if not scratch.exists():
                path.unlink()
            elif any(
                inner.name != _LOCK for inner in scratch.iterdir()
            ):  # or it is just being made
                with open(scratch / _LOCK, "a", opener=_open_no_link) as lock:
                    if try_lock(lock, fcntl.LOCK_EX):
                        _remove(path, scratch)
