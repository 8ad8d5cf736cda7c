"""A log as a Spark table of checked events, in which no session is split between partitions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from pyspark.sql import functions as sql

from nextclick.data.split import Starts, find_cut
from nextclick.evaluation.splits import copied_sessions, report_overlap
from nextclick.index.index import report_robots
from nextclick.spark.batches import events_in, gathered


@dataclass(frozen=True)
class LogTable:
    """`frame` has session_id, item_id, time in microseconds, row, and the session's start and
    length. If the log has them, it also has visitor_id, type (null for a view), value and the
    key of an order."""

    frame: Any
    timed: bool

    def where(self, condition: Any) -> "LogTable":
        return replace(self, frame=self.frame.where(condition))

    def without_robots(self, bound: int) -> tuple["LogTable", int]:
        """Drop the sessions of over `bound` clicks, and count them."""
        robots = self.frame.where(sql.col("length") > bound).select("session_id").distinct().count()
        report_robots(robots, bound)
        return self.where(sql.col("length") <= bound), robots

    def without_copies_of(self, train: "LogTable") -> tuple["LogTable", int]:
        """Drop the sessions that the training log holds too, and count them."""
        name, timed = sql.col("session_id").cast("string"), (train.timed, self.timed)
        sides = [
            table.frame.withColumns({"session_id": name, "side": sql.lit(side)})
            .withColumn("item_id", sql.col("item_id").cast("string"))
            .drop("visitor_id", "value", "order")
            for side, table in enumerate([train, self])
        ]

        def copies_in(rows: pl.DataFrame) -> list[str]:
            logs = [events_in(rows.filter(side=n).sort("row"), timed[n]) for n in (0, 1)]
            ids = logs[1].session_ids
            return ids.series().filter(np.isin(ids.keys(), copied_sessions(*logs))).to_list()

        both = sides[0].join(sides[1], "session_id", "left_semi")
        both = both.unionByName(sides[1], allowMissingColumns=True).repartition("session_id")
        copies = [(copy,) for part in gathered(both, copies_in) for copy in part]
        if not copies:
            return self, 0
        names = sql.broadcast(self.frame.sparkSession.createDataFrame(copies, "copy string"))
        rest = self.frame.join(names, name == names["copy"], "left_anti")
        report_overlap(len(copies), nothing_left=rest.isEmpty())
        return replace(self, frame=rest), len(copies)

    def cut(self, days: float) -> tuple["LogTable", "LogTable", str]:
        """As `last_days`: the clicks to train on, the sessions to test on, and a description."""
        starts = (
            self.frame.where(sql.col("time") == sql.col("start"))
            .select("session_id", "start")
            .distinct()
        )
        count, first = starts.agg(sql.count("*"), sql.min("start")).first()
        cut, description = find_cut(
            Starts(
                count,
                first,
                since=lambda time: starts.where(sql.col("start") >= time).count(),
                latest=lambda k: (
                    starts.orderBy(sql.desc("start")).limit(k).agg(sql.min("start")).first()[0]
                ),
                after=lambda time: (
                    starts.where(sql.col("start") > time).agg(sql.min("start")).first()[0]
                ),
            ),
            self.frame.agg(sql.max("time")).first()[0],
            self.timed,
            days,
        )
        return self.where(sql.col("time") < cut), self.where(sql.col("start") >= cut), description
