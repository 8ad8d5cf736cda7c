"""Event types, values and visitors in the index, and sessions that are cut at pauses."""

import pickle
import random

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import START, items, log, queries, shop_frame

import nextclick
from nextclick.data import timestamps as moment
from nextclick.data.events import Event
from nextclick.data.ids import id_key
from nextclick.data.units import DAY, HOUR, MINUTE, SECOND

sessions = st.integers(0, 9)
events = st.lists(st.tuples(sessions, items, st.sampled_from(["view", "cart", "purchase"])))


def rows_of(drawn):
    """Session n belongs to visitor n % 3, or to a guest, and starts in hour n."""
    return [
        (f"s{session}", item, 3600 * session + second, kind, [None, "u", "v"][session % 3])
        for second, (session, item, kind) in enumerate(drawn)
    ]


@pytest.mark.slow
@settings(max_examples=40)
@given(events, events, st.booleans(), queries)
def test_a_live_model_equals_a_fresh_fit(early, late, forget, query):
    rows = sorted(rows_of(early + late), key=lambda row: row[2])
    model = nextclick.fit(shop_frame(rows[: len(early)]), "blend:examples=0")
    for session, item, second, kind, visitor in rows[len(early) :]:
        model.learn_click(session, item, START + second, event=kind, visitor_id=visitor)
    if forget:
        assert model.forget_visitor("u") == any(row[4] == "u" for row in rows)
        rows = [row for row in rows if row[4] != "u"]
    fresh = nextclick.fit(shop_frame(rows), "blend:examples=0")
    assert model.stats == fresh.stats
    goal = "purchase" if any(row[3] != "view" for row in rows) else "view"
    for other in (model, pickle.loads(pickle.dumps(model))):
        for session in (query, []):
            for visitor in "uv":
                asked = {"visitor_id": visitor, "goal": goal}
                assert other.recommend(session, **asked) == fresh.recommend(session, **asked)


def test_types_values_and_visitors_survive_a_save_and_only_hashes_are_stored(tmp_path):
    model = nextclick.fit(log("a b"), "cknn")
    model.learn_click("s2", "a")
    model.learn_click("s2", "b", event="purchase", value=19.9, visitor_id="alice@example.com")
    model.save(tmp_path)
    records = nextclick.load(tmp_path)._writer.searcher.records_of(
        id_key("alice@example.com"), True
    )
    assert records[["type", "value"]].tolist() == [(0, 0), (2, 19.9)]
    assert not any(b"alice" in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("erased", ["u", "v"])
def test_a_shared_browser_is_erased_with_either_visitor(erased, tmp_path):
    rows = [("s1", "a", 0, "view", "u"), ("s1", "b", 1, "view", "v"), ("s2", "c", 2, "view", None)]
    model = nextclick.fit(shop_frame(rows), "cknn")
    model.learn_click("s3", "d")
    model.save(tmp_path)
    model = nextclick.load(tmp_path)
    assert model.forget_visitor(erased)
    assert [item in model for item in "abcd"] == [False, False, True, True]


def test_people_who_share_a_browser_each_have_only_their_own_events():
    owners = [None, "u", "u", "v", "v", "u"]
    rows = [("s1", "abcdef"[n], n, "view", visitor) for n, visitor in enumerate(owners)]
    model = nextclick.fit(shop_frame(rows[:4]), "cknn")
    model.learn(shop_frame(rows[4:]))
    for searcher in (model._writer.searcher, model._writer.compact()):
        ids = searcher.index.vocabulary.ids
        own = [searcher.records_of(id_key(visitor), True)["item"].tolist() for visitor in "uv"]
        assert ["".join(ids[item] for item in items) for items in own] == ["abcf", "de"]


def test_nothing_learns_from_the_order_of_an_orders_lines():
    draw = random.Random(0)
    rows = [
        (f"s{order}", item, 60 * order, "purchase", None)
        for order in range(40)
        for item in sorted(draw.sample("abcdefghijkl", 4))
    ]
    shuffled = sorted(draw.sample(rows, len(rows)), key=lambda row: row[2])
    for spec in ("rules", "blend"):
        one, other = (nextclick.fit(shop_frame(some), spec) for some in (rows, shuffled))
        learned = nextclick.fit(shop_frame([]), spec)
        learned.learn(shop_frame(shuffled))
        assert one.recommend(["c"]) == other.recommend(["c"]) == learned.recommend(["c"])


def test_an_id_that_returns_after_a_pause_starts_a_session_and_is_erased_whole(tmp_path):
    model = nextclick.fit(log("a b"), "cknn", max_session_clicks=5)
    start = START * SECOND
    clicks = [Event("u", "abc"[n % 3], start + n // 3 * DAY + n) for n in range(12)]
    model._writer.learn_each(clicks, pause=12 * HOUR)
    model.save(tmp_path)
    model = nextclick.load(tmp_path)
    assert (model.stats.sessions, model.stats.robots, len(model.session("u"))) == (5, 0, 12)
    model._writer.rebuild(model._writer.to_events().extended(nextclick.read_clicks(log("c"))))
    assert model.stats.sessions == 5
    assert model.forget("u")
    assert model.stats.clicks == 3


def test_a_visitor_without_sessions_is_cut_at_pauses():
    model = nextclick.fit(log("a b"), "cknn")
    for minutes in (0, 29, 58, 89):
        model.learn_click(None, "c", START * SECOND + minutes * MINUTE, visitor_id="u")
    assert model.stats.sessions == 3
    assert model.forget_visitor("u")
    assert model.stats.clicks == 2


def test_the_clock_moves_on_by_the_time_that_passed(monkeypatch, tmp_path):
    model = nextclick.fit(log("a b", "a b", "a b"), "trending")
    model.save(tmp_path)
    model.learn_click("s9", "c")
    assert model.recommend([]).items[-1] == "c"  # the clock has not jumped from that log to today
    later = moment.time.time_ns() + 3000 * DAY
    monkeypatch.setattr(moment.time, "time_ns", lambda: later)
    model = nextclick.load(tmp_path)
    model.learn_click("s9", "c")
    assert model.recommend([]).items[0] == "c"
    assert model._writer.index.total("now") // DAY == (START * SECOND + 3 * DAY) // DAY


def test_no_event_sets_now_past_the_wall_clock():
    soon = moment.wall_clock() + 5 * HOUR
    model = nextclick.fit(pl.DataFrame({"session_id": [1], "item_id": [1], "time": [soon]}), "cknn")
    model.learn_click(1, 2, soon)
    assert model._writer.index.total("now") <= moment.wall_clock()
    with pytest.raises(nextclick.InputError, match="over a day ahead"):
        model.learn_click(1, 2, "2099-01-01")


def test_a_log_without_times_counts_as_of_the_fit():
    model = nextclick.fit(log("a b", "a c").drop("time"), "cknn")
    model.learn_click("s9", "d", moment.wall_clock())
    model.retain(days=90)
    assert model.stats.clicks == 5


@pytest.mark.parametrize("spec", ["capacity", "bcsp"])
def test_a_forgotten_session_leaves_the_item_graph(spec):
    model = nextclick.fit(log("a b", "x y", "a x"), spec)
    model.forget("s3")
    assert model.recommend(["a"], fill=False).items == ["b"]
