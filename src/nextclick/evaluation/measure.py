"""Running models over the folds of an evaluation, and summing the runs into results."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from nextclick.evaluation.custom import Custom, CustomModel
from nextclick.evaluation.fold import BaseFold, Run
from nextclick.evaluation.metrics import METRICS, by_band, resampled
from nextclick.evaluation.results import NEW, RARE, Band, Evaluation, Result, SplitFacts
from nextclick.evaluation.splits import Setup
from nextclick.jit import Array
from nextclick.models.base import Model
from nextclick.models.spec import parse_spec

_One: TypeAlias = str | Model | CustomModel | type[CustomModel]
Models: TypeAlias = _One | Iterable[_One] | None
Labelled: TypeAlias = Sequence[tuple[str, Model | Custom]]

POSITIONS = {"0": 0, "1": 1, "2": 2, "3": 3, "4-5": 4, "6-10": 6, "11+": 11}  # clicks so far
FREQUENCIES = {NEW: 0, RARE: 1, "21-100": 21, "101-1000": 101, "1001+": 1001}  # its sessions


def labelled(models: Models) -> list[tuple[str, Model | Custom]]:
    """Only here does a dotted name lead to an import. A folder's spec never comes this way."""

    def one(given: Any) -> tuple[str, Model | Custom]:
        if isinstance(given, Model) or (isinstance(given, str) and "." not in given.split(":")[0]):
            return str(given), parse_spec(given)
        custom = Custom(given)
        return custom.name, custom

    several = isinstance(models, Iterable) and not (
        isinstance(models, str) or hasattr(models, "fit")
    )
    given: Any = models if several or models is None else [models]
    return [one(model) for model in given or ()] or [one(parse_spec(None))]


class Summary:
    """One model's runs, over all splits. Metrics are averaged, and bands pooled."""

    def __init__(self, label: str) -> None:
        self.label, self.runs = label, 0
        self._samples: Any = 0.0
        self._positions: Any = 0.0
        self._frequencies: Any = 0.0
        self._fit_seconds = self._predict_seconds = 0.0

    def add(self, fold: BaseFold, run: Run) -> None:
        self.runs += 1
        self._samples += resampled(run.outcomes, run.sessions, fold.degrees, fold.protocol.seed)
        self._positions += by_band(run.outcomes.ranks, run.positions, POSITIONS)
        self._frequencies += by_band(run.outcomes.ranks, run.frequencies, FREQUENCIES)
        self._fit_seconds += run.fit_seconds
        self._predict_seconds += run.predict_seconds

    @property
    def hr(self) -> float:
        return float(self._samples[0, METRICS.index("hr")] / self.runs)

    def result(self, first: "Summary") -> Result:
        def intervals(samples: Array) -> dict[str, tuple[float, float]]:
            bounds = np.quantile(samples[1:] / self.runs, [0.025, 0.975], axis=0).T.tolist()
            return dict(zip(METRICS, map(tuple, bounds), strict=True))

        def bands(names: Iterable[str], sums: Array) -> list[Band]:
            rows = zip(names, sums.T.tolist(), strict=True)
            return [
                Band(name, int(targets), hr / targets, mrr / targets, ndcg / targets)
                for name, (targets, hr, mrr, ndcg) in rows
                if targets
            ]

        by_frequency = {band.band: band for band in bands(FREQUENCIES, self._frequencies)}
        return Result(
            model=self.label,
            predictions=int(self._positions[0].sum()),
            **dict(zip(METRICS, (self._samples[0] / self.runs).tolist(), strict=True)),
            intervals=intervals(self._samples),
            against_first=intervals(self._samples - first._samples),
            by_position=bands(POSITIONS, self._positions),
            by_frequency=list(by_frequency.values()),
            new_items=by_frequency.get(NEW),
            rare_items=by_frequency.get(RARE),
            fit_seconds=self._fit_seconds,
            predict_seconds=self._predict_seconds,
        )


def leaders(summaries: Sequence[Summary]) -> list[Summary]:
    """The best by HR, and those that tie with it: the interval of their difference spans zero."""
    ranked = sorted(summaries, key=lambda summary: -summary.hr)
    return [other for other in ranked if other.result(ranked[0]).against_first["hr"][1] >= 0]


def summarised(
    models: Labelled, folds: Iterable[BaseFold]
) -> tuple[list[Summary], list[SplitFacts]]:
    summaries, facts = [Summary(label) for label, _ in models], []
    for fold in folds:
        for summary, (_, model) in zip(summaries, models, strict=True):
            summary.add(fold, fold.run(model))
        facts.append(fold.facts)
    return summaries, facts


def evaluation_of(setup: Setup, summaries: list[Summary], facts: list[SplitFacts]) -> Evaluation:
    results = [summary.result(summaries[0]) for summary in summaries]
    return Evaluation(setup.protocol, facts, setup.robots, results, overlap=setup.overlap)


def measure(setup: Setup, models: Labelled, folds: Iterable[BaseFold] | None = None) -> Evaluation:
    return evaluation_of(setup, *summarised(models, setup.folds() if folds is None else folds))
