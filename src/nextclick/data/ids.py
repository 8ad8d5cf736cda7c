"""Ids become integers: items get dense numbers, and sessions and visitors a 64-bit key."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from nextclick.data.id_texts import Id as Id
from nextclick.data.id_texts import IdTexts
from nextclick.data.text_arrays import NONE as NONE
from nextclick.data.text_arrays import TEXTS_PER_TURN, Dictionary, Growing, give_way, key_of
from nextclick.data.units import MAX_ID_BYTES
from nextclick.errors import InputError
from nextclick.jit import Array, kernel

if TYPE_CHECKING:
    import polars as pl

MAX_LISTED = 200_000  # ids that a vocabulary holds as Python objects
_MAX_RECENT = 80_000
_UNUSABLE = re.compile("[\ud800-\udfff]")  # halves of characters, which UTF-8 cannot hold
_IDS_PER_PART = 1 << 18
_IDS_PER_TURN = 1 << 15  # other threads wait while this many pass through Python


def plain_id(value: Any) -> Id:
    """A Python str or int, also from NumPy's kinds of them."""
    if isinstance(value, str):
        return str(value)
    if hasattr(value, "__index__"):
        return int(value)
    raise InputError(f"an id must be text or a whole number, not {value!r}")


def checked_id(value: Any, name: str = "an id") -> Id:
    """An id that can be stored, exported and erased."""
    plain = plain_id(value)
    if isinstance(plain, int):
        if not -(2**63) <= plain < 2**64:
            raise InputError(f"{name} is a number over 64 bits; give it as text")
    elif not 0 < len(plain) <= MAX_ID_BYTES:
        raise InputError(f"{name} must have from 1 to {MAX_ID_BYTES:,} characters")
    elif not plain.isascii() and _UNUSABLE.search(plain):
        raise InputError(f"{name} holds half of a character (a lone surrogate)")
    return plain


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
    """Item ids and their numbers. An id keeps the spelling that it first came in.

    A small one is a list and a dict. A large one is kept in arrays, with a dict of recent finds,
    as Python would hold up all threads to grow, walk or free millions of objects.
    One thread may add while others read.
    """

    def __init__(self, ids: Sequence[Id]) -> None:
        self._numbers: dict[Id | None, int] = {}
        self._dictionary: Dictionary | None = None
        self.ids = ids
        if len(ids) > MAX_LISTED:
            self._move_to_arrays()
        else:
            self.ids = self._list = ids if isinstance(ids, list) else list(ids)
            for start in range(0, len(ids), _IDS_PER_TURN):
                self._numbers.update(zip(self._list[start : start + _IDS_PER_TURN], count(start)))

    def _move_to_arrays(self) -> None:
        ids = IdTexts.of(self.ids)
        self._integers, self._dictionary = Growing(ids.integers), Dictionary(ids.texts)
        self.ids, self._list = ids, []

    def find(self, value: Any) -> int:
        """The item's number, or NONE."""
        value = plain_id(value)
        if (number := self._numbers.get(value)) is not None:
            return number
        if self._dictionary is None:
            return self._numbers.get(other_spelling(value), NONE)
        number = self._dictionary.find_one(str(value).encode(errors="surrogatepass"))
        if number != NONE:
            if len(self._numbers) > _MAX_RECENT:
                self._numbers = {}
            self._numbers[value] = number
        return number

    def find_known(self, values: list[Any]) -> list[int] | None:
        """The quick way: None unless all are at hand, in this very spelling."""
        try:
            return list(map(self._numbers.__getitem__, values))
        except (KeyError, TypeError):
            return None

    def find_all(self, values: list[Any]) -> list[int]:
        if (known := self.find_known(values)) is not None:
            return known
        if self._dictionary is None or len(values) < 8:
            return list(map(self.find, values))
        numbers: list[int] = self.numbers_of(list(map(plain_id, values))).tolist()
        return numbers

    def numbers_of(self, ids: Sequence[Id]) -> Array:
        """`find_all` for very many."""
        if self._dictionary is not None:
            return self._dictionary.find(IdTexts.of(ids).texts)
        return np.fromiter(map(self.find, ids), np.uint32, len(ids))

    def add(self, value: Any) -> int:
        if (number := self.find(value)) != NONE:
            return number
        if self._dictionary is not None:
            return int(self.add_all([value])[0])
        number = len(self._list)
        self._list.append(plain_id(value))
        self._numbers[self._list[-1]] = number
        if number >= MAX_LISTED:
            self._move_to_arrays()
        return number

    def add_all(self, values: Sequence[Any]) -> Array:
        numbers, start = np.empty(len(values), np.uint32), 0
        if self._dictionary is None and isinstance(values, IdTexts) and len(values) > MAX_LISTED:
            self._move_to_arrays()
        while self._dictionary is None and start < len(values):
            part = list(values[start : start + TEXTS_PER_TURN])
            found = zip(part, self.find_all(part), strict=True)
            numbers[start : start + len(part)] = [self.add(v) if n == NONE else n for v, n in found]
            if (start := start + len(part)) < len(values):
                give_way()
        if self._dictionary is not None and start < len(values):
            rest = values[start:]
            ids = IdTexts.of(rest if isinstance(rest, IdTexts) else list(map(plain_id, rest)))
            held, numbers[start:] = len(self.ids), self._dictionary.add(ids.texts)
            highest = np.maximum.accumulate(np.append(held - 1, numbers[start:]))
            integers = self._integers.extend(ids.integers[highest[1:] > highest[:-1]])
            self.ids = IdTexts(self._dictionary.texts, integers)
        return numbers


@kernel
def _hash_one(text: bytes) -> int:
    return key_of(text, 0, len(text))


@lru_cache(256)  # a request needs its session's key several times
def _key_of_id(value: Id) -> int:
    return _hash_one(str(value).encode(errors="surrogatepass"))


def id_key(value: Any) -> int:
    """The hash by which a model knows a session or a visitor. 7 and "7" have the same."""
    return _key_of_id(value if type(value) is str else plain_id(value))


def implied_session(visitor: int) -> int:
    """The key for a visitor's events that name no session. Kernels repeat it as `~visitor`."""
    return ~visitor


class Ids:
    """A column of ids: a polars series or a list, or only their keys if they come from a model."""

    def __init__(
        self, ids: "pl.Series | Sequence[Id] | None" = None, keys: Array | None = None
    ) -> None:
        self._ids, self._keys = ids, keys

    def __len__(self) -> int:
        return len(self.keys() if self._ids is None else self._ids)

    def to_list(self) -> list[Id]:
        ids = self._ids
        return list(ids) if isinstance(ids, Sequence) else list(in_turns(self.series()))

    def sequence(self) -> Sequence[Id]:
        """A new list or, if they are many, their texts."""
        if len(self) <= MAX_LISTED:
            return self.to_list()
        ids = self._ids
        return IdTexts.of(ids) if isinstance(ids, Sequence) else IdTexts.of_series(self.series())

    def series(self) -> "pl.Series":
        """Integers if all are, and otherwise text. Where only keys are known, those."""
        import polars as pl

        if not isinstance(self._ids, Sequence):
            return pl.Series(self._keys) if self._ids is None else self._ids
        ids = self.to_list()
        if all(type(value) is int and abs(value) < 2**63 for value in ids):
            return pl.Series(ids, dtype=pl.Int64)
        return pl.Series(list(map(str, ids)), dtype=pl.String)

    def keys(self) -> Array:
        if self._keys is None:
            ids = self._ids
            if len(self) < 64 and not isinstance(ids, IdTexts):  # arrays would cost more
                self._keys = np.array(list(map(id_key, self.to_list())), np.int64)
            elif isinstance(ids, Sequence):
                self._keys = IdTexts.of(ids).texts.keys()
            else:  # in parts, as a copy of all sessions' ids would be large
                parts = range(0, len(self), _IDS_PER_PART)
                texts = (IdTexts.of_series(self.series().slice(at, _IDS_PER_PART)) for at in parts)
                self._keys = np.concatenate([part.texts.keys() for part in texts])
        return self._keys

    def take(self, positions: Array) -> "Ids":
        ids, keys = self._ids, None if self._keys is None else self._keys[positions]
        if isinstance(ids, IdTexts):
            return Ids(ids.take(positions), keys)
        if isinstance(ids, Sequence):
            return Ids([ids[at] for at in in_turns(positions)], keys)
        return Ids(None if ids is None else ids.gather(positions), keys)

    def joined(self, others: "Ids") -> tuple["Ids", Array]:
        """These keys and then the new ones, and the position of each of `others` among them.

        A key occurs twice if a session's id was used again after a long pause. The last one counts.
        """
        keys, sought = self.keys(), others.keys()
        order = np.append(np.argsort(keys, kind="stable"), len(keys))
        positions = order[np.searchsorted(keys[order[:-1]], sought, side="right") - 1]
        new = (positions == len(keys)) | (np.append(keys, 0)[positions] != sought)
        positions[new] = len(keys) + np.arange(np.count_nonzero(new))
        return Ids(keys=np.append(keys, sought[new])), positions.astype(np.uint32)
