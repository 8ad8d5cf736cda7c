"""Opening and syncing a large catalogue: catalogue.py [--opened N] [--synced N] [--model SPEC]"""

import argparse
import gc
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import nextclick
from nextclick.catalogue.difference import changes_for
from nextclick.readers.feeds.read import read_table
from nextclick.storage.records import BulkChange
from nextclick.tables import text_table

# Imports and kernels load with a small model, before the clock starts.
OPEN = """
import sys, time, nextclick
nextclick.load(sys.argv[1]).recommend(["SKU-1"])
started = time.perf_counter()
nextclick.load(sys.argv[2]).recommend(["SKU-1"])
print(time.perf_counter() - started)
"""


def feed(items: int) -> pl.DataFrame:
    """As Google Merchant has it: all text, with a title, link and image of its own for each."""
    number = pl.int_range(items)

    def drawn(seed: int, choices: int) -> pl.Expr:
        return number.hash(seed) % choices

    return pl.select(
        id=pl.format("SKU-{}", number),
        title=pl.format(
            "Colour{} style{} thing{} {}", *map(drawn, (1, 2, 3), (20, 900, 5000)), number
        ),
        link=pl.format("https://shop.example/products/{}", number),
        image_link=pl.format("https://images.shop.example/large/{}.jpg", number),
        availability=pl.when(drawn(4, 10) > 0)
        .then(pl.lit("in_stock"))
        .otherwise(pl.lit("out_of_stock")),
        price=pl.format("{}.{} USD", drawn(5, 500), drawn(6, 9) * 10 + 19),
        brand=pl.format("Brand {}", drawn(7, 3000)),
        item_group_id=pl.format("G{}", number // 3),
        product_type=pl.format("Department {} > Shelf {}", drawn(8, 20), drawn(9, 40)),
    )


def fitted(items: int, spec: str) -> nextclick.Recommender:
    """Two clicks for each item on average, most of them on a few."""
    ranks = (items * np.random.default_rng(0).random(2 * items) ** 4).astype(np.int64)
    log = pl.select(
        session_id=pl.int_range(len(ranks)) // 5, item_id=pl.format("SKU-{}", pl.Series(ranks))
    )
    return nextclick.fit(log, spec, items=feed(items))


def query(model: nextclick.Recommender) -> None:
    model.recommend(["SKU-5", "SKU-6"], where={"price": {"max": 100}})


def beside_queries(model: nextclick.Recommender, work: Callable[[], object]) -> tuple[float, float]:
    """The seconds that the work takes, and the longest that a query is held up meanwhile."""
    thread, started, longest = threading.Thread(target=work), time.perf_counter(), 0.0
    thread.start()
    while thread.is_alive():
        due = time.perf_counter() + 0.001
        time.sleep(0.001)
        query(model)
        longest = max(longest, time.perf_counter() - due)
    return time.perf_counter() - started, longest


def sync(model: nextclick.Recommender, body: bytes, logged: list[int]) -> None:
    """What the service does with the body of PUT /v1/items, but for writing its log."""
    writer = model._writer
    change = changes_for(writer.catalogue, read_table(body, None, writer.clicked_ids), replace=True)
    logged.append(len(record := change.to_bytes()))
    writer.apply([BulkChange(record, writer.statements.next_time())])
    writer.item_training.finish()


def syncs(items: int, spec: str) -> list[list[str]]:
    model, table, rows = fitted(items, spec), feed(items + items // 100), []
    model._writer.warm_up()
    query(model)
    gc.freeze()  # as the service does, so that no collection walks all that was imported
    is_cut = pl.int_range(pl.len()) % 20 == 0
    hourly = table.with_columns(price=pl.when(is_cut).then(pl.lit("5.00 USD")).otherwise("price"))
    bodies = {
        "Nothing changed, CSV": table.head(items).write_csv().encode(),
        "5% of prices and 1% new items, CSV": hourly.write_csv().encode(),
        "5% of prices, JSON": b'{"items":' + table.write_json().encode() + b"}",
        "Half of the items new, CSV": pl.concat(
            [
                table.head(items // 2 + items // 50),
                table.with_columns(id="N" + pl.col("id")).head(items // 2),
            ]
        )
        .write_csv()
        .encode(),
    }
    for name, body in bodies.items():
        logged: list[int] = []
        seconds, stall = beside_queries(model, lambda b=body, sizes=logged: sync(model, b, sizes))
        rows.append([name, f"{seconds:.1f} s", f"{stall * 1e3:.0f} ms", f"{logged[0]:,}"])
    return rows


def opening(items: int, spec: str) -> tuple[float, float]:
    """Seconds to open a model and answer, and then until a new product has content neighbours."""
    with tempfile.TemporaryDirectory() as name:
        small, large = Path(name, "small"), Path(name, "large")
        fitted(1000, spec).save(small)
        fitted(items, spec).save(large)
        command = [sys.executable, "-c", OPEN, str(small), str(large)]
        seconds = min(float(subprocess.check_output(command)) for _ in range(3))
        model, started = nextclick.load(large), time.perf_counter()
        model.set_item("new", title=model.item("SKU-1")["title"])
        while model.recommend(["new"], 1).sources == ["trending"] and spec.startswith("blend"):
            time.sleep(0.05)
        return seconds, time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opened", type=int, default=2_000_000)
    parser.add_argument("--synced", type=int, default=1_000_000)
    parser.add_argument("--model", default="blend:examples=5000")
    given = parser.parse_args()
    opened, known = opening(given.opened, given.model)
    print(f"{given.opened:,} items: opened and answered in {opened:.2f} s.")
    print(f"Its first new product had content neighbours after {known:.1f} s.\n")
    header = [f"Replacing {given.synced:,} items", "Time", "Longest query", "Bytes logged"]
    print(text_table([header, *syncs(given.synced, given.model)]))


if __name__ == "__main__":
    main()
