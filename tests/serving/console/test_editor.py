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


def type_across(page, *texts):
    for text in texts:
        page.keyboard.type(text)
        page.keyboard.press("Tab")


def test_a_price_limit_is_saved_as_it_was_typed_or_refused(server, page):
    place(server, "shelf", n=2)
    page.goto(f"{server.url}/#placements?name=shelf")
    press(page, "+ Filter")
    type_across(page, "price", "is at m")
    for unclear in ("2,500", "£3", "2 or 3"):
        retype(page.get_by_label("Value"), f"{unclear}\n")
        expect(page.locator(".rule .field-error")).to_contain_text("Enter a number")
    retype(page.get_by_label("Value"), "2,50")
    press(page, "+ Boost or bury")
    type_across(page, "price", "is at l", "1", "1,5")
    press(page, "Save")
    expect(page.locator(".save")).to_contain_text("Saved.")
    assert saved(server)["where"] == {"price": {"max": 2.5}}
    assert saved(server)["boost"] == [{"where": {"price": {"min": 1}}, "by": 1.5}]


def test_a_date_rule_is_in_the_words_of_dates_and_its_year_has_four_digits(server, page):
    server.http.put("/v1/items/3", json={"launch_date": "2020-03-04"})
    place(server, "shelf", n=2, where={"launch_date": {"within": "30d"}})
    page.goto(f"{server.url}/#placements?name=shelf")
    expect(page.locator(".remarks")).to_contain_text("launch_date is within the last 30 days")
    page.get_by_label("Test").select_option("is on or before")
    page.get_by_label("Value").press_sequentially("0303202020")
    expect(page.get_by_label("Value")).to_have_value(re.compile(r"^\d{4}-03-03$"))
    page.get_by_label("Value").fill("2020-03-04")
    expect(page.locator(".remarks")).to_contain_text("launch_date is on or before 2020-03-04")
    expect(page.locator(".preview li")).to_have_count(1)


def test_a_stale_save_says_that_it_would_start_an_ended_experiment_again(server, page):
    place(server, "shelf", n=2, arms={"a": {}, "b": {"n": 3}})
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{server.url}/#placements?name=shelf")
    retype(page.get_by_label("Number of items").first, "4")
    place(server, "shelf", n=3)
    press(page, "Save")
    press(page, "Save mine, and start the experiment again")
    expect(page.locator(".save")).to_contain_text("Saved.")
    assert list(saved(server)["arms"]) == ["a", "b"]


def test_large_lifts_are_drawn_apart_and_within_the_scale(server, page):
    place(server, "shelf", arms={"a": {"n": 2}, "b": {"n": 3}})
    served = {"a": 0, "b": 0}
    for visitor in range(100):
        ids = {"session_id": f"lift-{visitor}", "visitor_id": f"lift-{visitor}"}
        arm = server.recommend(placement="shelf", **ids)["arm"]
        served[arm] += 1
        if arm == "b" or served[arm] % 5 == 0:
            line = {"item_id": 1, "event": "purchase", "value": 20 if arm == "b" else 10}
            server.http.post("/v1/clicks", json={"clicks": [ids | line]}).raise_for_status()
    page.goto(f"{server.url}/#experiments")
    expect(page.locator(".interval u")).to_have_count(2)
    conversion, revenue = page.locator(".interval u").evaluate_all(
        "dots => dots.map((dot) => parseFloat(dot.style.left))"
    )
    assert 50 < conversion < revenue < 100
