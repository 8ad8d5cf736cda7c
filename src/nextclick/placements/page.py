"""The attributes that a page supplies, such as its category. They can only narrow a list."""

import re
from typing import Any

import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.column import Values
from nextclick.catalogue.roles import plain
from nextclick.catalogue.terms import by_levels, by_members
from nextclick.catalogue.values import shortened
from nextclick.catalogue.where import Condition
from nextclick.data.ids import NONE
from nextclick.data.timestamps import wall_clock
from nextclick.errors import InputError
from nextclick.placements.definition import Arm
from nextclick.threads import before_waiting

_QUICK_VALUES = 10_000


def _is_one_known(values: Values, text: str) -> bool:
    """Each new filter costs a pass over the catalogue, so strangers may not invent them."""
    if len(values) > _QUICK_VALUES:
        before_waiting()
    if "list" in values.kinds() and re.search("[|,]", text):  # `where` could read it as several
        return bool(values.terms(by_levels).dictionary.find_one(text.encode()) != NONE)
    try:
        condition = Condition(values, text)
    except InputError:  # of another type; the message would tell of the catalogue
        return False
    return bool(condition(np.arange(len(values), dtype=np.uint32), wall_clock()).any())


def narrowed(arm: Arm, supplied: dict[str, str], catalogue: Catalogue) -> dict[str, Any]:
    """The arm's `where`, with a further condition for each value that the page supplies."""
    allowed = {plain(name): name for name in arm.page}
    where = dict(arm.options.where or {})
    for name, given in sorted(supplied.items()):
        if plain(name) not in allowed:
            raise InputError(f'the placement\'s "page" does not name {shortened(name)}')
        column, value = catalogue.find_name(allowed[plain(name)]), by_members(given.strip())
        if column is None or not _is_one_known(catalogue.columns[column].values, value):
            raise InputError(f"no item has {shortened(given)} as its {shortened(name)}")
        while column in where:  # spacing is no part of a name, so both conditions hold
            column += " "
        where[column] = value
    return where
