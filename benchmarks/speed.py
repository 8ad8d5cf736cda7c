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
from nextclick.evaluation.measure import set_up
from nextclick.evaluation.trial import Trial
from nextclick.models.spec import parse_spec
from nextclick.recommender.runner import Runner, in_parts, new_lists
from nextclick.tables import text_table

SMALL, LARGE = (500, 100), (1000, 500)
SPECS = {"vmis": SMALL, "vmis:k_recent=1000,k_top=500": LARGE, "cknn": LARGE, "blend": LARGE}


def seconds(work: Callable[[], object]) -> float:
    started = perf_counter()
    work()
    return perf_counter() - started


def predict_all(runner: Runner, trial: Trial, threads: int) -> tuple[float, int]:
    """Seconds and hits over every target, never listing the current item, as Serenade does."""
    questions = trial.targets.questions
    lists = new_lists(len(questions), 20)
    work = partial(
        runner.many,
        runner.request(20, "skip-last", False),
        questions.clicks,
        questions.queries,
        lists,
    )
    took = seconds(lambda: in_parts(len(questions), threads, work, lambda _: None))
    listed = np.arange(20) < lists.counts[:, :1]
    return took, int(np.count_nonzero(listed & (lists.items == questions.targets[:, None])))


def implicit_seconds(trial: Trial, sessions: int = 5000) -> float:
    """A prediction of implicit's cosine item kNN, with the queries' rows made beforehand."""
    from implicit.nearest_neighbours import CosineRecommender
    from scipy.sparse import csr_matrix

    log, questions = trial.index.to_log(), trial.targets.questions
    model = CosineRecommender(K=100, num_threads=1)
    matrix = csr_matrix((np.ones(len(log.items)), (log.sessions, log.items)))
    with warnings.catch_warnings(action="ignore"):
        model.fit(matrix, show_progress=False)
    visits = [
        np.unique(questions.clicks[start:end]) for start, end, _ in questions.queries[:sessions]
    ]
    visits = [visit[visit < matrix.shape[1]] for visit in visits]  # it checks no bounds
    rows = [csr_matrix((np.ones(len(v)), v, [0, len(v)]), (1, matrix.shape[1])) for v in visits]
    return seconds(lambda: [model.recommend(0, row, 20) for row in rows]) / len(rows)


def measure(
    folder: Path, peer: str | None, rounds: int, scratch: Path
) -> dict[str, tuple[float, Any]]:
    """The best microseconds and the hits of each contender. They take turns, round by round."""
    train, test = folder / "train.parquet", folder / "test.parquet"
    (trial,) = set_up(train, test, None, None, {"repeats": "allow"}).trials()
    count, ids, questions = len(trial.targets), trial.index.vocabulary.ids, trial.targets.questions
    files = [
        write_tsv(pl.read_parquet(path), scratch / f"{path.stem}.tsv") for path in (train, test)
    ]
    runners = {spec: trial.runner(parse_spec(spec)) for spec in SPECS}
    model = nextclick.fit(train, "cknn")
    sessions = [
        [ids[item] for item in questions.clicks[start:end]] for start, end, _ in questions.queries
    ]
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
                    note(spec, *predict_all(runners[spec], trial, 1))
        note("cknn, two threads", *predict_all(runners["cknn"], trial, 2))
        note("cknn, one call", seconds(call_each))
    note("implicit", implicit_seconds(trial) * count)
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
