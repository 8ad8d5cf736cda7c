"""Several lists on one page, the attributes that it supplies, and models that requests name."""

import time

import polars as pl
import pytest
from pages import API_KEY, Site, arms, as_admin, place
from servers import Server

import nextclick
from nextclick.serving.http.lister import MAX_TUNED_MODELS
from nextclick.serving.http.signature import sign

pytestmark = pytest.mark.slow

ITEMS = pl.DataFrame(
    {
        "item_id": list("abcdefgh"),
        "category": ["Tents"] * 4 + ["Lamps"] * 4,
        "tags": ["red|new", "red", "blue", "new"] * 2,
        "margin": range(8),
    }
)
SESSIONS = ["ab", "ab", "abc", "acd", "ae", "bf", "cg", "h"]
LOG = pl.DataFrame(
    [(session, item) for session, items in enumerate(SESSIONS) for item in items],
    ["session_id", "item_id"],
    orient="row",
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, site = tmp_path_factory.mktemp("page") / "model", Site()
    nextclick.fit(LOG, "cknn", items=ITEMS).save(folder)
    server = as_admin(Server(folder, *site.options, "--public-rate", 100_000))
    server.origin = site.url
    yield server
    server.kill()


def from_page(server, route, **body):
    headers = {"origin": server.origin, "authorization": ""}
    return server.http.post(f"/v1/public/{route}", json=body, headers=headers)


def lists(server, *wanted, **who):
    wanted = [{"placement": each} if isinstance(each, str) else each for each in wanted]
    return from_page(server, "recommend", lists=wanted, **who).raise_for_status().json()["lists"]


def items(server, *wanted, **who):
    return [each["items"] for each in lists(server, *wanted, **who)]


def test_a_pages_lists_share_no_item_and_each_counts_once(server):
    place(server, "top", model="popular", n=2)
    place(server, "pinned", model="popular", n=3, pin={"a": 1}, exclude=["c"])
    place(server, "ours", model="none")
    whole = server.recommend(items=[], model="popular")["items"]
    assert whole[:3] == ["a", "b", "c"]
    who = {"visitor": "browser-1", "session": "session-1"}
    wanted = [{"placement": name, "request_id": 1} for name in ("top", "ours", "pinned")]
    found = lists(server, *wanted, **who)
    assert [each["items"] for each in found] == [whole[:2], [], whole[3:6]]
    assert lists(server, *wanted, **who) == found
    assert [arms(server, name)["default"]["lists"] for name in ("top", "pinned")] == [1, 1]
    assert from_page(server, "recommend", placement="pinned").json()["items"][0] == "a"


def test_one_wrong_list_spares_the_others_and_shows_in_health(server):
    place(server, "spared", n=1)
    wrong, right = lists(server, "mistyped", "spared")
    assert ("mistyped" in wrong["error"], len(right["items"])) == (True, 1)
    assert "mistyped" in str(server.http.get("/v1/overview").json()["errors"])
    one = {"placement": "spared"}
    for body in (
        {},
        {"lists": []},
        {"lists": [one] * 21},
        {"lists": [one], "item": "a"},
        {"lists": [one | {"model": "history"}]},
        {"lists": [one | {"where": {"margin": 1}}]},
        {"lists": [one | {"page": {"category": ["Tents", "Lamps"]}}]},
        {"lists": [one | {"page": {"category": {"not": "Tents"}}}]},
    ):
        assert from_page(server, "recommend", **body).status_code == 422, body


def test_a_page_only_narrows_a_list_by_known_values_of_named_attributes(server):
    def listed(**supplied):
        (found,) = lists(server, {"placement": "shelf", "page": supplied})
        return found.get("error") or "".join(sorted(found["items"]))

    place(server, "shelf", page=["category", "tags"], where={"tags": {"not": "blue"}})
    assert listed() == "abdefh"
    assert listed(category="Tents") == listed(Category=" TENTS") == "abd"
    assert listed(category="Lamps", tags="new") == "eh"
    assert listed(tags="blue") == ""
    assert "does not name 'margin'" in listed(margin="1")
    for unknown in ("Boats", "red|blue", "red,blue"):
        assert f"no item has {unknown!r}" in listed(tags=unknown)
    for definition in ({"page": ["size"]}, {"arms": {"x": {}, "y": {"page": ["tags"]}}}):
        assert server.http.put("/v1/placements/shelf", json=definition).status_code == 422


@pytest.mark.parametrize("model", ["history", "recent"])
def test_nobody_gets_anothers_history(server, model):
    place(server, model, model=model, fill=False)
    customer, long_ago = f"customer-{model}", time.time() - 9e4
    elsewhere = {"visitor_id": customer, "session_id": f"laptop-{model}", "time": long_ago}
    server.http.post("/v1/clicks", json={"clicks": [elsewhere | {"item_id": "g"}]})
    browser = {"visitor": f"browser-{model}", "session": f"session-{model}"}
    now = int(time.time())
    signed = browser | {"customer": customer, "signature": sign(API_KEY, customer, now + 600)}
    assert items(server, model, **signed) == [["g"]]
    from_page(server, "events", events=[{"item": "h", "id": 1}], **signed).raise_for_status()
    for stranger in (
        {},
        browser,  # whoever comes to it next
        browser | {"session": f"later-{model}"},
        signed | {"signature": sign(API_KEY, customer, now - 1)},
        {"visitor": customer, "session": elsewhere["session_id"]},
    ):
        assert "g" not in items(server, model, **stranger)[0], stranger
    assert items(server, model) == [[]]
    assert items(server, model, visitor="a-stranger", session="a-stranger") == [[]]


def test_recent_views_may_repeat_other_lists_and_take_nothing_from_them(server):
    place(server, "seen", model="recent")
    place(server, "best", model="popular", n=2, repeats="allow")
    who = {"visitor": "browser-2", "session": "session-2"}
    views = [{"item": item, "id": item, "age": age} for item, age in (("a", 9), ("b", 5), ("c", 1))]
    from_page(server, "events", events=views, **who).raise_for_status()
    seen = {"placement": "seen", "item": "c"}
    before, best, after = items(server, seen, "best", seen, **who)
    assert (before, sorted(best), after) == (["b", "a"], ["a", "b"], ["b", "a"])


def test_a_request_names_a_model_like_any_other_option(server):
    place(server, "named", model="trending")
    ask = {"items": [], "model": "popular", "n": 1}
    for route, more in [
        ("recommend", {}),
        ("recommend", {"placement": "named"}),
        ("rank", {"candidates": ["h", "a"]}),
        ("preview", {"placement": "named"}),
    ]:
        found = server.http.post(f"/v1/{route}", json=ask | more).json()
        assert (found["items"][0], found["sources"][0]) == ("a", "popular")
    clicks = server.metric("model_clicks")
    for model, cause in (("blend", "training"), ("none", "no model"), ("cknn:x=1", "no key")):
        body = {"session_id": "s", "click": "a", "model": model}
        reply = server.http.post("/v1/recommend", json=body)
        assert (reply.status_code, cause in reply.text) == (422, True)
    assert server.metric("model_clicks") == clicks


def test_requests_cannot_make_the_service_hold_any_number_of_models(server):
    def status(model):
        return server.http.post("/v1/recommend", json={"items": ["a"], "model": model}).status_code

    specs = [f"history:last={last}" for last in range(1, MAX_TUNED_MODELS + 2)]
    assert list(map(status, specs)) == [200] * MAX_TUNED_MODELS + [422]
    assert status(specs[0].upper()) == status("history") == 200
    place(server, "tuned", model=specs[-1])
    assert status(specs[-1]) == 200


def test_another_spelling_of_a_model_keeps_the_experiment(server):
    for spec in ("history", "History:last=2000"):
        place(server, "spelled", arms={"old": {"model": spec}, "new": {}})
    assert server.http.get("/v1/placements/spelled/results").json()["experiment"] == 1


@pytest.mark.parametrize("goal", ["view", "purchase"])
def test_saving_a_placement_says_when_views_stand_in(server, goal):
    reply = server.http.put("/v1/placements/sold", json={"goal": goal})
    note = server.recommend(items=[], placement="sold").get("note")
    assert (reply.json(), note is None) == ({"goal": goal}, goal == "view")
    assert reply.headers.get("nextclick-note") == note
    assert server.http.get("/v1/placements/sold/results").json()["note"] == note
