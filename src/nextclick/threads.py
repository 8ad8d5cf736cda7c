"""Spreading work over threads, and keeping readers apart from a writer."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from nextclick.errors import whole_number

Value = TypeVar("Value")


class BusyError(Exception):
    """The call was told not to wait, and it would have. It has changed nothing."""


_may_wait = ContextVar("may_wait", default=True)
may_wait = _may_wait.get  # for a step whose length is itself costly to foresee


def without_waiting(work: Callable[[], Value]) -> Value:
    """Call `work` so that it raises BusyError, rather than wait for a lock or begin slow work."""
    token = _may_wait.set(False)
    try:
        return work()
    finally:
        _may_wait.reset(token)


def before_waiting() -> None:
    """Mark a step that may take long. Nothing may have been changed before it."""
    if not _may_wait.get():
        raise BusyError


def acquire(lock: "threading.Lock | threading.RLock") -> None:
    """Take a lock, which counts as waiting only if another thread holds it."""
    if not lock.acquire(False):
        before_waiting()
        lock.acquire()


class ReadWriteLock:
    """Many readers or one writer. New readers queue behind a writer, so they cannot starve it."""

    def __init__(self) -> None:
        self._gate = threading.Lock()
        self._readers: list[None] = []
        self.release_read, self.release_write = self._readers.pop, self._gate.release

    def acquire_read(self) -> None:
        self._readers.append(None)  # first, so that a writer who comes after the test will wait
        if self._gate.locked():
            self._readers.pop()
            acquire(self._gate)
            self._readers.append(None)
            self._gate.release()

    def acquire_write(self) -> None:
        """Whoever has begun to write cannot give up, so the rest of their call may wait."""
        acquire(self._gate)
        try:
            while self._readers:  # polling here keeps a reader's release down to one list operation
                before_waiting()
                time.sleep(2e-5)
        except BaseException:
            self._gate.release()
            raise
        if not _may_wait.get():
            _may_wait.set(True)


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return whole_number("threads", threads, 1, 1024)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def in_background(values: Iterator[Value], threads: int) -> Iterator[Iterator[Value]]:
    """The same values, none of which may be None. With a thread to spare, each is made early."""
    if threads == 1:
        yield values
        return
    with ThreadPoolExecutor(1) as pool:

        def ahead(coming: Future[Value | None]) -> Iterator[Value]:
            while (value := coming.result()) is not None:
                coming = pool.submit(next, values, None)
                yield value

        yield ahead(pool.submit(next, values, None))


def in_parts(
    rows: int, threads: int | None, work: Callable[[slice], None], advance: Callable[[int], None]
) -> None:
    """Call `work` on slices that cover the rows, from several threads."""
    workers = thread_count(threads)
    # Parts are large enough to keep threads off the GIL, and many enough to share out evenly.
    size = min(max(rows // (48 * workers), 64), 2048)
    parts = [slice(start, min(start + size, rows)) for start in range(0, rows, size)]
    with ThreadPoolExecutor(workers) as pool:
        run = pool.map if workers > 1 and len(parts) > 1 else map
        for part, _ in zip(parts, run(work, parts), strict=True):
            advance(part.stop - part.start)
