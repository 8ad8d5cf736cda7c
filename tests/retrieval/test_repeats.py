"""What a visitor has bought or opened before, in their lists and in evaluation."""

import pickle
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import START, shop_frame

import nextclick
from nextclick.index.reorders import HISTORY_EVENTS
from nextclick.models.spec import MODELS


def kitchen():
    """Each of 40 customers buys a machine and coffee, and then looks at a mug and buys coffee."""
    visits = (
        [("machine", "purchase"), ("coffee", "purchase")],
        [
            ("mug", "view"),
            ("coffee", "purchase"),
        ],
    )
    rows = [
        (f"s{n}-{turn}", item, 100 * n + 10 * turn + step, kind, f"v{n}")
        for n in range(40)
        for turn, visit in enumerate(visits)
        for step, (item, kind) in enumerate(visit)
    ]
    return [*rows, ("guest", "mug", 5000, "view", None), ("guest", "spoon", 5001, "view", None)]


def worn_out():
    """Shoes are bought twice by everyone, and a lamp once."""
    return [
        (f"s{n}-{turn}", item, 1000 * n + turn, "purchase", f"v{n}")
        for n in range(200)
        for turn, item in enumerate(["lamp", "shoes", "shoes"])
    ]


@pytest.mark.parametrize("name", MODELS)
def test_every_model_skips_what_the_visitor_has_had(name):
    model = nextclick.fit(shop_frame(kitchen()), name)

    def listed(repeats, visitor="v0"):
        return set(model.recommend([], visitor_id=visitor, repeats=repeats).items)

    assert listed("skip-known") <= {"spoon"}
    assert listed("skip-bought") == listed("allow") - {"machine", "coffee"}
    assert listed("skip-known") == listed("skip-bought") - {"mug"}
    assert listed("skip-known", "stranger") == listed("allow", "stranger")
    assert "spoon" not in model.recommend(["spoon", "mug"], repeats="skip-known").items


@pytest.mark.parametrize("name", ["blend", "popular", "history"])
def test_by_default_only_what_people_buy_again_is_listed(name):
    model = nextclick.fit(shop_frame(worn_out()), name)
    expected = {"shoes", "lamp"} if name == "history" else {"shoes"}
    assert set(model.recommend([], visitor_id="v0").items) == expected
    assert set(model.recommend([], visitor_id="v0", repeats="allow").items) == {"shoes", "lamp"}


def test_a_rare_item_is_judged_by_the_logs_rate():
    sale = [("last", "socks", 10**6, "purchase", "v0")]
    lamps = [row for row in worn_out() if row[1] == "lamp"]
    for rows, is_listed in ((worn_out(), True), (lamps, False)):
        model = nextclick.fit(shop_frame(rows + sale), "popular")
        assert ("socks" in model.recommend([], visitor_id="v0").items) == is_listed


def test_the_rule_follows_learning_and_erasure():
    model = nextclick.fit(shop_frame([("s", "tea", 0, "purchase", "ann")]), "popular")
    assert model.recommend([], visitor_id="ann").items == []
    for session in ("t", "u"):
        model.learn_click(session, "tea", START + 5, event="purchase", visitor_id="bo")
    assert model.recommend([], visitor_id="ann").items == ["tea"]
    model.forget_visitor("bo")
    assert model.recommend([], visitor_id="ann").items == []


def test_a_history_counts_up_to_its_limit():
    rows = [(f"s{n // 50}", f"i{n}", n, "purchase", "v") for n in range(HISTORY_EVENTS + 2)]
    found = nextclick.fit(shop_frame(rows), "popular").recommend(
        [], visitor_id="v", repeats="skip-bought"
    )
    assert sorted(found.items) == ["i0", "i1"]


def orders_in(model):
    index = model._writer.searcher.index
    counts = dict(zip(index.vocabulary.ids, index.arrays.orders.tolist(), strict=False))
    assert index.arrays.orders.sum(axis=0).tolist() == [*map(index.total, ("orders", "reorders"))]
    return {item: pair for item, pair in counts.items() if any(pair)}


EVENTS = st.tuples(
    st.sampled_from("pqrst"),
    st.sampled_from("abc"),
    st.sampled_from(["view", "cart", "purchase", "purchase"]),
    st.sampled_from([None, "u", "v"]),
)


@settings(max_examples=60)
@given(st.lists(EVENTS, min_size=1, max_size=30), st.integers(1, 30), st.sampled_from("puz"))
def test_counts_of_reorders_equal_a_plain_count(drawn, fitted, erased):
    rows = [(session, item, n, kind, who) for n, (session, item, kind, who) in enumerate(drawn)]
    model = nextclick.fit(shop_frame(rows[:fitted]), "popular")
    for session, item, second, kind, visitor in rows[fitted:]:
        model.learn_click(session, item, START + second, event=kind, visitor_id=visitor)
    model.forget(erased)
    model.forget_visitor(erased)
    gone = {erased} | {row[0] for row in rows if row[4] == erased}
    owners = {row[0]: row[4] for row in reversed(rows) if row[4] and row[0] not in gone}
    bought = {row[:2] for row in rows if row[3] == "purchase" and row[0] in owners}
    orders = Counter(item for _, item in bought)
    buyers = Counter(item for _, item in {(owners[session], item) for session, item in bought})
    expected = {item: [count, count - buyers[item]] for item, count in orders.items()}
    assert orders_in(model) == expected
    assert orders_in(pickle.loads(pickle.dumps(model))) == expected


@pytest.mark.parametrize(
    ("repeats", "live", "targets"),
    [
        ("skip-last", False, 4),
        ("skip-bought", False, 3),
        ("skip-known", False, 2),
        ("skip-bought", True, 3),
        ("skip-known", True, 1),
    ],
)
def test_evaluation_leaves_out_the_targets_that_a_policy_forbids(repeats, live, targets):
    opened = ["coffee", "mug", "spoon", "spoon"]
    test = shop_frame([(f"t{n}", item, 9000 + n, "view", "v0") for n, item in enumerate(opened)])
    (result,) = nextclick.evaluate(
        shop_frame(kitchen()), "popular", test=test, openings=True, repeats=repeats, live=live
    ).results
    assert (result.predictions, result.hr) == (targets, 1)
