"""One attribute of all items."""

import math
import re

import numpy as np

from nextclick.catalogue.prices import as_number
from nextclick.catalogue.roles import is_dated, is_price
from nextclick.catalogue.terms import Splitter, Terms, whole
from nextclick.catalogue.values import KINDS, NUMBER, TEXT, Kind, Value, decode
from nextclick.data.text_arrays import Dictionary, Growing, Texts, deriving
from nextclick.data.timestamps import MICROSECONDS, UNIT_BOUNDS, UNITS
from nextclick.jit import Array

_SAMPLE = 20  # values that tell whether an attribute holds dates
_LIKE_A_DATE = re.compile(rb"t\s*(\d{4}[-/.]\w+[-/.]\d.*|.{3,25}[-/. ]\d{4}\b.*)")
_EPOCHS = 3e8, 4e18  # smaller numbers are years or flags


def _epoch_times(numbers: Array) -> Array:
    scales = np.array([MICROSECONDS.get(unit, 1e-3) for unit in UNITS])
    times = numbers * scales[np.searchsorted(UNIT_BOUNDS, numbers, side="right")]
    return np.where((numbers > _EPOCHS[0]) & (numbers < _EPOCHS[1]), times, np.nan)


class Values:
    """An attribute's distinct values by code, and what is derived from them on first use.

    Code 0 is a missing value. Values are only ever added, so catalogues can share them.
    """

    def __init__(self, name: str, texts: Texts | None = None) -> None:
        self.name, self.dictionary = name, Dictionary(Texts.of([b""]) if texts is None else texts)
        self._terms: dict[Splitter, Terms] = {}
        self._numbers, self._kinds = Growing(np.full(1, np.nan)), (1, frozenset[Kind]())
        self._has_numbers, self._holds_dates = False, (1, False)  # with the values that were read
        self._starts, self._ends = (Growing(np.full(1, np.nan)) for _ in range(2))
        self._alike, self._first_codes = (Growing(np.zeros(1, np.uint32)) for _ in range(2))

    def __len__(self) -> int:
        return len(self.dictionary)

    def __getitem__(self, code: int) -> Value:
        return decode(self.dictionary.texts[code])

    def kinds(self) -> frozenset[Kind]:
        (first, kinds), texts = self._kinds, self.dictionary.texts
        if first < len(texts):
            letters = texts.data[texts.starts[first:-1]]
            kinds |= {kind for letter, kind in KINDS.items() if (letters == letter).any()}
            self._kinds = len(texts), kinds
        return kinds

    def kind(self) -> Kind:
        """The widest of its values' kinds."""
        if self.kinds() == {"text"} and self.holds_dates():
            return "date"
        return next((kind for kind in KINDS.values() if kind in self.kinds()), "text")

    def terms(self, split: Splitter) -> Terms:
        terms = self._terms.get(split) or self._terms.setdefault(split, Terms(split))
        return terms.follow(self.dictionary.texts)

    def _number(self, stored: bytes, priced: bool) -> float:
        value = decode(stored) if stored[0] in (NUMBER, TEXT) else None
        number = as_number(value, priced) if isinstance(value, str) else value
        return float(number) if isinstance(number, int | float) else math.nan

    def numbers(self) -> Array:
        """By code, with NaN for what is not a number."""
        first, texts = len(self._numbers.array), self.dictionary.texts
        for part in texts.in_turns(first):
            priced = is_price(self.name)
            numbers = np.array([self._number(stored, priced) for stored in part])
            self._has_numbers |= not np.isnan(numbers).all()
            with deriving:
                self._numbers.extend(numbers[len(self._numbers.array) - first :])
            first += len(part)
        return self._numbers.array

    def has_numbers(self) -> bool:
        return "number" in self.kinds() or (len(self.numbers()) > 1 and self._has_numbers)

    def _read_periods(self, stored: Texts) -> tuple[Array, Array]:
        from nextclick.catalogue.dates import read_periods

        starts, ends = read_periods(stored)
        if is_dated(self.name) and "number" in self.kinds():
            epochs = _epoch_times(np.array([self._number(value, False) for value in stored]))
            return np.fmax(starts, epochs), np.fmax(ends, epochs)
        return starts, ends

    def periods(self) -> tuple[Array, Array]:
        """By code, the first and the last microsecond of a date, with NaN for what is not one."""
        first, texts = len(self._ends.array), self.dictionary.texts
        if first < len(texts):
            starts, ends = self._read_periods(texts.part(first, len(texts)))
            with deriving:
                done = len(self._ends.array) - first  # by another thread
                self._starts.extend(starts[done:])
                self._ends.extend(ends[done:])
        return self._starts.array, self._ends.array

    def times(self) -> Array:
        """By code, when each date begins."""
        return self.periods()[0]

    def holds_dates(self) -> bool:
        """Whether most of its first values are dates."""
        end = min(len(self), 1 + _SAMPLE)
        if self._holds_dates[0] < end:
            sample = self.dictionary.texts.part(1, end)
            may_be = is_dated(self.name) and self.kinds() != {"boolean"}
            is_likely = may_be or 2 * sum(bool(_LIKE_A_DATE.match(v)) for v in sample) > len(sample)
            holds = is_likely and np.isfinite(self._read_periods(sample)[0]).mean() >= 0.5
            self._holds_dates = end, bool(holds)
        return self._holds_dates[1]

    def alike(self) -> Array:
        """By code, the first code whose value is the same but for case."""
        if len(self._alike.array) < len(self):
            terms = self.terms(whole)
            with deriving:
                codes = np.arange(len(self._alike.array), len(terms.starts) - 1)
                filled = terms.starts[codes + 1] > terms.starts[codes]
                numbers = np.zeros(len(codes), np.int64)  # of each value's one term, from 1
                numbers[filled] = terms.numbers[terms.starts[codes[filled]]] + 1
                highest = np.maximum.accumulate(
                    np.append(len(self._first_codes.array) - 1, numbers)
                )
                self._alike.extend(self._first_codes.extend(codes[numbers > highest[:-1]])[numbers])
        return self._alike.array


class Column:
    """A code for each row of a catalogue, with room for more rows."""

    def __init__(self, values: Values, codes: Array) -> None:
        self.values, self.codes = values, codes

    def __getitem__(self, row: int) -> Value:
        return self.values[self.codes[row]]

    def numbers(self, rows: Array | slice) -> Array:
        codes = self.codes[rows].copy()  # first, so that the values cover them
        numbers: Array = self.values.numbers()[codes]
        return numbers

    def periods(self, rows: Array | slice) -> tuple[Array, Array]:
        codes = self.codes[rows].copy()
        starts, ends = self.values.periods()
        return starts[codes], ends[codes]

    def stored(self, rows: Array) -> Texts:
        codes = self.codes[rows]
        return self.values.dictionary.texts.take(codes)

    def tidied(self, rows: int) -> "Column":
        """The same, or if many of its values were replaced, a copy without those."""
        used = np.zeros(len(self.values), bool)
        used[self.codes[:rows]] = used[0] = True
        if 8 * np.count_nonzero(used) > 7 * len(used):
            return self
        texts = self.values.dictionary.texts.take(np.flatnonzero(used))
        codes = np.cumsum(used, dtype=np.uint32) - np.uint32(1)
        return Column(Values(self.values.name, texts), codes[self.codes])
