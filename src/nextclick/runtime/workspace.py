"""One thread's memory for making lists, and its calls of the kernels."""

import struct

import numpy as np

from nextclick.data.timestamps import wall_clock
from nextclick.index.index import Index
from nextclick.index.lookup import read_session
from nextclick.jit import Array, bind
from nextclick.models.base import Model, Trained
from nextclick.retrieval.answer import start_engine
from nextclick.retrieval.engine import Engine, Request, new_lists, new_rule_memory
from nextclick.retrieval.query import QUERY
from nextclick.retrieval.scratch import query_window
from nextclick.runtime.results import Row, row_of

_USUAL_N = 128
_write_query = struct.Struct("4q").pack_into  # the fields of a QUERY


class Workspace:
    """Hold the index's read lock for each method. What one returns lasts until the next call."""

    def __init__(self, index: Index, model: Model, prepared: Trained) -> None:
        self._index, window = index, query_window(index)
        parameters = model.parameters(index, prepared)
        self.engine, self.answer = start_engine(index, parameters, model.needs(window))
        self._cells = len(self.engine.memory.marks)
        self._queries, self._lists = np.zeros(1, QUERY), new_lists(1, _USUAL_N)
        self._query, self._row = self._queries.data, row_of(self._lists, 0)
        self._remembered = np.empty(window, np.uint32)
        held = index.arrays, index.directory
        self._read_session = bind(read_session, *held, 0, 0, 0, self._remembered)

    def remembered(self, session: int, pause: int) -> Array:
        """A session's learned clicks since a pause this long."""
        index, clicks = self._index, self._remembered
        held = index.arrays, index.directory
        return clicks[: self._read_session(*held, session, wall_clock(), pause, clicks)]

    def engine_for(self, request: Request) -> Engine:
        if self.engine.popularity is not self._index.popularity:  # another model added to it
            self.engine = self.engine._replace(popularity=self._index.popularity)
        if request.rules.cells > self._cells:
            self._cells = request.rules.cells * 5 // 4  # with room for values that are yet to come
            memory = new_rule_memory(len(self._index.arrays.items), self._cells)
            self.engine = self.engine._replace(memory=memory)
        return self.engine

    def make_list(self, request: Request, clicks: Array, session: int, visitor: int) -> Row:
        lists, row = self._lists, self._row
        if request.n > _USUAL_N:
            lists = new_lists(1, request.n)
            row = row_of(lists, 0)
        _write_query(self._query, 0, 0, len(clicks), session, visitor)
        self.answer(self.engine_for(request), request, clicks, self._queries, lists)
        return row

    def boosts(self, request: Request, items: list[int]) -> list[float]:
        """What the last list's rules multiplied these items' scores by."""
        if not request.rules.active:
            return [1] * len(items)
        factors: list[float] = self.engine.memory.boosts[items].tolist()
        return factors
