"""The first steps on an empty service, in a real browser."""

import subprocess

import pytest
from machine import need
from pages import go_to, recommendations
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_an_empty_service_leads_through_the_first_steps(serve, tmp_path, page):
    need("curl")
    server = serve(tmp_path / "new", "--model", "cknn")
    page.goto(server.url)
    expect(page.locator("h1")).to_have_text("Set up")
    (feed := tmp_path / "feed.csv").write_text(
        "id,title,price\nYOUR-ITEM-ID,Tent,9.50 USD\nb,Mug,2\n"
    )
    page.locator("input[type=file]").set_input_files(feed)
    page.get_by_role("button", name="Replace the catalogue").click()
    expect(page.get_by_text("Done: 2 items in the catalogue")).to_be_visible()

    command = page.locator("pre:visible").inner_text()
    subprocess.run(["bash", "-c", command], check=True, env={"no_proxy": "*"}, capture_output=True)
    expect(page.get_by_text("Done: 1 event learned")).to_be_visible()

    page.get_by_role("link", name="Create a placement").click()
    page.get_by_role("link", name="You may also like").click()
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
