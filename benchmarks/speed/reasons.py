"""A list with reasons, beside the same list without them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import nextclick
from speed.bench import SHOPS, Bench, latest_visits
from speed.figures import Figures, Table, duration, seconds_each

_QUICK_TO_TRAIN = "blend:examples=30000"  # a list takes as long as with more


def explaining(shop: str) -> Iterator[Figures]:
    log = Path(shop, "log.parquet")
    model = nextclick.fit(log, _QUICK_TO_TRAIN, items=Path(shop, "feed.csv"))
    visits = list(latest_visits(log, 500))

    def ask(visit: Any, explain: bool) -> None:
        _, events, visitor = visit
        model.recommend(events, visitor_id=visitor, explain=explain)

    ask(visits[0], explain=True)
    yield {}
    while True:
        yield {
            "plain": seconds_each(partial(ask, explain=False), visits),
            "explained": seconds_each(partial(ask, explain=True), visits),
        }


def _table(by_shop: tuple[Figures, ...]) -> Table:
    return [
        ["", *(f"The {name} shop" for name in SHOPS)],
        ["Without reasons", *(duration(each["plain"]) for each in by_shop)],
        ["With reasons", *(duration(each["explained"]) for each in by_shop)],
        ["Times as long", *(f"**{each['explained'] / each['plain']:.1f}**" for each in by_shop)],
    ]


def measure(bench: Bench) -> list[Table]:
    by_shop = [bench.in_turns(bench.choose(4, 1), explaining, bench.shop(name)) for name in SHOPS]
    return list(map(_table, zip(*by_shop, strict=True)))
