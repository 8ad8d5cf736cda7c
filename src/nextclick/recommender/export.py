"""Many lists as a table, written part by part so that memory stays flat."""

import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from nextclick.data.event_types import EVENT_TYPES
from nextclick.data.events import Events
from nextclick.data.ids import Ids
from nextclick.errors import InputError
from nextclick.index.layout import ITEM_BITS, TYPE_BITS, TYPE_SHIFT
from nextclick.jit import Array
from nextclick.progress import notes, progress
from nextclick.readers.feeds.frames import series_of
from nextclick.readers.options import ReadKeywords
from nextclick.retrieval.engine import new_lists
from nextclick.retrieval.options import ListOptions, list_options
from nextclick.retrieval.query import QUERY, as_clicks
from nextclick.runtime.requests import ALL_FIELDS
from nextclick.runtime.searcher import Searcher, UserContext
from nextclick.threads import in_parts

_ROWS_PER_PART = 200_000
_OWN_COLUMNS = "for_item_id", "session_id", "visitor_id", "rank", "item_id", "score", "reason"
_FORMATS = ".parquet", ".csv", ".jsonl", ".ndjson"


def split_keywords(n: int, keywords: Mapping[str, Any]) -> tuple[ListOptions, ReadKeywords]:
    """The fields of `ListOptions`, and the rest, which are for reading a log."""
    names = ListOptions.__struct_fields__
    listing: Any = {name: value for name, value in keywords.items() if name in names}
    reading: Any = {name: value for name, value in keywords.items() if name not in names}
    return list_options(n, listing), reading


def _queries(
    searcher: Searcher, whom: Events | Ids | None, ids: pl.Series
) -> tuple[pl.Series, Array, Array]:
    """What each list is for, then clicks and queries as `answer` takes them."""
    index = searcher.index
    if isinstance(whom, Ids):
        queries = np.zeros(len(whom), QUERY)
        queries["visitor"] = whom.keys()
        return whom.series().alias("visitor_id"), np.empty(0, np.uint32), queries
    if whom is None:
        clicks = np.arange(len(ids), dtype=np.uint32)
        known = index.arrays.items["degree"][: len(ids)] > 0
        known |= searcher.filter_cache.rows[: len(ids)] > 0
        starts = np.flatnonzero(known)
        queries = np.zeros(len(starts), QUERY)
        queries["start"], queries["end"] = starts, starts + 1
        return ids.gather(starts).alias("for_item_id"), clicks, queries
    ordered = whom.take(whom.session_order())
    numbers, starts, lengths = np.unique(ordered.sessions, return_index=True, return_counts=True)
    items = np.array(index.vocabulary.find_all(whom.item_ids.to_list()), np.uint32)
    queries = np.zeros(len(starts), QUERY)
    queries["start"], queries["end"] = starts, starts + lengths
    queries["session"], visitors = whom.session_ids.keys()[numbers], ordered.visitor_keys()
    named = np.flatnonzero(visitors)
    queries["visitor"][np.searchsorted(starts, named, side="right") - 1] = visitors[named]
    clicks = as_clicks(items[ordered.items], ordered.column("types"))
    return whom.session_ids.series().gather(numbers).alias("session_id"), clicks, queries


def _attributes(searcher: Searcher, fields: list[str] | None) -> dict[str, pl.Series]:
    """By item number: the fields that were asked for, or else any titles."""
    catalogue, rows = searcher.catalogue, searcher.filter_cache.rows.astype(np.int64) - 1
    names = ["title"] * bool(catalogue.find_name("title")) if fields is None else list(fields)
    if ALL_FIELDS in names:
        names = [name for name in [*names, *catalogue.columns] if name != ALL_FIELDS]
    found, places = {}, pl.Series(rows).replace(-1, None)
    for name in names:
        values = series_of(catalogue.shown(name, np.arange(len(catalogue))))
        found[f"item_{name}" if name in _OWN_COLUMNS else name] = values.gather(places)
    return found


def _reasons(searcher: Searcher, options: ListOptions, clicks: Array, queries: Array) -> list[str]:
    ids, reasons = searcher.index.vocabulary.ids, []
    for start, end, session, visitor in queries.tolist():
        events = [
            (ids[click & ITEM_BITS], EVENT_TYPES[(click & TYPE_BITS) >> TYPE_SHIFT])
            for click in clicks[start:end].tolist()
            if click & ITEM_BITS < len(ids)
        ]
        user = UserContext(events, None, session, visitor)
        reasons += searcher.recommend(user, options).reasons or []
    return reasons


def list_frames(
    searcher: Searcher, options: ListOptions, whom: Events | Ids | None, threads: int | None
) -> Iterator[pl.DataFrame]:
    """A row for each listed item: for each session or visitor, or else for every item."""
    request = searcher.request(options)
    if note := searcher.note_on(options):
        notes.warning(note)
    ids = Ids(searcher.index.vocabulary.ids[: searcher.index.total("items")]).series()
    attributes = _attributes(searcher, options.fields)
    names, clicks, queries = _queries(searcher, whom, ids)
    size, every_place = _ROWS_PER_PART // request.n + 1, np.arange(request.n)
    with progress("Recommending", len(queries)) as advance:
        for first in range(0, max(len(queries), 1), size):
            part = queries[first : first + size]
            lists = new_lists(len(part), request.n)
            in_parts(
                len(part), threads, partial(searcher.many, request, clicks, part, lists), advance
            )
            shown = (every_place >= request.offset) & (every_place < lists.counts[:, :1])
            rows, places = np.nonzero(shown)
            items = lists.items[rows, places]
            columns = {
                names.name: names.gather(first + rows),
                "rank": places + 1,
                "item_id": ids.gather(items),
                "score": lists.scores[rows, places],
            }
            if options.explain:
                reasons = _reasons(searcher, options, clicks, part)
                columns["reason"] = pl.Series(reasons, dtype=pl.String)
            yield pl.DataFrame(
                columns | {name: values.gather(items) for name, values in attributes.items()}
            )


def write_frames(
    frames: Iterable[pl.DataFrame], path: str | os.PathLike[str], quoted: bool = False
) -> int:
    """Write one or more frames of one schema, by the path's suffix. Returns their rows.

    An earlier file stays whole until this one is. With `quoted`, a CSV file tells text from
    numbers by its quotes.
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
            table = table.with_columns(pl.col(pl.List(pl.String)).list.join("|"))
            text = pl.col(pl.String)
            risky = text.str.contains(r"^'*\s*[-=+@\t\r]") & ~text.str.contains(r"^-\d+$")
            table.with_columns(
                pl.when(risky).then("'" + text).otherwise(text).name.keep()
            ).sink_csv(pending, include_bom=True, quote_style="non_numeric" if quoted else None)
        else:
            table.sink_ndjson(pending)
        pending.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(target)) from None
    finally:
        pending.unlink(missing_ok=True)
    return rows
