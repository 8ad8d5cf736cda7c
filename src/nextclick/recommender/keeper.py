"""Changing a model: learning, forgetting, item changes, and rebuilds beside running queries."""

import threading
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from nextclick.compiled import Array, bind
from nextclick.data.units import SECOND
from nextclick.index.ids import Id, session_key
from nextclick.index.index import Index
from nextclick.index.log import Log, empty_log, extended
from nextclick.index.lookup import read_session
from nextclick.index.retention import Retention
from nextclick.models.base import Learned
from nextclick.recommender.runner import Runner
from nextclick.recommender.training import loans_for, train

_CLICKS_PER_PAUSE = 512  # queries get a turn after this many learned clicks
_REBUILD_FROM = 20_000  # a batch of this size, and an eighth of the index, is quicker to rebuild


class Keeper:
    """Owns the current runner. Callers hold `lock` around every method."""

    def __init__(self, runner: Runner) -> None:
        self.runner, self.lock, self.retention = runner, threading.RLock(), Retention()
        self._read_session = read_session
        self._found = np.empty((2, runner.index.total("max_session_clicks")), np.int64)

    def rebuild(self, log: Log | None = None, learned: Learned | None = None) -> None:
        """Swap in a compact index. Queries go on with the old one until it is ready."""
        old = self.runner
        log = self.retention.apply(old.index.to_log() if log is None else log)
        index = old.index.rebuilt(log, len(old.catalogue))
        new = Runner(index, old.model, old.learned if learned is None else learned, old.catalogue)
        if old.is_compiled:
            new.compile()
        self.runner = new

    def retrain(self, threads: int | None = None) -> None:
        old = self.runner
        log = self.retention.apply(old.index.to_log())
        self.rebuild(log, train(old.model, log, old.index, old.catalogue, threads))

    def relate_items(self) -> None:
        """Work out afresh which items borrow from which."""
        old = self.runner
        self.rebuild(None, old.learned | loans_for(old.model, old.index, old.catalogue))

    def learn(self, keys: Array, items: Array, times: Array | None) -> None:
        """`items` are numbered by the current index's vocabulary."""
        runner = self.runner
        index, rows = runner.index, len(keys)
        if rows == 0:
            return
        held = index.total("held_clicks")
        index.timed = times is not None or (index.timed and held > 0)
        if times is None:  # among real times they happen now; otherwise row r is at second r
            steps = np.arange(rows) + (held > 0)
            times = index.total("now") + steps * (0 if index.timed else SECOND)
        index.compile_learning()
        done = 0
        while done < rows < max(_REBUILD_FROM, held // 8):
            part = slice(done, min(done + _CLICKS_PER_PAUSE, rows))
            done += runner.change(index.learn, keys[part], items[part], times[part])
            if done < part.stop:
                break  # the index is full
            if done < rows:
                time.sleep(5e-5)  # locks are not fair: a waiting query would never get its turn
        if done < rows or index.spoiled:
            self.rebuild(extended(index.to_log(), keys[done:], items[done:], times[done:]))

    def forget(self, key: int) -> bool:
        self.runner.index.compile_learning()
        return self.runner.change(self.runner.index.forget, key)

    def set_item(self, item: Id, attributes: Mapping[str, Any]) -> None:
        runner = self.runner
        with runner.catalogue.lock:
            row = runner.catalogue.update(item, attributes)
            fits = runner.index.vocabulary.add(item) < len(runner.index.store.items)
            if fits:
                runner.permits.follow(row)
        if not fits:
            self.rebuild()

    def session(self, key: int) -> Array:
        """A row of items and a row of times, valid until the next call."""
        index = self.runner.index
        arguments = index.store, index.directory, key, self._found
        if self._read_session is read_session:
            self._read_session = bind(read_session, *arguments)
        return self._found[:, : self._read_session(*arguments)]

    def visit(self, key: int, now: int, idle: int) -> list[Id]:
        """A session's items since its last pause of over `idle` microseconds."""
        items, times = self.session(key)
        pauses = np.flatnonzero(np.diff(times, append=now) > idle)
        ids = self.runner.index.vocabulary.ids
        return [ids[item] for item in items[pauses[-1] + 1 if len(pauses) else 0 :].tolist()]

    def warm_up(self) -> None:
        """Compile or load every kernel that serving calls, so that no request waits for one."""
        index = self.runner.index
        self.runner.compile()
        index.compile_learning()
        self.session(session_key(""))
        Index.build(empty_log(), 1, True).to_log()
