from math import log2
from typing import get_type_hints

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from samples import L, frame, log, logs

import nextclick
from nextclick.data import split
from nextclick.models.spec import MODELS


@pytest.mark.slow
@settings(max_examples=40)
@given(logs, logs, st.sampled_from(["allow", "skip-last", "skip-seen"]), st.booleans())
def test_metrics_match_a_loop_over_the_library(train, test, repeats, live):
    test = sorted(
        ((f"t{session}", item, 10**6 + second) for session, item, second in test),
        key=lambda row: row[2],
    )
    model, seen, ranks, shown = nextclick.fit(frame(train), "cknn"), {}, [], set()
    for session, item, second in test:
        visit = seen.setdefault(session, [])
        if (
            visit
            and item not in {"allow": [], "skip-last": visit[-1:], "skip-seen": visit}[repeats]
        ):
            found = model.recommend(visit, 3, repeats=repeats, session_id=session).items
            ranks.append(found.index(item) + 1 if item in found else np.inf)
            shown.update(found)
        visit.append(item)
        if live:
            model.learn(frame([(session, item, second)]))
    assume(ranks)
    (result,) = nextclick.evaluate(
        frame(train), "cknn", test=frame(test), n=3, repeats=repeats, live=live
    ).results
    trained = {item for _, item, _ in train}
    assert result.predictions == len(ranks)
    assert result.hr == pytest.approx(np.mean(np.isfinite(ranks)))
    assert result.mrr == pytest.approx(np.mean([1 / rank for rank in ranks]))
    assert result.ndcg == pytest.approx(np.mean([1 / log2(rank + 1) for rank in ranks]))
    assert result.coverage == pytest.approx(len(shown & trained) / len(trained))


@pytest.mark.slow
def test_no_model_beats_chance_on_random_clicks():
    random = np.random.default_rng(0)
    clicks = pl.DataFrame({"sid": np.arange(30_000) // 5, "sku": random.integers(0, 400, 30_000)})
    for result in nextclick.evaluate(clicks, list(MODELS), live=True, repeats="allow").results:
        assert result.hr < 20 / 400 + 0.015, result.model


def test_live_learning_finds_new_items():
    test = log(*["x y"] * 10).with_columns(pl.col("time") + 100)
    static, live = (
        nextclick.evaluate(L, "rules", test=test, n=1, live=live).results[0]
        for live in (False, True)
    )
    assert (static.hr, live.hr) == (0, pytest.approx(0.9))


def test_results_do_not_depend_on_threads_and_differences_are_paired(shop):
    one, two = (
        nextclick.evaluate(shop.clicks, ["cknn", "cknn", "popular"], threads=threads).results
        for threads in (1, 2)
    )
    assert one[0].intervals == two[0].intervals
    assert one[0].intervals["hr"][0] < one[0].hr < one[0].intervals["hr"][1]
    assert one[1].against_first["hr"] == (0, 0)
    assert one[2].against_first["hr"][1] < 0


def test_the_cut_is_in_time(shop):
    part = split.last_days(shop.clicks, 2)
    assert "the last 2 days" in part.description
    assert part.train.times.max() < part.test.times.min()
    assert not set(part.train.sessions) & set(part.test.sessions)
    assert "moved back" in split.last_days(shop.clicks, 0.01).description
    untimed = nextclick.evaluate(shop.clicks.to_frame().drop("time"), "popular")
    assert "last tenth" in untimed.splits[0].description


def test_windows_are_averaged(shop):
    result = nextclick.evaluate(shop.clicks, "rules", windows=3, train_days=5)
    each = [
        nextclick.evaluate(part.train, "rules", test=part.test).results[0].hr
        for part in split.windows(shop.clicks, 3, 5, 1)
    ]
    assert result.results[0].hr == pytest.approx(np.mean(each))
    assert len(set(each)) == 3
    with pytest.raises(nextclick.InputError, match="too few for 90 training days"):
        nextclick.evaluate(shop.clicks, "rules", windows=5, train_days=90)


def test_tuning_resumes_and_never_sees_the_test(shop, tmp_path):
    journal, clicks = tmp_path / "trials", shop.clicks.to_frame()
    first = nextclick.tune(clicks, "cknn:k_top=50", trials=3, journal=journal)
    second = nextclick.tune(clicks, "cknn:k_top=50", trials=6, journal=journal)
    assert second.trials[:3] == first.trials
    assert first.trials[0]["spec"] == "cknn:k_top=50"
    assert len({trial["spec"] for trial in second.trials}) == 6
    assert nextclick.fit(L, second.spec).config.k_top == 50
    tested = split.last_days(shop.clicks).test.to_frame()["session_id"].implode()
    scrambled = clicks.with_columns(
        item_id=pl.when(pl.col("session_id").is_in(tested)).then(1).otherwise("item_id")
    )
    assert nextclick.tune(scrambled, "cknn:k_top=50", trials=3).trials == first.trials


def test_tuning_resumes_only_with_the_same_item_table(shop, tmp_path):
    def count_trials(items, trials):
        settings = {"items": items, "trials": trials, "journal": tmp_path / "trials"}
        return len(nextclick.tune(shop.clicks, "cknn", **settings).trials)

    assert count_trials(shop.items, 2) == count_trials(shop.items, 1) == 2
    assert count_trials(shop.items.with_columns(title=pl.lit("Other")), 1) == 1


@pytest.mark.slow
def test_the_report_needs_no_network_and_keeps_titles_as_text(shop, browser, tmp_path):
    markup = '<img src=x onerror="document.title=1"> $x$'
    items = shop.items.with_columns(title=pl.lit(markup))
    result = nextclick.evaluate(shop.clicks, ["cknn", "rules"], items=items, report=True)
    result.report.save(tmp_path / "report.html")
    page, requests = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    text = page.inner_text("main")
    assert len(requests) == 1
    assert page.locator("img").count() == 0
    assert all(
        part in text
        for part in (markup, "clear gain", "repeats=skip-last", f"{result.results[0].hr:.4f}")
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert result.to_frame()["model"].to_list() == ["cknn", "rules"]


@pytest.mark.parametrize("timed", [True, False])
def test_sessions_that_training_holds_too_are_left_out_and_counted(timed):
    whole = log("a b c", "a b d", "a e", "b a", "e c")
    train, later = whole[:8], whole[8:]
    if not timed:
        whole, train, later = (part.drop("time") for part in (whole, train, later))
    leaky, clean = (nextclick.evaluate(train, "cknn", test=test, n=2) for test in (whole, later))
    assert (leaky.to_dict()["protocol"]["overlap"], clean.overlap) == (3, 0)
    assert "3 test sessions left out" in str(leaky)
    assert (leaky.splits, leaky.results[0].mrr) == (clean.splits, clean.results[0].mrr)
    with pytest.raises(nextclick.InputError, match="in the training log too"):
        nextclick.evaluate(train, "cknn", test=train)


def test_a_reused_id_is_a_new_session_but_a_continued_session_is_not():
    reused = log("a b d", "a b d").with_columns(pl.col("time") + 100)
    assert nextclick.evaluate(L, "cknn", test=reused).overlap == 0
    assert nextclick.evaluate(L[:5], "cknn", test=L).overlap == 2


def test_every_field_of_the_protocol_is_a_typed_and_explained_keyword():
    keywords = get_type_hints(nextclick.EvaluateKeywords)
    for name, kind in get_type_hints(nextclick.Protocol).items():
        assert keywords[name] == kind
        assert f"{name}: " in nextclick.Protocol.__doc__
