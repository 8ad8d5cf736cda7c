"""Calls every public method of a model against the others. It is run as a program."""

import copy
import os
import random
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

import nextclick
from nextclick.index import build

CALLS = 120  # for each thread


def calls_on(model, draw, folder):
    def item():
        return draw.randrange(60) if draw.random() < 0.8 else draw.randrange(10_000)

    def session():
        return [(item(), draw.choice(["view", "view", "cart"])) for _ in range(draw.randrange(5))]

    def someone():
        return draw.randrange(40)

    def check(found):
        assert len(set(found.items)) == len(found.items) > 0

    def fork():
        if (child := os.fork()) == 0:
            model.learn_click(someone(), item())
            os._exit(len(model.recommend([item()])) == 0)
        assert os.waitpid(child, 0)[1] == 0

    table = pl.DataFrame({"item_id": [item() for _ in range(20)], "price": 5.0}).unique()
    log = pl.DataFrame({"session_id": someone(), "item_id": [item() for _ in range(50)]})
    return {
        "recommend": lambda: check(
            model.recommend(session(), visitor_id=someone(), cart=[item()], explain=True)
        ),
        "recommend where": lambda: check(model.recommend(session(), where={"price": {"min": 1}})),
        "recommend_many": lambda: list(map(check, model.recommend_many([session()] * 70))),
        "rank": lambda: check(model.rank(session(), list({item() for _ in range(30)}))),
        "explain": lambda: model.explain(session(), item(), visitor_id=someone()),
        "export": lambda: model.export(folder / "lists.parquet", n=2),
        "learn": lambda: model.learn(log),
        "learn_click": lambda: [
            model.learn_click(someone(), item(), event="purchase", value=1, visitor_id=someone())
            for _ in range(30)
        ],
        "forget": lambda: model.forget(someone()),
        "forget_visitor": lambda: model.forget_visitor(someone()),
        "session": lambda: model.session(someone()),
        "item": lambda: model.item(item()),
        "set_item": lambda: model.set_item(item(), price=draw.randrange(1, 9), title="A tent"),
        "set_items": lambda: model.set_items(table),
        "remove_item": lambda: model.remove_item(draw.randrange(30, 10_000)),
        "retain": lambda: model.retain(clicks=1_000_000),
        "retrain": lambda: model.retrain(threads=1),
        "save": lambda: model.save(folder / "model"),
        "config": lambda: (
            model.config,
            model.stats,
            model.item_report,
            model.item_columns,
            item() in model,
            repr(model),
        ),
        "copy": lambda: check(copy.deepcopy(model).recommend(session())),
        "fork": fork,
    }


def main(spec):
    build.LEAST_ROOM = 64  # so that the index fills up too
    sys.setswitchinterval(1e-5)
    log = pl.DataFrame({"session_id": range(100, 700), "item_id": range(600)})
    table = pl.DataFrame({"item_id": range(60), "price": 2.0})
    model = nextclick.fit(log.select(pl.col("session_id") // 4, pl.col("item_id") % 60), spec)
    model.set_items(table)

    def work(seed):
        draw = random.Random(seed)
        with tempfile.TemporaryDirectory() as folder:
            calls = calls_on(model, draw, Path(folder))
            for name in draw.choices(list(calls), k=CALLS) if seed else calls:
                calls[name]()
            return calls

    public = {name for name in vars(nextclick.Recommender) if name[0] != "_"}
    with_config = {"stats", "item_report", "item_columns"}
    assert public - with_config <= work(0).keys(), "a public method is not exercised"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))


if __name__ == "__main__":
    main(sys.argv[1])
