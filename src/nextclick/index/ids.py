"""Ids become integers: items get dense numbers, sessions a 64-bit key."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nextclick.compiled import Array, i64, inline, kernel, u32, u64
from nextclick.errors import InputError
from nextclick.index.layout import NONE, Directory

if TYPE_CHECKING:
    import polars as pl

Id: TypeAlias = str | int

_IDS_PER_TURN = 1 << 15  # other threads wait while this many pass through Python


def plain_id(value: Any) -> Id:
    """A Python str or int, also from NumPy's kinds of them."""
    if isinstance(value, str):
        return str(value)
    if hasattr(value, "__index__"):
        return int(value)
    raise InputError(f"an id must be text or a whole number, not {value!r}")


def other_spelling(value: Id) -> Id | None:
    """7 for "7" and "7" for 7, but nothing for "007"."""
    if isinstance(value, int):
        return str(value)
    if value[-1:].isdigit():
        with suppress(ValueError):
            if str(number := int(value)) == value:
                return number
    return None


def in_turns(values: Any) -> Iterator[Any]:
    """The elements of a long array or series as Python values, without keeping the GIL for long."""
    for start in range(0, len(values), _IDS_PER_TURN):
        part = values[start : start + _IDS_PER_TURN]
        yield from part.tolist() if isinstance(part, np.ndarray) else part.to_list()


class Vocabulary:
    """Item ids and their numbers. An id keeps the spelling that it first came in."""

    def __init__(self, ids: list[Id]) -> None:
        self.ids = ids
        self._numbers: dict[Id | None, int] = {}
        for start in range(0, len(ids), _IDS_PER_TURN):
            self._numbers.update(zip(ids[start : start + _IDS_PER_TURN], count(start)))

    def find(self, value: Any) -> int:
        """The item's number, or NONE."""
        value = plain_id(value)
        number = self._numbers.get(value)
        return self._numbers.get(other_spelling(value), NONE) if number is None else number

    def find_all(self, values: list[Any]) -> list[int]:
        try:
            return list(map(self._numbers.__getitem__, values))
        except (KeyError, TypeError):
            return list(map(self.find, values))

    def add(self, value: Any) -> int:
        number = self.find(value)
        if number == NONE:
            number = len(self.ids)
            self.ids.append(plain_id(value))
            self._numbers[self.ids[-1]] = number
        return number

    def add_all(self, values: list[Any]) -> Array:
        numbers = np.empty(len(values), np.uint32)
        for start in range(0, len(values), _IDS_PER_TURN):
            part = values[start : start + _IDS_PER_TURN]
            found = zip(part, self.find_all(part), strict=True)
            numbers[start : start + len(part)] = [self.add(v) if n == NONE else n for v, n in found]
        return numbers


@inline
def key_of(text: Any, start: int, end: int) -> int:
    """Hash an id's UTF-8 bytes. Saved models hold these keys, so this must never change."""
    key = u64(end - start + 1)
    for at in range(start, end):
        key = (key ^ u64(text[at])) * u64(0x9E3779B97F4A7C15)
        key ^= key >> u64(29)
    key *= u64(0xBF58476D1CE4E5B9)
    return i64(key ^ key >> u64(32)) or 1  # zero marks a forgotten session


@kernel
def _hash_all(text: bytes, lengths: Array, keys: Array) -> None:
    start = 0
    for row in range(len(keys)):
        keys[row] = key_of(text, start, start + i64(lengths[row]))
        start += i64(lengths[row])


@kernel
def _hash_one(text: bytes) -> int:
    return key_of(text, 0, len(text))


@lru_cache(256)  # a request needs its session's key several times
def _key_of_id(value: Id) -> int:
    return _hash_one(str(value).encode(errors="surrogatepass"))


def session_key(value: Any) -> int:
    return _key_of_id(plain_id(value))


def session_keys(ids: "pl.Series") -> Array:
    if len(ids) < 64:  # a polars expression costs more than hashing these one by one
        return np.array([session_key(value) for value in ids.to_list()], np.int64)
    keys = np.empty(len(ids), np.int64)
    for start in range(0, len(ids), _IDS_PER_TURN):
        text = ids.slice(start, _IDS_PER_TURN).cast(str)
        lengths = text.str.len_bytes().to_numpy().astype(np.uint32)
        _hash_all(text.str.join().item().encode(), lengths, keys[start : start + len(text)])
    return keys


@inline
def home_slot(directory: Directory, key: int) -> int:
    return i64((u64(key) >> u64(32)) * u64(len(directory.slots)) >> u64(32))


@inline
def slot_of(directory: Directory, key: int) -> int:
    """The slot that holds this key's session, or else the free slot where it belongs."""
    slot = home_slot(directory, key)
    while True:
        held = directory.slots[u32(slot)]
        if held == 0 or directory.keys[u32(held - 1)] == key:
            return slot
        slot = slot + 1 if slot + 1 < len(directory.slots) else 0


@inline
def session_of(directory: Directory, key: int) -> int:
    """The session's number, or NONE."""
    held = i64(directory.slots[slot_of(directory, key)])
    return held - 1 if held else NONE
