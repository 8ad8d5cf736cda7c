"""Changing a model: learning, forgetting, item changes, and rebuilds beside running queries."""

import os
import threading
import time
import weakref
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from typing import Self

import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import CatalogueChange
from nextclick.catalogue.coverage import KnownItems
from nextclick.catalogue.roles import with_role
from nextclick.data.event_types import PURCHASE
from nextclick.data.events import EVENT, Event, Events
from nextclick.data.ids import NONE
from nextclick.data.timestamps import wall_clock
from nextclick.data.units import MAX_SESSION_CLICKS, SECOND
from nextclick.errors import InputError
from nextclick.index.index import Index
from nextclick.index.popularity import add_items_up_to
from nextclick.index.retention import Retention
from nextclick.index.unpack import NOTHING_ASIDE, SetAside
from nextclick.jit import Array
from nextclick.models.base import Model
from nextclick.models.spec import parse_spec
from nextclick.retrieval.options import ListOptions
from nextclick.runtime.item_training import ItemTraining
from nextclick.runtime.orders import Orders
from nextclick.runtime.reasons import compile_reasons
from nextclick.runtime.searcher import Searcher, UserContext
from nextclick.runtime.statements import Statements
from nextclick.storage.records import Erasure, ItemTable, Statement
from nextclick.threads import BusyError, acquire, before_waiting, may_wait

EVENTS_PER_TURN = 512  # queries get a turn after this many learned events
ITEMS_IN_PLACE = 100  # a larger change is made to a copy of the catalogue
_SAMPLED_ITEMS = 5000
_MOST_OTHERS = 200  # models beside the fitted one; past that, the first to be asked for goes
_REBUILD_FROM = 20_000  # a batch of this size, and an eighth of the index, is quicker to rebuild

_parsed = lru_cache(maxsize=256)(parse_spec)
_writers: weakref.WeakSet["Writer"] = weakref.WeakSet()
_held_for_fork = ExitStack()
_forking = threading.Lock()  # or one thread could release what another has put on that stack


def _before_fork() -> None:
    """A child has none of its parent's threads, so none may be in the middle of a call."""
    _forking.acquire()
    for writer in list(_writers):
        _held_for_fork.enter_context(writer.lock)
        writer.index.lock.acquire_write()
        _held_for_fork.callback(writer.index.lock.release_write)
        _held_for_fork.enter_context(writer.catalogue.lock)


def _after_fork() -> None:
    _held_for_fork.close()
    _forking.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


def _not_ahead(events: Events) -> Events:
    """No event may set "now" past the wall clock."""
    now = wall_clock()
    is_ahead = events.timed and events.times.max(initial=now) > now
    return replace(events, times=events.times.clip(max=now)) if is_ahead else events


class Writer:
    """Owns the current searcher. Each method locks for itself; hold `lock` to make several one."""

    def __init__(self, searcher: Searcher) -> None:
        self.searcher, self.lock, self.retention = searcher, threading.RLock(), Retention()
        self._others: dict[Model, Searcher] = {}
        self.item_training = ItemTraining(self)
        self.statements, self.orders = Statements(), Orders()
        _writers.add(self)

    @classmethod
    def fit(
        cls,
        events: Events,
        model: Model,
        catalogue: Catalogue,
        max_session_clicks: int,
        threads: int | None = None,
        aside: SetAside = NOTHING_ASIDE,
        table_time: int | None = None,
    ) -> Self:
        """`table_time` is the date of the item table, if the catalogue is from one."""
        events, catalogue = _not_ahead(events), catalogue.compacted()
        index = Index.build(events, max_session_clicks, len(catalogue), aside=aside)
        self = cls(
            Searcher(index, model, model.train(events, index, catalogue, threads), catalogue)
        )
        self.orders = Orders.of(events)
        if table_time is not None:
            self.statements.add(ItemTable(list(catalogue.columns), table_time))
        return self

    @classmethod
    def empty(cls, model: str | None = None) -> Self:
        index = Index.build(Events.of([]), MAX_SESSION_CLICKS)
        return cls(Searcher(index, parse_spec(model), {}, Catalogue()))

    @property
    def index(self) -> Index:
        return self.searcher.index

    @property
    def catalogue(self) -> Catalogue:
        return self.searcher.catalogue

    def searcher_for(self, spec: str | Model | None) -> Searcher:
        """The searcher for a list's `model` option. The first call for a model is slow."""
        if spec is None:
            return self.searcher
        model = spec if isinstance(spec, Model) else _parsed(spec)
        if model == self.searcher.model:
            return self.searcher
        if found := self._others.get(model):
            return found
        if model.needs_training:
            raise InputError(f"{model} needs training, so it cannot share another model's index")
        before_waiting()
        with self.lock:
            other = self.searcher.with_model(model, {})
            other.compile()
            self._others = dict([*self._others.items(), (model, other)][-_MOST_OTHERS:])
            return other

    def to_events(self) -> Events:
        """A copy of all events, in their order of arrival."""
        with self.lock:
            return self.index.to_events()

    def _swap(self, searcher: Searcher) -> None:
        if searcher.filter_cache is not self.searcher.filter_cache:
            searcher.filter_cache.prepare_like(self.searcher.filter_cache)
        others = {model: searcher.with_model(model, {}) for model in self._others}
        for new in [searcher] * self.searcher.is_compiled + list(others.values()):
            new.compile()
        self.searcher, self._others = searcher, others

    def rebuild(
        self,
        events: Events | None = None,
        *,
        room: int = 0,
        retrain: bool = False,
        threads: int | None = None,
        catalogue: Catalogue | None = None,
    ) -> None:
        """Swap in a compact index of these events, or of its own, less what retention drops.

        Queries go on with the old one until it is ready.
        """
        with self.lock:
            old, aside = self.searcher, self.index.set_aside()
            catalogue = old.catalogue if catalogue is None else catalogue
            everything = old.index.to_events() if events is None else events
            events = self.retention.apply(everything, old.index.clock)
            if len(events) < len(everything):  # what Spark pruned was older still
                aside = SetAside(aside.robots, second_visitors=aside.second_visitors)
            del everything
            index, trained = old.index.rebuilt(events, len(catalogue), room, aside), old.trained
            if retrain:
                trained = old.model.train(events, index, catalogue, threads)
            del events
            self._swap(Searcher(index, old.model, trained, catalogue))

    def compact(self) -> Searcher:
        """A searcher whose index has no gaps, and no trace of what was forgotten."""
        with self.lock:
            self.item_training.finish()
            if self.index.changed:
                self.rebuild()
            return self.searcher

    def prepare_again(self) -> None:
        """Let the models take up a renewed content index, without a rebuild of the index."""
        with self.lock:
            old = self.searcher
            self._swap(old.with_model(old.model, old.trained))

    def next_time(self) -> int:
        """The time for the next event that comes without one. Hold `lock` until it is learned."""
        index = self.index
        if index.total("held_clicks") == 0:
            index.clock.timed = False
            return 0
        now = index.total("now")
        return index.clock.now(now) if index.clock.timed else now + SECOND

    def learn(self, events: Events) -> None:
        """Learn a batch in its order. One without times comes after all other events."""
        with self.lock:
            if len(events) == 0:
                return
            clock, held = self.index.clock, self.index.total("held_clicks")
            if events.timed:
                clock.timed, events = True, _not_ahead(events)
            else:  # among real times they all happen now; otherwise they keep their steps
                start = self.next_time()
                steps = (events.times - events.times.min()) * (not clock.timed)
                events = replace(events, times=start + steps)
            if events.orders is not None:
                events = events.take(~self.orders.repeats_in(events))
                self.orders = self.orders.joined(Orders.of(events))
            if len(events) < max(_REBUILD_FROM, held // 8):
                self._learn(events.to_records(self.index.vocabulary), 0)
            else:
                self.rebuild(self.index.to_events().extended(events))
                self.index.clock.advance(self.index.total("now"))

    def learn_each(self, events: Sequence[Event], pause: int = 0, timed: bool = True) -> None:
        """Learn single events, in the order given. An order that is reported again is left out.

        Args:
            events: None may be later than the wall clock.
            pause: If not 0, a session's id starts a new session after a pause this long.
            timed: False if their times are from `next_time`.
        """
        acquire(self.lock)
        try:
            index, events = self.index, self.orders.without_repeats(events)
            records = np.array([event.to_record(index.vocabulary) for event in events], EVENT)
            if not may_wait() and (
                len(records) > EVENTS_PER_TURN or not index.has_room_for(records)
            ):
                raise BusyError
            index.clock.timed |= timed
            self._learn(records, pause)
            self.orders.add(events)
        finally:
            self.lock.release()

    def learn_batch(self, events: Events, pause: int) -> None:
        """As `learn_each`, for many events with times, in order of time."""
        with self.lock:
            self.index.clock.timed |= len(events) > 0
            self._learn(events.to_records(self.index.vocabulary), pause)

    def _learn(self, records: Array, pause: int) -> None:
        had_conversions = self.index.total("conversions") > 0
        while len(records):
            index, part = self.index, records[:EVENTS_PER_TURN]
            index.compile_learning()
            index.lock.acquire_write()
            try:
                done = index.learn(part, pause)
            finally:
                index.lock.release_write()
            records = records[done:]
            if done < len(part):  # the index is full, and its successor numbers items afresh
                ids = [index.vocabulary.ids[item] for item in records["item"].tolist()]
                self.rebuild(room=len(records))
                records["item"] = self.index.vocabulary.add_all(ids)
            elif len(records):
                time.sleep(5e-5)  # locks are not fair: a waiting query would never get its turn
        if self.index.stale:
            self.rebuild()
        if not had_conversions and self.index.total("conversions"):
            self.searcher.prepare_fill()
        self.index.clock.advance(self.index.total("now"))

    def apply(self, statements: Sequence[Statement]) -> Counter[int]:
        """Erase, and change items. Returns the events that were erased, by erased key."""
        erased: Counter[int] = Counter()
        with self.lock:
            for statement in statements:
                if isinstance(statement, Erasure):
                    erased[statement.key] += self._forget(statement)
            if self.index.stale:
                self.rebuild()
            self._change_items(self.statements.fold(statements, self.catalogue))
        return erased

    def forget_visitors(self, visitors: Iterable[int]) -> None:
        """Drop their sessions from the index. Unlike an erasure, it bars nothing later."""
        with self.lock:
            for visitor in visitors:
                self._forget(Erasure(visitor, by_visitor=True))
            if self.index.stale:
                self.rebuild()

    def _forget(self, erasure: Erasure) -> int:
        index, clicks = self.index, 0
        index.compile_learning()
        keys = [(erasure.key, True)] if erasure.by_visitor else []
        for key, by_visitor in keys + [(key, False) for key in erasure.session_keys]:
            index.lock.acquire_write()
            try:
                clicks += index.forget(key, by_visitor)
            finally:
                index.lock.release_write()
        return clicks

    def retain(self, retention: Retention) -> None:
        with self.lock:
            self.retention = retention
            self.rebuild()

    @property
    def clicked_ids(self) -> KnownItems:
        """A sample of the items, by which an item table's column of ids is told."""
        searcher = self.searcher
        index, rows = searcher.index, searcher.filter_cache.rows
        degrees = index.arrays.items["degree"][: index.total("items")].astype(np.int64)
        items = np.flatnonzero((degrees > 0) | (rows[: len(degrees)] > 0))
        if len(items) > _SAMPLED_ITEMS:
            items = items[np.argpartition(-degrees[items], _SAMPLED_ITEMS)[:_SAMPLED_ITEMS]]
        ids = [index.vocabulary.ids[item] for item in items.tolist()]
        catalogue = searcher.catalogue
        return KnownItems(ids, degrees[items], list(catalogue.columns), catalogue.named_columns)

    def _change_items(self, changes: list[CatalogueChange]) -> None:
        """A query sees all of a change or none. The index is rebuilt only if it is full."""
        index, catalogue = self.index, self.catalogue
        new = sum(int(np.count_nonzero(catalogue.find(each.ids) == NONE)) for each in changes)
        fits = len(index.vocabulary.ids) + new <= len(index.arrays.items)
        is_small = sum(map(len, changes)) <= ITEMS_IN_PLACE
        if fits and is_small and not any(map(catalogue.is_reshaped_by, changes)):
            for change in changes:
                self._change_in_place(change)
            names = [name for change in changes for name in change.columns]
            if new or with_role("published", names):
                self._follow_dates()
        else:
            catalogue = catalogue.copy()
            for change in changes:
                catalogue.apply(change)
            catalogue.tidy()
            if fits:
                self._swap(self.searcher.with_catalogue(catalogue))
            else:
                self.rebuild(catalogue=catalogue)
        if any(change.redescribes() for change in changes):
            self.item_training.add()

    def _follow_dates(self) -> None:
        def renewed(old: Searcher) -> Searcher:
            if not old.model.reads_dates:
                return old
            new = old.with_model(old.model, old.trained)
            new.compile()
            return new

        self.searcher = renewed(self.searcher)
        self._others = {model: renewed(other) for model, other in self._others.items()}

    def _change_in_place(self, change: CatalogueChange) -> None:
        catalogue, lock = self.catalogue, self.index.lock
        staged = catalogue.stage(change)
        lock.acquire_write()
        try:
            with catalogue.lock:
                catalogue.commit(staged)
                self.searcher.filter_cache.follow(staged.rows)
        finally:
            lock.release_write()

    def warm_up(self) -> None:
        """Compile or load every kernel that serving calls, so that no request waits for one."""
        with self.lock:
            searcher = self.searcher
            searcher.index.compile_learning()
            add_items_up_to(searcher.index.arrays, searcher.index.popularity, 0)
            user = UserContext(searcher.index.vocabulary.ids[:1], session=1, pause=1)
            searcher.recommend(user, ListOptions(explain=True))
            searcher.records_of(1)
            searcher.index.knows(1)
            compile_reasons(searcher.index)
            self.item_training.warm_up()
            example = Index.build(Events.of([Event("", "", 0, type=PURCHASE, visitor_id="")]), 1)
            example.to_events()
            example.popularity_for(1, by_sales=True)  # as at a shop's first sale
