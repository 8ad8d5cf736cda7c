"""Which column is which: the user's choice first, then a known layout's, then by name."""

import re
from dataclasses import dataclass, field

import polars as pl

from nextclick.errors import InputError
from nextclick.readers.column_names import (
    PAGE,
    is_date,
    named,
    plain_name,
)
from nextclick.readers.logs.event_words import known_words
from nextclick.readers.logs.role_finder import OF_A_LINE, Names, RoleFinder, leaf_name, pairs_in
from nextclick.readers.options import ReadOptions
from nextclick.readers.parts import listed

_TOTALS = "revenue", "amount", "sales"  # a line's or a whole order's, so a price is surer


@dataclass(frozen=True)
class LogLayout:
    """The column of each role.

    Beside the roles that have usual names: `date` goes with a time of day, `offset` adds
    milliseconds to the time, and `visit` is a session's id that may repeat across visitors.
    An `order` also serves as the session, whereas an `order id` only names a purchase's order.
    A `subtotal` is a whole order's, after its discounts.
    """

    name: str
    columns: dict[str, str]
    ratings: bool = False
    orders: bool = False  # there is no event column, and rows are purchases
    words: dict[str, str] = field(default_factory=dict)  # if any, the only events that count
    fallbacks: dict[str, str] = field(default_factory=dict)  # where a column has no value
    remarks: list[str] = field(default_factory=list)
    has_gaps: bool = False  # rows without an item or a visitor are left out
    no_session: str = ""  # the session id that stands for none

    @property
    def session_role(self) -> str | None:
        return next((role for role in ("session", "visit", "order") if role in self.columns), None)

    @property
    def order_column(self) -> str | None:
        return self.columns.get("order") or self.columns.get("order id")

    @property
    def has_types(self) -> bool:
        return self.orders or "event" in self.columns


def _find_events(search: RoleFinder, options: ReadOptions) -> None:
    def words_in(name: str) -> tuple[int, float]:
        return known_words(search.values_of(name))

    if found := search.candidates("event"):
        best = max(found, key=words_in) if found[1:] else found[0]
        wanted = options.kept_events or options.mapped_events
        if (
            leaf_name(best) != "type" or wanted or words_in(best)[1] > 0.5
        ):  # it may be the item's type
            search.columns["event"] = best


def _find_sessions(search: RoleFinder) -> bool:
    """The column of sessions, or else of orders. Returns whether it marks an order export."""
    columns = search.columns
    search.look_for("session")
    untyped, counted = search.is_open("event"), bool(search.candidates("quantity"))
    if "order" in columns and ("session" in columns or not untyped):  # the user has named it
        if columns.keys() & {"session", "visitor"} or search.candidates("visitor"):
            columns["order id"] = columns.pop("order")
    elif "session" in columns:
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


def _find_visitors(search: RoleFinder) -> list[str]:
    if not search.columns.keys() & {"session", "order"}:
        search.look_for("visitor")
        return []

    # Beside sessions, these are more often a kind of device or of browser.
    found = [n for n in search.candidates("visitor") if leaf_name(n) not in ("device", "client")]
    found = [name for name in found if plain_name(name) == "visitorid"] or found
    return search.look_for_extra("visitor", found)


def _find_times(search: RoleFinder) -> None:
    columns = search.columns
    search.look_for("time")
    if columns.get("time") != search.by_plain.get("eventdate"):
        columns.pop("offset", None)
    dates = [name for name in search.names.flat if is_date(name)]
    if "time" in columns and len(dates) == 1 and columns["time"] != dates[0]:
        columns["date"] = dates[0]


def _find_values(search: RoleFinder) -> list[str]:
    remarks = []
    if not search.known.product_events:  # there, "value" is a whole order's
        remarks = search.look_for_extra("value", search.candidates("value"))
    remarks += search.look_for_extra("quantity", search.candidates("quantity"))
    if "value" not in search.declined:
        remarks += search.look_for_extra("price", search.candidates("price"))
    if "price" in search.columns:
        remarks += search.look_for_extra("discount", search.candidates("discount"))
    if "discount" in search.declined or "price" not in search.columns:
        search.columns.pop("subtotal", None)
    elif "order" in search.columns:
        search.look_for_extra("order discount", search.candidates("order discount"))
    if search.is_open("value") and "price" not in search.columns and not search.known.name:
        totals = [name for name in search.free(search.names.flat) if plain_name(name) in _TOTALS]
        search.look_for_extra("value", totals)
    return remarks


def _find_order_ids(search: RoleFinder) -> None:
    columns = search.columns
    if columns.keys() & {"order", "order id"}:
        return
    sessions = [columns["session"]] if "session" in columns else []
    found = named("order", sessions) + search.candidates("order")
    # A bare "order" is as often the place of a click in its session.
    found = [name for name in found if leaf_name(name) != "order"]
    surest = [name for name in found if leaf_name(name) == "orderid"]
    if found:
        columns["order id"] = (surest or found)[0]


def _fallbacks(search: RoleFinder) -> dict[str, str]:
    known, columns, fallbacks = search.known, search.columns, {}
    for role in columns.keys() & {"item", *OF_A_LINE}:
        parent, _, leaf = columns[role].rpartition(".")
        if known.lines and parent == known.lines.rpartition(".")[0]:
            fallbacks[columns[role]] = f"{known.lines}.{leaf}"
    for role, spare in pairs_in(known.spares).items():
        if role in columns and spare in search.by_plain:
            fallbacks[columns[role]] = search.by_plain[spare]
    return {name: spare for name, spare in fallbacks.items() if name != spare}


def find_layout(frame: pl.DataFrame, names: Names, options: ReadOptions, source: str) -> LogLayout:
    """The words in `frame` decide among several columns that could hold the events."""
    search = RoleFinder(frame, names, options, source)
    columns, known = search.columns, search.known
    search.look_for("item")
    if options.orders:
        columns.pop("event", None)
    else:
        _find_events(search, options)
    orders, remarks = _find_sessions(search) or options.orders, _find_visitors(search)
    if not columns.keys() & {"session", "order", "visitor"}:
        raise search.missing("session")
    if "item" not in columns:
        raise search.missing("item")
    _find_times(search)
    if orders or "event" in columns:
        remarks += _find_values(search)
        _find_order_ids(search)
        for role in ("status", "cancelled") if orders else ():
            remarks += search.look_for_extra(role, search.candidates(role))
    elif options.kept_events or options.mapped_events:
        raise search.missing("event")
    else:
        for role in (*OF_A_LINE, "status", "cancelled", "order id", "subtotal"):
            columns.pop(role, None)
    ids = [columns[role] for role in ("session", "visitor", "item", "time") if role in columns]
    if len(set(ids)) < len(ids):
        raise InputError(f"{source}: one column cannot have two roles: {listed(ids)}")
    repeat = known.sessions_repeat or plain_name(columns.get("visitor", "")) == "userpseudoid"
    if repeat and columns.keys() >= {"session", "visitor"}:
        columns["visit"] = columns.pop("session")
    of_pages = re.fullmatch(PAGE, leaf_name(columns["item"]))
    words = pairs_in(known.page_events if of_pages else known.product_events)
    ratings = "rating" in search.by_plain
    return LogLayout(
        known.name,
        columns,
        ratings,
        orders,
        words,
        _fallbacks(search),
        [*search.passed_over.values(), *remarks],
        has_gaps=known.has_gaps or bool(words),
        no_session=known.no_session,
    )
