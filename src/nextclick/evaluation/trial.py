"""One split, ready to test any number of models on."""

from dataclasses import replace
from time import perf_counter

import numpy as np

from nextclick.data.split import Split
from nextclick.errors import InputError
from nextclick.evaluation.protocol import Protocol
from nextclick.evaluation.report import SplitFacts
from nextclick.evaluation.running import Run, run_on
from nextclick.evaluation.targets import targets_of
from nextclick.index.catalogue import Catalogue
from nextclick.index.index import Index
from nextclick.index.log import Log, log_of
from nextclick.models.base import Learned, Model
from nextclick.recommender.runner import Runner, policy_of
from nextclick.recommender.training import train


class BaseTrial:
    """The training side: one index that static runs share."""

    def __init__(
        self, log: Log, timed: bool, protocol: Protocol, threads: int | None, catalogue: Catalogue
    ) -> None:
        self.log, self.protocol, self.threads, self.catalogue = log, protocol, threads, catalogue
        started = perf_counter()
        self.index = Index.build(log, protocol.max_session_clicks, timed, len(catalogue))
        self._index_seconds, self.stats = perf_counter() - started, self.index.stats
        self.degrees = self.index.store.items["count"][: self.stats.items].astype(np.int64)
        self.index.vocabulary.add_all(catalogue.rows.ids)
        self._learned: dict[Model, tuple[Learned, float]] = {}

    def learned(self, model: Model) -> tuple[Learned, float]:
        """Also gives the seconds that indexing and training took."""
        if model not in self._learned:
            started = perf_counter()
            learned = train(model, self.log, self.index, self.catalogue, self.threads)
            self._learned[model] = learned, self._index_seconds + perf_counter() - started
        return self._learned[model]

    def _facts(self, description: str, run: Run | None, forbidden: int) -> SplitFacts:
        if run is None:
            cause = "only repeats follow a first click" if forbidden else "none has a second click"
            raise InputError(f"the test sessions ({description}) hold nothing to predict: {cause}")
        return SplitFacts(
            description=description,
            train_clicks=self.stats.clicks,
            train_sessions=self.stats.sessions,
            train_items=self.stats.items,
            test_sessions=int(run.sessions.max()) + 1,
            targets=len(run.sessions),
            unseen_targets=int(np.count_nonzero(run.frequencies == 0)),
            forbidden_targets=forbidden,
        )

    def run(self, model: Model) -> Run:
        raise NotImplementedError

    def facts(self, run: Run) -> SplitFacts:
        raise NotImplementedError


class Trial(BaseTrial):
    def __init__(
        self, split: Split, protocol: Protocol, threads: int | None, catalogue: Catalogue
    ) -> None:
        super().__init__(log_of(split.train), split.train.timed, protocol, threads, catalogue)
        self.split = split
        self.targets = targets_of(split.test, self.index, policy_of(protocol.repeats))
        if len(self.targets) == 0:
            self._facts(split.description, None, self.targets.forbidden)

    def facts(self, run: Run) -> SplitFacts:
        return self._facts(self.split.description, run, self.targets.forbidden)

    def runner(self, model: Model, live: bool = False) -> Runner:
        index = self.index
        if live:  # it learns, so it needs an index of its own
            index = index.rebuilt(self.log, len(self.catalogue), len(self.targets.stream))
            index.vocabulary.add_all(self.index.vocabulary.ids)
        return Runner(index, model, self.learned(model)[0], self.catalogue)

    def run(self, model: Model, live: bool | None = None) -> Run:
        protocol = self.protocol if live is None else replace(self.protocol, live=live)
        run = run_on(
            self.runner(model, protocol.live), self.targets, protocol, self.degrees, self.threads
        )
        run.fit_seconds = self.learned(model)[1]
        return run
