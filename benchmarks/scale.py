"""Large simulated logs on one machine: scale.py [--peer COMMAND] [--only growth|paper|peer]"""

import argparse
import json
import sys
import tempfile
import threading
import time
from pathlib import Path

import polars as pl
from peer import run_measured, run_peer, write_tsv
from speed import predict_all, seconds

import nextclick
from nextclick.data.split import last_days
from nextclick.evaluation.splits import set_up
from nextclick.tables import text_table

ITEMS = 2_000_000


def write_log(path: Path, clicks: int, items: int, days: int) -> Path:
    nextclick.simulate_shop(clicks, items, days, views_only=True).clicks.to_frame().write_parquet(
        path
    )
    return path


def fit(log: str, folder: str) -> dict[str, float]:
    started = time.perf_counter()
    model = nextclick.fit(log)
    return {"fit_s": time.perf_counter() - started, "save_s": seconds(lambda: model.save(folder))}


def use(log: str, folder: str) -> dict[str, float]:
    recent = pl.scan_parquet(log).tail(40_000).collect()
    sessions = (
        recent.group_by("session_id", maintain_order=True).agg("item_id")["item_id"].to_list()
    )
    nextclick.fit(recent.head(99)).recommend([1])  # loads the kernels
    started = time.perf_counter()
    model = nextclick.load(folder)
    model.recommend([1])
    figures = {"load_s": time.perf_counter() - started}
    figures["query_us"] = (
        min(seconds(lambda: list(map(model.recommend, sessions))) for _ in range(3))
        / len(sessions)
        * 1e6
    )
    rows = recent.select("session_id", "item_id").rows()
    passes = [
        seconds(lambda n=n: [model.learn_click(f"{n}-{s}", item) for s, item in rows])
        for n in range(3)
    ]
    figures["learn_us"] = min(passes) / len(rows) * 1e6

    # The second batch is so large that the whole index is rebuilt beside the queries.
    for name, size in (("stall_ms", 100_000), ("rebuild_stall_ms", model.stats.clicks // 7)):
        batch = pl.scan_parquet(log).tail(size).select(-pl.col("session_id") - size, "item_id")
        learning, waits = threading.Thread(target=model.learn, args=[batch.collect()]), []
        learning.start()
        while learning.is_alive():
            waits.append(seconds(lambda: (time.sleep(0.001), model.recommend(sessions[0]))))
        figures[name] = 1000 * max(waits)
    return figures


def growth(scratch: Path) -> None:
    columns = []
    for clicks in (10_000_000, 100_000_000):
        files = write_log(scratch / "log.parquet", clicks, ITEMS, 180), scratch / "model"
        fitted, used = (
            run_measured([sys.executable, __file__, step, *files]) for step in ("fit", "use")
        )
        columns.append(
            used | fitted | {"saved_mb": sum(p.stat().st_size for p in files[1].iterdir()) / 2**20}
        )
    rows = [[key, *(f"{column[key]:,.1f}" for column in columns)] for key in columns[0]]
    print(text_table([["", "10 million", "100 million"], *rows]))


def paper(scratch: Path) -> None:
    log = write_log(scratch / "log.parquet", 33_000_000, 37_000, 182)
    csv = write_tsv(pl.read_parquet(log), scratch / "log.tsv")
    started = time.perf_counter()
    peak = run_measured([sys.executable, __file__, "table", csv])["peak_mb"]
    took = time.perf_counter() - started
    print(f"Table 7 from a TSV of 33 million clicks: {took:.0f} s, {peak:,.0f} MB")


def table(log: str) -> dict[str, float]:
    from nextclick.studies import overall

    return {"rows": len(overall(log, paper_only=True).results)}


def beside_peer(scratch: Path, peer: str, clicks: int) -> None:
    split = last_days(nextclick.simulate_shop(clicks, ITEMS, 180, views_only=True).clicks, 0.1)
    files = [
        write_tsv(getattr(split, side).to_frame(), scratch / f"{side}.tsv")
        for side in ("train", "test")
    ]
    del split
    theirs = run_peer(peer, *files, 500, 100)
    (fold,) = set_up(*files, None, None, {"repeats": "allow"}).folds()
    searcher = fold.searcher(nextclick.VMIS())
    took, hits = min(predict_all(searcher, fold, 1) for _ in range(3))
    print(f"vmis at {clicks:,} clicks: {theirs['predict_seconds'] / took:.1f} times Serenade")
    print(f"Hits: {hits:,}. Serenade: {theirs}")


def main() -> None:
    if sys.argv[1:2] in (["fit"], ["use"], ["table"]):  # each in a process of its own, for its peak
        print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer")
    parser.add_argument("--peer-clicks", type=int, default=100_000_000)
    parser.add_argument("--only", choices=["growth", "paper", "peer"])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for part in (growth, paper):
            if given.only in (None, part.__name__):
                part(Path(name))
        if given.peer and given.only in (None, "peer"):
            beside_peer(Path(name), given.peer, given.peer_clicks)


if __name__ == "__main__":
    main()
