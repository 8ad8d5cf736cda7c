"""Types, visitors and values."""

import json
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from typing import get_type_hints

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from machine import run
from samples import START

import nextclick
from nextclick import InputError, ReadKeywords, ReadOptions, read_clicks


def log_of(*words):
    return pl.DataFrame({"session_id": 1, "item_id": range(len(words)), "event": words})


def column(source, name, **options):
    source = source.encode() if isinstance(source, str) else source
    return read_clicks(source, **options).to_frame().get_column(name, default=pl.Series()).to_list()


WORDS = {
    "view": "view clicks pv Watch listen detail view_item ProductViewed page_view search_click",
    "cart": "cart carts addtocart add_to_cart AddToBasket add-to-bag Product_Added add",
    "purchase": "purchase orders transaction buy Order_Completed checkout_completed PURCHASED",
    "ignore": "remove_from_cart page_ping view_cart begin_checkout refund impression "
    "view_item_list session_start order_cancelled",
}


@pytest.mark.parametrize("meaning", WORDS)
def test_usual_words(meaning):
    words = WORDS[meaning].split()
    found = {c.word: c.read_as for c in read_clicks(log_of(*words, "click")).reading.events}
    assert found == dict.fromkeys(words, meaning) | {"click": "view"}


def test_own_words(caplog):
    log = log_of("like", "Sub Scribe", "share", "cart", None, "♥")
    assert column(log, "event") == ["view", "view", "view", "cart", "view", "view"]
    assert "'like'" in caplog.text
    mapping = {"LIKE": "cart", "subscribe": "purchase", "share": "ignore", "♥": "cart"}
    for own in (mapping, "like=cart, sub_scribe=purchase,share=ignore,♥=Cart"):
        assert column(log, "event", event_types=own) == ["cart", "purchase", "cart", "view", "cart"]
    read_clicks(log, event_types={"lik": "cart"})
    assert "No row has the event 'lik'" in caplog.text
    with pytest.raises(InputError, match="not 'like=basket'"):
        read_clicks(log, event_types="like=basket")
    with pytest.raises(InputError, match=r"no row is a view.*'ping'.*--event-types"):
        read_clicks(log_of("ping"))


def test_events_keeps_types_or_words():
    log = log_of("view", "addtocart", "transaction", "like", "ping")
    assert column(log, "item_id", events="view,cart") == [0, 1]
    assert column(log, "event", events=["Transaction", "ping"]) == ["purchase", "view"]
    with pytest.raises(InputError, match="no row has the event type 'crat'"):
        read_clicks(log, events="view,crat")
    assert read_clicks(log, event="none").types is None


def test_the_event_column_is_known_by_its_words():
    log = log_of("view", "cart", "view").rename({"event": "action"})
    assert column(log.with_columns(event_type=pl.lit("shop")), "event") == ["view", "cart", "view"]
    assert column(log.rename({"action": "type"}), "event") == ["view", "cart", "view"]
    assert column(log_of("bag", "shoe", "hat").rename({"event": "type"}), "event") == []


def test_only_events_of_items_need_one():
    text = "sid,sku,event\n1,a,view\n1,,page_view\n1,,newsletter\n,,\n"
    assert column(text, "item_id") == ["a"]
    with pytest.raises(InputError, match=r"line 6.*has no item"):
        read_clicks((text + "1,,purchase\n").encode())


@pytest.mark.parametrize(
    ("header", "cells", "total"),
    [
        ("value", '"$1,299.50"', 1299.5),
        ("value", '"9,50 €"', 9.5),
        ("Unit Price,Qty", "0.1,3", 0.3),
        ("Unit Price,Qty", '"0,75",1.200', 900),
        ("price,value", "2,7", 7),
        ("price,value", "2,", 2),
        ("price,revenue", "2,70", 2),
        ("revenue", "70", 70),
    ],
)
def test_values(header, cells, total):
    text = f"sid,sku,event,{header}\n1,a,view,{cells}\n1,a,purchase,{cells}\n"
    assert column(text, "value") == [None, total]
    assert column(text, "value", value="none") == []


def test_bad_values_and_returns(caplog):
    text = "sid,sku,event,value\n1,a,view,red\n1,a,buy,NA\n1,b,buy,5\n1,c,buy,(5.00)\n"
    assert column(text, "value") == [None, None, 5]
    assert "1 row(s) with a negative amount" in caplog.text
    for value in ("free", "inf", "1e16", "2 for 5", "#DIV/0!"):
        with pytest.raises(InputError, match=f"line 4: '{value}' is not an amount"):
            read_clicks(text.replace("buy,5", f"buy,{value}").encode())


ORDERS = """InvoiceNo,StockCode,Quantity,InvoiceDate,UnitPrice,CustomerID
1,a,2,2023-11-14 10:00,1.5,7.0
1,b,1,2023-11-14 10:01,4,7.0
C2,a,-2,2023-11-15 10:00,1.5,7.0
3,b,1,2023-11-16 10:00,4,
"""


def test_order_exports_are_purchases():
    found = read_clicks(ORDERS.encode()).to_frame()
    assert found.drop("time").rows() == [
        ("1", "a", "7", "purchase", 3, "1"),
        ("1", "b", "7", "purchase", 4, "1"),
        ("3", "b", None, "purchase", 4, "3"),
    ]
    assert found["time"][0] == found["time"][1]
    assert column("sid,sku\n1,a\n", "event", orders=True) == ["purchase"]
    assert column("sid,sku,order\n1,a,1\n", "event") == []
    assert column("user,sku,order_id\n1,a,\n1,a,5\n", "event") == ["view", "purchase"]
    assert column("user,sku,order_id\n1,a,\n1,a,5\n", "event", event="none") == []


@given(st.permutations("bcde"))
def test_an_untimed_order_is_a_set(lines):
    def ordered(items):
        rows = [("s", "a", "view"), *(("s", item, "buy") for item in items), ("s", "f", "view")]
        rows.insert(3, ("t", "z", "view"))
        events = read_clicks(pl.DataFrame(rows, ["sid", "sku", "event"], orient="row"))
        return events.take(events.order()).to_frame().filter(session_id="s")["item_id"].to_list()

    assert ordered(lines) == ordered("bcde")
    assert ordered(lines)[::5] == ["a", "f"]


def test_guests_and_rows_without_a_session():
    guests = ["", "NULL", "NA", r"\N", "(not set)", "undefined"]
    text = "session_id,item_id,time,user_id\n" + "".join(f"1,a,{START},{g}\n" for g in guests)
    assert read_clicks(text.encode()).visitors is None
    text += "".join(f"{s},a,{START + t},u\n" for s, t in [(2, 0), ("", 0), ("", 60), ("", 4000)])
    assert column(text, "visitor_id") == [None] * 6 + ["u"] * 4
    cut = [f"u@{(START + seconds) * 10**6}" for seconds in (0, 0, 4000)]
    assert column(text, "session_id")[6:] == ["2", *cut]
    assert column(text, "session_id", idle_minutes=99)[6:] == [f"2@{START}000000", *cut[:1] * 3]
    with pytest.raises(InputError, match=r"line 12.*has no session"):
        read_clicks(f"{text},a,{START},\n".encode())


def test_which_column_names_the_visitor(caplog):
    text = "sid,sku,user_id,cookie_id,device\n1,a,u,c,mobile\n"
    assert column(text, "visitor_id") == []
    assert "could be 'user_id', 'cookie_id'; choose one with --visitor" in caplog.text
    assert column(text, "session_id", visitor="cookie_id") == ["1"]
    assert column(text, "session_id", visitor="cookie_id", session="none") == ["c"]
    for name, kind in [("device", "mobile"), ("customer", "Yes"), ("member", 1)]:
        assert column(f"sid,sku,{name}\n1,a,{kind}\n", "visitor_id") == []


def test_a_customer_0_who_outnumbers_all_is_the_guests():
    customers = pl.DataFrame({"sid": range(100), "sku": 1, "customer_id": range(100)})
    assert column(customers, "visitor_id")[0] == 0
    mostly_guests = customers.with_columns(pl.col("customer_id").clip(40) - 40)
    assert column(mostly_guests, "visitor_id").count(None) == 41


def test_files_may_differ_in_their_extra_columns(tmp_path):
    (tmp_path / "1.csv").write_text("sid,sku\n1,a\n")
    (tmp_path / "2.csv").write_text("sid,sku,user,event,value\n1,b,u,buy,3\n")
    (tmp_path / "3.csv").write_text("sid,sku\n1,c\n")
    assert read_clicks(tmp_path).to_frame().drop("session_id").rows() == [
        ("a", None, "view", None),
        ("b", "u", "purchase", 3),
        ("c", None, "view", None),
    ]


def test_a_row_over_a_day_ahead_is_bad():
    now = datetime.now(UTC)
    log = pl.DataFrame({"sid": 1, "sku": [1, 2], "time": [now + timedelta(d) for d in (0.9, 1.1)]})
    with pytest.raises(InputError, match=r"row 1: the time .* is over a day ahead"):
        read_clicks(log)
    assert column(log, "item_id", skip_bad_rows=True) == [1]


def test_a_full_log_reads_back_and_is_counted(full_shop, tmp_path):
    log = full_shop.clicks.to_frame()
    assert read_clicks(log).to_frame().equals(log)
    found = nextclick.inspect(log)
    assert found.warnings == []
    assert found.counts.revenue == log["value"].sum()
    assert found.counts.visitors == log["visitor_id"].drop_nulls().n_unique()
    assert f"{found.counts.carts:,} read as cart" in str(found)
    log.with_columns(pl.col("event").replace("cart", "like")).write_csv(tmp_path / "log.csv")
    done = run("inspect", tmp_path / "log.csv", "--json", "--event-types", "like=cart")
    assert json.loads(done.stdout)["counts"] == found.to_dict()["counts"]


def test_the_keywords_are_the_options():
    keywords = get_type_hints(ReadKeywords)
    del keywords["options"]
    assert keywords == {field.name: field.type for field in fields(ReadOptions)}
