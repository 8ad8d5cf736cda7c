"""Made-up rows as shop, analytics and warehouse tools export them."""

import json
import uuid
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow
import pyarrow.parquet
import pytest
from samples import START

from nextclick import InputError, read_clicks
from nextclick.readers.formats import text_files as text


def rows_of(source, *columns, **options):
    found = read_clicks(source.encode() if isinstance(source, str) else source, **options)
    return found.to_frame().select(columns or ("session_id", "item_id")).rows()


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def ga4(name, visitor="5.1", items=()):
    parameters = [
        {"key": "page_location", "value": {"string_value": f"/{name}"}},
        {"key": "ga_session_id", "value": {"int_value": START}},
    ]
    return {
        "event_timestamp": START * 10**6,
        "event_name": name,
        "event_params": parameters,
        "user_pseudo_id": visitor,
        "device": {"category": "mobile"},
        "items": list(items),
    }


GA4 = [
    *[ga4("page_view")] * 70,
    ga4("view_item", items=[{"item_id": "a", "price": 4}]),
    ga4("view_item", items=[{"item_id": "(not set)"}]),
    ga4("view_item", None, [{"item_id": "a"}]),
    ga4("select_item", items=[{"item_id": "b"}]),
    ga4("add_to_cart", "6.2", [{"item_id": "b", "price": 4, "quantity": 2}]),
    ga4("purchase", "6.2", [{"item_id": "b", "item_revenue": 7}, {"item_id": "c", "price": 1}]),
]


@pytest.mark.parametrize("kind", ["json", "json in blocks", "parquet", "pandas"])
def test_ga4(kind, tmp_path, monkeypatch):
    source = lines(GA4)
    if kind == "json in blocks":
        monkeypatch.setattr(text, "BLOCK", 64)
    elif kind == "parquet":
        pl.read_ndjson(source.encode()).write_parquet(source := tmp_path / "events")
    elif kind == "pandas":
        source = pd.DataFrame(GA4)
    assert rows_of(source, "session_id", "visitor_id", "item_id", "event", "value") == [
        (f"5.1.{START}", "5.1", "a", "view", None),
        (f"6.2.{START}", "6.2", "b", "cart", 8),
        (f"6.2.{START}", "6.2", "b", "purchase", 7),
        (f"6.2.{START}", "6.2", "c", "purchase", 1),
    ]
    for name in ("page_location", "event_params.page_location"):
        assert rows_of(source, "item_id", item=name) == [("/page_view",)] * 70


def test_ga4_visitors_who_start_in_one_second_stay_apart():
    header = "event_timestamp,event_name,user_pseudo_id,session_id,item_id\n"
    rows = [("5.1", START), ("6.2", START), ("7.3", f"7.3-{START}")]
    log = header + "".join(f"{START},view_item,{v},{s},a\n" for v, s in rows)
    assert rows_of(log, "session_id") == [(f"5.1.{START}",), (f"6.2.{START}",), (f"7.3-{START}",)]


def test_segment():
    def call(event, anonymous="a1", **properties):
        times = dict.fromkeys(["timestamp", "receivedAt"], "2023-11-14T22:13:20Z")
        ids = {"anonymousId": anonymous, "userId": "u1"}
        return ids | times | {"type": "track", "event": event, "properties": properties}

    products = [{"product_id": 1, "sku": "x", "price": 2, "quantity": 3}, {"product_id": 2}]
    log = lines(
        [
            call(None, path="/"),
            call("Product List Viewed", products=products),
            call("Product Clicked", product_id=1),
            call("Product Viewed", product_id=1, sku="x", price=2),
            call("Product Added", product_id=1, sku="x", price=2),
            call("Order Completed", None, value=99, products=products),
        ]
    )
    assert rows_of(log, "visitor_id", "item_id", "event", "value") == [
        ("a1", 1, "view", None),
        ("a1", 1, "cart", 2),
        ("u1", 1, "purchase", 6),
        ("u1", 2, "purchase", None),
    ]
    assert rows_of(log, "item_id", item="sku") == [("x",)] * 3


EXPORTS = {
    "Snowplow": (
        "collector_tstamp,event,user_id,domain_userid,page_url,page_urlpath,domain_sessionid\n"
        "2023-11-14,page_view,,v,http://x/a,a,s\n2023-11-14,page_ping,,v,http://x/a,a,s\n",
        [("s", "a", "v")],
    ),
    "Shopify orders": (
        "Name,Email,Paid at,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,"
        "Lineitem sku,Device ID\n#1,v,2023-11-15,9,2023-11-14,2,Hat,3,a,\n"
        "#1,v,,,2023-11-14,1,Cap,3,b,\n#1,v,,,2023-11-14,1,Tip,1,,\n",
        [("#1", "a", "v", "purchase", 6, "1"), ("#1", "b", "v", "purchase", 3, "1")],
    ),
    "Amazon Personalize": (
        "USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE,EVENT_VALUE\nv,a,0,Watch,0.5\nv,a,0,Purchase,4\n",
        [("v@0", "a", "v", "view"), ("v@0", "a", "v", "purchase")],
    ),
    "user_session": (
        "event_time,event_type,product_id,price,user_id,user_session\n"
        "0,view,a,2,v,s\n1,remove_from_cart,a,2,v,s\n2,purchase,a,2,v,t\n",
        [("s", "a", "v", "view", None), ("t", "a", "v", "purchase", 2)],
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_flat_exports_need_no_options(name):
    assert rows_of(EXPORTS[name][0], pl.exclude("time")) == EXPORTS[name][1]


def test_any_nested_field_has_a_path():
    log = lines([{"who": {"sid": 1, "n": 5}, "seen": [{"thing": {"n": 7}}], "all": [8, 9]}])
    assert rows_of(log, item="seen.thing.n") == [(1, 7)]
    assert rows_of(log, session="who.n", item="all") == [(5, 8), (5, 9)]
    with pytest.raises(InputError, match=r"no item column.*'seen.thing.n'"):
        rows_of(log)
    with pytest.raises(InputError, match="different lists"):
        rows_of(log, session="all", item="seen.thing.n")
    with pytest.raises(InputError, match=r"line 2.*has no item"):
        rows_of(log + lines([{"who": {"sid": 1}, "all": []}]), item="all")


def test_only_the_items_list_gives_rows():
    shown = [{"user_id": 1, "action": "cart"}] * 3
    assert rows_of(lines([{"sid": 1, "sku": 2, "event": [3, 4], "shown": shown}]), pl.all()) == [
        (1, 2)
    ]
    steps = [{"sku": 2, "action": "view"}, {"sku": 3, "action": "buy", "price": 4}]
    found = rows_of(lines([{"sid": 1, "steps": steps}]), pl.all())
    assert found == [(1, 2, "view", None), (1, 3, "purchase", 4)]


def test_a_key_may_hold_an_object_in_some_lines_only():
    rows = [{"sid": 1, "sku": 2, "more": more} for more in ({"a": {"b": 1}}, 3, [4], {"a": 5})]
    assert rows_of(lines(rows)) == [(1, 2)] * 4


@pytest.mark.parametrize("zone", ["+05:30", "PST", "Asia/Tokyo"])
def test_zones_in_parquet(tmp_path, zone):
    time = pyarrow.array([START * 1000], pyarrow.timestamp("ms", zone))
    pyarrow.parquet.write_table(pyarrow.table({"sid": [1], "sku": [2], "ts": time}), tmp_path / "a")
    assert read_clicks(tmp_path / "a").times.tolist() == [START * 10**6]


def test_wide_and_binary_ids(tmp_path):
    one = uuid.UUID(int=1)
    columns = {
        "sid": pyarrow.array([one.bytes], pyarrow.uuid()),
        "sku": pyarrow.array([Decimal(10**30)], pyarrow.decimal128(38, 0)),
        "user": ["é".encode()],
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a")
    assert rows_of(tmp_path / "a", pl.all()) == [(str(one), str(10**30), "é")]
    for table in (pl.DataFrame, pd.DataFrame):
        assert rows_of(table({"sid": [one], "sku": [2**100]})) == [(str(one), str(2**100))]


@pytest.mark.parametrize("value", [r"\N", "(not set)"])
def test_marks_for_missing_values_are_no_ids(value):
    with pytest.raises(InputError, match=r"line 3.*stands for a missing value"):
        rows_of(f"sid,sku\n1,a\n1,{value}\n")


def test_half_a_character_is_refused():
    with pytest.raises(InputError, match=r"line 1.*lone surrogate"):
        rows_of(lines([{"sid": 1, "sku": "a\ud800"}]))
    with pytest.raises(InputError, match="lone surrogate"):
        rows_of(pd.DataFrame({"sid": [1], "sku": pd.Series(["a\ud800"], dtype=object)}))
    assert rows_of(lines([{"sid": 1, "sku": "\N{TENT}\U0001f600"}])) == [(1, "\N{TENT}\U0001f600")]


def test_partition_folders_are_columns(tmp_path):
    log = pl.DataFrame({"sid": 1, "sku": ["a/b", "c"], "event": ["cart", "view"]})
    log.write_parquet(tmp_path / "sid=0", partition_by=["event", "sku"])
    expected = [(1, "a/b", "cart"), (1, "c", "view")]
    assert rows_of(tmp_path / "sid=0", pl.all()) == expected
    assert rows_of(tmp_path / "*/*/*/*.parquet", pl.all()) == expected


def test_a_delta_table_is_refused(tmp_path):
    pl.DataFrame({"sid": [1], "sku": [2]}).write_parquet(tmp_path / "part-0.parquet")
    (tmp_path / "_delta_log").mkdir()
    for source in (tmp_path, tmp_path / "*.parquet"):
        with pytest.raises(InputError, match=r"Delta Lake.*removed rows"):
            rows_of(source)


@pytest.mark.parametrize("name", [None, "timestamp", "when"])
def test_times_in_a_pandas_index(name):
    index = pd.to_datetime([START + 9, START], unit="s").rename(name)
    found = read_clicks(pd.DataFrame({"sid": 1, "sku": ["b", "a"]}, index))
    assert (found.times // 10**6).tolist() == [START + 9, START]


def test_our_own_csv_keeps_ids_exactly(tmp_path):
    ids = ["-Xy9", "'=1", "'a", " b ", "12.0", "1.2E+10", "7", 'x"\ny,']
    guarded = ["'-Xy9", "''=1", *ids[2:]]
    log = pl.DataFrame({"session_id": guarded, "item_id": range(8), "time": START})
    log.write_csv(tmp_path / "a", include_bom=True, quote_style="non_numeric")
    assert rows_of(tmp_path / "a") == list(zip(ids, range(8), strict=True))
    assert rows_of("sid,sku\n'-Xy9,'a\n") == [("-Xy9", "'a")]
