"""A catalogue as the arrays of a model's folder."""

from collections.abc import Mapping

import msgspec
import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import PRESENT, REMOVED, are_values
from nextclick.catalogue.column import Column, Values
from nextclick.catalogue.values import Scalar, encode
from nextclick.data.id_texts import IdTexts
from nextclick.data.ids import Id
from nextclick.data.text_arrays import Dictionary, Texts
from nextclick.errors import DamagedError, InputError
from nextclick.jit import Array

_Format1 = tuple[list[Id], dict[str, list[Scalar | list[Scalar] | None]]]


class _Head(msgspec.Struct):
    attributes: list[str]
    closed: bool
    keep_open: bool
    reads_feeds: bool


def catalogue_arrays(catalogue: Catalogue, numbers: Array) -> dict[str, Array]:
    """`numbers` are the rows' items, which spare `load` a look-up of every id."""
    rows = len(catalogue)
    if not (rows or catalogue.closed or catalogue.keep_open):
        return {}
    settings = catalogue.closed, catalogue.keep_open, catalogue.reads_feeds
    head = msgspec.json.encode(_Head(list(catalogue.columns), *settings))
    starts = catalogue.ids.texts.starts[: rows + 1]
    arrays = {
        "catalogue_head": np.frombuffer(head, np.uint8),
        "catalogue_ids": catalogue.ids.texts.data[: starts[-1]],
        "catalogue_id_starts": starts,
        "catalogue_integers": catalogue.integers[:rows].view(np.uint8),
        "catalogue_states": catalogue.states[:rows],
        "catalogue_numbers": numbers,
    }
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


def _from_format_2(arrays: Mapping[str, Array]) -> Catalogue:
    head = msgspec.json.decode(arrays["catalogue_head"].tobytes(), type=_Head)
    catalogue, ids = Catalogue(), Texts(arrays["catalogue_ids"], arrays["catalogue_id_starts"])
    _require(ids.is_sound())
    catalogue.ids, catalogue.rows = Dictionary(ids), (rows := len(ids))
    catalogue.integers = _by_row(arrays["catalogue_integers"], np.uint8, rows, 2).view(bool)
    catalogue.states = _by_row(arrays["catalogue_states"], np.uint8, rows, REMOVED + 1)
    catalogue.closed, catalogue.keep_open = head.closed, head.keep_open
    catalogue.reads_feeds = head.reads_feeds
    for at, name in enumerate(head.attributes):
        texts = Texts(arrays[f"attribute_{at}_values"], arrays[f"attribute_{at}_starts"])
        _require(are_values(texts) and np.flatnonzero(texts.lengths() == 0).tolist() == [0])
        codes = _by_row(arrays[f"attribute_{at}_codes"], np.uint32, rows, len(texts))
        catalogue.columns[name] = Column(Values(name, texts), codes)
    return catalogue


def _from_format_1(arrays: Mapping[str, Array]) -> Catalogue:
    """Its values stay as they were, so that its lists do. Filters read its text prices."""
    ids, values = msgspec.json.decode(arrays["catalogue"].tobytes(), type=_Format1)
    all_codes = np.array(arrays["attributes"], np.uint32).reshape(len(values), len(ids))
    catalogue, held_ids = Catalogue(), IdTexts.of(ids)
    catalogue.ids, catalogue.integers = Dictionary(held_ids.texts), held_ids.integers
    catalogue.rows = len(ids)
    catalogue.states, catalogue.reads_feeds = np.full(len(ids), PRESENT, np.uint8), False
    for (name, distinct), codes in zip(values.items(), all_codes, strict=True):
        held = Values(name)
        renumbered = held.dictionary.add(Texts.of(list(map(encode, distinct))))
        catalogue.columns[name] = Column(held, renumbered[codes])
    return catalogue


def catalogue_from(arrays: Mapping[str, Array]) -> Catalogue:
    try:
        if "catalogue_head" in arrays:
            return _from_format_2(arrays)
        return _from_format_1(arrays) if "catalogue" in arrays else Catalogue()
    except (msgspec.DecodeError, InputError, ValueError, LookupError) as error:
        raise DamagedError(f"its item table cannot be read: {error}") from None


def saved_numbers(arrays: Mapping[str, Array], rows: int, items: int) -> Array | None:
    """The rows' item numbers, if they were saved, for an index of so many items."""
    if "catalogue_numbers" not in arrays:
        return None
    try:
        return _by_row(arrays["catalogue_numbers"], np.uint32, rows, max(items, 1))
    except ValueError:
        raise DamagedError("its item table does not fit its items") from None
