"""Accuracy on logs with carts, purchases and visitors, and `implicit` beside the blend.

    python benchmarks/shops.py tasks DATA      the blend and the baselines on each log and task
    python benchmarks/shops.py implicit DATA   ALS and item kNN, tuned on a validation cut
    python benchmarks/shops.py home DATA       customers' home pages, with and without what they own

DATA has a folder for each log, with train.parquet, test.parquet and perhaps items.parquet.
"""

import argparse
import warnings
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import optuna
import polars as pl
from implicit import nearest_neighbours
from implicit.cpu.als import AlternatingLeastSquares
from implicit.utils import ParameterWarning
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import nextclick
from nextclick.catalogue.catalogue import Catalogue
from nextclick.data.split import Split, last_days
from nextclick.data.units import DAY
from nextclick.evaluation.custom import Custom
from nextclick.evaluation.fold import Fold
from nextclick.evaluation.measure import labelled, measure
from nextclick.evaluation.metrics import gains
from nextclick.evaluation.splits import set_up
from nextclick.evaluation.targets import Targets

PURCHASE, OPENINGS, LIVE = {"goal": "purchase"}, {"openings": True}, {"live": True}
TASKS = {
    "ga4_merch": [PURCHASE, OPENINGS],
    "online_retail": [PURCHASE, OPENINGS | PURCHASE],
    "globo_visitors": [LIVE, LIVE | OPENINGS],
    "retailrocket_buyers": [LIVE, LIVE | PURCHASE, LIVE | OPENINGS],
}
VALIDATION_SESSIONS = 300  # for baskets, each of which gives about 30 targets


def flags(task: dict) -> str:
    return " ".join(
        f"--{name}" if value is True else f"--{name} {value}" for name, value in task.items()
    )


def print_rows(log: str, task: dict, evaluation: nextclick.Evaluation, note: str = "") -> None:
    for result in evaluation.results:
        low, high = result.intervals["hr"]
        figures = f"{result.hr:.4f} ±{(high - low) / 2:.4f} | {result.mrr:.4f}"
        label = f"{log} | `{flags(task)}` | {result.predictions:,} | {result.model}{note}"
        print(f"| {label} | {figures} |", flush=True)


def _anonymous(targets: Targets) -> Targets:
    """The same test cases, for a model that is told nothing of visitors."""
    records, queries = targets.records.copy(), targets.cases.queries.copy()
    records["visitor"] = queries["visitor"] = 0
    return replace(targets, records=records, cases=replace(targets.cases, queries=queries))


def run_tasks(data: Path, logs: list[str], models: list[str], threads: int | None) -> None:
    for log in logs:
        train, test, items = (data / log / f"{name}.parquet" for name in ("train", "test", "items"))
        setup = set_up(train, test, items if items.exists() else None, threads, {})
        (fold,) = setup.folds()  # every task shares what its models train
        blind = None
        if log == "globo_visitors":
            split = replace(fold.split, train=replace(fold.events, visitors=None))
            blind = Fold(split, setup.protocol, threads, fold.catalogue)
        for task in TASKS[log]:
            part = fold.for_task(nextclick.Protocol(**task))
            print_rows(log, task, measure(setup, labelled(models), [part]))
            if blind:
                blind.protocol, blind.targets = part.protocol, _anonymous(part.targets)
                print_rows(
                    log, task, measure(setup, labelled(models[:1]), [blind]), ", without visitors"
                )


def first_time_precision(model, train: pl.DataFrame, test: pl.DataFrame) -> tuple[float, int, int]:
    """Precision@10 against what known customers first buy, their number, and the items listed."""
    pair = ["visitor_id", "item_id"]
    firsts = test.join(train, "visitor_id", "semi").join(train, pair, "anti")
    customers, hits, listed = firsts.group_by("visitor_id").agg("item_id"), 0, set()
    for visitor, bought in customers.iter_rows():
        found = model.recommend([], 10, visitor_id=visitor, goal="purchase", repeats="skip-bought")
        hits += len(set(found.items) & set(bought))
        listed.update(found.items)
    return hits / (10 * len(customers)), len(customers), len(listed)


def owned_first(model, train: pl.DataFrame) -> float:
    """The share of buyers whose home page starts with something that they have bought."""
    buyers = train.filter(event="purchase").drop_nulls("visitor_id").group_by("visitor_id")
    owned = buyers.agg("item_id").iter_rows()
    return np.mean([model.recommend([], 1, visitor_id=who).items[0] in has for who, has in owned])


def run_home(data: Path, models: list[str], threads: int | None) -> None:
    for spec in models:
        folder = data / "online_retail"
        train, test = (pl.read_parquet(folder / f"{name}.parquet") for name in ("train", "test"))
        model = nextclick.fit(train, spec, items=folder / "items.parquet", threads=threads)
        precision, customers, listed = first_time_precision(model, train, test)
        print(f"{spec}, online_retail: precision@10 is {precision:.4f} for {customers:,} customers")
        print(f"{spec}, online_retail: {listed:,} products are listed in all")
        folder = data / "ga4_merch"
        train = pl.read_parquet(folder / "train.parquet")
        model = nextclick.fit(train, spec, items=folder / "items.parquet", threads=threads)
        print(f"{spec}, ga4_merch: {owned_first(model, train):.1%} of buyers own the first item")


class Implicit:
    """A model of `implicit`, with recent events weighted up and the visitor's past in its query.

    Args:
        make: Returns the unfitted model.
        by_visitor: A row of the matrix is a visitor or a guest's session, not any session.
        half_life: The days in which an event loses half its weight in the matrix.
        history: The weight in a query of a recent purchase. An item of the session has 1.
        memory: The days in which that halves.
    """

    def __init__(self, make, by_visitor: bool, half_life: float, history: float, memory: float):
        self.model, self.by_visitor = make(), by_visitor
        self.half_life, self.history, self.memory = half_life, history, memory

    def fit(self, clicks: pl.DataFrame) -> None:
        clicks = clicks.unique(["session_id", "item_id"], maintain_order=True)
        ids, items = np.unique(clicks["item_id"].to_list(), return_inverse=True)
        days = (clicks["time"].max() - clicks["time"]).dt.total_seconds().to_numpy() / 86_400
        sessions, visitors = (
            clicks[name].rank("dense").fill_null(0).to_numpy()
            for name in ("session_id", "visitor_id")
        )
        self.ids, self.numbers = ids, {item: number for number, item in enumerate(ids.tolist())}
        self.visitors = dict(zip(clicks["visitor_id"], visitors.tolist(), strict=True))
        self.visitors.pop(None, None)
        self.past = csr_matrix((self.history * 0.5 ** (days / self.memory), (visitors, items)))
        rows = np.where(self.by_visitor & (visitors > 0), visitors, visitors.max() + sessions)
        weights = 0.5 ** (days / self.half_life)
        kept = weights > 0.01
        rows = np.unique(rows[kept], return_inverse=True)[1]
        matrix = csr_matrix((weights[kept], (rows, items[kept])), (rows.max() + 1, len(ids)))
        self.model.fit(matrix, show_progress=False)

    def recommend(self, session: list, n: int, visitor_id: object) -> list:
        query = np.zeros(len(self.ids))
        if row := self.visitors.get(visitor_id):
            past = slice(*self.past.indptr[row : row + 2])
            query[self.past.indices[past]] = self.past.data[past]
        query[[self.numbers[item] for item in session if item in self.numbers]] += 1
        if not len(items := np.flatnonzero(query > 1e-3 * query.max())):
            return []
        vector = csr_matrix((query[items], items, [0, len(items)]), (1, len(query)))
        found, _ = self.model.recommend(
            0, vector, n, filter_already_liked_items=False, recalculate_user=True
        )
        return self.ids[found].tolist()


def suggested(trial, kind: str) -> Implicit:
    if kind == "ALS":
        make = partial(
            AlternatingLeastSquares,
            factors=trial.suggest_categorical("factors", [32, 64, 128, 256]),
            regularization=trial.suggest_float("regularization", 0.01, 300, log=True),
            alpha=trial.suggest_float("alpha", 0.5, 50, log=True),
            iterations=10,
            random_state=0,
            num_threads=1,
        )
    else:
        similarity = trial.suggest_categorical("similarity", ["Cosine", "TFIDF", "BM25"])
        make = partial(
            getattr(nearest_neighbours, f"{similarity}Recommender"),
            K=trial.suggest_int("K", 2, 1000, log=True),
            num_threads=1,
        )
    return Implicit(
        make,
        by_visitor=trial.suggest_categorical("by_visitor", [False, True]),
        half_life=trial.suggest_float("half_life", 3, 365, log=True),
        history=trial.suggest_float("history", 0.003, 3, log=True),
        memory=trial.suggest_float("memory", 7, 730, log=True),
    )


def tuned(kind: str, validation: Split, task: dict, trials: int) -> optuna.trial.FrozenTrial:
    """The best of a search by NDCG, as `nextclick tune` makes for the built-in models."""
    if not task.get("openings"):
        sample = np.random.default_rng(0).permutation(np.unique(validation.test.sessions))
        chosen = np.isin(validation.test.sessions, sample[:VALIDATION_SESSIONS])
        validation = replace(validation, test=validation.test.take(chosen))
    fold = Fold(validation, nextclick.Protocol(**task), 1, Catalogue())

    def ndcg(trial: optuna.Trial) -> float:
        return gains(fold.run(Custom(suggested(trial, kind))).outcomes.ranks)["ndcg"].mean()

    study = optuna.create_study(
        direction="maximize", sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=8)
    )
    study.optimize(ndcg, trials)
    return study.best_trial


def run_implicit(data: Path, log: str, tasks: list[dict], trials: int) -> None:
    train, test = (
        nextclick.read_clicks(data / log / f"{name}.parquet") for name in ("train", "test")
    )
    validation = last_days(train, np.ptp(test.times) / DAY)  # as long as the test
    for task, kind in product(tasks, ["item kNN", "ALS"]):
        best = tuned(kind, validation, task, trials)
        settings = ", ".join(
            f"{key}={value:.3g}" if type(value) is float else f"{key}={value}"
            for key, value in best.params.items()
        )
        evaluation = nextclick.evaluate(train, suggested(best, kind), test=test, **task)
        print_rows(log, task, evaluation, f" {kind} ({settings})")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=["tasks", "implicit", "home"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--logs", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--models", nargs="+", default=["blend", "history", "trending"])
    parser.add_argument(
        "--trials", type=int, default=24, help="for each model of implicit and task"
    )
    parser.add_argument("--only-openings", action="store_true", help="skip implicit's slow task")
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    if given.part == "home":
        run_home(given.data, given.models, given.threads)
        return
    print("| Log | Task | Targets | Model | HR@20 | MRR@20 |\n|---|---|---|---|---|---|")
    if given.part == "tasks":
        run_tasks(given.data, given.logs, given.models, given.threads)
    else:
        warnings.simplefilter("ignore", ParameterWarning)  # its own weightings make COO matrices
        with threadpool_limits(1):
            tasks = [
                task
                for task in TASKS["online_retail"]
                if "openings" in task or not given.only_openings
            ]
            run_implicit(given.data, "online_retail", tasks, given.trials)


if __name__ == "__main__":
    main()
