"""All that a model holds, as arrays, and to and from its folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from nextclick.catalogue.stored import catalogue_arrays, catalogue_from, saved_numbers
from nextclick.errors import DamagedError
from nextclick.index.clock import NEVER
from nextclick.jit import Array
from nextclick.models.content.search import has_content
from nextclick.models.content.stored import content_arrays, content_from
from nextclick.models.spec import parse_spec
from nextclick.runtime.orders import LINE, Orders
from nextclick.runtime.searcher import Searcher
from nextclick.runtime.statements import Statements
from nextclick.runtime.writer import Writer
from nextclick.storage.index_arrays import arrays_of, index_from, json_array
from nextclick.storage.migration import present_arrays
from nextclick.storage.model_files import Base, Manifest, open_folder, write_folder
from nextclick.storage.records import Statement


def records_in(arrays: Mapping[str, Array], name: str, kind: np.dtype[np.void]) -> Array:
    """An array of records that is saved only if there are any."""
    records = arrays.get(name, np.empty(0, kind))
    if records.dtype != kind or records.ndim != 1:
        raise DamagedError(f"{name} has the wrong type")
    return records


def _statements_in(arrays: Mapping[str, Array]) -> Statements:
    text = arrays["statements"].tobytes() if "statements" in arrays else b"[]"
    try:
        return Statements(msgspec.json.decode(text, type=list[Statement]))
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DamagedError(f"its statements cannot be read: {error}") from None


def to_arrays(writer: Writer, traces_since: int = NEVER) -> tuple[dict[str, Array], dict[str, Any]]:
    """A model's arrays and settings. They are views, which hold while the writer's lock is held."""
    searcher = writer.compact()
    index = searcher.index
    items = catalogue_arrays(searcher.catalogue, searcher.filter_cache.numbers)
    if has_content(searcher.prepared):
        items |= content_arrays(searcher.catalogue)
    writer.statements = writer.statements.pruned(searcher.catalogue, traces_since)
    own = {"statements": json_array(list(writer.statements)), "orders": writer.orders.to_array()}
    return arrays_of(index) | items | searcher.trained | own, {
        "model": searcher.model.full_spec(),
        "timed": index.clock.timed,
        "max_session_clicks": index.total("max_session_clicks"),
    }


def from_arrays(
    arrays: Mapping[str, Array], model: str, timed: bool, max_session_clicks: int
) -> Writer:
    arrays = present_arrays(arrays, max_session_clicks, timed)
    config, catalogue = parse_spec(model), catalogue_from(arrays)
    catalogue.content = content_from(arrays, catalogue)
    index = index_from(arrays, max_session_clicks, len(catalogue))
    trained = config.trained_from(arrays, catalogue)
    numbers = saved_numbers(arrays, len(catalogue), index.total("items"))
    writer = Writer(Searcher(index, config, trained, catalogue, numbers))
    writer.statements = _statements_in(arrays)
    writer.orders = Orders(records_in(arrays, "orders", LINE))
    return writer


def base_of(writer: Writer) -> Base:
    """A model that is taken as it stands for the base of a folder."""
    index = writer.index
    clicks = index.total("held_clicks")
    until = index.total("now") if clicks else NEVER
    return Base(clicks, until, fitted_at=index.clock.fitted_at, retention=writer.retention)


def save(
    writer: Writer,
    folder: Path,
    more: Mapping[str, Array] | None = None,
    traces_since: int = NEVER,
    **facts: Any,
) -> None:
    """`facts` are further arguments of `write_folder`."""
    with writer.lock:
        arrays, settings = to_arrays(writer, traces_since)
        facts = {"base": base_of(writer)} | settings | facts
        write_folder(folder, arrays | dict(more or {}), **facts)


def from_manifest(manifest: Manifest, arrays: Mapping[str, Array]) -> Writer:
    writer = from_arrays(arrays, manifest.model, manifest.timed, manifest.max_session_clicks)
    if manifest.base:
        writer.retention = manifest.base.retention
    return writer


def load(folder: Path) -> Writer:
    """The saved model alone, without any log."""
    with open_folder(folder) as (manifest, arrays):
        return from_manifest(manifest, arrays)
