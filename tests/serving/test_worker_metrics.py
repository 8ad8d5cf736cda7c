"""The figures of a service with several workers."""

import os
import re
import signal
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from machine import wait_for

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="it finds workers in /proc"),
]


def workers_of(server):
    pid = server.process.pid
    return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


@contextmanager
def paused(worker):
    os.kill(worker, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(worker, signal.SIGCONT)


def client_of(server, worker):
    """A connection that only this worker can have accepted."""
    client = httpx.Client(base_url=server.url, trust_env=False, timeout=180)
    (other,) = workers_of(server) - {worker}
    with paused(other):
        client.get("/healthz")
    return client


def test_counters_never_fall_and_hits_are_found_across_workers(serve, quick_folder):
    server = serve(quick_folder, "--workers", 2)
    first, second = sorted(workers_of(server))
    one, two = client_of(server, first), client_of(server, second)
    highest = {}

    def scrape(client):
        counters = re.findall(
            r"^(\w+_(?:total|count|sum)\b.*) (\S+)$", client.get("/metrics").text, re.M
        )
        now = {name: float(value) for name, value in counters}
        assert {name for name in highest if now.get(name, 0) < highest[name]} == set()
        highest.update(now)
        return [now[f"nextclick_{name}_total"] for name in ("clicks", "judged_clicks", "hits")]

    for session in range(20):
        asked = {"session_id": session, "click": "a", "n": 1}
        (listed,) = one.post("/v1/recommend", json=asked).json()["items"]
        click = {"session_id": session, "item_id": listed if session % 4 else "unlisted"}
        two.post("/v1/clicks", json={"clicks": [click]}).raise_for_status()
        scrape(one)
        one, two = two, one
    scrape(one)
    assert scrape(two) == [40, 20, 15]

    with paused(first):
        assert scrape(two) == [40, 20, 15]
    os.kill(first, signal.SIGKILL)
    assert scrape(two) == [40, 20, 15]
    wait_for(lambda: len(workers_of(server) - {first}) == 2)
    (successor,) = workers_of(server) - {second}
    one = client_of(server, successor)
    one.post("/v1/recommend", json={"session_id": "new", "click": "a"}).raise_for_status()
    assert scrape(one) == scrape(two) == [41, 20, 15]
    assert server.stop() == 0
