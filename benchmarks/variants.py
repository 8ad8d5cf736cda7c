"""Accuracy on online_retail's purchases, with and without a cap on variants: variants.py DATA"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import nextclick
from nextclick.evaluation.splits import set_up
from nextclick.models.spec import parse_spec
from nextclick.retrieval.engine import new_lists
from nextclick.tables import text_table


def main(data: str) -> None:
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
    main(sys.argv[1])
