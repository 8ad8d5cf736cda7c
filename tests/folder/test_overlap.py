"""Refits from an analytics tool's export, which has its own ids for the visits that were logged."""

import random

import polars as pl
import pytest
from folders import click, erase, refit, write
from samples import START, L, shop_frame

import nextclick
from nextclick import InputError, Refit
from nextclick.data.ids import id_key
from nextclick.storage.records import RobotVerdict, SignIn


def visits(count=100, seconds=16):
    """Four views each, of 60 items of unequal popularity: (visitor, item, second)."""
    draws = random.Random(1)
    items = [f"i{n}" for n in range(60)]
    weights = [1 / (n + 1) for n in range(60)]
    return [
        (visitor, item, 1000 + visitor * seconds + 5 * step)
        for visitor in range(count)
        for step, item in enumerate(draws.choices(items, weights, k=4))
    ]


def log_pages(folder, rows, signed_in=15):
    def who(n):
        return f"customer{n}" if n < signed_in else f"page:v{n}"

    write(folder, *(click(f"page:s{n}", item, at, visitor_id=who(n)) for n, item, at in rows))


def export(rows, signed_in=15, shift=0):
    def who(n):
        return f"customer{n}" if n < signed_in else f"ga{n}"

    theirs = [(f"visit{n}", item, at + shift, "view", who(n)) for n, item, at in rows]
    return pl.concat([L, shop_frame(theirs)], how="diagonal")


def held_by(folder, visitor):
    return len(nextclick.load(folder)._writer.searcher.records_of(id_key(visitor), True))


@pytest.mark.parametrize("seconds", [0.01, 16, 900])
@pytest.mark.parametrize("signed_in", [0, 15])
def test_guests_count_once_and_keep_their_ids(folder, seconds, signed_in):
    rows = [(n, item, round(at)) for n, item, at in visits(seconds=seconds)]
    log_pages(folder, rows, signed_in)
    assert refit(folder, export(rows, signed_in, shift=1)) == Refit(400, 0, 0, 0)
    model = nextclick.load(folder)
    assert (model.stats.clicks, model.stats.sessions) == (len(L) + 400, 3 + 100)
    assert model.session("page:s50") == [item for n, item, _ in rows if n == 50]
    assert held_by(folder, "page:v50") == 4


def test_the_files_visitor_has_the_session_in_their_history_and_erases_it(folder, tmp_path):
    log_pages(folder, rows := visits())
    nextclick.fit(export(rows), "history").save(folder)
    own = {item for n, item, _ in rows if n == 50}
    model = nextclick.load(folder)
    model.retrain()
    for visitor in ("ga50", "page:v50"):
        assert set(model.recommend([], visitor_id=visitor, fill=False).items) == own
    erase(folder, "ga50", by_visitor=True)
    assert nextclick.load(folder).stats.clicks == len(L) + 396
    assert b"page:v50" not in (folder / "clicks.sqlite").read_bytes()


@pytest.mark.parametrize(("hours", "zone"), [(2, r"UTC\+02:00"), (-5.5, "UTC-05:30")])
def test_another_time_zone_is_named(folder, hours, zone):
    log_pages(folder, rows := visits(seconds=300))
    with pytest.raises(InputError, match=zone):
        refit(folder, export(rows, shift=round(hours * 3600)))


def test_a_few_shared_ids_do_not_hide_that_the_rest_is_other_traffic(folder):
    log_pages(folder, rows := visits())
    others = [(n, item if n < 15 else f"other {item}", at) for n, item, at in rows]
    with pytest.raises(InputError, match="other ids"):
        refit(folder, export(others))


def test_an_export_of_orders_does_not_overlap_a_log_of_views(folder):
    log_pages(folder, visits())
    orders = shop_frame([(f"o{n}", "a", 100 * n, "purchase", None) for n in range(40)])
    assert refit(folder, orders) == Refit(0, 400, 0, 0)


def test_replace_takes_an_export_that_ended_a_while_ago(folder):
    log_pages(folder, rows := visits())
    assert refit(folder, export(rows[:250]), replace=True) == Refit(250, 150, 0, 0)
    write(folder, click("late", "z", 1001))
    for _ in range(2):
        assert nextclick.load(folder).stats.clicks == len(L) + 401
        refit(folder, export(rows[:250]))


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("erases_first", [False, True])
def test_an_erased_guest_does_not_return_under_the_files_ids(folder, erases_first, replace):
    log_pages(folder, rows := visits())
    theirs = export([*rows, (50, "unlogged", 1000 + 50 * 16 + 1)])
    if not erases_first:
        refit(folder, theirs, replace=replace)
        assert held_by(folder, "page:v50") == 5
    erase(folder, "page:v50", by_visitor=True)
    for _ in range(2):
        assert nextclick.load(folder).session("page:s50") == []
        refit(folder, theirs, replace=replace)
        model = nextclick.load(folder)
        assert (model.stats.clicks, "unlogged" in model) == (len(L) + 396, False)


def test_rows_with_only_a_date_pair_by_id_alone(folder):
    write(folder, click("v", "a", 100), click("w", "b", 100))
    dated = pl.DataFrame({"session_id": ["v", "x"], "item_id": ["a", "b"], "time": "2023-11-14"})
    assert refit(folder, dated) == Refit(1, 1, 0, 0)
    assert nextclick.load(folder).stats.clicks == 3


def test_an_order_export_pairs_by_its_numbers(folder):
    line = {"type": 2, "order_id": "#1001", "value": 50.0}
    write(
        folder, click("page", "a", 100, report=1, **line), click("shop", "a", 900, report=2, **line)
    )
    assert nextclick.load(folder).stats.clicks == len(L) + 1
    orders = pl.DataFrame(
        {"order_id": [1001, 1001, 1002], "item_id": list("aab"), "time": START + 7200}
    )
    assert nextclick.fit(orders, "cknn", orders=True).save(folder) == Refit(1, 0, 0, 0)
    write(folder, click("device", "b", 9000, type=2, order_id=1002, report=3))
    assert nextclick.load(folder).stats.clicks == 2


def test_an_erasure_reaches_the_guests_who_signed_in_but_no_other_customer(folder):
    def signed_in(session, customer, guest):
        return SignIn(id_key(session), id_key(customer), START * 10**6, id_key(guest))

    write(
        folder,
        *(click(f"shared{n}", f"x{n}", 100, visitor_id="page:shared") for n in range(3)),
        *(click(f"own{n}", f"y{n}", 100, visitor_id="page:own") for n in range(2)),
        signed_in("shared1", "ann", "page:shared"),
        signed_in("shared2", "bob", "page:shared"),
        signed_in("own1", "ann", "page:own"),
    )
    erase(folder, "ann", by_visitor=True)
    for _ in range(2):
        model = nextclick.load(folder)
        assert [item for item in ("x0", "x1", "x2", "y0", "y1") if item in model] == ["x2"]
        refit(folder)
    assert b"page:own" not in (folder / "clicks.sqlite").read_bytes()


def test_an_erased_guest_whose_events_were_replaced_does_not_return(folder):
    log_pages(folder, rows := visits())
    assert refit(folder, export([row for row in rows if row[0] != 50]), replace=True).replaced == 4
    erase(folder, "page:v50", by_visitor=True)
    assert refit(folder, export(rows)).erased == 4
    assert held_by(folder, "ga50") == 0


def test_an_erased_robot_does_not_return(folder):
    log_pages(folder, rows := visits())
    write(folder, RobotVerdict(id_key("page:v50"), START * 10**6, True, "a monitor", 1))
    erase(folder, "page:v50", by_visitor=True)
    assert refit(folder, export(rows)).erased == 4


@pytest.mark.parametrize("option", ["force", "replace"])
def test_erasures_find_their_own_rows_in_a_file_of_another_time_zone(folder, option):
    log_pages(folder, rows := visits(seconds=300))
    start = 1000 + 5 * 300
    write(folder, click("earlier", "kept", start - 3600, visitor_id="customer5"))
    erase(folder, "page:s5")
    erase(folder, "page:v50", by_visitor=True)
    earlier = shop_frame([("other visit", "kept", start, "view", "customer5")])
    theirs = pl.concat([export(rows, shift=3600), earlier], how="diagonal")
    assert refit(folder, theirs, **{option: True}).erased == 8
    model = nextclick.load(folder)
    assert [model.session(name) for name in ("other visit", "visit5", "visit50")] == [
        ["kept"],
        [],
        [],
    ]


def test_a_table_must_be_read_with_the_columns_that_the_folder_remembers(folder):
    items = pl.DataFrame({"id": L["item_id"].unique(), "Cost GBP": 3})
    nextclick.fit(L, "cknn", items=items, columns={"price": "Cost GBP"}).save(folder)
    with pytest.raises(InputError, match="the price from the column 'Cost GBP'"):
        refit(folder, items=items)
    columns = nextclick.load(folder).item_columns
    nextclick.fit(L, "cknn", items=items, columns=columns).save(folder)
    assert nextclick.load(folder).item(items["id"][0]) == {"price": 3}
    refit(folder, items=items.rename({"Cost GBP": "price"}))
