"""From a view in the storefront, through a recommended click, to a purchase in the console."""

import re
import subprocess
from xml.etree import ElementTree

import httpx
import pytest
from machine import NEXTCLICK, unchecked, wait_for
from pages import API_KEY, Site, as_admin, cell, go_to, place, sign_in, tile, until
from playwright.sync_api import expect

import nextclick
from nextclick.serving.demo.storefront import Storefront
from nextclick.simulation.products import PRODUCT_LIST, PRODUCTS, VARIANTS

pytestmark = pytest.mark.slow

ARMS = {"popular": {"model": "popular"}, "nextclick": {}}


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_a_purchase_shows_once_in_the_right_arm(
    serve, new_page, full_shop, tmp_path, request, kind
):
    nextclick.fit(full_shop.clicks, "cknn", items=full_shop.items).save(folder := tmp_path / "m")
    site, replicas = Site(), kind == "redis"
    options = [
        *site.options,
        *(["--store", request.getfixturevalue("store").url] if replicas else []),
    ]
    server = as_admin(serve(folder, *options))
    watched = serve(folder, *options) if replicas else server
    cards = {"n": 4, "fields": ["title", "link", "image", "price"]}
    place(server, "product", **cards, arms=ARMS)
    for name in ("home", "cart"):
        place(server, name, **cards)

    with site.serving(Storefront(full_shop.items, server.url, server.url, API_KEY, "ada").app()):
        page = new_page()
        page.goto(f"{site.url}/shop/items/1")
        expect(page.locator(".nextclick-card")).to_have_count(4)
        with page.expect_response("**/v1/public/recommend") as reply:
            page.get_by_role("button", name="Accept").click()
        (found,) = (each for each in reply.value.json()["lists"] if each["items"])
        arm, item = found["arm"], int(found["items"][0])
        page.locator(".nextclick-link").first.click()
        page.wait_for_url(f"**/items/{item}")
        page.get_by_role("button", name="Add to cart").click()
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name="Cart (1)").click()
        page.route("**/v1/public/events", lambda route: route.abort())
        page.get_by_role("button", name="Order for").click()
        page.wait_for_function("localStorage.getItem('nextclick.orders')")
        page.unroute_all()
        for _ in range(2):
            page.reload()
            until(page, lambda: "purchase" in server.http.get("/v1/visitors/ada").text)

    console, price = new_page(), f"{full_shop.items['price'][item - 1]:,.2f}"
    console.goto(watched.url)
    sign_in(console)
    go_to(console, "Results")
    expect(tile(console, "Credited revenue")).to_contain_text(price)
    counts = dict.fromkeys(("Clicks", "Credited carts", "Credited purchases"), "1")
    for column, value in (counts | {"Credited revenue": price}).items():
        expect(cell(console, re.compile("^product$"), column)).to_have_text(value)
    with console.expect_download() as download:
        console.get_by_role("button", name="Export CSV of product").click()
    assert f",{arm},1,1," in download.value.path().read_text()
    go_to(console, "Experiments")
    for name in ARMS:
        figures = ("1", "1", price) if name == arm else ("0", "0", "0.00")
        for column, value in zip(("Visitors", "Buyers", "Revenue"), figures, strict=True):
            expect(cell(console, name, column)).to_have_text(value)
    go_to(console, "Health")
    expect(console.locator(".facts").last).to_contain_text(kind, ignore_case=True)


def test_every_product_has_a_picture(full_shop):
    site = Site()
    with site.serving(Storefront(full_shop.items, "", "", API_KEY, "ada").app()):
        for item in range(1, PRODUCTS * VARIANTS, VARIANTS):
            reply = httpx.get(f"{site.url}/shop/images/{item}.svg", trust_env=False)
            drawing = ElementTree.fromstring(reply.text)
            name = drawing.find("{*}use").get("href")[1:]
            assert full_shop.items["title"][item - 1].endswith(name.replace("-", " "))
            assert drawing.find(f".//*[@id='{name}']") is not None


def arm_after(page, action):
    """The arm of the list that the page then gets from the placement `product`."""
    with page.expect_response("**/v1/public/recommend") as reply:
        action()
    (arm,) = {each.get("arm") for each in reply.value.json()["lists"]} & {
        "nextclick",
        "most-popular",
    }
    return arm


def shop_in_each_arm(page):
    page.locator(".nextclick-link").first.click()
    expect(page.locator("[data-nextclick=product-without-consent] .nextclick-card")).to_have_count(
        6
    )
    assert arm_after(page, page.get_by_role("button", name="Accept").click) == "nextclick"
    for arm in ("most-popular", "nextclick", "most-popular"):
        assert arm_after(page, page.get_by_role("button", name=f"Switch to {arm}").click) == arm
        expect(page.locator(".arm b")).to_have_text(arm)
    item = page.url
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("[data-nextclick=home] .nextclick-card")).to_have_count(6)
    assert arm_after(page, lambda: page.goto(item)) == "nextclick"
    page.get_by_role("button", name="Add to cart").click()
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("Your cart is empty.")).to_be_visible()


def test_the_demo_serves_a_labelled_shop_with_traffic_and_an_experiment(page, tmp_path):
    with (output := tmp_path / "demo.log").open("w") as log:
        command = [*NEXTCLICK, "demo", "--serve", "--port", "0"]
        demo = subprocess.Popen(command, stdout=log, stderr=log, env=unchecked())
    try:
        wait_for(lambda: demo.poll() is not None or "Ready" in output.read_text(), 900)
        said = output.read_text()
        carted, first = re.search(
            r"opens the (.+?)\..*goes with it:\s+(.+?)  ", said, re.S
        ).groups()
        (product,) = (each for each in PRODUCT_LIST if carted.endswith(each.name))
        assert first.endswith(product.complement)
        assert "You bought this" in said
        page.goto(re.search(r"storefront: (\S+)", said)[1])
        expect(page.get_by_text("This shop is simulated")).to_be_visible()
        for name in ("home", "best-sellers", "new-arrivals"):
            expect(page.locator(f"[data-nextclick={name}] .nextclick-card")).to_have_count(6)
        page.get_by_role("link", name="Just in").click()
        expect(page.locator("[data-nextclick=last-day] .nextclick-card")).to_have_count(6)
        shop_in_each_arm(page)
        page.get_by_role("link", name="Open the console").click()
        expect(page.locator("#label")).to_contain_text("simulated")
        assert "key" not in page.url
        expect(tile(page, "Credited purchases")).to_have_text(re.compile("^[1-9]"))
        go_to(page, "Experiments")
        expect(cell(page, "nextclick", "Visitors")).to_have_text(re.compile(r"\d{3}"))
        go_to(page, "Catalogue")
        page.wait_for_function("() => document.querySelector('.card img')?.naturalWidth")
        go_to(page, "Health")
        expect(tile(page, "Events recorded")).to_have_text(re.compile("^[1-9]"))
        expect(tile(page, "Errors")).to_have_text(re.compile("^00%"))
        demo.terminate()
        assert demo.wait(120) == 0
        assert "Traceback" not in output.read_text()
    finally:
        demo.kill()
