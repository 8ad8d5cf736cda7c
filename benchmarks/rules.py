"""What list rules and widgets cost.

rules.py time [MODEL...]
rules.py widgets [400 | 2,000,000]
rules.py variants DATA, for online_retail
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import thread_time
from typing import Any

import numpy as np
import polars as pl

import nextclick
from nextclick.evaluation.splits import set_up
from nextclick.models.spec import parse_spec
from nextclick.retrieval.engine import new_lists
from nextclick.tables import text_table

SHOPS = {"400": (50_000, 400), "2,000,000": (1_000_000, 2_000_000)}
SESSIONS, ROUNDS, CANDIDATES = 1000, 5, 200
RULES: dict[str, Any] = {
    "where": {"price": {"max": 100}},
    "boost": [{"where": {"category": "Audio"}, "by": 1.5}],
    "at_most": {"family": 1},
}
WIDGETS: dict[str, Any] = {
    "together": {"fill": False},
    "recent": {},
    "newest": {},
    "popular": {"goal": "purchase"},
    "trending": {"goal": "purchase"},
    "history": {"goal": "purchase"},
    "content": {},
}


def microseconds(calls: dict[str, Callable[[Any], object]], sessions: list[Any]) -> list[float]:
    """CPU time of a call, in the best of several rounds in which the calls take turns."""
    best = dict.fromkeys(calls, np.inf)
    for _ in range(ROUNDS):
        for name, call in calls.items():
            started = thread_time()
            for session in sessions:
                call(session)
            best[name] = min(best[name], (thread_time() - started) / len(sessions) * 1e6)
    return list(best.values())


def time(*specs: str) -> None:
    rows = [["Items", "Model", "Plain µs", "Three rules", "Same group", "Other category", "Rank"]]
    for size, (clicks, items) in SHOPS.items():
        shop = nextclick.simulate_shop(clicks, items)
        # Renamed, so that a plain list has no cap.
        table = shop.items.select("item_id", "category", "price", family="item_group_id")
        log = shop.clicks.to_frame()
        visits = log.group_by("session_id", maintain_order=True).agg("item_id")
        sessions = visits["item_id"].tail(SESSIONS).to_list()
        page = log["item_id"].unique().sort().sample(CANDIDATES, seed=0).to_list()
        for spec in specs or ("blend", "cknn"):
            model = nextclick.fit(shop.clicks, spec, items=table)
            calls = {
                "plain": model.recommend,
                "rules": partial(model.recommend, **RULES),
                "same": partial(model.recommend, where={"family": {"same": True}}),
                "other": partial(model.recommend, where={"category": {"same": False}}),
                "rank": partial(model.rank, candidates=page),
            }
            plain, *others = microseconds(calls, sessions)
            rows.append([size, spec, f"{plain:.0f}", *(f"{each / plain:.2f}x" for each in others)])
    print(text_table(rows, "<<"))


def milliseconds(call: Callable[[], object]) -> str:
    started = thread_time()
    call()
    return f"{(thread_time() - started) * 1000:.1f}"


def with_extremes(log: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Adds 20,000 orders of one item, and gives 3,000 of them to the visitor -1."""
    best, row = log["item_id"][0], np.arange(80_000)
    others = log["item_id"].sample(len(row), with_replacement=True, seed=0)
    orders = pl.DataFrame(
        {
            "session_id": -1 - row // 4,
            "item_id": np.where(row % 4, others, best),
            "time": log["time"].gather(row // 4),
            "event": "purchase",
            "visitor_id": np.where(row < 12_000, -1, -2 - row // 4),
        }
    )
    return pl.concat([log, orders], how="diagonal_relaxed"), best


def widgets(*sizes: str) -> None:
    """Microseconds for a list, and milliseconds to prepare a model: at first, and at a snapshot."""
    rows = [["Items", "Model", "Session", "Best seller", "Long history", "First", "Snapshot"]]
    for size in sizes or SHOPS:
        shop = nextclick.simulate_shop(*SHOPS[size])
        log = shop.clicks.to_frame()
        visits = log.group_by("session_id", maintain_order=True).agg("item_id")
        log, best = with_extremes(log)
        model = nextclick.fit(log, items=shop.items.select("item_id", "title", "category"))
        cases = [
            (visits["item_id"].tail(SESSIONS).to_list(), None),
            ([[best]] * 100, None),
            ([[]] * 100, -1),
        ]
        for name, options in ({"blend": {}} | WIDGETS).items():
            if name != "blend":  # so that no figure counts loading a kernel
                nextclick.fit(log.head(100), name).recommend([best])
            call = partial(model.recommend, model=name, **options)
            first = milliseconds(partial(call, [best]))
            costs = [
                microseconds({name: partial(call, visitor_id=visitor)}, sessions)[0]
                for sessions, visitor in cases
            ]
            snapshot = milliseconds(model._writer.rebuild)
            rows.append([size, name, *(f"{cost:.0f}" for cost in costs), first, snapshot])
    print(text_table(rows, "<<"))
    print("Each snapshot also prepares the models above it.")


def variants(data: str) -> None:
    """Accuracy on purchases with and without one item of each family."""
    train, test, items = (
        Path(data, "online_retail", f"{name}.parquet") for name in ("train", "test", "items")
    )
    (fold,) = set_up(train, test, items, None, {"goal": "purchase"}).folds()
    searcher, cases = fold.searcher(parse_spec("blend")), fold.targets.cases
    table = pl.read_parquet(items)
    family_of = dict(zip(table["item_id"], table["family"].rank("dense"), strict=True))
    families = np.array([family_of.get(item) or 0 for item in searcher.index.vocabulary.ids])
    rows = [["at_most", "HR@20", "HR@20 of the family", "Families in a list"]]
    for at_most in (None, {"family": 2}, {"family": 1}):
        request = searcher.request(nextclick.ListOptions(goal="purchase", at_most=at_most))
        lists = new_lists(len(cases), request.n)
        searcher.many(request, cases.clicks, cases.queries, lists, slice(0, len(cases)))
        assert (lists.counts[:, 0] == request.n).all()
        listed, wanted = families[lists.items], families[cases.targets, None]
        hits = lists.items == cases.targets[:, None]
        related = hits | (listed == wanted) & (wanted > 0)
        distinct = (np.diff(np.sort(listed), prepend=-1) > 0).sum(axis=1).mean()
        shares = (f"{found.any(axis=1).mean():.3f}" for found in (hits, related))
        rows.append([str(at_most), *shares, f"{distinct:.1f}"])
    print(text_table(rows))


if __name__ == "__main__":
    if sys.argv[1:2] not in (["time"], ["widgets"], ["variants"]):
        sys.exit(__doc__)
    {"time": time, "widgets": widgets, "variants": variants}[sys.argv[1]](*sys.argv[2:])
