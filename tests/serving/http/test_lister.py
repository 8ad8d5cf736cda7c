"""Lists that are asked for at once."""

import asyncio

import pytest
from machine import run_on_a_loop

import nextclick
from nextclick.data.events import Event
from nextclick.data.ids import id_key
from nextclick.data.timestamps import wall_clock
from nextclick.errors import InputError
from nextclick.retrieval.options import ListOptions
from nextclick.runtime.searcher import Searcher, UserContext
from nextclick.serving.http.lister import Lister
from nextclick.serving.metrics import Metrics
from nextclick.serving.service import PAUSE, Service
from nextclick.serving.settings import Settings

USERS = [
    UserContext([]),
    UserContext([1, 2]),
    UserContext([[3, "cart"], "unknown"], cart=[4]),
    UserContext([], session=id_key("s"), pause=PAUSE),
    UserContext([7], session=id_key("t"), visitor=id_key("v"), pause=PAUSE),
]
OPTIONS = [
    ListOptions(),
    ListOptions(n=3, offset=2),
    ListOptions(n=3, exclude=[2], pin={"9": 1}, goal="purchase"),
    ListOptions(where={"price": {"max": 20}}, fields=["price"]),
    ListOptions(model="popular"),
    ListOptions(explain=True),
]


@pytest.fixture
def run(shop, tmp_path):
    nextclick.fit(shop.clicks, "cknn", items=shop.items).save(tmp_path)

    async def serve(steps):
        service = Service(tmp_path, Settings())
        try:
            await service.start()
            now = wall_clock()
            await service.append([Event("s", 5, now), Event("t", 6, now, visitor_id="v")])
            await steps(Lister(service, Metrics()), service.writer)
        finally:
            await service.close()

    return lambda steps: run_on_a_loop(serve(steps))


def test_each_gets_the_list_that_it_would_get_alone(run):
    async def steps(lister, writer):
        asked = [(user, options) for user in USERS for options in OPTIONS]
        for _ in range(2):  # the first time, some options are slow
            found = await asyncio.gather(*(lister.find(*each) for each in asked))
            for (user, options), own in zip(asked, found, strict=True):
                assert own == writer.searcher_for(options.model).recommend(user, options)

    run(steps)


def test_those_with_the_same_options_share_a_call(run, monkeypatch):
    async def steps(lister, _):
        monkeypatch.delattr(Searcher, "recommend")
        assert all(await asyncio.gather(*(lister.find(user, ListOptions()) for user in USERS)))

    run(steps)


def test_a_bad_request_spoils_no_other(run):
    async def steps(lister, writer):
        deep = []
        for _ in range(5000):
            deep = [deep]
        asked = [
            (USERS[1], ListOptions()),
            (UserContext([[1, "no event"]]), ListOptions()),
            (USERS[1], ListOptions(where={"no attribute": 1})),
            (USERS[1], ListOptions(where={"no attribute": deep})),
        ]
        finding = [lister.find(*each) for each in asked]
        good, *bad = await asyncio.gather(*finding, return_exceptions=True)
        assert good == writer.searcher.recommend(*asked[0])
        assert [type(error) for error in bad] == [InputError] * 3

    run(steps)
