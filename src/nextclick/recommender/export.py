"""Many lists as a table, written part by part so that memory stays flat."""

import os
import secrets
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from nextclick.compiled import Array
from nextclick.data.clicks import Clicks
from nextclick.data.order import in_session_order
from nextclick.errors import InputError
from nextclick.index.ids import Id, session_keys
from nextclick.progress import progress
from nextclick.recommender.answer import Request
from nextclick.recommender.runner import Runner, in_parts, new_lists

_ROWS_PER_PART = 200_000
_FORMATS = ".parquet", ".csv", ".jsonl", ".ndjson"


def id_series(ids: list[Id]) -> pl.Series:
    """Integers if all are, and otherwise text."""
    if all(type(value) is int and abs(value) < 2**63 for value in ids):
        return pl.Series(ids, dtype=pl.Int64)
    return pl.Series(list(map(str, ids)), dtype=pl.String)


def _queries(
    runner: Runner, sessions: Clicks | None, ids: pl.Series
) -> tuple[pl.Series, Array, Array]:
    """What each list is for, then clicks and queries as `answer` takes them."""
    index = runner.index
    if sessions is None:
        clicks = np.arange(len(ids), dtype=np.uint32)
        known = index.store.items["degree"][: len(ids)] > 0
        known[runner.permits.numbers[runner.permits.numbers < len(ids)]] = True
        starts = np.flatnonzero(known)
        return (
            ids.gather(starts).alias("for_item_id"),
            clicks,
            np.column_stack([starts, starts + 1, 0 * starts]),
        )
    order = in_session_order(sessions)
    numbers, starts, lengths = np.unique(
        sessions.sessions[order], return_index=True, return_counts=True
    )
    items = np.array(index.vocabulary.find_all(sessions.item_ids.to_list()), np.uint32)
    names = sessions.session_ids.gather(numbers).alias("session_id")
    return (
        names,
        items[sessions.items[order]],
        np.column_stack([starts, starts + lengths, session_keys(names)]),
    )


def list_frames(
    runner: Runner, request: Request, sessions: Clicks | None, threads: int | None
) -> Iterator[pl.DataFrame]:
    """A row for each listed item: for every session, or else for every item as a first click."""
    ids = id_series(runner.index.vocabulary.ids[: runner.index.total("items")])
    titles = None
    if column := runner.catalogue.columns.get("title"):
        codes = np.zeros(len(runner.index.vocabulary.ids), np.uint32)
        codes[runner.permits.numbers] = column.codes[: len(runner.permits.numbers)]
        titles = pl.Series(
            [None if v is None else str(v) for v in column.values], dtype=pl.String
        ).gather(codes)
    names, clicks, queries = _queries(runner, sessions, ids)
    size = _ROWS_PER_PART // request.n + 1
    with progress("Recommending", len(queries)) as advance:
        for first in range(0, max(len(queries), 1), size):
            part = queries[first : first + size]
            lists = new_lists(len(part), request.n)
            in_parts(
                len(part), threads, partial(runner.many, request, clicks, part, lists), advance
            )
            rows, places = np.nonzero(np.arange(request.n) < lists.counts[:, :1])
            items = lists.items[rows, places]
            columns = {
                names.name: names.gather(first + rows),
                "rank": places + 1,
                "item_id": ids.gather(items),
                "score": lists.scores[rows, places],
            }
            yield pl.DataFrame(
                columns | ({} if titles is None else {"title": titles.gather(items)})
            )


def write_frames(frames: Iterable[pl.DataFrame], path: str | os.PathLike[str]) -> int:
    """Write one or more frames of one schema, by the path's suffix. Returns their rows.

    An earlier file stays whole until this one is.
    """
    target, rest, rows = Path(path), iter(frames), 0
    if (suffix := target.suffix.lower()) not in _FORMATS:
        raise InputError(f"{target} must end in {', '.join(_FORMATS[:3])}")
    first = next(rest)

    def source(*_: Any) -> Iterator[pl.DataFrame]:
        nonlocal rows
        for frame in chain([first], rest):
            rows += len(frame)
            yield frame

    table = register_io_source(source, schema=first.schema)
    pending = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        pending.touch()
        if suffix == ".parquet":
            table.sink_parquet(pending)
        elif suffix == ".csv":  # a spreadsheet would run text that starts like a formula
            text = pl.col(pl.String)
            risky = text.str.contains(r"^\s*[-=+@\t\r]") & ~text.str.contains(r"^-\d+$")
            table.with_columns(
                pl.when(risky).then("'" + text).otherwise(text).name.keep()
            ).sink_csv(pending, include_bom=True)
        else:
            table.sink_ndjson(pending)
        pending.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(target)) from None
    finally:
        pending.unlink(missing_ok=True)
    return rows
