"""The content index: each catalogue row's TF-IDF vector, and the rows that have each term.

It is derived from the catalogue alone. The catalogue keeps it, so that all models on one catalogue
share it, and a changed copy reads only the rows that differ.
"""

from typing import NamedTuple, TypeAlias, cast

import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.column import Values
from nextclick.catalogue.words import (
    BRAND,
    CATEGORY,
    DESCRIPTION,
    PARTIAL,
    TAGS,
    TITLE,
    ItemWords,
    described_by,
    item_words,
)
from nextclick.data.text_arrays import starts_of
from nextclick.jit import Array, kernel
from nextclick.jit.hash_table import find_slot
from nextclick.models.base import Trained
from nextclick.models.content.search import MOST_WORDS, NO_VECTORS, POSTING, WORD, Vectors

FIELD_WEIGHTS = {TITLE: 1.0, CATEGORY: 0.7, BRAND: 0.8, TAGS: 0.6, DESCRIPTION: 0.3, PARTIAL: 0.3}


Columns: TypeAlias = dict[str, tuple[Values, Array]]  # each attribute's values and codes


class ContentIndex(NamedTuple):
    fields: dict[str, np.uint8]  # of the attributes that it was read from
    columns: Columns  # as they were then
    words: ItemWords
    hashes: Array  # int64 by term: its hash, as `words` has it
    vectors: Vectors


_NO_WORDS = ItemWords(np.zeros(1, np.int64), np.empty(0, np.int64), np.empty(0, np.uint8))
_EMPTY = ContentIndex({}, {}, _NO_WORDS, _NO_WORDS.terms, NO_VECTORS)


@kernel
def _number_terms(words: ItemWords, slots: Array, hashes: Array, terms: Array, rows: Array) -> int:
    """Write each word's term, and count each term's `rows`. Returns the number of terms."""
    count = 0
    for row in range(len(words.starts) - 1):
        for at in range(words.starts[row], words.starts[row + 1]):
            slot = find_slot(slots, hashes, words.terms[at])
            if slots[slot] == 0:
                hashes[count] = words.terms[at]
                count += 1
                slots[slot] = count
            terms[at] = slots[slot] - 1
            counted, last_row = rows[terms[at], 0], rows[terms[at], 1]
            if counted == 0 or last_row != row:
                rows[terms[at], 0], rows[terms[at], 1] = counted + 1, row
    return count


@kernel
def _make_vectors(
    words: ItemWords, terms: Array, weights: Array, sums: Array, vectors: Vectors, norms: Array
) -> None:
    """Keep each row's heaviest terms, heaviest first, and scale them to length 1."""
    for row in range(len(norms)):
        vector, size = vectors.words[vectors.starts[row] :], 0
        places = range(words.starts[row], words.starts[row + 1])
        for at in places:
            sums[terms[at]] += weights[at]
        for at in places:
            weight, place = sums[terms[at]], size
            sums[terms[at]] = 0  # a term that is in two fields is taken once
            if weight > 0:
                while place and vector[place - 1].weight < weight:
                    vector[place] = vector[place - 1]
                    place -= 1
                word = vector[place]
                word.term, word.weight = terms[at], weight
                word.in_title = words.fields[at] in (TITLE, PARTIAL)
                size = min(size + 1, MOST_WORDS)
        for word in vector[:size]:
            norms[row] += word.weight**2
        for word in vector[:size]:
            word.weight /= np.sqrt(norms[row])
        vectors.starts[row + 1] = vectors.starts[row] + size


@kernel
def _invert(vectors: Vectors, rows: Array, ends: Array) -> None:
    """Append the rows, in their order, to the postings of their terms."""
    for row in rows:
        for word in vectors.words[vectors.starts[row] : vectors.starts[row + 1]]:
            posting = vectors.postings[ends[word.term]]
            posting.row, posting.weight = row, word.weight
            ends[word.term] += 1


def _terms_of(words: ItemWords) -> tuple[Array, Array, Array]:
    """The number of each word's term; and by term, its hash and how many rows have it."""
    size = len(words.terms)
    terms, rows = np.empty(size, np.uint32), np.zeros((size, 2), np.uint32)
    slots, hashes = np.zeros(size * 3 // 2 + 1, np.uint32), np.empty(size, np.int64)
    count = _number_terms(words, slots, hashes, terms, rows)
    return terms, hashes[:count].copy(), rows[:count, 0].copy()


def _vectors_of(words: ItemWords) -> tuple[Array, Vectors]:
    """The terms' hashes, and the vectors."""
    if not len(words.terms):
        return _EMPTY.hashes, NO_VECTORS
    terms, hashes, holders = _terms_of(words)
    sizes = np.diff(words.starts)
    rarities = np.log((np.count_nonzero(sizes) + 1) / holders).astype(np.float32)
    by_field = np.array([FIELD_WEIGHTS[field] for field in sorted(FIELD_WEIGHTS)], np.float32)
    weights = rarities[terms] * by_field[words.fields]

    room, norms = np.minimum(sizes, MOST_WORDS).sum() + 1, np.zeros(len(sizes))
    vectors = NO_VECTORS._replace(starts=np.zeros_like(words.starts), words=np.zeros(room, WORD))
    _make_vectors(words, terms, weights, np.zeros_like(rarities), vectors, norms)
    del terms, weights

    kept = vectors.words[: vectors.starts[-1]]
    starts = starts_of(np.bincount(kept["term"], minlength=len(holders)))
    vectors = Vectors(vectors.starts, kept, starts, np.empty(len(kept), POSTING))
    # A query may read only a term's first postings. Those are the rows in which it weighs most,
    # and of equal rows the newest.
    _invert(vectors, np.argsort(-norms, kind="stable")[::-1].copy(), starts.copy())
    return hashes, vectors


def _changed_rows(old: ContentIndex, columns: Columns, rows: int) -> Array:
    changed = np.arange(rows) >= len(old.words.starts) - 1
    for name, (values, codes) in columns.items():
        old_values, old_codes = old.columns[name]
        if values is not old_values:
            return np.arange(rows)
        changed[: len(old_codes)] |= codes[: len(old_codes)] != old_codes
    return np.flatnonzero(changed)


def _replaced(old: ItemWords, new: ItemWords, changed: Array, rows: int) -> ItemWords:
    """The old words, with the new ones in the `changed` rows."""
    is_new, sizes = np.zeros(rows, bool), np.zeros(rows, np.int64)
    old_sizes = np.diff(old.starts)
    is_new[changed] = True
    sizes[: len(old_sizes)] = old_sizes
    sizes[changed] = np.diff(new.starts)
    stays, arrives = np.repeat(~is_new[: len(old_sizes)], old_sizes), np.repeat(is_new, sizes)
    terms, fields = np.empty(len(arrives), np.int64), np.empty(len(arrives), np.uint8)
    terms[arrives], terms[~arrives] = new.terms, old.terms[stays]
    fields[arrives], fields[~arrives] = new.fields, old.fields[stays]
    return ItemWords(starts_of(sizes), terms, fields)


def columns_read(catalogue: Catalogue) -> tuple[dict[str, np.uint8], Columns]:
    """The `fields` and `columns` of an index of the catalogue as it is now."""
    fields, columns, rows = described_by(catalogue), catalogue.columns, len(catalogue)
    copies = {name: (columns[name].values, columns[name].codes[:rows].copy()) for name in fields}
    return fields, copies


def _up_to_date(old: ContentIndex, catalogue: Catalogue) -> ContentIndex:
    rows, (fields, columns) = len(catalogue), columns_read(catalogue)
    changed = _changed_rows(old, columns, rows) if fields == old.fields else np.arange(rows)
    if not len(changed):
        return old
    words = _replaced(old.words, item_words(catalogue, changed), changed, rows)
    return ContentIndex(fields, columns, words, *_vectors_of(words))


def content_of(catalogue: Catalogue) -> ContentIndex:
    """Its index as of the last renewal. The first call builds it."""
    if catalogue.content is None:
        catalogue.content = _up_to_date(_EMPTY, catalogue)
    return cast(ContentIndex, catalogue.content)


def renew_content(catalogue: Catalogue) -> None:
    """Bring the catalogue's content index up to date, if a model has asked for one."""
    if catalogue.content is not None:
        catalogue.content = _up_to_date(content_of(catalogue), catalogue)


def prepare_content(catalogue: Catalogue, numbers: Array) -> Trained:
    """The arrays that `new_search` takes, as of the last renewal. `numbers` are the rows' items."""
    vectors = content_of(catalogue).vectors
    described = np.flatnonzero(np.diff(vectors.starts))
    if not len(described):
        return {}
    row_of = np.full(int(numbers.max()) + 1, -1, np.int32)
    row_of[numbers[described]] = described
    arrays = vectors._asdict() | {"row_of": row_of, "items": numbers.astype(np.uint32)}
    return {f"content_{name}": array for name, array in arrays.items()}
