"""The cuts of benchmarks/content.py, on which the figures for logs with titles rest."""

import runpy
from pathlib import Path

import polars as pl
import pytest

import nextclick
from nextclick.catalogue.catalogue import Catalogue
from nextclick.evaluation.fold import Fold

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "content.py"))


def cut(name, users, seconds, validation=False):
    """Each event's item is its row."""
    times = [1_700_000_000 + second for second in seconds]
    rows = pl.DataFrame({"session_id": users, "item_id": range(len(users)), "time": times})
    return BENCHMARK[name](nextclick.read_clicks(rows), validation)


def trained_and_asked(split):
    """The training items, and for each target the items that it is predicted from."""
    fold = Fold(split, BENCHMARK["PROTOCOL"], 1, Catalogue())
    ids, cases, asked = fold.index.vocabulary.ids, fold.targets.cases, {}
    for query, target in zip(cases.queries, cases.targets.tolist(), strict=True):
        clicks = cases.clicks[query["start"] : query["end"]].tolist()
        asked[ids[target]] = [ids[click] for click in clicks]
    assert not split.train.timed
    return split.train.to_frame()["item_id"].to_list(), asked


@pytest.mark.parametrize(
    ("validation", "trained", "asked"),
    [(False, 17, {17: [0, 15], 19: [18]}), (True, 15, {15: [0], 16: list(range(1, 15))})],
)
def test_by_time(validation, trained, asked):
    users, seconds = [1, *[2] * 14, 1, 2, 1, 3, 3], [*range(17), 17, 17, 18]
    split = cut("by_time", users, seconds, validation)
    assert trained_and_asked(split) == (list(range(trained)), asked)


@pytest.mark.parametrize(("name", "trained"), [("small_shop", [0]), ("feed_alone", [])])
def test_less_training_leaves_every_user_in_the_test(name, trained):
    split = cut(name, [1999] * 3 + [2000] * 3, range(6))
    assert trained_and_asked(split) == (trained, {2: [0, 1], 5: [3, 4]})
