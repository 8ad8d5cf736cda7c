"""What a rollback brings back of the catalogue."""

import polars as pl
from samples import L

import nextclick
from nextclick.cli import main
from nextclick.storage.sqlite import SqliteLog


def test_a_sync_holds_again_once_the_table_that_beat_it_is_rolled_back(tmp_path):
    def prices(price):
        return pl.DataFrame({"item_id": list("abcde"), "price": price})

    nextclick.fit(L, "cknn", items=prices(1)).save(tmp_path)
    SqliteLog(tmp_path, write=True).close()
    model = nextclick.load(tmp_path)
    model.set_items([{"id": "a", "price": 2}, {"id": "b", "price": 1}])
    model.save(tmp_path)
    nextclick.fit(L, "cknn", items=prices(3)).save(tmp_path)
    assert main(["rollback", str(tmp_path)]) == 0
    assert [nextclick.load(tmp_path).item(item)["price"] for item in "abc"] == [2, 1, 1]
