"""Choosing the sessions that queries can reach, which are all that the driver needs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from pyspark.sql import Window
from pyspark.sql import functions as sql

from nextclick.data.events import Events
from nextclick.errors import whole_number
from nextclick.index.unpack import SetAside
from nextclick.models.base import Model
from nextclick.models.blend.history import MOST_SESSIONS
from nextclick.progress import notes
from nextclick.spark.batches import collected, events_in
from nextclick.spark.table import LogTable

LEAST_KEPT = 2000
HISTORY_EVENTS = 100_000_000
_READ_HISTORIES = "blend", "history", "recent"


def _sessions_read(model: Model) -> int:
    return int(getattr(model, "k_recent", LEAST_KEPT)) * (4 if model.name == "blend" else 1)


@dataclass(frozen=True)
class Pruning:
    keep: int  # sessions of each item
    keep_history: int  # events of all visitors' histories together

    @classmethod
    def of(
        cls, models: list[Model], keep: int | None, keep_history: int | None, at_least: int = 0
    ) -> Self:
        """By default, one session more than a query reads, as its own may be among them."""
        if keep is None:
            keep = max(at_least, *map(_sessions_read, models)) + 1
        if keep_history is None:
            keep_history = HISTORY_EVENTS * any(model.name in _READ_HISTORIES for model in models)
        return cls(
            whole_number("keep", keep, 1, 10**9),
            whole_number("keep_history", keep_history, 0, 10**9),
        )

    def _histories(self, frame: Any) -> Any:
        """Each visitor's latest sessions. If they are too many, the oldest of them go."""
        newest_first = Window.partitionBy("visitor_id").orderBy(sql.desc("at"))
        sessions = (
            frame.where(sql.col("visitor_id").isNotNull())
            .groupBy("visitor_id", "session_id", "start", "length")
            .agg(sql.min(sql.struct("time", "row")).alias("at"))
            .withColumn("place", sql.row_number().over(newest_first))
            .where(sql.col("place") <= MOST_SESSIONS + 1)
            .localCheckpoint()
        )
        events = sessions.agg(sql.sum("length")).first()[0] or 0
        if events > self.keep_history:
            lost = 1 - self.keep_history / events
            (cut,) = sessions.approxQuantile("start", [lost], 0.001)
            sessions = sessions.where(sql.col("start") > cut)
            notes.warning(
                "Visitors' histories hold %s events, and only about the latest %s are kept.",
                f"{events:,}",
                f"{self.keep_history:,}",
            )
        return sessions.select("session_id")

    def apply(self, table: LogTable) -> tuple[Events, SetAside]:
        """Each item's latest sessions and its first, visitors' histories, and counts of others."""
        pairs = (
            table.frame.groupBy("session_id", "item_id")
            .agg(sql.min(sql.struct("time", "row")).alias("at"))
            .localCheckpoint()
        )
        items = (
            pairs.groupBy("item_id")
            .agg(sql.count("*").alias("count"), sql.min_by("session_id", "at").alias("session_id"))
            .localCheckpoint()
        )
        place = sql.row_number().over(Window.partitionBy("item_id").orderBy(sql.desc("at")))
        recent = pairs.withColumn("place", place).where(sql.col("place") <= self.keep)
        kept = recent.select("session_id").union(items.select("session_id"))
        if self.keep_history and "visitor_id" in table.frame.columns:
            kept = kept.union(self._histories(table.frame))
        rows = table.frame.join(kept.distinct(), "session_id", "left_semi").drop("start", "length")
        events = events_in(collected(rows).sort("row"), table.timed).anonymous()

        counts = collected(items.select("item_id", "count"))
        ids = events.item_ids.series().cast(counts["item_id"].dtype).to_frame("item_id")
        exact = ids.join(counts, "item_id", "left", maintain_order="left")["count"].to_numpy()
        held = pl.Series(events.sessions.astype(np.int64) << 32 | events.items).unique().to_numpy()
        pruned = exact - np.bincount(held & 0xFFFFFFFF, minlength=len(exact))
        sessions = pairs.select("session_id").distinct().count() - len(events.session_ids)
        return events, SetAside(pruned_sessions=sessions, pruned_items=pruned.astype(np.uint32))
