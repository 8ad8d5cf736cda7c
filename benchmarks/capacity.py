"""The forest beside SciPy, and the static cold-start check: capacity.py DATA"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import minimum_spanning_tree
from speed import seconds

import nextclick
from nextclick.capacity import Forest
from nextclick.studies.coldstart import METHODS, tie_block
from nextclick.tables import text_table

ITEMS, EDGES = 21_000, 700_000


def beside_scipy() -> None:
    random = np.random.default_rng(0)
    ends = np.sort(random.integers(0, ITEMS, (2 * EDGES, 2)), axis=1)
    ones, others = random.permutation(np.unique(ends[ends[:, 0] < ends[:, 1]], axis=0))[
        :EDGES
    ].T.copy()
    weights, asked = random.random(EDGES), tuple(random.integers(0, ITEMS, (2, EDGES)))
    matrix = coo_matrix((2 - weights, (ones, others)), (ITEMS, ITEMS)).tocsr()
    forest = Forest.from_arrays(ones, others, weights)
    lightest = minimum_spanning_tree(matrix)
    assert np.isclose(sum(weight for *_, weight in forest.edges()), (2 - lightest.data).sum())
    work = {
        "SciPy's minimum_spanning_tree": lambda: minimum_spanning_tree(matrix),
        "Forest.from_arrays": lambda: Forest.from_arrays(ones, others, weights),
        "Streaming, with a query after each edge": lambda: Forest().update_many(
            ones, others, weights, asked
        ),
    }
    for size in (100_000, 400_000):
        chain = np.arange(size)
        far = np.zeros(size - 1, np.int64), chain[1:]
        work[f"The same on a chain of {size:,}"] = lambda c=chain, far=far: Forest().update_many(
            c[:-1], c[1:], c[1:], far
        )
    times = np.min([[seconds(job) for job in work.values()] for _ in range(5)], axis=0)
    rows = [
        [name, f"{1000 * took:.0f}", f"{took / times[0]:.2f}"]
        for name, took in zip(work, times, strict=True)
    ]
    print(text_table([["", "ms", "SciPy builds"], *rows]))
    print(f"The forest's arrays: {forest.nbytes / ITEMS:.0f} bytes an item\n")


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
    beside_scipy()
    static_cold_start(Path(sys.argv[1]))
