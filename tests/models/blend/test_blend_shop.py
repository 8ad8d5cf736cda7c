"""Carts, purchases, history and attributes in the blend."""

import json
import random
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from samples import L, shop_frame

import nextclick
from nextclick.errors import DamagedError
from nextclick.models.blend import rankers
from nextclick.models.spec import MODELS
from nextclick.runtime import storing

GOODS = [f"g{number}" for number in range(40)]


def tents():
    """People look at tent after tent, and buy pegs with one. Stoves go with gas."""
    visits = [
        [("tent", "view"), ("tarp", "view"), ("hut", "view")],
        [("tent", "view"), ("tarp", "view")],
        [("tent", "cart"), ("pegs", "cart"), ("tent", "purchase"), ("pegs", "purchase")],
        [("stove", "cart"), ("gas", "cart")],
    ]
    return shop_frame(
        [
            (f"s{n}", item, 100 * n + step, kind, "ann" if n == 2 else None)
            for n in range(24)
            for step, (item, kind) in enumerate(visits[n % 4])
        ]
    )


@pytest.fixture(scope="module")
def small():
    return nextclick.fit(tents())


def returning(comes_back):
    """Each visitor has three favourites, which they open again and again, or never again."""
    draw, rows = random.Random(1), []
    for session in range(3000):
        visitor = session % 300
        own = random.Random(visitor).sample(GOODS, len(GOODS))
        turn = session // 300
        chosen = draw.sample(own[:3], 2) if comes_back else own[2 * turn : 2 * turn + 2]
        rows += [(f"s{session}", item, 60 * session, "view", f"v{visitor}") for item in chosen]
    return shop_frame(rows)


def test_the_goal_changes_the_list(small):
    assert small.recommend(["tent"], 1).items == ["tarp"]
    assert small.recommend([("tent", "cart")], 1, goal="purchase").items == ["pegs"]
    assert "Views stand in" in nextclick.fit(L).recommend(["a"], goal="purchase").note


@pytest.mark.parametrize("name", [name for name in MODELS if MODELS[name].takes_fill])
def test_a_cart_is_a_set_and_is_not_listed(name):
    model = nextclick.fit(tents(), name)
    lists = [model.recommend([], cart=cart) for cart in permutations(["tent", "stove", "hut"])]
    assert lists == lists[:1] * 6
    assert sorted(lists[0].items) == ["gas", "pegs", "tarp"]
    is_filled = name in ("trending", "history", "content", "together")
    assert "trending" not in lists[0].sources or is_filled
    bought = [("pegs", "purchase"), "stove", "tent"]
    assert sorted(model.recommend(bought).items) == ["gas", "hut", "stove", "tarp"]
    assert "pegs" in model.recommend(bought, repeats="allow").items


@pytest.mark.parametrize("name", ["cknn", "capacity"])
def test_the_sources_models_take_every_event_for_a_click(name):
    typed, plain = (nextclick.fit(log, name) for log in (tents(), tents().drop("event")))
    session = [("stove", "cart"), ("tent", "purchase")]
    found = typed.recommend(session, repeats="allow")
    assert found == plain.recommend(["stove", "tent"], repeats="allow")


def test_reasons_are_in_a_shops_words(small):
    found = small.recommend([], 1, cart=["tent"], goal="purchase", explain=True)
    assert found.reasons == ["Bought together with tent 6 times"]
    assert str(small.explain([("stove", "cart")], "gas")).startswith(
        "6 visitors put it in the cart with stove"
    )
    home = small.recommend([], 2, visitor_id="ann", repeats="allow", explain=True)
    assert sorted(home.items) == ["pegs", "tent"]
    assert home.reasons == ["You bought this in November 2023"] * 2


@pytest.mark.parametrize("comes_back", [True, False])
def test_the_ranker_learns_whether_people_come_back(comes_back):
    log = returning(comes_back)
    model, shares = nextclick.fit(log), []
    for (visitor,), own in log.head(100).group_by("visitor_id"):
        had = set(log.filter(visitor_id=visitor)["item_id"])
        shares += [item in had for item in model.recommend([], 3, visitor_id=visitor).items]
        assert set(own["item_id"]) <= had
    assert np.mean(shares) > 0.9 if comes_back else np.mean(shares) < 0.1


def test_a_history_of_any_length_is_read_in_part():
    rows = [(f"s{n // 50}", f"i{n}", n, "purchase", "v") for n in range(20_000)]
    model = nextclick.fit(shop_frame(rows), "blend:examples=0")
    found = model.recommend([], visitor_id="v", repeats="allow")
    assert len(found) == 20
    assert min(int(item[1:]) for item in found.items) > 18_000


def test_attributes_are_signals():
    """Visitors keep to one brand, and the log is too sparse to show which items go together."""
    draw, count = random.Random(2), 1500
    rows = [
        (f"s{n}", f"i{10 * int(count / 10 * draw.random() ** 3) + n * 7 % 10}", n, "view", None)
        for n in range(2500)
        for _ in range(3)
    ]
    ids = [f"i{n}" for n in range(count)]
    table = pl.DataFrame({"item_id": ids, "brand": [f"b{n % 10}" for n in range(count)]})
    log, noise = shop_frame(rows), table.with_columns(pl.col("brand").shuffle(0))
    told, misled = (nextclick.evaluate(log, items=t).results[0].hr for t in (table, noise))
    assert told > misled


def test_a_ranker_with_other_features_is_never_misread(blend):
    arrays, settings = storing.to_arrays(blend._writer)
    names = json.loads(arrays["ranker_features"].tobytes())
    names["ranker"]["item"][0][:2] = names["ranker"]["item"][0][1::-1]
    changed = np.frombuffer(json.dumps(names).encode(), np.uint8)
    assert rankers.from_arrays(arrays)
    with pytest.raises(DamagedError, match="features"):
        storing.from_arrays(arrays | {"ranker_features": changed}, **settings)
