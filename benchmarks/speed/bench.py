"""What the sections share: the options, and the logs and models that several of them use."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

import nextclick
from speed.figures import Figures, least
from speed.installs import Install, Steps

Value = TypeVar("Value")

# Events, items and a seed. Nothing was tuned on these seeds.
SHOPS = {"small": (20_000, 400, 7411), "large": (2_000_000, 30_000, 9257)}
_QUICK_EVENTS, _QUICK_ITEMS = 50_000, 2000


@dataclass(frozen=True)
class Bench:
    """`installs` has this one, and then any that it is compared with."""

    data: Path
    scratch: Path
    installs: list[Install]
    peer: str | None
    is_quick: bool
    clicks: int  # of the large log

    @property
    def own(self) -> Install:
        return self.installs[0]

    def choose(self, full: Value, quick: Value) -> Value:
        return quick if self.is_quick else full

    def shop(self, name: str) -> Path:
        """A folder with a simulated shop's log.parquet and feed.csv."""
        folder = self.scratch / f"{name}-shop"
        if not folder.exists():
            events, items, seed = SHOPS[name]
            if self.is_quick:
                events, items = min(events, _QUICK_EVENTS), min(items, _QUICK_ITEMS)
            shop = nextclick.simulate_shop(events, items, seed=seed)
            folder.mkdir()
            shop.clicks.to_frame().write_parquet(folder / "log.parquet")
            shop.items.write_csv(folder / "feed.csv")
        return folder

    def tsv(self, log: str, part: str) -> Path:
        """The train or test part of a real log, as the peer and wrk read it."""
        path = self.scratch / f"{log}-{part}.tsv"
        if not path.exists():
            write_tsv(pl.read_parquet(self.data / log / f"{part}.parquet"), path)
        return path

    def in_turns(self, rounds: int, steps: Steps, *arguments: Any) -> list[Figures]:
        """Each install's best figures. A first step prepares, and each later one is a round."""
        with ExitStack() as stack:
            steppers = [stack.enter_context(i.stepping(steps, *arguments)) for i in self.installs]
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda step: step(), steppers))
            turns = [[step() for step in steppers] for _ in range(rounds)]
        return list(map(least, zip(*turns, strict=True)))


def write_tsv(frame: pl.DataFrame, path: Path) -> Path:
    columns = "session_id", "item_id", pl.col("time").dt.epoch("s")
    frame.select(*columns).write_csv(path, separator="\t")
    return path


def latest_visits(log: str | Path, count: int) -> Iterator[tuple[list[Any], list[Any], Any]]:
    """Of known visitors' last sessions: the items, the pairs of item and event, and the visitor."""
    known = pl.read_parquet(log).drop_nulls("visitor_id")
    sessions = known.group_by("session_id", maintain_order=True)
    visits = sessions.agg("item_id", "event", pl.first("visitor_id")).tail(count)
    for _, items, events, visitor in visits.rows():
        yield items, list(zip(items, events, strict=True)), visitor
