"""The Health screen, in a real browser."""

import re
import sys
from pathlib import Path

import pytest
from pages import cell, overview, place, tile
from playwright.sync_api import expect
from samples import L

import nextclick

pytestmark = pytest.mark.slow


def test_health_gives_counts_with_their_period_and_errors_with_causes(serve, tmp_path, page):
    nextclick.fit(L, "cknn").save(tmp_path / "model")
    server = serve(tmp_path / "model")
    for name in ("left", "right"):
        place(server, name, n=1, only=["b" if name == "left" else "c"])
        server.recommend(session_id="two widgets", placement=name)
    server.send(("two widgets", "b"), *[(f"s{number}", "a") for number in range(49)])
    for _ in range(40):
        server.http.post("/v1/recommend", json={"n": 0})
    page.goto(f"{server.url}/#health")
    expect(tile(page, "Events recorded")).to_have_text(re.compile(r"^50in the last \d+ \w+s$"))
    expect(tile(page, "Errors")).to_have_text("4093% of requests")
    expect(page.locator(".errors li")).to_have_text(re.compile(r"^40 \S.*\bn\b.*422$"))
    expect(cell(page, "left", "Share")).to_have_text("100.0%")
    expect(cell(page, "right", "Share")).to_have_text("0.0%")

    slow = overview(server)
    slow["latency_ms"] = {"median": 0.42, "p99": 1850, "max": 1850}
    slow["series"]["p99_ms"][-1] = 1850
    page.route("**/v1/overview", lambda route: route.fulfill(json=slow))
    expect(tile(page, "Median response")).to_have_text("0.42 ms99% within 1.85 s; slowest 1.85 s")
    expect(page.locator(".chart .y").last.locator("span")).to_have_text(["2 s", "1 s", "0 ms"])


def test_a_mistyped_route_is_named_and_is_a_share_of_the_same_requests(serve, quick_folder, page):
    server = serve(quick_folder)
    server.recommend(items=["a"])
    for path in ("/v1/recomend", "/v1/recomend", "/v1/visitor/ada"):
        assert server.http.post(path, json={}).status_code == 404
    page.goto(f"{server.url}/#health")
    expect(tile(page, "Errors")).to_have_text("375% of requests")
    expect(page.locator(".errors li")).to_contain_text(["/v1/recomend;", "/v1/visitor/...;"])
    series = overview(server)["series"]
    assert (sum(series["requests"]), sum(series["errors"])) == (4, 3)


def test_a_full_disk_has_no_room_left_and_memory_is_the_processs(serve, quick_folder, page):
    server = serve(quick_folder, "--max-disk-mb", "0.001")
    page.goto(f"{server.url}/#health")
    expect(page.locator(".facts div", has_text="Room left").locator("dd")).to_have_text("none")
    if sys.platform == "linux":
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        resident = 1024 * int(re.search(r"VmRSS:\s+(\d+)", status)[1])
        assert overview(server)["resident_bytes"] == pytest.approx(resident, rel=0.1)
