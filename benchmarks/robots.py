"""How much of a real log the rules for robots would set aside. It should be almost nothing.

robots.py DATA..., each a folder with a train.parquet and a test.parquet that have visitors

The logs have no addresses. One visitor in twenty gets a carrier's, and the rest their own.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from nextclick.data.event_types import EVENT_TYPES, PURCHASE, VIEW
from nextclick.data.events import EVENT
from nextclick.serving.robots import MAX_ALIKE, Addresses, suspicion_of

CARRIER, ONE_IN = 0, 20


def read(folder: Path) -> pl.DataFrame:
    """With the columns of EVENT. A guest is a visitor for one session."""
    log = pl.concat([pl.read_parquet(folder / f"{part}.parquet") for part in ("train", "test")])
    kinds = {name: number for number, name in enumerate(EVENT_TYPES)}
    session = pl.col("session_id").rank("dense").cast(pl.Int64)
    return log.sort("time", maintain_order=True).select(
        session=session,
        visitor=pl.coalesce(pl.col("visitor_id").rank("dense").cast(pl.Int64), -session),
        time=pl.col("time").dt.epoch("us"),
        value=0.0,
        item=pl.col("item_id").rank("dense"),
        type=pl.col("event").replace_strict(kinds) if "event" in log.columns else VIEW,
    )


def robots_in(log: pl.DataFrame) -> dict[int, str]:
    """The reason for each visitor who is set aside."""
    addresses, robots, sessions = Addresses(), dict[int, str](), set[int]()
    histories = defaultdict[int, list[tuple[int, ...]]](list)
    for row in log.iter_rows():
        session, visitor, time, _, _, kind = row
        address = CARRIER if visitor % ONE_IN == 0 else visitor
        for finding in addresses.add(address, visitor, [session] if kind == PURCHASE else [], time):
            robots |= dict.fromkeys(finding.visitors, finding.reason)
        history = histories[visitor]
        if session not in sessions and len(history) > MAX_ALIKE:
            reason = suspicion_of(np.array(history, EVENT), time)
            if reason:
                robots[visitor] = reason
        sessions.add(session)
        history.append(row)
    return robots


def main() -> None:
    for folder in map(Path, sys.argv[1:]):
        log = read(folder)
        robots = robots_in(log)
        aside = int(log["visitor"].is_in(list(robots)).sum())
        print(f"{folder.name}: {aside:,} of {len(log):,} events ({aside / len(log):.3%})")
        for reason, visitors in Counter(robots.values()).items():
            print(f"  {visitors:,} visitors, as {reason}")


if __name__ == "__main__":
    main()
