import copy

import pytest
from machine import wait_for

from nextclick.runtime import item_training


@pytest.mark.parametrize("at_once", [True, False])
def test_a_new_product_gets_lookalikes_without_a_rebuild(blend, monkeypatch, at_once):
    model = copy.deepcopy(blend)
    index, popular = model._writer.index, model.recommend([], 1).items[0]
    if not at_once:
        monkeypatch.setattr(item_training, "AT_ONCE_ROWS", 0)
    model.set_item("new", **model.item(popular))
    if not at_once:
        wait_for(lambda: model.recommend(["new"], fill=False).items)
    found, known = (set(model.recommend([item], 10, fill=False).items) for item in ("new", popular))
    assert len(found & known) >= 5
    assert model._writer.index is index


def test_a_change_of_price_or_stock_trains_nothing(blend):
    model = copy.deepcopy(blend)
    trained, item = model._writer.searcher.trained, model.recommend([], 1).items[0]
    model.set_item(item, price=3, available=False)
    assert model._writer.searcher.trained is trained
