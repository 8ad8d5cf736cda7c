"""Folders, a log and a Redis stream that release 0.1.0 wrote, with the lists that it gave.

Each served one had clicks, item changes and erasures after its last snapshot, and was killed.
"""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from machine import run, wait_for

import nextclick

STORED = Path(__file__).parent / "version_1"
EXPECTED = json.loads((STORED / "expected.json").read_text())
BASE = pl.DataFrame(
    {
        "session_id": list("112233444"),
        "item_id": list("abacabcde"),
        "time": [1_700_000_000 + 60 * row for row in range(9)],
    }
)


def copy_of(name, tmp_path):
    return Path(shutil.copytree(STORED / name, tmp_path / name))


def check(model, name):
    expected = EXPECTED[name]
    assert model.stats.clicks == expected["clicks"]
    for item, attributes in expected["items"].items():
        assert model.item(item) == attributes
    for given in expected["lists"]:
        found = model.recommend(given["session"], 10)
        assert found.items == given["items"]
        assert found.scores == pytest.approx(given["scores"], rel=1e-4)


def fill(store):
    for command in json.loads((STORED / "redis.json").read_text()):
        store.client.execute_command(*command)


@pytest.mark.parametrize("name", ["blend", "capacity", "killed", "untimed"])
def test_a_folder_opens_whole_and_keeps_its_lists_when_saved_again(name, tmp_path):
    model = nextclick.load(copy_of(name, tmp_path))
    check(model, name)
    model.save(tmp_path / "again")
    check(nextclick.load(tmp_path / "again"), name)
    assert json.loads((tmp_path / "again" / "manifest.json").read_text())["version"] == 3


def test_a_refit_keeps_the_clicks_changes_and_erasures_and_can_be_rolled_back(tmp_path):
    folder = copy_of("killed", tmp_path)
    refit = nextclick.fit(BASE, "cknn").save(folder)
    assert refit == nextclick.Refit(held=0, added=6, replaced=0, erased=2)
    check(nextclick.load(folder), "killed")
    assert nextclick.load(folder / "previous").session(2) == []
    assert run("rollback", folder).returncode == 0
    check(nextclick.load(folder), "killed")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["killed", "replica"])
def test_a_service_goes_on_from_it(name, tmp_path, serve, store):
    folder, address = copy_of(name, tmp_path), store.url if name == "replica" else None
    fill(store)
    check(nextclick.load(folder, store=address), name)
    server = serve(folder, *(["--store", address] if address else []))
    assert server.send(("unsaved", "a", None, "1")).json()["duplicates"] == 1
    server.send(("more", "a"))
    assert server.http.delete("/v1/sessions/more").json()["clicks"] == 1
    assert server.stop() == 0
    check(nextclick.load(folder, store=address), name)
    nextclick.fit(BASE, "cknn").save(folder, store=address)
    check(nextclick.load(folder, store=address), name)


@pytest.mark.slow
def test_retention_spares_an_untimed_base_under_live_clicks(tmp_path, serve):
    server = serve(copy_of("untimed", tmp_path), "--retain-days", 10_000)
    server.send(("new", "a"))
    wait_for(lambda: server.metric("snapshots_total"))
    assert nextclick.load(server.folder).stats.clicks == EXPECTED["untimed"]["clicks"] + 1
