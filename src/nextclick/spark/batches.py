"""Moving events and results between Spark's Arrow batches, our kernels and the driver."""

import pickle
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow

from nextclick.data.events import Events
from nextclick.data.ids import Ids
from nextclick.readers.numbering import Numbering

_ROWS_PER_BATCH = 100_000


def whole_partition(batches: Iterator[Any]) -> pl.DataFrame | None:
    found = [batch for batch in batches if len(batch)]
    return pl.DataFrame(pyarrow.Table.from_batches(found)) if found else None


def to_batches(frame: pl.DataFrame) -> Iterator[Any]:
    """Spark wants 32-bit offsets, where polars gives 64."""

    def narrow(kind: Any) -> Any:
        if pyarrow.types.is_large_list(kind):
            return pyarrow.list_(narrow(kind.value_type))
        small = {pyarrow.large_string(): pyarrow.string(), pyarrow.large_binary(): pyarrow.binary()}
        return small.get(kind, kind)

    for part in frame.iter_slices(_ROWS_PER_BATCH):
        table = part.to_arrow(compat_level=pl.CompatLevel.oldest())
        schema = pyarrow.schema([(field.name, narrow(field.type)) for field in table.schema])
        yield from table.cast(schema).to_batches()


def events_in(frame: pl.DataFrame, timed: bool) -> Events:
    """Rows of a `LogTable`, which are checked already."""
    sessions, items, visitors = Numbering(), Numbering(), Numbering()
    columns = sessions.add(frame["session_id"]), items.add(frame["item_id"])
    present = {column.name: column for column in frame if column.null_count() < len(column)}
    return Events(
        *columns,
        frame["time"].to_numpy(writable=True),
        Ids(sessions.ids()),
        Ids(items.ids()),
        timed,
        types=present["type"].fill_null(0).to_numpy().astype(np.uint8)
        if "type" in present
        else None,
        visitors=visitors.add(present["visitor_id"]) if "visitor_id" in present else None,
        visitor_ids=Ids(visitors.ids()),
        values=present["value"].to_numpy(writable=True) if "value" in present else None,
        orders=present["order"].fill_null(0).to_numpy(writable=True)
        if "order" in present
        else None,
    )


def gathered(frame: Any, work: Callable[[pl.DataFrame], Any]) -> list[Any]:
    """What `work` gives for each partition that has rows.

    Results come one partition at a time, as Spark limits what a single job sends to the driver.
    """

    def packed(batches: Iterator[Any]) -> Iterator[Any]:
        if (rows := whole_partition(batches)) is not None:
            yield from to_batches(pl.DataFrame({"result": [pickle.dumps(work(rows))]}))

    results = frame.mapInArrow(packed, "result binary").localCheckpoint()
    return [pickle.loads(row.result) for row in results.toLocalIterator()]  # from our own tasks


def collected(frame: Any) -> pl.DataFrame:
    parts: list[pl.DataFrame] = gathered(frame, lambda rows: rows)
    return pl.concat(parts) if parts else pl.DataFrame(frame.toArrow())
