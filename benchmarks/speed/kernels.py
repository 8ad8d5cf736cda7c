"""A model's kernel on a real log's test sessions, as `evaluate` runs it."""

from pathlib import Path
from typing import Any

import numpy as np

import nextclick
from nextclick.evaluation.evaluate import set_up
from nextclick.models.spec import parse_spec
from nextclick.retrieval.engine import new_lists
from speed.figures import seconds

LISTED = 20


def fold_of(folder: str) -> Any:
    files = Path(folder, "train.parquet"), Path(folder, "test.parquet")
    (fold,) = set_up(*files, None, None, {"repeats": "allow"}).folds()
    return fold


class Kernel:
    """Its lists never hold the current item."""

    def __init__(self, fold: Any, spec: str, fill: bool) -> None:
        self._searcher, self._cases = fold.searcher(parse_spec(spec)), fold.targets.cases
        self._request = self._searcher.request(nextclick.ListOptions(n=LISTED, fill=fill))
        self._lists = new_lists(len(self._cases), LISTED)
        self._predict(1)  # compiles

    def _predict(self, count: int) -> None:
        clicks, queries = self._cases.clicks, self._cases.queries
        self._searcher.many(self._request, clicks, queries, self._lists, slice(0, count))

    def seconds_each(self) -> float:
        return seconds(self._predict, len(self._cases)) / len(self._cases)

    def hits(self) -> int:
        """Of the latest pass."""
        is_listed = np.arange(LISTED) < self._lists.counts[:, :1]
        is_target = self._lists.items == self._cases.targets[:, None]
        return int(np.count_nonzero(is_listed & is_target))
