"""Group commits on a real log, which another process also writes to."""

import asyncio

import pytest
from folders import erase
from machine import run_on_a_loop

from nextclick.data.events import Event
from nextclick.data.ids import id_key
from nextclick.data.timestamps import wall_clock
from nextclick.folder.opening import open_state
from nextclick.serving.follower import IGNORED, NEW, REPEATED, Follower
from nextclick.storage.records import Erasure, Impression
from nextclick.storage.sqlite import SqliteLog


def follow(folder, steps):
    async def run():
        log = SqliteLog(folder, write=True)
        follower = Follower(folder, log, open_state(folder, log))
        try:
            await steps(follower)
        finally:
            await follower.close()

    run_on_a_loop(run())


def logged(folder):
    with SqliteLog(folder) as log:
        records = [record for page in log.pages() for record in page.records]
    return [record for record in records if isinstance(record, Event | Impression)]


def test_each_request_of_a_commit_gets_its_own_outcomes(quick_folder):
    before = wall_clock()
    erase(quick_folder, "gone")
    many = [Event("many", "a", wall_clock(), str(number % 100)) for number in range(150)]
    erased, kept = Event("gone", "a", before), Event("kept", "a", wall_clock())

    async def steps(follower):
        requests = [erased, kept], [], many, [Erasure(id_key("many"), wall_clock())], [erased]
        outcomes = await asyncio.gather(*map(follower.append, requests))
        assert outcomes == [[IGNORED, NEW], [], [NEW] * 100 + [REPEATED] * 50, [100], [IGNORED]]

    follow(quick_folder, steps)
    assert logged(quick_folder) == [kept]


def test_a_request_that_is_a_few_steps_behind_shares_the_commit(quick_folder, monkeypatch):
    monkeypatch.setattr("nextclick.serving.follower._JOIN_SECONDS", 3600)

    async def steps(follower):
        first = follower.append([Event("first", "a", wall_clock())])
        for _ in range(3):
            await asyncio.sleep(0)
        await asyncio.gather(first, follower.append([Event("second", "a", wall_clock())]))
        assert [len(records) for _, records in follower.state.recent.batches] == [2]

    follow(quick_folder, steps)


@pytest.mark.parametrize("by_visitor", [False, True])
def test_what_an_erasure_overtook_is_gone_before_the_reply(quick_folder, by_visitor):
    async def steps(follower):
        click = Event("clicked", "a", wall_clock(), visitor_id="v")
        shown = Impression("list", id_key("listed"), id_key("v"), wall_clock())
        kept = Event("kept", "a", wall_clock())
        for name in ["v"] if by_visitor else ["clicked", "listed"]:
            erase(quick_folder, name, by_visitor)
        follower.append_later(shown)
        await follower.append([click, kept])
        assert logged(quick_folder) == [kept]
        index = follower.state.writer.index
        assert index.knows(kept.session) and not index.knows(click.session)

    follow(quick_folder, steps)
