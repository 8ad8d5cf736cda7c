"""A user's own model, evaluated beside the built-in ones."""

import json
import threading
from collections import Counter

import polars as pl
import pytest
from samples import L, log

import nextclick
from nextclick.cli import main

LATER = pl.col("time") + 100


class Wrapped:
    def __init__(self, spec="iknn"):
        self.spec = spec

    def fit(self, clicks):
        self.model = nextclick.fit(clicks, self.spec)

    def recommend(self, session, n, events, session_id, visitor_id, goal):
        who = {"session_id": session_id, "visitor_id": visitor_id, "goal": goal}
        session = list(zip(session, events, strict=True))
        return self.model.recommend(session, n, repeats="allow", fill=False, **who).items

    def learn(self, clicks):
        self.model.learn(clicks)


class Counts:
    """Its fit does not start afresh."""

    def __init__(self):
        self.counts = Counter()

    def fit(self, clicks):
        self.counts.update(clicks["item_id"])

    def recommend(self, session, n):
        return [item for item, _ in self.counts.most_common(n)]


class LiveCounts(Counts):
    learn = Counts.fit


class Fixed(Counts):
    def __init__(self, items):
        super().__init__()
        self.recommend = lambda session, n: items


def figures(result):
    return {key: value for key, value in vars(result).items() if "seconds" not in key} | {
        "model": None,
        "against_first": None,
    }


@pytest.fixture(scope="module")
def clicks():
    return nextclick.simulate_shop(2500, 150, days=10, seed=2).clicks


@pytest.mark.parametrize(
    ("spec", "protocol"),
    [
        ("iknn", {}),
        ("iknn", {"repeats": "allow", "fill": False}),
        ("iknn", {"repeats": "skip-seen", "windows": 2}),
        ("iknn", {"goal": "purchase"}),
        ("iknn", {"live": True}),
        ("history", {"openings": True, "live": True, "repeats": "skip-bought"}),
    ],
)
def test_a_wrapped_model_gives_the_built_in_figures(clicks, spec, protocol):
    ours, wrapped = nextclick.evaluate(clicks, [spec, Wrapped(spec)], n=5, **protocol).results
    assert figures(wrapped) == figures(ours)
    assert (wrapped.model, wrapped.against_first["mrr"]) == ("Wrapped", (0, 0))
    assert ours.hr > 0


@pytest.mark.parametrize("ids", [pl.col("session_id"), pl.col("session_id").str.tail(1).cast(int)])
def test_live_sessions_never_have_the_id_of_a_training_session(ids):
    model, frames = Counts(), []
    model.fit = model.learn = frames.append
    train, test = L.with_columns(ids), log("a b", "b c").with_columns(LATER, ids)
    nextclick.evaluate(train, model, test=test, live=True)
    learned = pl.concat(frames[1:])
    assert learned["item_id"].to_list() == ["a", "b", "b"]  # never the last target
    assert learned.schema == frames[0].schema
    assert learned["session_id"].n_unique() == 2
    assert not set(learned["session_id"]) & set(frames[0]["session_id"])


def test_no_fit_starts_from_an_earlier_one():
    test = log(*["a x"] * 9).with_columns(LATER)
    found = nextclick.evaluate(L, [LiveCounts()], test=test, n=1, live=True, report=True)
    assert found.report.results[0]["static"] == 0
    assert found.results[0].hr == pytest.approx(6 / 9)
    locked = Counts()
    locked.lock = threading.Lock()
    with pytest.raises(nextclick.InputError, match="cannot be copied"):
        nextclick.evaluate(L, locked, test=test, report=True)


def test_a_report_takes_a_model_that_cannot_learn(clicks):
    report = nextclick.evaluate(clicks, Counts, report=True).report
    assert "live" not in report.results[0]
    assert "Counts" in report.to_html()


def test_lists_are_tidied_and_unknown_ids_are_reported(caplog):
    test = log("a b", "a x").with_columns(LATER)
    found = nextclick.evaluate(L, Fixed(["a", "?", "x", "c", "c", "b"]), test=test, n=2)
    assert (found.results[0].hr, found.results[0].mrr) == (0.5, 0.25)
    assert "such as '?'" in caplog.text


@pytest.mark.parametrize(
    ("model", "protocol", "cause"),
    [
        (Fixed([0, 1]), {}, "must return the log's item ids"),
        (Fixed(None), {}, "Fixed.recommend returns must be a list"),
        (Counts(), {"live": True}, "needs a method learn"),
        (object(), {}, "with the methods fit and recommend"),
        (Fixed, {}, "must need no arguments"),
        ("no_such.Model", {}, "cannot be imported"),
        ("collections.Counter", {}, "with the methods fit and recommend"),
    ],
)
def test_a_model_that_cannot_be_tested_names_the_cause(model, protocol, cause):
    with pytest.raises(nextclick.InputError, match=cause):
        nextclick.evaluate(L, model, test=log("a b").with_columns(LATER), **protocol)


def test_only_evaluate_imports_a_named_class(tmp_path, monkeypatch, capsys):
    (tmp_path / "own_model.py").write_text(
        "open('imported', 'w').close()\n"
        "class Mine:\n"
        "    def fit(self, clicks): pass\n"
        "    def recommend(self, session, n): return ['e']\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # so that the path is restored
    L.write_csv("log.csv")
    log("a e").with_columns(LATER).write_csv("test.csv")
    assert main(["fit", "log.csv", "-o", "m", "--model", "own_model.Mine"]) == 2
    assert not (tmp_path / "imported").exists()
    arguments = ["log.csv", "--test", "test.csv", "--model", "own_model.Mine", "--json"]
    assert main(["evaluate", *arguments]) == 0
    (result,) = json.loads(capsys.readouterr().out)["results"]
    assert (result["model"], result["mrr"]) == ("own_model.Mine", 1)
