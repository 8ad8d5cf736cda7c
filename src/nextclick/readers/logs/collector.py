"""The parts of one log are checked, numbered and joined into a batch of events."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from nextclick.catalogue.prices import AMBIGUOUS, why_ambiguous
from nextclick.data.event_types import PURCHASE, VIEW
from nextclick.data.events import Events, row_times
from nextclick.data.ids import NONE, Ids
from nextclick.data.reading import Reading
from nextclick.data.timestamps import to_text, wall_clock
from nextclick.data.units import DAY, MAX_VALUE
from nextclick.errors import InputError
from nextclick.jit import Array
from nextclick.readers.amounts import ambiguous_in, amounts, decimal_mark_in, quantities
from nextclick.readers.column_names import named
from nextclick.readers.dates import TimeReader, is_clock, looks_like_time
from nextclick.readers.formats.json_cells import from_json, holds_json
from nextclick.readers.formats.nested import flattened
from nextclick.readers.logs.event_words import IGNORED, EventWords
from nextclick.readers.logs.order_status import VoidOrders
from nextclick.readers.logs.plausibility import doubts_about
from nextclick.readers.logs.role_finder import OF_A_LINE, Names
from nextclick.readers.logs.roles import LogLayout, find_layout
from nextclick.readers.logs.sessions import with_sessions
from nextclick.readers.logs.whole_orders import OF_AN_ORDER, WholeOrders
from nextclick.readers.numbering import Numbering, without_spreadsheet_decimals
from nextclick.readers.options import EVENT_ROLES, ReadOptions
from nextclick.readers.parts import Part, shown
from nextclick.readers.row_checks import Rows


def _refuse_unnamed_times(part: Part, layout: LogLayout) -> None:
    """Row order would be wrong for a log whose times are in a column of an unusual name."""
    for column in part.frame.head(100):
        values = column.drop_nulls().head(5).to_list()
        if (
            column.name not in layout.columns.values()
            and values
            and all(map(looks_like_time, values))
        ):
            raise InputError(
                f"{part.source}: the column {shown(column.name)} may hold the times; name it "
                "with --time, or give --time none to use the order of rows"
            )


def _with_objects(frame: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """JSON in cells becomes objects, unless the column itself has a role."""
    own = {getattr(options, role) for role in EVENT_ROLES}
    for role in EVENT_ROLES:
        own.update(named(role, frame.columns))
    return frame.with_columns(from_json(c) for c in frame if c.name not in own and holds_json(c))


def _why_ahead(value: Any) -> str:
    return f"the time {shown(value)} is over a day ahead of this machine's clock"


def _why_no_amount(value: Any) -> str:
    if AMBIGUOUS.fullmatch(str(value)):
        return why_ambiguous(value)
    return f"{shown(value)} is not an amount from 0 to {MAX_VALUE:,.0f} (--value none reads none)"


def _read_owners(rows: Rows, layout: LogLayout) -> dict[str, pl.Series]:
    """Sessions and visitors. A row needs one of the two."""
    columns, role = layout.columns, layout.session_role
    if role is None:
        return {"visitors": rows.ids(columns["visitor"], "visitor")}
    if "visitor" not in columns:
        return {"sessions": rows.ids(columns[role], "session")}
    visitors = rows.ids(columns["visitor"], "visitor", rows.guests(columns["visitor"]))
    unnamed = rows.missing(columns[role])
    if layout.no_session:
        written = rows.column(columns[role]).cast(pl.String).str.strip_suffix(".0")
        unnamed |= written == layout.no_session
    implied = unnamed & visitors.is_not_null()
    sessions = rows.ids(columns[role], "session", implied)
    if role == "visit":  # the id is the time at which a session began, which visitors share
        visits = sessions.cast(pl.String).str.strip_suffix(".0")
        joined = (visitors.cast(pl.String) + "." + visits).fill_null(visits)
        sessions = joined.zip_with(visits.str.contains(r"^\d{1,13}$"), visits)
    return {"sessions": sessions, "visitors": visitors}


def _line_totals(numbers: pl.DataFrame) -> pl.Series:
    totals = [pl.col("value")] if "value" in numbers else []
    if "price" in numbers:
        quantity = pl.col("quantity").fill_null(1) if "quantity" in numbers else 1
        discount = pl.col("discount").fill_null(0) if "discount" in numbers else 0
        totals.append((pl.col("price") * quantity - discount).round(6).clip(0, MAX_VALUE))
    return numbers.with_columns(total=pl.coalesce(*totals, pl.lit(None, pl.Float64)))["total"]


def _values(rows: Rows, columns: dict[str, str], numbers: pl.DataFrame, types: Array) -> pl.Series:
    """Each line's total. What a view has in these columns is an item's price, or not money."""
    counts = pl.Series(types != VIEW)
    for role, column in numbers.to_dict().items():
        unread = ~column.is_between(0, MAX_VALUE).fill_null(False) & ~rows.guests(columns[role])
        if role != "quantity" or "price" in numbers:
            rows.refuse(unread & counts, rows.column(columns[role]), role, _why_no_amount)
    return pl.select(pl.when(counts).then(_line_totals(numbers)).fill_null(np.nan)).to_series()


class Collector:
    """Call `add` for each part, then `events`."""

    def __init__(self, options: ReadOptions, layout: LogLayout | None = None) -> None:
        self.options, self.reading = options, Reading(skip_bad_rows=options.skip_bad_rows)
        self.layout, self._settled = layout, layout is not None
        self.words = EventWords(options)
        self._typed_by_hand = False
        self._decimal_marks: set[str] = set()  # those that the parts have shown
        self._ambiguous: str | None = None  # an amount that depends on the mark
        self._void_orders, self._whole_orders = VoidOrders(), WholeOrders()
        self._seen: tuple[str, pl.Schema, Names] | None = None  # by the layout: file, columns
        self._clock, self._latest = TimeReader(options), wall_clock() + DAY
        self._ids = {name: Numbering() for name in ("sessions", "items", "visitors")}
        # Columns grow in place, where joined parts would need twice the room.
        self._columns: dict[str, bytearray] = defaultdict(bytearray)
        self._rows = 0
        self._month_first: dict[int, Array] = {}  # by first row, for parts that read both ways

    def layout_for(self, part: Part) -> LogLayout:
        frame, (source, schema, names) = part.frame, self._seen or (None, None, None)
        if self.layout is None or not (self._settled or frame.schema == schema):
            frame = _with_objects(frame, self.options)
            names = Names.of(frame, names if source == part.source else None)
            layout = find_layout(frame, names, self.options, part.source)
            if "time" not in layout.columns and self.options.time is None:
                _refuse_unnamed_times(part, layout)
            for role in ("session", "order", "time"):
                if self.layout and (role in layout.columns) != (role in self.layout.columns):
                    raise InputError(f"only some files have a {role} column; see {part.source}")
            self.layout, self._seen = layout, (part.source, part.frame.schema, names)
            self.reading.layout = part.layout or layout.name
            for remark in layout.remarks:
                self.reading.remark(remark)
        return self.layout

    def _read_amounts(self, written: dict[str, pl.Series]) -> pl.DataFrame:
        if mark := decimal_mark_in(list(written.values())):
            self._decimal_marks.add(mark)
        self._ambiguous = self._ambiguous or ambiguous_in(list(written.values()))
        if self._ambiguous and len(self._decimal_marks) > 1:
            raise InputError(
                "the log has both decimal points and decimal commas, so "
                + why_ambiguous(self._ambiguous)
            )
        mark = mark or next(iter(self._decimal_marks), None)
        numbers = {}
        for role, column in written.items():
            read = quantities if role == "quantity" else amounts
            numbers[role] = read(column, mark)
        for role in numbers.keys() & {"discount", "order discount"}:  # some have a minus
            numbers[role] = numbers[role].abs()
        return pl.DataFrame(numbers)

    def _read_types(self, rows: Rows, layout: LogLayout) -> dict[str, pl.Series]:
        """Types, values and orders. It leaves out the rows that are no event of ours."""
        columns = layout.columns
        if (no_item := rows.missing(columns["item"])).any():
            rows.keep(filled := ~rows.blank())
            no_item = no_item.filter(filled)
        if (
            layout.has_gaps and "visitor" in columns
        ):  # tools log no visitor where consent was refused
            no_owner = rows.missing(columns["visitor"])
            for role in columns.keys() & {"session", "order"}:
                no_owner &= rows.missing(columns[role])
            no_item |= no_owner
        if "event" in columns:
            words = rows.column(columns["event"])
        elif "order" in columns and not self.options.orders:
            words = pl.Series(["purchase", "view"])[rows.missing(columns["order"]).cast(pl.UInt32)]
        else:
            words = pl.repeat("purchase", len(no_item), eager=True)
        roles = [role for role in (*OF_A_LINE, *OF_AN_ORDER) if role in columns]
        numbers = self._read_amounts({role: rows.column(columns[role]) for role in roles})
        returned = np.zeros(len(words), bool)
        for column in numbers:
            returned |= column.to_numpy() < 0
        void = self._void_orders.lines(rows, columns, layout.order_column).to_numpy()
        types = self.words.read(
            words, layout.words, layout.has_gaps, no_item.to_numpy(), returned, void
        )
        found = {"types": pl.Series(types)}
        if layout.order_column is not None:
            keys = self._whole_orders.keys_of(rows, layout.order_column)
            found["orders"] = pl.Series(np.where(types == PURCHASE, keys, 0))
            if columns.keys() & OF_AN_ORDER:
                self._whole_orders.add_amounts(keys, _line_totals(numbers), numbers)
        rows.keep(kept := pl.Series(types != IGNORED))
        found = {name: column.filter(kept) for name, column in found.items()}
        if roles:
            found["values"] = _values(rows, columns, numbers.filter(kept), types[types != IGNORED])
        return found

    def _read_times(self, rows: Rows, columns: dict[str, str]) -> list[pl.Series]:
        raw = rows.column(columns["time"])
        if "date" in columns and is_clock(next(iter(raw.head(50).drop_nulls()), "")):
            day = rows.column(columns["date"]).cast(pl.String).str.strip_suffix(" 00:00:00")
            raw = day + " " + raw.cast(pl.String)
        else:
            self.reading.columns.pop("date", None)
        times, other = self._clock.read(raw, rows.part.typed_by_hand)
        rows.require(times, raw, "time", self._clock.why_not)
        readings = [times] if other is None else [times, other]
        if "offset" in columns:
            raw = rows.column(columns["offset"])
            offset = raw.cast(pl.Int64, strict=False).clip(-(10**13), 10**13)
            rows.require(offset, raw, "time", lambda value: f"{shown(value)} is not milliseconds")
            readings = [times + offset * 1000 for times in readings]
        # Until the order of day and month is settled, a time is ahead only if both readings are.
        soonest = readings[0] if other is None else pl.select(pl.min_horizontal(readings))[:, 0]
        rows.refuse(soonest > self._latest, rows.column(columns["time"]), "time", _why_ahead)
        return readings

    def _append(self, name: str, values: Array, rows: int) -> None:
        """Add `rows` rows to a column, after filling in those that earlier parts lacked."""
        column = self._columns[name]
        if lacking := self._rows + rows - len(values) - len(column) // values.itemsize:
            filler = {"types": VIEW, "values": np.nan, "orders": 0}.get(name, NONE)
            column += np.full(lacking, filler, values.dtype).data
        column += values.data

    def add(self, part: Part) -> Rows | None:
        if part.frame.width == 0:
            return None
        layout = self.layout_for(part)
        columns, rows = layout.columns, Rows(part, self.reading)
        kinds = map(part.frame.schema.get, columns.values())
        if layout.fallbacks or any(kind is None or kind.is_nested() for kind in kinds):
            rows.replace(*flattened(part.frame, list(columns.values()), layout.fallbacks))
        self.reading.columns = dict(columns)
        self._typed_by_hand |= part.typed_by_hand
        found = self._read_types(rows, layout) if layout.has_types else {}
        found |= _read_owners(rows, layout) | {"items": rows.ids(columns["item"], "item")}
        if "time" in columns:
            found |= zip(("times", "month_first"), self._read_times(rows, columns), strict=False)
        found = dict(zip(found, rows.good(*found.values()), strict=True))
        if "types" in found and rows.share_a_row(found["types"] != PURCHASE):
            self.reading.remark("Some views or carts list several items, and each of them counts.")
        if "month_first" in found:
            self._month_first[self._rows] = found.pop("month_first").to_numpy()
        for name, column in found.items():
            values = self._ids[name].add(column) if name in self._ids else column.to_numpy()
            self._append(name, values, len(values))
        self._rows += len(found["items"])
        return rows

    def _column(self, name: str, kind: type) -> Array | None:
        if name not in self._columns:
            return None
        self._append(name, np.empty(0, kind), 0)
        return np.frombuffer(self._columns[name], kind)

    def _distinct(self, name: str) -> Ids:
        ids = self._ids[name].ids()
        if self._typed_by_hand:
            ids = without_spreadsheet_decimals(ids, name.removesuffix("s"), self.reading)
        return Ids(ids)

    def _times(self) -> Array | None:
        if (times := self._column("times", np.int64)) is not None:
            if self._month_first and self._clock.is_month_first():
                for first, part in self._month_first.items():
                    times[first : first + len(part)] = part
            if self._month_first and times.max(initial=0) > self._latest:
                raise InputError(_why_ahead(to_text(int(times.max()))))
            self.reading.times = self._clock.description
        return times

    def events(self) -> Events:
        assert self.layout is not None
        sessions, items, visitors = (self._column(name, np.uint32) for name in self._ids)
        types, values = self._column("types", np.uint8), self._column("values", np.float64)
        orders = self._column("orders", np.int64)
        assert items is not None
        times = self._times()
        events = Events(
            np.full(len(items), NONE, np.uint32) if sessions is None else sessions,
            items,
            row_times(len(items)) if times is None else times,
            self._distinct("sessions"),
            self._distinct("items"),
            timed=times is not None,
            types=types if types is not None and types.any() else None,
            visitors=visitors if len(visitor_ids := self._distinct("visitors")) else None,
            visitor_ids=visitor_ids,
            values=None if values is None or np.isnan(values).all() else values,
            reading=self.reading,
        )
        if orders is not None and orders.any():
            events = self._whole_orders.given_to(events, orders)
        if events.values is not None and np.isnan(events.values[types == PURCHASE]).any():
            self.reading.remark("Some purchases have no amount, so they add no revenue.")
        for doubt in doubts_about(events, self.layout.columns):
            self.reading.remark(doubt)
        return with_sessions(events, self.layout, self.options)
