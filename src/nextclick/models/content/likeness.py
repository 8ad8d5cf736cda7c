"""What two rows of the content index have in common, in the first one's own spelling."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.spelling import is_in_words
from nextclick.catalogue.values import SEPARATOR
from nextclick.catalogue.words import (
    BRAND,
    CATEGORY,
    DESCRIPTION,
    TITLE,
    attribute_terms,
    texts_of,
    with_labels_apart,
)
from nextclick.models.content.index import content_of

_MOST_WORDS, _MOST_ATTRIBUTES = 3, 3
_NOUNS = {CATEGORY: "category", BRAND: "brand"}
_PROSE = {TITLE, DESCRIPTION}


class Match(NamedTuple):
    similarity: float  # a cosine, from 0 to 1
    row: int
    other: int


class _Piece(NamedTuple):
    """A word or a label as it is spelled, and the hashes of its terms."""

    text: str
    whole: tuple[int, ...]
    partial: tuple[int, ...] = ()


@lru_cache(2048)
def _pieces_of(name: str, field: np.uint8, stored: bytes) -> list[_Piece]:
    """The words or the labels of one value of an attribute."""
    (text,) = texts_of([stored])
    if field in _PROSE:
        texts = ["".join(run) for is_word, run in groupby(text, is_in_words) if is_word]
    else:
        texts = with_labels_apart(text, field).split(SEPARATOR)
    by_text = []
    for words in attribute_terms(name, field, texts):
        terms = tuple(words.terms.tolist())
        by_text.append([terms[start:end] for start, end in pairwise(words.starts.tolist())])
    return list(map(_Piece, texts, *by_text))


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _common_part(word: str, text: str) -> str:
    """Text without spaces is one long word, of which only a stretch may be shared."""
    match = SequenceMatcher(None, word, text, autojunk=False).find_longest_match()
    return word[match.a : match.a + match.size] or word


def _rarest(weights: dict[str, float]) -> list[str]:
    """A few words in their own order, less bare numbers and far more common words like "for"."""
    telling = [word for word in weights if not word.isdigit()] or list(weights)
    best = sorted(telling, key=lambda word: -weights[word])[:_MOST_WORDS]
    return [word for word in weights if word in best and 2 * weights[word] >= weights[best[0]]]


def _shared_words(own: list[_Piece], theirs: list[_Piece], shared: dict[int, float]) -> str:
    """One phrase, or nothing."""
    weights: dict[str, float] = {}
    unnamed = set(shared)
    for word, terms, _ in own:
        if named := unnamed.intersection(terms):
            is_whole = shared.keys() >= set(terms)
            spelling = word if is_whole else _common_part(word, " ".join(p.text for p in theirs))
            weights[spelling] = max(map(shared.__getitem__, named))
            unnamed -= named
    if weights:
        quoted = [f'"{word}"' for word in _rarest(weights)]
        return f"the word{'s' if quoted[1:] else ''} {', '.join(quoted)}"
    alike = [piece.text for piece in own if unnamed.intersection(piece.partial)]
    return f'part of the word "{alike[0]}"' if alike else ""


class Likeness:
    """Compares the few rows that one list is about."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._content = catalogue, content_of(catalogue)
        self._vectors: dict[int, dict[int, float]] = {}

    def _vector(self, row: int) -> dict[int, float]:
        """The weights of a row's terms, by their hashes. A row that is not indexed has none."""
        if row not in self._vectors:
            vectors, hashes = self._content.vectors, self._content.hashes
            is_indexed = 0 <= row < len(vectors.starts) - 1
            start, end = vectors.starts[row : row + 2].tolist() if is_indexed else (0, 0)
            words = vectors.words[start:end]
            terms, weights = hashes.take(words["term"]).tolist(), words["weight"].tolist()
            self._vectors[row] = dict(zip(terms, weights, strict=True))
        return self._vectors[row]

    def best_match(self, row: int, others: Iterable[int]) -> Match | None:
        """The most similar of the other rows, or the first of equals, if any shares a term."""
        own, best = self._vector(row), Match(0, row, row)
        for other in others:
            vector = self._vector(other)
            similarity = sum([own[term] * vector[term] for term in own if term in vector])
            if similarity > best.similarity and other != row:
                best = Match(similarity, row, other)
        return best if best.similarity else None

    def _pieces(self, name: str, row: int) -> list[_Piece]:
        column = self._catalogue.columns.get(name)
        stored = column.values.dictionary.texts[column.codes.item(row)] if column else b""
        return _pieces_of(name, self._content.fields[name], stored)

    def _noun(self, name: str, field: np.uint8) -> str:
        return _NOUNS.get(field) or ("tag" if name == self._catalogue.role("tags") else name)

    def in_words(self, match: Match) -> str:
        """Such as: the words "Steel", "kettle" and the brand Acme.

        The index may lag behind a change of text, so only what both rows still say is named.
        """
        fields, other = self._content.fields, self._vector(match.other)
        own = {name: self._pieces(name, match.row) for name in fields}
        theirs = [piece for name in fields for piece in self._pieces(name, match.other)]
        said = {term for piece in theirs for term in piece.whole + piece.partial if term in other}
        shared = {term: weight for term, weight in self._vector(match.row).items() if term in said}
        least = max(shared.values(), default=0) / 4  # a label that most items have says little
        telling = {term for term, weight in shared.items() if weight >= least}
        words, labels = [], []
        for name, field in fields.items():
            if field in _PROSE:
                words += own[name]
            elif found := [piece.text for piece in own[name] if telling.intersection(piece.whole)]:
                labels.append(f"the {self._noun(name, field)} {found[-1].strip()}")  # the narrowest
        parts = [_shared_words(words, theirs, shared), *labels[:_MOST_ATTRIBUTES]]
        return _listed(list(filter(None, parts)))
