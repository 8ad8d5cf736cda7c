"""One split, ready to test any number of models on."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.data.events import Events
from nextclick.data.split import Split
from nextclick.errors import InputError
from nextclick.evaluation.custom import Custom, CustomModel, CustomSearcher
from nextclick.evaluation.metrics import NOWHERE, SEVERAL, Outcomes, new_outcomes, score_lists
from nextclick.evaluation.protocol import Protocol
from nextclick.evaluation.results import SplitFacts
from nextclick.evaluation.targets import Targets, targets_of
from nextclick.index.index import Index
from nextclick.index.unpack import NOTHING_ASIDE, SetAside
from nextclick.jit import Array
from nextclick.models.base import Model, Trained
from nextclick.progress import progress
from nextclick.retrieval.engine import new_lists
from nextclick.runtime.searcher import Searcher
from nextclick.threads import in_parts

_ITEMS_PER_ROUND = 1 << 22  # of lists held in memory at once
_LIVE_ROUND = 4096  # cases, after which progress shows and an interrupt is heard


@dataclass
class Run:
    """One model on one split, or on a part of its test sessions. Arrays are by target."""

    outcomes: Outcomes
    sessions: Array  # numbered from 0 by their first click
    positions: Array  # the clicks before the target
    frequencies: Array  # the target's sessions in training
    predict_seconds: float
    fit_seconds: float = 0.0


def run_on(
    searcher: Searcher, targets: Targets, protocol: Protocol, degrees: Array, threads: int | None
) -> Run:
    """Make and score every list. `degrees` are the sessions of the items seen in training."""
    searcher.compile()
    cases, request = targets.cases, searcher.request(protocol.list_options)
    outcomes = new_outcomes(len(targets), len(degrees))
    degrees = np.pad(degrees, (0, len(searcher.index.vocabulary.ids) - len(degrees)))
    order, size = np.arange(len(targets)), _ITEMS_PER_ROUND // request.n + 1
    if protocol.live:
        order, size = np.argsort(cases.rows), min(size, _LIVE_ROUND)
        searcher.index.compile_learning()
        searcher.many_live(request, targets.records, cases.take(slice(0)), new_lists(0, 1), 0)
    seconds, learned = 0.0, 0
    with progress(f"Testing {searcher.model}", len(targets)) as advance:
        for first in range(0, len(targets), size):
            chosen = order[first : first + size]
            part, lists = cases.take(chosen), new_lists(len(chosen), request.n)
            started = perf_counter()
            if protocol.live:
                learned = searcher.many_live(request, targets.records, part, lists, learned)
                advance(len(part))
            else:
                work = partial(searcher.many, request, part.clicks, part.queries, lists)
                in_parts(len(part), threads, work, advance)
            seconds += perf_counter() - started
            score_lists(lists, chosen, part.targets, targets.sessions, degrees, outcomes)
    positions = cases.queries["end"] - cases.queries["start"]
    return Run(outcomes, targets.sessions, positions, degrees[cases.targets], seconds)


def merged(runs: list[Run], numbers: list[Array], seconds: float) -> Run:
    """Runs on separate sessions as one. `numbers` give each run's sessions their new numbers."""
    listed_for = np.full(len(runs[0].outcomes.listed_for), NOWHERE)
    for run, number in zip(runs, numbers, strict=True):
        own = run.outcomes.listed_for
        alone = (own >= 0) & (listed_for == NOWHERE)
        listed_for[own != NOWHERE] = SEVERAL
        listed_for[alone] = number[own[alone]]
    columns = [
        (*run.outcomes[:3], number[run.sessions], run.positions, run.frequencies)
        for run, number in zip(runs, numbers, strict=True)
    ]
    ranks, lengths, degrees, sessions, positions, frequencies = map(
        np.concatenate, zip(*columns, strict=True)
    )
    return Run(
        Outcomes(ranks, lengths, degrees, listed_for), sessions, positions, frequencies, seconds
    )


def _why_no_targets(protocol: Protocol, forbidden: int) -> str:
    if forbidden:
        return "every target is a repeat that the lists may not hold; try repeats=allow"
    if protocol.openings:
        action = "starts a session" if protocol.goal == "view" else "carts or buys"
        return f"no visitor whom the model knows {action} there"
    if protocol.goal == "view":
        return "none has a second click"
    return "none carts or buys after its first event"


class BaseFold:
    """The training side: one index that static runs share."""

    facts: SplitFacts  # once the test cases are known

    def __init__(
        self,
        events: Events,
        protocol: Protocol,
        threads: int | None,
        catalogue: Catalogue,
        aside: SetAside = NOTHING_ASIDE,
    ) -> None:
        self.events, self.protocol = events, protocol
        self.threads, self.catalogue = threads, catalogue
        started = perf_counter()
        self.index = Index.build(events, protocol.max_session_clicks, len(catalogue), aside=aside)
        self._index_seconds, self.stats = perf_counter() - started, self.index.stats
        if protocol.goal != "view" and not self.index.total("conversions"):
            raise InputError(
                f"the goal {protocol.goal!r} needs carts or purchases, and the training log has "
                "only views"
            )
        if protocol.openings and not self.index.total("links"):
            raise InputError("openings need visitors, and the log names none; see --visitor")
        self.degrees = self.index.arrays.items["count"][: self.stats.items].astype(np.int64)
        catalogue.number_in(self.index.vocabulary)
        self._trained: dict[Model, tuple[Trained, float]] = {}

    def trained(self, model: Model) -> tuple[Trained, float]:
        """Also gives the seconds that indexing and training took."""
        if model not in self._trained:
            started = perf_counter()
            trained = model.train(self.events, self.index, self.catalogue, self.threads)
            self._trained[model] = trained, self._index_seconds + perf_counter() - started
        return self._trained[model]

    def _describe(
        self, description: str, sessions: int, targets: int, unseen: int, forbidden: int
    ) -> None:
        """Set `facts`, or refuse a test without targets."""
        if targets == 0:
            cause = _why_no_targets(self.protocol, forbidden)
            raise InputError(f"the test sessions ({description}) hold nothing to predict: {cause}")
        train = self.stats.clicks, self.stats.sessions, self.stats.items
        self.facts = SplitFacts(description, *train, sessions, targets, unseen, forbidden)

    def run(self, model: Model | Custom) -> Run:
        raise NotImplementedError


class Fold(BaseFold):
    def __init__(
        self, split: Split, protocol: Protocol, threads: int | None, catalogue: Catalogue
    ) -> None:
        super().__init__(split.train, protocol, threads, catalogue)
        self.split = split
        self.targets = targets_of(split.test, self.index, protocol, split.held_out)
        self._fitted: dict[Custom, tuple[CustomModel, float]] = {}
        targets = self.targets
        unseen = int(np.count_nonzero(targets.cases.targets >= self.stats.items))
        self._describe(
            split.description, len(targets.firsts), len(targets), unseen, targets.forbidden
        )

    def for_task(self, protocol: Protocol) -> "Fold":
        """The same index and trained models, with the test cases of another goal or of openings."""
        other = copy(self)
        other.protocol = protocol
        other.targets = targets_of(self.split.test, self.index, protocol, self.split.held_out)
        return other

    def _searcher(self, model: Model | Custom, live: bool) -> tuple[Searcher, float]:
        """Also gives the seconds that its fit took."""
        index, seed = self.index, self.protocol.seed
        if live:  # it learns, so it needs an index of its own
            index = index.rebuilt(self.events, len(self.catalogue), len(self.targets.records))
            index.vocabulary.add_all(self.index.vocabulary.ids)
        if isinstance(model, Model):
            trained, seconds = self.trained(model)
            return Searcher(index, model, trained, self.catalogue), seconds
        fitted = self._fitted.pop(model, None) or model.fitted(self.events, seed)
        if not live:
            self._fitted[model] = fitted
        test = self.split, self.targets.records, seed
        return CustomSearcher(index, self.catalogue, model.name, fitted[0], *test), fitted[1]

    def searcher(self, model: Model | Custom) -> Searcher:
        return self._searcher(model, live=False)[0]

    def run(self, model: Model | Custom, live: bool | None = None) -> Run:
        protocol = self.protocol if live is None else replace(self.protocol, live=live)
        searcher, fit_seconds = self._searcher(model, protocol.live)
        threads = self.threads if isinstance(model, Model) else 1  # theirs need not be thread-safe
        run = run_on(searcher, self.targets, protocol, self.degrees, threads)
        if isinstance(searcher, CustomSearcher):
            searcher.check_ids()
        return replace(run, fit_seconds=fit_seconds)
