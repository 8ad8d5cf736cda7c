"""List rules by example. tests/retrieval/test_list_rules.py compares them with a twin."""

import numpy as np
import polars as pl
import pytest
from samples import log

import nextclick

ITEMS = pl.DataFrame(
    {
        "item_id": list("abcdefg"),
        "title": ["Tent", "Red bag", "Blue bag", "Mug", "Rug", "Lamp", "New pot"],
        "item_group_id": [None, "bag", "bag", None, None, None, None],
        "category": [
            f"Home > {room}" for room in ("Out", "Out", "OUT", "Food", "In", "In", "Food")
        ],
        "price": [100.0, 10.0, 10.0, 5.0, 80.0, None, 20.0],
    }
)
LOG = log(*["a b"] * 4, *["a c"] * 3, *["a d"] * 2, "a e", "f")


@pytest.fixture
def model():
    return nextclick.fit(LOG, "cknn", items=ITEMS)


def listed(model, session="a", **options):
    return "".join(model.recommend(list(session), **options).items)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "bdefg"),
        ({"at_most": {"item_group_id": None}}, "bcdefg"),
        ({"at_most": {"item_group_id": 2}}, "bcdefg"),
        ({"at_most": {"category": 1, "item_group_id": None}}, "bde"),
        ({"exclude": ["b"]}, "cdefg"),
        ({"pin": {"c": 3}}, "decfg"),
        ({"pin": {"g": 1, "e": 9}}, "gbdfe"),
        ({"pin": {"a": 1, "typo": 2, "d": 3}, "exclude": ["d"]}, "befg"),
        ({"offset": 1, "n": 2}, "de"),
        ({"offset": 50}, ""),
        ({"where": {"category": {"same": False}}}, "defg"),
        ({"where": {"category": {"same": False, "not": "In"}}}, "dg"),
        ({"where": {"category": {"same": True}}}, "b"),
        ({"boost": [{"where": {"category": "In"}, "by": 10}]}, "ebdfg"),
        ({"boost": [{"where": {"price": 10}, "by": np.float32(0.01)}]}, "debfg"),
        ({"boost": iter([{"where": {"category": {"same": False}}, "by": 3}])}, "dbefg"),
    ],
)
def test_rules(model, options, expected):
    assert listed(model, **options) == expected


def test_a_new_product_is_the_current_item(model):
    assert listed(model, "ag", where={"category": {"same": True}}, pin={"g": 1}) == "d"


def test_a_bare_cart_is_compared_whole(model):
    assert listed(model, "", cart=["a", "e"], where={"category": {"same": False}}) == "dg"


def test_rules_follow_changes_to_items(model):
    rules = {"where": {"category": {"same": True}}, "pin": {"c": 1}}
    for _ in range(3):
        assert listed(model, **rules) == "c"
    model.set_item("f", category="Home > Out")
    model.set_item("c", available=False)
    assert listed(model, **rules) == "bf"
    for item in "af":
        model.set_item(item, category="Garden")
    assert listed(model, **rules) == "f"


def test_revenue_weighs_by_price_and_needs_one():
    orders = LOG.with_columns(event=pl.lit("purchase"))
    model = nextclick.fit(orders, "popular", items=ITEMS)
    found = model.recommend([], goal="revenue")
    assert found.items == list("aebdfg")
    assert found.scores[:4] == [1000, 80, 40, 10]
    with pytest.raises(nextclick.InputError, match="needs prices"):
        nextclick.fit(orders, "popular", items=ITEMS.drop("price")).recommend([], goal="revenue")


def test_reasons_and_fields(model):
    boost = [{"where": {"category": "In"}, "by": 10}, {"where": {"price": 5}, "by": 0.5}]
    found = model.recommend(["a"], pin={"g": 2}, boost=boost, explain=True, fields=["price"])
    assert found.sources == ["cknn", "pinned", "cknn", "cknn", "trending"]
    assert found.reasons[:4] == [
        "Boosted by a rule (score times 10). 1 visitor opened it right after Tent",
        "Pinned by a rule",
        "4 visitors opened it right after Tent",
        "Buried by a rule (score times 0.5). 2 visitors opened it right after Tent",
    ]
    assert "rule" not in found.reasons[4]  # the fill is not boosted
    assert found.fields == [{"price": price} for price in (80, 20, 10, 5, None)]
    page = model.recommend(["a"], 2, pin={"g": 2}, boost=boost, explain=True, offset=2)
    assert page.reasons == found.reasons[2:4]
    assert model.recommend(["a"], 1, fields=["*"]).fields == [model.item("b")]


def test_rank_drops_nothing(model):
    model.set_item("d", available=False)
    given = ["typo", "g", "d", "f", "e", "c", "a", "b", "c"]
    found = model.rank([("e", "purchase"), "a"], given, explain=True, fields=["title"])
    assert found.items == ["a", "b", "c", "f", "g", "typo", "d", "e"]
    assert found.sources[2:] == ["cknn", *["trending"] * 2, "unknown", "unavailable", "excluded"]
    assert found.reasons[-2] == "Put last, as it is not available"
    assert found.fields[-3:] == [{"title": None}, {"title": "Mug"}, {"title": "Rug"}]
    capped = model.rank(["a"], list("cbfe"), at_most={"item_group_id": 1})
    assert list(zip(capped.items, capped.sources, strict=True)) == [
        ("b", "cknn"),
        ("e", "cknn"),
        ("f", "trending"),
        ("c", "cknn"),
    ]
    with pytest.raises(nextclick.InputError, match="up to 1,000 candidates"):
        model.rank(["a"], range(1001))
    with pytest.raises(nextclick.InputError, match="no offset"):
        model.rank(["a"], ["b"], offset=1)


def test_the_blend_scores_every_candidate_and_pages_fit_together(blend):
    given = [str(item) for item in range(1, 400) if item in blend and item % 5 == 0]
    found = blend.rank([1, 5], given)
    assert sorted(found.items) == sorted(given)
    pairs = zip(found.scores, found.sources, strict=True)
    assert all((score > 0) == (source != "unavailable") for score, source in pairs)
    for item in range(1, 40):
        pages = [blend.recommend([item], 10, offset=first).items for first in range(0, 150, 10)]
        assert [item for page in pages for item in page] == blend.recommend([item], 150).items


def test_the_fill_of_a_large_catalogue():
    count = 30_000
    clicks = pl.DataFrame({"session_id": range(count), "item_id": range(count)})
    items = clicks.select("item_id", pair=pl.col("item_id") // 2, half=pl.col("item_id") // 4000)
    model = nextclick.fit(clicks, "cknn", items=items)
    assert model.recommend([count - 1], where={"pair": {"same": True}}).items == [count - 2]
    # It passes over 5,000 items at most, whatever the length.
    for n in (3, 20, 9000):
        assert model.recommend([], n, at_most={"half": 1}).items == [29_999, 27_999]


def test_an_export_follows_the_rules(model, tmp_path):
    model.set_item("g", tags=["hot", "new"])
    rules = {"pin": {"g": 3}, "offset": 1, "where": {"category": {"same": False}}, "explain": True}
    model.export(tmp_path / "lists.csv", n=2, fields=["price", "tags"], **rules)
    table = pl.read_csv(tmp_path / "lists.csv")
    for item in "abcdefg":
        rows, found = table.filter(for_item_id=item), model.recommend([item], 2, **rules)
        assert rows["item_id"].to_list() == found.items
        assert rows["reason"].to_list() == found.reasons
        assert rows["rank"].to_list() == [2, 3]
    assert set(table.filter(item_id="g").select("price", "tags").rows()) == {(20, "hot|new")}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"at_most": {"famly": 1}}, "in at_most, no item has the attribute 'famly'"),
        ({"at_most": {"category": 0}}, "at_most 'category' must be from 1"),
        ({"at_most": {"category": 1.5}}, "whole number"),
        ({"at_most": 2}, "at_most takes"),
        ({"pin": {"b": 2, "c": 2}}, "both 'b' and 'c' in place 2"),
        ({"pin": {"b": 0}}, "the place of the pin 'b' must be from 1"),
        ({"pin": ["b"]}, "pin takes"),
        *(
            ({"boost": [{"where": {"price": 5}, "by": by}]}, "boost 1 has by=.*above 0")
            for by in (0, -1, float("nan"), float("inf"), "2", True, None, 10**400)
        ),
        ({"boost": [{"where": {"brand": "A"}, "by": 2}]}, "in boost, no item has .* 'brand'"),
        ({"boost": [{"by": 2}]}, "boost 1 needs just a where and a by"),
        ({"boost": {"where": {"price": 5}, "by": 2}}, "boost must be a list"),
        ({"where": {"category": {"same": "no"}}}, "same must be true or false"),
        ({"where": {"brand": {"same": True}}}, "no item has the attribute 'brand'"),
        ({"offset": -1}, "offset must be from 0"),
        ({"fields": ["picture"]}, "in fields, no item has the attribute 'picture'"),
        ({"fields": "title"}, "fields must be a list"),
    ],
)
def test_bad_rules_are_named(model, options, cause):
    with pytest.raises(nextclick.InputError, match=cause):
        model.recommend(["a"], **options)
