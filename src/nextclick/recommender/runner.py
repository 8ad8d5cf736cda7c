"""Running one model on one index from many threads, and pausing them all for a change."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from nextclick.compiled import Array, bind
from nextclick.errors import InputError, whole_number
from nextclick.index.catalogue import Catalogue
from nextclick.index.index import Index
from nextclick.models.base import Learned, Model
from nextclick.models.likeness import kin_of
from nextclick.models.popular import Trending
from nextclick.models.scratch import new_scratch, query_window
from nextclick.recommender.answer import POLICIES, Engine, Lists, Request, answer
from nextclick.recommender.permits import NO_ITEMS, Permits
from nextclick.recommender.results import Recommendations, read_row

Result = TypeVar("Result")

ROWS_PER_CALL = 256  # a change to the index waits for at most this many queries a thread
MAX_N = 2**31 - 1
_USUAL_N = 128


def new_lists(rows: int, n: int) -> Lists:
    return Lists(
        np.empty((rows, n), np.uint32),
        np.empty((rows, n), np.float32),
        np.zeros((rows, 2), np.int64),
    )


def as_list(name: str, values: Any) -> list[Any]:
    if type(values) is list:
        return values
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list, such as [{values!r}], not {values!r}")
    return list(values)


def policy_of(repeats: str) -> int:
    if repeats not in POLICIES:
        raise InputError(f"repeats must be one of {', '.join(POLICIES)}, not {repeats!r}")
    return POLICIES[repeats]


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return whole_number("threads", threads, 1, 1024)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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


class _Desk:
    """One thread's memory. Its lock is held while a kernel reads the index."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.lock = engine, threading.Lock()
        self.query, self.lists = np.zeros((1, 3), np.int64), new_lists(1, _USUAL_N)


class Runner:
    def __init__(
        self,
        index: Index,
        model: Model,
        learned: Learned | None = None,
        catalogue: Catalogue | None = None,
    ) -> None:
        self.index, self.model, self.learned = index, model, learned or {}
        model.parameters(index, self.learned)  # builds what the model keeps in the index
        self._fill_board = Trending().parameters(index, {}).board
        self.catalogue = Catalogue() if catalogue is None else catalogue
        self.permits = Permits(index, self.catalogue)
        self.kin = kin_of(self.learned, self.permits.numbers, index)
        self._desks: list[_Desk] = []
        self._idle: list[_Desk] = []
        # Held by a change. Queries pass through it, so a stream of them cannot starve a change.
        self._gate = threading.Lock()
        self._answer = answer

    def new_desk(self, parameters: Any) -> _Desk:
        index = self.index
        window = self.model.clicks_read(query_window(index))
        desk = _Desk(
            Engine(
                parameters,
                window,
                self._fill_board,
                index.store,
                index.directory,
                index.boards,
                new_scratch(index, self.model.reach(window)),
                np.zeros(len(index.store.items), np.uint8),
                self.kin,
            )
        )
        if self._answer is answer:
            request = Request(1, 0, True, self.permits.plain)
            self._answer = bind(answer, desk.engine, request, NO_ITEMS, desk.query, desk.lists)
        with self._gate:
            self._desks.append(desk)
        return desk

    def _take_desk(self) -> _Desk:
        try:
            return self._idle.pop()
        except IndexError:
            return self.new_desk(self.model.parameters(self.index, self.learned))

    def run(
        self, desk: _Desk, request: Request, clicks: Array, queries: Array, lists: Lists
    ) -> None:
        with self._gate:
            desk.lock.acquire()
        try:
            self._answer(desk.engine, request, clicks, queries, lists)
        finally:
            desk.lock.release()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Keep the index from changing, as a query does."""
        desk = self._take_desk()
        with self._gate:
            desk.lock.acquire()
        try:
            yield
        finally:
            desk.lock.release()
            self._idle.append(desk)

    @property
    def is_compiled(self) -> bool:
        return self._answer is not answer

    def compile(self) -> None:
        """Do now what the first query would otherwise wait for."""
        self._idle.append(self._take_desk())

    def change(self, action: Callable[..., Result], *arguments: Any) -> Result:
        """Call `action` while no query reads the index."""
        with self._gate:
            for desk in self._desks:
                with desk.lock:
                    pass
            return action(*arguments)

    def request(
        self,
        n: int,
        repeats: str,
        fill: bool,
        exclude: Any = None,
        only: Any = None,
        where: Any = None,
    ) -> Request:
        if type(n) is not int or n < 1:
            n = whole_number("n", n, 1, MAX_N)
        filters, vocabulary = self.permits.filters(where), self.index.vocabulary
        if exclude is not None:
            excluded = np.array(vocabulary.find_all(as_list("exclude", exclude)), np.uint32)
            filters = filters._replace(exclude=excluded, active=True)
        if only is not None:
            allowed = np.fromiter(set(vocabulary.find_all(as_list("only", only))), np.uint32)
            filters = filters._replace(only=allowed, restricted=True, active=True)
        return Request(min(n, len(vocabulary.ids) or 1), policy_of(repeats), bool(fill), filters)

    def one(self, request: Request, session: Any, key: int) -> Recommendations:
        vocabulary = self.index.vocabulary
        clicks = np.array(vocabulary.find_all(as_list("a session", session)), np.uint32)
        desk = self._take_desk()
        lists = desk.lists if request.n <= _USUAL_N else new_lists(1, request.n)
        desk.query[0, 1], desk.query[0, 2] = len(clicks), key
        self.run(desk, request, clicks, desk.query, lists)
        found = read_row(lists, 0, vocabulary.ids, self.model.name)
        self._idle.append(desk)
        return found

    def many(
        self, request: Request, clicks: Array, queries: Array, lists: Lists, part: slice
    ) -> None:
        """Fill a part of `lists`. The other arguments are as `answer` takes them."""
        desk = self._take_desk()
        for start in range(part.start, part.stop, ROWS_PER_CALL):
            rows = slice(start, min(start + ROWS_PER_CALL, part.stop))
            self.run(
                desk,
                request,
                clicks,
                queries[rows],
                Lists(lists.items[rows], lists.scores[rows], lists.counts[rows]),
            )
        self._idle.append(desk)
