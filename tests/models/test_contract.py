"""What holds for every model in the registry whose lists are filled."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from samples import L, frame, log

import nextclick
from nextclick.models.spec import MODELS


@pytest.fixture(scope="module", params=[name for name in MODELS if MODELS[name].takes_fill])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name, shop, blend):
    return blend if name == "blend" else nextclick.fit(shop.clicks, name, items=shop.items)


@pytest.fixture(scope="module")
def visits(shop):
    sessions = shop.clicks.to_frame().group_by("session_id", maintain_order=True).agg("item_id")
    return sessions["item_id"].head(150).to_list()


def test_lists_are_full_distinct_and_sorted(model, visits):
    for visit, found in zip(visits, model.recommend_many(visits, threads=2), strict=True):
        assert found == model.recommend(visit)
        assert len(set(found.items)) == 20
        assert found.scores == sorted(found.scores, reverse=True)
        assert visit[-1] not in found.items
        assert model.recommend(visit, 5).items == found.items[:5]
        assert not set(visit) & set(model.recommend(visit, repeats="skip-seen").items)
    assert len(set(model.recommend(visits[0], 300).items)) == 300


def test_filters_hold_for_the_model_and_the_fill(model, visits, shop):
    audio = set(shop.items.filter(shop.items["price"] <= 20)["item_id"])
    for visit in [*visits[:30], [], ["unknown"]]:
        best = model.recommend(visit).items
        assert len(found := model.recommend(visit, exclude=best)) == 20
        assert not set(best) & set(found.items)
        only = model.recommend(visit, only=[3, 5, 399, 5, "unknown"], repeats="allow").items
        assert sorted(only) == [3, 5, 399]
        cheap = model.recommend(visit, where={"price": {"max": 20}}).items
        assert len(cheap) == 20
        assert set(cheap) <= audio


def test_unknown_items_are_passed_over(model, name):
    assert model.recommend([1, "unknown", 2, "new"]) == model.recommend(["1", 2])
    assert set(model.recommend(["unknown"]).sources) == {
        name if name in ("popular", "newest") else "trending"
    }


def test_a_saved_model_is_as_if_never_saved(model, visits, tmp_path):
    model.save(tmp_path)
    assert nextclick.load(tmp_path).recommend_many(visits) == model.recommend_many(visits)


def test_it_learns_from_nothing_and_forgets(name):
    model = nextclick.fit(frame([]), name)
    assert model.recommend(["a"]).items == []
    model.learn(L)
    assert set(model.recommend(["a"]).items) == set("bcde")
    assert model.forget("s3")
    assert not model.forget("s3")
    assert set(model.recommend(["a"]).items) == set("bcd")


def test_unavailable_items_appear_nowhere(name):
    model = nextclick.fit(L, name)
    assert len(model.recommend(["a"], 2, exclude=["e"])) == 2
    model.set_item("b", available=False)
    for visit in (["a"], ["unknown"], []):
        assert len(found := model.recommend(visit, 3)) == 3
        assert "b" not in found.items


def test_queries_run_beside_learning(name):
    model = nextclick.fit(L, name)

    def ask():
        return {len(model.recommend(["a", "b"], 3)) for _ in range(300)}

    with ThreadPoolExecutor(3) as pool:
        asking = [pool.submit(ask) for _ in range(3)]
        for number in range(300):
            model.learn_click(f"t{number // 3}", "abcdefg"[number % 7])
        model.learn(log(*["a b f"] * 7000))
        assert [task.result() for task in asking] == [{3}] * 3
