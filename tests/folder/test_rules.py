"""The rules of a served folder, on a log that is written directly."""

import os
import sqlite3
import zipfile
from contextlib import closing

import polars as pl
import pytest
from folders import click, command, erase, refit, write
from hypothesis import given
from hypothesis import strategies as st
from samples import START, L, frame, log

import nextclick
from nextclick import InputError, Refit
from nextclick.data.events import Events
from nextclick.data.ids import id_key
from nextclick.data.timestamps import wall_clock
from nextclick.folder.compacting import compacted
from nextclick.folder.pairing import UNPAIRED, by_ids, pair
from nextclick.index.retention import Retention
from nextclick.storage import spill
from nextclick.storage.records import Erasure, ItemChange


def most_pairs(ours, theirs):
    """By trying every way."""
    if not ours:
        return 0
    fitting = [
        n for n, o in enumerate(theirs) if o[:2] == ours[0][:2] and abs(o[2] - ours[0][2]) <= 60
    ]
    taking = (1 + most_pairs(ours[1:], theirs[:n] + theirs[n + 1 :]) for n in fitting)
    return max([most_pairs(ours[1:], theirs), *taking])


rows = st.lists(
    st.tuples(
        st.sampled_from("st"), st.sampled_from("ab"), st.integers(0, 6).map(lambda n: 30 * n)
    ),
    max_size=6,
)


@given(rows, rows)
def test_matching_pairs_as_many_as_can_be(ours, theirs):
    sides = [Events.of([click(*row) for row in side]) for side in (ours, theirs)]
    found = pair(*sides, by_ids(*sides))
    taken = found[found != UNPAIRED].tolist()
    assert len(taken) == len(set(taken)) == most_pairs(ours, theirs)


def test_the_sites_own_log_of_served_clicks_counts_once(folder, tmp_path, capsys):
    served = [(f"v{n // 4}", "abcd"[n % 4], 100 + n) for n in range(100)]
    write(
        folder, *(click(s, item, second + 0.7) for s, item, second in served), click("w", "a", 900)
    )
    pl.concat([L, frame(served)]).write_csv(path := tmp_path / "site.csv")
    assert command("fit", path, "-o", folder, "--model", "cknn") == 0
    assert "already held 100 logged clicks, and 1 were added" in capsys.readouterr().out
    assert nextclick.load(folder).stats.clicks == len(L) + 101


def test_a_click_that_is_logged_after_the_refit_counts_once_too(folder):
    refit(folder, pl.concat([L, frame([("v", "a", 100)])]))
    write(folder, click("v", "a", 130), click("v", "a", 131), click("v", "a", 100, type=1))
    assert nextclick.load(folder).stats.clicks == len(L) + 3


def test_an_untimed_file_holds_a_logged_click_whenever_it_was(folder):
    write(folder, click("s1", "a", 500), click("s1", "z", 501))
    assert refit(folder, L.drop("time")) == Refit(1, 1, 0, 0)
    assert nextclick.load(folder).stats.clicks == len(L) + 1


def test_a_file_that_overlaps_the_log_with_other_traffic_is_refused(folder):
    write(folder, *(click(f"ours{n}", "a", 100 + n) for n in range(20)))
    theirs = pl.concat([L, frame([(f"theirs{n}", "b", 100 + n) for n in range(20)])])
    with pytest.raises(InputError, match=r"other ids.*--replace.*--force"):
        refit(folder, theirs)
    assert refit(folder, theirs, force=True) == Refit(0, 20, 0, 0)
    assert refit(folder, theirs, replace=True) == Refit(0, 0, 20, 0)


def test_visitors_match_where_sessions_do_not(folder):
    write(folder, click("cookie", "a", 100, visitor_id="ann", value=5.0, type=2))
    bought = frame([("ann", "a", 110), ("ann", "b", 120)]).rename({"session_id": "visitor_id"})
    assert refit(folder, bought.with_columns(event=pl.lit("purchase"))).held == 1
    model = nextclick.load(folder)
    assert model.session("cookie") == ["a", "b"]
    assert model._writer.searcher.records_of(id_key("ann"), True)["value"].sum() == 5


def test_replace_removes_bots_until_a_rollback(folder, tmp_path):
    bots = (click(f"bot{n}", item, 50) for n in range(5) for item in ("a", "junk"))
    write(folder, *bots, click("real", "b", 90), click("later", "c", 500))
    clean = pl.concat([L, frame([("real", "b", 91)])])
    assert refit(folder, clean, replace=True) == Refit(1, 1, 10, 0)
    assert "junk" not in nextclick.load(folder)
    assert command("export", folder, "--clicks", "-o", tmp_path / "clicks.csv") == 0
    assert pl.read_csv(tmp_path / "clicks.csv")["session_id"].to_list() == ["real", "later"]
    assert command("rollback", folder) == 0
    assert "junk" in nextclick.load(folder)
    assert command("rollback", folder) == 0
    refit(folder, clean)
    assert "junk" not in nextclick.load(folder)


def test_a_far_smaller_base_needs_force_and_can_be_rolled_back(folder):
    with pytest.raises(InputError, match="--force"):
        refit(folder, log("x"))
    assert command("rollback", folder) == 2
    refit(folder, log("x"), force=True)
    write(folder, click("v", "y", 100))
    assert command("rollback", folder) == 0
    assert nextclick.load(folder).stats.clicks == len(L) + 1


def test_the_later_statement_about_an_item_wins(folder, tmp_path):
    table = pl.DataFrame({"item_id": list("abcde"), "price": 20, "available": True})
    table.write_csv(old := tmp_path / "items.csv")
    os.utime(old, (START, START))
    write(folder, ItemChange("a", {"price": 5, "available": False, "tag": "x"}, wall_clock()))
    refit(folder, items=old)
    assert nextclick.load(folder).item("a") == {"price": 5, "available": False, "tag": "x"}
    for items in (table, None):
        refit(folder, items=items)
        assert nextclick.load(folder).item("a") == {"price": 20, "available": True, "tag": "x"}


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize("ids", [["-Xy9", "'=1", " 12.0", "007"], [7, -8, 9, 2**62]])
def test_an_export_reads_back_as_it_was_logged(folder, tmp_path, suffix, ids):
    kinds = [{}, {"type": 1, "visitor_id": ids[0]}, {"type": 2, "value": 9.5}, {}]
    write(folder, *(click(i, i, 100.25, **more) for i, more in zip(ids, kinds, strict=True)))
    path = tmp_path / f"clicks.{suffix}"
    assert command("export", folder, "--clicks", "-o", path) == 0
    read = nextclick.read_clicks(path).to_frame()
    assert read["session_id"].to_list() == read["item_id"].to_list() == ids
    assert read["visitor_id"].to_list() == [None, ids[0], None, None]
    assert read["event"].to_list() == ["view", "cart", "purchase", "view"]
    assert read["value"].to_list() == [None, None, 9.5, None]
    erase(folder, ids[0])
    assert refit(folder, path) == Refit(3, 0, 0, 1)


def test_an_erasure_removes_only_what_came_before_it(folder):
    erase(folder, "s1")
    write(folder, click("s1", "x", 100), click("s1", "y", 101))
    for clicks in (pl.concat([L, frame([("s1", "x", 100), ("s1", "y", 101)])]), L.drop("time")):
        refit(folder, clicks)
        assert nextclick.load(folder).session("s1") == ["x", "y"]
        assert "c" not in nextclick.load(folder / "previous")


def test_what_a_loaded_model_forgets_is_erased_when_it_is_saved_back(folder):
    write(folder, click("u", "x", 100), click("v", "y", 100))
    model = nextclick.load(folder)
    model.forget("u")
    model.save(folder)
    write(folder, click("u", "z", 200))
    model.save(folder)
    model = nextclick.load(folder)
    assert (model.session("u"), model.session("v")) == (["z"], ["y"])


def test_a_row_over_a_day_after_an_erasure_is_new(folder):
    write(folder, Erasure(id_key("u"), START * 10**6))
    refit(folder, pl.concat([L, frame([("u", "x", 86_000), ("u", "y", 87_000)])]))
    assert nextclick.load(folder).session("u") == ["y"]


def test_an_erased_session_does_not_return_under_another_id(folder):
    visits = frame([("alice", "x", 0), ("alice", "y", 300), ("bob", "a", 1), ("alice", "b", 9000)])
    visits = visits.rename({"session_id": "visitor_id"})
    refit(folder, visits)
    erase(folder, f"alice@{START * 10**6}")
    refit(folder, visits[1:])
    model = nextclick.load(folder)
    assert ("y" in model, "b" in model) == (False, True)


def test_erasing_a_visitor_erases_each_of_their_sessions(folder):
    write(folder, click("s1", "x", 100, visitor_id="ann"), click(None, "y", 101, visitor_id="ann"))
    write(folder, Erasure(id_key("ann"), wall_clock(), by_visitor=True))
    refit(folder)
    assert nextclick.load(folder).stats.clicks == len(L) - 3
    assert b"ann" not in (folder / "clicks.sqlite").read_bytes()


def test_a_damaged_model_is_fitted_again_and_a_damaged_log_is_named(folder):
    write(folder, *(click(n, "a", 100) for n in range(300)))
    next(folder.glob("*.visits.npy")).write_bytes(b"")
    assert refit(folder).added == 300
    with (folder / "clicks.sqlite").open("r+b") as file:
        file.seek(1024)
        file.write(b"\xff" * 20_000)
    with pytest.raises(InputError, match=r"clicks\.sqlite is damaged.*restore"):
        nextclick.load(folder)


def test_a_restore_keeps_later_erasures_and_refuses_a_damaged_backup(folder, tmp_path, capsys):
    write(folder, click("private", "x", 100), click("v", "y", 100))
    file = tmp_path / "backup"
    assert command("backup", folder, file) == 0
    erase(folder, "private")
    erase(folder, "s3")
    write(folder, click("after", "z", 200))
    whole = file.read_bytes()
    for damaged in (whole[:-100], whole[:300] + b"?" + whole[301:], b""):
        (tmp_path / "damaged").write_bytes(damaged)
        assert command("restore", tmp_path / "damaged", folder) == 2
    assert "not a whole backup" in capsys.readouterr().err
    assert "z" in nextclick.load(folder)
    assert command("restore", file, folder) == 0
    assert [item in nextclick.load(folder) for item in "xyze"] == [False, True, False, False]
    assert not any(b"private" in path.read_bytes() for path in folder.iterdir())
    assert command("restore", file, tmp_path / "new") == 0
    assert nextclick.load(tmp_path / "new").stats.clicks == len(L) + 2
    assert "clicks.sqlite" in zipfile.ZipFile(file).namelist()


def test_a_rebuild_through_files_equals_one_in_memory(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "_LEAST_BYTES", 4096)
    monkeypatch.setattr(spill, "_RELEASE_SECONDS", 1e-4)
    plain, spilled = (nextclick.fit(shop.clicks, "cknn") for _ in range(2))
    for model in (plain, spilled):
        model.forget(shop.clicks.session_ids.to_list()[-5])
    plain.retain(clicks=15_000)
    with compacted(spilled._writer, tmp_path, Retention(clicks=15_000)) as events:
        assert isinstance(events.times.base.base, memoryview)
    assert spilled._writer.to_events().to_frame().equals(plain._writer.to_events().to_frame())


def test_a_newer_log_asks_for_an_upgrade(folder):
    with closing(sqlite3.connect(folder / "clicks.sqlite")) as database:
        database.execute("PRAGMA user_version = 4")
    with pytest.raises(InputError, match="upgrade nextclick"):
        nextclick.load(folder)


@pytest.mark.parametrize("password", ["pass/word", "pass#word", "1/word", "pass?word"])
def test_no_password_is_printed(tmp_path, password, capsys):
    address = f"redis://:{password}@127.0.0.1:6379"
    assert command("serve", tmp_path, "--store", address) == 2
    error = capsys.readouterr().err
    assert "%2F" in error
    assert "pass" not in error.replace("password", "")


def test_a_kept_catalogue_that_lacks_the_files_items_is_refused_or_opened(folder):
    refit(folder, items=[{"id": item, "title": item.upper()} for item in "abc"])
    other_ids = log("x y", "x z", "x y")
    with pytest.raises(InputError, match=r"only 0% of this file.*'x', 'y', 'z'"):
        refit(folder, other_ids)
    nextclick.fit(other_ids, "cknn", open_catalogue=True).save(folder)
    model = nextclick.load(folder)
    assert (model.recommend(["x"]).items, model.item("a")) == (list("yzabc"), {"title": "A"})


def test_a_rollback_names_a_missing_folder(tmp_path, capsys):
    assert command("rollback", tmp_path / "typo") == 2
    assert "does not exist" in capsys.readouterr().err
