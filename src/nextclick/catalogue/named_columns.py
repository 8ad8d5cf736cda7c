"""The columns that a user names for roles, and whether a column's values suit its role."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice

from nextclick.catalogue.roles import ROLES, plain, with_role
from nextclick.catalogue.values import BOOLEANS, shortened
from nextclick.data.text_arrays import Texts
from nextclick.errors import InputError

ID = "id"
NAMED_ROLES = ID, "available", *ROLES

# A named column becomes the attribute that has its role's name, but for these.
_ATTRIBUTES = {"variant": "item_group_id", "compare_at": "compare_at_price"}
# These can stand in for a role's column, but hold something else when they are beside it.
_STAND_INS = re.compile(
    "price(usd|eur|gbp)|label|type|genres?|(google|fb)productcategory|shortdescription|summary"
    "|abstract|excerpt|keywords|thumbnail|externalurl|variantimage(url)?"
)
_SAMPLE = 20


@dataclass(frozen=True)
class NamedColumns:
    """Columns by role. A table must have the `given` ones, and may lack the `remembered` ones."""

    given: Mapping[str, str] = field(default_factory=dict)
    remembered: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: "Columns") -> "NamedColumns":
        if isinstance(columns, NamedColumns):
            return columns
        if not isinstance(columns, Mapping | None):
            raise InputError(f"name each role's column, as in --column price=Cost, not {columns!r}")
        return cls(columns or {})

    def among(self, names: Collection[str], source: str) -> dict[str, str]:
        """Those of a table, as it spells them."""
        spellings = {plain(name): name for name in names} | {name: name for name in names}
        found = {}
        for role, name in {**self.remembered, **self.given}.items():
            if role not in NAMED_ROLES:
                raise InputError(
                    f"there is no role {shortened(role)}; the roles are {', '.join(NAMED_ROLES)}"
                )
            column = spellings.get(str(name)) or spellings.get(plain(str(name)))
            if column:
                found[role] = column
            elif role in self.given:
                raise InputError(
                    f"{source} has no column {shortened(name)} for the role {role}; its columns "
                    f"are {', '.join(map(shortened, islice(names, 50)))}"
                )
        return found


Columns = Mapping[str, str] | NamedColumns | None


def parse_columns(pairs: Iterable[str], separator: str) -> dict[str, str]:
    """From texts such as price=Cost."""
    columns = {}
    for pair in pairs:
        role, _, name = pair.partition(separator)
        if not name:
            raise InputError(
                f"give a role and its column, as in --column price=Cost, not {shortened(pair)}"
            )
        columns[role.strip()] = name.strip()
    return columns


def attribute_for(role: str) -> str:
    return _ATTRIBUTES.get(role, role)


def first_of(texts: Texts) -> Iterable[bytes]:
    """One at a time, as the first value mostly settles it, and `Texts` iterates in batches."""
    return (texts[at] for at in range(len(texts)))


def suits(role: str, stored: Iterable[bytes]) -> bool:
    """Whether a column can have a role, going by its first distinct values."""
    if role not in ("title", "link", "image"):
        return True
    seen = 0
    for value in islice(filter(None, stored), _SAMPLE):
        text, seen = value[1:].decode(errors="replace"), seen + 1
        if role == "title":
            if any(map(str.isalpha, text)) and text.lower() not in BOOLEANS:
                return True
        elif re.search(r"/|\.[^\W\d]", text):
            return True
    return seen < (_SAMPLE // 2 if role == "title" else 1)  # a few titles may well be numbers


def own_column(role: str, names: Iterable[str]) -> str | None:
    """The column that holds just what a role means, and so can update another that does."""
    own = [name for name in names if not _STAND_INS.fullmatch(plain(name))]
    if role == "price":
        own = [name for name in own if plain(name) not in ROLES["sale_price"]]
    return with_role(role, own)
