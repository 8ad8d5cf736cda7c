"""After the trending items, a list goes on through the item table."""

import random

import pytest
from samples import log

import nextclick

TABLE = [{"id": item, "title": item, "category": "old"} for item in "zabc"]


@pytest.fixture(params=["cknn", "popular"])
def model(request):
    return nextclick.fit(log("a b", "b"), request.param, items=TABLE, open_catalogue=True)


def test_items_without_clicks_come_last_in_the_order_of_the_table(model):
    found = model.recommend(["a"])
    assert found.items == ["b", "z", "c"]
    assert (found.scores[1:], found.sources[1:]) == ([0, 0], ["trending"] * 2)
    assert model.recommend(["a"], fill=False).items == ["b"]


def test_a_current_item_without_clicks_is_not_listed(model):
    assert model.recommend(["z"]).items == ["b", "a", "c"]
    assert model.recommend(["a", "z"]).items == ["b", "a", "c"]
    assert model.recommend(["z"], repeats="allow").items == ["b", "a", "z", "c"]


def test_new_products_are_listed_when_they_alone_are_asked_for(model):
    model.set_item("r", category="new")
    assert model.recommend([], where={"category": "new"}).items == ["r"]
    for item in "qp":
        model.set_item(item, category="new")
    assert model.recommend(["a"], where={"category": "new"}).items == ["r", "q", "p"]
    assert model.recommend(["a"], only=["p", "q", "r"]).items == ["r", "q", "p"]
    assert model.recommend(["q"], where={"category": {"same": True}}).items == ["r", "p"]


def test_an_item_that_only_erased_events_named_is_never_listed(model):
    model.learn_click("gone", "secret")
    assert "secret" in model.recommend([]).items
    model.forget("gone")
    for options in ({}, {"only": ["secret", "c"]}, {"pin": {"secret": 1}}):
        assert "secret" not in model.recommend([], **options).items


def test_the_fill_follows_random_changes():
    draw = random.Random(0)
    table = {item: {"size": item // 100, "available": item % 7 > 0} for item in range(400)}
    rows = [{"id": item} | row for item, row in table.items()]
    model = nextclick.fit(model="cknn", items=rows)
    for _ in range(60):
        item = draw.randrange(430)
        table[item] = {"size": draw.randrange(5), "available": draw.random() < 0.8}
        model.set_item(item, **table[item])
        for least in (0, 1, 4):  # all, many and few items
            only = draw.choice([None, draw.sample(range(430), 50)])
            expected = [
                item
                for item, row in table.items()
                if row["available"] and row["size"] >= least and (only is None or item in only)
            ]
            where = {"size": {"min": least}} if least else None
            for caps in (None, {"size": 1000}):
                found = model.recommend([], 500, where=where, only=only, at_most=caps)
                assert found.items == expected
