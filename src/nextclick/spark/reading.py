"""A log becomes a `LogTable`. Executors run the ordinary reader on whole sessions and visitors."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple

import polars as pl
from pyspark import AccumulatorParam
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from nextclick.data.event_types import VIEW
from nextclick.data.reading import Reading
from nextclick.data.units import SECOND
from nextclick.errors import InputError
from nextclick.readers.formats.paths import TABLE_FORMATS, table_format_error
from nextclick.readers.logs.collector import Collector
from nextclick.readers.logs.read import report
from nextclick.readers.logs.roles import LogLayout
from nextclick.readers.options import ReadOptions
from nextclick.readers.parts import Part, shown
from nextclick.readers.row_checks import NO_VALUE
from nextclick.spark.batches import to_batches, whole_partition
from nextclick.spark.table import LogTable

ROWS_PER_PARTITION = 4_000_000
_SAMPLE = 10_000  # rows, from which the driver tells the columns' roles
_ROW = "nextclick_row"
_WITHIN_PARTITION = 33  # the low bits of Spark's row ids
_IDS = "session_id", "item_id", "visitor_id"
_SCHEMA = (
    "session_id string, item_id string, visitor_id string, type byte, value double, "
    "order long, time long, row long, start long, length long"
)


class _Outcome(NamedTuple):
    """What an executor tells the driver of one partition."""

    events: int
    reading: Reading
    tallies: list[pl.DataFrame]
    wordy: list[str]  # the columns of ids that are not all 64-bit integers


class _Appending(AccumulatorParam[list[_Outcome]]):  # type: ignore[misc]
    def zero(self, value: list[_Outcome]) -> list[_Outcome]:
        return []

    def addInPlace(self, value1: list[_Outcome], value2: list[_Outcome]) -> list[_Outcome]:
        return value1 + value2


def _frame_of(spark: Any, source: Any) -> Any:
    if isinstance(source, DataFrame):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"give a Spark DataFrame or a Parquet path, not a {type(source).__name__}")
    for mark, name in TABLE_FORMATS.items():
        with suppress(AnalysisException):  # the path does not exist
            spark.read.format("binaryFile").load(f"{os.fspath(source)}/{mark}")
            raise table_format_error(source, name)
    return spark.read.parquet(os.fspath(source))


def _numbered(frame: Any) -> tuple[Any, int]:
    """The frame with its rows numbered from 0, which breaks ties in time; and their count."""
    frame = frame.withColumn(_ROW, sql.monotonically_increasing_id())
    partition = sql.shiftright(_ROW, _WITHIN_PARTITION).cast("int")
    sizes = dict(frame.groupBy(partition).count().collect())
    starts = list(
        accumulate((sizes.get(at, 0) for at in range(max(sizes, default=0) + 1)), initial=0)
    )
    first = sql.lit(starts).cast("array<long>")[partition]
    return frame.withColumn(_ROW, first + sql.col(_ROW) % (1 << _WITHIN_PARTITION)), starts[-1]


def _owner(frame: Any, layout: LogLayout) -> Any:
    """A value that all rows of one session share: its id, or else its visitor's."""
    roles = [role for role in ("session", "order", "visitor") if role in layout.columns]
    names = [layout.columns[role] for role in roles]
    owners = []
    for name in names + [layout.fallbacks[name] for name in names if name in layout.fallbacks]:
        steps = [name] if name in frame.columns else name.split(".")
        column = sql.col(".".join(f"`{step}`" for step in steps))
        if steps[1:] and dict(frame.dtypes).get(steps[0]) == "string":  # JSON in a cell
            path = "".join(f"['{step}']" for step in steps[1:])
            column = sql.get_json_object(sql.col(f"`{steps[0]}`"), f"${path}")
        ((_, kind),) = frame.select(column).dtypes
        if kind.startswith("array"):
            raise InputError(f"with Spark, {shown(name)} cannot be in a list; explode it first")
        text = sql.hex(column) if kind == "binary" else column.cast("string")
        owners.append(sql.when(~text.isin("", "NaN", *NO_VALUE), text))
    return sql.coalesce(*owners)


def _checked(
    part: pl.DataFrame, options: ReadOptions, layout: LogLayout
) -> tuple[pl.DataFrame, _Outcome]:
    part, collector = part.sort(_ROW), Collector(options, layout)
    rows = collector.add(Part(part.drop(_ROW), "the log", lambda row: f"row {part[_ROW][row]}"))
    assert rows is not None
    events, numbers = collector.events(), rows.surviving(part[_ROW]).to_numpy()
    found = events.to_frame()
    wordy = [name for name in _IDS if len(found) and found.schema.get(name, pl.Int64) != pl.Int64]
    time, kind = pl.col("time"), pl.Series(events.column("types")).cast(pl.Int8)
    found = found.select(
        *(pl.col(n).cast(str) if n in found else pl.lit(None, pl.String).alias(n) for n in _IDS),
        type=kind.replace(VIEW, None),
        value=pl.Series(events.column("values"), nan_to_null=True),
        order=pl.Series(events.column("orders")).replace(0, None),
        time=events.times if events.timed else numbers[events.times // SECOND] * SECOND,
        row=numbers,
    ).with_columns(
        start=time.min().over("session_id"), length=pl.len().over("session_id").cast(pl.Int64)
    )
    return found, _Outcome(len(found), collector.reading, collector.words.tallies, wordy)


def _report(collector: Collector, outcomes: list[_Outcome]) -> None:
    """Say on the driver what the executors left out, as one reader of the whole log would."""
    reading = collector.reading
    for outcome in outcomes:
        collector.words.tallies += outcome.tallies
        reading.bad_rows += outcome.reading.bad_rows
        reading.first_bad_row = reading.first_bad_row or outcome.reading.first_bad_row
        for remark in outcome.reading.remarks:
            reading.remark(remark)
    collector.words.finish(reading)
    report(reading)
    if not any(outcome.events for outcome in outcomes):
        raise InputError("the log has no clicks")


def read_table(spark: Any, source: Any, options: ReadOptions) -> LogTable:
    """From a Spark DataFrame or a Parquet path."""
    frame, collector = _frame_of(spark, source), Collector(options)
    sample = pl.DataFrame(frame.limit(_SAMPLE).toArrow())
    layout = collector.layout_for(Part(sample, "the log", str))
    paths = [*layout.columns.values(), *layout.fallbacks.values()]
    used = [name for name in frame.columns if any(f"{p}.".startswith(f"{name}.") for p in paths)]
    frame, rows = _numbered(frame.select(*(f"`{name}`" for name in used)))
    outcomes = spark.sparkContext.accumulator([], _Appending())

    def check(batches: Iterator[Any]) -> Iterator[Any]:
        if (part := whole_partition(batches)) is not None:
            found, outcome = _checked(part, options, layout)
            outcomes.add([outcome])
            yield from to_batches(found)

    partitions = max(spark.sparkContext.defaultParallelism, math.ceil(rows / ROWS_PER_PARTITION))
    frame = frame.repartition(partitions, _owner(frame, layout))
    frame = frame.mapInArrow(check, _SCHEMA).localCheckpoint()
    _report(collector, outcomes.value)
    wordy = {name for outcome in outcomes.value for name in outcome.wordy}
    frame = frame.withColumns({n: frame[n].cast("long") for n in _IDS if n not in wordy})
    unused = ["visitor_id"] * ("visitor" not in layout.columns)
    unused += ["type", "value"] * (not layout.has_types)
    unused += ["order"] * (layout.order_column is None)
    return LogTable(frame.drop(*unused), "time" in layout.columns)
