"""The content index as the arrays of a model's folder.

Saved words are mixed with newly read ones. So if the terms or the weights of a text ever change,
these arrays need new names, and older folders will then build their index afresh.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.words import PARTIAL, ItemWords
from nextclick.errors import DamagedError
from nextclick.jit import Array
from nextclick.models.content.index import ContentIndex, columns_read, content_of, renew_content
from nextclick.models.content.search import MOST_WORDS, POSTING, WORD, Vectors
from nextclick.storage.mapping import with_room

# The arrays of ItemWords, the terms' hashes, and the arrays of Vectors.
_KINDS: dict[str, Any] = {
    "content_text_starts": np.int64,
    "content_text_terms": np.int64,
    "content_text_fields": np.uint8,
    "content_hashes": np.int64,
    "content_starts": np.int64,
    "content_words": WORD,
    "content_posting_starts": np.int64,
    "content_postings": POSTING,
}
_WEIGHTS = 1e-15, 1.001  # a search needs the product of two to be above 0 in single precision


def content_arrays(catalogue: Catalogue) -> dict[str, Array]:
    """There are none if no item has words."""
    renew_content(catalogue)
    content = content_of(catalogue)
    arrays = *content.words, content.hashes, *content.vectors
    return dict(zip(_KINDS, arrays, strict=True)) if len(content.hashes) else {}


def _are_starts(starts: Array, count: int, elements: Array) -> bool:
    """Whether they cut these elements into so many runs."""
    if len(starts) != count + 1 or (starts[0], starts[-1]) != (0, len(elements)):
        return False
    return bool((starts[1:] >= starts[:-1]).all())


def _are_entries(entries: Array, key: str, limit: int) -> bool:
    """Whether these words or postings have keys below a limit, and weights of a unit vector."""
    weights = entries["weight"]
    are_weights = _WEIGHTS[0] < weights.min(initial=1) and weights.max(initial=0) < _WEIGHTS[1]
    return bool(are_weights and entries[key].max(initial=0) < limit)


def _is_sound(words: ItemWords, vectors: Vectors, rows: int, terms: int) -> bool:
    return bool(
        _are_starts(words.starts, rows, words.terms)
        and len(words.fields) == len(words.terms)
        and words.fields.max(initial=0) <= PARTIAL
        and _are_starts(vectors.starts, rows, vectors.words)
        and np.diff(vectors.starts).max(initial=0) <= MOST_WORDS
        and _are_entries(vectors.words, "term", terms)
        and _are_starts(vectors.posting_starts, terms, vectors.postings)
        and _are_entries(vectors.postings, "row", rows)
    )


def content_from(saved: Mapping[str, Array], catalogue: Catalogue) -> ContentIndex | None:
    """The index that was saved with this catalogue, if any, checked to keep kernels in bounds."""
    if saved.keys().isdisjoint(_KINDS):
        return None
    arrays = []
    for name, kind in _KINDS.items():
        if name not in saved or saved[name].ndim != 1 or saved[name].dtype != kind:
            raise DamagedError(f"{name} is missing or has the wrong type")
        arrays.append(with_room(saved[name], kind, len(saved[name])))
    words, hashes, vectors = ItemWords(*arrays[:3]), arrays[3], Vectors(*arrays[4:])
    if not _is_sound(words, vectors, len(catalogue), len(hashes)):
        raise DamagedError("its content index does not fit its item table")
    return ContentIndex(*columns_read(catalogue), words, hashes, vectors)
