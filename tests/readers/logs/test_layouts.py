"""Made-up rows in the layouts that publishers use."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import START, frame

import nextclick

GA4 = """event_date,event_timestamp,event_name,user_pseudo_id,ga_session_id,item_id,item_name
20231114,1700000000000000,session_start,5.1,77,,
20231114,1700000000000000,view_item,5.1,77,11,Hat
20231114,1700000030000000,view_item,5.1,77,12,Cap
20231114,1700000040000000,view_item,6.2,77,11,Hat
"""
# In each, one visitor opens 11, then 12 half a minute later.
LAYOUTS = {
    "Yoochoose": "5,2023-11-14T22:13:20.000Z,11,0\n5,2023-11-14T22:13:50.000Z,12,S\n",
    "Diginetica": "session_id;user_id;item_id;timeframe;eventdate\n"
    "5;NA;12;80030000;2023-11-14\n5;NA;11;80000000;2023-11-14",
    "RetailRocket": "timestamp,visitorid,event,itemid,transactionid\n"
    "1700000000000,5,view,11,\n1700000030000,5,view,12,",
    "OTTO": '{"session":5,"events":[{"aid":11,"ts":1700000000000,"type":"clicks"},'
    '{"aid":12,"ts":1700000030000,"type":"carts"}]}',
    "Globo": "user_id,session_id,session_start,click_article_id,click_timestamp\n"
    "0,5,1,11,1700000000000\n0,5,1,12,1700000030000",
    "MovieLens csv": "userId,movieId,rating,timestamp\n5,11,2.5,1700000000\n5,12,3.0,1700000030",
    "MovieLens dat": "5::11::2::1700000000\n5::12::3::1700000030",
    "MovieLens data": "5\t11\t2\t1700000000\n5\t12\t3\t1700000030",
    "RecBole": "user_id:token\titem_id:token\ttimestamp:float\n"
    "5\t11\t1700000000\n5\t12\t1700000030",
    "session-rec": "SessionId\tItemId\tTime\n5\t11\t1700000000.0\n5\t12\t1700000030.0",
    "GA4": GA4,
}


def sessions_in(tmp_path, content, **options):
    (tmp_path / "log").write_text(content)
    table = nextclick.read_clicks(tmp_path / "log", **options).to_frame()
    if "time" in table.columns:
        table = table.sort("time", maintain_order=True).with_columns(pl.col("time").dt.epoch("s"))
    return table.cast({"item_id": str}).group_by("session_id", maintain_order=True).all()


@pytest.mark.parametrize("name", LAYOUTS)
def test_publishers_layouts(tmp_path, name):
    assert sessions_in(tmp_path, LAYOUTS[name]).row(0)[1:3] == (["11", "12"], [START, START + 30])


@pytest.mark.parametrize(
    "content", ["a b c\nd\n\ne a\n", "a,b,c\nd\ne,a", "#1# 1: 2 3: 4 5: 6\n#2# 1: 2\n#3# 3: 4 7: 8"]
)
def test_playlists(tmp_path, content):
    assert sessions_in(tmp_path, content)["item_id"].list.len().to_list() == [3, 1, 2]


def test_event_types_can_be_filtered(tmp_path):
    assert sessions_in(tmp_path, LAYOUTS["OTTO"], events=["Carts"])["item_id"].to_list() == [["12"]]
    with pytest.raises(nextclick.InputError, match="choose from 'carts', 'clicks'"):
        sessions_in(tmp_path, LAYOUTS["OTTO"], events="views")


@given(st.lists(st.tuples(st.sampled_from("uvw"), st.integers(0, 9000)), min_size=1, max_size=30))
def test_visitors_are_cut_at_thirty_idle_minutes(visits):
    table = frame([(visitor, "a", second) for visitor, second in visits]).rename(
        {"session_id": "user"}
    )
    starts = {(v, t) for v, t in visits if not any(w == v and 0 < t - s <= 1800 for w, s in visits)}
    assert len(nextclick.read_clicks(table).session_ids) == len(starts)
    for uncut in (
        nextclick.read_clicks(table, idle_minutes=0),
        nextclick.read_clicks(table.with_columns(rating=5)),
    ):
        assert len(uncut.session_ids) == table["user"].n_unique()


def test_item_tables(tmp_path):
    (tmp_path / "items.csv").write_text(
        "Our range\nProduct ID;Name;Available;price\n007; Hat ;no;12,50\n8;Cap;;\n"
    )
    assert nextclick.read_items(tmp_path / "items.csv").rows() == [
        ("007", "Hat", False, 12.5),
        ("8", "Cap", True, None),
    ]
    with pytest.raises(nextclick.InputError, match="differing rows for the item '1'"):
        nextclick.read_items(pl.DataFrame({"id": [1, 1], "colour": ["red", "blue"]}))


def test_inspect_counts_and_warns(shop):
    small = nextclick.inspect(
        frame([("s", item, 0) for item in "aabac"] + [("t", "a", 1)])
    ).statistics
    assert (small.clicks, small.sessions, small.items, small.repeat_rate, small.reload_rate) == (
        6,
        2,
        3,
        0.5,
        0.25,
    )
    clean = shop.clicks.to_frame()
    assert nextclick.inspect(clean).warnings == []
    stray = clean.tail(3).with_columns(pl.col("time").dt.offset_by("3mo"))
    assert "3 stray click(s)" in str(nextclick.inspect(pl.concat([clean, stray])))
