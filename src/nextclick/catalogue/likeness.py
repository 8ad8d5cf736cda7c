"""What two items have in common, in the first one's own spelling."""

import math
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property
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
    PARTIAL,
    TITLE,
    ItemWords,
    attribute_terms,
    described_by,
    item_words,
    texts_of,
    with_labels_apart,
)

_SAMPLED_ROWS = 1000  # they tell which terms are common, at a cost that does not grow
_MOST_WORDS, _MOST_ATTRIBUTES = 3, 3
_WEIGHTS = {DESCRIPTION: 0.3, PARTIAL: 0.3}  # other fields weigh 1
_NOUNS = {CATEGORY: "category", BRAND: "brand"}


class Match(NamedTuple):
    similarity: float  # a cosine, from 0 to 1
    row: int
    shared: dict[int, float]  # the weight of each shared term


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _by_text(words: ItemWords) -> list[set[int]]:
    return [set(words.terms[start:end].tolist()) for start, end in pairwise(words.starts)]


def _words_in(text: str) -> list[str]:
    return ["".join(run) for is_word, run in groupby(text, is_in_words) if is_word]


def _common_part(word: str, text: str) -> str:
    """Text without spaces is one long word, of which only a stretch may be shared."""
    match = SequenceMatcher(None, word, text, autojunk=False).find_longest_match()
    return word[match.a : match.a + match.size] or word


def _rarest(weights: dict[str, float]) -> list[str]:
    """A few words in their own order, less bare numbers and far more common words like "for"."""
    telling = [word for word in weights if not word.isdigit()] or list(weights)
    best = sorted(telling, key=lambda word: -weights[word])[:_MOST_WORDS]
    return [word for word in weights if word in best and 2 * weights[word] >= weights[best[0]]]


class Likeness:
    """Compares a few rows of a catalogue at a time."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    @cached_property
    def _sample(self) -> tuple[int, Counter[int]]:
        """How many rows were read, and how many of them have each term."""
        rows = np.arange(0, len(self._catalogue), len(self._catalogue) // _SAMPLED_ROWS + 1)
        holders: Counter[int] = Counter()
        for terms in _by_text(item_words(self._catalogue, rows)):
            holders.update(terms)
        return len(rows), holders

    def _vectors(self, rows: list[int]) -> Iterator[dict[int, float]]:
        """Each row's terms, with more weight on rarer ones."""
        words, (sampled, holders) = item_words(self._catalogue, np.array(rows)), self._sample
        for start, end in pairwise(words.starts):
            vector: dict[int, float] = {}
            terms, fields = words.terms[start:end].tolist(), words.fields[start:end]
            for term, field in zip(terms, fields, strict=True):
                rarity = math.log((sampled + 1) / max(holders[term], 1))
                vector.setdefault(term, rarity * _WEIGHTS.get(field, 1))
            yield vector

    def best_match(self, row: int, others: list[int]) -> Match | None:
        """The most similar of the other rows, or the first of equals, if any shares a term."""
        own, *vectors = self._vectors([row, *others])
        matches = []
        for other, vector in zip(others, vectors, strict=True):
            if shared := {term: own[term] for term in own.keys() & vector.keys()}:
                product = sum(weight * vector[term] for term, weight in shared.items())
                lengths = math.hypot(*own.values()) * math.hypot(*vector.values())
                matches.append(Match(product / lengths, other, shared))
        return max(matches, key=lambda match: match.similarity, default=None)

    def _text(self, name: str, row: int) -> str:
        return texts_of(self._catalogue.columns[name].stored(np.array([row])))[0]

    def _shared_words(self, row: int, match: Match, fields: dict[str, np.uint8]) -> list[str]:
        """One phrase, or none."""
        names = [name for name, field in fields.items() if field in (TITLE, DESCRIPTION)]
        words = _words_in(" ".join(self._text(name, row) for name in names))
        theirs = " ".join(self._text(name, match.row) for name in names)
        whole, partial = map(_by_text, attribute_terms("title", TITLE, words))
        weights: dict[str, float] = {}
        unnamed = set(match.shared)
        for word, terms in zip(words, whole, strict=True):
            if terms & unnamed:
                spelling = word if terms <= match.shared.keys() else _common_part(word, theirs)
                weights[spelling] = max(match.shared[term] for term in terms & unnamed)
                unnamed -= terms
        if weights:
            quoted = [f'"{word}"' for word in _rarest(weights)]
            return [f"the word{'s' if quoted[1:] else ''} {', '.join(quoted)}"]
        alike = [word for word, terms in zip(words, partial, strict=True) if terms & unnamed]
        return [f'part of the word "{word}"' for word in alike[:1]]

    def _shared_label(self, row: int, name: str, field: np.uint8, shared: set[int]) -> str:
        """The last, which for a category is the narrowest; or nothing."""
        labels = with_labels_apart(self._text(name, row), field).split(SEPARATOR)
        (terms,) = map(_by_text, attribute_terms(name, field, labels))
        found = [label for label, own in zip(labels, terms, strict=True) if own & shared]
        noun = "tag" if name == self._catalogue.role("tags") else _NOUNS.get(field, name)
        return f"the {noun} {found[-1].strip()}" if found else ""

    def in_words(self, row: int, match: Match) -> str:
        """Such as: the words "Steel", "kettle" and the brand Acme."""
        least = max(match.shared.values()) / 4  # a label that most items have says little
        telling = {term for term, weight in match.shared.items() if weight >= least}
        with self._catalogue.lock:
            fields = described_by(self._catalogue)
            labels = [
                self._shared_label(row, name, field, telling)
                for name, field in fields.items()
                if field not in (TITLE, DESCRIPTION)
            ]
            words = self._shared_words(row, match, fields)
        parts = words + list(filter(None, labels))[:_MOST_ATTRIBUTES]
        return _listed(parts) if parts else "some of its text"
