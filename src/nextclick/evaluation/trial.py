"""One split, ready to test any number of models on."""

from dataclasses import dataclass
from functools import partial
from time import perf_counter

import numpy as np

from nextclick.compiled import Array
from nextclick.data.split import Split
from nextclick.errors import InputError
from nextclick.evaluation.metrics import Outcomes, judge, new_outcomes, resampled
from nextclick.evaluation.protocol import Protocol
from nextclick.evaluation.report import SplitFacts
from nextclick.evaluation.targets import targets_of
from nextclick.index.catalogue import Catalogue
from nextclick.index.index import Index
from nextclick.index.log import log_of
from nextclick.models.base import Learned, Model
from nextclick.progress import progress
from nextclick.recommender.replay import replay
from nextclick.recommender.runner import Runner, in_parts, new_lists, policy_of
from nextclick.recommender.training import train

_ITEMS_PER_ROUND = 1 << 22  # of lists held in memory at once


@dataclass(frozen=True)
class Run:
    """One model on one split."""

    outcomes: Outcomes
    fit_seconds: float
    predict_seconds: float


class Trial:
    """Static runs share one index. Each live run learns into an index of its own."""

    def __init__(
        self,
        split: Split,
        protocol: Protocol,
        threads: int | None,
        catalogue: Catalogue | None = None,
    ) -> None:
        self.split, self.protocol, self.threads = split, protocol, threads
        self.catalogue, self.log = catalogue or Catalogue(), log_of(split.train)
        started = perf_counter()
        self.index = self._new_index(0)
        self._index_seconds = perf_counter() - started
        self.stats = self.index.stats
        self.index.vocabulary.add_all(self.catalogue.rows.ids)
        self.targets = targets_of(
            split.test, self.index, policy_of(protocol.repeats), protocol.live
        )
        if len(self.targets) == 0:
            repeats = self.targets.forbidden
            cause = "only repeats follow a first click" if repeats else "none has a second click"
            raise InputError(
                f"the test sessions ({split.description}) hold nothing to predict: {cause}"
            )
        self.degrees = np.zeros(len(self.index.vocabulary.ids), np.int64)  # in training
        self.degrees[: self.stats.items] = self.index.store.items["degree"][: self.stats.items]
        self._learned: dict[Model, Learned] = {}

    def _new_index(self, room: int) -> Index:
        bound, timed = self.protocol.max_session_clicks, self.split.train.timed
        return Index.build(self.log, bound, timed, len(self.catalogue), room)

    @property
    def facts(self) -> SplitFacts:
        return SplitFacts(
            description=self.split.description,
            train_clicks=self.stats.clicks,
            train_sessions=self.stats.sessions,
            train_items=self.stats.items,
            test_sessions=int(self.targets.sessions.max()) + 1,
            targets=len(self.targets),
            unseen_targets=int(np.count_nonzero(self.degrees[self.targets.questions.targets] == 0)),
            forbidden_targets=self.targets.forbidden,
        )

    def runner(self, model: Model, live: bool = False) -> Runner:
        if model not in self._learned:
            self._learned[model] = train(model, self.log, self.index, self.catalogue, self.threads)
        index = self.index
        if live:
            index = self._new_index(len(self.targets.stream))
            index.vocabulary.add_all(self.index.vocabulary.ids)
        return Runner(index, model, self._learned[model], self.catalogue)

    def run(self, model: Model, live: bool | None = None) -> Run:
        live = self.protocol.live if live is None else live
        started = perf_counter()
        runner = self.runner(model, live)
        fit_seconds = perf_counter() - started + self._index_seconds * (not live)
        runner.compile()
        if live:
            runner.index.compile_learning()
        targets, protocol = self.targets, self.protocol
        questions, request = (
            targets.questions,
            runner.request(protocol.n, protocol.repeats, protocol.fill),
        )
        outcomes = new_outcomes(len(targets), len(self.degrees))
        order = np.argsort(questions.rows) if live else np.arange(len(targets))
        seconds, size, learned = 0.0, _ITEMS_PER_ROUND // request.n, 0
        with progress(f"Testing {model}", len(targets)) as advance:
            for first in range(0, len(targets), size):
                chosen = order[first : first + size]
                part, lists = questions.take(chosen), new_lists(len(chosen), request.n)
                work = partial(runner.many, request, part.clicks, part.queries, lists)

                def ask(row: int, work: partial[None] = work) -> None:
                    work(slice(row, row + 1))
                    advance(1)

                started = perf_counter()
                if live:
                    learned = replay(
                        targets.stream, part.rows, runner.index.learn_all, ask, learned
                    )
                else:
                    in_parts(len(part), self.threads, work, advance)
                seconds += perf_counter() - started
                judge(lists, chosen, part.targets, targets.sessions, self.degrees, outcomes)
        return Run(outcomes, fit_seconds, seconds)

    def samples(self, run: Run) -> Array:
        return resampled(run.outcomes, self.targets.sessions, self.degrees, self.protocol.seed)
