"""A folder's model plus the logged events that it lacks: for start-up, snapshots and swaps."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from nextclick.data.units import MAX_SESSION_CLICKS
from nextclick.errors import InputError
from nextclick.index.catalogue import Catalogue
from nextclick.index.folder import stamp_of
from nextclick.index.index import Index
from nextclick.index.log import empty_log
from nextclick.index.lookup import mark_held
from nextclick.index.retention import FOREVER, Retention
from nextclick.models.spec import parse_spec
from nextclick.progress import notes
from nextclick.recommender import storing
from nextclick.recommender.keeper import Keeper
from nextclick.recommender.recommender import Recommender
from nextclick.recommender.runner import Runner
from nextclick.serving.embedded import SqliteReader
from nextclick.serving.events import Click, Erasure, Event, Reader
from nextclick.serving.settings import Settings


def open_reader(folder: Path, settings: Settings, create: bool = False) -> Reader:
    if settings.store is None:
        return SqliteReader(folder, create)
    try:
        from nextclick.serving.replicated import RedisReader
    except ImportError:
        raise InputError("--store needs Redis's client: pip install 'nextclick[redis]'") from None
    reader = RedisReader(settings.store, settings.stream)
    if create:
        reader.warn_unless_durable()
    return reader


def logged_events(reader: Reader, position: int) -> Iterator[tuple[list[Event], int]]:
    while (found := reader.read(position))[1] > position:
        yield found
        position = found[1]


@dataclass
class State:
    """A model, and how far into the log it has got."""

    keeper: Keeper
    stamp: str  # of the snapshot that it started from
    position: int
    saved_at: int  # the snapshot's position; -1 if it has none in this log
    trained_at: int
    cutoff: int = FOREVER  # the time before which the snapshot's retention dropped clicks
    erased_at: int = 0  # the position after the last erasure
    fitted: Index | None = None  # a model from elsewhere, which may hold logged clicks

    def __post_init__(self) -> None:
        self.model = Recommender(self.keeper)

    @property
    def backlog(self) -> int:
        """The events that the snapshot lacks."""
        return self.position - max(self.saved_at, 0)

    def apply(self, events: list[Event], position: int) -> None:
        for _, run in groupby(events, type):
            same: list[Any] = list(run)
            if isinstance(same[0], Click):
                self._learn(same)
                continue
            for event in same:
                if isinstance(event, Erasure):
                    self.keeper.forget(event.key)
                    self.erased_at = position
                else:
                    try:
                        self.keeper.set_item(event.item_id, event.attributes)
                    except InputError as error:  # one event must never stop a restart
                        notes.error("An item change was passed over: %s", error)
        self.position = position

    def _learn(self, clicks: list[Click]) -> None:
        ids = [click.item_id for click in clicks]
        keys = np.array([click.key for click in clicks], np.int64)
        times = np.array([click.time for click in clicks], np.int64)
        items = self.keeper.runner.index.vocabulary.add_all(ids)
        if fitted := self.fitted:
            held, known = np.empty(len(keys), bool), np.array(fitted.vocabulary.find_all(ids))
            mark_held(fitted.store, fitted.directory, (keys, known, times), held)
            keys, items, times = keys[~held], items[~held], times[~held]
        self.keeper.learn(keys, items, times)

    def catch_up(self, reader: Reader) -> None:
        for events, position in logged_events(reader, self.position):
            self.apply(events, position)


def restore(folder: Path, settings: Settings, reader: Reader) -> State:
    if stamp_of(folder):
        keeper, manifest = storing.load(folder)
        state = State(
            keeper, manifest.stamp, manifest.position, manifest.position, manifest.trained_at
        )
        if manifest.log != reader.identity:
            state = State(
                keeper, manifest.stamp, 0, -1, 0, fitted=storing.load(folder)[0].runner.index
            )
            if state.fitted and state.fitted.total("held_clicks"):
                # Whoever fitted it chose its history. Item changes and erasures always apply.
                start = reader.first_position()
                state.apply(reader.lasting(start), start)
    else:
        index = Index.build(empty_log(), MAX_SESSION_CLICKS, True)
        state = State(
            Keeper(Runner(index, parse_spec(settings.model), {}, Catalogue())), "", 0, -1, 0
        )
    state.keeper.retention = Retention(settings.retain_days, settings.retain_clicks)
    if state.saved_at > 0 and state.keeper.retention != Retention():
        state.cutoff = state.keeper.retention.cutoff(state.keeper.runner.index.to_log())
    state.catch_up(reader)
    state.fitted = None
    return state
