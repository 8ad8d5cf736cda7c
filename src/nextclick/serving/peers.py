"""What the workers of one service share: a private folder, and their figures in it."""

import asyncio
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from nextclick.data.timestamps import wall_clock
from nextclick.folder.scratch import locked_folder
from nextclick.serving.metrics import Metrics, merged
from nextclick.serving.sessions import PRIVATE_MEMORY, OpenSessions

_PUBLISH_SECONDS = 0.5


def scratch_folder() -> AbstractContextManager[Path]:
    return locked_folder(Path(tempfile.gettempdir()))


@contextmanager
def shared_file(content: bytes) -> Iterator[int]:
    """A descriptor for workers to map. The file has no name, so nothing outlives them."""
    with tempfile.TemporaryFile() as file:
        file.write(content)  # a hole in a mapped file may find the disk full
        file.flush()
        yield file.fileno()


class Peers(NamedTuple):
    folder: Path
    number: int = 0  # of this worker
    workers: int = 1
    last_lists: int = PRIVATE_MEMORY  # the descriptor of their `LastLists`
    addresses: int = PRIVATE_MEMORY  # and of their `SharedAddresses`


class SharedMetrics:
    """Each worker publishes its counts in a file, and its successor counts on from there.

    Totals come from the files alone, so they never fall, whichever worker is asked.
    """

    def __init__(self, peers: Peers, open_sessions: OpenSessions) -> None:
        self.open_sessions = open_sessions
        self._files = [peers.folder / f"metrics-{number}" for number in range(peers.workers)]
        self._own_file, self._is_alone = self._files[peers.number], peers.workers == 1
        self.own = _read(self._own_file)
        self._earlier_cpu_seconds = self.own.cpu_seconds

    def _measure(self) -> None:
        self.open_sessions.close_idle(wall_clock(), 50_000)
        self.own.open_sessions = len(self.open_sessions)
        self.own.cpu_seconds = self._earlier_cpu_seconds + time.process_time()

    def _publish(self) -> None:
        self._measure()
        pending = self._own_file.with_suffix(".pending")
        with suppress(OSError):  # on a full disk, the last figures stand
            pending.write_bytes(msgspec.msgpack.encode(self.own))
            pending.replace(self._own_file)

    async def keep_publishing(self) -> None:
        while not self._is_alone:
            self._publish()
            await asyncio.sleep(_PUBLISH_SECONDS)

    def total(self) -> Metrics:
        if self._is_alone:
            self._measure()
            return self.own
        self._publish()
        return merged(map(_read, self._files))


def _read(file: Path) -> Metrics:
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=Metrics)
    except FileNotFoundError:  # that worker has yet to start
        return Metrics()
