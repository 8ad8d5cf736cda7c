"""Dry runs, tables that need confirming, an item's version, and the attributes' values."""

import pytest
from servers import Server

import nextclick

pytestmark = pytest.mark.slow

SHOP = [
    {"id": f"p{n}", "title": f"Cup {n}", "price": 5, "category": f"Home/{'Cups' if n else 'Pots'}/"}
    for n in range(20)
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    log = folder / "log.csv"
    log.write_text("session_id,item_id,timestamp\ns,p0,2024-01-01 10:00\ns,p1,2024-01-01 10:01\n")
    nextclick.fit(log, "cknn", items=SHOP).save(folder / "model")
    server = Server(folder / "model")
    yield server
    server.kill()


@pytest.fixture
def http(server):
    reset = "/v1/items?confirm=true&open_catalogue=false"
    server.http.put(reset, json={"items": SHOP}).raise_for_status()
    return server.http


def test_a_dry_run_says_what_the_real_one_does_and_changes_nothing(http):
    rows = "".join(f"p{n},Cup {n},{9 if n == 2 else 5}\n" for n in range(1, 20))
    table = f"id,Name,price\n{rows}new,Jug,3\n"
    before = http.get("/v1/items").json()
    counts = http.put("/v1/items?dry_run=true", content=table).json()
    preview = counts.pop("preview")
    assert http.get("/v1/items").json() == before
    assert preview["samples"] == {
        "added": [
            {"id": "new", "title": "Jug", "before": {}, "after": {"title": "Jug", "price": 3}}
        ],
        "changed": [{"id": "p2", "title": "Cup 2", "before": {"price": 5}, "after": {"price": 9}}],
        "removed": [{"id": "p0", "title": "Cup 0", "before": {}, "after": {}}],
    }
    assert preview["columns"] == ["id", "Name", "price"]
    assert preview["dropped_attributes"] == ["category"]
    assert preview["report"]["coverage"] == {"events": 0.5, "items": 0.5, "missing": ["p0"]}
    assert preview["needs_confirming"] == []
    assert counts == {"added": 1, "changed": 1, "removed": 1, "unchanged": 18}
    assert http.put("/v1/items", content=table).json() == counts


def retitled(count):
    return [item | {"title": "A customer"} for item in SHOP[:count]] + SHOP[count:]


@pytest.mark.parametrize(
    ("method", "items", "doubts"),
    [
        ("POST", retitled(10), []),
        ("POST", retitled(11), ["retitles"]),
        ("PUT", retitled(11), ["retitles"]),
        ("PUT", [{"id": item["id"]} for item in SHOP], ["retitles"]),
        ("POST", [{"id": item["id"], "price": 1} for item in SHOP], []),
        ("PUT", SHOP[2:], ["unmatched"]),
        ("POST", SHOP[2:], []),
        ("PUT", SHOP[:9], ["removes"]),
    ],
)
def test_what_looks_like_the_wrong_file_needs_confirming(http, method, items, doubts):
    def send(query):
        return http.request(method, f"/v1/items{query}", json={"items": items})

    assert send("?dry_run=true").json()["preview"]["needs_confirming"] == doubts
    assert send("").status_code == (409 if doubts else 200)
    assert send("?confirm=true").status_code == 200


def test_a_small_catalogue_is_retitled_without_confirming(http):
    http.delete("/v1/items/p19").raise_for_status()
    assert http.post("/v1/items", json={"items": retitled(19)[:19]}).json()["changed"] == 19


def test_a_stale_version_of_an_item_is_refused(http):
    first = {"If-Match": http.get("/v1/items/p0").headers["etag"]}
    saved = http.put("/v1/items/p0", json={"price": 6}, headers=first)
    assert http.put("/v1/items/p0", json={"price": 7}, headers=first).status_code == 412
    latest = http.get("/v1/items/p0")
    assert latest.json()["attributes"]["price"] == 6
    assert latest.headers["etag"] == saved.headers["etag"]


def test_an_item_says_why_it_is_not_listed(http):
    def causes(item):
        found = http.get(f"/v1/items/{item}").json()
        return [(each["cause"], each["attribute"]) for each in found.get("unlisted", [])]

    http.put("/v1/items", json={"items": SHOP[1:]}).raise_for_status()
    http.delete("/v1/items/p1").raise_for_status()
    http.put("/v1/items/p2", json={"Status": "draft", "available": False}).raise_for_status()
    http.put("/v1/items/p3", json={"expiration_date": "2001-01-01"}).raise_for_status()
    assert causes("p0") == [("absent", None)]
    assert causes("p1") == [("removed", None)]
    assert causes("p2") == [("withdrawn", "Status"), ("unavailable", "available")]
    assert causes("p3") == [("expired", "expiration_date")]
    assert causes("p4") == []


def test_each_value_counts_the_items_that_a_filter_finds(http):
    price = {"name": "price", "type": "number", "role": "price", "items": 20}
    assert price in http.get("/v1/attributes").json()
    values = http.get("/v1/attributes/Category").json()
    assert [tuple(each.values()) for each in values] == [("Home", 20), ("Cups", 19), ("Pots", 1)]
    for each in values:
        asked = {"items": [], "n": 50, "where": {"category": each["value"]}}
        assert len(http.post("/v1/recommend", json=asked).json()["items"]) == each["items"]
    assert http.get("/v1/attributes/category?search=POT").json() == values[2:]
    assert http.get("/v1/attributes/colour").status_code == 404
