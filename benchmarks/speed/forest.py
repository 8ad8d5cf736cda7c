"""The capacity forest, beside SciPy's spanning tree."""

from functools import partial

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import minimum_spanning_tree

from nextclick.capacity import Forest
from speed.bench import Bench
from speed.figures import Table, duration, seconds

ITEMS, EDGES = 21_000, 700_000
CHAINS = 100_000, 400_000


def _stream(*arrays: object) -> None:
    Forest().update_many(*arrays)


def measure(bench: Bench) -> list[Table]:
    random = np.random.default_rng(0)
    ends = np.sort(random.integers(0, ITEMS, (2 * EDGES, 2)), axis=1)
    distinct = np.unique(ends[ends[:, 0] < ends[:, 1]], axis=0)
    ones, others = random.permutation(distinct)[:EDGES].T.copy()
    weights, asked = random.random(EDGES), tuple(random.integers(0, ITEMS, (2, EDGES)))
    matrix = coo_matrix((2 - weights, (ones, others)), (ITEMS, ITEMS)).tocsr()
    forest, lightest = Forest.from_arrays(ones, others, weights), minimum_spanning_tree(matrix)
    assert np.isclose(sum(weight for *_, weight in forest.edges()), (2 - lightest.data).sum())
    works = {
        "SciPy's `minimum_spanning_tree`": partial(minimum_spanning_tree, matrix),
        "`Forest.from_arrays`": partial(Forest.from_arrays, ones, others, weights),
        "Streaming, with a query after each edge": partial(_stream, ones, others, weights, asked),
    }
    for items in CHAINS:
        chain = np.arange(items)
        far = np.zeros(items - 1, np.int64), chain[1:]
        label = f"The same on a chain of {items:,} items"
        works[label] = partial(_stream, chain[:-1], chain[1:], chain[1:], far)
    rows = [[f"{ITEMS:,} items and {EDGES:,} edges", ""]]
    for label, work in works.items():
        rows.append([label, duration(min(seconds(work) for _ in range(bench.choose(5, 2))))])
    return [[*rows, ["The forest's memory", f"{forest.nbytes / ITEMS:.0f} bytes an item"]]]
