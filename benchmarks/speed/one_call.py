"""One `recommend` call beside its kernel, and beside the `implicit` library's."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import nextclick
from speed.bench import Bench
from speed.figures import Figures, Table, seconds_each
from speed.kernels import LISTED, Kernel, fold_of

_IMPLICIT_SESSIONS = 5000


def calling(folder: str) -> Iterator[Figures]:
    fold, model = fold_of(folder), nextclick.fit(Path(folder, "train.parquet"), "cknn")
    kernel, cases, ids = (
        Kernel(fold, "cknn", fill=True),
        fold.targets.cases,
        fold.index.vocabulary.ids,
    )
    sessions = [[ids[item] for item in cases.clicks[start:end]] for start, end, *_ in cases.queries]
    model.recommend(sessions[0])
    yield {}
    while True:
        yield {"kernel": kernel.seconds_each(), "call": seconds_each(model.recommend, sessions)}


def calling_implicit(folder: str) -> Iterator[Figures]:
    """Its cosine item kNN, with the queries' rows made beforehand."""
    from implicit.nearest_neighbours import CosineRecommender
    from scipy.sparse import csr_matrix

    fold = fold_of(folder)
    log, cases = fold.index.to_events(), fold.targets.cases
    matrix = csr_matrix((np.ones(len(log.items)), (log.sessions, log.items)))
    model, items, rows = CosineRecommender(K=100, num_threads=1), matrix.shape[1], []
    with warnings.catch_warnings(action="ignore"):
        model.fit(matrix, show_progress=False)
    for start, end, *_ in cases.queries[:_IMPLICIT_SESSIONS]:
        visit = np.unique(cases.clicks[start:end])
        visit = visit[visit < items]  # it checks no bounds
        rows.append(csr_matrix((np.ones(len(visit)), visit, [0, len(visit)]), (1, items)))
    passes = [seconds_each(lambda row: model.recommend(0, row, LISTED), rows) for _ in range(3)]
    yield {"call": min(passes)}


def _table(kernel: float, call: float) -> Table:
    compared = f"{call / kernel:.2f} times the kernel, or {(call - kernel) * 1e6:.1f} µs more"
    return [
        ["", "µs", "Compared"],
        ["`cknn`'s kernel, in a batch", f"{kernel * 1e6:.1f}", ""],
        ["One `recommend` call, with ids", f"{call * 1e6:.1f}", compared],
    ]


def measure(bench: Bench) -> list[Table]:
    folder = bench.data / bench.choose("diginetica", "rsc15_100k")
    tables = [_table(**best) for best in bench.in_turns(bench.choose(4, 1), calling, folder)]
    theirs = bench.own.first_step(calling_implicit, folder)["call"]
    tables[0].append(["One call of `implicit`'s cosine item kNN", f"{theirs * 1e6:.1f}", ""])
    return tables
