"""The terms by which values are found and compared: folded texts, list members, levels or words."""

import re
import unicodedata
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from nextclick.catalogue.spelling import folded, without_markup
from nextclick.catalogue.values import SEPARATOR
from nextclick.data.text_arrays import Dictionary, Growing, Texts, deriving, starts_of
from nextclick.jit import Array, kernel

# Takes values joined by zero characters, and puts SEPARATOR between the terms of each.
Splitter: TypeAlias = Callable[[str], str]

_MOST_LEVELS = 12
_PADDING = re.compile(f"(?:(?<! ) +)?([\0{SEPARATOR}]) *")


def by_members(text: str) -> str:
    """Without case, spaces at the ends, and variant forms such as a no-break space."""
    text = unicodedata.normalize("NFKC", text.casefold()).strip(" ")
    is_padded = any(f" {gap}" in text or f"{gap} " in text for gap in ("\0", SEPARATOR))
    return _PADDING.sub(r"\1", text) if is_padded else text


def whole(text: str) -> str:
    return by_members(text).replace(SEPARATOR, "|")


def path_levels(path: str) -> list[str]:
    return [level.strip() for level in path.split(">", _MOST_LEVELS)]


def _with_levels(member: str) -> str:
    levels = path_levels(member)
    paths = [" > ".join(levels[:end]) for end in range(2, len(levels) + 1)]
    return SEPARATOR.join(levels + paths)


def by_levels(text: str) -> str:
    """ "a > b > c" is found as a, b, c, "a > b" and "a > b > c"."""
    text = by_members(text)
    if ">" not in text:
        return text
    return "\0".join(
        SEPARATOR.join(map(_with_levels, value.split(SEPARATOR))) for value in text.split("\0")
    )


def _with_slashed_levels(member: str) -> str:
    if ">" in member or "/" not in member:
        return _with_levels(member)
    return member + SEPARATOR + _with_levels(slashes_as_levels(member))


def slashes_as_levels(path: str) -> str:
    return " > ".join(path_levels(path.strip("/ ").replace("/", ">")))


def by_category_levels(text: str) -> str:
    """As `by_levels`, and "a/b/c/" is a path too."""
    return "\0".join(
        SEPARATOR.join(map(_with_slashed_levels, value.split(SEPARATOR)))
        for value in by_members(text).split("\0")
    )


def by_words(text: str) -> str:
    """Without markup, case, accents and punctuation."""
    return folded(without_markup(text)).replace(" ", SEPARATOR)


@kernel
def _have_any(codes: Array, starts: Array, terms: Array, wanted: Array, found: Array) -> None:
    for at in range(len(codes)):
        for term in terms[starts[codes[at]] : starts[codes[at] + 1]]:
            found[at] |= wanted[term]


class Terms:
    """The distinct terms of each value of a column: `numbers[starts[code] : starts[code + 1]]`."""

    def __init__(self, split: Splitter) -> None:
        self._split, self.dictionary = split, Dictionary()
        self._starts, self._numbers = (
            Growing(np.zeros(2, np.int64)),
            Growing(np.empty(0, np.uint32)),
        )
        self.starts, self.numbers = self._starts.array, self._numbers.array

    def follow(self, values: Texts) -> "Terms":
        """Take in the values that are new since the last call."""
        if (first := len(self.starts) - 1) < len(values):
            for part in values.in_turns(first):
                with deriving:
                    if (done := len(self.starts) - 1 - first) < len(part):  # by another thread
                        self._add(part.take(np.arange(done, len(part))) if done else part)
                first += len(part)
        return self

    def _add(self, values: Texts) -> None:
        data = np.maximum(values.data, 1)
        data[values.starts[:-1]] = 0  # in place of the letter for the value's kind
        text = self._split(data.tobytes().decode(errors="replace"))
        data = np.frombuffer(text.encode(), np.uint8)
        is_gap = (data == 0) | (data == ord(SEPARATOR))
        gaps = np.flatnonzero(is_gap)
        lengths, owners = np.diff(gaps, append=len(data)) - 1, np.cumsum(data[gaps] == 0) - 1
        terms = self.dictionary.add(Texts(data[~is_gap], starts_of(lengths[lengths > 0])))
        pairs = np.sort(owners[lengths > 0] << 32 | terms)
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        ends = np.cumsum(np.bincount(pairs >> 32, minlength=len(values))) + len(self.numbers)
        self.numbers = self._numbers.extend(pairs.astype(np.uint32))
        self.starts = self._starts.extend(ends)

    def have_any(self, codes: Array, terms: Array) -> Array:
        """Whether each of these values has one of these terms, which may be NONE."""
        starts, numbers = self.starts, self.numbers  # in this order, each covers the one before
        wanted, found = np.zeros(len(self.dictionary), bool), np.zeros(len(codes), bool)
        wanted[terms[terms < len(wanted)]] = True
        _have_any(codes, starts, numbers, wanted, found)
        return found
