"""Notes and progress. Both go to standard error, so standard output holds results alone."""

import itertools
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nextclick.wording import worded


def _reword(note: logging.LogRecord) -> bool:
    note.msg, note.args = worded(note.getMessage()), ()
    return True


notes = logging.getLogger("nextclick")
notes.addFilter(_reword)

QUIET_SECONDS = 1.0  # quicker work shows nothing
SECONDS_PER_LINE = 5.0  # where there is no terminal to redraw

_showing = threading.Lock()
_kernels = itertools.count(1)
_compiling: list[int] = []  # the numbers of the kernels that are being compiled


class _Task:
    def __init__(self, label: str, total: int | None) -> None:
        self.label, self.total, self.done = label, total, 0
        self.finished = threading.Event()

    def advance(self, steps: int) -> None:
        self.done += steps

    def _state(self) -> tuple[str, float | None]:
        """What is going on, and the share of it that is done, if that is known."""
        if _compiling:
            return f"Compiling kernel {_compiling[-1]}, on this first run only", None
        return self.label, self.done / self.total if self.total else None

    def show(self) -> None:
        started = time.monotonic()
        if self.finished.wait(QUIET_SECONDS):
            return
        if sys.stderr.isatty():
            self._draw_bar()
            return
        while True:
            label, done = self._state()
            share = "" if done is None else f"{done:.0%}, "
            notes.info("%s (%s%.0f s)", label, share, time.monotonic() - started)
            if self.finished.wait(SECONDS_PER_LINE):
                return

    def _draw_bar(self) -> None:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            known, unknown = bar.add_task("", total=1, visible=False), bar.add_task("", total=None)
            while not self.finished.wait(0.1):
                label, done = self._state()
                for row, is_shown in ((known, done is not None), (unknown, done is None)):
                    bar.update(row, description=escape(label), completed=done, visible=is_shown)


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show `label` while the block runs, and yield a function that counts finished steps.

    One task shows at a time: the outermost.
    """
    task = _Task(label, total)
    if not _showing.acquire(blocking=False):
        yield task.advance
        return
    display = threading.Thread(target=task.show, daemon=True)
    display.start()
    try:
        yield task.advance
    finally:
        task.finished.set()
        _showing.release()
        display.join()


@contextmanager
def compiling() -> Iterator[None]:
    """While the block runs, say so in place of any other task, which is not moving meanwhile.

    Kernels are counted, as neither their number nor their time is known beforehand.
    """
    _compiling.append(next(_kernels))
    try:
        with progress("Compiling"):
            yield
    finally:
        _compiling.pop()
