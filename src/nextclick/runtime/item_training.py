"""Renewing the content index, soon after items change and beside other work."""

import threading
import time
import weakref
from contextlib import suppress
from typing import Protocol

import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import CatalogueChange
from nextclick.catalogue.where import Condition
from nextclick.models.content.index import content_of, renew_content
from nextclick.runtime.searcher import Searcher

AT_ONCE_ROWS = 20_000  # in a catalogue up to this size, a change has its effect when it returns
ALLOWANCE, SHARE = 0.5, 0.2  # seconds that callers may be kept in a row, and the share of all time
DELAY = 0.5  # seconds in which further changes are gathered, otherwise


class _Writer(Protocol):
    """What training needs of the writer that owns it."""

    searcher: Searcher
    lock: threading.RLock

    def prepare_again(self) -> None: ...


class ItemTraining:
    """Whether changes wait to be indexed. Call `add` with the writer's lock held."""

    def __init__(self, writer: _Writer) -> None:
        # A cycle would keep a replaced model in memory until the garbage collector came by.
        self._writer: _Writer = weakref.proxy(writer)
        self._waiting = 0  # changes
        self._timer: threading.Timer | None = None
        self._trainers: list[None] = []  # one for each thread at work, which the timer leaves it to
        self._paid_until = 0.0  # callers have had their share of time up to this moment

    def warm_up(self) -> None:
        """Get the kernels and tables ready that changes, filters and searches use."""
        searcher, example = self._writer.searcher, Catalogue()
        example.apply(CatalogueChange.of([0, 1], [{"title": "a b"}] * 2))
        example.ids.texts.containing("a")
        example.ids.texts.keys()
        Condition(example.columns["title"].values, "a")(np.zeros(1, np.uint32), now=0)
        content_of(example)
        for catalogue in (example, searcher.catalogue):
            catalogue.row_of(0)
        searcher.filter_cache.variants()

    def add(self) -> None:
        if self._writer.searcher.catalogue.content is None:
            return
        self._waiting += 1
        now = time.monotonic()
        if (
            len(self._writer.searcher.catalogue) <= AT_ONCE_ROWS
            and self._paid_until - now < ALLOWANCE / SHARE
        ):
            used = time.thread_time()
            self.finish()
            cost = min(time.thread_time() - used, ALLOWANCE / 4)  # the first call may compile
            self._paid_until = max(self._paid_until, now) + cost / SHARE
        elif self._timer is None or not self._timer.is_alive():
            self._start_timer()

    def _start_timer(self) -> None:
        self._timer = threading.Timer(DELAY, self._in_background)
        self._timer.name = "nextclick items"
        self._timer.start()

    def _in_background(self) -> None:
        with suppress(ReferenceError):  # the model has gone
            if threading.main_thread().is_alive() and not self._trainers:
                self.finish()
            with self._writer.lock:
                self._timer = None
                if self._waiting and threading.main_thread().is_alive():
                    self._start_timer()

    def finish(self) -> None:
        """Index the waiting changes. Unless the caller holds the writer's lock, clicks go on."""
        writer = self._writer
        with writer.lock:
            if not self._waiting:
                return
            taken, catalogue = self._waiting, writer.searcher.catalogue.copy()
        old = catalogue.content
        self._trainers.append(None)
        try:
            renew_content(catalogue)
        finally:
            self._trainers.pop()
        with writer.lock:
            if writer.searcher.catalogue.content is old:  # otherwise the next round starts afresh
                self._waiting = max(self._waiting - taken, 0)
                writer.searcher.catalogue.content = catalogue.content
                writer.prepare_again()
