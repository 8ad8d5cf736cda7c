"""Made-up rows in the layouts of analytics tools and shops, with objects nested or as text."""

import json

import polars as pl
import pytest

from nextclick import read_clicks

WHEN = "2024-02-01 09:00:00"
ACTION = "unstruct_event_com_snowplowanalytics_snowplow_ecommerce_snowplow_ecommerce_action_1"
PRODUCTS = "contexts_com_snowplowanalytics_snowplow_ecommerce_product_1"


@pytest.fixture(params=["jsonl", "csv"])
def read(request, tmp_path):
    def as_cell(value):
        return json.dumps(value) if isinstance(value, dict | list) else value

    def read_rows(rows, **options):
        path = tmp_path / "log"
        if request.param == "csv":
            pl.DataFrame([{k: as_cell(v) for k, v in row.items()} for row in rows]).write_csv(path)
        else:
            path.write_text("\n".join(map(json.dumps, rows)))
        return read_clicks(path, **options).to_frame()

    return read_rows


def test_mixpanel(read):
    def row(event, visitor, **fields):
        usual = {"time": 1706778000, "distinct_id": visitor, "$device": "iPad"}
        return {"event": event, "properties": usual | fields}

    found = read(
        [row("Viewed", "u1", sku="hat"), row("Purchase", "u1"), row("Viewed", "u2", sku="cap")]
    )
    assert found.select("visitor_id", "item_id").rows() == [("u1", "hat"), ("u2", "cap")]


def test_amplitude(read):
    def row(device, session, event, fields):
        ids = {"amplitude_id": 1, "device_id": device, "user_id": None, "session_id": session}
        return ids | {"event_time": WHEN, "event_type": event, "event_properties": fields}

    sale = {"$productId": "cap", "$price": 4.0, "$quantity": 2}
    found = read(
        [
            row("d1", 1706778000000, "Product Viewed", {"$productId": "hat"}),
            row("d2", 1706778000000, "Product Viewed", {"$productId": "hat"}),
            row("d3", -1, "revenue_amount", sale),
            row("d3", -1, "session_start", {}),
        ]
    )
    sessions = ["d1.1706778000000", "d2.1706778000000", "d3@1706778000000000"]
    assert found["session_id"].to_list() == sessions
    assert found.select("item_id", "event", "value").row(2) == ("cap", "purchase", 8)


def test_snowplow_shop_events(read):
    def row(event, action, *items):
        usual = {"collector_tstamp": WHEN, "domain_userid": "u", "domain_sessionid": "s"}
        products = [{"id": item, "price": 3.0, "quantity": 2} for item in items]
        return usual | {"event": event, "page_urlpath": "/", ACTION: action, PRODUCTS: products}

    rows = [
        row("unstruct", {"type": "list_view"}, "hat", "cap"),
        row("page_view", None),
        row("unstruct", {"type": "transaction"}, "hat", "cap"),
        row("unstruct", {"type": "refund"}, "hat"),
    ]
    found = read(rows).select("item_id", "event", "value")
    assert found.rows() == [("hat", "purchase", 6), ("cap", "purchase", 6)]
    assert read(rows, item="page_urlpath")["item_id"].to_list() == ["/"]


def test_woocommerce_orders(read):
    statuses = ["Completed", "Processing", "On hold", "Pending payment", "wc-cancelled", "Failed"]
    usual = {"Order Date": WHEN, "Email (Billing)": "x@shop.example", "Item #": 1, "SKU": None}
    usual |= {"Item Name": "Hat", "Quantity (- Refund)": 2, "Item Cost": 7}
    found = read([{"Order Number": status, "Order Status": status} | usual for status in statuses])
    assert found["session_id"].to_list() == statuses[:3]
    assert set(found.select("item_id", "visitor_id", "value").rows()) == {
        ("Hat", "x@shop.example", 14)
    }
