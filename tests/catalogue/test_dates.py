"""Dates, sales and expiry, by a clock that the tests set."""

import random
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from samples import log

import nextclick
from nextclick import InputError
from nextclick.cli.list_flags import parse_where
from nextclick.data import timestamps
from nextclick.retrieval.filter_cache import FilterCache

START = datetime(2024, 3, 25, tzinfo=UTC)


def at(hours):
    return (START + timedelta(hours=hours)).isoformat()


@pytest.fixture
def set_clock(monkeypatch):
    def set_clock(hours):
        nanoseconds = (int(START.timestamp()) + round(hours * 3600)) * 10**9
        monkeypatch.setattr(timestamps, "time", SimpleNamespace(time_ns=lambda: nanoseconds))

    set_clock(0)
    return set_clock


def shop(items):
    return nextclick.fit(items=items, model="popular")


def listed(model, session=(), **options):
    return "".join(sorted(model.recommend(list(session), n=100, **options).items))


def table(tmp_path, text):
    (path := tmp_path / "items.csv").write_text(text)
    return path


@pytest.mark.parametrize(
    "written",
    [
        "2024-03-25T15:00Z",
        "2024-03-25 15:00:00",
        "2024-03-25T07:00-0800",
        "Mon, 25 Mar 2024 15:00:00 GMT",
        "Mon, 25 Mar 2024 11:00:00 EDT",
        "25/03/2024 15:00",
        "3/25/24 3:00 PM",
        START + timedelta(hours=15),
        1711378800,
    ],
)
def test_spellings_of_one_moment(written):
    model = shop([{"id": "a", "pubDate": written}, {"id": "b"}])
    assert model._writer.catalogue.published()[0] == 1711378800 * 10**6
    assert listed(model, where={"published": {"min": at(15), "max": "2024-03-25"}}) == "a"
    assert listed(model, where={"published": {"max": "2024-03-25T14:59Z"}}) == ""


def test_the_order_of_day_and_month_is_never_guessed(tmp_path, caplog):
    path = table(tmp_path, "id,title,created_at\na,A,01/02/2024\nb,B,03/04/2024\n")
    model = shop(path)
    assert "could have the day or the month first" in caplog.text
    with pytest.raises(InputError, match="holds text, such as '01/02/2024'"):
        listed(model, where={"created_at": {"within": "1d"}})
    with pytest.raises(InputError, match="day or the month first"):
        model.set_item("a", created_at="05/06/2024")
    read = nextclick.read_items(path, dates="day-first")
    assert read["created_at"].to_list() == ["2024-02-01", "2024-04-03"]


def test_a_flag_named_published_is_no_date():
    model = shop([{"id": "a", "created_at": at(0), "version": "1.2.10"}])
    assert model.item_report.attributes == {"created_at": "date", "version": "text"}
    model.set_item("a", published=at(1))
    model.set_item("a", published=False)
    assert model.item("a")["created_at"] == at(1)
    assert model._writer.catalogue.role("published") == "created_at"
    assert listed(model) == ""


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"date": {"min": "01/02/2024"}}, "ISO 8601"),
        ({"date": {"min": 2024}}, "ISO 8601"),
        ({"date": {"within": 24}}, '"24h"'),
        ({"price": {"within": "24h"}}, "holds numbers"),
        ({"title": {"min": "@current"}}, "holds text"),
    ],
)
def test_bad_conditions(where, message):
    with pytest.raises(InputError, match=message):
        listed(shop([{"id": "a", "title": "A", "date": at(0), "price": 1}]), where=where)


def test_an_expiry_that_cannot_be_read_is_refused():
    with pytest.raises(InputError, match="'soon' is not a date"):
        shop([{"id": "a", "expiration_date": "soon"}])


def test_woocommerce_sales_hold_for_whole_days(tmp_path, set_clock):
    text = (
        "ID,Name,In stock?,Regular price,Sale price,Date sale price starts,Date sale price ends,"
        "Parent\np,Pot,1,,,,,\nv,Red pot,1,30,15,2024-03-26 0:00:00,2024-03-27,id:p\n"
    )
    model = shop(table(tmp_path, text))
    for hours, price in [(23.99, 30), (24, 15), (71.99, 15), (72, 30)]:
        set_clock(hours)
        found = model.recommend([], only=["p"], fields=["price", "regular_price", "sale_price"])
        sale = 15 if price == 15 else None
        assert found.fields == [{"price": price, "regular_price": 30, "sale_price": sale}]


@pytest.mark.parametrize(
    ("start", "is_in_doubt"),
    [
        ("2024-03-26 0:00:00", True),
        ("2024-03-26", True),
        ("2024-03-26 00:00-05:00", False),
        ("", False),
    ],
)
def test_a_sale_on_an_unnamed_clock_is_reported(tmp_path, caplog, start, is_in_doubt):
    header = "ID,Name,In stock?,Regular price,Sale price,Date sale price starts"
    caplog.set_level("INFO", "nextclick")
    shop(table(tmp_path, f"{header}\np,Pot,1,30,15,{start}\n"))
    assert ("names no time zone" in caplog.text) == is_in_doubt


def test_shopifys_compare_at_price(tmp_path):
    text = "Handle,Title,Variant Price,Variant Compare At Price\na,A,10,20\nb,B,10,5\nc,C,10,\n"
    found = shop(table(tmp_path, text)).recommend([], fields=["price", "regular_price"])
    assert [tuple(card.values()) for card in found.fields] == [(10, 20), (10, 10), (10, 10)]


def test_revenue_and_boosts_follow_the_clock(set_clock):
    period = f"{at(1)}/{at(2)}"
    items = [
        {"id": "a", "price": 30, "sale_price": 3, "sale_price_effective_date": period},
        {"id": "b", "price": 20, "date": at(-1)},
    ]
    model = nextclick.fit(log("a b", "b a"), "popular", items=items)
    boost = [{"where": {"date": {"within": "2h"}}, "by": 10}]
    for hours, dearest, boosted in [(0, "a", "b"), (1, "b", "b"), (3, "a", "a")]:
        set_clock(hours)
        for _ in range(4):
            assert model.recommend([], goal="revenue").items[0] == dearest
            assert model.recommend([], goal="revenue", boost=boost).items[0] == boosted


@pytest.mark.parametrize("seed", range(3))
def test_lists_agree_with_a_plain_reading_as_time_passes(seed, set_clock, monkeypatch):
    draw = random.Random(seed).randrange
    facts = {}

    def drawn(item):
        start = draw(40)
        facts[item] = it = SimpleNamespace(
            price=10 + draw(10), start=start, end=start + draw(9), date=draw(40), expiry=draw(80)
        )
        return {
            "price": it.price,
            "sale_price": it.price - 5,
            "sale_price_effective_date": f"{at(it.start)}/{at(it.end)}",
            "expiration_date": at(it.expiry),
            "created_at": at(it.date),
        }

    ids = "abcdefghijklmnopqrstuvwxyz"
    model = shop([{"id": item, **drawn(item)} for item in ids])
    for now in range(45):
        set_clock(now)
        if now % 4 == 3:
            item = ids[draw(26)]
            model.set_item(item, **drawn(item))
        price = {i: it.price - 5 * (it.start <= now <= it.end) for i, it in facts.items()}
        live = [item for item in ids if now < facts[item].expiry]
        others = [item for item in live if item != "a"]
        cases = [
            ((), None, live),
            ((), {"price": {"max": 12}}, [i for i in live if price[i] <= 12]),
            (
                (),
                {"published": {"within": "6h"}},
                [i for i in live if 0 <= now - facts[i].date < 6],
            ),
            ("a", {"price": {"min": "@current"}}, [i for i in others if price[i] >= price["a"]]),
            ("a", {"price": {"max": "@current"}}, [i for i in others if price[i] <= price["a"]]),
            ((), {"price": {"min": "@current"}}, []),
        ]
        for session, where, expected in cases * 3:
            assert listed(model, session, where=where) == "".join(expected), (now, where)
        found = model.recommend([], n=100, fields=["price"])
        assert found.fields == [{"price": price[item]} for item in found.items]
        monkeypatch.setattr(FilterCache, "_build", None)  # time alone builds no filter anew


def test_a_cart_is_compared_by_any_of_its_items():
    model = shop([{"id": item, "size": size} for size, item in enumerate("abcde", -2)])
    assert listed(model, cart=["b", "d"], where={"size": {"min": "@current"}}) == "ce"
    assert listed(model, cart=["b", "d"], where={"size": {"max": "@current"}}) == "ac"


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [("Hats", "a"), ("home/apparel", "a"), ("Home/Apparel/Hats/", "a"), ("Home", "ab")],
)
def test_slashes_make_a_path_of_a_category(wanted, expected):
    model = shop(
        [
            {"id": "a", "category": "Home/Apparel/Hats/", "brand": "AC/DC"},
            {"id": "b", "category": "Home > Caps/Hats"},
        ]
    )
    assert listed(model, where={"category": wanted}) == expected
    assert listed(model, where={"brand": "AC"}) == ""


def test_conditions_on_the_command_line():
    assert parse_where(["published within 24h", "price>=@current", "title=a within b"]) == {
        "published": {"within": "24h"},
        "price": {"min": "@current"},
        "title": ["a within b"],
    }


def test_a_google_feed_whose_sale_has_ended(tmp_path, set_clock):
    (path := tmp_path / "feed.xml").write_text(
        '<rss xmlns:g="http://base.google.com/ns/1.0"><channel>'
        "<item><g:id>a</g:id><g:price>30 USD</g:price><g:sale_price>15 USD</g:sale_price>"
        "<g:sale_price_effective_date>2020-01-01T00:00Z/2020-02-01T00:00Z"
        "</g:sale_price_effective_date></item>"
        "<item><g:id>b</g:id><g:expiration_date>2024-03-26</g:expiration_date></item>"
        "</channel></rss>"
    )
    shop(path).save(tmp_path / "shop")
    model = nextclick.load(tmp_path / "shop")
    assert listed(model) == "ab"
    set_clock(24)
    assert model.recommend([], fields=["price", "sale_price"]).fields == [
        {"price": 30, "sale_price": None}
    ]
    assert model.item("b")["available"] is False
