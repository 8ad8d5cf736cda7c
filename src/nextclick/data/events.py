"""Events: one at a time, as a batch of columns, and as the records that kernels learn.

A new column is added here, to all three, and to the index that must remember it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np

from nextclick.data.event_types import EVENT_TYPES, PURCHASE, VIEW
from nextclick.data.ids import NONE, Id, Ids, Vocabulary, id_key, implied_session
from nextclick.data.order import time_order
from nextclick.data.reading import Reading
from nextclick.data.units import MAX_VALUE, SECOND
from nextclick.errors import InputError
from nextclick.jit import Array, record
from nextclick.jit.hash_table import GOLDEN

if TYPE_CHECKING:
    import polars as pl

# Sessions and visitors are keys, where 0 is none. The item is its number in an index.
EVENT = record(
    session=np.int64,
    visitor=np.int64,
    time=np.int64,
    value=np.float64,
    item=np.uint32,
    type=np.uint8,
)

# Each column that a log may lack, and what it holds for a row that has nothing there.
_OPTIONAL = {
    "types": np.uint8(VIEW),
    "visitors": np.uint32(NONE),
    "values": np.float64(math.nan),
    "orders": np.int64(0),
}
_ROWS_PER_MOVE = 1 << 20


def order_key(order_id: Id) -> int:
    """The hash by which an order is known. Shops write its number with and without a #."""
    return id_key(str(order_id).removeprefix("#"))


def hashed(*columns: Array) -> Array:
    """For each row of some columns of integers, one key (int64)."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed = (mixed ^ column.astype(np.uint64)) * np.uint64(GOLDEN)
        mixed ^= mixed >> np.uint64(29)
    return mixed.view(np.int64)


class Event(
    msgspec.Struct, array_like=True, tag="click", tag_field="kind", omit_defaults=True, gc=False
):
    """One event. The event log stores these fields in this order, so new ones go last."""

    session_id: Id | None  # None for a visitor whose events are cut into sessions at pauses
    item_id: Id
    time: int
    id: str | None = None  # a session's events with one id count once
    type: int = VIEW
    visitor_id: Id | None = None
    value: float | None = None
    list_id: str | None = None  # of the served list in which the item was clicked
    order_id: Id | None = None
    report: int = 0  # with an order_id: a random number that the lines of one report share
    is_public: bool = False  # whether a page sent it, without a key

    @property
    def visitor(self) -> int:
        """The visitor's key, or 0."""
        return 0 if self.visitor_id is None else id_key(self.visitor_id)

    @property
    def session(self) -> int:
        """The session's key."""
        return implied_session(self.visitor) if self.session_id is None else id_key(self.session_id)

    @property
    def order(self) -> int:
        """The key of a purchase's order, or 0."""
        return 0 if self.order_id is None or self.type != PURCHASE else order_key(self.order_id)

    def to_record(self, vocabulary: Vocabulary) -> tuple[Any, ...]:
        item = vocabulary.add(self.item_id)
        return self.session, self.visitor, self.time, self.value or 0.0, item, self.type


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """A log of events in input order, as `read_clicks` gives it. Each id is stored once.

    Attributes:
        sessions: For each row, a position in `session_ids` (uint32).
        items: For each row, a position in `item_ids` (uint32).
        times: Microseconds since 1970, UTC (int64).
        session_ids: They may include ids that no row uses, as may the other ids.
        item_ids: The items' ids.
        timed: False if the log has no times. Row r then happens at second r.
        types: 0 for a view, 1 for a cart and 2 for a purchase (uint8). None if all are views.
        visitors: A position in `visitor_ids`, or 2^31 - 1 for a guest (uint32). None if all are.
        visitor_ids: The visitors' ids.
        values: A line's total in money, or NaN (float64). None if no row has one.
        reading: How the source was understood.
        orders: A hash of a purchase's order number, or 0 (int64). None if no row has one.
        order_ids: The numbers behind those hashes, if the events were read from a log.
    """

    sessions: Array
    items: Array
    times: Array
    session_ids: Ids
    item_ids: Ids
    timed: bool = True
    types: Array | None = None
    visitors: Array | None = None
    visitor_ids: Ids = Ids([])  # noqa: RUF009 (it never changes)
    values: Array | None = None
    reading: Reading | None = None
    orders: Array | None = None
    order_ids: Ids = Ids([])  # noqa: RUF009 (it never changes)

    @classmethod
    def of(cls, rows: Sequence[Event]) -> Self:
        """A batch of single events. Sessions and visitors are known by their keys only."""
        vocabulary = Vocabulary([])
        records = np.array([row.to_record(vocabulary) for row in rows], EVENT)
        orders = np.array([row.order for row in rows], np.int64)
        events = cls.from_records(records, vocabulary.ids)
        return replace(events, orders=orders) if orders.any() else events

    @classmethod
    def from_records(cls, records: Array, item_ids: Sequence[Id]) -> Self:
        keys, sessions = np.unique(records["session"], return_inverse=True)
        visitor_keys, visitors = np.unique(np.append(0, records["visitor"]), return_inverse=True)
        named, values = records["visitor"] != 0, records["value"]
        return cls(
            sessions.astype(np.uint32),
            records["item"].copy(),
            records["time"].copy(),
            Ids(keys=keys),
            Ids(item_ids),
            types=records["type"].copy() if records["type"].any() else None,
            visitors=np.where(named, visitors[1:], NONE).astype(np.uint32) if named.any() else None,
            visitor_ids=Ids(keys=visitor_keys),
            values=np.where(values == 0, math.nan, values) if values.any() else None,
        )

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        return f"<Events: {len(self):,} rows{'' if self.timed else ', no times'}>"

    def _columns(self) -> dict[str, Any]:
        names = "sessions", "items", "times", *_OPTIONAL
        return {name: column for name in names if (column := getattr(self, name)) is not None}

    def column(self, name: str) -> Array:
        """A column by its name, filled in if the log lacks it."""
        column = getattr(self, name)
        return np.full(len(self), _OPTIONAL[name]) if column is None else column

    def take(self, rows: Array | slice) -> Self:
        """The chosen rows, with the same numbering of ids."""
        return replace(self, **{name: column[rows] for name, column in self._columns().items()})

    def keep(self, chosen: Array) -> Self:
        """`take` for a mask, in place: these events are of no use afterwards."""
        count = 0
        for start in range(0, len(self), _ROWS_PER_MOVE):
            rows = start + np.flatnonzero(chosen[start : start + _ROWS_PER_MOVE])
            for column in self._columns().values():
                column[count : count + len(rows)] = column[rows]
            count += len(rows)
        return self.take(slice(count))

    def trimmed(self) -> Self:
        """The same rows, without the sessions and items that none of them uses."""
        used_sessions, sessions = np.unique(self.sessions, return_inverse=True)
        used_items, items = np.unique(self.items, return_inverse=True)
        return replace(
            self,
            sessions=sessions.astype(np.uint32),
            items=items.astype(np.uint32),
            session_ids=self.session_ids.take(used_sessions),
            item_ids=self.item_ids.take(used_items),
        )

    def anonymous(self) -> Self:
        """The same with only the keys of sessions and visitors, whose ids can outweigh an index."""
        sessions, visitors = self.session_ids.keys(), self.visitor_ids.keys()
        return replace(
            self, session_ids=Ids(keys=sessions), visitor_ids=Ids(keys=visitors), order_ids=Ids([])
        )

    def extended(self, later: "Events") -> Self:
        """These rows and then those, with equal ids joined. Existing numbers stay as they are."""
        vocabulary = Vocabulary(self.item_ids.sequence())
        items = vocabulary.add_all(later.item_ids.sequence())
        session_ids, sessions = self.session_ids.joined(later.session_ids)
        visitor_ids, visitors = self.visitor_ids.joined(later.visitor_ids)
        later = replace(later, sessions=sessions[later.sessions], items=items[later.items])
        if later.visitors is not None:
            guests_last = np.append(visitors, np.uint32(NONE))
            later = replace(later, visitors=guests_last[later.visitors.clip(max=len(visitors))])
        columns: dict[str, Any] = {
            name: np.concatenate([self.column(name), later.column(name)])
            for name in self._columns() | later._columns()
        }
        ids = Ids(vocabulary.ids)
        return replace(
            self, session_ids=session_ids, item_ids=ids, visitor_ids=visitor_ids, **columns
        )

    def order(self, seed: int = 0) -> Array:
        """The rows by time, then by input row.

        The lines of one order, which are a session's purchases at one moment, are a set. They get
        a random order that depends on the seed, and not on the order of the rows.
        """
        order = time_order(self.times)
        if self.types is not None:
            places = np.flatnonzero(self.types[order] == PURCHASE)
            lines = order[places]
            sessions, times = self.sessions[lines], self.times[lines]
            draws = (self.item_ids.keys()[self.items[lines]] ^ times + seed).view(np.uint64)
            for _ in range(2):
                draws = (draws ^ draws >> np.uint64(31)) * np.uint64(GOLDEN)
            order[places[np.lexsort([sessions, times])]] = lines[
                np.lexsort([draws, sessions, times])
            ]
        return order

    def session_order(self) -> Array:
        """The rows session after session, each in order."""
        order = self.order()
        return order[time_order(self.sessions[order].astype(np.int64))]

    def session_keys(self) -> Array:
        """For each row, its session's key."""
        keys: Array = self.session_ids.keys()[self.sessions]
        return keys

    def visitor_keys(self) -> Array:
        """For each row, its visitor's key, or 0."""
        keys = np.append(self.visitor_ids.keys(), 0)
        return keys.take(self.column("visitors"), mode="clip")

    def to_records(self, vocabulary: Vocabulary, seed: int = 0) -> Array:
        """EVENT records in order. New items join the vocabulary as they first appear."""
        rows = self.take(self.order(seed))
        used, firsts, items = np.unique(rows.items, return_index=True, return_inverse=True)
        numbers, by_arrival = np.empty(len(used), np.uint32), np.argsort(firsts)
        numbers[by_arrival] = vocabulary.add_all(self.item_ids.take(used[by_arrival]).sequence())
        records = np.zeros(len(rows), EVENT)
        records["session"] = rows.session_keys()
        records["visitor"], records["time"] = rows.visitor_keys(), rows.times
        records["item"], records["type"] = numbers[items], rows.column("types")
        records["value"] = np.nan_to_num(rows.column("values"))
        return records

    def to_frame(self) -> "pl.DataFrame":
        """`session_id` and `item_id`, and whichever of `time`, `visitor_id`, `event`, `value` and
        `order_id` the log has."""
        import polars as pl

        columns = {
            "session_id": self.session_ids.series().gather(self.sessions),
            "item_id": self.item_ids.series().gather(self.items),
        }
        if self.timed:
            columns["time"] = pl.Series(self.times).cast(pl.Datetime("us", "UTC"))
        if self.visitors is not None:
            positions = pl.Series(self.visitors).replace(NONE, None)
            columns["visitor_id"] = self.visitor_ids.series().gather(positions)
        if self.types is not None:
            columns["event"] = pl.Series(EVENT_TYPES).gather(self.types)
        if self.values is not None:
            columns["value"] = pl.Series(self.values, nan_to_null=True)
        if len(self.order_ids):
            keys, ids = self.order_ids.keys(), self.order_ids.series()
            columns["order_id"] = pl.Series(self.orders).replace_strict(keys, ids, default=None)
        return pl.DataFrame(columns)


def checked_value(value: Any) -> float | None:
    """An event's value."""
    if value is not None and not (
        isinstance(value, Real | Decimal) and 0 <= float(value) <= MAX_VALUE
    ):
        raise InputError(f"a value must be a number from 0 to {MAX_VALUE:,.0f}, not {value!r}")
    return None if value is None else float(value)


def in_order(events: Sequence[Event]) -> list[Event]:
    """By time, with the lines of an order as `Events.order` has them."""
    return [events[row] for row in Events.of(events).order().tolist()]


def row_times(rows: int) -> Array:
    """Times for a log that has none."""
    return np.arange(0, rows * SECOND, SECOND, dtype=np.int64)
