import copy

import polars as pl
import pytest
from machine import wait_for
from samples import frame, log

import nextclick
from nextclick.runtime import item_training

TITLES = {
    "tent": "Alpine dome tent green",
    "other tent": "Alpine dome tent orange",
    "stove": "Gas stove",
    "mug": "Enamel mug",
}
TABLE = pl.DataFrame({"item_id": list(TITLES), "title": list(TITLES.values())})


@pytest.mark.parametrize("at_once", [True, False])
def test_a_new_product_has_a_list_and_is_in_others_without_a_rebuild(blend, monkeypatch, at_once):
    model = copy.deepcopy(blend)
    index, known = model._writer.index, model.recommend([], 100).items[-1]
    if not at_once:
        monkeypatch.setattr(item_training, "AT_ONCE_ROWS", 0)
    model.set_item("new", **model.item(known))
    if not at_once:
        wait_for(lambda: "blend" in model.recommend(["new"]).sources)
    own = model.recommend(["new"], 10, fill=False).items
    assert len(own) == 10
    assert known in own
    assert "new" not in own
    assert "new" in model.recommend([known], 50, fill=False).items
    assert model._writer.index is index


def test_a_change_of_price_or_stock_indexes_nothing(blend):
    model = copy.deepcopy(blend)
    content, item = model._writer.catalogue.content, model.recommend([], 1).items[0]
    model.set_item(item, price=3, available=False)
    assert model._writer.catalogue.content is content


def test_fixed_weights_lean_on_words_and_give_way_to_behaviour():
    model = nextclick.fit(frame([]), items=TABLE)
    assert model.recommend(["tent"], 1).items == ["other tent"]
    model.learn(log("tent a b c d e f stove"))
    assert model.recommend(["tent"], 1).items == ["other tent"]
    for session in range(50):
        model.learn_click(f"later {session}", "tent")
        model.learn_click(f"later {session}", "stove")
    assert model.recommend(["tent"], 2).items == ["stove", "other tent"]


def test_a_ranker_trained_without_words_keeps_its_order_and_reaches_a_new_product(shop):
    model = nextclick.fit(shop.clicks)
    known = model.recommend([], 1).items[0]
    before = model.recommend([known], 10).items
    model.set_item(known, title="Alpine dome tent green")
    model.set_item("new", title="Alpine dome tent green")
    after = model.recommend([known], 11).items
    assert "new" in after
    assert [item for item in after if item != "new"] == before
    assert model.recommend(["new"], 1).items == [known]
