import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import log

import nextclick
from nextclick import InputError
from nextclick.retrieval import filter_cache
from nextclick.runtime.item_search import search
from nextclick.threads import BusyError, without_waiting

L = log("a b", "a c", "a b")

ITEMS = [
    {"id": "a", "title": "Tent for two", "category": "Camping", "price": 100, "new": True},
    {"id": "b", "title": "Café mug", "category": "Home > Kitchen > Cups", "price": 7, "new": False},
    {"id": "c", "title": "Content knives", "category": "CAMPING", "price": "9,50 €", "size": "40"},
]


@pytest.fixture
def model():
    return nextclick.fit(L, "cknn", items=ITEMS)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"category": "camping"}, "ac"),
        ({"Category": "Home>kitchen"}, "b"),
        ({"category": ["Cups", "Sofas"]}, "b"),
        ({"category": "Kitchen > Home"}, ""),
        ({"price": "9.50"}, "c"),
        ({"price": {"min": "$8", "max": "99,5"}}, "c"),
        ({"new": "yes"}, "a"),
        ({"new": 0}, "b"),
        ({"size": 40}, "c"),
        ({"size": {"min": 38}}, "c"),
    ],
)
def test_conditions(model, where, expected):
    assert sorted(model.recommend([], where=where).items) == list(expected)


def nested(depth):
    inner = 1
    for _ in range(depth):
        inner = {"not": inner}
    return inner


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"category": {"max": 3}}, "'category' holds text, such as 'Camping', so min and max"),
        ({"category": 7}, "holds text, such as 'Camping', so it cannot be 7"),
        ({"category": True}, "cannot be True"),
        ({"price": "cheap"}, "'price' holds numbers, so it cannot be 'cheap'"),
        ({"price": {"max": "cheap"}}, "with numbers, not 'cheap'"),
        ({"new": "maybe"}, "holds true or false"),
        ({"price": None}, "must be text, a number"),
        ({"price": nested(2)}, "nested too deeply"),
        ({"price": nested(100_000)}, "nested too deeply"),
        ({"price": list(range(10_001))}, "up to 10,000 values"),
        ({"title": "x" * 600_000}, "up to 500,000 characters"),
        (dict.fromkeys(map(str, range(33)), 1), "up to 32 conditions"),
        ([], "up to 32 conditions"),
    ],
    ids=range(13),
)
def test_refusals(model, where, cause):
    with pytest.raises(InputError, match=cause):
        model.recommend([], where=where)


colours = st.sampled_from(["red", "RED", "blue", "green"])
rows = st.fixed_dictionaries(
    {},
    optional={
        "colour": st.none() | colours | st.lists(colours, max_size=2),
        "price": st.none() | st.integers(1, 5),
        "available": st.booleans(),
    },
)
conditions = st.fixed_dictionaries(
    {},
    optional={
        "colour": st.lists(colours, max_size=2) | st.fixed_dictionaries({"not": colours}),
        "price": st.fixed_dictionaries({"min": st.integers(1, 5)}),
    },
)


def meets(row, where):
    held = row.get("colour") or []
    held = {colour.lower() for colour in ([held] if isinstance(held, str) else held)}
    wanted = where.get("colour")
    if isinstance(wanted, dict) and (not held or wanted["not"].lower() in held):
        return False
    if isinstance(wanted, list) and not held & {colour.lower() for colour in wanted}:
        return False
    is_dear = (row.get("price") or 0) >= where.get("price", {"min": 0})["min"]
    return is_dear and row.get("available", True)


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.none() | rows), max_size=8), conditions)
def test_filters_and_arrays_follow_changes(changes, where):
    twin = {"a": {"colour": "red", "price": 3, "available": True}}
    model = nextclick.fit(L, "popular", items=[{"id": "a"} | twin["a"]])
    model.learn_click("s", "d")
    for item, row in changes:
        if row is None:
            model.remove_item(item)
            twin.pop(item, None)
        else:
            model.set_item(item, **row)
            twin[item] = twin.get(item, {}) | row
        expected = sorted(item for item, held in twin.items() if meets(held, where))
        assert sorted(model.recommend([], where=where).items) == expected
        searcher = model._writer.searcher
        number, cache = searcher.index.vocabulary.find(item), searcher.filter_cache
        assert max(0, cache.prices()[number]) == (twin.get(item, {}).get("price") or 0)
        assert bool(cache.codes_of("colour")[number]) == bool(twin.get(item, {}).get("colour"))


def test_codes_are_blind_to_case(model):
    a, b, c = model._writer.searcher.filter_cache.codes_of("category")[:3]
    assert a == c != b


def test_a_filter_in_use_stays_built(model, monkeypatch):
    monkeypatch.setattr(filter_cache, "MAX_FILTERS", 4)
    writer, usual = model._writer, {"category": "Camping"}

    def built(where):
        return without_waiting(lambda: writer.searcher.filter_cache.filters(where))

    with pytest.raises(BusyError):
        built(usual)
    for where in [usual, usual, *({"price": {"max": n}} for n in range(20))]:
        model.recommend([], where=where)
    model.set_item("b", price=8)
    model.set_items([*ITEMS, {"id": "d", "brand": "New"}], replace=True)
    model.retrain()
    assert built(usual).permitted.sum() == 2
    with pytest.raises(BusyError):
        built({"price": {"max": 0}})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cafe", ["b"]),
        ("tents", ["a"]),
        ("tent", ["a", "c"]),
        ("knife", ["c"]),
        ("KITCHEN mugs", ["b"]),
        ("camping two", ["a"]),
        ("typo-4", ["TYPO-404"]),
        ("c", ["c", "a", "b"]),
        ("sofa", []),
    ],
)
def test_search(model, text, expected):
    model.learn_click("s", "TYPO-404")
    assert search(model._writer.searcher, text, 10) == (expected, len(expected))
    assert search(model._writer.searcher, text, 1) == (expected[:1], len(expected))
