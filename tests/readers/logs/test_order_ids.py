"""A purchase in a log has the same order key as one that is reported with its `order_id`."""

import json

import polars as pl
import pytest

from nextclick import read_clicks
from nextclick.data.events import order_key


def keys(*order_ids):
    return [0 if order_id is None else order_key(order_id) for order_id in order_ids]


@pytest.mark.parametrize(
    ("text", "options", "order_ids"),
    [
        ("InvoiceNo,sku\n#1001,a\n#1001,b\n7,a", {}, [1001, "#1001", 7]),
        ("order_id,sku\n5,a", {"session": "order_id"}, [5]),
        ("order_id,sku,event\n5,a,cart\n5,a,buy", {"session": "order_id"}, [None, 5]),
        ("user,sku,order_id\n1,a,\n1,a,5.0", {}, [None, 5]),
        ("user,sku,event,transaction_id\n1,a,view,5\n1,a,buy,5\n1,b,buy,", {}, [None, 5, None]),
        ("sid,sku,event,order_id\n1,a,buy,(not set)\n1,b,buy,007", {}, [None, "007"]),
        ("sid,sku,event,invoice_no,order_id\n1,a,buy,9,5", {}, [5]),
        ("sid,sku,order_id\n1,a,5", {"orders": True}, [5]),
        ("sid,sku,event,order_id\n1,,buy,4\n1,a,buy,5", {"skip_bad_rows": True}, [5]),
    ],
)
def test_purchases_keep_their_order(text, options, order_ids):
    assert read_clicks(text.encode(), **options).orders.tolist() == keys(*order_ids)


@pytest.mark.parametrize(
    "text",
    [
        "sid,sku,event\n1,a,buy",
        "sid,sku,event,order\n1,a,buy,1",
        "sid,sku,event,order_id\n1,a,view,5\n1,a,buy,",
    ],
)
def test_a_log_without_order_ids_has_no_column_of_them(text):
    assert read_clicks(text.encode()).orders is None


def test_many_whole_numbers():
    log = pl.DataFrame({"order_id": range(200), "sku": "a"})
    assert read_clicks(log).orders.tolist() == keys(*range(200))


def test_every_line_of_a_nested_order():
    event = {
        "anonymousId": "v",
        "messageId": "m",
        "event": "Order Completed",
        "timestamp": "2023-11-14T10:00:00Z",
        "properties": {"order_id": "A1", "products": [{"product_id": "a"}, {"product_id": "b"}]},
    }
    assert read_clicks(json.dumps(event).encode()).orders.tolist() == keys("A1", "A1")


def test_only_some_files_have_order_ids(tmp_path):
    (tmp_path / "1.csv").write_text("sid,sku,event\n1,a,buy\n")
    (tmp_path / "2.csv").write_text("sid,sku,event,order_id\n2,a,buy,5\n")
    (tmp_path / "3.csv").write_text("sid,sku,event\n3,a,buy\n")
    assert read_clicks(tmp_path).orders.tolist() == keys(None, 5, None)


def test_a_frame_of_the_events_keeps_their_orders():
    events = read_clicks(b"sid,sku,event,order_id\n1,a,view,\n1,a,buy,#1001\n2,b,buy,007")
    frame = events.take(slice(1, None)).to_frame()
    assert frame["order_id"].to_list() == ["1001", "007"]
    assert read_clicks(events.to_frame()).orders.tolist() == keys(None, 1001, "007")


SHOPIFY = """\
Name,Created at,Subtotal,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,\
Lineitem discount
#1,2024-03-01,45.00,2,Mug,10.00,MUG,0
#1,2024-03-01,,1,Pot,25.00,POT,5.00
#1,2024-03-01,,1,Wrapping,10.00,,0
#2,2024-03-02,10.00,1,Mug,10.00,MUG,0
#3,2024-03-02,0.00,1,Sample,0.00,TEA,0
"""


@pytest.mark.parametrize("files", [1, 2])
def test_a_discount_on_a_whole_order_is_shared_among_its_lines(tmp_path, files):
    header, *lines = SHOPIFY.splitlines()
    for number, part in enumerate([lines] if files == 1 else [lines[:1], lines[1:]]):
        (tmp_path / f"{number}.csv").write_text("\n".join([header, *part, ""]))
    assert read_clicks(tmp_path).values.tolist() == [18, 18, 10, 0]
    assert read_clicks(tmp_path, discount="none").values.tolist() == [20, 25, 10, 0]


def test_an_orders_discount_may_stand_on_each_of_its_lines():
    text = b"order_id,sku,price,order_discount\n1,a,30,-4\n1,b,10,-4\n2,a,30,\n"
    assert read_clicks(text).values.tolist() == [27, 9, 30]


def test_a_line_with_an_empty_amount_is_still_a_purchase_and_is_reported():
    events = read_clicks(b"order_id,sku,price,quantity\n1,a,,2\n1,b,5,2\n")
    assert events.to_frame().select("event", "value").rows() == [
        ("purchase", None),
        ("purchase", 10),
    ]
    assert events.reading.remarks == ["Some purchases have no amount, so they add no revenue."]
