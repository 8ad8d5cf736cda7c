"""All that a model holds, as arrays, and to and from its folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nextclick.catalogue.stored import catalogue_arrays, catalogue_from, saved_numbers
from nextclick.index.clock import NEVER
from nextclick.jit import Array
from nextclick.models.spec import parse_spec
from nextclick.runtime.searcher import Searcher
from nextclick.runtime.writer import Writer
from nextclick.storage.index_arrays import arrays_of, index_from
from nextclick.storage.migration import present_arrays
from nextclick.storage.model_files import Base, Manifest, open_folder, write_folder


def to_arrays(writer: Writer) -> tuple[dict[str, Array], dict[str, Any]]:
    """A model's arrays and settings. They are views, which hold while the writer's lock is held."""
    searcher = writer.compact()
    index = searcher.index
    items = catalogue_arrays(searcher.catalogue, searcher.filter_cache.numbers)
    return arrays_of(index) | items | searcher.trained, {
        "model": searcher.model.full_spec(),
        "timed": index.clock.timed,
        "max_session_clicks": index.total("max_session_clicks"),
    }


def from_arrays(
    arrays: Mapping[str, Array], model: str, timed: bool, max_session_clicks: int
) -> Writer:
    arrays = present_arrays(arrays, max_session_clicks, timed)
    config, catalogue = parse_spec(model), catalogue_from(arrays)
    index = index_from(arrays, max_session_clicks, len(catalogue))
    trained = config.trained_from(arrays, catalogue)
    numbers = saved_numbers(arrays, len(catalogue), index.total("items"))
    return Writer(Searcher(index, config, trained, catalogue, numbers))


def base_of(writer: Writer) -> Base:
    """A model that is taken as it stands for the base of a folder."""
    clicks, table = writer.index.total("held_clicks"), writer.table_time
    until = writer.index.total("now") if clicks else NEVER
    columns = tuple(writer.catalogue.columns) if table else ()
    return Base(clicks, until, table, columns, fitted_at=writer.index.clock.fitted_at)


def save(
    writer: Writer, folder: Path, more: Mapping[str, Array] | None = None, **facts: Any
) -> None:
    """`facts` are further arguments of `write_folder`."""
    with writer.lock:
        arrays, settings = to_arrays(writer)
        facts = {"base": base_of(writer)} | settings | facts
        write_folder(folder, arrays | dict(more or {}), **facts)


def from_manifest(manifest: Manifest, arrays: Mapping[str, Array]) -> Writer:
    return from_arrays(arrays, manifest.model, manifest.timed, manifest.max_session_clicks)


def load(folder: Path) -> Writer:
    """The saved model alone, without any log."""
    with open_folder(folder) as (manifest, arrays):
        return from_manifest(manifest, arrays)
