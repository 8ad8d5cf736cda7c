"""The folder's rules where they need a running service."""

import json
import os
import sqlite3
import time
from contextlib import closing

import pytest
from machine import run, wait_for
from samples import L

import nextclick

pytestmark = pytest.mark.slow

SPLIT = {"arms": {"old": {"model": "none"}, "new": {}}}
PAGE = {"visitor": "visitor-1", "session": "session-1"}
SITE, ADMIN = "https://shop.example", "b" * 16
FROM_PAGE = {"origin": SITE, "authorization": ""}
KEYS = os.environ | {"NEXTCLICK_API_KEY": "a" * 16, "NEXTCLICK_ADMIN_KEY": ADMIN}


def call(server, method, path, body=None):
    reply = server.http.request(method, f"/v1/{path}", json=body, headers=FROM_PAGE)
    assert reply.status_code == 200, reply.text
    return reply.json()


def keyed(server, *clicks):
    return server.http.post("/v1/clicks", json={"clicks": clicks}).raise_for_status().json()


def purchase(session, value, **more):
    line = {"item_id": "a", "event": "purchase", "order_id": "#1001"}
    return line | {"session_id": session, "value": value} | more


def place(server):
    server.http.put("/v1/placements/home", json=SPLIT).raise_for_status()


def get(server, path):
    return server.http.get(f"/v1/{path}").raise_for_status().json()


def results(server, *names):
    arms = get(server, "placements/home/results")["arms"].values()
    return [sum(arm[name] for arm in arms) for name in names]


def saved_position(folder):
    return json.loads((folder / "manifest.json").read_text())["position"]


def test_an_order_counts_once_at_the_servers_value(quick_folder, serve):
    server = serve(quick_folder, "--allow-origin", SITE, "--snapshot-seconds", 1, env=KEYS)
    server.http.headers["authorization"] = f"Bearer {ADMIN}"
    place(server)
    line = {"item": "a", "id": "1", "event": "purchase", "value": 55, "order_id": "1001"}
    for device in (PAGE, {"visitor": "visitor-2", "session": "session-2"}):
        call(server, "POST", "public/recommend", device | {"placement": "home"})
        call(server, "POST", "public/events", device | {"events": [line]})
    assert results(server, "purchases", "revenue") == [1, 55]
    wait_for(lambda: saved_position(quick_folder) >= 5)
    server.kill()
    server.start()
    server.http.headers["authorization"] = f"Bearer {ADMIN}"
    assert keyed(server, purchase("shop", 20), purchase("shop", 30))["duplicates"] == 2
    assert results(server, "purchases", "revenue") == [1, 50]
    assert nextclick.load(quick_folder).stats.clicks == len(L) + 1


def test_what_was_erased_or_expired_is_ignored(tmp_path, serve):
    server = serve(tmp_path / "model", "--model", "cknn", "--retain-days", 2)
    now = time.time()
    order, view = purchase("s", 50, visitor_id="private"), {"session_id": "s", "item_id": "b"}
    assert keyed(server, order)["accepted"] == 1
    server.http.delete("/v1/visitors/private").raise_for_status()
    expired = {"session_id": "old", "item_id": "c", "time": now - 3 * 86_400}
    late = expired | {"time": now - 86_400}
    assert keyed(server, view, late)["accepted"] == 2
    reply = keyed(server, order, view | {"time": now - 1}, expired)
    assert reply == {"accepted": 0, "duplicates": 0, "ignored": 3}
    assert not any(b"private" in path.read_bytes() for path in server.folder.glob("clicks*"))

    L.write_csv(old := tmp_path / "old.csv")
    refused = run("fit", old, "-o", server.folder, "--model", "cknn")
    assert (refused.returncode, "--retain-days 2 would drop" in refused.stderr) == (2, True)


def test_a_request_for_a_list_ties_a_session_to_a_customer(quick_folder, serve):
    server = serve(quick_folder)
    server.send(("guest", "x"))
    server.recommend(session_id="guest", visitor_id="ann")
    assert get(server, "visitors/ann")["clicks"] == []
    nextclick.fit(L, "cknn").save(quick_folder)
    assert server.http.delete("/v1/visitors/ann").json() == {"erased": True, "clicks": 1}


def test_only_an_erasure_of_something_saves_a_snapshot(quick_folder, serve):
    server = serve(quick_folder)
    nextclick.fit(L[3:], "cknn").save(quick_folder)
    assert not server.http.delete("/v1/visitors/nobody").json()["erased"]
    server.stop()
    assert saved_position(quick_folder) == 0
    server.start()
    assert not server.http.delete("/v1/sessions/s1").json()["erased"]
    wait_for(lambda: "c" not in nextclick.load(quick_folder / "previous"))


def test_damaged_figures_are_counted_again(quick_folder, serve, tmp_path):
    server = serve(quick_folder, "--snapshot-seconds", 1)
    place(server)
    for visitor in range(5):
        server.recommend(session_id=visitor, placement="home")
    keyed(server, purchase(0, 50))
    wait_for(lambda: server.metric("snapshots_total") and not server.metric("unsaved_events"))
    server.stop()
    damaged = next(quick_folder.glob("*.placements_visits.npy"))
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"?")
    assert run("backup", quick_folder, tmp_path / "backup").returncode == 0
    server.start()
    assert results(server, "visitors", "revenue") == [5, 50]
    assert server.metric("problems") == 1
    assert server.http.delete("/v1/sessions/0").json()["clicks"] == 1
    wait_for(lambda: not damaged.exists())


def test_superseded_syncs_leave_the_log(quick_folder, serve):
    server = serve(quick_folder, "--snapshot-seconds", 1)
    server.http.put("/v1/items/0", json={"title": "Kept"}).raise_for_status()
    for hour in range(12):
        rows = "".join(f"{n},{n * 7919 * (hour + 1) % 100_003}\n" for n in range(hour, 5000))
        server.http.post("/v1/items", content=f"id,price\n{rows}").raise_for_status()
    expected = nextclick.load(quick_folder)

    def logged_bytes():
        with closing(sqlite3.connect(quick_folder / "clicks.sqlite")) as database:
            return database.execute("SELECT sum(length(event)) FROM events").fetchone()[0]

    wait_for(lambda: server.metric("snapshots_total") and not server.metric("unsaved_events"))
    assert logged_bytes() < 140_000  # a sync takes about 37,000
    server.stop()
    (quick_folder / "manifest.json").unlink()
    from_log = nextclick.load(quick_folder)
    for item in (0, 5, 11, 4999):
        assert from_log.item(item) == expected.item(item) != {}
