"""Static evaluation: fit on the training clicks, then predict every click of the test sessions."""

from collections.abc import Iterable
from dataclasses import fields
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from nextclick.compiled import Array
from nextclick.data.read import read_clicks
from nextclick.data.split import Split
from nextclick.errors import InputError
from nextclick.evaluation.metrics import METRICS, Outcomes, judge, new_outcomes, resampled
from nextclick.evaluation.protocol import Protocol
from nextclick.evaluation.report import Evaluation, Result, SplitFacts
from nextclick.evaluation.splits import splits_for
from nextclick.evaluation.targets import Targets, targets_of
from nextclick.index.index import Index
from nextclick.index.layout import NONE
from nextclick.index.log import log_of
from nextclick.models.base import Model
from nextclick.models.spec import parse_spec
from nextclick.progress import progress
from nextclick.recommender.runner import Runner, in_parts, new_lists, policy_of, thread_count

_ITEMS_PER_ROUND = 1 << 22  # of lists held in memory at once


class _Run(NamedTuple):
    """One model on one split."""

    samples: Array
    fit_seconds: float
    predict_seconds: float


def predict(
    runner: Runner, targets: Targets, protocol: Protocol, threads: int | None
) -> tuple[Outcomes, float]:
    """Serve and judge a list for every target. Also returns the seconds spent on serving."""
    request = runner.request(protocol.n, protocol.repeats, protocol.fill)
    outcomes = new_outcomes(len(targets), runner.index.total("items"))
    runner.compile()
    seconds, rows, items = 0.0, _ITEMS_PER_ROUND // request.n, targets.items
    with progress(f"Testing {runner.model}", len(targets)) as advance:
        for first in range(0, len(targets), rows):
            queries = targets.queries[first : first + rows]
            lists = new_lists(len(queries), request.n)
            work = partial(runner.many, request, targets.clicks, queries, lists)
            started = perf_counter()
            in_parts(len(queries), threads, work, advance)
            seconds += perf_counter() - started
            judge(lists, items, targets.sessions, runner.index.store.items, outcomes, first)
    return outcomes, seconds


def _run_split(
    split: Split, models: list[Model], protocol: Protocol, threads: int | None
) -> tuple[SplitFacts, list[_Run]]:
    started = perf_counter()
    index = Index.build(log_of(split.train), protocol.max_session_clicks, split.train.timed)
    index_seconds = perf_counter() - started
    targets = targets_of(split.test, index.vocabulary, policy_of(protocol.repeats))
    if len(targets) == 0:
        cause = (
            "only repeats follow a first click" if targets.forbidden else "none has a second click"
        )
        raise InputError(
            f"the test sessions ({split.description}) hold nothing to predict: {cause}"
        )
    stats, top_degree = index.stats, int(index.store.items["degree"].max())
    runs = []
    for model in models:
        started = perf_counter()
        runner = Runner(index, model)
        fit_seconds = index_seconds + perf_counter() - started
        outcomes, seconds = predict(runner, targets, protocol, threads)
        samples = resampled(outcomes, targets.sessions, stats.items, top_degree, protocol.seed)
        runs.append(_Run(samples, fit_seconds, seconds))
    facts = SplitFacts(
        description=split.description,
        train_clicks=stats.clicks,
        train_sessions=stats.sessions,
        train_items=stats.items,
        test_sessions=int(targets.sessions.max()) + 1,
        targets=len(targets),
        unseen_targets=int(np.count_nonzero(targets.items == NONE)),
        forbidden_targets=targets.forbidden,
    )
    return facts, runs


def _result(label: str, predictions: int, runs: list[_Run]) -> Result:
    samples = np.mean([run.samples for run in runs], axis=0)
    bounds = np.quantile(samples[1:], [0.025, 0.975], axis=0).T.tolist()
    return Result(
        model=label,
        predictions=predictions,
        **dict(zip(METRICS, samples[0].tolist(), strict=True)),
        intervals=dict(zip(METRICS, map(tuple, bounds), strict=True)),
        fit_seconds=sum(run.fit_seconds for run in runs),
        predict_seconds=sum(run.predict_seconds for run in runs),
    )


def evaluate(
    clicks: Any,
    models: str | Model | Iterable[str | Model] | None = None,
    *,
    test: Any = None,
    threads: int | None = None,
    **settings: Any,
) -> Evaluation:
    """Measure how well models predict the next click.

    Args:
        clicks: A path, a polars or pandas frame, or the result of `read_clicks`.
        models: Specs or configs. They share one index. By default, the default model.
        test: The log to test on. Without it, `clicks` is cut in time.
        threads: By default, all cores.
        **settings: Fields of `Protocol`, such as `n`, `repeats`, `fill` and `windows`, and options
            of `read_clicks`.
    """
    specs = [models] if isinstance(models, str | Model) else list(models or [parse_spec(None)])
    configs = [parse_spec(spec) for spec in specs]
    protocol = Protocol(
        **{f.name: settings.pop(f.name) for f in fields(Protocol) if f.name in settings}
    )
    policy_of(protocol.repeats)
    threads = thread_count(threads)
    splits, robots = splits_for(
        read_clicks(clicks, **settings),
        None if test is None else read_clicks(test, **settings),
        protocol,
    )
    done = [_run_split(split, configs, protocol, threads) for split in splits]
    facts = [split_facts for split_facts, _ in done]
    predictions = sum(split_facts.targets for split_facts in facts)
    results = [
        _result(str(spec), predictions, [runs[number] for _, runs in done])
        for number, spec in enumerate(specs)
    ]
    return Evaluation(protocol, facts, robots, results)
