"""Editing placements, in a real browser."""

import json
import re

import pytest
from pages import (
    accessibility_faults,
    go_to,
    place,
    press_keys,
    until,
)
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_a_placement_is_previewed_as_it_is_edited_and_saved_as_shown(server, page):
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{server.url}/#placements?new=product")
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


def saved(server, name="shelf"):
    return server.http.get(f"/v1/placements/{name}").json()


def press(page, button):
    page.get_by_role("button", name=button, exact=True).press("Enter")


def retype(control, text):
    control.clear()
    press_keys(control, text)


def test_a_stale_save_and_a_taken_name_give_a_choice(server, page):
    page.goto(f"{server.url}/#placements?new")
    page.get_by_role("link", name="Best sellers").press("Enter")
    retype(page.get_by_label("Name"), "shelf")
    go_to(page, "Placements")
    page.get_by_role("link", name="unsaved draft").click()
    place(server, "shelf", n=2)
    press(page, "Create")
    expect(page.locator(".conflict")).to_contain_text("already a placement called shelf")
    assert saved(server) == {"n": 2}
    press(page, "Replace it with mine")
    expect(page.locator(".save")).to_contain_text("Created")
    assert saved(server)["page"] == ["category"]

    place(server, "shelf", n=9)
    retype(page.get_by_label("Number of items"), "4")
    press(page, "Save")
    expect(page.locator(".conflict")).to_contain_text("Changed elsewhere")
    assert saved(server) == {"n": 9}
    press(page, "Use theirs, and drop my changes")
    expect(page.get_by_label("Number of items")).to_have_value("9")


def test_an_edit_outlives_a_slow_save_and_a_stopped_server(server, page):
    place(server, "shelf", n=2)
    page.goto(f"{server.url}/#placements?name=shelf")
    length, held = page.get_by_label("Number of items"), []
    retype(length, "3")
    page.route("**/v1/placements/shelf", lambda route: held.append(route))
    press(page, "Save")
    until(page, lambda: held)
    retype(length, "4")
    held.pop().continue_()
    expect(page.locator(".save")).to_contain_text("Press Save again")
    press(page, "Save")
    until(page, lambda: held).pop().abort()
    expect(page.locator(".save")).to_contain_text(re.compile("not answering.*Not saved yet"))
    page.unroute_all()
    press(page, "Save")
    expect(page.locator(".save")).to_contain_text("Saved.")
    assert saved(server) == {"n": 4}


def test_on_a_phone_rules_are_searched_and_mistakes_stand_beside_their_field(server, new_page):
    place(server, "shelf", n=2, at_most={"category": 5})
    page = new_page(390)
    page.goto(f"{server.url}/#placements?name=shelf")
    retype(page.get_by_label("Number of items"), "2000")
    press(page, "Save")
    expect(page.locator(".field .field-error")).to_contain_text("1 to 1,000")
    retype(page.get_by_label("Number of items"), "3")
    press(page, "+ Limit")
    press(page, "Save")
    expect(page.locator(".rule .field-error")).to_contain_text("already a limit on category")
    page.get_by_role("button", name="Remove").last.click()
    for button, label, text in (("+ Filter", "Value", "audio"), ("+ Pin", "Item", "tents")):
        press(page, button)
        press_keys(page.get_by_label(label, exact=True), text)
        page.keyboard.press("Enter")
        expect(page.locator(".rule").last.get_by_role("button", name="Change")).to_be_focused()
    expect(page.locator(".remarks")).to_contain_text(re.compile("Pin .*tent.* does nothing here"))
    press(page, "Save")
    expect(page.locator(".save")).to_contain_text("Saved.")
    assert saved(server)["where"] == {"category": "Audio"}
    assert list(saved(server)["pin"].values()) == [1]
    assert accessibility_faults(page) == []


def test_an_experiment_that_ended_elsewhere_is_not_ended_again(server, page):
    place(server, "shelf", arms={"a": {"n": 2}, "b": {"n": 3}})
    page.goto(f"{server.url}/#experiments")
    expect(page.locator(".verdict")).to_be_visible()
    place(server, "shelf", n=2)
    press(page, "End and keep b")
    expect(page.locator(":focus")).to_contain_text("Changed elsewhere")
    assert saved(server) == {"n": 2}


def test_a_share_of_nothing_is_refused_and_a_stale_deletion_deletes_nothing(server, page):
    place(server, "shelf", arms={"a": {}, "b": {"n": 3}})
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{server.url}/#placements?name=shelf")
    retype(page.get_by_label("Share of visitors, in %").first, "0")
    page.keyboard.press("Enter")
    expect(page.locator(".arm .field-error")).to_contain_text("at least 0.1%")
    place(server, "shelf", n=2)
    press(page, "Delete this placement")
    expect(page.locator(".conflict")).to_contain_text("Its experiment has ended")
    assert saved(server) == {"n": 2}
    press(page, "Delete it anyway")
    expect(page.get_by_text("No placement yet")).to_be_visible()


def test_results_cover_the_dates_that_are_typed(server, page):
    place(server, "shelf", n=2)
    page.goto(f"{server.url}/#results")
    page.get_by_label("Period").select_option("Choose dates")
    first, last = page.locator("input[type=date]").all()
    first.press_sequentially("01012020")
    expect(page.locator(".field-error")).to_contain_text("earlier date first")
    last.press_sequentially("02022020")
    expect(page.locator(".tiles")).to_contain_text("from 1 Jan 2020 to 2 Feb 2020")


def test_every_recipe_that_is_offered_is_saved_unchanged_by_the_form(server, page):
    recipes = server.http.get("/v1/recipes").json()["recipes"]
    offered = [recipe for recipe in recipes if not recipe["needs"]]
    assert "dearer" in [recipe["name"] for recipe in offered]
    for recipe in offered:
        page.goto(f"{server.url}/#placements?new={recipe['name']}")
        press(page, "Create")
        expect(page.locator("h1")).to_have_text(recipe["name"])
        assert saved(server, recipe["name"]) == recipe["definition"]
