"""The demo's shop: one simulated log, moved in time so that its last day is still to come."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import polars as pl

from nextclick.data.timestamps import wall_clock
from nextclick.simulation.simulate import simulate_shop

FITTED_DAYS, SERVED_DAYS = 30, 14


def _dated(items: pl.DataFrame, now: pl.Expr) -> pl.DataFrame:
    """A product came out every two hours, in no order of category."""
    age = pl.col("item_group_id").hash().rank("dense").cast(pl.Int64) * 2
    published = (now - pl.duration(hours=age)).dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    return items.with_columns(published=published)


@dataclass(frozen=True)
class DemoShop:
    items: pl.DataFrame
    export: pl.DataFrame  # the events that the model is fitted to
    past: pl.DataFrame  # those since, while the placements were running
    future: pl.DataFrame

    @classmethod
    def simulated(cls, events: int = 120_000, items: int = 960) -> Self:
        shop = simulate_shop(events, items, FITTED_DAYS + SERVED_DAYS + 1)
        log, time = shop.clicks.to_frame(), pl.col("time")
        now = pl.lit(wall_clock()).cast(log.schema["time"])
        log = log.with_columns(time - time.min() + (now - timedelta(FITTED_DAYS + SERVED_DAYS)))
        ended = time.max().over("session_id")
        went_live = now - timedelta(SERVED_DAYS)
        return cls(
            _dated(shop.items, now),
            log.filter(ended < went_live),
            log.filter(ended.is_between(went_live, now)),
            log.filter(ended > now),
        )

    def _most_bought(self, *names: str) -> int:
        bought = self.export.filter(event="purchase").drop_nulls(list(names))
        return int(bought.group_by(names).len().sort("len", *names)[names[0]][-1])

    def bestseller(self) -> int:
        return self._most_bought("item_id")

    def regular(self) -> int:
        """The visitor who has bought one item the most often."""
        return self._most_bought("visitor_id", "item_id")
