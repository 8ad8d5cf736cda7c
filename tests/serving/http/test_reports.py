"""What the routes log of orders, and of whose session is whose."""

import os
import time

import pytest

from nextclick.data.events import Event
from nextclick.data.ids import id_key
from nextclick.serving.http.signature import sign
from nextclick.storage.log import START
from nextclick.storage.records import SignIn
from nextclick.storage.store import Store

pytestmark = pytest.mark.slow

API, ADMIN, SITE = "a" * 16, "b" * 16, "https://shop.example"
PAGE = {"visitor": "browser-1", "session": "visit-001"}


@pytest.fixture
def server(serve, quick_folder):
    keys = {"NEXTCLICK_API_KEY": API, "NEXTCLICK_ADMIN_KEY": ADMIN}
    server = serve(quick_folder, "--allow-origin", SITE, env=os.environ | keys)
    server.http.headers["authorization"] = f"Bearer {ADMIN}"
    return server


def from_page(server, route, **body):
    reply = server.http.post(f"/v1/public/{route}", json=PAGE | body, headers={"origin": SITE})
    return reply.raise_for_status().json()


def logged(server, kind):
    server.http.get("/v1/visitors/anyone")  # which waits for all that is queued
    with Store().open(server.folder, write=False) as log:
        return [each for page in log.pages(START) for each in page.records if type(each) is kind]


def test_the_lines_of_one_request_are_one_report(server):
    line = {"session_id": "s", "item_id": "a", "event": "purchase", "order_id": "#1"}
    clicks = [line, line, {"session_id": "s", "item_id": "b"}]
    server.http.post("/v1/clicks", json={"clicks": clicks}).raise_for_status()
    server.recommend(session_id="s", click="c", event="purchase", order_id=2)
    purchase = {"event": "purchase", "item": "d"}
    from_page(server, "events", events=[purchase | {"id": "any", "order_id": "3"}])
    from_page(server, "events", events=[purchase | {"id": "order:EU:4:0"}])
    from_page(server, "events", events=[{"item": "e", "id": "order:5:0"}])

    events = logged(server, Event)
    reports = {}
    for event in events:
        reports.setdefault(event.order_id, set()).add(event.report)
    assert reports.pop(None) == {0} and list(reports) == ["#1", 2, "3", "EU:4"]
    numbers = [number for (number,) in reports.values()]
    assert len(set(numbers)) == 4 and all(0 < number < 2**52 for number in numbers)
    assert [event.is_public for event in events] == [False] * 4 + [True] * 3
    too_large = {"clicks": [line | {"order_id": 2**70}]}
    assert server.http.post("/v1/clicks", json=too_large).status_code == 422


def test_a_list_links_its_session_and_visitor_once(server):
    server.http.put("/v1/placements/home", json={}).raise_for_status()
    server.recommend(session_id="clicked", visitor_id="ann", click="a")
    server.recommend(session_id="refused", visitor_id="ann", consent=False)
    server.recommend(visitor_id="ann")
    customer = {"customer": "bob", "signature": sign(API, "bob", int(time.time()) + 600)}
    for _ in range(2):
        server.recommend(session_id="asked", visitor_id="ann")
        from_page(server, "recommend", placement="home", **customer)
        from_page(server, "events", **customer)
    assert [(each.session, each.visitor, each.anonymous) for each in logged(server, SignIn)] == [
        (id_key("asked"), id_key("ann"), 0),
        (id_key("page:visit-001"), id_key("bob"), id_key("page:browser-1")),
    ]
