"""Logs and item tables read money alike."""

import polars as pl
import pytest

from nextclick import InputError, read_clicks, read_items


def purchases(**columns):
    return pl.DataFrame({"session_id": 1, "item_id": "a", "event": "purchase"} | columns)


def in_log(texts):
    return read_clicks(purchases(value=texts)).values.tolist()


def in_item_table(texts):
    return read_items(pl.DataFrame({"id": range(len(texts)), "price": texts}))["price"].to_list()


@pytest.mark.parametrize("read", [in_log, in_item_table])
@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1.299", "9.50"], [1.299, 9.5]),
        (["1.299", "9,50"], [1299, 9.5]),
        (["1,299", "9.50"], [1299, 9.5]),
        (["1.250 KWD"], [1.25]),
        (["1.250 EUR"], [1250]),
        (["0.125", "1234.567"], [0.125, 1234.567]),
        (["CHF 1'299.50", "12 Kč", "9,-"], [1299.5, 12, 9]),
    ],
)
def test_readings(read, texts, numbers):
    assert read(texts) == numbers


@pytest.mark.parametrize("read", [in_log, in_item_table])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1.299", "could be 1299 or 1.2990"),
        ("12k", "'12k' is not"),
        ("$12K", "12K' is not"),
        ("1.2m EUR", "EUR' is not"),
        ("10-20", "'10-20' is not"),
    ],
)
def test_refusals(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(["5", text])


def test_an_earlier_file_shows_the_decimal_mark(tmp_path):
    purchases(value=["9,50"]).write_csv(tmp_path / "1.csv")
    purchases(value=["1.299"]).write_csv(tmp_path / "2.csv")
    assert read_clicks(tmp_path).values.tolist() == [9.5, 1299]


def test_a_quantity_may_have_a_unit():
    log = purchases(price="2", quantity=["3 pcs", "x4", "5x", "0.5 kg"])
    assert read_clicks(log).values.tolist() == [6, 8, 10, 1]


def test_one_late_amount_shows_the_decimal_mark():
    assert in_log([f"1.{n}" for n in range(100, 999)] + ["9,50"])[0] == 1100
