"""The static cold-start check: capacity.py DATA"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import nextclick
from nextclick.studies.coldstart import METHODS, tie_block
from nextclick.tables import text_table


def static_cold_start(data: Path) -> None:
    """Fit on 25,000 clicks; of the next 5,000 transitions, rank those to a rare, known item."""
    clicks = pl.read_parquet(data / "diginetica" / "train.parquet")
    train, later = clicks.head(25_000), clicks.slice(25_000, 20_000)
    degrees = dict(train.group_by("item_id").agg(pl.col("session_id").n_unique()).rows())
    steps = later.select(
        source=pl.col("item_id").shift().over("session_id"), target="item_id"
    ).drop_nulls()
    pairs = [
        (a, b)
        for a, b in steps.head(5000).rows()
        if a != b and a in degrees and 1 <= degrees.get(b, 0) <= 20
    ]
    rows = [[f"{len(pairs):,} transitions", "Mean rank", "HR@20", "Incertitude"]]
    for name, spec in METHODS.items():
        lists = nextclick.fit(train, spec).recommend_many(
            [[a] for a, _ in pairs], len(degrees), fill=False
        )
        blocks = [
            tie_block(np.array(found.items), np.array(found.scores), target, len(degrees) - 1)
            for found, (_, target) in zip(lists, pairs, strict=True)
        ]
        ranks, sizes = np.array(blocks).T
        rows.append(
            [name, f"{ranks.mean():,.0f}", f"{np.mean(ranks <= 20):.3f}", f"{sizes.mean():,.0f}"]
        )
    print(text_table(rows))


if __name__ == "__main__":
    static_cold_start(Path(sys.argv[1]))
