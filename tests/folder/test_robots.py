"""A robot stays aside, and can be restored, whatever happens to its folder."""

import polars as pl
import pytest

import nextclick
from nextclick.data.events import Event
from nextclick.data.ids import id_key
from nextclick.data.timestamps import wall_clock
from nextclick.data.units import HOUR, MINUTE
from nextclick.folder.bases import rollback
from nextclick.folder.opening import open_state
from nextclick.folder.stores import remove_sqlite
from nextclick.storage.records import Erasure, RobotVerdict
from nextclick.storage.sqlite import SqliteLog
from nextclick.storage.store import Store

START, ROBOT = wall_clock() - 5 * HOUR, id_key("page:robot")
PEOPLE = [Event("s", item, START + n, visitor_id="v") for n, item in enumerate("ab")]
SENT = [
    Event(f"page:{n}", item, START + HOUR + n * MINUTE, visitor_id="page:robot")
    for n in range(4)
    for item in "az"
]


def fit(events, folder):
    names = "session_id", "item_id", "time", "visitor_id"
    rows = pl.DataFrame({name: [getattr(event, name) for event in events] for name in names})
    nextclick.fit(rows.cast({"time": pl.Datetime("us", "UTC")}), "cknn").save(folder, force=True)


def verdict(is_robot):
    return RobotVerdict(ROBOT, wall_clock(), is_robot, "a monitor", 1)


def append(folder, records):
    with SqliteLog(folder, write=True) as log:
        log.append(records)


def snapshot(folder):
    with SqliteLog(folder, write=True) as log:
        open_state(folder, log, mend=True).save(folder)


def held(folder):
    with SqliteLog(folder) as log:
        return open_state(folder, log).writer.index.total("held_clicks")


def refit_with_its_rows(folder):
    fit(PEOPLE + SENT, folder)


def roll_back(folder):
    fit(PEOPLE, folder)
    rollback(folder, Store())


@pytest.fixture
def folder(tmp_path):
    fit(PEOPLE, tmp_path)
    append(tmp_path, [*SENT[:4], verdict(True), *SENT[4:]])
    return tmp_path


@pytest.mark.parametrize("step", [held, snapshot, refit_with_its_rows, roll_back])
def test_a_verdict_holds_and_so_does_a_restoration(folder, step):
    step(folder)
    assert held(folder) == len(PEOPLE)
    append(folder, [verdict(False)])
    assert held(folder) == len(PEOPLE + SENT)
    step(folder)
    assert held(folder) == len(PEOPLE + SENT)


def test_a_lost_verdict_is_logged_again(folder):
    snapshot(folder)
    remove_sqlite(folder)
    append(folder, SENT)
    snapshot(folder)
    assert held(folder) == len(PEOPLE)
    with SqliteLog(folder) as log:
        assert any(type(each) is RobotVerdict for page in log.pages() for each in page.records)


def test_an_erasure_reaches_what_a_robot_sent(folder):
    append(folder, [Erasure(ROBOT, wall_clock(), by_visitor=True), verdict(False)])
    assert held(folder) == len(PEOPLE)
    with SqliteLog(folder) as log:
        assert log.events_of({ROBOT}) == []
