"""Which column is which: the user's choice first, then a known layout's, then by name."""

import re
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from nextclick.errors import InputError
from nextclick.readers.column_names import (
    CHOSEN,
    PAGE,
    find_column,
    is_date,
    missing_column,
    named,
    only_one,
    plain_name,
)
from nextclick.readers.formats.nested import flattened, lists_in, nested_paths
from nextclick.readers.logs.event_words import known_words
from nextclick.readers.logs.layouts import PUBLISHED, Published
from nextclick.readers.options import NO_COLUMN, ReadOptions
from nextclick.readers.parts import listed

_TOTALS = "revenue", "amount", "sales"  # a line's or a whole order's, so a price is surer
_KINDS = ["true", "false", "yes", "no", "returning"]
_OF_A_LINE = "value", "price", "quantity"


@dataclass(frozen=True)
class LogLayout:
    """The column of each role.

    Beside the roles that have usual names: `date` goes with a time of day, `offset` adds
    milliseconds to the time, and `visit` is a session's id that may repeat across visitors.
    An `order` also serves as the session, whereas an `order id` only names a purchase's order.
    """

    name: str
    columns: dict[str, str]
    ratings: bool = False
    orders: bool = False  # there is no event column, and rows are purchases
    words: dict[str, str] = field(default_factory=dict)  # if any, the only events that count
    fallbacks: dict[str, str] = field(default_factory=dict)  # where a column has no value
    remarks: list[str] = field(default_factory=list)

    @property
    def session_role(self) -> str | None:
        return next((role for role in ("session", "visit", "order") if role in self.columns), None)

    @property
    def order_column(self) -> str | None:
        return self.columns.get("order") or self.columns.get("order id")

    @property
    def has_types(self) -> bool:
        return self.orders or "event" in self.columns


@dataclass(frozen=True)
class Names:
    """A table's plain columns, those that hold objects, and the paths of the fields in these."""

    flat: list[str]
    parents: list[str]
    paths: list[str]

    @classmethod
    def of(cls, frame: pl.DataFrame, earlier: Self | None = None) -> Self:
        """`earlier` is from the same file, in which JSON may have left out some keys so far."""
        nested, before = nested_paths(frame), earlier or cls([], [], [])
        parents = list(dict.fromkeys(before.parents + list(nested)))
        flat = [name for name in dict.fromkeys(before.flat + frame.columns) if name not in parents]
        paths = [path for paths in nested.values() for path in paths]
        return cls(flat, parents, list(dict.fromkeys(before.paths + paths)))


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


def _leaf(name: str) -> str:
    return plain_name(name.rpartition(".")[2])


class _RoleFinder:
    """The roles that have a column so far."""

    def __init__(
        self, frame: pl.DataFrame, names: Names, options: ReadOptions, source: str
    ) -> None:
        self.frame, self.names, self.source = frame, names, source
        self._lists = [f"{at}." for column in frame for at in lists_in(column.dtype, column.name)]
        plain = [plain_name(name) for name in names.flat]
        self.by_plain = {
            key: name for key, name in zip(plain, names.flat, strict=True) if plain.count(key) == 1
        }
        present = {*self.by_plain, *map(plain_name, names.parents)}
        self.known = next((k for k in PUBLISHED if k.is_marked_by(present)), Published("", ""))
        choices = {role: name for role in CHOSEN if (name := getattr(options, role)) is not None}
        self.declined = {
            role
            for role, name in choices.items()
            if role != "item" and name.lower() == NO_COLUMN and name not in names.flat
        }
        self.columns = {
            role: self._chosen(name) for role, name in choices.items() if role not in self.declined
        }
        for role, keys in _pairs(self.known.roles).items():
            found = next(filter(None, map(self._published, keys.split("|"))), None)
            if found and self.is_open(role) and found not in self.columns.values():
                self.columns[role] = found

    def _chosen(self, name: str) -> str:
        """A nested field is named by its path, or by its last step."""
        flat, paths = self.names.flat, self.names.paths
        if plain_name(name) not in map(plain_name, flat):
            ends = [path for path in paths if _leaf(path) == plain_name(name)]
            depths = [path.count(".") for path in ends]
            if depths and depths.count(min(depths)) == 1:
                return ends[depths.index(min(depths))]
        return find_column(name.replace("[]", "") if paths else name, flat + paths, self.source)

    def _published(self, key: str) -> str | None:
        """A known layout's path counts even if no row so far has that field."""
        parent, dotted, _ = key.partition(".")
        if dotted:
            return key if parent in self.names.parents + self.names.flat else None
        return self.by_plain.get(key)

    def is_open(self, role: str) -> bool:
        return role not in self.columns and role not in self.declined

    def free(self, names: list[str]) -> list[str]:
        """Those without a role. A list that does not hold the item would only repeat its rows."""
        item = self.columns.get("item")
        others = tuple(at for at in self._lists if item and not f"{item}.".startswith(at))
        return [
            n for n in names if n not in self.columns.values() and not f"{n}.".startswith(others)
        ]

    def values_of(self, name: str) -> pl.Series:
        return flattened(self.frame, [name], {})[0][name]

    def candidates(self, role: str) -> list[str]:
        if not self.is_open(role):
            return []
        flat, paths = self.free(self.names.flat), self.free(self.names.paths)
        if role in _OF_A_LINE:  # those beside a nested item are its own
            parent = self.columns.get("item", "").rpartition(".")[0]
            beside = [path for path in paths if path.rpartition(".")[0] == parent]
            return named(role, beside, nested=True) or named(role, flat)
        return named(role, flat) or named(role, paths, nested=True)

    def look_for(self, role: str) -> None:
        if found := only_one(role, self.candidates(role), self.source):
            self.columns[role] = found

    def look_for_extra(self, role: str, found: list[str]) -> list[str]:
        """A column that the log can do without is not worth a refusal. Returns remarks."""
        if len(found) == 1:
            self.columns[role] = found[0]
        elif found and role in CHOSEN:
            return [f"The {role} column could be {listed(found)}; choose one with --{role}."]
        return []


def _find_events(search: _RoleFinder, options: ReadOptions) -> None:
    def words_in(name: str) -> tuple[int, float]:
        return known_words(search.values_of(name))

    if found := search.candidates("event"):
        best = max(found, key=words_in) if found[1:] else found[0]
        wanted = options.kept_events or options.mapped_events
        if _leaf(best) != "type" or wanted or words_in(best)[1] > 0.5:  # it may be the item's type
            search.columns["event"] = best


def _find_sessions(search: _RoleFinder) -> bool:
    """The column of sessions, or else of orders. Returns whether it marks an order export."""
    columns = search.columns
    search.look_for("session")
    untyped, counted = search.is_open("event"), bool(search.candidates("quantity"))
    if "session" in columns:
        if untyped and named("order", [columns["session"]]):
            columns["order"] = columns.pop("session")
        elif untyped and counted and plain_name(columns["session"]).startswith("basket"):
            return True
    elif search.is_open("session") and (found := search.candidates("order")):
        has_visitors = "visitor" in columns or search.candidates("visitor")
        # A bare "order" is as often the place of a click in its session.
        if (counted or plain_name(found[0]) != "order") and (untyped or not has_visitors):
            columns["order"] = found[0]
    return untyped and ("order" in columns or search.known.orders)


def _find_visitors(search: _RoleFinder) -> list[str]:
    if not search.columns.keys() & {"session", "order"}:
        search.look_for("visitor")
        return []

    def names_a_kind(name: str) -> bool:
        """Such as "mobile" or "returning", which would join strangers into one visitor."""
        words = search.values_of(name).head(1000).cast(pl.String).str.to_lowercase()
        return _leaf(name) in ("device", "client") or words.is_in(_KINDS).any()

    found = [name for name in search.candidates("visitor") if not names_a_kind(name)]
    found = [name for name in found if plain_name(name) == "visitorid"] or found
    return search.look_for_extra("visitor", found)


def _find_times(search: _RoleFinder) -> None:
    columns = search.columns
    search.look_for("time")
    if columns.get("time") != search.by_plain.get("eventdate"):
        columns.pop("offset", None)
    dates = [name for name in search.names.flat if is_date(name)]
    if "time" in columns and len(dates) == 1 and columns["time"] != dates[0]:
        columns["date"] = dates[0]


def _find_values(search: _RoleFinder) -> list[str]:
    remarks = []
    if not search.known.product_events:  # there, "value" is a whole order's
        remarks = search.look_for_extra("value", search.candidates("value"))
    search.look_for_extra("quantity", search.candidates("quantity"))
    if "value" not in search.declined:
        search.look_for_extra("price", search.candidates("price"))
    if search.is_open("value") and "price" not in search.columns and not search.known.name:
        totals = [name for name in search.free(search.names.flat) if plain_name(name) in _TOTALS]
        search.look_for_extra("value", totals)
    return remarks


def _find_order_ids(search: _RoleFinder) -> None:
    columns = search.columns
    if "order" in columns:
        return
    sessions = [columns["session"]] if "session" in columns else []
    found = named("order", sessions) + search.candidates("order")
    # A bare "order" is as often the place of a click in its session.
    found = [name for name in found if _leaf(name) != "order"]
    surest = [name for name in found if _leaf(name) == "orderid"]
    if found:
        columns["order id"] = (surest or found)[0]


def _fallbacks(search: _RoleFinder) -> dict[str, str]:
    known, columns, fallbacks = search.known, search.columns, {}
    for name in columns.values():
        parent, _, leaf = name.rpartition(".")
        if known.lines and parent == known.lines.rpartition(".")[0]:
            fallbacks[name] = f"{known.lines}.{leaf}"
    if "visitor" in columns and known.spare_visitor in search.by_plain:
        fallbacks[columns["visitor"]] = search.by_plain[known.spare_visitor]
    return {name: spare for name, spare in fallbacks.items() if name != spare}


def find_layout(frame: pl.DataFrame, names: Names, options: ReadOptions, source: str) -> LogLayout:
    """The words in `frame` decide among several columns that could hold the events."""
    search, shown_names = _RoleFinder(frame, names, options, source), names.flat + names.paths
    columns, known = search.columns, search.known
    search.look_for("item")
    if options.orders:
        columns.pop("event", None)
    else:
        _find_events(search, options)
    orders, remarks = _find_sessions(search) or options.orders, _find_visitors(search)
    if not columns.keys() & {"session", "order", "visitor"}:
        raise missing_column("session", shown_names, source)
    if "item" not in columns:
        raise missing_column("item", shown_names, source)
    _find_times(search)
    if orders or "event" in columns:
        remarks += _find_values(search)
        _find_order_ids(search)
    elif options.kept_events or options.mapped_events:
        raise missing_column("event", shown_names, source)
    else:
        columns.pop("value", None)
    ids = [columns[role] for role in ("session", "visitor", "item", "time") if role in columns]
    if len(set(ids)) < len(ids):
        raise InputError(f"{source}: one column cannot have two roles: {listed(ids)}")
    if "session" in columns and plain_name(columns.get("visitor", "")) == "userpseudoid":
        columns["visit"] = columns.pop("session")
    of_pages = re.fullmatch(PAGE, _leaf(columns["item"]))
    words = _pairs(known.page_events if of_pages else known.product_events)
    ratings = "rating" in search.by_plain
    return LogLayout(known.name, columns, ratings, orders, words, _fallbacks(search), remarks)
