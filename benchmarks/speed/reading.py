"""Reading and indexing a log, beside Serenade and a bare CSV reader."""

import polars as pl

import nextclick
from speed.bench import Bench, write_tsv
from speed.figures import Table, duration, seconds
from speed.serenade import run_peer

_ROUNDS = 3


def measure(bench: Bench) -> list[Table]:
    clicks = bench.choose(5_000_000, 100_000)
    frame = nextclick.simulate_shop(clicks, clicks // 50, 60, views_only=True).clicks.to_frame()
    log = write_tsv(frame, bench.scratch / "log.tsv")
    few = write_tsv(frame.head(999), bench.scratch / "few.tsv")
    ours = min(seconds(nextclick.fit, log, "cknn") for _ in range(_ROUNDS))
    theirs = min(run_peer(bench.peer, log, few)["index_seconds"] for _ in range(_ROUNDS))
    rows = [
        [f"{clicks:,} clicks", "nextclick", "Beside"],
        ["Reading and indexing a TSV, for `cknn`", duration(ours), f"Serenade: {duration(theirs)}"],
    ]

    csv = bench.scratch / "log.csv"
    numeric = frame.with_columns(pl.col("time").dt.epoch("s"))
    named = frame.with_columns(("s-" + pl.col("session_id", "item_id").cast(str)).name.keep())
    for label, table in (("numbers", numeric), ("text ids and ISO times", named)):
        table.write_csv(csv, datetime_format="%Y-%m-%dT%H:%M:%SZ")
        ours = duration(min(seconds(nextclick.read_clicks, csv) for _ in range(_ROUNDS)))
        bare = duration(min(seconds(pl.read_csv, csv) for _ in range(_ROUNDS)))
        rows.append([f"`read_clicks` on a CSV of {label}", ours, f"`polars.read_csv`: {bare}"])
    return [rows]
