"""What the public routes accept and list, whichever script calls them."""

import polars as pl
import pytest
from pages import ADMIN_KEY, API_KEY, as_admin, place

import nextclick

pytestmark = pytest.mark.slow

WHO = {"visitor": "a-known-visitor", "session": "a-known-session"}
LINE = {"id": "1", "item": "tent", "event": "purchase", "order_id": "7", "value": 5}


@pytest.fixture
def post(serve, tmp_path):
    clicks = ["tent", "peg"] * 5 + ["speaker", "cable"] + ["YOUR-ITEM-ID", "undefined"] * 9
    log = pl.DataFrame({"session_id": [row // 2 for row in range(30)], "item_id": clicks})
    names = ["tent", "peg", "speaker", "cable"]
    items = pl.DataFrame({"item_id": names, "title": names})
    nextclick.fit(log, "cknn", items=items).save(tmp_path / "model")
    origin = "https://shop.example"
    options = "--api-key", API_KEY, "--admin-key", ADMIN_KEY, "--allow-origin", origin
    server = as_admin(serve(tmp_path / "model", *options))
    place(server, "next", n=1)
    place(server, "cards", n=2, model="popular", fields=["title"])

    def post(route, origin=origin, **body):
        return server.http.post(f"/v1/public/{route}", json=body, headers={"Origin": origin})

    return post


def test_a_sandbox_can_only_report_the_order_of_a_known_visitor(post):
    assert post("order", "null", **WHO, events=[LINE]).status_code == 403
    assert post("events", "null", **WHO, events=[LINE]).status_code == 403
    assert post("recommend", "null", **WHO, placement="next").status_code == 403
    assert post("order", "null", **WHO, events=[LINE]).status_code == 403

    post("recommend", **WHO, placement="next")
    assert post("order", "https://other.example", **WHO, events=[LINE]).status_code == 403
    assert post("order", "null", **WHO, events=[LINE | {"event": "view"}]).status_code == 422
    assert post("order", "null", **WHO, events=[LINE]).json()["accepted"] == 1


def test_lists_follow_a_bare_cart_and_show_no_stray_id(post):
    events = [{"id": item, "item": item} for item in ("tent", "undefined", "null", " ")]
    reply = post("events", **WHO, events=events).json()
    assert (reply["accepted"], reply["ignored"]) == (1, 3)
    assert post("recommend", **WHO, placement="next").json()["items"] == ["peg"]
    assert post("recommend", **WHO, placement="next", cart=["speaker"]).json()["items"] == ["cable"]
    assert set(post("recommend", placement="cards").json()["items"]) == {"tent", "peg"}
