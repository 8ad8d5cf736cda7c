"""The names that people usually give to a log's columns."""

import re
from functools import lru_cache

from nextclick.errors import InputError
from nextclick.readers.options import EVENT_ROLES, ROLES, ReadOptions
from nextclick.readers.parts import listed, shown

_ID = "(id|key|no|number|code|uuid|hash)?"
PAGE = "page(name|title|url|urlpath|path|location)?|url|path"

# For each role, patterns from the surest down. A later one counts only if no earlier one matches.
_NAMES = {
    "session": [
        "(session|sess|visit|playlist|basket)(id|key|uuid|hash|idhash)?|sid|idvisit",
        "(user|web|browser|ga)session(id)?",
    ],
    "order": [
        "(order|invoice|receipt)(id|no|number|key|code|ref)",
        "transaction(id|no|number|key|code|ref)",  # beside an order's id, it may be a line's
        "invoice|order",
    ],
    "visitor": [
        f"(user|visitor|customer|client|userpseudo|anonymous|cookie|device|fullvisitor){_ID}|uid",
        "(member|shopper|buyer|reader|listener|subscriber|distinct)id",
    ],
    "item": [
        f"(item|product|article|track|song|movie|video|content|clickarticle|productsku|sku){_ID}"
        "|aid|iid|asin",
        "listingid",
        f"(item|product|article|track|song)(name|title|url|path|location)|{PAGE}",
        "stockcode|(item|lineitem|variant)sku|variantid",
    ],
    "time": [
        "(event|click|view|visit|hit|server|unix|epoch)?(time|timestamp|ts|datetime)"
        "(utc|s|sec|seconds|ms|millis|us|micros|ns|epoch|unix)*"
        "|(created|viewed|clicked|occurred|played)at|epoch|dateandtime",
        "(event|click|view|visit)?date(utc)?|day",
        "(order|invoice|purchase|transaction|sale)(date|time|datetime|timestamp)|(ordered|purchased)at",
    ],
    "event": ["event(type|name)?|action(type)?|behaviou?r(type)?|interaction(type)?", "type"],
    "value": ["value|(line|lineitem|item|row)(total|value|revenue|amount|subtotal)"],
    "price": ["(unit|item|product|lineitem)?price"],
    "quantity": ["(item|product|lineitem|order)?(quantity|qty)(ordered)?"],
    "discount": ["(line|lineitem|item)discount(amount)?"],
    "order discount": ["(order|invoice)discount(amount|total)?"],
    "status": ["(order|financial)(status|state)", "(payment)?status"],
    "cancelled": ["(is)?cancell?ed(at|on|date)?"],
}
_PATTERNS = {role: [re.compile(text) for text in texts] for role, texts in _NAMES.items()}


@lru_cache(4096)
def plain_name(name: str) -> str:
    """Lower-case letters and digits, without RecBole's type or a nested column's parent."""
    name = re.sub(r":(token|float)(_seq)?$|^(items?|event_params)\.(?=\w+_)", "", name.lower())
    return re.sub(r"[\W_]", "", name)


def named(role: str, names: list[str], nested: bool = False) -> list[str]:
    """The columns whose names fit a role best. A nested field goes by the end of its path."""
    for pattern in _PATTERNS[role]:
        if found := [name for name in names if any(map(pattern.fullmatch, _forms(name, nested)))]:
            return found
    return []


def _forms(name: str, nested: bool) -> list[str]:
    steps = name.split(".")
    return list(map(plain_name, [steps[-1], "".join(steps[-2:])] if nested else [name]))


def is_date(name: str) -> bool:
    return bool(_PATTERNS["time"][1].fullmatch(plain_name(name)))


def header_marks(cells: list[str], options: ReadOptions) -> int:
    """How many roles these cells would name if they were a header."""
    chosen = {plain_name(name) for role in ROLES if (name := getattr(options, role))}
    given = {plain_name(cell) for cell in cells if not cell.isdigit()} & chosen
    return len(given) + sum(bool(named(role, cells)) for role in EVENT_ROLES)


def find_column(name: str, names: list[str], source: str) -> str:
    """The column that the user means."""
    found = [n for n in names if n == name] or [
        n for n in names if plain_name(n) == plain_name(str(name))
    ]
    if len(found) != 1:
        cause = "no column" if not found else "more than one column like"
        raise InputError(f"{source} has {cause} {shown(name)}; its columns are {listed(names)}")
    return found[0]


def only_one(role: str, found: list[str], source: str) -> str | None:
    if len(found) > 1:
        raise InputError(
            f"{source}: the {role} column could be {' or '.join(map(shown, found))}; "
            f"choose one with --{role}"
        )
    return found[0] if found else None


def missing_column(role: str, names: list[str], source: str) -> InputError:
    if names[:1] == ["1"]:
        return InputError(
            f"{source} has no header row that names the {role} column. Give the columns by "
            "number, as in --session 1 --item 2 --time 3, or --lists if each line is a playlist"
        )
    other = (
        " (or a visitor column with --visitor, or orders with --order)" if role == "session" else ""
    )
    return InputError(
        f"{source} has no {role} column that is known by name; its columns are "
        f"{listed(names)}. Name it with --{role}{other}"
    )
