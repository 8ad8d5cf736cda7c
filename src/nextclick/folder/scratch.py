"""The hidden folders in which a backup or a restore works. They hold ids, so none may stay."""

import fcntl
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
def scratch_folder(place: Path, served: Path) -> Iterator[Path]:
    """For the main thread: an empty folder, within a hidden one in `place` that goes at the end.

    The served folder has a link to it meanwhile, by which `remove_leftovers` finds it after a kill.
    """
    remove_leftovers(served)
    remove_leftovers(place)
    with (
        _unwinding_at_sigterm(),
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=place.absolute()) as name,
        Path(name, _LOCK).open("w") as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        work, link = Path(name, _WORK), served / f"{Path(name).name}.link"
        work.mkdir()
        try:
            with suppress(OSError):  # a read-only folder can be backed up
                link.symlink_to(name)
            yield work
        finally:
            _remove(link, Path(name))


def _remove(link: Path, scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    if not scratch.exists():
        with suppress(OSError):
            link.unlink()


def remove_leftovers(folder: Path) -> None:
    """Remove what a killed backup or restore of this folder left. One that is running is spared."""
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
                with (scratch / _LOCK).open("a") as lock:
                    if try_lock(lock, fcntl.LOCK_EX):
                        _remove(path, scratch)
