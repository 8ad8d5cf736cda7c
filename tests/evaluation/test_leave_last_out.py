import json
from math import log2

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from samples import L, frame, log, logs

import nextclick
from nextclick.cli import main


class Recorder:
    """Lists the given items, and keeps all that it is told."""

    def __init__(self, *items):
        self.items, self.asked = items, {}

    def fit(self, clicks):
        self.trained = clicks.select("session_id", "item_id").rows()

    def recommend(self, session, n, session_id):
        self.asked[session_id] = "".join(session)
        return self.items


def test_it_trains_without_the_last_two_and_asks_with_all_but_the_last():
    model = Recorder("e")
    clicks = log("a b c d e", "b a c", "a e", "c")
    found = nextclick.evaluate(clicks, model, leave_last_out=True)
    assert model.trained == [("s1", "a"), ("s1", "b"), ("s1", "c"), ("s2", "b")]
    assert model.asked == {"s1": "abcd", "s2": "ba", "s3": "a"}
    assert (found.splits[0].targets, found.splits[0].unseen_targets) == (3, 2)


@pytest.mark.slow
@settings(max_examples=40)
@given(logs)
def test_it_matches_a_loop_over_the_library(rows):
    rows, sessions = sorted(rows, key=lambda row: row[2]), {}
    for number, (session, _, _) in enumerate(rows):
        sessions.setdefault(session, []).append(number)
    train = [row for number, row in enumerate(rows) if number in sessions[row[0]][:-2]]
    assume(train)
    model, ranks = nextclick.fit(frame(train), "cknn"), []
    for session, numbers in sessions.items():
        *visit, target = (rows[number][1] for number in numbers)
        if visit and target not in visit:
            found = model.recommend(visit, 3, repeats="skip-seen", session_id=session).items
            ranks.append(found.index(target) + 1 if target in found else np.inf)
    assume(ranks)
    (result,) = nextclick.evaluate(
        frame(rows), "cknn", leave_last_out=True, n=3, repeats="skip-seen"
    ).results
    assert result.predictions == len(ranks)
    assert result.ndcg == pytest.approx(np.mean([1 / log2(rank + 1) for rank in ranks]))


def test_a_session_is_not_its_own_neighbour():
    rules = {"leave_last_out": True, "repeats": "allow", "fill": False}
    alone, with_another = (
        nextclick.evaluate(clicks, "cknn", **rules).results[0].hr
        for clicks in (log("a b c a"), log("a b c a", "a b c a"))
    )
    assert (alone, with_another) == (0, 1)


def test_filters_come_before_the_cut():
    model = Recorder()
    clicks = log("a b c x", "c b a", "a b y")
    nextclick.evaluate(clicks, model, leave_last_out=True, min_item_clicks=2, min_session_clicks=3)
    assert model.asked == {"s1": "ab", "s2": "cb"}


def test_tuning_scores_the_click_before_the_last():
    rules = {"leave_last_out": True, "n": 1, "fill": False, "repeats": "skip-seen", "trials": 2}
    found = nextclick.tune(log("a b c d x", "a b y", "a c z"), "cknn", **rules)
    assert "click before the last" in found.validation
    assert found.trials[0]["hr"] == pytest.approx(1 / 3)
    other_ends = nextclick.tune(log("a b c d a", "a b c", "a c b"), "cknn", **rules)
    assert other_ends.trials == found.trials


@pytest.mark.parametrize(
    "other",
    [
        {"live": True},
        {"openings": True},
        {"goal": "purchase"},
        {"windows": 2},
        {"test": log("x y")},
    ],
)
def test_other_cuts_and_tasks_are_refused(other):
    with pytest.raises(nextclick.InputError, match="leave_last_out"):
        nextclick.evaluate(L, "cknn", leave_last_out=True, **other)


def test_short_sessions_are_refused():
    with pytest.raises(nextclick.InputError, match="three clicks or more"):
        nextclick.evaluate(log("a b", "b c"), "cknn", leave_last_out=True)


def test_the_command_takes_it(tmp_path, capsys):
    L.write_csv(tmp_path / "clicks.csv")
    main(["evaluate", str(tmp_path / "clicks.csv"), "--leave-last-out", "--model=cknn", "--json"])
    protocol = json.loads(capsys.readouterr().out)["protocol"]
    assert protocol["leave_last_out"]
    assert protocol["splits"][0]["train_clicks"] == 2


TABLE = pl.DataFrame({"item_id": ["a", "b", "c", "d", "x"], "title": list("ABCDX")})


def cold_start(items, **settings):
    """Of the targets, only the item table has x, b is rare, and a is not."""
    test = log("c x", "c b", "d b", "c a").with_columns(pl.col("time") + 1000)
    train = log(*["a c d"] * 21, "b c")
    return nextclick.evaluate(train, Recorder("x", "b"), test=test, items=items, n=2, **settings)


def test_an_item_that_only_the_table_has_can_be_a_hit():
    with_table, without = (cold_start(items).results[0] for items in (TABLE, None))
    assert (with_table.new_items.targets, with_table.new_items.hr) == (1, 1)
    assert (without.new_items.targets, without.new_items.hr) == (1, 0)
    rare = with_table.rare_items
    assert (rare.targets, rare.hr, rare.mrr, rare.ndcg) == (2, 1, 0.5, pytest.approx(1 / log2(3)))
    assert with_table.coverage == 1 / 4  # of the training items


def test_every_form_of_a_result_shows_new_and_rare_targets():
    found = cold_start(TABLE)
    lines = [" ".join(line.split()) for line in str(found).splitlines()]
    assert "new items (1) 1.0000 1.0000 1.0000" in lines
    assert "rare items (2) 1.0000 0.5000 0.6309" in lines
    assert json.loads(json.dumps(found.to_dict()))["results"][0]["rare_items"]["mrr"] == 0.5
    assert found.to_frame().select("hr", "new_hr", "rare_hr").row(0) == (0.75, 1, 1)
    report = cold_start(TABLE, report=True).report
    assert "were 25% of the targets, and Recorder found 100% of those" in report.verdict
    rows = report.to_dict()["tables"]["New and rare items"]
    own = [(row["items"], row["mrr"]) for row in rows if row["model"] == "Recorder"]
    assert own == [("New", 1), ("Rare", 0.5)]


def test_a_kind_without_targets_has_no_row():
    found = nextclick.evaluate(L, "cknn", test=log("b a"))
    assert found.results[0].new_items is None
    assert "new items (" not in str(found)


def test_its_report_has_no_live_run(shop):
    report = nextclick.evaluate(shop.clicks, "cknn", leave_last_out=True, report=True).report
    assert "Static and live" not in report.to_dict()["tables"]
    assert "last two left out of training" in report.to_html()
