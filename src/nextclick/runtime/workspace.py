"""One thread's memory for making lists, and its calls of the kernels."""

from collections.abc import Callable
from functools import lru_cache
from struct import Struct

import numpy as np

from nextclick.data.timestamps import wall_clock
from nextclick.index.index import Index
from nextclick.index.lookup import read_session
from nextclick.jit import bind
from nextclick.models.base import Model, Trained
from nextclick.retrieval.answer import start_engine
from nextclick.retrieval.engine import Engine, Lists, Request, new_lists, new_rule_memory
from nextclick.retrieval.query import QUERY
from nextclick.retrieval.scratch import query_window
from nextclick.runtime.results import Row, row_of

_USUAL_N = 128


@lru_cache(1024)
def _query_writer(clicks: int) -> Callable[..., None]:
    """For the fields of a QUERY, and then its clicks."""
    return Struct(f"4q{clicks}I").pack_into


def _one_list(n: int) -> tuple[Lists, Row]:
    lists = new_lists(1, n)
    return lists, row_of(lists, 0)


class Workspace:
    """Hold the index's read lock for each method. What one returns lasts until the next call."""

    def __init__(self, index: Index, model: Model, prepared: Trained) -> None:
        self._index, window = index, query_window(index)
        parameters = model.parameters(index, prepared)
        self.engine, self.answer = start_engine(index, parameters, model.needs(window))
        self._cells = len(self.engine.memory.marks)
        self._usual = _one_list(_USUAL_N)
        self._request: Request | None = None  # the latest
        self._make_room(window)
        self._remembered = np.empty(window, np.uint32)
        held = index.arrays, index.directory
        self._read_session = bind(read_session, *held, 0, 0, 0, self._remembered)

    def _make_room(self, clicks: int) -> None:
        """One query and its clicks lie end to end, as writing both is quicker than an array."""
        self._room, self._asked = clicks, bytearray(QUERY.itemsize + 4 * clicks)
        self._queries = np.frombuffer(self._asked, QUERY, 1)
        self._clicks = np.frombuffer(self._asked, np.uint32, offset=QUERY.itemsize)

    def remembered(self, session: int, pause: int) -> list[int]:
        """A session's learned clicks since a pause this long."""
        index, clicks = self._index, self._remembered
        count = self._read_session(
            index.arrays, index.directory, session, wall_clock(), pause, clicks
        )
        return clicks.data[:count].tolist()

    def engine_for(self, request: Request) -> Engine:
        if self.engine.popularity is not self._index.popularity:  # another model added to it
            self.engine = self.engine._replace(popularity=self._index.popularity)
        if request.rules.cells > self._cells:
            self._cells = request.rules.cells * 5 // 4  # with room for values that are yet to come
            memory = new_rule_memory(len(self._index.arrays.items), self._cells)
            self.engine = self.engine._replace(memory=memory)
        return self.engine

    def _get_ready(self, request: Request) -> None:
        self._request, self._popularity = request, self.engine_for(request).popularity
        self._lists, self._row = self._usual if request.n <= _USUAL_N else _one_list(request.n)

    def make_list(self, request: Request, clicks: list[int], session: int, visitor: int) -> Row:
        if request is not self._request or self._popularity is not self._index.popularity:
            self._get_ready(request)
        if (count := len(clicks)) > self._room:
            self._make_room(count)
        _query_writer(count)(self._asked, 0, 0, count, session, visitor, *clicks)
        self.answer(self.engine, request, self._clicks, self._queries, self._lists)
        return self._row

    def boosts(self, request: Request, items: list[int]) -> list[float]:
        """What the last list's rules multiplied these items' scores by."""
        if not request.rules.active:
            return [1] * len(items)
        factors: list[float] = self.engine.memory.boosts[items].tolist()
        return factors
