"""The usual widgets, each as the `model` option of a list."""

import random
from collections import Counter

import polars as pl
import pytest
from samples import scores, shop_frame

import nextclick
from nextclick import InputError

ROWS = [
    ("s1", "tent", 0, "view", "ann"),
    ("s1", "tent", 1, "purchase", "ann"),
    ("s1", "pegs", 1, "purchase", "ann"),
    ("s1", "lamp", 1, "purchase", "ann"),
    ("s1", "lamp", 1, "purchase", "ann"),
    ("s2", "tent", 10, "purchase", "bob"),
    ("s2", "pegs", 10, "purchase", "bob"),
    ("s2", "map", 11, "view", "bob"),
    ("s3", "map", 20, "view", "ann"),
    ("s3", "tent", 21, "view", "ann"),
    ("s3", "stove", 22, "view", "ann"),
    ("s4", "map", 30, "view", None),
    ("s4", "pegs", 31, "purchase", None),
    ("s5", "map", 40, "view", None),
]


@pytest.fixture
def model():
    return nextclick.fit(shop_frame(ROWS), "popular")


def test_together_needs_two_orders_and_follows_a_cart(model):
    asked = {"model": "together", "fill": False, "explain": True}
    found = model.recommend(["tent"], **asked)
    assert (scores(found), found.sources) == ({"pegs": 2}, ["together"])
    assert found.reasons == ["Bought together with tent 2 times"]
    assert model.recommend([], cart=["tent"], **asked) == found
    model.set_item("new", title="New")
    assert model.recommend(["tent", "new"], **asked).items == []
    model.forget("s2")
    assert model.recommend(["tent"], **asked).items == []


def test_two_orders_of_one_visit_were_not_bought_together():
    rows = [
        (session, item, second, "purchase", None)
        for session in ("s1", "s2")
        for item, second in (("map", 0), ("tent", 600), ("pegs", 602), ("lamp", 1200))
    ]
    model = nextclick.fit(shop_frame(rows), "together")
    assert scores(model.recommend(["tent"], fill=False)) == {"pegs": 2}
    assert "Bought together" in str(model.explain(["tent"], "pegs"))
    assert "Bought together" not in str(model.explain(["tent"], "lamp"))


def test_together_finds_old_orders_behind_many_views():
    views = [(f"v{n}", "tent", 100 + n, "view", None) for n in range(2000)]
    model = nextclick.fit(shop_frame(ROWS + views), "together")
    assert scores(model.recommend(["tent"], fill=False)) == {"pegs": 2}


def test_recent_is_newest_first_and_never_filled(model):
    found = model.recommend(["lamp", "map", "pegs"], model="recent", visitor_id="ann", explain=True)
    assert found.items == ["map", "lamp", "stove", "tent"]
    assert found.reasons[2].startswith("You looked at this")
    assert model.recommend([], model="recent").items == []
    assert model.recommend_many([["map"]], model="recent")[0].items == []


def test_recent_keeps_apart_the_people_who_shared_a_session(model):
    model.learn_click("shared", "lamp", visitor_id="cy")
    model.learn_click("shared", "map", visitor_id="di")
    assert model.recommend([], model="recent", visitor_id="cy").items == ["lamp"]
    assert model.recommend([], model="recent", visitor_id="di").items == ["map"]


def test_newest_goes_by_first_appearance(model):
    assert model.recommend([], model="newest").items == ["stove", "map", "lamp", "pegs", "tent"]
    model.learn_click("s6", "hat")
    assert model.recommend(["stove"], 2, model="newest").items == ["hat", "map"]


def test_newest_follows_published_dates():
    dates = {"tent": "2021-03-01", "map": "2019-01-01", "unopened": "2022-05-04"}
    items = pl.DataFrame({"item_id": list(dates), "published": list(dates.values())})
    model = nextclick.fit(shop_frame(ROWS), "popular", items=items)
    found = model.recommend([], model="newest", explain=True)
    assert found.items == ["unopened", "tent", "map"]
    assert found.reasons[0] == "Published 2022-05-04"
    model.set_item("map", published="2022-06-01")
    model.set_item("old", published="2001-01-01")
    assert model.recommend([], model="newest").items == ["map", "unopened", "tent", "old"]
    assert model.rank([], ["old", "tent"], model="newest").items == ["tent", "old"]


def test_popular_history_and_the_fill_follow_the_goal(model):
    assert model.recommend([], 1).items == ["map"]
    found = model.recommend([], 3, goal="purchase", explain=True)
    assert scores(found) == {"pegs": 3, "tent": 2, "lamp": 2}
    assert found.reasons[0] == "Bought 3 times in all"
    assert model.recommend([], 1, model="together", goal="purchase").items == ["pegs"]
    own = model.recommend([], visitor_id="ann", model="history", goal="purchase", fill=False)
    assert own.items == ["lamp", "tent", "pegs"]


def test_the_fill_follows_the_goal_from_the_first_purchase():
    model = nextclick.fit(shop_frame([row for row in ROWS if row[3] == "view"]), "together")
    model.learn_click("s6", "stove", event="purchase")
    assert model.recommend([], 1, goal="purchase").items == ["stove"]


@pytest.mark.parametrize("seed", range(5))
def test_sales_are_counted_alike_through_learning_erasure_and_saving(seed, tmp_path):
    draw = random.Random(seed)
    times = draw.sample(range(900_000), 150)
    rows = [
        (f"s{draw.randrange(25)}", draw.choice("abcdefgh"), time, kind, None)
        for time, kind in zip(times, draw.choices(["view", "purchase"], k=150), strict=True)
    ]
    for session, _, time, kind, _ in rows[::2]:  # further lines, some too late for the order
        rows += [(session, item, time + draw.randrange(90), kind, None) for item in "ab"]
    model = nextclick.fit(shop_frame(rows[:70]), "popular")
    asked = {"goal": "purchase", "fill": False, "repeats": "allow"}
    for name in ("trending", "together"):
        model.recommend([], model=name)
    model.learn(shop_frame(rows[70:]))
    for session in draw.sample(range(25), 15):
        model.forget(f"s{session}")
        rows = [row for row in rows if row[0] != f"s{session}"]

    sold = [(session, item) for session, item, _, kind, _ in rows if kind == "purchase"]
    lines = sorted((time, session, item) for session, item, time, kind, _ in rows if kind != "view")
    ordered_at = {session: time for time, session, item in lines if item == "a"}
    with_a = {
        (session, item)
        for time, session, item in lines
        if session in ordered_at and abs(time - ordered_at[session]) <= 60
    }
    shared = Counter(item for _, item in with_a if item != "a")
    assert max(shared.values()) >= 2
    together = scores(model.recommend(["a"], model="together", **asked))
    assert together == {item: count for item, count in shared.items() if count >= 2}
    assert Counter(scores(model.recommend([], **asked))) == Counter(item for _, item in sold)
    trending = model.recommend([], model="trending", **asked)
    fresh = nextclick.fit(shop_frame(rows), "popular")
    assert trending == fresh.recommend([], model="trending", **asked)
    model.save(tmp_path)
    assert trending == nextclick.load(tmp_path).recommend([], model="trending", **asked)


def test_a_model_that_needs_training_is_refused(model):
    with pytest.raises(InputError, match="needs training"):
        model.recommend([], model="blend")
    with pytest.raises(InputError, match="there is no model 'best'"):
        model.recommend([], model="best")


def test_a_list_ends_when_every_value_is_at_its_cap():
    items = pl.DataFrame({"item_id": range(400), "brand": list("ABCD") * 100})
    model = nextclick.fit(model="newest", items=items)
    options = nextclick.ListOptions(at_most={"brand": 3})
    assert model._writer.searcher.request(options).n == 12
    assert model.recommend([], at_most={"brand": 3}).items == list(range(399, 387, -1))
    model.set_item(0, brand=None)
    assert model.recommend([], at_most={"brand": 3}).items[12:] == [0]


def test_rank_is_the_same_for_candidates_in_any_order(shop, blend):
    draw, candidates = random.Random(0), shop.items["item_id"].to_list()
    for name in (None, "popular", "together"):
        first = blend.rank([1, 2], candidates, model=name)
        assert blend.rank([1, 2], draw.sample(candidates, len(candidates)), model=name) == first


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("customer\nann\nbob\nann\n", {}),
        ("name,number\nAnn A,ann\nBob B,bob\n", {"visitor": "number"}),
        (shop_frame(ROWS).write_csv(), {}),
    ],
)
def test_an_export_has_each_visitors_list(model, tmp_path, text, reading):
    (tmp_path / "who.csv").write_text(text)
    path = tmp_path / "lists.parquet"
    model.export(path, visitors=tmp_path / "who.csv", model="recent", **reading)
    assert pl.read_parquet(path).select("visitor_id", "item_id").rows() == [
        ("ann", "stove"),
        ("ann", "tent"),
        ("ann", "map"),
        ("bob", "map"),
    ]
