"""One attribute of all items."""

import math

import numpy as np

from nextclick.catalogue.prices import as_number
from nextclick.catalogue.roles import is_price
from nextclick.catalogue.terms import Splitter, Terms, whole
from nextclick.catalogue.values import KINDS, NUMBER, TEXT, Kind, Value, decode
from nextclick.data.text_arrays import Dictionary, Growing, Texts, deriving
from nextclick.jit import Array


class Values:
    """An attribute's distinct values by code, and what is derived from them on first use.

    Code 0 is a missing value. Values are only ever added, so catalogues can share them.
    """

    def __init__(self, name: str, texts: Texts | None = None) -> None:
        self.name, self.dictionary = name, Dictionary(Texts.of([b""]) if texts is None else texts)
        self._terms: dict[Splitter, Terms] = {}
        self._numbers, self._kinds = Growing(np.full(1, np.nan)), (1, frozenset[Kind]())
        self._has_numbers = False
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
