"""A catalogue as the arrays of a model's folder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import msgspec
import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import REMOVED, are_values
from nextclick.catalogue.column import Column, Values
from nextclick.data.text_arrays import Dictionary, Texts
from nextclick.errors import DamagedError, InputError
from nextclick.jit import Array


class _Head(msgspec.Struct):
    attributes: list[str]
    closed: bool
    keep_open: bool
    reads_feeds: bool
    named_columns: dict[str, str] = {}


def catalogue_arrays(catalogue: Catalogue, numbers: Array | None) -> dict[str, Array]:
    """`numbers` are the rows' items, which spare `load` a look-up of every id."""
    rows = len(catalogue)
    if not (rows or catalogue.closed or catalogue.keep_open):
        return {}
    settings = catalogue.closed, catalogue.keep_open, catalogue.reads_feeds
    head = msgspec.json.encode(_Head(list(catalogue.columns), *settings, catalogue.named_columns))
    starts = catalogue.ids.texts.starts[: rows + 1]
    arrays = {
        "catalogue_head": np.frombuffer(head, np.uint8),
        "catalogue_ids": catalogue.ids.texts.data[: starts[-1]],
        "catalogue_id_starts": starts,
        "catalogue_integers": catalogue.integers[:rows].view(np.uint8),
        "catalogue_states": catalogue.states[:rows],
    }
    if numbers is not None:
        arrays["catalogue_numbers"] = numbers
    for at, column in enumerate(column.tidied(rows) for column in catalogue.columns.values()):
        texts = column.values.dictionary.texts
        arrays[f"attribute_{at}_codes"] = column.codes[:rows]
        arrays[f"attribute_{at}_values"], arrays[f"attribute_{at}_starts"] = texts.arrays
    return arrays


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("its arrays disagree")


def _by_row(array: Array, kind: type, rows: int, limit: int) -> Array:
    _require(array.dtype == kind and array.shape == (rows,) and array.max(initial=0) < limit)
    return np.array(array)


def _checked_catalogue(arrays: Mapping[str, Array]) -> Catalogue:
    head = msgspec.json.decode(arrays["catalogue_head"].tobytes(), type=_Head)
    catalogue, ids = Catalogue(), Texts(arrays["catalogue_ids"], arrays["catalogue_id_starts"])
    _require(ids.is_sound())
    catalogue.ids, catalogue.rows = Dictionary(ids), (rows := len(ids))
    catalogue.integers = _by_row(arrays["catalogue_integers"], np.uint8, rows, 2).view(bool)
    catalogue.states = _by_row(arrays["catalogue_states"], np.uint8, rows, REMOVED + 1)
    catalogue.closed, catalogue.keep_open = head.closed, head.keep_open
    catalogue.reads_feeds, catalogue.named_columns = head.reads_feeds, head.named_columns
    for at, name in enumerate(head.attributes):
        texts = Texts(arrays[f"attribute_{at}_values"], arrays[f"attribute_{at}_starts"])
        _require(are_values(texts) and np.flatnonzero(texts.lengths() == 0).tolist() == [0])
        codes = _by_row(arrays[f"attribute_{at}_codes"], np.uint32, rows, len(texts))
        catalogue.columns[name] = Column(Values(name, texts), codes)
    return catalogue


@contextmanager
def reading_item_table() -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, InputError, ValueError, LookupError) as error:
        raise DamagedError(f"its item table cannot be read: {error}") from None


def catalogue_from(arrays: Mapping[str, Array]) -> Catalogue:
    with reading_item_table():
        return _checked_catalogue(arrays) if "catalogue_head" in arrays else Catalogue()


def saved_numbers(arrays: Mapping[str, Array], rows: int, items: int) -> Array | None:
    """The rows' item numbers, if they were saved, for an index of so many items."""
    if "catalogue_numbers" not in arrays:
        return None
    try:
        return _by_row(arrays["catalogue_numbers"], np.uint32, rows, max(items, 1))
    except ValueError:
        raise DamagedError("its item table does not fit its items") from None
