"""Many short texts in two arrays, so that millions open at once and are found without the GIL."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from nextclick.jit import Array, i64, inline, kernel, u64
from nextclick.jit.hash_table import GOLDEN, home_slot

if TYPE_CHECKING:
    import polars as pl

NONE = 0x7FFFFFFF  # no session, visitor, item or click
TEXTS_PER_TURN, BYTES_PER_TURN = 2048, 1 << 17

# Held while anything that is derived from texts on first use is being extended.
deriving = threading.RLock()
os.register_at_fork(
    before=deriving.acquire, after_in_parent=deriving.release, after_in_child=deriving.release
)


def give_way() -> None:
    """Let waiting threads have the GIL now. Python would make each wait 5 ms, again and again."""
    if threading.active_count() > 1:
        time.sleep(1e-5)


def read_only(array: Array) -> Array:
    """Mapped arrays are read-only, and Numba would compile anew for ones that are not."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def starts_of(lengths: Any) -> Array:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=starts[1:])
    return starts


@inline
def key_of(text: Any, start: int, end: int) -> int:
    """Hash an id's UTF-8 bytes. Saved models hold these keys, so this must never change."""
    key = u64(end - start + 1)
    for at in range(start, end):
        key = (key ^ u64(text[at])) * u64(GOLDEN)
        key ^= key >> u64(29)
    key *= u64(0xBF58476D1CE4E5B9)
    return i64(key ^ key >> u64(32)) or 1  # zero marks a forgotten session


@kernel
def _hash_all(texts: tuple[Array, Array], keys: Array) -> None:
    data, starts = texts
    for at in range(len(keys)):
        keys[at] = key_of(data, starts[at], starts[at + 1])


@inline
def _equal(data: Array, start: int, other: Array, other_start: int, length: int) -> bool:
    at = 0
    while at < length and data[start + at] == other[other_start + at]:
        at += 1
    return at == length


@inline
def _slot_of(
    held: tuple[Array, Array], slots: Array, text: Any, start: int, end: int
) -> tuple[int, int]:
    """A text's slot and number, or else the free slot where it belongs and NONE."""
    (data, starts), slot = held, home_slot(slots, key_of(text, start, end))
    while slots[slot]:
        number = i64(slots[slot]) - 1
        is_held = number + 1 < len(starts)  # another thread may be adding to the slots
        same_length = is_held and starts[number + 1] - starts[number] == end - start
        if same_length and _equal(data, starts[number], text, start, end - start):
            return slot, number
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return slot, NONE


@kernel
def _find_one(data: Array, starts: Array, slots: Array, text: bytes) -> int:
    return _slot_of((data, starts), slots, text, 0, len(text))[1]


@kernel
def _probe(
    held: tuple[Array, Array], slots: Array, sought: tuple[Array, Array], first: int, found: Array
) -> None:
    """Number the sought texts. If they are the held ones from `first` >= 0 on, enter new ones."""
    text, bounds = sought
    for at in range(len(found)):
        slot, found[at] = _slot_of(held, slots, text, bounds[at], bounds[at + 1])
        if first >= 0 and found[at] == NONE:
            found[at], slots[slot] = first + at, first + at + 1


@kernel
def _gather(texts: tuple[Array, Array], positions: Array, gathered: Array) -> None:
    (data, starts), end = texts, 0
    for position in positions:
        for at in range(starts[position], starts[position + 1]):
            gathered[end] = data[at]
            end += 1


@kernel
def _contain(texts: tuple[Array, Array], part: Array, found: Array) -> None:
    data, starts = texts
    for number in range(len(found)):
        for start in range(starts[number], starts[number + 1] - len(part) + 1):
            at = 0
            while at < len(part):
                byte = data[start + at]
                if (byte + 32 if 65 <= byte <= 90 else byte) != part[at]:
                    break
                at += 1
            found[number] |= at == len(part)


class Texts:
    """A sequence of byte strings that never changes."""

    def __init__(self, data: Array, starts: Array) -> None:
        self.arrays = read_only(data), read_only(starts)
        self.data, self.starts = self.arrays

    @classmethod
    def of(cls, texts: Sequence[bytes]) -> "Texts":
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        return cls(np.frombuffer(b"".join(texts), np.uint8), starts_of(lengths))

    @classmethod
    def of_series(cls, series: "pl.Series") -> "Texts":
        """Of text without nulls."""
        starts = starts_of(series.str.len_bytes().to_numpy())
        data, first = np.empty(starts[-1], np.uint8), 0
        while first < len(series):
            end = min(int(np.searchsorted(starts, starts[first] + 8 * BYTES_PER_TURN)), len(series))
            joined = series[first:end].str.join().item().encode()
            data[starts[first] : starts[end]], first = np.frombuffer(joined, np.uint8), end
        return cls(data, starts)

    @classmethod
    def joined(cls, parts: Sequence["Texts"]) -> "Texts":
        if len(parts) < 2:
            return parts[0] if parts else cls.of([])
        lengths = np.concatenate([part.lengths() for part in parts])
        return cls(np.concatenate([part.data for part in parts]), starts_of(lengths))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, number: int) -> bytes:
        return self.data[self.starts[number] : self.starts[number + 1]].tobytes()

    def __iter__(self) -> Iterator[bytes]:
        for part in self.in_turns():
            data = part.data.tobytes()
            yield from [data[start:end] for start, end in pairwise(part.starts.tolist())]

    def __reduce__(self) -> tuple[type["Texts"], tuple[Array, Array]]:
        return Texts, self.arrays

    def part(self, first: int, end: int) -> "Texts":
        start, starts = self.starts[first], self.starts[first : end + 1]
        return Texts(self.data[start : starts[-1]], starts - start if start else starts)

    def keys(self) -> Array:
        _hash_all(self.arrays, keys := np.empty(len(self), np.int64))
        return keys

    def in_turns(self, first: int = 0) -> Iterator["Texts"]:
        """Parts that Python gets through in a millisecond or two."""
        while first < len(self):
            start = self.starts[first]
            fitting = int(np.searchsorted(self.starts, start + BYTES_PER_TURN))
            end = min(first + TEXTS_PER_TURN, fitting, len(self))
            yield self.part(first, end)
            if (first := end) < len(self):
                give_way()

    def lengths(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def is_sound(self) -> bool:
        """Whether kernels stay within these arrays, which came from a file."""
        data, starts = self.arrays
        kinds = data.dtype, data.ndim, starts.dtype, starts.ndim
        return (
            kinds == (np.dtype(np.uint8), 1, np.dtype(np.int64), 1)
            and starts[:1].tolist() + starts[-1:].tolist() == [0, len(data)]
            and bool((starts[1:] >= starts[:-1]).all())
        )

    def take(self, positions: Array) -> "Texts":
        positions = np.array(positions, np.int64)
        starts = starts_of(self.starts[positions + 1] - self.starts[positions])
        data = np.empty(starts[-1], np.uint8)
        _gather(self.arrays, positions, data)
        return Texts(data, starts)

    def firsts(self) -> Array:
        """For each text, the position of the first that equals it."""
        found = np.empty(len(self), np.uint32)
        _probe(self.arrays, np.zeros(2 * len(self) + 1, np.uint32), self.arrays, 0, found)
        return found

    def distinct(self) -> tuple["Texts", Array]:
        """Each text once, in order of appearance, and the number of every text among those."""
        firsts = self.firsts()
        is_first = firsts == np.arange(len(self))
        if is_first.all():
            return self, firsts
        numbers = np.cumsum(is_first, dtype=np.uint32)[firsts] - np.uint32(1)
        return self.take(np.flatnonzero(is_first)), numbers

    def containing(self, part: str) -> Array:
        """Whether each holds `part`, which is in lower case. Capitals from A to Z match too."""
        found = np.zeros(len(self), bool)
        _contain(self.arrays, np.frombuffer(part.encode(errors="replace"), np.uint8), found)
        return found


class Growing:
    """An array that is only appended to. Other threads may go on reading an earlier `array`."""

    def __init__(self, array: Array) -> None:
        self.array = self._room = array

    def extend(self, values: Array) -> Array:
        size, end = len(self.array), len(self.array) + len(values)
        if end > len(self._room):
            room = np.empty(end + end // 4 + 16, self.array.dtype)
            room[:size] = self.array
            self._room = room
        if len(values):
            self._room[size:end] = values
            self.array = self._room[:end]
        return self.array


class Dictionary:
    """Distinct texts, numbered as they came. One thread may add while others find."""

    def __init__(self, texts: Texts | None = None) -> None:
        self.texts = Texts.of([]) if texts is None else texts
        self._data, self._starts = map(Growing, self.texts.arrays)
        self._slots: Array | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def _enter(self, texts: Texts, first: int) -> Array:
        slots = self._slots
        if slots is None or 2 * len(texts) >= len(slots):
            slots, first = np.zeros(3 * len(texts) + 16, np.uint32), 0
        new = texts.data, texts.starts[first:]
        _probe(texts.arrays, slots, new, first, np.empty(len(texts) - first, np.uint32))
        return slots

    def _table(self) -> Array:
        if self._slots is None:
            with deriving:
                if self._slots is None:
                    self._slots = self._enter(self.texts, 0)
        return self._slots

    def find(self, sought: Texts) -> Array:
        """Their numbers, or NONE."""
        found = np.empty(len(sought), np.uint32)
        _probe(self.texts.arrays, self._table(), sought.arrays, -1, found)
        return found

    def find_one(self, text: bytes) -> int:
        return _find_one(self.texts.data, self.texts.starts, self._table(), text)

    def add(self, texts: Texts) -> Array:
        """Their numbers, new or not."""
        found = self.find(texts)
        if len(missing := np.flatnonzero(found == NONE)):
            new, numbers = (texts if len(missing) == len(texts) else texts.take(missing)).distinct()
            first, size = len(self), len(self.texts.data)
            grown = Texts(self._data.extend(new.data), self._starts.extend(new.starts[1:] + size))
            self._slots, self.texts = self._enter(grown, first), grown
            found[missing] = numbers + first
        return found
