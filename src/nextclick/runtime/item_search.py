"""Finding items by the words of their titles, categories, brands and ids."""

from typing import NamedTuple

import numpy as np

from nextclick.catalogue.column import Values
from nextclick.catalogue.roles import ROLES, plain
from nextclick.catalogue.terms import by_words
from nextclick.catalogue.values import SEPARATOR
from nextclick.data.id_texts import IdTexts
from nextclick.data.ids import NONE, Id
from nextclick.data.text_arrays import Texts
from nextclick.jit import Array
from nextclick.runtime.searcher import Searcher

MAX_WORDS = 12
_SEARCHED = {"title", "family", *ROLES["brand"], *ROLES["tags"], *ROLES["category"]}


class Found(NamedTuple):
    items: list[Id]
    total: int  # of all that match, which is more than `items` if the list was cut


def _forms(word: str) -> set[str]:
    """With what may be its English plural or singular: tents, boxes, batteries, knives, shelves."""
    endings = [("", "s"), ("", "es"), ("y", "ies"), ("fe", "ves"), ("f", "ves")]
    endings += [(plural, singular) for singular, plural in endings]
    return {word} | {word.removesuffix(old) + new for old, new in endings if word[2:].endswith(old)}


def _values_with(values: Values, word: str) -> tuple[Array, Array]:
    """By code, whether it has the word itself, and whether it has it even as part of another."""
    terms = values.terms(by_words)
    codes, words = np.arange(len(terms.starts) - 1, dtype=np.uint32), terms.dictionary
    exact = words.find(Texts.of([form.encode() for form in _forms(word)]))
    loose = np.append(exact, np.flatnonzero(words.texts.containing(word)))
    return terms.have_any(codes, exact), terms.have_any(codes, loose)


def _ids_with(searcher: Searcher, items: int, parts: list[str]) -> list[Array]:
    """For each of `parts`, whether each item's id holds it."""
    texts = IdTexts.of(searcher.index.vocabulary.ids[:items]).texts
    return [texts.containing(part) for part in parts]


def search(searcher: Searcher, text: str, most: int) -> Found:
    """The items that hold every word, whatever its case, accents or number.

    First comes the item with that very id, then those with whole words in their titles, each group
    with the most visited first. It reads the whole catalogue, so call it in a thread.
    """
    index, catalogue, cache = searcher.index, searcher.catalogue, searcher.filter_cache
    numbers = cache.numbers
    degrees = index.arrays.items["degree"][: index.total("items")].astype(np.int64)
    parts, fit = text.lower().split()[:MAX_WORDS], np.zeros(len(degrees), np.int64)
    matches = (degrees > 0) | (cache.rows[: len(degrees)] > 0)
    columns = [
        (name == "title", column.values, column.codes[: len(numbers)].copy())
        for name, column in catalogue.columns.items()
        if plain(name) in _SEARCHED
    ]
    for part, in_id in zip(parts, _ids_with(searcher, len(degrees), parts), strict=True):
        words = list(filter(None, by_words(part).split(SEPARATOR)))[:MAX_WORDS]
        has_all = np.full(len(numbers), bool(words))
        for word in words:
            has_word = np.zeros(len(numbers), bool)
            for is_title, values, codes in columns:
                exact, loose = _values_with(values, word)
                fit[numbers] += exact[codes] * (1 + is_title)
                has_word |= loose[codes]
            has_all &= has_word
        in_id[numbers[has_all]] = True
        matches &= in_id
    if (named := index.vocabulary.find(text.strip())) != NONE and named < len(fit):
        fit[named] = 1 << 20
    found = np.flatnonzero(matches)
    keys = -(fit[found] << 32 | degrees[found])
    best = np.argsort(keys, kind="stable")[:most]
    return Found([index.vocabulary.ids[item] for item in found[best].tolist()], len(found))
