"""What items say of themselves, as hashed terms by which they are compared.

A title or a description gives its words. Scripts without spaces give each run of two or three
characters instead. A label, such as a brand, a tag or a level of a category, is one term.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nextclick.catalogue.availability import describes
from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.roles import ROLES, is_identifier, is_price, plain
from nextclick.catalogue.spelling import folded, without_markup
from nextclick.catalogue.values import BOOLEAN, SEPARATOR
from nextclick.data.text_arrays import Texts, give_way, key_of, starts_of
from nextclick.jit import Array, inline, kernel

# TAGS also has other descriptive attributes, such as a colour. PARTIAL has parts of a title's
# words, through which compounds and inflected forms meet: they are weaker evidence than words.
TITLE, CATEGORY, BRAND, TAGS, DESCRIPTION, PARTIAL = np.arange(6, dtype=np.uint8)

_FIELDS = {
    "title": TITLE,
    "category": CATEGORY,
    "brand": BRAND,
    "tags": TAGS,
    "description": DESCRIPTION,
}
_DESCRIPTIVE = (
    "color colour farbe couleur material pattern style gender agegroup collection family series "
    "subcategory department section topic topics author authors artist album director"
)
_LABEL_ENDS = {CATEGORY: ">/|", BRAND: "", TAGS: ">|,;"}
_MOST_BYTES, _MOST_CHARACTERS = 4000, 400  # of a value: with its markup, and then without
_MOST_TERMS = 48  # of a value
_PART = 4  # letters at each end of a word
_ROWS_PER_TURN = 1024
_SPACE = ord(" ")  # it, and every character below it, ends a term


class ItemWords(NamedTuple):
    """The terms of the n-th row are `terms[starts[n] : starts[n + 1]]`, distinct in each field."""

    starts: Array  # int64
    terms: Array  # int64 hashes. A word has the same one in a title and in a description.
    fields: Array  # uint8, one for each term


@inline
def _is_ideograph(point: int) -> bool:
    return 0x3400 <= point <= 0x9FFF or 0x20000 <= point <= 0x3FFFF


@inline
def _gram_length(point: int) -> int:
    """How many characters stand for a word in this character's script, or 0 if spaces show it."""
    if _is_ideograph(point) or 0x3005 <= point <= 0x30FF or 0xAC00 <= point <= 0xD7A3:
        return 2  # Chinese, Japanese and Korean
    if 0x0E00 <= point <= 0x109F or 0x1780 <= point <= 0x17FF:
        return 3  # Thai, Lao, Tibetan, Burmese and Khmer
    return 0


@inline
def _add(terms: Array, first: int, count: int, term: int) -> int:
    """Append to the value's terms `terms[first:count]`, if it is new and there is room."""
    for at in range(first, count):
        if terms[at] == term:
            return count
    if count - first == _MOST_TERMS:
        return count
    terms[count] = term
    return count + 1


@inline
def _end_of_run(text: Array, start: int, by_script: bool) -> int:
    end = start + 1
    while text[end] > _SPACE:
        if by_script and _gram_length(text[end]) != _gram_length(text[start]):
            break
        end += 1
    return end


@kernel
def _hash_terms(text: Array, is_prose: bool, is_partial: bool, terms: Array, starts: Array) -> None:
    """`text` holds the code points of folded values, each of which ends with a zero."""
    value = count = start = 0
    while start < len(text):
        if text[start] <= _SPACE:
            if text[start] == 0:
                value += 1
                starts[value] = count
            start += 1
            continue
        first, end = starts[value], _end_of_run(text, start, is_prose)
        gram = _gram_length(text[start]) if is_prose else 0
        if not is_partial:
            length = min(gram, end - start) if gram else end - start
            for at in range(start, end - length + 1):
                count = _add(terms, first, count, key_of(text, at, at + length))
        elif gram:
            for at in range(start, end):
                if _is_ideograph(text[at]):
                    count = _add(terms, first, count, key_of(text, at, at + 1))
        elif end - start >= _PART:
            count = _add(terms, first, count, key_of(text, start, start + _PART))
            count = _add(terms, first, count, key_of(text, end - _PART, end))
        start = end


def readable(texts: Iterable[str]) -> list[str]:
    """As much of each text as is compared, without its markup."""
    joined = "".join(text.replace("\0", " ") + "\0" for text in texts)
    return [text[:_MOST_CHARACTERS] for text in without_markup(joined).split("\0")[:-1]]


def with_labels_apart(text: str, field: np.uint8) -> str:
    """With SEPARATOR between the levels of a category, or between tags."""
    for end in _LABEL_ENDS[field]:
        text = text.replace(end, SEPARATOR)
    return text


def text_terms(texts: list[str], field: np.uint8) -> ItemWords:
    """The terms that each of these `readable` texts gives in a field."""
    text, is_prose = "\0".join([*texts, ""]), field not in _LABEL_ENDS
    text = folded(text) if is_prose else folded(with_labels_apart(text, field)).replace(" ", "")
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    terms, starts = np.empty(len(points), np.int64), np.zeros(len(texts) + 1, np.int64)
    _hash_terms(points, is_prose, bool(field == PARTIAL), terms, starts)
    return ItemWords(starts, terms[: starts[-1]], np.full(starts[-1], field))


def described_by(catalogue: Catalogue) -> dict[str, np.uint8]:
    """The attributes that give terms, and the field of each.

    Beside a title only those with a well-known name count, as exports have dozens of columns about
    tax, shipping and the like.
    """
    roles = {catalogue.role(role): field for role, field in _FIELDS.items()}
    fields = {name: field for name, field in roles.items() if name is not None}
    known = {*_DESCRIPTIVE.split(), *ROLES["category"], *ROLES["brand"], *ROLES["tags"]}
    for name in sorted(catalogue.columns.keys() - fields.keys()):
        may_describe = describes(name) and not is_identifier(name) and not is_price(name)
        if plain(name) in known or (may_describe and TITLE not in fields.values()):
            fields[name] = TAGS
    return fields


def texts_of(stored: Iterable[bytes]) -> list[str]:
    """Stored values as `readable` texts. True and false say nothing."""
    values = (b"" if value[:1] == bytes([BOOLEAN]) else value[1:_MOST_BYTES] for value in stored)
    return readable(value.decode(errors="ignore") for value in values)


def attribute_terms(name: str, field: np.uint8, texts: list[str]) -> list[ItemWords]:
    """The terms that these `readable` values give, and for a title also its partial terms."""
    words = text_terms(texts, field)
    if field == DESCRIPTION:
        return [words]
    if field == TITLE:
        return [words, _marked(text_terms(texts, PARTIAL), "parts of words")]
    return [_marked(words, name)]


def _marked(words: ItemWords, name: str) -> ItemWords:
    """With terms of this attribute's own, so that the colour 4 is not the size 4."""
    return words._replace(terms=words.terms ^ Texts.of([name.encode()]).keys()[0])


def item_words(catalogue: Catalogue, rows: Array) -> ItemWords:
    """The terms of these rows of a catalogue, in the rows' order. One that has left has none."""
    with catalogue.lock:
        fields, columns = described_by(catalogue), catalogue.columns
    sizes = np.zeros(len(rows), np.int64)
    terms, term_fields = bytearray(), bytearray()  # they grow in place, which halves the peak
    for first in range(0, len(rows) if fields else 0, _ROWS_PER_TURN):
        turn = rows[first : first + _ROWS_PER_TURN]
        parts: list[ItemWords] = []
        for name, field in fields.items():
            parts += attribute_terms(name, field, texts_of(columns[name].stored(turn)))
        owners = np.concatenate([np.repeat(np.arange(len(turn)), np.diff(p.starts)) for p in parts])
        by_row = np.argsort(owners, kind="stable")
        sizes[first : first + len(turn)] = np.bincount(owners, minlength=len(turn))
        terms += np.concatenate([part.terms for part in parts])[by_row].tobytes()
        term_fields += np.concatenate([part.fields for part in parts])[by_row].tobytes()
        give_way()
    return ItemWords(
        starts_of(sizes), np.frombuffer(terms, np.int64), np.frombuffer(term_fields, np.uint8)
    )
