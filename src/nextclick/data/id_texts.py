"""Millions of ids without a Python object for each, which would hold up every other thread."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias, overload

import numpy as np

from nextclick.data.text_arrays import TEXTS_PER_TURN, Texts, give_way
from nextclick.jit import Array

if TYPE_CHECKING:
    import polars as pl

Id: TypeAlias = str | int


class IdTexts(Sequence[Id]):
    """Ids as text, so that 7 equals "7", and for each whether it came as an integer."""

    def __init__(self, texts: Texts, integers: Array) -> None:
        self.texts, self.integers = texts, integers[: len(texts)]
        self._views = texts.data.data, texts.starts.data, self.integers.data  # quick to index

    @classmethod
    def of(cls, ids: Sequence[Id]) -> "IdTexts":
        if isinstance(ids, IdTexts):
            return ids
        texts, integers = [], np.empty(len(ids), bool)
        for start in range(0, len(ids), TEXTS_PER_TURN):
            if start:
                give_way()
            part = ids[start : start + TEXTS_PER_TURN]
            texts.append(Texts.of([str(item).encode(errors="surrogatepass") for item in part]))
            integers[start : start + len(part)] = [isinstance(item, int) for item in part]
        return cls(Texts.joined(texts), integers)

    @classmethod
    def of_series(cls, ids: "pl.Series") -> "IdTexts":
        return cls(Texts.of_series(ids.cast(str)), np.full(len(ids), ids.dtype.is_integer()))

    def __reduce__(self) -> tuple[type["IdTexts"], tuple[Texts, Array]]:
        return IdTexts, (self.texts, self.integers)

    def __len__(self) -> int:
        return len(self.integers)

    @overload
    def __getitem__(self, number: int) -> Id: ...
    @overload
    def __getitem__(self, number: slice) -> "IdTexts": ...
    def __getitem__(self, number: int | slice) -> "Id | IdTexts":
        if type(number) is slice:
            chosen = range(len(self))[number]
            if chosen.step != 1:
                return self.take(np.arange(chosen.start, chosen.stop, chosen.step))
            texts = self.texts.part(chosen.start, chosen.start + len(chosen))
            return IdTexts(texts, self.integers[chosen.start :])
        data, starts, integers = self._views
        is_integer, at = integers[number], number if number >= 0 else number + len(self)
        text = data[starts[at] : starts[at + 1]]
        return int(text) if is_integer else str(text, "utf-8", "surrogatepass")

    def __iter__(self) -> Iterator[Id]:
        for text, is_integer in zip(self.texts, self._views[2], strict=True):
            yield int(text) if is_integer else text.decode(errors="surrogatepass")

    def take(self, positions: Array) -> "IdTexts":
        return IdTexts(self.texts.take(positions), self.integers[positions])
