"""The page script, in a real browser, on a page of another origin."""

import gzip
import re
import signal
import time

import pytest
from pages import API_KEY, until
from playwright.sync_api import expect
from script_shop import CONSENT, DOCS, EVENTS, MARKUP, ids, sent, state, visitor

from nextclick.serving.http.signature import sign

pytestmark = pytest.mark.slow


def test_nothing_is_stored_or_recorded_until_consent_or_after_it_is_withdrawn(shop, page):
    bodies = []
    page.on("request", lambda request: request.post_data and bodies.append(request.post_data_json))
    page.goto(shop.write("/a", 'nextclick("view", "a"); nextclick("cart", "a", 180)'))
    expect(page.get_by_role("link", name="Lantern €1,299.50")).to_be_visible()
    assert bodies == [{"lists": [{"placement": shop.placement, "item": "a"}], "in_cart": ["a"]}]
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    assert shop.counts("requests") == [0]

    page.evaluate(CONSENT)
    known = visitor(page)
    until(page, lambda: shop.counts("visitors", "seen") == [1, 1])
    assert shop.events(known) == [("a", "view"), ("a", "cart")]

    page.evaluate('nextclick("consent", false); nextclick("view", "b")')
    anonymous = {"lists": [{"placement": shop.placement, "item": "b"}], "in_cart": ["a"]}
    until(page, lambda: bodies[-1] == anonymous)
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    assert len(shop.events(known)) == 2


def test_titles_stay_text_and_links_cannot_run_script(shop, page):
    page.goto(shop.write("/a", 'nextclick("view", "a")'))
    cards = page.get_by_role("list", name="For you").get_by_role("listitem")
    expect(cards).to_have_count(3)
    cards.get_by_text(MARKUP).click()
    addresses = "[...document.querySelectorAll('li a, li img')].map((e) => e.href ?? e.src)"
    assert page.evaluate(addresses) == [f"{shop.url}/b", f"{shop.url}/b.png"]
    assert page.title() == "Whole"


def test_a_link_that_the_feed_lacks_is_built_from_fields_and_the_shops_styles_win(shop, page):
    style, link = "<style>ul { display: flex }</style>", 'data-link="/p/{id}?t={title}"'
    page.goto(shop.write("/a", 'nextclick("view", "a")', above=style, attributes=link))
    expect(page.get_by_role("link", name="Mug")).to_have_attribute("href", f"{shop.url}/p/d?t=Mug")
    expect(page.get_by_role("link", name="Lantern")).to_have_attribute("href", f"{shop.url}/b")
    expect(page.locator(".nextclick-list")).to_have_css("display", "flex")
    expect(page.locator(".nextclick-list")).to_have_css("list-style-type", "none")


def test_a_list_is_seen_once_on_screen_and_its_click_is_one_view(shop, page):
    shop.write("/b", f'{CONSENT} nextclick("view", "b")', above="<p style='height:3000px'>")
    page.goto(
        shop.write("/a", f'{CONSENT} nextclick("view", "a")', above="<p style='height:3000px'>")
    )
    sent(page)
    until(page, lambda: shop.counts("lists", "seen") == [1, 0])
    page.get_by_text("Lantern").scroll_into_view_if_needed()
    until(page, lambda: shop.counts("seen") == [1])
    page.get_by_role("link", name="Lantern").press("Enter")
    page.wait_for_url("**/b")
    sent(page)
    until(page, lambda: shop.counts("lists", "seen", "clicks") == [2, 1, 1])
    assert shop.events(visitor(page)) == [("a", "view"), ("b", "view")]


def test_events_outlive_a_lost_connection_and_a_lost_reply_and_count_once(shop, page):
    page.goto(shop.write("/a", f'{CONSENT} nextclick("view", "a")'))
    sent(page)
    page.route(EVENTS, lambda route: route.abort())
    # Routes do not see what a page sends as it closes, so this page's fetch itself fails.
    page.evaluate('window.fetch = async () => { throw new TypeError() }; nextclick("cart", "a")')
    order = 'nextclick("purchase", 1001, [{item: "a", value: 180}, {item: "d", value: "2.50"}])'
    page.goto(thanks := shop.write("/thanks", CONSENT + order))
    state(page, "filled")
    assert shop.counts("carts", "purchases") == [0, 0]

    page.route(EVENTS, lambda route: (route.fetch(), route.abort()))
    until(page, lambda: shop.counts("carts") == [1])
    page.unroute_all(behavior="ignoreErrors")
    page.goto(shop.write("/home", CONSENT))
    sent(page)
    assert shop.counts("carts", "purchases", "revenue") == [1, 2, 182.5]

    page.context.clear_cookies(name="nextclick_session")  # the next day
    page.goto(thanks)
    sent(page)
    assert shop.counts("visitors", "purchases") == [1, 2]


def test_each_line_of_a_purchase_names_its_order(shop, page):
    order = 'nextclick("purchase", 1002, [{item: "a", value: 180}, {item: "d"}])'
    with page.expect_request(EVENTS) as request:
        page.goto(shop.write("/thanks", CONSENT + order))
    assert [line["order_id"] for line in request.value.post_data_json["events"]] == ["1002"] * 2
    until(page, lambda: set(shop.events(visitor(page))) == {("a", "purchase"), ("d", "purchase")})


@pytest.mark.parametrize("failure", ["no script", "proxy", "paused"])
def test_the_page_stays_whole_while_the_service_is_down(shop, page, failure):
    address = shop.write("/a", f'{CONSENT} nextclick("view", "a")')
    if failure == "no script":
        page.route("**/nextclick.js", lambda route: route.abort())
    elif failure == "proxy":
        page.route("**/v1/**", lambda route: route.fulfill(status=502, body="<h1>Bad gateway"))
    else:
        script = shop.server.http.get("/nextclick.js").text
        page.route("**/nextclick.js", lambda route: route.fulfill(body=script))
        shop.server.process.send_signal(signal.SIGSTOP)
    try:
        page.goto(address)
        if failure != "no script":
            state(page, "failed")
        page.evaluate('nextclick("cart", "a")')
    finally:
        shop.server.process.send_signal(signal.SIGCONT)
    assert (page.title(), page.inner_text("div")) == ("Whole", "Our own widget")


def test_an_arm_without_a_list_keeps_the_shops_widget_and_counts_its_clicks(shop, page):
    shop.start(arms={"ours": {"model": "none"}, "also-ours": {"model": "none"}})
    own = '<a href="#b" data-nextclick-item="b">Bestseller</a>'
    page.goto(shop.write("/a", f'{CONSENT} nextclick("view", "a")', own))
    state(page, "own")
    page.get_by_text("Bestseller").dblclick()
    sent(page)
    until(page, lambda: shop.counts("visitors", "lists", "clicks") == [1, 0, 1])


def test_signing_in_keeps_the_arm_and_signing_out_is_somebody_else(shop, page):
    shop.start(arms={f"arm-{number}": {} for number in range(10)})

    def open_as(customer, item, signature=None):
        signature = signature or sign(API_KEY, str(customer), int(time.time()) + 600)
        who = f'"{customer}", "{signature}"' if customer else "null"
        calls = f'{CONSENT} nextclick("view", "{item}"); nextclick("customer", {who})'
        with page.expect_response(lambda reply: reply.ok and "recommend" in reply.url) as reply:
            page.goto(shop.write(f"/{item}", calls))
        sent(page)
        return reply.value.json()["lists"][0]["arm"], ids(page)

    before = open_as(None, "a")
    assert open_as("ada", "b") == before
    assert shop.events("ada")[-1] == ("b", "view")
    assert shop.counts("visitors") == [1]

    _, after = open_as(None, "c")
    assert set(after.values()).isdisjoint(before[1].values())
    assert shop.events(visitor(page)) == [("c", "view")]

    open_as("ada", "d", signature=sign("another key", "ada", int(time.time()) + 600))
    assert shop.events("ada")[-1] == ("b", "view")
    assert shop.events(visitor(page))[-1] == ("d", "view")


def test_a_page_can_draw_the_bare_list_itself(shop, page):
    page.goto(shop.write("/a", CONSENT, above='<p id="mine" style="height:20px">'))
    shop.start(n=1, only=["b"])
    page.evaluate("document.querySelector('[data-nextclick]').remove()")  # it may hold that item
    items = page.evaluate(
        """(name) => new Promise((done) => nextclick("list", name, {item: "a"}, (list) => {
            mine.innerHTML = `<button data-nextclick-item="${list.items[0].id}">Mine</button>`;
            list.watch(mine);
            done(list.items);
        }))""",
        shop.placement,
    )
    prices = {"price": 1299.5, "regular_price": 1299.5}
    assert items == [{"id": "b", "title": "Lantern", "link": "/b", "image": "/b.png", **prices}]
    page.get_by_text("Mine").click()
    until(page, lambda: shop.counts("lists", "seen", "clicks") == [1, 1, 1])
    assert page.evaluate('new Promise((done) => nextclick("list", "no-such", done))') is None


def test_a_page_that_never_reloads_gets_new_lists_even_without_storage(shop, page):
    page.add_init_script(
        """const refuse = () => { throw new DOMException("blocked", "SecurityError") };
        Object.defineProperty(window, "localStorage", {get: refuse});
        Object.defineProperty(document, "cookie", {get: refuse, set: refuse});"""
    )
    page.goto(shop.write("/a", f'{CONSENT} nextclick("view", "a")'))
    expect(page.get_by_text("Lantern")).to_be_visible()
    page.evaluate('nextclick("view", "b")')
    expect(page.get_by_text("Lantern")).to_have_count(0)
    page.evaluate("""document.querySelector("div").dataset.cart = '["c", "d"]'""")
    expect(page.locator(".nextclick-title")).to_have_text(["Tent"])
    until(page, lambda: shop.counts("visitors", "lists") == [1, 3])


def test_a_pages_lists_come_from_one_request_and_share_no_item(shop, page):
    shop.start(n=1, model="popular", page=["category"])
    element, asked = f'<p data-nextclick="{shop.placement}" ', []
    page.on("request", lambda request: "recommend" in request.url and asked.append(request))
    above = f'{element} data-page-category="Kitchen"></p>{element} data-cart="["></p>{element}></p>'
    page.goto(shop.write("/home", CONSENT, above=above))
    titles = page.locator(".nextclick-title")
    expect(titles).to_have_count(3)
    shown = titles.all_inner_texts()
    assert (shown[0], len(set(shown)), len(asked)) == ("Mug", 3, 1)

    page.evaluate("(html) => document.body.insertAdjacentHTML('afterbegin', html)", f"{element}>")
    expect(titles).to_have_count(4)
    assert titles.all_inner_texts()[1:] == shown
    assert titles.first.inner_text() not in shown
    until(page, lambda: shop.counts("lists") == [4])

    page.evaluate("document.querySelector('[data-page-category]').dataset.pageCategory = 'Boats'")
    expect(page.locator("[data-page-category]")).to_have_attribute("data-nextclick-state", "failed")
    expect(titles).to_have_count(3)


def test_a_card_shows_the_regular_price_only_during_a_sale(shop, page):
    shop.start(only=["a", "d"], pin={"a": 1})
    page.goto(shop.write("/home", ""))
    expect(page.locator(".nextclick-price")).to_have_text(["€150.00 €180.00", "€2.00"])
    expect(page.locator("s")).to_have_text(["€180.00"])


def test_a_wrong_call_is_a_warning_that_names_it(shop, page):
    warnings = []
    page.on("console", lambda message: warnings.append(message.text))
    calls = """nextclick("veiw"); nextclick("view");
        nextclick("cart", "a", "$5"); nextclick("customer", 7);
        nextclick("consent", "true"); nextclick("cart", "undefined")"""
    page.goto(shop.write("/a", calls))
    state(page, "filled")
    assert [text for text in warnings if text.startswith("nextclick")] == [
        'nextclick: there is no command "veiw"',
        "nextclick: item must be text or a whole number, not undefined",
        'nextclick: the value "$5" is not an amount, and is left out',
        "nextclick: a customer's id needs a signature from your server",
        'nextclick: consent must be true or false, not "true"',
        'nextclick: item must be text or a whole number, not "undefined"',
    ]


def test_the_script_is_under_8_kb_compressed(shop):
    assert len(gzip.compress(shop.server.http.get("/nextclick.js").content)) < 8000


def test_an_order_keeps_its_good_lines_and_a_return_is_counted(shop, page):
    lines = '[{item: "a", value: 180}, {value: 5}, null, {item: "b", value: -20}, {item: "d"}]'
    with page.expect_response(EVENTS) as reply:
        page.goto(shop.write("/thanks", f'{CONSENT} nextclick("purchase", 1003, {lines})'))
    assert reply.value.json() == {"accepted": 2, "duplicates": 0, "ignored": 1}
    assert set(shop.events(visitor(page))) == {("a", "purchase"), ("d", "purchase")}


def test_no_list_on_any_page_shows_the_cart(shop, page):
    shop.start(n=4, model="popular", repeats="allow")
    titles = page.locator(".nextclick-title")
    page.goto(shop.write("/a", f'{CONSENT} nextclick("in-cart", ["c"])'))
    expect(titles).to_have_count(3)
    with page.expect_response("**/recommend") as reply:
        page.evaluate('nextclick("cart", "b")')
    assert set(reply.value.json()["lists"][0]["items"]) == {"a", "d"}
    expect(titles).to_have_count(2)
    until(page, lambda: shop.counts("lists", "carts") == [1, 1])

    page.context.clear_cookies(name="nextclick_session")
    page.goto(shop.write("/home", CONSENT))
    state(page, "filled")
    assert set(titles.all_inner_texts()) == {"Tent", "Mug"}
    page.evaluate('nextclick("in-cart", [])')
    expect(titles).to_have_count(4)


@pytest.mark.parametrize("failure", ["hangs", "fails"])
def test_a_page_that_changes_product_shows_its_present_content(shop, page, failure):
    page.goto(shop.write("/a", 'nextclick("view", "a")'))
    state(page, "filled")
    page.evaluate('document.querySelector("div").innerHTML = "Widget of b"; nextclick("view", "b")')
    expect(page.get_by_role("link", name="Tent")).to_be_visible()

    answer = "new Promise(() => {})" if failure == "hangs" else "Promise.reject(new TypeError())"
    page.evaluate(f'window.fetch = () => {answer}; nextclick("view", "c")')
    expect(page.locator("div")).to_have_text("Widget of b")
    page.evaluate('document.querySelector("div").innerHTML = "Widget of d"; nextclick("view", "d")')
    if failure == "fails":
        state(page, "failed")
    expect(page.locator("div")).to_have_text("Widget of d")


def test_a_list_that_arrives_late_on_a_phone_barely_moves_the_page(shop, new_page):
    shop.start(n=4, only=["a", "b", "c", "d"], model="popular")
    page, held = new_page(390, 844), []
    style = re.search("<style>.*</style>", (DOCS / "script.md").read_text())[0]
    address = shop.write("/home", "", own="", above=f"{style}<h1>Our shop</h1>")
    shop.pages["/home"] += "<p>What follows the list</p>" * 40
    page.route("**/nextclick.js", lambda route: held.append(route))
    page.goto(address, wait_until="domcontentloaded")
    page.evaluate("""window.shift = 0;
        window.painted = () => new Promise((done) =>
            requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))));
        new PerformanceObserver((all) => all.getEntries().forEach(({value}) => shift += value))
            .observe({type: "layout-shift", buffered: true});
        painted()""")
    until(page, lambda: held)[0].continue_()
    expect(page.locator(".nextclick-card")).to_have_count(4)
    assert page.evaluate("painted().then(() => shift)") < 0.1
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.evaluate("document.querySelector('div').remove()")  # a jump, which the measure must see
    page.wait_for_function("shift > 0.1")
