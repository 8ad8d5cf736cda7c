"""What all the console's screens share, in a real browser."""

import os
import re
import signal

import pytest
from pages import (
    ADMIN_KEY,
    API_KEY,
    Site,
    accessibility_faults,
    go_to,
    place,
    press_keys,
    recommendations,
    sign_in,
    tile,
    until,
)
from playwright.sync_api import expect

import nextclick

pytestmark = pytest.mark.slow

SCREENS = [
    "Overview",
    "Results",
    "Experiments",
    "Placements",
    "Catalogue",
    "Try a visit",
    "Health",
    "Set up",
]
REPORT_KERNELS = """
from numba.core.dispatcher import Dispatcher

def compile(kernel, signature, compile=Dispatcher.compile):
    print("Kernel", kernel, flush=True)
    return compile(kernel, signature)

Dispatcher.compile = compile
"""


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
        expect(page.get_by_label("Admin key")).to_have_accessible_description(re.compile(answer))
    page.reload()
    sign_in(page, f" {ADMIN_KEY} ")
    expect(page.locator("#status")).to_have_text("Ready")
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin key")).to_be_focused()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_restart_with_another_key_is_explained_and_loses_nothing(serve, quick_folder, page):
    server = serve(quick_folder, *Site().options)
    page.goto(f"{server.url}/#visit")
    sign_in(page)
    recommendations(page).first.click()
    expect(page.locator(".trail li")).to_have_count(1)
    press_keys(page.get_by_label("Returning visitor"), "half typed")
    server.kill()
    recommendations(page).first.click()
    expect(page.locator("main .note")).to_contain_text("Check that nextclick serve is running")
    expect(page.locator("#problem")).to_contain_text("Start it again")
    assert accessibility_faults(page) == []

    port, key = server.url.rsplit(":")[-1], "another-key-of-the-tests"
    serve(quick_folder, "--api-key", API_KEY, "--admin-key", key, port=port)
    expect(page.get_by_text("no longer accepts the key")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_label("Admin key")).to_be_focused()
    assert accessibility_faults(page) == []
    page.keyboard.type(f"{key}\n")
    expect(page.locator("#status")).to_have_text("Ready")
    expect(page.locator("#problem")).to_be_hidden()
    expect(page.locator("main .note")).to_contain_text("answering again")
    expect(page.get_by_label("Returning visitor")).to_have_value("half typed")
    expect(page.locator(".trail li")).to_have_count(1)


@pytest.mark.parametrize(
    ("definition", "field", "text"),
    [
        ({"n": 2000}, "n", "Enter a number that is at most 1,000."),
        ({"n": "six"}, "n", "Enter a whole number."),
        ({"colour": 1}, None, 'There is no setting called "colour". Remove it.'),
        ({"goal": "fame"}, "goal", "'fame' is not one of the choices. Choose another."),
        (
            {"arms": {"a": {"share": 0}, "b": {}}},
            "share",
            "The arm 'a': enter a number that is at least 0.001.",
        ),
    ],
)
def test_the_decoders_refusals_become_a_field_and_plain_words(
    server, page, definition, field, text
):
    page.goto(f"{server.url}/#health")
    save = """async (definition) => (await import("./console/api.js"))
        .call("PUT", "v1/placements/shelf", definition)
        .catch((error) => [error.field ?? null, error.message])"""
    assert page.evaluate(save, definition) == [field, text]


def test_the_accessibility_check_finds_an_unnamed_button(page):
    page.set_content('<html lang="en"><title>A page</title><button></button>')
    assert accessibility_faults(page) == [("button-name", "<button></button>")]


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
    page.goto(f"{server.url}/#placements?new=product")
    expect(page.locator(".preview .list li")).to_have_count(6)
    before, after = server.notes.split("Ready")
    assert "Kernel" in before
    assert "Kernel" not in after, after


@pytest.mark.parametrize("width", [1280, 800, 390, 320])
def test_every_screen_fits_and_is_accessible(server, new_page, width):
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
        until(
            page, lambda: page.locator("main :is(table, .card, .item, .facts, li, .tile)").count()
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= width, screen
        assert page.evaluate(unnamed) == 0
        if width in (1280, 390):
            assert accessibility_faults(page) == [], screen
