"""A very large log with a catalogue: fitting it, using it, and a snapshot that retrains."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import numpy as np
import polars as pl

import nextclick
from nextclick.folder.state import State
from nextclick.runtime.storing import base_of
from speed import memory
from speed.bench import Bench
from speed.figures import Figures, Table, duration, rounded, seconds, seconds_each, size
from speed.installs import Client, Install

CLICKS_AN_ITEM, DAYS = 50, 180
SNAPSHOT_SECONDS = 5
QUERY_PAUSE, CLICK_PAUSE, MEMORY_PAUSE = 0.002, 0.01, 0.2  # seconds


def simulating(folder: str, clicks: int) -> Iterator[Figures]:
    shop = nextclick.simulate_shop(clicks, clicks // CLICKS_AN_ITEM, DAYS, views_only=True)
    shop.clicks.to_frame().write_parquet(Path(folder, "log.parquet"))
    shop.items.write_parquet(Path(folder, "feed.parquet"))
    yield {}


def fitting(folder: str) -> Iterator[Figures]:
    """It is saved as by a service that has learned a tenth of it since its ranker was trained."""
    started = perf_counter()
    model = nextclick.fit(Path(folder, "log.parquet"), items=Path(folder, "feed.parquet"))
    figures = {"fit": perf_counter() - started, "peak": memory.own_peak()}
    state = State(model._writer, base_of(model._writer))
    state.untrained = model.stats.clicks // 9
    state.save(Path(folder, "model"))
    yield figures | {"disk": sum(path.stat().st_size for path in Path(folder, "model").iterdir())}


def _sessions(folder: str | Path) -> list[list[int]]:
    recent = pl.scan_parquet(Path(folder, "log.parquet")).tail(20_000).collect()
    return recent.group_by("session_id", maintain_order=True).agg("item_id")["item_id"].to_list()


def using(folder: str) -> Iterator[Figures]:
    sessions, feed = _sessions(folder), pl.read_parquet(Path(folder, "feed.parquet"))
    nextclick.fit(items=feed.head(100)).recommend([1])  # loads the kernels
    started = perf_counter()
    model = nextclick.load(Path(folder, "model"))
    model.recommend([1])
    figures = {"load": perf_counter() - started}
    figures["query"] = min(seconds_each(model.recommend, sessions) for _ in range(3))

    clicks = [(f"new {n}", item) for n, session in enumerate(sessions) for item in session]
    model.learn_click(*clicks.pop())
    figures["learn"] = seconds_each(lambda click: model.learn_click(*click), clicks)

    is_on_sale = pl.int_range(pl.len()) % 20 == 0
    hourly = feed.with_columns(price=pl.when(is_on_sale).then(5).otherwise("price"))
    yield figures | {"sync": seconds(lambda: model.set_items(hourly, replace=True))}


def _repeat(work: Callable[[int], Any], pause: float, done: threading.Event) -> list[Any]:
    """The results of calls with 0, 1, 2 and so on, until `done` is set."""
    results, numbers = [], count()
    while not done.wait(pause):
        results.append(work(next(numbers)))
    return results


def through_snapshot(install: Install, folder: Path) -> Figures:
    """From the service's start until it answers from the retrained model."""
    sessions, done = _sessions(folder), threading.Event()
    with (
        install.service(folder / "model", "--snapshot-seconds", SNAPSHOT_SECONDS) as server,
        ThreadPoolExecutor(3) as pool,
    ):
        asker, clicker = Client(server), Client(server)
        at_rest, started = memory.resident(server.pid), perf_counter()

        def ask(number: int) -> float:
            body = {"items": sessions[number % len(sessions)]}
            return seconds(asker.send, "POST /v1/recommend", body)

        def click(number: int) -> float:
            body = {
                "session_id": f"new {number // 4}",
                "click": sessions[number % len(sessions)][0],
            }
            return seconds(clicker.send, "POST /v1/recommend", body)

        queries = pool.submit(_repeat, ask, QUERY_PAUSE, done)
        clicks = pool.submit(_repeat, click, CLICK_PAUSE, done)
        sizes = pool.submit(_repeat, lambda _: memory.with_children(server.pid), MEMORY_PAUSE, done)
        try:
            if "newly trained" not in server.wait_for("Saved a snapshot"):
                raise RuntimeError("the snapshot did not retrain")
            server.wait_for("Swapped")
            took = perf_counter() - started
            sleep(1)
        finally:
            done.set()
        return {
            "snapshot": took,
            "rest": at_rest,
            "most": max(sizes.result()),
            "queries": queries.result(),
            "clicks": clicks.result(),
        }


def _waits(waits: list[float]) -> str:
    usual, slow = map(duration, np.quantile(waits, [0.5, 0.999]))
    return f"{usual}; {slow}; **{duration(max(waits))}** of {len(waits):,}"


def measure(bench: Bench) -> list[Table]:
    folder, own = bench.scratch / "scale", bench.own
    folder.mkdir()
    own.first_step(simulating, folder, bench.clicks)
    fitted, used = own.first_step(fitting, folder), own.first_step(using, folder)
    served = through_snapshot(own, folder)
    copies = rounded(served["most"] / served["rest"])
    table = [
        ["", f"{bench.clicks:,} clicks, {bench.clicks // CLICKS_AN_ITEM:,} items"],
        ["`fit`, with reading; its peak", f"{duration(fitted['fit'])}; {size(fitted['peak'])}"],
        ["On disk", size(fitted["disk"])],
        ["`load` and a first list", duration(used["load"])],
        ["`recommend`; `learn_click`", f"{duration(used['query'])}; {duration(used['learn'])}"],
        ["Replacing the feed, with 5% of prices changed", duration(used["sync"])],
        ["A snapshot that retrains, with its swap", duration(served["snapshot"])],
        ["The service at rest", size(served["rest"])],
        ["Its peak in that snapshot", f"{size(served['most'])}, or **{copies}** copies"],
        ["A query meanwhile: median; 99.9%; longest", _waits(served["queries"])],
        ["A learning request meanwhile: the same", _waits(served["clicks"])],
    ]
    return [table]
