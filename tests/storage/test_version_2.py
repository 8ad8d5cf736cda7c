"""Folders, a backup and a Redis stream in format version 2, with what their release gave.

`killed` and `replica` were served with a running experiment, and refitted to `clicks.csv`. Each
had events, sign-ins, item changes and erasures both before and after its last snapshot, and was
killed. `killed.backup` is a backup of `killed`. Only public interfaces are used here, so that
these tests hold however the code is arranged.
"""

import base64
import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
from machine import run

import nextclick

STORED = Path(__file__).parent / "version_2"
EXPECTED = json.loads((STORED / "expected.json").read_text())
CLICKS = STORED / "clicks.csv"  # it has rows of the erased sessions and visitors
# The rest of a placement's results is worked out from these, and may be worded or judged anew.
RESULTS = "experiment", "started", "ended", "metric", "experiments", "days"
RATES = "conversion", "revenue_per_visitor", "click_through"


def copy_of(name, tmp_path):
    return Path(shutil.copytree(STORED / name, tmp_path / name))


def fill(store):
    for command in json.loads((STORED / "redis.json").read_text()):
        if isinstance(command[-1], dict):  # the shared results, which are not text
            command[-1] = base64.b64decode(command[-1]["base64"])
        store.client.execute_command(*command)


@pytest.fixture(params=["killed", "replica"])
def served(request, tmp_path):
    """A copy of a served folder, and the address of its Redis if it has one."""
    folder = copy_of(request.param, tmp_path)
    if request.param == "killed":
        return folder, None
    store = request.getfixturevalue("store")
    fill(store)
    return folder, store.url


def store_flags(address):
    return ["--store", address] if address else []


def succeed(*arguments):
    finished = run(*arguments)
    assert finished.returncode == 0, finished.stderr


def get(server, path):
    return server.http.get(path).raise_for_status().json()


def check_holds(found, stored):
    """The stored keys have their stored values, at any depth. Keys may have been added."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            check_holds(found[key], value)
    elif isinstance(stored, list):
        for found_entry, stored_entry in zip(found, stored, strict=True):
            check_holds(found_entry, stored_entry)
    elif isinstance(stored, float):
        assert found == pytest.approx(stored)
    else:
        assert found == stored


def check_model(model, name):
    expected = EXPECTED[name]
    check_holds(asdict(model.stats), expected["stats"])
    for session, items in expected["sessions"].items():
        assert model.session(session) == items
    for session in expected["erased_sessions"]:
        assert model.session(session) == []
    for item, attributes in expected["items"].items():
        assert model.item(item) == attributes
    for item in expected["removed_items"]:
        assert model.item(item) == {}
    for given in expected["lists"]:
        found = model.recommend(given["session"], 10)
        stored = len(given["items"])
        assert found.items[:stored] == given["items"]
        assert found.scores[:stored] == pytest.approx(given["scores"], rel=1e-4)
        # Its lists ended before the items that nobody had opened.
        assert all(model.item(item) and item not in model for item in found.items[stored:])


def check_results(found, stored):
    check_holds(found, {key: stored[key] for key in RESULTS})
    for arm, figures in stored["arms"].items():
        counts = {key: figures[key] for key in figures.keys() - {*RATES, "lift"}}
        rates = {key: {"value": figures[key]["value"]} for key in RATES}
        check_holds(found["arms"][arm], counts | rates)


def check_service(server, name):
    expected = EXPECTED[name]
    for visitor, held in expected["visitors"].items():
        check_holds(get(server, f"/v1/visitors/{visitor}"), held)
    for visitor in expected["erased_visitors"]:
        check_holds(get(server, f"/v1/visitors/{visitor}"), {"clicks": []})
    for item, attributes in expected["items"].items():
        check_holds(get(server, f"/v1/items/{item}")["attributes"], attributes)
    for placement, definition in expected["placements"].items():
        check_holds(get(server, f"/v1/placements/{placement}"), definition)
    check_results(get(server, "/v1/placements/product/results"), expected["results"])


def check_blend(model):
    expected = EXPECTED["blend"]
    check_holds(asdict(model.stats), expected["stats"])
    for session, items in expected["sessions"].items():
        assert model.session(int(session)) == items
    for item, attributes in expected["items"].items():
        assert model.item(int(item)) == attributes
    for task, lists in expected["lists"].items():
        shared = 0
        for given in lists:
            found = model.recommend(n=10, **given["request"])
            shared += len(set(found.items) & set(given["items"]))
        # The blend's lists may change a little. Without its stored rankers, they change by more.
        assert shared / (10 * len(lists)) >= 0.8, task


def test_a_blend_opens_whole_and_keeps_its_rankers_when_saved_again(tmp_path):
    model = nextclick.load(copy_of("blend", tmp_path))
    check_blend(model)
    model.save(tmp_path / "again")
    check_blend(nextclick.load(tmp_path / "again"))


def test_a_served_folder_opens_whole_and_keeps_its_lists_when_saved_again(served, tmp_path):
    folder, address = served
    model = nextclick.load(folder, store=address)
    check_model(model, folder.name)
    model.save(tmp_path / "again")
    check_model(nextclick.load(tmp_path / "again"), folder.name)


def test_a_refit_keeps_the_events_changes_and_erasures(served):
    folder, address = served
    refit = nextclick.fit(CLICKS, "cknn").save(folder, store=address)
    assert refit.held == 2
    check_model(nextclick.load(folder, store=address), folder.name)


def test_the_previous_base_can_be_rolled_back_to(served):
    folder, address = served
    succeed("rollback", folder, *store_flags(address))
    # All that it lacks of the later base is in the log.
    check_model(nextclick.load(folder, store=address), folder.name)


@pytest.mark.slow
def test_a_service_goes_on_from_it(served, serve):
    folder, address = served
    server = serve(folder, *store_flags(address))
    check_service(server, folder.name)
    retries = ("saved-0", "a", None, "first"), ("unsaved-0", "a", None, "first")
    assert server.send(*retries).json()["duplicates"] == 2

    server.send(("more", "a")).raise_for_status()
    server.http.put("/v1/items/z", json={"title": "New"}).raise_for_status()
    assert server.stop() == 0
    server.start()
    check_service(server, folder.name)
    model = nextclick.load(folder, store=address)
    assert model.stats.clicks == EXPECTED[folder.name]["stats"]["clicks"] + 1
    assert model.session("more") == ["a"]
    assert model.item("z")["title"] == "New"


@pytest.mark.slow
def test_the_experiment_goes_on(served, serve):
    folder, address = served
    server = serve(folder, *store_flags(address))
    who = {"session_id": "more", "visitor_id": "newcomer"}
    arm = server.recommend(placement="product", click="a", **who)["arm"]
    order = who | {"item_id": "b", "event": "purchase", "value": 5}
    server.http.post("/v1/clicks", json={"clicks": [order]}).raise_for_status()
    assert server.stop() == 0
    server.start()
    # Not the totals: a new day drops the stored ones once they are 1,000 days old.
    days = get(server, "/v1/visitors/newcomer")["placements"]["product"]
    assert {(day["experiment"], day["arm"]) for day in days} == {(1, arm)}
    assert sum(day["revenue"] for day in days) == 5


@pytest.mark.slow
def test_a_replica_without_results_of_its_own_takes_the_shared_ones(tmp_path, serve, store):
    folder = copy_of("replica", tmp_path)
    (folder / "results.bin").unlink()
    fill(store)
    check_service(serve(folder, "--store", store.url), "replica")


@pytest.mark.slow
def test_a_backup_restores_whole_with_its_previous_base_and_erasures(tmp_path, serve):
    folder = tmp_path / "restored"
    succeed("restore", STORED / "killed.backup", folder)
    check_model(nextclick.load(folder), "killed")
    succeed("rollback", folder)
    check_model(nextclick.load(folder), "killed")
    nextclick.fit(CLICKS, "cknn").save(folder)
    check_model(nextclick.load(folder), "killed")
    check_service(serve(folder), "killed")
