"""Notes and progress. Both go to standard error, so standard output holds results alone."""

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


class _Task:
    def __init__(self, label: str, total: int | None) -> None:
        self.label, self.total, self.done = label, total, 0
        self.finished = threading.Event()

    def advance(self, steps: int) -> None:
        self.done += steps

    def show(self) -> None:
        started = time.monotonic()
        if self.finished.wait(QUIET_SECONDS):
            return
        if sys.stderr.isatty():
            self._draw_bar()
            return
        while True:
            share = f"{self.done / self.total:.0%}, " if self.total else ""
            notes.info("%s (%s%.0f s)", self.label, share, time.monotonic() - started)
            if self.finished.wait(SECONDS_PER_LINE):
                return

    def _draw_bar(self) -> None:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            row = bar.add_task(escape(self.label), total=self.total)
            while not self.finished.wait(0.1):
                bar.update(row, completed=self.done)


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
