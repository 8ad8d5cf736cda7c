"""Which column is which: publishers' layouts first, then the names that people usually give."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from nextclick.data.options import NO_COLUMN, ReadOptions
from nextclick.data.parts import listed, shown
from nextclick.errors import InputError

_ID = "(id|key|no|number|code|uuid|hash)?"

# For each role, patterns from the surest down. A later one counts only if no earlier one matches.
_NAMES = {
    "session": ["(session|sess|visit|playlist|basket)(id|key|uuid|hash|idhash)?|sid|idvisit"],
    "visitor": [
        f"(user|visitor|customer|client|userpseudo|anonymous|cookie|device|fullvisitor){_ID}|uid"
    ],
    "item": [
        f"(item|product|article|track|song|movie|video|content|clickarticle|productsku|sku){_ID}"
        "|aid|iid|asin",
        "(item|product|article|track|song|page)(name|title|url|path|location)|page|url|path",
    ],
    "time": [
        "(event|click|view|visit|hit|server|unix|epoch)?(time|timestamp|ts|datetime)"
        "(utc|s|sec|seconds|ms|millis|us|micros|ns|epoch|unix)*"
        "|(created|viewed|clicked|occurred|played)at|epoch|dateandtime",
        "(event|click|view|visit)?date(utc)?|day",
    ],
    "event": ["event(type|name)?|action(type)?|behaviou?r(type)?|interaction(type)?", "type"],
}
_PATTERNS = {role: [re.compile(text) for text in texts] for role, texts in _NAMES.items()}

# Name, the columns that mark it, and its roles.
_PUBLISHED = [
    ("Diginetica", "sessionid itemid timeframe eventdate", "time=eventdate offset=timeframe"),
    ("Globo", "sessionid clickarticleid clicktimestamp", "time=clicktimestamp"),
    ("OTTO", "session aid ts type", "item=aid time=ts"),
    ("RetailRocket", "timestamp visitorid event itemid", "visitor=visitorid item=itemid"),
    ("MovieLens", "userid movieid rating timestamp", "visitor=userid item=movieid"),
    ("GA4", "userpseudoid eventtimestamp eventname", "visitor=userpseudoid time=eventtimestamp"),
    ("standard", "sessionid itemid time", "session=sessionid item=itemid time=time"),
]


@dataclass(frozen=True)
class Layout:
    """The column of each role.

    Beside the roles in `_NAMES`: `date` goes with a time of day, `offset` adds milliseconds to
    the time, and `visit` numbers the sessions of one visitor.
    """

    name: str
    columns: dict[str, str]
    ratings: bool = False
    events: list[str] = field(default_factory=list)  # kept unless the user names others


@lru_cache(4096)
def plain_name(name: str) -> str:
    """Lower-case letters and digits, without RecBole's type or a nested column's parent."""
    name = re.sub(r":(token|float)(_seq)?$|^(items?|event_params)\.(?=\w+_)", "", name.lower())
    return re.sub(r"[\W_]", "", name)


def named(role: str, names: list[str]) -> list[str]:
    """The columns whose names fit a role best."""
    for pattern in _PATTERNS[role]:
        if found := [name for name in names if pattern.fullmatch(plain_name(name))]:
            return found
    return []


def header_marks(cells: list[str], options: ReadOptions) -> int:
    """How many roles these cells would name if they were a header."""
    chosen = {plain_name(name) for role in _NAMES if (name := getattr(options, role))}
    given = {plain_name(cell) for cell in cells if not cell.isdigit()} & chosen
    return len(given) + sum(bool(named(role, cells)) for role in _NAMES)


def find_column(name: str, names: list[str], source: str) -> str:
    """The column that the user means."""
    found = [n for n in names if n == name] or [
        n for n in names if plain_name(n) == plain_name(str(name))
    ]
    if len(found) != 1:
        cause = "no column" if not found else "more than one column like"
        raise InputError(f"{source} has {cause} {shown(name)}; its columns are {listed(names)}")
    return found[0]


def sole_column(role: str, names: list[str], source: str) -> str | None:
    found = named(role, names)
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
    other = " (or a visitor column with --visitor)" if role == "session" else ""
    return InputError(
        f"{source} has no {role} column that is known by name; its columns are "
        f"{listed(names)}. Name it with --{role}{other}"
    )


def _published(by_plain: dict[str, str]) -> tuple[str, dict[str, str]]:
    for name, marks, roles in _PUBLISHED:
        if by_plain.keys() >= set(marks.split()):
            pairs = (pair.split("=") for pair in roles.split())
            return name, {role: by_plain[column] for role, column in pairs}
    return "", {}


def find_layout(names: list[str], options: ReadOptions, source: str) -> Layout:
    plain = [plain_name(name) for name in names]
    by_plain = {key: name for key, name in zip(plain, names, strict=True) if plain.count(key) == 1}
    title, columns = _published(by_plain)
    untimed = (
        options.time is not None and options.time.lower() == NO_COLUMN and options.time not in names
    )
    for role in _NAMES:
        if (choice := getattr(options, role)) is not None and not (role == "time" and untimed):
            columns[role] = find_column(choice, names, source)
    if options.time is not None and columns.get("time") != by_plain.get("eventdate"):
        columns.pop("offset", None)

    def look_for(role: str) -> None:
        free = [name for name in names if name not in columns.values()]
        if role not in columns and (found := sole_column(role, free, source)):
            columns[role] = found

    if options.visitor is None:
        look_for("session")
    if "session" in columns:
        columns.pop("visitor", None)
    else:
        look_for("visitor")
        if "gasessionid" in by_plain and options.visitor is None:
            columns["visit"] = by_plain["gasessionid"]
    look_for("item")
    if not columns.keys() & {"session", "visitor"}:
        raise missing_column("session", names, source)
    if "item" not in columns:
        raise missing_column("item", names, source)
    if untimed:
        columns = {role: name for role, name in columns.items() if role not in ("time", "offset")}
    else:
        look_for("time")
        dates = [name for name in names if _PATTERNS["time"][1].fullmatch(plain_name(name))]
        if len(dates) == 1 and columns["time"] != dates[0]:
            columns["date"] = dates[0]

    events = []
    if title == "GA4":  # most of its rows are not views, and have no item
        events = ["page_view" if plain_name(columns["item"]).startswith("page") else "view_item"]
    if events or options.kept_events:
        look_for("event")
        if "event" not in columns:
            raise missing_column("event", names, source)
    ids = [columns[role] for role in ("session", "visitor", "item", "time") if role in columns]
    if len(set(ids)) < len(ids):
        raise InputError(f"{source}: one column cannot have two roles: {listed(ids)}")
    return Layout(title, columns, "rating" in by_plain, events)
