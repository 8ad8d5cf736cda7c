"""The Catalogue screen, in a real browser."""

import pytest
from pages import MARKUP, accessibility_faults, press_keys
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_the_catalogue_finds_items_says_when_there_are_more_and_edits_one(server, page):
    page.goto(f"{server.url}/#catalogue")
    search, cards = page.get_by_label("Search the catalogue"), page.locator(".card")
    press_keys(search, "camping")
    expect(page.get_by_text("Showing the 48 best matches for “camping”")).to_be_visible()
    page.get_by_role("button", name="Show more").click()
    expect(cards).to_have_count(len(server.http.get("/v1/items?search=camping&n=200").json()))
    press_keys(search, "cafe")
    expect(cards.locator("b")).to_have_text([MARKUP])
    assert page.locator("img").count() == 0
    assert accessibility_faults(page) == []
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.get_by_label("Available").uncheck()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved. It is not listed.")).to_be_visible()
    page.keyboard.press("Escape")
    expect(cards).to_be_focused()
    expect(cards).to_contain_text("unavailable")
    assert server.recommend(items=[1], only=[2])["items"] == []
