"""The slides' synthetic experiment: what co-occurrence, buckets and forest cost as edges arrive."""

from itertools import pairwise
from time import thread_time

import numpy as np

from nextclick.capacity import Buckets, Forest, Graph
from nextclick.data.order import occurrences
from nextclick.errors import whole_number
from nextclick.jit import Array
from nextclick.reports.chart import Chart, Row
from nextclick.reports.document import Document, Section, Table
from nextclick.studies.background import SLIDES, terms

STRUCTURES = {"Co-occurrence": Graph, "Buckets": Buckets, "Forest": Forest}
CHECKPOINTS = 10


def _updates(transactions: int, items: int, seed: int) -> tuple[Array, Array, Array, Array]:
    """Each pair of each transaction in turn: its transaction, its items, and their count so far."""
    random = np.random.default_rng(seed)
    probabilities = 1 / (np.arange(items) + 20) ** 0.8
    baskets = random.choice(items, (transactions, 8), p=probabilities / probabilities.sum())
    left, right = np.triu_indices(8, 1)
    inside = (right < random.integers(3, 9, (transactions, 1))) & (
        baskets[:, left] != baskets[:, right]
    )
    ones, others = baskets[:, left][inside], baskets[:, right][inside]
    pairs = np.minimum(ones, others) * items + np.maximum(ones, others)
    return np.nonzero(inside)[0], ones, others, occurrences(pairs) + 1.0


def capacity(*, transactions: int = 50_000, items: int = 21_000, seed: int = 0) -> Document:
    """Update each structure with every pair of every transaction, then query the same pairs.

    Args:
        transactions: How many to simulate, each of 3 to 8 items.
        items: The size of the catalogue that they are drawn from.
        seed: For the simulation.
    """
    whole_number("transactions", transactions, CHECKPOINTS, 5_000_000)
    whole_number("items", items, 2, 10_000_000)
    whole_number("seed", seed, 0, 2**32)
    owners, ones, others, counts = _updates(transactions, items, seed)
    marks = [transactions * step // CHECKPOINTS for step in range(CHECKPOINTS + 1)]
    rows: list[Row] = []
    for name, kind in STRUCTURES.items():
        kind([(0, 1, 1)] * 100).ask_many([0], [1])  # compiles for batches and for single rows
        structure, learning, asking = kind(), 0.0, 0.0
        for mark, (start, end) in zip(
            marks[1:], pairwise(np.searchsorted(owners, marks)), strict=True
        ):
            # Looking ids up would take longer than the work that is compared, so it is not timed.
            pairs = structure.add_items(ones[start:end], others[start:end])
            started = thread_time()
            structure.update_numbered(pairs, counts[start:end])
            learned = thread_time()
            structure.ask_numbered(pairs)
            learning, asking = learning + learned - started, asking + thread_time() - learned
            rows.append(
                {
                    "structure": name,
                    "transactions": mark,
                    "edges": int(np.count_nonzero(counts[:end] == 1)),
                    "megabytes": structure.nbytes / 1e6,
                    "learning_ms": 1000 * learning,
                    "query_ms": 1000 * asking,
                }
            )
    figures = {
        "megabytes": "Memory, MB",
        "learning_ms": "Learning so far, ms",
        "query_ms": "Queries so far, ms",
    }
    columns = {
        "structure": ("Structure", ""),
        "transactions": ("Transactions", ","),
        "edges": ("Edges", ","),
    }
    columns |= {key: (label, ",.1f") for key, label in figures.items()}
    x = "transactions", "Transactions"
    graph, buckets, forest = rows[CHECKPOINTS - 1 :: CHECKPOINTS]
    sections = [
        Section(
            "Cost",
            "Co-occurrence keeps every edge, and answers only for items that have met. Buckets and "
            "forest are fed its counts; their figures are their own. Memory grows by doubling. "
            "Times are processor time.",
            [Table(columns, [graph, buckets, forest])],
            [Chart("lines", rows, x, axis, ("structure", "")) for axis in figures.items()],
        ),
        Section(
            "As the stream grows",
            "",
            [Table(columns, rows)],
            [Chart("lines", rows[:CHECKPOINTS], x, ("edges", "Edges"))],
        ),
        terms("Capacity", "Buckets", "Forest"),
    ]
    verdict = (
        f"At {graph['edges']:,} edges the forest takes {forest['megabytes']:.1f} MB, and buckets "
        f"{buckets['megabytes']:.1f} MB. They learn in {forest['learning_ms']:,.0f} and "
        f"{buckets['learning_ms']:,.0f} ms, and answer in {forest['query_ms']:,.0f} and "
        f"{buckets['query_ms']:,.0f} ms."
    )
    facts = {
        "Stream": f"{transactions:,} simulated transactions of 3 to 8 among {items:,} items",
        "Seed": str(seed),
    }
    return Document("The cost of maximum capacities", verdict, sections, rows, facts, intro=SLIDES)
