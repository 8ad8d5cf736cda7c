"""The console, in a real browser."""

import json
import os
import re
import signal
import subprocess

import polars as pl
import pytest
from machine import need
from pages import ADMIN_KEY, API_KEY, Site, cell, go_to, place, sign_in, tile, until
from playwright.sync_api import expect
from samples import L
from servers import Server

import nextclick

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="document.title=1"> Café table'
SCREENS = ["Results", "Experiments", "Placements", "Catalogue", "Try a visit", "Health", "Set up"]
REPORT_KERNELS = """
from numba.core.dispatcher import Dispatcher

def compile(kernel, signature, compile=Dispatcher.compile):
    print("Kernel", kernel, flush=True)
    return compile(kernel, signature)

Dispatcher.compile = compile
"""


@pytest.fixture(scope="module")
def running(full_shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("console") / "model"
    nextclick.fit(full_shop.clicks, "cknn", items=full_shop.items).save(folder)
    server = Server(folder)
    server.http.put("/v1/items/2", json={"title": MARKUP, "image": "javascript:alert(1)"})
    yield server
    server.kill()


@pytest.fixture
def server(running):
    for name in running.http.get("/v1/placements").json()["placements"]:
        running.http.delete(f"/v1/placements/{name}")
    return running


def overview(server):
    return server.http.get("/v1/overview").json()


def recommendations(page):
    return page.locator(".list button.item")


def test_an_empty_service_leads_through_the_first_steps(serve, tmp_path, page):
    need("curl")
    server = serve(tmp_path / "new", "--model", "cknn")
    page.goto(server.url)
    expect(page.locator("h1")).to_have_text("Set up")
    (feed := tmp_path / "feed.csv").write_text(
        "id,title,price\nYOUR-ITEM-ID,Tent,9.50 USD\nb,Mug,2\n"
    )
    page.locator("input[type=file]").set_input_files(feed)
    expect(page.get_by_text("Done: 2 items in the catalogue")).to_be_visible()

    command = page.locator("pre:visible").inner_text()
    subprocess.run(["bash", "-c", command], check=True, env={"no_proxy": "*"}, capture_output=True)
    expect(page.get_by_text("Done: 1 event learned")).to_be_visible()

    page.get_by_role("link", name="Create a placement").click()
    page.get_by_label("Name").fill("shelf")
    page.get_by_role("button", name="Create").click()
    expect(page.locator("h1")).to_have_text("shelf")
    go_to(page, "Set up")
    expect(page.locator("pre:visible")).to_contain_text("--allow-origin")
    page.get_by_text("Add the script to your pages").click()
    tag = page.locator("pre", has_text=f'src="{server.url}/nextclick.js"')
    expect(tag).to_contain_text('data-nextclick="shelf"')


def test_empty_screens_follow_the_first_clicks_and_say_how_to_add_titles(serve, tmp_path, new_page):
    server, visit, catalogue = serve(tmp_path / "new", "--model", "cknn"), new_page(), new_page()
    visit.goto(f"{server.url}/#visit")
    catalogue.goto(f"{server.url}/#catalogue")
    expect(visit.get_by_role("link", name="Send clicks or add items")).to_be_visible()
    expect(catalogue.get_by_text("No items yet")).to_be_visible()
    server.send(("s", "a"), ("s", "b"))
    expect(recommendations(visit)).to_have_count(2)
    expect(catalogue.locator(".card")).to_have_count(2)
    expect(catalogue.get_by_text("These items have no titles")).to_be_visible()


def test_health_gives_counts_with_their_period_and_errors_with_causes(serve, tmp_path, page):
    nextclick.fit(L, "cknn").save(tmp_path / "model")
    server = serve(tmp_path / "model")
    for name in ("left", "right"):
        place(server, name, n=1, only=["b" if name == "left" else "c"])
        server.recommend(session_id="two widgets", placement=name)
    server.send(("two widgets", "b"), *[(f"s{number}", "a") for number in range(49)])
    for _ in range(40):
        server.http.post("/v1/recommend", json={"n": 0})
    page.goto(f"{server.url}/#health")
    expect(tile(page, "Clicks recorded")).to_have_text(re.compile(r"^50in the last \d+ \w+s$"))
    expect(tile(page, "Errors")).to_have_text("4093% of requests")
    expect(page.locator(".errors li")).to_have_text(re.compile(r"^40 \S.*\bn\b.*422$"))
    expect(cell(page, "left", "Share")).to_have_text("100.0%")
    expect(cell(page, "right", "Share")).to_have_text("0.0%")

    slow = overview(server)
    slow["latency_ms"] = {"median": 0.42, "p99": 1850, "max": 1850}
    slow["series"]["p99_ms"][-1] = 1850
    page.route("**/v1/overview", lambda route: route.fulfill(json=slow))
    expect(tile(page, "Median response")).to_have_text("0.42 ms99% within 1.85 s; slowest 1.85 s")
    expect(page.locator(".chart .y").last.locator("span")).to_have_text(["2 s", "1 s", "0 ms"])


@pytest.mark.parametrize("failure", ["paused", "stopped", "proxy"])
def test_a_silent_service_is_named_and_its_figures_are_marked_old(server, page, failure):
    page.goto(f"{server.url}/#health")
    expect(tile(page, "Requests")).to_be_visible()
    if failure == "paused":
        server.process.send_signal(signal.SIGSTOP)
    elif failure == "stopped":
        page.route("**/v1/**", lambda route: route.abort("connectionrefused"))
    else:
        page.route("**/v1/**", lambda route: route.fulfill(status=502, body="<h1>Bad gateway"))
    try:
        expect(page.locator("#status")).to_have_text("Not answering")
        expect(page.get_by_role("alert")).to_contain_text(re.compile("not answering.*are old"))
        expect(page.locator("main")).to_have_class("old")
    finally:
        server.process.send_signal(signal.SIGCONT)
    page.unroute_all()
    expect(page.locator("#status")).to_have_text("Ready")
    expect(page.locator("main")).to_have_class("")


def test_the_sign_in_form_asks_again_and_has_a_way_out(serve, tmp_path, page):
    page.goto(serve(tmp_path / "new", "--model", "cknn", *Site().options).url)
    for key, answer in ((API_KEY, "needs the admin key"), ("wröng", "not accepted")):
        sign_in(page, key)
        expect(page.locator(".note")).to_contain_text(answer)
    page.reload()
    sign_in(page, f" {ADMIN_KEY} ")
    expect(page.locator("#status")).to_have_text("Ready")
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin key")).to_be_focused()
    assert page.evaluate("sessionStorage.length") == 0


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


def test_the_catalogue_finds_items_says_when_there_are_more_and_edits_one(server, page):
    page.goto(f"{server.url}/#catalogue")
    search, cards = page.get_by_label("Search the catalogue"), page.locator(".card")
    search.fill("camping")
    expect(page.get_by_text("Showing the 48 most visited")).to_be_visible()
    page.get_by_role("button", name="Show more").click()
    expect(cards).to_have_count(len(server.http.get("/v1/items?search=camping&n=200").json()))
    search.fill("cafe")
    expect(cards.locator("b")).to_have_text([MARKUP])
    assert page.locator("img").count() == 0
    cards.click()
    page.get_by_label("Available").uncheck()
    page.get_by_role("button", name="Save").click()
    expect(cards).to_be_focused()
    expect(cards).to_contain_text("unavailable")
    assert server.recommend(items=[1], only=[2])["items"] == []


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


def test_no_kernel_is_compiled_or_loaded_after_ready(serve, full_shop, tmp_path, page):
    (tmp_path / "sitecustomize.py").write_text(REPORT_KERNELS)
    nextclick.fit(full_shop.clicks, items=full_shop.items).save(tmp_path / "model")
    path = os.pathsep.join([str(tmp_path), *os.environ.get("PYTHONPATH", "").split(os.pathsep)])
    server = serve(tmp_path / "model", env=os.environ | {"PYTHONPATH": path})
    page.goto(f"{server.url}/#catalogue")
    page.get_by_label("Search the catalogue").fill("tent")
    expect(page.locator(".card").first).to_contain_text("tent")
    go_to(page, "Try a visit")
    page.get_by_label("Let the model learn").check()
    for step, button in enumerate([".list .item", ".list .small", "main .primary"], 1):
        page.locator(button).first.click()
        expect(page.locator(".trail li")).to_have_count(step)
    page.get_by_label("Returning visitor").fill("1")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Their home page")).to_be_visible()
    page.goto(f"{server.url}/#placements?new")
    expect(page.locator(".preview .list li")).to_have_count(6)
    before, after = server.notes.split("Ready")
    assert "Kernel" in before
    assert "Kernel" not in after, after


@pytest.mark.parametrize("width", [1280, 800, 320])
def test_every_screen_fits_and_names_its_controls(server, new_page, width):
    place(server, name := "w" * 64, arms={"x" * 64: {"model": "none"}, "new": {}})
    page = new_page(width)
    page.goto(server.url)
    unnamed = """[...document.querySelectorAll("input, select, textarea, button, a")]
        .filter((e) => !e.hidden && !(e.ariaLabel || e.labels?.length || e.textContent)).length"""
    for screen in [*SCREENS, None]:
        if screen:
            go_to(page, screen)
        else:
            page.goto(f"{server.url}/#placements?name={name}")
        until(page, lambda: page.locator("main :is(table, .card, .item, .facts, li)").count())
        assert page.evaluate("document.documentElement.scrollWidth") <= width, screen
        assert page.evaluate(unnamed) == 0
