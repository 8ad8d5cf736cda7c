import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from load import clicking
from machine import run, wait_for
from samples import START, L, frame

import nextclick

pytestmark = pytest.mark.slow

STREAM = "{nextclick}:events"


@pytest.fixture
def folder(quick_folder):
    return quick_folder


def test_any_replica_answers_for_any_session(serve, folder, store, tmp_path):
    shutil.copytree(folder, tmp_path / "late")
    one, two = (serve(folder, "--store", store.url) for _ in range(2))
    one.recommend(session_id="private", click="a", click_id=1)
    two.recommend(session_id="private", click="a", click_id=1)
    two.recommend(session_id="private", click="x")
    one.send(("v", "b"))
    assert one.recommend(session_id="private") == two.recommend(session_id="private")
    one.http.put("/v1/items/b", json={"available": False})
    two.http.delete("/v1/sessions/private")
    late = serve(tmp_path / "late", "--store", store.url)
    for server in (one, two, late):
        wait_for(lambda server=server: server.metric("model_clicks") == len(L) + 1)
        assert sorted(server.recommend(items=["a"])["items"]) == list("cde")
    assert b"private" not in repr(store.client.zrange(STREAM, 0, -1)).encode()


def test_killing_a_replica_or_redis_loses_nothing(serve, folder, store):
    servers = [serve(folder, "--store", store.url, "--snapshot-seconds", 2) for _ in range(2)]
    with clicking(servers) as acknowledged:
        for victim in [*servers, store, store] * 3:
            before = len(acknowledged)
            wait_for(lambda before=before: len(acknowledged) > before + 20)
            victim.kill()
            victim.start()
    assert store.client.zcard(STREAM) == len(acknowledged)
    for server in servers:
        wait_for(
            lambda server=server: server.metric("model_clicks") == len(L) + len(acknowledged), 30
        )


def has_clicks(servers, count):
    return wait_for(lambda: all(s.metric("model_clicks") == len(L) + count for s in servers), 60)


def test_a_gap_is_never_passed_over(serve, folder, store, tmp_path):
    shutil.copytree(folder, tmp_path / "late")
    first = serve(folder, "--store", store.url)
    first.send(*[("v", item, None, item) for item in "abc"])
    first.process.send_signal(signal.SIGSTOP)
    store.client.zremrangebyrank(STREAM, 0, -2)
    late = serve(tmp_path / "late", "--store", store.url, ready=False)
    wait_for(lambda: "are missing" in late.http.get("/readyz").text)
    assert late.http.post("/v1/recommend", json={}).status_code == 503
    first.process.send_signal(signal.SIGCONT)
    wait_for(lambda: "Ready" in late.notes)
    has_clicks([first, late], 3)
    store.client.flushall()
    assert first.send(("v", "d"), ("v", "a", None, "a")).json() == {
        "accepted": 1,
        "duplicates": 1,
        "ignored": 0,
    }
    has_clicks([first, late], 4)
    assert store.client.zcard(STREAM) == 4


def test_replicas_converge_when_a_lagging_one_writes_over_lost_positions(serve, folder, store):
    ahead, behind = (serve(folder, "--store", store.url) for _ in range(2))
    behind.send(("kept", "a"), ("erased", "x"))
    store.keep_copy()
    behind.process.send_signal(signal.SIGSTOP)
    ahead.send(("lost", "y"))
    ahead.http.delete("/v1/sessions/erased").raise_for_status()
    ahead.http.put("/v1/items/a", json={"price": 1, "tag": "old"}).raise_for_status()
    ahead.process.send_signal(signal.SIGSTOP)
    store.go_back_to_copy()
    behind.process.send_signal(signal.SIGCONT)
    clicks = [("erased", "z", None, 1), *[(f"new{n}", "b", None, 1) for n in range(5)]]
    wait_for(lambda: behind.send(*clicks).is_success)
    behind.http.put("/v1/items/a", json={"price": 2}).raise_for_status()
    ahead.process.send_signal(signal.SIGCONT)
    has_clicks([ahead, behind], 8)
    model = nextclick.load(folder, store=store.url)
    assert (model.session("erased"), model.session("lost")) == (["z"], ["y"])
    for server in (ahead, behind):
        assert server.http.get("/v1/items/a").json()["attributes"] == {"price": 2, "tag": "old"}


def test_queries_go_on_while_redis_is_paused_demoted_or_full(serve, folder, store):
    server = serve(folder, "--store", store.url)
    server.send(("v", "a"))
    store.process.send_signal(signal.SIGSTOP)
    assert server.recommend(session_id="v")["items"]
    assert "Refusing writes" not in server.notes  # the query did not wait for a timeout
    assert server.send(("v", "b", None, 1)).status_code == 503
    assert (server.http.get("/readyz").status_code, server.metric("writable")) == (200, 0)
    store.process.send_signal(signal.SIGCONT)
    wait_for(lambda: server.send(("v", "b", None, 1)).is_success)

    with socket.create_server(("127.0.0.1", 0)) as primary:
        store.client.replicaof(*primary.getsockname())
        assert "read-only replica" in server.send(("v", "c")).text
        assert server.metric("writable") == 0
        store.client.replicaof("no", "one")
    assert server.send(("v", "c")).is_success

    store.client.config_set("maxmemory", 1)
    assert "maxmemory" in server.send(("v", "d")).text
    assert store.client.zcard(STREAM) == 3
    assert server.http.delete("/v1/sessions/v").json()["clicks"] == 3
    store.client.config_set("maxmemory", 0)
    wait_for(lambda: server.send(("w", "a")).is_success)
    has_clicks([server], 1)


def test_retention_trims_a_full_redis_and_a_new_replica_catches_up(serve, store, tmp_path):
    options = "--store", store.url, "--model", "cknn"
    first = serve(tmp_path / "first", *options)
    first.send(*[(n // 2, n % 7, time.time() - 100 + n) for n in range(100)])
    first.kill()
    store.client.config_set("maxmemory", 1)
    first = serve(tmp_path / "first", *options, "--retain-clicks", 20)
    wait_for(lambda: store.client.zcard(STREAM) == 20 == first.metric("model_clicks"))
    assert serve(tmp_path / "late", *options).recommend(items=[1]) == first.recommend(items=[1])


def test_moving_between_stores_carries_everything_over(serve, folder, store, tmp_path, caplog):
    def step(server, name):
        server.send((name, "x", None, 1), (f"erased {name}", "y")).raise_for_status()
        server.http.delete(f"/v1/sessions/erased {name}").raise_for_status()
        server.http.put("/v1/items/a", json={name: 1}).raise_for_status()
        server.recommend(placement="home", session_id=name)
        arms = server.http.get("/v1/placements/home/results").json()["arms"]
        return sum(arm["lists"] for arm in arms.values())

    server = serve(folder)
    server.http.put("/v1/placements/home", json={"n": 2}).raise_for_status()
    assert step(server, "first") == 1
    server.kill()
    server = serve(folder, "--store", store.url)
    assert server.send(("first", "x", None, 1)).json()["duplicates"] == 1
    assert step(server, "second") == 2
    assert run("backup", folder, tmp_path / "backup", "--store", store.url).returncode == 0
    server.kill()
    nextclick.load(folder)
    assert "give --store" in caplog.text
    assert "--force" in run("serve", folder, "--port", 0).stderr
    assert serve(folder, "--store", store.url).stop() == 0
    assert run("restore", tmp_path / "backup", tmp_path / "restored").returncode == 0
    for place in (folder, tmp_path / "restored"):
        assert step(serve(place), "third") == 3
        model = nextclick.load(place)
        assert (model.stats.clicks, len(model.item("a"))) == (len(L) + 3, 3)


def test_a_refit_without_the_store_is_completed_by_the_service(serve, folder, store):
    server = serve(folder, "--store", store.url)
    server.send(("v", "x", START + 50), ("w", "y"))
    server.http.put("/v1/items/a", json={"price": 1})
    table = pl.DataFrame({"item_id": list("abcdexy"), "price": 2})
    clicks = pl.concat([L, frame([("v", "x", 55), ("u", "a", 60)])])
    nextclick.fit(clicks, "cknn", items=table).save(folder)
    has_clicks([server], 3)
    assert server.http.get("/v1/items/a").json()["attributes"] == {"price": 2}


def test_of_two_edits_of_one_version_of_an_item_one_is_refused(serve, folder, store, tmp_path):
    shutil.copytree(folder, tmp_path / "copy")
    replicas = [serve(each, "--store", store.url) for each in (folder, tmp_path / "copy")]

    def edit(replica, price, version):
        reply = replica.http.put(
            "/v1/items/a", json={"price": price}, headers={"If-Match": version}
        )
        return reply.status_code

    with ThreadPoolExecutor(2) as pool:
        for turn in range(10):
            version = replicas[0].http.get("/v1/items/a").headers["etag"]
            statuses = pool.map(edit, replicas, [2 * turn, 2 * turn + 1], [version] * 2)
            assert sorted(statuses) == [200, 412]
