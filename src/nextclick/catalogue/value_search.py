"""Finding an attribute's values, as a filter takes them, with how many items have each."""

from collections import Counter

import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.column import Values
from nextclick.catalogue.roles import ROLES, plain
from nextclick.catalogue.terms import by_members, path_levels, slashes_as_levels
from nextclick.catalogue.values import Value, as_text, decode, members
from nextclick.jit import Array


def _parts(value: Value, is_category: bool) -> dict[str, str]:
    """Its members and their levels, by the form in which they are compared."""
    parts: dict[str, str] = {}
    for member in map(as_text, members(value)):
        path = slashes_as_levels(member) if is_category and ">" not in member else member
        parts |= {by_members(level): level for level in path_levels(path) if level}
    return parts


def _holding(values: Values, codes: Array, sought: str) -> Array:
    """The codes whose values hold `sought`, found without a step in Python for each."""
    terms = values.terms(by_members)
    holders = np.flatnonzero(terms.dictionary.texts.containing(sought))
    holding: Array = codes[terms.have_any(codes, holders)]
    return holding


def search_values(catalogue: Catalogue, name: str, text: str, most: int) -> list[tuple[str, int]]:
    """The commonest values that hold `text` in any case. It may take long, so use a thread."""
    with catalogue.lock:
        column = catalogue.columns[catalogue.name_of(name)]
        items = np.bincount(column.codes[: len(catalogue)])
    is_category, sought = plain(column.values.name) in ROLES["category"], by_members(text)
    used = _holding(column.values, np.flatnonzero(items).astype(np.uint32), sought)
    counts, spellings = Counter[str](), dict[str, str]()
    stored = column.values.dictionary.texts.take(used)
    for value, count in zip(stored, items[used].tolist(), strict=True):
        for form, spelling in _parts(decode(value), is_category).items():
            if sought in form:
                counts[form] += count
                spellings.setdefault(form, spelling)
    return [(spellings[form], count) for form, count in counts.most_common(most)]
