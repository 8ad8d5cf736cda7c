"""The audit trail and conditional changes, through real servers."""

import os
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
from machine import run, wait_for

import nextclick
from nextclick.serving.http.signature import sign
from nextclick.storage.redis import RedisLog

pytestmark = pytest.mark.slow

API, ADMIN, SITE = "a" * 16, "b" * 16, "https://shop.example"
SPLIT = {"n": 2, "arms": {"old": {"model": "none"}, "new": {}}}
DOCS = Path(__file__).parents[3] / "docs" / "experiments.md"


def post(server, path, **body):
    return server.http.post(f"/v1/{path}", json=body).raise_for_status().json()


def export(folder, kind, file, *flags):
    done = run("export", folder, kind, "-o", file, *flags)
    assert done.returncode == 0, done.stderr
    return pl.read_parquet(file)


def shop_once(server, n, draw):
    """A guest may see lists, sign in on another day, and order. Either side may report first."""

    def page(route, **body):
        headers = {"origin": SITE, "authorization": "", "x-forwarded-for": f"203.0.113.{n}"}
        reply = server.http.post(f"/v1/public/{route}", json=who | body, headers=headers)
        return reply.raise_for_status().json()

    who, customer = {"visitor": f"browser-{n}", "session": f"session-{n}"}, f"customer-{n}"
    if draw.random() < 0.85:
        listed = page("recommend", placement="home", item="a", request_id=1)
        page("recommend", placement="home", item="a", request_id=1)
        page("events", events=[{"item": "b", "id": "click", "list_id": listed["list_id"]}])
    if draw.random() < 0.5:
        who["session"] += "-later"
    if draw.random() < 0.6:
        who |= {"customer": customer, "signature": sign(API, customer, int(time.time()) + 900)}
        page("events", events=[{"item": "c", "id": "view"}])
    if draw.random() < 0.3:
        page("recommend", placement="home")
    bought = {"event": "purchase", "order_id": f"#{n}"}
    lines = [{"item": item, "id": f"line {at}", "value": 10} for at, item in enumerate("bbc")]
    keyed = {"visitor_id": customer, "order_id": n, "value": 7.5, "time": time.time() - 90}
    clicks = [bought | keyed | {"item_id": item} for item in "bc"]
    reports = [
        lambda: page("events", events=[bought | line for line in lines]),
        lambda: post(server, "clicks", clicks=clicks),
    ]
    for report in draw.sample(reports, draw.choice([0, 1, 2, 2])):
        report()
    if draw.random() < 0.2:
        post(server, "recommend", visitor_id=customer, click="d", event="purchase", value=3)


def test_the_documented_query_reproduces_the_results(serve, quick_folder, tmp_path, monkeypatch):
    keys = {"NEXTCLICK_API_KEY": API, "NEXTCLICK_ADMIN_KEY": ADMIN}
    server = serve(quick_folder, "--allow-origin", SITE, env=os.environ | keys)
    server.http.headers["authorization"] = f"Bearer {ADMIN}"
    post(server, "items", items=[{"id": item, "currency": "EUR"} for item in "abcde"])
    server.http.put("/v1/placements/home", json=SPLIT).raise_for_status()
    draw = random.Random(0)
    for n in range(1, 81):
        shop_once(server, n, draw)
    server.http.delete("/v1/visitors/customer-1").raise_for_status()
    results = server.http.get("/v1/placements/home/results").json()
    monkeypatch.chdir(tmp_path)
    lists = export(quick_folder, "--impressions", "impressions.parquet")
    events = export(quick_folder, "--clicks", "events.parquet")

    names = {}
    exec(re.search(r"```python\n(.*?)```", DOCS.read_text(), re.S)[1], names)
    arms = results["arms"]
    expected = {(name, a["visitors"], a["orders"], a["revenue"]) for name, a in arms.items()}
    assert set(names["arms"]("home", 1).rows()) == expected
    assert all(10 < arm["orders"] < arm["purchases"] for arm in arms.values())
    assert len(lists) == sum(arm["requests"] for arm in arms.values())
    sizes = lists.select("arm", pl.col("items").list.len())
    assert set(sizes.rows()) == {("old", 0), ("new", 2)}
    assert set() < set(events["list_id"].drop_nulls()) <= set(lists["list_id"])
    assert results["currency"] == "EUR"
    assert len(nextclick.read_clicks("events.parquet")) == len(events)


@pytest.mark.parametrize("on_redis", [False, True])
def test_an_erasure_reaches_lists_in_the_log(serve, quick_folder, tmp_path, request, on_redis):
    flags = ["--store", request.getfixturevalue("store").url] if on_redis else []
    server = serve(quick_folder, *flags)
    other = serve(quick_folder, *flags) if on_redis else server
    server.http.put("/v1/placements/home", json={}).raise_for_status()
    for session, visitor in [("s", "stays"), ("secret-s", None), ("t", "secret"), (None, "secret")]:
        for _ in range(2):  # the second is not logged at once
            server.recommend(placement="home", session_id=session, visitor_id=visitor)
    for path in ("visitors/secret", "sessions/secret-s"):
        other.http.delete(f"/v1/{path}").raise_for_status()
    server.http.get("/v1/placements/home/results").raise_for_status()
    lists = export(quick_folder, "--impressions", tmp_path / "lists.parquet", *flags)
    assert lists["visitor_id"].to_list() == ["stays"] * 2
    if on_redis:
        with RedisLog(flags[1], "nextclick") as log:
            held = repr([page.records for page in log.pages()])
        assert ("stays" in held, "secret" in held) == (True, False)
    else:
        logs = list(quick_folder.glob("clicks.sqlite*"))
        wait_for(lambda: not any(b"secret" in file.read_bytes() for file in logs))


def test_of_changes_at_once_on_two_replicas_one_holds(serve, quick_folder, store):
    servers = [serve(quick_folder, "--store", store.url) for _ in range(2)]
    path = "/v1/placements/home"
    first = servers[0].http.put(path, json=SPLIT)
    assert servers[1].http.get(path).json() == SPLIT | {"baseline": "old"}
    for round_ in range(10):
        headers = {"if-match": servers[round_ % 2].http.get(path).headers["etag"]}

        def put(n, headers=headers):
            return servers[n % 2].http.put(path, json={"n": n + 1}, headers=headers)

        with ThreadPoolExecutor(4) as pool:
            replies = list(pool.map(put, range(4 * round_, 4 * round_ + 4)))
        assert sorted(reply.status_code for reply in replies) == [200, 412, 412, 412]
        (saved,) = (reply.json() for reply in replies if reply.is_success)
        assert [server.http.get(path).json() for server in servers] == [saved] * 2
    for etag, status in ((first.headers["etag"], 412), ("*", 200)):
        assert servers[1].http.delete(path, headers={"if-match": etag}).status_code == status
