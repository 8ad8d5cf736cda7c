"""Trying a visit, in a real browser."""

import polars as pl
import pytest
from pages import go_to, overview, press_keys, recommendations, until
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
    expect(page.locator("main .note")).to_contain_text("try")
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
        press_keys(page.get_by_label("Returning visitor"), str(visitor))
        with page.expect_request("**/v1/visitors/*"):
            page.keyboard.press("Enter")
        expect(page.locator("main :is(.note, .field-error)")).to_contain_text([answer])
    expect(page.get_by_label("Let the model learn")).to_be_disabled()


def test_on_a_phone_the_new_list_is_in_view(server, new_page):
    page = new_page(375, 600)
    page.goto(f"{server.url}/#visit")
    recommendations(page).nth(8).click()
    expect(page.locator(".trail li")).to_have_count(1)
    expect(recommendations(page).first).to_be_in_viewport(ratio=1)


def test_the_opened_item_is_carted_and_back_undoes_one_step(server, page):
    page.goto(f"{server.url}/#visit?item=7")
    steps = page.locator(".trail small")
    page.get_by_role("button", name="Cart the opened item").press("Enter")
    expect(steps).to_have_text(["Opened", "Carted"])
    for leave in (page.go_back, lambda: go_to(page, "Try a visit")):
        go_to(page, "Health")
        leave()
        expect(steps).to_have_text(["Opened", "Carted"])
    recommendations(page).first.press("Enter")
    expect(steps).to_have_count(3)
    page.go_back()
    expect(steps).to_have_text(["Opened", "Carted"])
    page.reload()
    expect(steps).to_have_text(["Opened", "Carted"])


def test_a_title_in_a_reason_does_not_run_into_a_count(server, page):
    server.http.put("/v1/items/9", json={"title": "Tins, set of 3"})
    page.goto(f"{server.url}/#visit?item=9")
    expect(recommendations(page).locator("small")).to_contain_text(["“Tins, set of 3”"])


def test_keys_pressed_during_a_slow_reply_open_one_item(server, page):
    page.goto(f"{server.url}/#visit")
    expect(recommendations(page)).to_have_count(10)
    page.wait_for_event("requestfinished")  # the screen has settled by the next overview
    held = []
    page.route("**/v1/preview", lambda route: held.append(route))
    for _ in range(3):
        recommendations(page).first.press("Enter")
    until(page, lambda: held)
    page.wait_for_event("requestfinished")  # the next overview
    (route,) = held
    route.continue_()
    expect(page.locator(".trail li")).to_have_count(1)
