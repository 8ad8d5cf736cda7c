"""A column has a role only if its values fit, and what came to nothing is left out."""

import polars as pl
import pytest

import nextclick
from nextclick import InputError, read_clicks
from nextclick.readers.logs.event_words import meaning_of


def written(tmp_path, text, name="log.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def test_kinds_of_device_are_not_visitors():
    log = pl.DataFrame({"device": ["Pixel", "Mac"], "sku": ["a", "b"], "member_id": ["m1", "m2"]})
    assert read_clicks(log).reading.columns["visitor"] == "member_id"
    with pytest.raises(InputError, match=r"'device' is not read as the visitor.*'Pixel', 'Mac'"):
        read_clicks(log.drop("member_id"))
    assert read_clicks(log, visitor="device").reading.columns["visitor"] == "device"


def test_line_numbers_are_not_items(tmp_path):
    log = written(tmp_path, "Invoice,Item No,Item Name\n7,2,Cap\n8,1,Cap\n7,1,Hat\n")
    events = read_clicks(log)
    assert events.to_frame()["item_id"].sort().to_list() == ["Cap", "Cap", "Hat"]
    assert "counts each order's lines: '2', '1'" in events.reading.remarks[0]


def test_a_session_that_strangers_share_is_none():
    log = {"session_id": [0, 0, 0, 5, 5], "user_id": list("abacc"), "item_id": list("vwxyz")}
    events = read_clicks(pl.DataFrame(log))
    sessions = events.to_frame().group_by("session_id").agg("item_id")["item_id"].to_list()
    assert sorted(sessions) == [["v", "x"], ["w"], ["y", "z"]]
    assert len(events.session_ids) == 3


def test_cells_with_several_ids_are_reported():
    events = read_clicks(pl.DataFrame({"session_id": [1, 2], "sku": ["A1|B2", "C3"]}))
    assert "'A1|B2', seem to hold several ids" in events.reading.remarks[0]


def test_every_role_of_an_order_can_be_named(tmp_path):
    log = written(
        tmp_path,
        "Nr,Ware,Preis,Menge,Rabatt,Lage,Storno\n1,a,4,3,-2,paid,\n2,a,4,1,0,failed,\n"
        "2,b,4,1,0,,\n3,b,4,1,0,paid,x\n4,b,4,-1,0,paid,\n",
    )
    names = {"order": "Nr", "item": "Ware", "price": "Preis", "quantity": "Menge"}
    names |= {"discount": "Rabatt", "status": "Lage", "cancelled": "Storno"}
    report = nextclick.inspect(log, **names)
    assert (report.counts.purchases, report.counts.revenue) == (1, 10)
    assert report.reading.other_events == 4
    assert report.roles_not_found == ["visitor", "time", "event", "value"]


def test_an_order_id_wins_over_a_transaction_id():
    log = {"Transaction ID": [1, 2], "Order ID": [9, 9], "SKU": ["", ""], "Listing ID": [70, 80]}
    assert read_clicks(pl.DataFrame(log)).reading.columns == {
        "item": "Listing ID",
        "order": "Order ID",
    }


def test_files_that_disagree_on_the_decimal_mark_are_refused(tmp_path):
    for name, price in (("1.csv", "2.50"), ("2.csv", "1.299"), ("3.csv", "2,50")):
        written(tmp_path, f"order_id;sku;price\n{name};a;{price}\n", name)
    with pytest.raises(InputError, match="both decimal points and decimal commas"):
        read_clicks(tmp_path)


def test_a_file_that_ends_in_mid_row_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 3: the row is cut short"):
        read_clicks(written(tmp_path, "session_id,item_id,note\n1,hat,x\n1,ca"))
    assert len(read_clicks(written(tmp_path, "session_id,item_id,note\n1,hat,x\n1,cap,"))) == 2


@pytest.mark.parametrize("word", ["thumbs_down", "Song Skipped", "downvote", "remove_from_cart"])
def test_words_of_dislike_are_left_out(word):
    log = pl.DataFrame({"session_id": [1, 1], "item_id": ["a", "b"], "event": ["view", word]})
    assert read_clicks(log).to_frame()["item_id"].to_list() == ["a"]
    assert meaning_of(word) == "ignore"
