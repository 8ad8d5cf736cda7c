"""The first screen, in a real browser."""

import pytest
from pages import accessibility_faults, place, tile
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_it_says_whether_it_works_what_it_earned_and_what_is_needed(serve, quick_folder, page):
    server = serve(quick_folder)
    place(server, "shelf", n=2)
    page.goto(server.url)
    expect(page.locator("h1")).to_have_text("Overview")
    expect(page.get_by_text("It is ready, and waiting.")).to_be_visible()
    needs = page.locator(".needs a")
    expect(needs).to_have_text(["Add your products", "Finish setting up"])

    server.http.post("/v1/items", content="id,title\na,A\nb,B\nc,C\nd,D\n").raise_for_status()
    found = server.recommend(session_id="s", placement="shelf")
    event = {"session_id": "s", "item_id": found["items"][0]}
    events = [event | {"list_id": found["list_id"]}, event | {"event": "purchase", "value": 19.9}]
    server.http.post("/v1/clicks", json={"clicks": events}).raise_for_status()
    page.reload()
    expect(page.get_by_text("Yes, it is working.")).to_be_visible()
    expect(tile(page, "Credited revenue")).to_contain_text("19.90")
    expect(page.get_by_text("Nothing needs you.")).to_be_visible()

    server.http.post("/v1/recomend")
    expect(page.get_by_text("1 of 3 requests failed")).to_be_visible()
    expect(page.locator(".needs")).to_contain_text("/v1/recomend")
    assert accessibility_faults(page) == []
    needs.press("Enter")
    expect(page.locator("h1")).to_be_focused()
    expect(page.locator("h1")).to_have_text("Health")


def test_a_service_that_refuses_events_is_not_called_working(serve, quick_folder, page):
    page.goto(f"{serve(quick_folder, '--max-disk-mb', '0.001').url}/#overview")
    expect(page.get_by_text("records no clicks or orders")).to_be_visible()
    expect(page.locator(".needs")).to_contain_text("--max-disk-mb")


def test_a_stopped_service_is_not_called_working_until_it_is_back(serve, quick_folder, page):
    server = serve(quick_folder)
    server.recommend(items=["a"])
    page.goto(f"{server.url}/#overview")
    expect(page.get_by_text("Yes, it is working.")).to_be_visible()
    server.kill()
    expect(page.get_by_text("Not at the moment.")).to_be_visible()
    serve(quick_folder, port=server.url.rsplit(":")[-1])
    expect(page.get_by_text("It is ready, and waiting.")).to_be_visible()
    expect(page.locator("#problem")).to_be_hidden()
