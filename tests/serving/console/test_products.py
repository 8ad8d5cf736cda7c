"""Uploading a feed and editing a product, in a real browser."""

import io

import pytest
import xlsxwriter
from pages import accessibility_faults, press_keys, until
from playwright.sync_api import expect
from servers import Server

import nextclick

pytestmark = pytest.mark.slow

ROWS = [f"p{n},Cup {n},5,red|blue,active\n" for n in range(20)]
HEADER = "id,title,price,tags,Status\n"
REPLACE = "Replace the catalogue"


@pytest.fixture(scope="module")
def cups(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cups")
    log = folder / "log.csv"
    log.write_text("session_id,item_id,timestamp\ns,p0,2024-01-01 10:00\ns,p1,2024-01-01 10:01\n")
    nextclick.fit(log, "cknn").save(folder / "model")
    server = Server(folder / "model")
    yield server
    server.kill()


@pytest.fixture
def shop(cups, page):
    cups.http.put("/v1/items?confirm=true", content=HEADER + "".join(ROWS)).raise_for_status()
    page.goto(f"{cups.url}/#catalogue")
    expect(page.locator(".card")).to_have_count(20)
    return cups


def held(shop, item="p0"):
    return shop.http.get(f"/v1/items/{item}").json()["attributes"]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def upload(page, content, name="feed.csv"):
    data = content.encode() if isinstance(content, str) else content
    page.locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "text/csv", "buffer": data}
    )
    return page.locator("dialog")


def open_product(page, item="p0"):
    page.locator(f'.card[data-key="{item}"]').press("Enter")
    expect(page.locator("dialog")).to_be_visible()
    return page.locator("dialog")


def hold_back(page, pattern, method):
    """Such requests wait in the list that is returned, until they are let go."""
    waiting = []
    page.route(pattern, lambda r: waiting.append(r) if r.request.method == method else r.fallback())
    return waiting


def test_a_feed_is_previewed_and_replaces_the_catalogue(shop, page):
    dialog = upload(page, HEADER + "".join(ROWS[1:]))
    expect(dialog.locator("section", has_text="1 removed")).to_contain_text("Cup 0")
    expect(dialog).to_contain_text("account for 50%")
    assert accessibility_faults(page) == []
    assert held(shop)["title"] == "Cup 0"
    button(page, REPLACE).press("Enter")
    expect(page.get_by_text("Applied feed.csv: 0 added, 0 changed, 1 removed")).to_be_visible()
    assert shop.recommend(items=["p1"], only=["p0"])["items"] == []
    expect(page.locator(".card", has_text="not in the feed")).to_have_count(1)

    dialog = open_product(page)
    expect(dialog).to_contain_text("not in your product feed")
    button(page, "Save").click()
    expect(dialog).to_contain_text("It may be recommended")


def test_a_column_is_corrected_and_the_file_merged(shop, page):
    dialog = upload(page, "id,Kosten netto\np0,7\n")
    expect(dialog).to_contain_text("It would remove 19 products")
    page.get_by_role("radio", name=REPLACE).press("ArrowDown")
    expect(dialog).to_contain_text("0 removed")
    page.get_by_text("Check or correct the columns").press("Enter")
    page.get_by_label("Price").press("End")
    expect(dialog).to_contain_text("price: 5 → 7")
    expect(page.get_by_label("Price")).to_be_focused()
    button(page, "Merge into the catalogue").click()
    expect(page.get_by_text("Applied feed.csv")).to_be_visible()
    assert (held(shop)["price"], held(shop, "p1")["price"]) == (7, 5)


def test_a_customer_list_renames_nothing_until_it_is_confirmed(shop, page):
    dialog = upload(page, "id,name\n" + "".join(f"p{n},Customer {n}\n" for n in range(20)))
    expect(dialog).to_contain_text("title: Cup 0 → Customer 0")
    button(page, REPLACE).click()
    expect(dialog).to_contain_text("Tick this to go on")
    assert accessibility_faults(page) == []
    assert held(shop)["title"] == "Cup 0"
    page.keyboard.press("Space")
    button(page, REPLACE).click()
    expect(page.get_by_text("Applied feed.csv")).to_be_visible()
    assert held(shop)["title"] == "Customer 0"


def test_a_preview_that_is_out_of_date_is_shown_again(shop, page):
    dialog = upload(page, HEADER + "".join(ROWS))
    expect(dialog).to_contain_text("0 removed")
    shop.http.put("/v1/items/jug", json={"title": "Jug"})
    button(page, REPLACE).click()
    expect(dialog).to_contain_text("The catalogue has changed meanwhile")
    expect(dialog.locator("section", has_text="1 removed")).to_contain_text("Jug")
    assert held(shop, "jug")["title"] == "Jug"


def test_nothing_is_applied_while_its_preview_is_on_its_way(shop, page):
    waiting = hold_back(page, "**/v1/items?*", "POST")
    dialog = upload(page, "id,price\np0,7\n")
    expect(dialog).to_contain_text("19 removed")
    page.get_by_role("radio", name="Merge").check()
    expect(button(page, "Merge into the catalogue")).to_be_disabled()
    until(page, lambda: waiting).pop().abort()
    expect(dialog).to_contain_text("feed.csv could not be checked")
    button(page, "Try again").click()
    until(page, lambda: waiting).pop().continue_()
    expect(dialog).to_contain_text("0 removed")


def workbook():
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        for name in ("Old", "New"):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["id", "title", "price"])
            sheet.write_row(1, 0, ["jug", f"{name} jug", 3])
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "control", "key", "sample"),
    [
        ("id,title\njug,Café jug\n".encode("cp1252"), "Text encoding", "ArrowDown", "Café jug"),
        (workbook(), "Sheet", "End", "New jug"),
        ("id,expiration_date\njug,03/04/2999\n", "Order of dates", "End", "2999-03-04"),
        ("id,price\njug,3\npot,cheap\n", "Leave out rows", "Space", "1 added"),
        ("weight,Nummer x\n3,jug\n", "Product id", "End", "jug"),
    ],
    ids=["encoding", "sheet", "dates", "rows", "id"],
)
def test_a_failure_has_a_control_for_its_remedy(shop, page, content, control, key, sample):
    dialog = upload(page, content)
    expect(dialog).to_contain_text("feed.csv could not be read")
    for jargon in ("?", "--", "request"):
        expect(dialog).not_to_contain_text(jargon)
    page.get_by_label(control).press(key)
    expect(dialog.locator(".changes section").first).to_contain_text(sample)


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("", "It is empty. Export your shop's products"),
        ("id,quantity\np0,1\np0,2\n", "this may be an export of orders"),
    ],
)
def test_a_file_that_is_no_feed_cannot_be_applied(shop, page, content, advice):
    expect(upload(page, content)).to_contain_text(advice)
    expect(button(page, REPLACE)).to_be_disabled()


def test_a_product_is_edited_by_keys_and_keeps_what_is_unsaved(shop, page):
    dialog = open_product(page)
    press_keys(page.get_by_label("Title"), "Tall cup")
    press_keys(page.get_by_label("tags"), "green\ntall")
    press_keys(page.get_by_label("Status"), "draft")
    press_keys(page.get_by_label("Price"), "cheap\n")
    expect(dialog).to_contain_text("Enter a number")
    expect(page.get_by_label("Price")).to_be_focused()
    assert accessibility_faults(page) == []
    page.keyboard.press("Escape")
    page.reload()
    expect(page.locator(".card", has_text="unsaved changes")).to_contain_text("Cup 0")
    open_product(page)
    press_keys(page.get_by_label("Price"), "12.50\n")
    expect(dialog).to_contain_text("Saved. It is not listed. Its “Status” is “draft”.")
    edited = {"title": "Tall cup", "price": 12.5, "tags": ["green", "tall"], "Status": "draft"}
    assert held(shop) == edited | {"available": False}


def test_a_value_that_the_service_refuses_is_marked(shop, page):
    shop.http.put("/v1/items/p0", json={"availability": "in stock"})
    open_product(page)
    press_keys(page.get_by_label("availability"), "perhaps\n")
    expect(page.get_by_label("availability")).to_have_attribute("aria-invalid", "true")


def test_an_edit_during_a_slow_save_is_kept(shop, page):
    dialog, waiting = open_product(page), hold_back(page, "**/v1/items/p0", "PUT")
    press_keys(page.get_by_label("Price"), "6\n")
    press_keys(page.get_by_label("Title"), "Tall")
    until(page, lambda: waiting).pop().continue_()
    expect(dialog).to_contain_text("Saved, but for what you have changed since")
    page.keyboard.type(" cup\n")
    until(page, lambda: waiting).pop().continue_()
    expect(dialog.locator("h2")).to_have_text("Tall cup")
    assert held(shop)["price"] == 6


@pytest.mark.parametrize(
    ("choice", "price"), [("Save my changes on top", 7), ("Discard my changes", 6)]
)
def test_a_change_in_another_tab_is_not_overwritten_unseen(shop, page, new_page, choice, price):
    other = new_page()
    other.goto(page.url)
    dialog, others = open_product(page), open_product(other)
    press_keys(other.get_by_label("Title"), "Tall cup")
    press_keys(other.get_by_label("Price"), "6\n")
    expect(others).to_contain_text("Saved.")
    press_keys(page.get_by_label("Price"), "7\n")
    expect(dialog).to_contain_text("price: 5 → 6")
    assert held(shop)["price"] == 6
    button(page, choice).click()
    expect(page.get_by_label("Title")).to_have_value("Tall cup")
    expect(page.get_by_label("Price")).to_have_value(str(price))
    assert (held(shop)["title"], held(shop)["price"]) == ("Tall cup", price)
