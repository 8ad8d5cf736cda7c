import numpy as np
import polars as pl
import pytest

import nextclick


@pytest.fixture(scope="module")
def log(full_shop):
    return full_shop.clicks.to_frame().join(full_shop.items, "item_id", maintain_order="left")


@pytest.mark.parametrize("views_only", [False, True])
def test_it_is_seeded_skewed_and_of_the_exact_size(views_only):
    def simulate(*arguments):
        return nextclick.simulate_shop(*arguments, views_only=views_only).clicks

    clicks = simulate(20_000, 400, 10, 1)
    assert clicks.to_frame().equals(simulate(20_000, 400, 10, 1).to_frame())
    assert not clicks.to_frame().equals(simulate(20_000, 400, 10, 2).to_frame())
    assert np.sort(np.bincount(clicks.items))[-40:].sum() > len(clicks) / 4
    assert (clicks.types is None) == (clicks.visitors is None) == views_only
    for size, items, days in [(1, 1, 1), (7, 1, 1), (500, 3, 10_000), (999, 121, 1)]:
        assert len(nextclick.read_clicks(simulate(size, items, days).to_frame())) == size


def test_every_seed_trades_in_the_same_items(full_shop):
    assert nextclick.simulate_shop(10, 400, seed=9).items.equals(full_shop.items)
    assert full_shop.items["title"].n_unique() == 400
    groups = full_shop.items.group_by("item_group_id").agg(pl.col("colour", "price").n_unique())
    assert set(groups.select("colour", "price").rows()) == {(4, 1)}


def test_orders_come_from_carts_at_one_time_and_at_the_price(log):
    bought, carted = log.filter(event="purchase"), log.filter(event="cart")
    assert 0.02 * len(log) < len(bought) < len(carted)
    assert bought.join(carted, ["session_id", "item_id"], "anti").is_empty()
    assert bought.n_unique(["session_id", "time"]) == bought["session_id"].n_unique()
    assert set(bought["value"] / bought["price"]) == {1, 2, 3}
    assert log["value"].count() == len(bought)


def test_complements_are_bought_together(log):
    orders = log.filter(event="purchase").group_by("session_id").agg(pl.col("title").str.join(","))
    tents, bags = (orders["title"].str.contains(name) for name in ("tent", "sleeping bag"))
    assert bags.filter(tents).mean() > 2 * bags.filter(~tents).mean()


def test_visitors_return_and_reorder_beside_guests(log):
    assert 0.1 < log["visitor_id"].null_count() / len(log) < 0.3
    known = log.drop_nulls("visitor_id")
    assert known["session_id"].n_unique() > 1.5 * known["visitor_id"].n_unique()
    bought = known.filter(event="purchase")
    assert bought.n_unique(["visitor_id", "item_id"]) < 0.95 * len(bought)
