"""Time per prediction beside Serenade's core and implicit: speed.py DATA [--peer COMMAND]"""

import argparse
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl
from peer import LOGS, run_peer, write_tsv

import nextclick
from nextclick.evaluation.fold import Fold
from nextclick.evaluation.splits import set_up
from nextclick.models.spec import parse_spec
from nextclick.retrieval.engine import new_lists
from nextclick.runtime.searcher import Searcher
from nextclick.tables import text_table
from nextclick.threads import in_parts

SMALL, LARGE = (500, 100), (1000, 500)
SPECS = {"vmis": SMALL, "vmis:k_recent=1000,k_top=500": LARGE, "cknn": LARGE, "blend": LARGE}


def seconds(work: Callable[[], object]) -> float:
    started = perf_counter()
    work()
    return perf_counter() - started


def predict_all(searcher: Searcher, fold: Fold, threads: int) -> tuple[float, int]:
    """Seconds and hits over every target, never listing the current item, as Serenade does."""
    cases = fold.targets.cases
    lists = new_lists(len(cases), 20)
    work = partial(
        searcher.many,
        searcher.request(nextclick.ListOptions(fill=False)),
        cases.clicks,
        cases.queries,
        lists,
    )
    took = seconds(lambda: in_parts(len(cases), threads, work, lambda _: None))
    listed = np.arange(20) < lists.counts[:, :1]
    return took, int(np.count_nonzero(listed & (lists.items == cases.targets[:, None])))


def implicit_seconds(fold: Fold, sessions: int = 5000) -> float:
    """A prediction of implicit's cosine item kNN, with the queries' rows made beforehand."""
    from implicit.nearest_neighbours import CosineRecommender
    from scipy.sparse import csr_matrix

    log, cases = fold.index.to_events(), fold.targets.cases
    model = CosineRecommender(K=100, num_threads=1)
    matrix = csr_matrix((np.ones(len(log.items)), (log.sessions, log.items)))
    with warnings.catch_warnings(action="ignore"):
        model.fit(matrix, show_progress=False)
    visits = [np.unique(cases.clicks[start:end]) for start, end, *_ in cases.queries[:sessions]]
    visits = [visit[visit < matrix.shape[1]] for visit in visits]  # it checks no bounds
    rows = [csr_matrix((np.ones(len(v)), v, [0, len(v)]), (1, matrix.shape[1])) for v in visits]
    return seconds(lambda: [model.recommend(0, row, 20) for row in rows]) / len(rows)


def measure(
    folder: Path, peer: str | None, rounds: int, scratch: Path
) -> dict[str, tuple[float, Any]]:
    """The best microseconds and the hits of each contender. They take turns, round by round."""
    train, test = folder / "train.parquet", folder / "test.parquet"
    (fold,) = set_up(train, test, None, None, {"repeats": "allow"}).folds()
    count, ids, cases = len(fold.targets), fold.index.vocabulary.ids, fold.targets.cases
    files = [
        write_tsv(pl.read_parquet(path), scratch / f"{path.stem}.tsv") for path in (train, test)
    ]
    searchers = {spec: fold.searcher(parse_spec(spec)) for spec in SPECS}
    model = nextclick.fit(train, "cknn")
    sessions = [[ids[item] for item in cases.clicks[start:end]] for start, end, *_ in cases.queries]
    best: dict[str, tuple[float, Any]] = {}

    def note(name: str, took: float, hits: Any = "") -> None:
        best[name] = min(best.get(name, (np.inf, "")), (took / count * 1e6, hits))

    def call_each() -> None:
        for session in sessions:
            model.recommend(session)

    for _ in range(rounds):
        for sizes in (SMALL, LARGE):
            if peer:
                result = run_peer(peer, files[0], files[1], *sizes)
                note(f"Serenade {sizes}", result["predict_seconds"], result["hits"])
            for spec in (spec for spec in SPECS if SPECS[spec] == sizes):
                for _ in range(2):  # as the peer does
                    note(spec, *predict_all(searchers[spec], fold, 1))
        note("cknn, two threads", *predict_all(searchers["cknn"], fold, 2))
        note("cknn, one call", seconds(call_each))
    note("implicit", implicit_seconds(fold) * count)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    ratios, rows = defaultdict(list), [["Log", "Contender", "µs", "Hits", "Times Serenade"]]
    for log in LOGS:
        with tempfile.TemporaryDirectory() as scratch:
            best = measure(given.data / log, given.peer, given.rounds, Path(scratch))
        ratios["two threads against one"].append(best["cknn"][0] / best["cknn, two threads"][0])
        for name, (micros, hits) in best.items():
            ratio = best[f"Serenade {SPECS.get(name, LARGE)}"][0] / micros if given.peer else np.nan
            is_peer = name.startswith("Serenade")
            rows.append([log, name, f"{micros:.1f}", hits, "" if is_peer else f"{ratio:.2f}"])
            if not is_peer:
                ratios[name.partition(":")[0]].append(ratio)
    print(text_table(rows, "<<"), end="\n\nGeometric means\n")
    print(
        text_table(
            [name, f"{geometric_mean(values):.2f}"]
            for name, values in ratios.items()
            if values[0] > 0
        )
    )


if __name__ == "__main__":
    main()
