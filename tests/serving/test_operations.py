"""What operators, and other programs, do to a running service."""

import os
import shutil
import signal
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from load import clicking
from machine import run, wait_for
from samples import L, log

import nextclick

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(quick_folder):
    return quick_folder


def snapshot(server):
    """An erasure starts one."""
    server.recommend(session_id="passing", visitor_id="stranger")
    server.http.delete("/v1/visitors/stranger").raise_for_status()
    wait_for(lambda: server.metric("unsaved_events") == 0)


def test_retention_by_days_never_wipes_a_base_unasked(serve, folder, tmp_path):
    refused = run("serve", folder, "--port", 0, "--retain-days", 90)
    assert (refused.returncode, "--force" in refused.stderr) == (2, True)
    nextclick.fit(L.drop("time"), "cknn").save(tmp_path / "untimed")
    for server, left in (
        (serve(folder, "--retain-days", 90, "--force"), 0),
        (serve(tmp_path / "untimed", "--retain-days", 90), len(L)),
    ):
        server.send(("v", "a"))
        snapshot(server)
        assert server.metric("model_clicks") == left + 1


def test_a_session_id_that_is_used_for_weeks_is_no_robot(serve, folder):
    server, now = serve(folder), time.time()
    server.send(*[("u", "b", now - 86_400 * (1 + n // 1000) + n % 1000) for n in range(4000)][::-1])
    assert server.recommend(session_id="u", click="e") == server.recommend(
        items=["e"], session_id="u"
    )
    assert (server.metric("model_robots"), server.metric("model_clicks")) == (0, len(L) + 4001)


def test_an_emptied_log_is_filled_again_from_the_snapshot(serve, folder):
    server = serve(folder)
    server.send(("v", "x"), ("w", "y"))
    server.http.delete("/v1/sessions/s3")
    server.http.post("/v1/items", json={"items": [{"id": "x", "price": 3}]}).raise_for_status()
    snapshot(server)
    assert server.stop() == 0
    (folder / "clicks.sqlite").write_bytes(b"")
    server.start()
    server.send(("u", "z"))
    server.http.delete("/v1/sessions/w")
    server.kill()
    for path in [*folder.glob("*.npy"), folder / "manifest.json"]:
        path.unlink()
    assert nextclick.fit(L, "cknn").save(folder) == nextclick.Refit(0, 2, 0, 2)
    assert nextclick.load(folder).item("x") == {"price": 3}


def test_nothing_is_acknowledged_into_a_removed_folder(serve, folder):
    server = serve(folder)
    server.send(("v", "x"))
    shutil.rmtree(folder)
    assert "folder was removed" in server.send(("v", "lost")).text
    assert server.recommend(items=["a"])["items"]
    nextclick.fit(log("p q"), "cknn").save(folder)
    server.send(("v", "y")).raise_for_status()
    wait_for(lambda: server.metric("model_clicks") == 4)
    wait_for(lambda: (folder / "server.lock").exists())
    server.kill()
    assert nextclick.load(folder).session("v") == ["x", "y"]


def test_the_service_outlives_a_copy_over_its_files(serve, tmp_path, shop):
    nextclick.fit(shop.clicks, "cknn").save(folder := tmp_path / "model")
    shutil.copytree(folder, tmp_path / "copy")
    server, expected = serve(folder), nextclick.load(tmp_path / "copy").recommend([1]).items
    for path in folder.glob("*.npy"):
        path.write_bytes(b"")  # which is how `cp` begins
    assert server.recommend(items=[1])["items"] == expected
    shutil.copytree(tmp_path / "copy", folder, dirs_exist_ok=True)
    server.send(("v", 1))
    snapshot(server)
    assert server.metric("model_clicks") == len(shop.clicks) + 1


def test_another_process_on_the_log_delays_only_what_it_must(serve, folder):
    server = serve(folder)
    server.send(("private", "a"))

    def has_traces():  # in another process, as closing the file would drop this one's locks
        return os.system(f"grep -qs private {folder}/clicks.sqlite*") == 0

    with closing(sqlite3.connect(folder / "clicks.sqlite", isolation_level=None)) as other:
        other.execute("BEGIN").execute("SELECT * FROM events").fetchall()
        server.http.delete("/v1/sessions/private").raise_for_status()
        assert server.send(("v", "a")).is_success and has_traces()
        other.rollback()
        wait_for(lambda: not has_traces())
        with ThreadPoolExecutor(1) as pool:
            other.execute("BEGIN IMMEDIATE")
            write = pool.submit(server.send, ("v", "b"))
            for _ in range(20):
                assert server.http.get("/healthz").is_success and server.recommend(session_id="v")
            assert not write.done()
            other.rollback()
            assert write.result().is_success


@pytest.mark.parametrize("limit", ["disk", "memory"])
def test_near_a_limit_writes_are_refused_with_the_remedy(serve, folder, limit):
    server, count = serve(folder, f"--max-{limit}-mb", 0.1), 0
    while (reply := server.send(*[(count, "a")] * 50)).is_success:
        count += 1
        time.sleep(0.05)
    assert (reply.status_code, f"NEXTCLICK_MAX_{limit.upper()}_MB" in reply.text) == (503, True)
    assert "Refusing writes" in server.notes
    assert (server.metric("writable"), server.metric("days_until_full")) == (0, 0)
    assert server.metric(f"{limit}_growth_bytes_per_day") > 0
    assert server.http.delete("/v1/sessions/0").json()["clicks"] == 50
    assert server.metric("model_clicks") == len(L) + 50 * (count - 1)


def test_odd_requests_and_a_kubernetes_environment(serve, folder):
    variables = {"NEXTCLICK_PORT": "tcp://127.0.0.1:8000", "NEXTCLICK_SERVICE_PORT": "8000"}
    variables["NEXTCLICK_PORT_8000_TCP_ADDR"] = "127.0.0.1"
    server = serve(folder, env=os.environ | variables)
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AA"}
    for body in (b'{"items": ["e"]}', iter([b'{"items": ', b'["e"]}'])):
        reply = server.http.post("/v1/recommend", content=body, headers=offer)
        assert reply.json() == server.recommend(items=["e"])
    address = "127.0.0.1", httpx.URL(server.url).port
    for size, status in ((60_000, b"200"), (70_000, b"431"), (8_000_000, b"431")):
        with socket.create_connection(address) as connection:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nX: " + b"x" * size)
            connection.sendall(b"\r\n\r\n")
            assert connection.recv(12)[-3:] == status


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="it finds workers in /proc")
def test_workers_share_one_port_and_a_dead_one_is_replaced(serve, folder):
    server = serve(folder, "--workers", 2)
    pid = server.process.pid

    def workers():
        return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))

    def through(worker):
        """A connection that only this worker can have accepted."""
        client, (other,) = httpx.Client(base_url=server.url, trust_env=False), workers() - {worker}
        os.kill(other, signal.SIGSTOP)
        client.get("/healthz", timeout=60)
        os.kill(other, signal.SIGCONT)
        return client

    def mapped(worker):
        lines = Path(f"/proc/{worker}/maps").read_text().splitlines()
        return {line.split()[4] for line in lines if str(folder) in line and "deleted" in line}

    assert mapped(min(workers())) == mapped(max(workers())) != set()
    one, two = map(through, sorted(workers()))
    for number, item in enumerate("abcdabcd"):
        one.post("/v1/recommend", json={"session_id": number, "click": item}).raise_for_status()
        asked = [c.post("/v1/recommend", json={"session_id": number}).json() for c in (two, one)]
        assert asked[0] == asked[1] and item not in asked[0]["items"]
        one, two = two, one
    wait_for(lambda: server.metric("clicks_total") == 8)
    with clicking([server]) as acknowledged:
        for victim in sorted(workers()):
            os.kill(victim, signal.SIGKILL)
            wait_for(lambda victim=victim: len(workers() - {victim}) == 2)
    snapshot(server)
    assert server.metric("model_clicks") == len(L) + 8 + len(acknowledged)
    running = workers()
    assert server.stop() == 0
    assert not any(Path(f"/proc/{worker}").exists() for worker in running)
