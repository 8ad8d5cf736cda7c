"""Changing a model: learning, forgetting, item changes, and rebuilds beside running queries."""

import os
import threading
import time
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self

import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import CatalogueChange
from nextclick.catalogue.coverage import KnownItems
from nextclick.data.events import EVENT, Event, Events
from nextclick.data.ids import NONE, Id
from nextclick.data.timestamps import wall_clock
from nextclick.data.units import SECOND
from nextclick.errors import InputError
from nextclick.index.index import Index
from nextclick.index.popularity import add_items_up_to
from nextclick.index.retention import Retention
from nextclick.index.unpack import NOTHING_ASIDE, SetAside
from nextclick.jit import Array
from nextclick.models.base import Model, Trained
from nextclick.retrieval.options import ListOptions
from nextclick.runtime.item_training import ItemTraining
from nextclick.runtime.reasons import compile_reasons
from nextclick.runtime.searcher import Searcher, UserContext
from nextclick.threads import BusyError, acquire, before_waiting, may_wait

EVENTS_PER_TURN = 512  # queries get a turn after this many learned events
ITEMS_IN_PLACE = 100  # a larger change is made to a copy of the catalogue
_SAMPLED_ITEMS = 5000
_REBUILD_FROM = 20_000  # a batch of this size, and an eighth of the index, is quicker to rebuild

_writers: weakref.WeakSet["Writer"] = weakref.WeakSet()
_held_for_fork = ExitStack()


def _before_fork() -> None:
    """A child has none of its parent's threads, so none may be in the middle of a call."""
    for writer in list(_writers):
        _held_for_fork.enter_context(writer.lock)
        writer.index.lock.acquire_write()
        _held_for_fork.callback(writer.index.lock.release_write)
        _held_for_fork.enter_context(writer.catalogue.lock)


os.register_at_fork(
    before=_before_fork, after_in_parent=_held_for_fork.close, after_in_child=_held_for_fork.close
)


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
        self.table_time = 0  # the date of the item table that it was fitted with, if any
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
    ) -> Self:
        events, catalogue = _not_ahead(events), catalogue.compacted()
        index = Index.build(events, max_session_clicks, len(catalogue), aside=aside)
        return cls(
            Searcher(index, model, model.train(events, index, catalogue, threads), catalogue)
        )

    @property
    def index(self) -> Index:
        return self.searcher.index

    @property
    def catalogue(self) -> Catalogue:
        return self.searcher.catalogue

    def searcher_for(self, model: Model) -> Searcher:
        """A searcher on the same index, for a model without training. The first call is slow."""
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
            self._others[model] = other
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
                aside = SetAside(aside.robots)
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

    def use_trained(self, trained: Trained) -> None:
        """Replace some of the model's trained arrays, without a rebuild of the index."""
        with self.lock:
            old = self.searcher
            self._swap(old.with_model(old.model, old.trained | trained))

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
            if len(events) < max(_REBUILD_FROM, held // 8):
                self._learn(events.to_records(self.index.vocabulary), 0)
            else:
                self.rebuild(self.index.to_events().extended(events))
                self.index.clock.advance(self.index.total("now"))

    def learn_each(self, events: Sequence[Event], pause: int = 0, timed: bool = True) -> None:
        """Learn single events, in the order given.

        Args:
            events: None may be later than the wall clock.
            pause: If not 0, a session's id starts a new session after a pause this long.
            timed: False if their times are from `next_time`.
        """
        acquire(self.lock)
        try:
            index = self.index
            records = np.array([event.to_record(index.vocabulary) for event in events], EVENT)
            if not may_wait() and (
                len(records) > EVENTS_PER_TURN or not index.has_room_for(records)
            ):
                raise BusyError
            index.clock.timed |= timed
            self._learn(records, pause)
        finally:
            self.lock.release()

    def learn_batch(self, events: Events, pause: int) -> None:
        """As `learn_each`, for many events with times, in order of time."""
        with self.lock:
            self.index.clock.timed |= len(events) > 0
            self._learn(events.to_records(self.index.vocabulary), pause)

    def _learn(self, records: Array, pause: int) -> None:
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
        self.index.clock.advance(self.index.total("now"))

    def forget(self, sessions: Iterable[int] = (), visitors: Iterable[int] = ()) -> int:
        """Erase sessions and visitors by their keys, and return how many events that was."""
        with self.lock:
            index, clicks = self.index, 0
            index.compile_learning()
            for by_visitor, keys in ((True, visitors), (False, sessions)):
                for key in keys:
                    index.lock.acquire_write()
                    try:
                        clicks += index.forget(key, by_visitor)
                    finally:
                        index.lock.release_write()
            if index.stale:
                self.rebuild()
            return clicks

    def retain(self, retention: Retention) -> None:
        with self.lock:
            self.retention = retention
            self.rebuild()

    @property
    def clicked_ids(self) -> KnownItems:
        """A sample of the items, by which an item table's column of ids is told."""
        searcher = self.searcher
        index, described = searcher.index, searcher.filter_cache.in_catalogue
        degrees = index.arrays.items["degree"][: index.total("items")].astype(np.int64)
        items = np.flatnonzero((degrees > 0) | described[: len(degrees)])
        if len(items) > _SAMPLED_ITEMS:
            items = items[np.argpartition(-degrees[items], _SAMPLED_ITEMS)[:_SAMPLED_ITEMS]]
        ids = [index.vocabulary.ids[item] for item in items.tolist()]
        return KnownItems(ids, degrees[items], list(searcher.catalogue.columns))

    def set_item(self, item: Id, attributes: Mapping[str, Any]) -> None:
        """Set attributes as they stand, which is as `Catalogue.check` returns them."""
        self.change_items(CatalogueChange.of([item], [attributes]))

    def change_items(self, change: CatalogueChange) -> None:
        """Apply a change: a query sees all of it or none. The index is rebuilt only if full."""
        with self.lock:
            old, index, catalogue = self.searcher, self.index, self.catalogue
            new = int(np.count_nonzero(catalogue.find(change.ids) == NONE))
            fits = len(index.vocabulary.ids) + new <= len(index.arrays.items)
            if fits and len(change) <= ITEMS_IN_PLACE and not catalogue.is_reshaped_by(change):
                staged = catalogue.stage(change)
                index.lock.acquire_write()
                try:
                    with catalogue.lock:
                        catalogue.commit(staged)
                        old.filter_cache.follow(rows := staged.rows)
                finally:
                    index.lock.release_write()
            else:
                catalogue = catalogue.copy()
                rows = catalogue.apply(change)
                catalogue.tidy()
                if fits:
                    self._swap(old.with_catalogue(catalogue))
                else:
                    self.rebuild(catalogue=catalogue)
            self.item_training.add(rows[change.redescribed()])

    def train_on_items(self) -> None:
        """Work out afresh what the model takes from the catalogue."""
        with self.lock:
            self.use_trained(self.searcher.model.train_on_items(self.index, self.catalogue))

    def warm_up(self) -> None:
        """Compile or load every kernel that serving calls, so that no request waits for one."""
        with self.lock:
            searcher = self.searcher
            searcher.index.compile_learning()
            add_items_up_to(searcher.index.arrays, searcher.index.popularity, 0)
            user = UserContext(searcher.index.vocabulary.ids[:1], session=1, pause=1)
            searcher.recommend(user, ListOptions(explain=True))
            searcher.records_of(1)
            compile_reasons(searcher.index)
            self.item_training.warm_up()
            Index.build(Events.of([Event("", "", 0, visitor_id="")]), 1).to_events()
