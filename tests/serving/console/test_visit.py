"""Trying a visit, in a real browser."""

import polars as pl
import pytest
from pages import overview, recommendations
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_a_visit_by_keyboard_is_learned_if_asked_and_counts_as_no_traffic(server, page):
    before = overview(server)
    page.goto(f"{server.url}/#visit")
    page.get_by_label("Let the model learn").check()
    expect(recommendations(page)).to_have_count(10)
    page.get_by_label("Open an item").press_sequentially("tents")
    expect(page.get_by_role("listbox").get_by_role("option").nth(1)).to_contain_text("tent")
    page.keyboard.press("ArrowDown")
    picked = page.locator("[aria-selected=true] > span:not(.picture)").inner_text()
    page.keyboard.press("Enter")
    expect(recommendations(page).first).to_be_focused()
    page.keyboard.press("ArrowDown")
    second = page.locator(":focus b").inner_text()
    page.keyboard.press("Enter")
    expect(page.locator(".trail li")).to_have_text([f"Opened{picked}", f"Opened{second}"])
    expect(recommendations(page).first).to_be_focused()
    after = overview(server)
    assert after["model_clicks"] == before["model_clicks"] + 2
    assert [after[name] for name in ("requests", "clicks", "hit_rates")] == [0, 0, []]


def test_a_failed_click_is_dropped_a_double_click_is_one_and_titles_are_fresh(server, page):
    page.goto(f"{server.url}/#visit?item=7")
    expect(page.locator(".trail li")).to_have_count(1)
    page.route("**/v1/preview", lambda route: route.abort())
    recommendations(page).first.click()
    expect(page.locator("main .note")).to_have_text("The service is not answering.")
    page.unroute_all()
    server.http.put("/v1/items/7", json={"title": "Renamed"})
    recommendations(page).first.dblclick(delay=150)
    expect(page.locator(".trail li").first).to_have_text("OpenedRenamed")
    page.get_by_role("button", name="Add to cart").first.click()
    expect(page.locator(".trail small")).to_have_text(["Opened", "Opened", "Carted"])


def test_a_cart_is_bought_and_a_returning_visitor_is_known(server, page, full_shop):
    page.goto(f"{server.url}/#visit")
    carted = recommendations(page).first.locator("b").inner_text()
    page.get_by_role("button", name="Add to cart").first.click()
    page.get_by_role("button", name="Buy 1 item").click()
    expect(page.locator(".trail li")).to_have_text([f"Carted{carted}", f"Bought{carted}"])
    assert carted not in recommendations(page).locator("b").all_inner_texts()

    bought = full_shop.clicks.to_frame().filter(pl.col("event") == "purchase")["visitor_id"]
    regular = bought.drop_nulls()[0]
    for visitor, answer in (
        ("nobody", "Nothing is held"),
        (regular, f"{(bought == regular).sum()} purchase"),
    ):
        page.get_by_label("Returning visitor").fill(str(visitor))
        with page.expect_request("**/v1/visitors/*"):
            page.keyboard.press("Enter")
        expect(page.locator("main .note")).to_contain_text(answer)
    expect(page.get_by_label("Let the model learn")).to_be_disabled()


def test_on_a_phone_the_new_list_is_in_view(server, new_page):
    page = new_page(375, 600)
    page.goto(f"{server.url}/#visit")
    recommendations(page).nth(8).click()
    expect(page.locator(".trail li")).to_have_count(1)
    expect(recommendations(page).first).to_be_in_viewport(ratio=1)
