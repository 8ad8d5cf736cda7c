"""Editing placements, in a real browser."""

import json
import re

import pytest
from pages import (
    go_to,
    place,
)
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_a_placement_is_previewed_as_it_is_edited_and_saved_as_shown(server, page):
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{server.url}/#placements?new")
    page.get_by_label("Name").fill("shelf")
    page.get_by_label("Number of items").fill("3")
    page.get_by_role("button", name="+ Filter").click()
    expect(page.locator(".preview .note")).to_contain_text("unfinished")
    page.get_by_label("Attribute", exact=True).select_option("price")
    page.get_by_label("Test").select_option("is at least")
    page.get_by_label("Value").fill("250")
    prices = page.locator(".preview .price")
    expect(prices).to_have_text([re.compile(r"^(2[5-9]|[3-9]\d)\d\.00$")] * 3)
    assert server.http.get("/v1/placements").json() == {"placements": {}}

    page.get_by_role("button", name="Add an experiment").click()
    page.get_by_role("button", name="Create").click()
    expect(page.locator("h1")).to_have_text("shelf")
    shared = {
        "n": 3,
        "fields": ["title", "link", "image", "price"],
        "where": {"price": {"min": 250}},
    }
    arms = {"present": {"share": 0.5, "model": "none"}, "nextclick": {"share": 0.5}}
    assert server.http.get("/v1/placements/shelf").json() == shared | {
        "arms": arms,
        "baseline": next(iter(arms)),
    }

    go_to(page, "Experiments")
    expect(page.locator(".verdict")).to_contain_text("too early")
    page.get_by_role("button", name="End and keep nextclick").click()
    expect(page.locator("h2 .tag")).to_have_text("ended")
    assert server.http.get("/v1/placements/shelf").json() == shared


def test_editing_keeps_what_the_form_cannot_show_and_the_running_experiment(server, page):
    definition = {
        "n": 4,
        "fill": False,
        "fields": ["title"],
        "where": {"category": ["Home", "Audio"], "price": {"min": 5, "max": 90}},
        "boost": [{"where": {"brand": "Dune", "colour": "Red"}, "by": 2}],
        "at_most": {"item_group_id": None},
        "pin": {"9": 1},
        "exclude": [3, "4"],
        "metric": "revenue",
        "arms": {
            "a": {},
            "b": {"where": {}, "pin": None},
            "c": {"where": {"brand": {"same": True}}},
        },
    }
    place(server, "shelf", **definition)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{server.url}/#placements?name=shelf")
    page.get_by_role("checkbox", name="price").check()
    go_to(page, "Health")
    page.go_back()
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".save")).to_contain_text("Saved")
    saved = server.http.get("/v1/placements/shelf").json()
    assert saved == definition | {"fields": ["title", "price"], "baseline": "a"}
    assert server.http.get("/v1/placements/shelf/results").json()["experiment"] == 1

    page.get_by_text("Edit as JSON").click()
    page.get_by_label("The placement as JSON").fill(json.dumps({"n": 2, "colour": "red"}))
    page.keyboard.press("Tab")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".save .note")).to_contain_text("colour")
