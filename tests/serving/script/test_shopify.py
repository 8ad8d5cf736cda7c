"""The guide's code for Shopify, with a stand-in for Shopify and the pixel in a real sandbox."""

import json
import re

import pytest
from pages import until
from playwright.sync_api import expect
from script_shop import DOCS, sent, visitor

pytestmark = pytest.mark.slow

LIQUID = {
    "{{ shop.currency }}": "EUR",
    "{% if product %}": "",
    "{{ product.selected_or_first_available_variant.sku | json }}": '"a"',
    "{% endif %}": "",
    '{{ cart.items | map: "sku" | json }}': '["d"]',
}
STOREFRONT = """<script>window.Shopify = {
    routes: {root: "/"},
    loadFeatures: (features, loaded) => setTimeout(loaded),
    customerPrivacy: {analyticsProcessingAllowed: () => true},
}</script>"""
CHECKOUT = """<script>onmessage = ({data, ports}) =>
    ports[0].postMessage(document.cookie.match(`${data}=([^;]*)`)?.[1] ?? "")</script>
    <iframe sandbox="allow-scripts allow-forms" src="/pixel"></iframe>"""
PIXEL_API = """const analytics = {subscribe: (name, handle) => (window[name] = handle)};
const browser = {cookie: {get: (name) => new Promise((done) => {
    const {port1, port2} = new MessageChannel();
    port1.onmessage = ({data}) => done(data);
    parent.postMessage(name, "*", [port2]);
})}};"""
LINES = [
    {"variant": {"sku": "b"}, "quantity": 2, "finalLinePrice": {"amount": 50.5}},
    {"variant": None, "quantity": 1, "finalLinePrice": {"amount": 3}},
    {"variant": {"sku": "d", "price": {"amount": 2}}, "quantity": 3},
]


def from_guide(language, shop):
    section = (DOCS / "guide.md").read_text().partition("## Shopify")[2]
    code = re.search(f"^```{language}\n(.*?)^```", section, re.M | re.S)[1]
    for template, value in (LIQUID | {"https://recs.shop.example": shop.server.url}).items():
        code = code.replace(template, value)
    return code


@pytest.mark.parametrize("is_session_over", [False, True])
def test_a_visit_counts_from_the_theme_to_the_checkout(shop, page, is_session_over):
    element = f'<div data-nextclick="{shop.placement}"></div>'
    shop.pages["/products/tent"] = (
        f"<!doctype html>{STOREFRONT}{from_guide('liquid', shop)}{element}"
    )
    shop.pages["/cart.js"] = json.dumps({"items": [{"sku": "b"}, {"sku": "d"}]})
    shop.pages["/checkout"] = CHECKOUT
    shop.pages["/pixel"] = f"<script>{PIXEL_API}{from_guide('js', shop)}</script>"

    page.goto(f"{shop.url}/products/tent")
    until(page, lambda: shop.counts("visitors") == [1])
    expect(page.locator(".nextclick-card")).to_have_count(2)
    page.evaluate('fetch("/cart/add.js", {method: "POST"}).then((reply) => reply.text())')
    expect(page.locator(".nextclick-card")).to_have_count(1)
    sent(page)
    assert shop.events(visitor(page)) == [("a", "view"), ("b", "cart")]

    if is_session_over:
        page.context.clear_cookies(name="nextclick_session")
    page.goto(f"{shop.url}/checkout")
    pixel, order = page.frames[1], {"id": f"order-of-{shop.placement}"}
    assert pixel.evaluate("origin") == "null"
    event = {"data": {"checkout": {"order": order, "lineItems": LINES}}}
    event["data"]["checkout"]["subtotalPrice"] = {"amount": 59.5 / 2}
    page.route("**/v1/public/order", lambda route: route.abort(), times=1)
    pixel.evaluate("(event) => checkout_completed(event)", event)
    assert len(shop.events(visitor(page))) == 4
    pixel.evaluate("(event) => checkout_completed(event)", event)
    assert sorted(shop.events(visitor(page))[2:]) == [("b", "purchase"), ("d", "purchase")]
    until(page, lambda: shop.counts("visitors", "purchases", "revenue") == [1, 2, 56.5 / 2])
