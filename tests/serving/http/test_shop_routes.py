"""Visitors, the catalogue, placements and pages, through one real server."""

import csv
import gzip
import io
import os
import time
from itertools import count
from urllib.parse import quote

import pytest
from machine import run, wait_for
from samples import L
from servers import Server

import nextclick
from nextclick.jit.cache import cache_folder
from nextclick.serving.http.signature import sign

pytestmark = pytest.mark.slow

API, ADMIN, SITE = "a" * 16, "b" * 16, "https://shop.example"
KEYS = {"NEXTCLICK_API_KEY": API, "NEXTCLICK_ADMIN_KEY": ADMIN}
ITEMS = [{"id": item, "title": item.upper(), "cost": at} for at, item in enumerate("abcde")]
SPLIT = {"arms": {"old": {"model": "none"}, "new": {"model": "popular"}}, "n": 2}
_addresses = count(1)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop") / "model"
    nextclick.fit(L, "cknn").save(folder)
    server = Server(folder, "--allow-origin", SITE, env=os.environ | KEYS)
    server.http.headers["authorization"] = f"Bearer {ADMIN}"
    server.http.post("/v1/items", json={"items": ITEMS}).raise_for_status()
    yield server
    server.kill()


@pytest.fixture
def page(server):
    headers = {
        "origin": SITE,
        "authorization": "",
        "x-forwarded-for": f"203.0.113.{next(_addresses)}",
    }
    return lambda route, **body: server.http.post(f"/v1/public/{route}", json=body, headers=headers)


def call(server, method, path, body=None):
    reply = server.http.request(method, f"/v1/{path}", json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def totals(server, placement, *names):
    arms = call(server, "GET", f"placements/{placement}/results")["arms"].values()
    return [sum(arm[name] for arm in arms) for name in names]


def test_no_route_waits_for_a_kernel_after_ready(serve, folder, tmp_path):
    """The cache goes once the service is ready, so any kernel that it lacks would refill it."""
    (cache := tmp_path / "cache").symlink_to(cache_folder())
    server = serve(folder, env=os.environ | {"NEXTCLICK_CACHE": str(cache)})
    cache.unlink()
    call(server, "PUT", "items", {"items": ITEMS})
    call(server, "PUT", "items/f", {"title": "A"})
    server.recommend(visitor_id="w", click="e", event="purchase", value=1)
    call(server, "PUT", "placements/first", {"at_most": {"cost": 1}, "where": {"cost": {"min": 1}}})
    ask = {"session_id": "warm", "visitor_id": "w", "click": "a", "cart": ["c"], "explain": True}
    call(server, "POST", "preview", ask | {"placement": "first", "fields": ["title"]})
    call(server, "POST", "rank", ask | {"placement": "first", "candidates": ["b"]})
    for path in ("items?search=b", "visitors/w", "placements/first/results", "overview"):
        call(server, "GET", path)
    assert [file.name for file in cache.glob("*")] == []


def test_a_visitors_events_are_held_shown_and_erased(server):
    visitor, path = "line\nbreak/é", "visitors/" + quote("line\nbreak/é", safe="")
    clicks = [
        {"visitor_id": visitor, "session_id": "then", "item_id": "a", "time": time.time() - 9e4},
        {"visitor_id": visitor, "item_id": "b", "event": "purchase", "value": 9.5},
        {"visitor_id": visitor, "item_id": "c", "consent": False},
    ]
    assert call(server, "POST", "clicks", {"clicks": clicks}) == {
        "accepted": 2,
        "duplicates": 0,
        "ignored": 0,
    }
    assert "b" not in server.recommend(visitor_id=visitor, click="a")["items"]
    assert "b" in server.recommend(visitor_id=visitor, click="a", consent=False)["items"]
    assert server.recommend(session_id="then") == server.recommend(items=[])
    assert {"b", "c"}.isdisjoint(server.recommend(items=[["b", "cart"], "a"], cart=["c"])["items"])
    held = [(e["item_id"], e["event"], e["value"]) for e in call(server, "GET", path)["clicks"]]
    assert held == [("a", "view", None), ("b", "purchase", 9.5), ("a", "view", None)]
    as_session = call(server, "DELETE", path.replace("visitors", "sessions"))
    assert as_session == {"erased": False, "clicks": 0}
    assert call(server, "DELETE", path) == {"erased": True, "clicks": 3}
    assert call(server, "GET", path)["clicks"] == []


def test_events_may_have_the_words_of_a_log(server):
    words = ["add_to_cart", "remove_from_cart", "thumbs_down"]
    clicks = [{"visitor_id": "wordy", "item_id": "a", "event": word} for word in words]
    reply = call(server, "POST", "clicks", {"clicks": clicks})
    assert reply == {"accepted": 1, "duplicates": 0, "ignored": 2}
    assert [each["event"] for each in call(server, "GET", "visitors/wordy")["clicks"]] == ["cart"]
    call(server, "DELETE", "visitors/wordy")


def test_ranking_and_fields(server):
    found = call(
        server,
        "POST",
        "rank",
        {"items": ["a"], "candidates": ["zz", "c", "b"], "fields": ["title"]},
    )
    assert found["items"] == ["b", "c", "zz"]
    assert found["fields"][:2] == [{"title": "B"}, {"title": "C"}]


def test_a_placement_is_checked_and_a_request_adds_to_it(server):
    for bad, named in [({"where": {"colour": "red"}}, "colour"), ({"model": "blend"}, "training")]:
        reply = server.http.put("/v1/placements/side", json={"arms": {"x": {}, "y": bad}})
        assert (reply.status_code, named in reply.text, "'y'" in reply.text) == (422, True, True)
    assert server.http.post("/v1/recommend", json={"placement": "side"}).status_code == 404
    definition = {"n": 1, "exclude": ["b"], "fields": ["title"]}
    assert call(server, "PUT", "placements/side", definition) == definition
    assert call(server, "GET", "placements")["placements"]["side"] == definition
    assert server.recommend(items=["a"], placement="side")["fields"] == [{"title": "E"}]
    longer = server.recommend(items=["a"], placement="side", n=20, exclude=["c"])
    assert (sorted(longer["items"]), longer["arm"]) == (["d", "e"], "default")
    assert "list_id" not in server.recommend(placement="side", session_id="s", consent=False)
    assert totals(server, "side", "lists", "visitors") == [2, 0]
    call(server, "DELETE", "placements/side")
    assert server.http.get("/v1/placements/side/results").status_code == 404


def test_an_experiment_counts_once_and_survives_signing_in_and_a_kill(server):
    call(server, "PUT", "placements/product", SPLIT)
    arms = {}
    for n in range(30):
        ask = {"session_id": f"visit{n}", "placement": "product"}
        first = ask | ({"click": "a", "click_id": 1} if n % 2 else {"request_id": 1})
        found = server.recommend(**first)
        arms[n] = found["arm"]
        assert server.recommend(**ask, visitor_id=f"customer{n}")["arm"] == arms[n]
        assert server.recommend(**first)["list_id"] == found["list_id"]
        assert found["sources"] == {"old": [], "new": ["popular"] * 2}[arms[n]]
        clicks = [
            {"session_id": f"visit{n}", "item_id": "b", "id": 2, "list_id": found["list_id"]},
            {
                "visitor_id": f"customer{n}",
                "item_id": "b",
                "id": 3,
                "event": "purchase",
                "value": 5,
            },
        ]
        for _ in range(2):
            call(server, "POST", "clicks", {"clicks": clicks})
    call(server, "DELETE", "visitors/customer0")
    server.kill()
    server.start()
    server.http.headers["authorization"] = f"Bearer {ADMIN}"
    names = "visitors", "requests", "clicks", "purchases", "credited_revenue"
    assert totals(server, "product", *names) == [29, 58, 29, 29, 145]
    assert set(arms.values()) == {"old", "new"}
    for n in range(1, 30):
        assert server.recommend(visitor_id=f"customer{n}", placement="product")["arm"] == arms[n]
    rows = list(
        csv.DictReader(io.StringIO(server.http.get("/v1/placements/product/results.csv").text))
    )
    assert sum(float(row["revenue"]) for row in rows) == 145
    assert call(server, "GET", "visitors/customer1")["placements"]["product"][0]["arm"] == arms[1]


def test_a_page_goes_from_a_list_to_a_purchase_as_a_signed_customer(server, page):
    call(server, "PUT", "placements/home", {"fields": ["title"], "explain": True, "n": 2})
    unknown = page("recommend", placement="home", item="a")
    assert unknown.headers["access-control-allow-origin"] == SITE
    assert unknown.json().keys() == {"items", "fields", "arm"}
    assert totals(server, "home", "requests") == [0]
    who = {"visitor": "browser-1", "session": "session-1"}
    found = page("recommend", placement="home", item="a", **who).json()
    assert found["items"] == unknown.json()["items"]
    click = {"item": "b", "id": 1, "list_id": found["list_id"]}
    page("events", events=[click], seen=[found["list_id"]], **who).raise_for_status()
    who |= {"session": "session-2", "customer": "42"}
    order, now = [{"item": "b", "id": 2, "event": "purchase", "value": 8}], int(time.time())
    for wrong in (
        None,
        sign(API, "43", now + 60),
        sign(ADMIN, "42", now + 60),
        sign(API, "42", now * 1000),
    ):
        assert page("events", events=order, signature=wrong, **who).status_code == 403
    page("events", events=[{"item": "c", "id": 3}], signature=sign(API, "42", now - 1), **who)
    assert call(server, "GET", "visitors/42")["clicks"] == []
    who |= {"session": "session-3", "signature": sign(API, "42", now + 60)}
    assert [page("events", events=order, **who).json()["accepted"] for _ in range(2)] == [1, 0]
    assert totals(server, "home", "visitors", "seen", "clicks", "credited_revenue") == [1, 1, 1, 8]
    assert len(call(server, "GET", "visitors/42")["clicks"]) == 1
    assert call(server, "GET", "visitors/browser-1")["clicks"] == []
    assert call(server, "DELETE", "visitors/page:browser-1")["clicks"] == 2
    guest = {"visitor": "browser-3", "session": "session-4"}
    page("events", events=[{"item": "a", "id": 1}], **guest)
    page("events", events=order, **who | guest)
    held = [call(server, "GET", f"visitors/{key}")["clicks"] for key in ("42", "page:browser-3")]
    assert [[click["item_id"] for click in clicks] for clicks in held] == [["b", "b"], ["a"]]
    assert call(server, "DELETE", "visitors/42")["clicks"] == 3


def test_pages_reach_nothing_else_and_have_a_rate_limit(server, page):
    call(server, "PUT", "placements/open", {})
    assert page("recommend", placement="open", fields=["cost"]).status_code == 422
    assert server.http.post("/v1/recommend", json={}, headers={"origin": SITE}).status_code == 403
    for headers in ({}, {"origin": "https://other.example"}):
        reply = server.http.post(
            "/v1/public/recommend", json={"placement": "open"}, headers=headers
        )
        assert (reply.status_code, "access-control-allow-origin" in reply.headers) == (403, False)
    preflight = server.http.options("/v1/public/events", headers={"origin": SITE})
    assert preflight.headers["access-control-allow-headers"] == "content-type"
    who = {"visitor": "browser-2", "session": "session-9"}
    replies = [page("events", seen=["x"] * 190, **who) for _ in range(5)]
    assert [replies[2].status_code, replies[4].status_code] == [200, 429]
    assert replies[4].headers["access-control-allow-origin"] == SITE
    other = {"origin": SITE, "x-forwarded-for": "203.0.113.250"}
    assert server.http.post("/v1/public/events", json=who, headers=other).status_code == 200


def test_the_overview_counts_the_shops_requests_and_not_the_consoles(server):
    for name, only in (("left", "b"), ("right", "c")):
        call(server, "PUT", f"placements/{name}", {"only": [only]})
    before = call(server, "GET", "overview")
    for item in "ab":
        trial = {"session_id": "trial", "click": item, "placement": "left"}
        assert "list_id" not in call(server, "POST", "preview", trial)
    unsaved = {"items": ["a"], "definition": SPLIT}
    assert call(server, "POST", "preview", unsaved | {"arm": "old"})["no_list"]
    for name in ("left", "right"):
        server.recommend(session_id="two widgets", placement=name)
    server.send(("two widgets", "b"))
    for _ in range(4):
        server.http.post("/v1/recommend", json={"surprise": 1})
    after = call(server, "GET", "overview")
    assert [after[name] - before[name] for name in ("requests", "clicks", "model_clicks")] == [
        7,
        1,
        3,
    ]
    assert [error["count"] for error in after["errors"] if "surprise" in error["cause"]] == [4]
    rates = {rate["placement"]: (rate["hits"], rate["judged"]) for rate in after["hit_rates"]}
    assert (rates["left"], rates["right"], totals(server, "left", "lists")) == ((1, 1), (0, 1), [1])


def test_probes_answer_head_and_no_reply_asks_for_a_browsers_prompt(server):
    assert [server.http.head(path).status_code for path in ("/healthz", "/readyz", "/")] == [
        200
    ] * 3
    assert server.http.head("/v1/recommend").status_code == 405
    refused = server.http.get("/v1/overview", headers={"authorization": ""})
    assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
    description = server.http.get("/openapi.json").json()
    names = [
        each["operationId"] for path in description["paths"].values() for each in path.values()
    ]
    assert len(set(names)) == len(names)
    assert (
        description["components"]["schemas"]["Accepted"]["properties"]["accepted"]["format"]
        == "int64"
    )


def test_huge_and_odd_requests_are_refused_whole(server):
    clicks = server.metric("model_clicks")
    for rest, status in [
        (b'"where": {"cost": [%s1]}' % (b"1," * 900_000), 422),
        (b'"where": {"cost": %s1%s}' % (b'{"not":' * 900, b"}" * 900), 422),
        (b'"where": {"cost": %s%s}' % (b"[" * 90_000, b"]" * 90_000), 422),
        (b'"visitor_id": "\\ud800"', 400),
        (b'"items": [["a", "like"]]', 422),
        (b'"pin": {"a": 1, "b": 1}', 422),
    ]:
        body = b'{"session_id": "s", "click": "a", %s}' % rest
        assert server.http.post("/v1/recommend", content=body).status_code == status, rest[:30]
    assert server.metric("model_clicks") == clicks


def test_the_catalogue_changes_in_bulk(server):
    def listed():
        return sorted(server.recommend(items=["a"])["items"])

    table = b"id,title,availability\nb,B,out of stock\nf,F,in stock\n"
    merged = server.http.post("/v1/items", content=gzip.compress(table)).json()
    assert merged == {"added": 1, "changed": 1, "removed": 0, "unchanged": 0}
    in_a_form = server.http.post("/v1/items", files={"file": table})
    assert in_a_form.status_code == 415 and "--data-binary" in in_a_form.text
    bad = {"items": [{"id": "g", "price": 3}, {"id": "h", "price": "dear"}]}
    assert server.http.post("/v1/items", json=bad).status_code == 422
    assert set(call(server, "POST", "items", {}).values()) == {0}
    assert call(server, "DELETE", "items/c")["removed"] == 1
    assert call(server, "POST", "items/remove", {"items": ["d", "never"]})["removed"] == 1
    assert {"b", "c", "d", "g"}.isdisjoint(listed())
    assert server.http.put("/v1/items", json={"items": ITEMS[1:2]}).status_code == 409
    assert call(server, "PUT", "items?confirm=true", {"items": ITEMS[1:2]})["removed"] == 3
    assert listed() == ["b"]
    call(server, "PUT", "items", {"items": ITEMS})


@pytest.mark.parametrize("shared_by", ["redis", "workers"])
def test_processes_share_arms_and_results_over_a_refit(serve, folder, request, shared_by):
    if shared_by == "redis":
        store = ["--store", request.getfixturevalue("store").url]
        servers = [serve(folder, *store) for _ in range(2)]
    else:
        store, servers = [], [serve(folder, "--workers", 2)] * 2
        servers[0].http.headers["connection"] = "close"  # so that requests reach both
    call(servers[0], "PUT", "placements/home", {"arms": {"few": {"n": 1}, "many": {}}})
    for n in range(20):
        one, other = servers[n % 2], servers[1 - n % 2]
        found = one.recommend(session_id=n, placement="home", **({"click": "a"} if n % 3 else {}))
        click = {"click": "b", "list_id": found["list_id"], "visitor_id": f"v{n}"}
        assert other.recommend(session_id=n, placement="home", **click)["arm"] == found["arm"]
        one.recommend(visitor_id=f"v{n}", click="b", event="purchase", value=3)
    names, expected = ("visitors", "lists", "clicks", "credited_revenue"), [20, 40, 20, 60]
    wait_for(lambda: [totals(each, "home", *names) for each in servers] == [expected] * 2, 10)
    L.write_csv(log := folder.parent / "log.csv")
    assert run("fit", log, "-o", folder, "--model", "popular", *store).returncode == 0
    for each in servers:
        wait_for(lambda each=each: each.recommend(items=["a"])["sources"][0] == "popular")
        assert totals(each, "home", *names) == expected
