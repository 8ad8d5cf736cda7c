"""Robots and broken tracking, as a running service meets them."""

from itertools import count

import polars as pl
import pytest
from pages import Site, arms, as_admin, go_to, place, sign_in
from playwright.sync_api import expect
from servers import Redis, Server, wait_for

import nextclick

pytestmark = pytest.mark.slow

ITEMS = pl.DataFrame({"item_id": list("abcdz"), "price": range(5)})
ROWS = [(n, item) for n, items in enumerate(["ab", "ab", "abc", "cd", "z"]) for item in items]
LOG = pl.DataFrame(ROWS, ["session_id", "item_id"], orient="row")
BINGBOT = "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)"
_ids = count()


@pytest.fixture
def server(tmp_path):
    site = Site()
    nextclick.fit(LOG, "cknn", items=ITEMS).save(tmp_path / "model")
    server = as_admin(Server(tmp_path / "model", *site.options))
    server.origin = site.url
    yield server
    server.kill()


def visit(server, visitor, items, event="view", headers=None, placement="product"):
    """One session. Returns its list, and the reply to its events."""
    headers = {"origin": server.origin, "authorization": "", **(headers or {})}
    who = {"visitor": f"visitor-{visitor}", "session": f"session-{next(_ids)}"}

    def post(route, **body):
        reply = server.http.post(f"/v1/public/{route}", json=who | body, headers=headers)
        return reply.raise_for_status().json()

    listed = post("recommend", placement=placement, item=items[0])
    events = [{"item": item, "id": f"e{next(_ids)}", "event": event} for item in items]
    return listed["items"], post("events", events=events)


def overview(server):
    return server.http.get("/v1/overview").raise_for_status().json()


def beside_a(server):
    return server.recommend(items=["a"], fill=False)["items"]


def restart(server):
    server.kill()
    server.start()
    as_admin(server)


def test_a_crawler_and_a_monitor_leave_lists_as_they_were_until_it_is_restored(server, tmp_path):
    place(server, "product", n=2)
    before, folder = beside_a(server), tmp_path / "model"
    for number in range(10):
        listed, reply = visit(server, number, "az", headers={"user-agent": BINGBOT})
        assert (listed, reply["ignored"]) == (before, 2)
    for _ in range(10):
        listed, _ = visit(server, "monitor", "az")
    assert listed == beside_a(server) == before == ["b", "c"]
    assert server.metric("crawler_requests_total") == 20

    restart(server)
    visit(server, "monitor", "az")
    assert beside_a(server) == before
    nextclick.fit(LOG, "cknn").save(folder)
    assert nextclick.load(folder).recommend(["a"], fill=False).items == before
    (robot,) = overview(server)["robots"]
    assert "the same session" in robot["reason"]
    events = server.http.get(f"/v1/robots/{robot['id']}").json()["events"]
    assert [event["item_id"] for event in events] == list("az") * 11
    held = server.http.get("/v1/visitors/page:visitor-monitor").json()["clicks"]
    assert [event["item_id"] for event in held] == list("az") * 11

    server.http.delete(f"/v1/robots/{robot['id']}").raise_for_status()
    visit(server, "monitor", "az")
    wait_for(lambda: overview(server)["model_clicks"] == len(LOG) + 24)
    assert beside_a(server)[0] == "z"
    restart(server)
    assert overview(server)["model_clicks"] == len(LOG) + 24
    assert server.http.get("/v1/robots").json() == {"robots": []}
    assert server.http.get(f"/v1/robots/{robot['id']}").status_code == 404


def test_forty_orders_from_one_address_stop_counting(server, tmp_path):
    def purchases():
        return sum(arm["purchases"] for arm in arms(server, "product").values())

    place(server, "product", n=2)
    for number in range(20):
        visit(server, number, "a", "purchase", {"x-forwarded-for": f"203.0.113.{number}"})
    for number in range(20, 60):
        visit(server, number, "z", "purchase", {"x-forwarded-for": "198.51.100.77"})
    (robot,) = overview(server)["robots"]
    assert (robot["visitors"], overview(server)["model_clicks"]) == (40, len(LOG) + 20)
    assert purchases() == 20
    server.http.delete(f"/v1/robots/{robot['id']}").raise_for_status()
    assert purchases() == 60
    files = [path for path in (tmp_path / "model").iterdir() if path.name.startswith("clicks")]
    assert files and not any(b"198.51.100.77" in path.read_bytes() for path in files)


def test_workers_count_an_addresses_orders_together(tmp_path):
    site, headers = Site(), {"x-forwarded-for": "198.51.100.77", "connection": "close"}
    nextclick.fit(LOG, "cknn", items=ITEMS).save(tmp_path / "model")
    server = as_admin(Server(tmp_path / "model", *site.options, "--workers", 2))
    try:
        server.origin = site.url
        place(server, "product", n=2)
        for number in range(11):
            visit(server, number, "z", "purchase", headers)
        assert [robot["visitors"] for robot in overview(server)["robots"]] == [11]
    finally:
        server.stop()


def test_unknown_ids_are_a_problem_and_a_return_is_left_out(server):
    def send(*clicks):
        return server.http.post("/v1/clicks", json={"clicks": clicks}).raise_for_status().json()

    line = {"session_id": "s", "item_id": "a", "event": "purchase"}
    reply = send(line | {"value": 5}, line | {"value": -5})
    assert reply == {"accepted": 1, "duplicates": 0, "ignored": 1}
    assert overview(server)["problem"] is None
    send(*({"session_id": n, "item_id": f"sku-{n}"} for n in range(200)))
    assert "that the catalogue lacks" in overview(server)["problem"]
    server.recommend(items=["a"], n=2)
    server.recommend(items=["nothing"], fill=False)
    server.recommend(items=["nothing"], n=2)
    server.http.post("/v1/preview", json={"items": ["a"]}).raise_for_status()
    expected = {"problems": 1, "unknown_ids_total": 200, "lists_total": 3}
    expected |= {"empty_lists_total": 1, "filled_lists_total": 1}
    assert {name: server.metric(name) for name in expected} == expected
    assert sum(day["events"]["purchase"] for day in overview(server)["days"]) == 1


def test_health_shows_a_robot_and_broken_tracking(server, page):
    place(server, "product", n=2)
    for _ in range(9):
        visit(server, "monitor", "az")
    server.send(*((n, f"sku-{n}") for n in range(200))).raise_for_status()
    page.goto(server.url)
    sign_in(page)
    expect(page.get_by_text("Set aside as robots")).to_contain_text("1 visitor")
    expect(page.locator(".needs")).to_contain_text("items that the catalogue lacks")
    go_to(page, "Health")
    expect(page.get_by_text("one visitor had the same session")).to_be_visible()
    expect(page.get_by_text("items that the catalogue lacks")).to_be_visible()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Count as people").press("Enter")
    expect(page.get_by_text("No visitor is set aside.")).to_be_visible()


def test_replicas_find_a_monitor_together_and_restore_it_together(tmp_path):
    site, replicas, redis = Site(), [], Redis(tmp_path)

    def clicks():
        return [overview(replica)["model_clicks"] - len(LOG) for replica in replicas]

    try:
        for name in ("first", "second"):
            nextclick.fit(LOG, "cknn").save(tmp_path / name)
            replicas.append(as_admin(Server(tmp_path / name, *site.options, "--store", redis.url)))
            replicas[-1].origin = site.url
        place(replicas[0], "product", n=2)
        for replica in replicas * 5:
            visit(replica, "monitor", "az")
        assert clicks() == [0, 0]
        (robot,) = overview(replicas[1])["robots"]
        replicas[1].http.delete(f"/v1/robots/{robot['id']}").raise_for_status()
        wait_for(lambda: clicks() == [20, 20])
    finally:
        for process in [*replicas, redis]:
            process.kill()
