"""How to read a log. The command line reads this file, so it imports nothing slow."""

import codecs
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Union, get_args

from nextclick.data.event_types import EVENT_TYPES
from nextclick.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    from nextclick.data.events import Events

# A file, a folder, a pattern such as "logs/*.csv.gz", "-" for standard input, or a table in memory.
Source: TypeAlias = Union[
    str, os.PathLike[str], "pl.DataFrame", "pl.LazyFrame", "pd.DataFrame", "Events"
]
# An item table may also be a file's bytes, or a list of dicts.
ItemSource: TypeAlias = Union[Source, bytes, Sequence[Mapping[str, Any]]]  # noqa: UP007
DateOrder = Literal["day-first", "month-first"]
TimeUnit = Literal["s", "ms", "us", "ns", "days"]

NO_COLUMN = "none"
IGNORE = "ignore"
EVENT_ROLES = "session", "visitor", "item", "time", "event"
ROLES = *EVENT_ROLES, "value", "order", "price", "quantity", "discount", "status", "cancelled"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a log, where that cannot be seen from it. Each field is also a keyword."""

    session: str | None = None
    """The column of session ids, or none. In a file with no header, columns are 1, 2, 3..."""

    item: str | None = None
    """The column of item ids."""

    time: str | None = None
    """The column of times, or none to use the order of rows."""

    visitor: str | None = None
    """The column of visitor ids, or none. Events without a session are cut into sessions."""

    idle_minutes: float | None = None
    """A longer pause starts a new session; 0 never does. Default: 30, and 0 for ratings."""

    event: str | None = None
    """The column of event types, or none to read every row as a view."""

    event_types: str | Mapping[str, str] | None = None
    """What your own words for events mean, as in like=cart,subscribe=purchase,share=ignore."""

    events: Sequence[str] = ()
    """Keep only these events: view, cart, purchase, or words of the log."""

    orders: bool = False
    """Each row is a line of an order, so a purchase."""

    value: str | None = None
    """The column of each line's total in money, or none. Default: price times quantity."""

    order: str | None = None
    """The column of order numbers, or none."""

    price: str | None = None
    """The column of the price of one unit, or none."""

    quantity: str | None = None
    """The column of quantities, or none."""

    discount: str | None = None
    """The column of the money taken off each line's price times quantity, or none."""

    status: str | None = None
    """The column of each order's status, or none. Failed and cancelled orders are left out."""

    cancelled: str | None = None
    """The column that is filled for cancelled orders, or none."""

    dates: DateOrder | None = None
    """How to read a date such as 03/04/2026."""

    time_unit: TimeUnit | None = None
    """What numeric times count. A spreadsheet's serial dates count days."""

    encoding: str = "utf-8"
    """The encoding of text files."""

    lists: bool = False
    """Each line is one session's items, as in a file of playlists."""

    sheet: str | None = None
    """The sheet of a workbook that has several."""

    item_sheet: str | None = None
    """The sheet of the item table, where --sheet is the log's."""

    skip_bad_rows: bool = False
    """Leave out and count rows that cannot be read."""

    def __post_init__(self) -> None:
        for name, choices in (("dates", get_args(DateOrder)), ("time_unit", get_args(TimeUnit))):
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        for name in (*ROLES, "sheet", "item_sheet"):
            if not isinstance(value := getattr(self, name), str | None):
                raise InputError(f"{name} must be a name in quotes, not {value!r}")
        idle = self.idle_minutes
        if idle is not None and not (isinstance(idle, Real) and 0 <= float(idle) <= 1e8):
            raise InputError(f"idle_minutes must be from 0 to 100,000,000, not {idle!r}")
        for word, meaning in self.mapped_events.items():
            if meaning not in (*EVENT_TYPES, IGNORE):
                raise InputError(
                    f"event_types takes word=view, cart, purchase or {IGNORE}, "
                    f"not {f'{word}={meaning}'!r}"
                )
        try:
            codecs.lookup(self.encoding)
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"there is no encoding {self.encoding!r}; try cp1252") from None

    @property
    def kept_events(self) -> list[str]:
        events = [self.events] if isinstance(self.events, str) else self.events
        return [part.strip().lower() for event in events for part in str(event).split(",")]

    @property
    def mapped_events(self) -> dict[str, str]:
        given = self.event_types or {}
        if isinstance(given, str):
            given = dict(pair.partition("=")[::2] for pair in given.split(",") if pair.strip())
        if not isinstance(given, Mapping):
            raise InputError(f"event_types maps words to types, as in like=cart, not {given!r}")
        return {str(word).strip(): str(meaning).strip().lower() for word, meaning in given.items()}


class ReadSettings(TypedDict, total=False):
    """The fields of `ReadOptions` as keywords."""

    session: str | None
    item: str | None
    time: str | None
    visitor: str | None
    idle_minutes: float | None
    event: str | None
    event_types: str | Mapping[str, str] | None
    events: Sequence[str]
    orders: bool
    value: str | None
    order: str | None
    price: str | None
    quantity: str | None
    discount: str | None
    status: str | None
    cancelled: str | None
    dates: DateOrder | None
    time_unit: TimeUnit | None
    encoding: str
    lists: bool
    sheet: str | None
    item_sheet: str | None
    skip_bad_rows: bool


class ReadKeywords(ReadSettings, total=False):
    """The fields of `ReadOptions` as keywords, or all at once as `options`."""

    options: ReadOptions | None
