"""A split whose test sessions stay on the executors."""

from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

from nextclick.errors import InputError
from nextclick.evaluation.custom import Custom
from nextclick.evaluation.fold import BaseFold, Run, merged, run_on
from nextclick.evaluation.protocol import Protocol
from nextclick.evaluation.targets import targets_of
from nextclick.jit import Array
from nextclick.models.base import Model
from nextclick.models.popular import Trending
from nextclick.readers.options import ItemSource, ReadKeywords
from nextclick.recommender.recommender import Recommender, read_catalogue
from nextclick.runtime.searcher import Searcher
from nextclick.runtime.writer import Writer
from nextclick.spark.batches import events_in, gathered
from nextclick.spark.pruning import Pruning
from nextclick.spark.shipping import ship, shipped
from nextclick.spark.table import LogTable

_SUPPORTED = {"n", "goal", "openings", "repeats", "fill", "test_days", "max_session_clicks", "seed"}


def check_protocol(protocol: Protocol) -> None:
    for name, usual in vars(Protocol()).items():
        if name not in _SUPPORTED and getattr(protocol, name) != usual:
            raise InputError(f"{name} is not available with Spark; run it on one machine")


class SparkFold(BaseFold):
    """The index is shipped once. Each run sends only a model's settings and ranker."""

    def __init__(
        self,
        spark: Any,
        sides: tuple[LogTable, LogTable, str],
        pruning: Pruning,
        protocol: Protocol,
        items: ItemSource | None,
        reading: ReadKeywords,
    ) -> None:
        train, self._test, self._description = sides
        events, aside = pruning.apply(train)
        catalogue = read_catalogue(items, reading, events, open_catalogue=True).for_history()
        super().__init__(events, protocol, None, catalogue, aside)
        untrained = Recommender(Writer(Searcher(self.index, Trending(), {}, catalogue)))
        self._name = ship(spark, untrained.save)
        self._degrees = spark.sparkContext.broadcast(self.degrees)

    def run(self, model: Model | Custom) -> Run:
        assert isinstance(model, Model)
        (trained, fit_seconds), name, timed = self.trained(model), self._name, self._test.timed
        protocol, degrees = self.protocol, self._degrees

        def work(rows: pl.DataFrame) -> tuple[Run, int, Array]:
            base, rows = shipped(name), rows.sort("row")
            events = events_in(rows, timed)
            targets = targets_of(events, base.index, protocol)
            searcher = Searcher(base.index, model, trained, base.catalogue.for_history())
            firsts = rows.select("row", "time")[events.order(protocol.seed)[targets.firsts]]
            run = run_on(searcher, targets, protocol, degrees.value, 1)
            return run, targets.forbidden, firsts.to_numpy()

        started = perf_counter()
        parts = gathered(self._test.frame, work)
        self._describe(
            self._description,
            sessions=sum(len(firsts) for _, _, firsts in parts),
            targets=sum(len(run.sessions) for run, _, _ in parts),
            unseen=sum(int(np.count_nonzero(run.frequencies == 0)) for run, _, _ in parts),
            forbidden=sum(forbidden for _, forbidden, _ in parts),
        )
        # Sessions are numbered by their first click, as on one machine, so the intervals agree too.
        numbers = np.argsort(np.lexsort(np.concatenate([firsts for _, _, firsts in parts]).T))
        ends = np.cumsum([len(firsts) for _, _, firsts in parts])
        run = merged(
            [run for run, _, _ in parts], np.split(numbers, ends[:-1]), perf_counter() - started
        )
        run.fit_seconds = fit_seconds
        return run
