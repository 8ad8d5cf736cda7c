"""An order counts once, whoever reports it."""

from collections.abc import Sequence
from secrets import randbits

import numpy as np

from nextclick.data.event_types import PURCHASE
from nextclick.data.events import Event, Events, hashed
from nextclick.data.ids import id_key
from nextclick.data.units import DAY
from nextclick.jit import Array, record

ORDER_WINDOW = 7 * DAY  # after this, an order's number may be used again

# A line is an order's key and an item's in one. `row` is the fingerprint of a file's event.
LINE = record(line=np.int64, time=np.int64, report=np.int64, row=np.int64)
FROM_FILE = -1  # as a report


def new_report() -> int:
    """For `Event.report`."""
    return randbits(52) + 1


def line_of(event: Event) -> int:
    """The key of a purchase's order and item, or 0."""
    return event.order and event.order ^ id_key(event.item_id)


def lines_of(events: Events) -> Array:
    """`line_of` for each row."""
    orders = events.column("orders")
    return np.where(orders != 0, orders ^ events.item_ids.keys()[events.items], 0)


def _row_keys(events: Events) -> Array:
    return hashed(events.session_keys(), events.item_ids.keys()[events.items], events.times)


class Orders:
    """When, and in which report, each line of an order was first seen."""

    def __init__(self, lines: Array = np.empty(0, LINE)) -> None:  # noqa: B008 (it never changes)
        self._lines = np.sort(lines, order=["line", "time"])
        self._keys = self._lines["line"].copy()
        self._recent: dict[int, tuple[int, int]] = {}  # by line: its time and report

    @classmethod
    def of(cls, events: Events) -> "Orders":
        """Those of a file, which is one report."""
        if events.orders is None:
            return cls()
        rows = events.take(events.orders != 0)
        lines = np.empty(len(rows), LINE)
        lines["line"], lines["time"] = lines_of(rows), rows.times
        lines["report"], lines["row"] = FROM_FILE, _row_keys(rows)
        return cls(lines)

    def to_array(self) -> Array:
        recent = [(line, time, report, 0) for line, (time, report) in list(self._recent.items())]
        return np.append(self._lines, np.array(recent, LINE))

    def joined(self, other: "Orders") -> "Orders":
        return Orders(np.unique(np.append(self.to_array(), other.to_array())))

    def recent(self) -> "Orders":
        """Only those that can still be reported again."""
        lines = self.to_array()
        return Orders(lines[lines["time"] >= lines["time"].max(initial=0) - ORDER_WINDOW])

    def reported(self) -> "Orders":
        """Less those of files."""
        lines = self.to_array()
        return Orders(lines[lines["report"] != FROM_FILE])

    def _last(self, line: int) -> tuple[int, int] | None:
        if line in self._recent:
            return self._recent[line]
        at = self._keys.searchsorted(line, "right") - 1
        if at >= 0 and self._keys[at] == line:
            return int(self._lines[at]["time"]), int(self._lines[at]["report"])
        return None

    def first_time(self, event: Event) -> int | None:
        """If another report has had this line, when that was."""
        seen = self._last(line_of(event)) if event.order else None
        if seen and seen[1] != event.report and abs(event.time - seen[0]) <= ORDER_WINDOW:
            return seen[0]
        return None

    def without_repeats(self, events: Sequence[Event]) -> Sequence[Event]:
        """Less the lines that another report has had, before or among them. Nothing is noted."""
        if all(event.order_id is None for event in events):
            return events
        among, kept = Orders(), []
        for event in events:
            if self.first_time(event) is None and among.first_time(event) is None:
                among.add([event])
                kept.append(event)
        return kept

    def add(self, events: Sequence[Event]) -> None:
        for event in events:
            if event.order_id is not None and event.order:
                self._recent[line_of(event)] = event.time, event.report

    def repeats_in(self, events: Events) -> Array:
        """`first_time` for a file: whether each row's line has been reported."""
        known = np.sort(self.to_array(), order=["line", "time"])
        if not len(known):
            return np.zeros(len(events), bool)
        lines = lines_of(events)
        last = known[known["line"].searchsorted(lines, "right") - 1]
        is_near = abs(last["time"] - events.times) <= ORDER_WINDOW
        repeats: Array = (last["line"] == lines) & is_near
        return repeats

    def lines_in(self, events: Events) -> Array:
        """`lines_of` for the events of an index, which itself keeps no orders."""
        known = np.sort(self._lines[self._lines["report"] == FROM_FILE], order="row")
        lines = np.zeros(len(events), np.int64)
        if len(known):
            rows = np.flatnonzero(events.column("types") == PURCHASE)
            keys = _row_keys(events.take(rows))
            found = known[known["row"].searchsorted(keys, "right") - 1]
            lines[rows] = np.where(found["row"] == keys, found["line"], 0)
        return lines
