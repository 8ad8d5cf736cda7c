"""A shop that starts with only a feed, through the library, the command line and HTTP."""

import json

import polars as pl
import pytest
from machine import wait_for

import nextclick
from nextclick.cli import main

KINDS = ("pen", "mug", "tent", "lamp", "sock")
FEED = pl.DataFrame(
    {"id": f"{kind}-{size}", "title": f"{kind.title()} {8 * at + size}", "category": kind}
    for at, kind in enumerate(KINDS)
    for size in range(8)
)


def kinds(items):
    return {item.split("-")[0] for item in items}


def test_a_feed_alone_is_a_model(tmp_path):
    nextclick.fit(items=FEED).save(tmp_path / "shop")
    model = nextclick.load(tmp_path / "shop")
    assert model.recommend([]).items == FEED["id"][:20].to_list()
    model.learn_click("visit", "pen-0")
    found = model.recommend(["tent-0"], explain=True)
    assert len(found) == 20
    assert kinds(found.items[:7]) == {"tent"}
    assert found.reasons[0] == 'Shares the word "Tent" and the category tent with Tent 16'
    with pytest.raises(nextclick.InputError, match="a click log, an item table"):
        nextclick.fit()


def test_the_command_line_fits_a_feed_alone(tmp_path, capsys):
    feed, folder = str(tmp_path / "feed.csv"), str(tmp_path / "shop")
    FEED.write_csv(feed)
    assert main(["fit", "--items", feed, "-o", folder]) == 0
    assert "an item table alone" in capsys.readouterr().out
    assert main(["recommend", folder, "mug-3", "-n", "7", "--goal", "purchase", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert kinds(found["items"]) == {"mug"}
    assert "Views stand in" in found["note"]


@pytest.fixture
def server(serve, tmp_path):
    server = serve(tmp_path / "new")
    server.http.post("/v1/items", content=FEED.write_csv()).raise_for_status()
    wait_for(lambda: kinds(server.recommend(items=["mug-0"], n=7)["items"]) == {"mug"})
    return server


def test_a_new_folder_gives_full_lists_and_takes_any_goal(server):
    assert len(server.recommend()["items"]) == 20
    server.send(("visit", "pen-3")).raise_for_status()
    assert server.recommend(n=3)["items"] == ["pen-3", "pen-0", "pen-1"]
    found = server.recommend(items=["lamp-0"])["items"]
    assert (len(found), kinds(found[:7])) == (20, {"lamp"})

    server.http.put("/v1/placements/cart", json={"goal": "purchase"}).raise_for_status()
    by_views = server.recommend(placement="cart", items=["lamp-0"])
    assert by_views["items"] == found
    assert "until there are carts or purchases" in by_views["note"]
    server.recommend(session_id="visit", click="pen-3", event="purchase")
    assert "note" not in server.recommend(placement="cart", items=["lamp-0"])


def test_a_product_that_is_added_or_retitled_has_a_list_and_is_in_others(server):
    def put(item, title):
        server.http.put(f"/v1/items/{item}", json={"title": title}).raise_for_status()

    def first(item, n):
        return server.recommend(items=[item], n=n)["items"]

    put("new", "Woollen sock")
    wait_for(lambda: kinds(first("new", 8)) == {"sock"} and "new" in first("sock-0", 8))
    put("new", "Woollen tent")
    wait_for(lambda: kinds(first("new", 8)) == {"tent"} and "new" in first("tent-0", 8))
    assert "new" not in first("sock-0", 20)

    put("story", "Unlike anything else")
    assert "story" in first("pen-0", 1000)
    assert server.recommend(only=["story", "new"])["items"] == ["new", "story"]


def test_fitting_a_feed_into_a_served_folder_keeps_its_events(server):
    server.send(("visit", "tent-3")).raise_for_status()
    server.stop()
    nextclick.fit(items=FEED).save(server.folder, replace=True)
    assert nextclick.load(server.folder).session("visit") == ["tent-3"]
