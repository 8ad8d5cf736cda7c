"""What the visitor does on one page holds in other tabs, and in the pages that Back brings up."""

import time

import pytest
from machine import need
from pages import API_KEY, until
from playwright.sync_api import expect
from script_shop import CONSENT, ids, sent, state, visitor

from nextclick.serving.http.signature import sign

pytestmark = pytest.mark.slow

WITHDRAW = 'nextclick("consent", false);'
NOTE_ARRIVAL = """addEventListener("pageshow", ({persisted}) => {
    window.arrival = persisted ? "restored" : performance.getEntriesByType("navigation")[0].type;
});"""
ways = pytest.mark.parametrize("way", ["restored", "back_forward", "tab"])


@pytest.fixture(scope="module")
def caching_browser(browser):
    """With the back/forward cache, which Playwright turns off."""
    path = need("chromium", "chromium-browser", "google-chrome")
    quiet = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    caching = browser.browser_type.launch(
        executable_path=path, args=quiet, ignore_default_args=["--disable-back-forward-cache"]
    )
    yield caching
    caching.close()


@pytest.fixture
def page(browser, caching_browser, way):
    """Without that cache, Back loads an old copy of the page."""
    context, faults = (caching_browser if way == "restored" else browser).new_context(), []
    context.on("weberror", lambda error: faults.append(error.error))
    yield context.new_page()
    context.close()
    assert faults == []


def leave_and_return(shop, page, way, calls):
    """Run the calls on a later page or in another tab, and come back to this page."""
    later = page.context.new_page() if way == "tab" else page
    later.goto(shop.write("/later", calls))
    sent(later)
    if way == "tab":
        page.bring_to_front()
        return
    page.evaluate("setTimeout(() => history.back())")
    until(page, lambda: arrival(page) == way)


def arrival(page):
    """Playwright loses track of a restored page, so Chromium itself is asked."""
    return run(page, "window.arrival")


def run(page, code):
    session = page.context.new_cdp_session(page)
    given = {"expression": code, "returnByValue": True, "awaitPromise": True}
    reply = session.send("Runtime.evaluate", given)
    session.detach()
    assert "exceptionDetails" not in reply, reply
    return reply["result"].get("value")


@ways
def test_a_withdrawal_holds_until_the_visitor_agrees_anew(shop, page, way):
    page.goto(shop.write("/a", f'{NOTE_ARRIVAL} {CONSENT} nextclick("view", "a")'))
    sent(page)
    first = visitor(page)
    leave_and_return(shop, page, way, WITHDRAW)
    run(page, 'nextclick("cart", "b"); new Promise((done) => nextclick("list", "any", done))')
    assert (ids(page), run(page, "localStorage.length")) == ({}, 0)

    run(page, f'{CONSENT} nextclick("cart", "c")')
    assert until(page, lambda: shop.events(visitor(page))) == [("c", "cart")]
    assert shop.events(first) == [("a", "view")]


@ways
def test_a_guest_is_not_the_customer_who_signed_out(shop, page, way):
    customer = f"customer-{way}"
    signature = sign(API_KEY, customer, int(time.time()) + 600)
    signed_in = f'nextclick("customer", "{customer}", "{signature}");'
    page.goto(shop.write("/a", f'{NOTE_ARRIVAL} {CONSENT} {signed_in} nextclick("view", "a")'))
    sent(page)
    leave_and_return(shop, page, way, f'{CONSENT} nextclick("customer", null)')
    run(page, 'nextclick("cart", "b")')
    until(page, lambda: ("b", "cart") in shop.events(visitor(page)))
    assert shop.events(customer) == [("a", "view")]


@ways
def test_consent_and_the_customer_last_when_nothing_has_changed(shop, page, way):
    customer = f"loyal-{way}"
    signature = sign(API_KEY, customer, int(time.time()) + 600)
    calls = f'{NOTE_ARRIVAL} {CONSENT} nextclick("customer", "{customer}", "{signature}");'
    page.goto(shop.write("/a", calls))
    sent(page)
    leave_and_return(shop, page, way, calls)
    run(page, 'nextclick("cart", "b")')
    assert until(page, lambda: shop.events(customer)) == [("b", "cart")]


def test_events_during_a_refusal_are_dropped_and_other_values_change_nothing(shop, new_page):
    page = new_page()
    page.goto(shop.write("/a", f'nextclick("view", "a"); {WITHDRAW} nextclick("cart", "b")'))
    state(page, "filled")
    expect(page.get_by_text("Lantern")).to_have_count(0)
    page.evaluate(f'{CONSENT} nextclick("cart", "c")')
    known = visitor(page)
    page.evaluate('nextclick("consent", "true"); nextclick("cart", "d")')
    sent(page)
    assert shop.events(known) == [("c", "cart"), ("d", "cart")]
