"""Accuracy on the real logs: accuracy.py DATA PART [LOG...]

PART is blend, baselines, ablation, reference, items or robot.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl

import nextclick
from nextclick.catalogue.catalogue import Catalogue
from nextclick.data.split import Split, last_days
from nextclick.evaluation.fold import Fold
from nextclick.evaluation.measure import measure
from nextclick.evaluation.protocol import Protocol
from nextclick.evaluation.splits import Setup
from nextclick.models.blend import ranker_training, training
from nextclick.models.blend.feature_groups import ITEM, SEQUENCE, SIGNAL
from nextclick.models.blend.network import as_network
from nextclick.models.spec import parse_spec

LOGS = ["diginetica", "yoochoose1_64", "nowplaying", "globo", "rsc15_100k", "eshop2008"]
TRIALS = {"vstan": 30, "cknn": 20, "rules": 10}

# From a literal implementation, on rsc15_100k: HR, MRR and coverage.
REFERENCE = {
    "similarity=cosine,candidates=original": (0.6569, 0.3214, 0.8858),
    "similarity=md,candidates=original": (0.6726, 0.3298, 0.8732),
    "similarity=hc,candidates=original": (0.6746, 0.3334, 0.9158),
    "similarity=mdhc,candidates=original": (0.6778, 0.3348, 0.9161),
    "candidates=original": (0.6757, 0.3272, 0.9045),
    "candidates=epcs": (0.6755, 0.3268, 0.9045),
}


def split_of(folder: Path) -> Split:
    if (folder / "clicks.csv").exists():
        return last_days(nextclick.read_clicks(folder / "clicks.csv"))
    sides = (nextclick.read_clicks(folder / f"{side}.parquet") for side in ("train", "test"))
    return Split(*sides, "the given test log")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def pair(result: Any, digits: int = 3) -> str:
    return f"{result.hr:.{digits}f} / {result.mrr:.{digits}f}"


def reference(data: Path) -> None:
    split, specs = split_of(data / "rsc15_100k"), [f"cknn:{keys}" for keys in REFERENCE]
    results = nextclick.evaluate(
        split.train, specs, test=split.test, repeats="allow", fill=False
    ).results
    found = np.array([(result.hr, result.mrr, result.coverage) for result in results])
    gap = abs(found - list(REFERENCE.values())).max()
    print(found.round(4), f"\nLargest gap: {gap:.4f}")
    if gap > 0.002:
        sys.exit("cknn is further than 0.002 from the reference")


def compare(log: str, split: Split, specs: list[str]) -> None:
    """Each model is trained once, and tested under every rule for repeats."""
    protocol = Protocol(repeats="allow", live=log == "globo")
    fold = Fold(split, protocol, None, Catalogue())
    for repeats in ("allow", "skip-last", "skip-seen"):
        setup = Setup(replace(protocol, repeats=repeats), [split], 0, Catalogue(), 2)
        models = [(spec, parse_spec(spec)) for spec in specs]
        for result in measure(setup, models, [fold.for_task(setup.protocol)]).results:
            bands = (f"{band.band}: {band.hr:.3f}" for band in result.by_frequency)
            row(
                log,
                repeats,
                result.model,
                pair(result, 4),
                f"fit {result.fit_seconds:.0f} s",
                *bands,
            )


def blend(data: Path, *logs: str) -> None:
    for log in logs or LOGS:
        compare(log, split_of(data / log), ["blend"])


def baselines(data: Path, *logs: str) -> None:
    """Each is tuned for each log on a validation cut."""
    for log in logs or LOGS:
        split = split_of(data / log)
        train, rules = split.train, {"repeats": "allow"}
        if log == "globo":  # static tuning says nothing of news, and live trials are slow
            train = train.take(train.order()[-500_000:])
            rules |= {"live": True, "test_days": 0.25}
        tuned = (nextclick.tune(train, name, trials=n, **rules) for name, n in TRIALS.items())
        compare(log, split, [found.spec for found in tuned])


# On a log of plain clicks, the group of the sequence model is a ranker's third.
_SEQUENCE = SEQUENCE._make(2 * len(SIGNAL) + column for column in SEQUENCE)
LEFT_OUT = {
    "Nothing": [],
    "The sequence model": list(_SEQUENCE[: SEQUENCE.has_vector]),
    "Item statistics": list(_SEQUENCE[SEQUENCE.sessions_then :]),
    "The 16 signals": list(SIGNAL),
    "Popularity and trends": [ITEM.sessions, ITEM.trend_minutes, ITEM.trend_hours, ITEM.trend_days],
}


@contextmanager
def without(columns: list[int], done: dict[str, Any]) -> Iterator[None]:
    """Train a ranker that cannot see these features. The steps before that are `done` once."""
    collect, sequence_models = training.collect, training.sequence_models

    def last_model(*arguments: Any) -> Iterator[Any]:
        done["models"] = done.get("models", [])[-1:] or list(sequence_models(*arguments))
        return iter(done["models"])

    def blinded(*arguments: Any) -> Any:
        examples = done["examples"] = done.get("examples") or collect(*arguments)[0]
        features = examples.features.copy()
        features[..., columns] = 0
        return {0: examples._replace(features=features)}

    def train_ranker(examples: Any, *arguments: Any) -> Any:
        weights = ranker_training.train_ranker(examples, *arguments)
        net = as_network(weights, examples.contexts.shape[1])
        net.first[columns] = net.linear[columns] = 0
        return weights

    steps = {"sequence_models": last_model, "collect": blinded, "train_ranker": train_ranker}
    with patch.multiple(training, **steps):
        yield


def ablation(data: Path, *logs: str) -> None:
    """On the last tenth of the training sessions."""
    for log in logs or LOGS[:2]:
        cut, done = last_days(replace(split_of(data / log).train, timed=False)), {}
        cut = Split(*(replace(side, timed=True) for side in (cut.train, cut.test)), "")
        setup = Setup(Protocol(repeats="allow", live=log == "globo"), [cut], 0, Catalogue(), 2)
        for name, columns in LEFT_OUT.items():
            with without(columns, done):
                row(log, name, pair(measure(setup, [("", parse_spec("blend"))]).results[0], 4))


def items(data: Path) -> None:
    """A tenth of the items lose all their training clicks, in five draws."""
    split, table = split_of(data / "eshop2008"), data / "eshop2008" / "items.csv"
    for label, given in (("Without the item table", None), ("With it", table)):
        figures = []
        for seed in range(5):
            hidden = np.random.default_rng(seed).random(len(split.train.item_ids)) < 0.1
            train = split.train.take(~hidden[split.train.items])
            (result,) = nextclick.evaluate(
                train, "blend:examples=40000", test=split.test, items=given
            ).results
            figures.append((result.by_frequency[0].hr, result.hr, result.mrr))
        row(label, *np.mean(figures, axis=0).round(3))


def robot(data: Path) -> None:
    train, test = (
        pl.read_parquet(data / "rsc15_100k" / f"{side}.parquet") for side in ("train", "test")
    )
    clicks = train.sample(10_000, seed=0).with_columns(
        pl.lit(-1, train["session_id"].dtype).alias("session_id")
    )
    for label, log in (("Clean", train), ("With a robot", pl.concat([train, clicks]))):
        row(label, *map(pair, nextclick.evaluate(log, ["blend", "cknn"], test=test).results))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    parts = {part.__name__: part for part in (blend, baselines, reference, ablation, items, robot)}
    parts[sys.argv[2]](Path(sys.argv[1]), *sys.argv[3:])
