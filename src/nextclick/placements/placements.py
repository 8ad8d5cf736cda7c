"""All placements and their figures, as a function of the log."""

from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Self

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from nextclick.data.event_types import CART, VIEW
from nextclick.data.events import Event
from nextclick.data.ids import id_key, in_turns
from nextclick.data.units import DAY
from nextclick.errors import DamagedError
from nextclick.jit import Array
from nextclick.placements.definition import etag_of
from nextclick.placements.experiment import PREFIX, Experiment
from nextclick.placements.orders import CountedLine, order_of, take_line
from nextclick.placements.outliers import cap_revenue
from nextclick.placements.robots import Robots
from nextclick.placements.visits import NO_ROW, VISIT, Visits, by_day, without_rows
from nextclick.runtime.orders import ORDER_WINDOW
from nextclick.storage.records import (
    Arrival,
    Erasure,
    Impression,
    ImpressionBatch,
    PlacementChange,
    Record,
    RobotVerdict,
    SignIn,
)

CREDIT_WINDOW = 7 * DAY
SLOW_CLOCK = DAY  # how far a shop's dates may lag: it may give a date alone, or no time zone
MAX_VISITS = 2_000_000  # rows; past it, a snapshot keeps only daily sums of the oldest members
MAX_EXPERIMENTS = 20  # kept for each placement
MAX_CLICKS = 500_000  # the latest, which may yet earn credit
MAX_DAYS = 1000  # of daily sums
_RETRIES_KEPT = 100_000
_REFUSALS_KEPT = 1000


class _Head(msgspec.Struct):
    """What is saved beside the arrays."""

    members: int
    experiments: list[Experiment]
    counted_until: int
    recounted_at: int = 0
    last_serial: int = 0
    lines: dict[int, CountedLine] = {}
    orders: dict[int, int] = {}
    arrived: int = 0
    refused: list[int] = []
    robots: Robots = msgspec.field(default_factory=Robots)


class Placements:
    """Only one thread at a time may change it, while others read.

    Attributes:
        counted_until: The time of the newest impression.
        recounted_at: When damaged figures were last counted again from the log, or 0.
        refused: The times of the latest changes whose `if_match` did not hold.
    """

    def __init__(self) -> None:
        self.experiments: list[Experiment] = []  # oldest first
        self.running: dict[str, Experiment] = {}  # by placement
        self.visits = Visits(np.zeros(0, VISIT))
        self.refused: list[int] = []
        self.robots = Robots()
        self._arms: dict[str, tuple[Experiment, int]] = {}  # by the start of a list's id
        self._ended: list[Experiment] = []  # the last to end comes first
        self._members = self.counted_until = self.recounted_at = self._arrived = 0
        self._orders: dict[int, int] = {}  # by order and experiment: when it was counted
        self._lines: dict[int, CountedLine] = {}  # of recent orders
        self._clicks: dict[tuple[int, int], int] = {}  # by member and item key: the latest's time
        # Hashes of what was counted lately, in two generations, so that a retry counts once.
        self._counted: tuple[set[int], set[int]] = set(), set()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        self = cls()
        try:
            head = msgspec.json.decode(arrays["placements_head"].tobytes(), type=_Head)
            self._members, self._lines, self.robots = head.members, head.lines, head.robots
            self.counted_until, self.recounted_at = head.counted_until, head.recounted_at
            self._orders, self._arrived, self.refused = head.orders, head.arrived, head.refused
            self._use(head.experiments)
            self.visits = Visits(arrays["placements_visits"].view(VISIT), head.last_serial)
            for member, item, time in in_turns(arrays["placements_clicks"].reshape(-1, 3)):
                self._clicks[member, item] = time
            older, newer = (set(arrays[f"placements_counted_{n}"].tolist()) for n in (0, 1))
            self._counted = older, newer
        except (KeyError, ValueError) as error:
            raise DamagedError(f"its placements cannot be read ({error})") from None
        return self

    def to_arrays(self) -> dict[str, Array]:
        newest = max((line.time for line in self._lines.values()), default=0)
        lines = {
            key: line for key, line in self._lines.items() if line.time >= newest - ORDER_WINDOW
        }
        times = self.counted_until, self.recounted_at
        head = _Head(self._members, self.experiments, *times, self.visits.last_serial, lines)
        oldest = max(self._orders.values(), default=0) - ORDER_WINDOW
        head.orders = {key: time for key, time in self._orders.items() if time >= oldest}
        head.arrived, head.refused, head.robots = self._arrived, self.refused, self.robots
        rows = self._bounded(self.visits.rows)
        members = set(rows["member"][rows["clicks"] > 0].tolist())
        since = max(self._clicks.values(), default=0) - CREDIT_WINDOW
        clicks = [
            (member, item, time)
            for (member, item), time in self._clicks.items()
            if time >= since and member in members
        ]
        return {
            "placements_head": np.frombuffer(msgspec.json.encode(head), np.uint8),
            "placements_visits": rows,
            "placements_clicks": np.array(clicks[-MAX_CLICKS:], np.int64).ravel(),
            **{
                f"placements_counted_{age}": np.array(sorted(hashes), np.uint64)
                for age, hashes in enumerate(self._counted)
            },
        }

    def _bounded(self, rows: Array) -> Array:
        """The rows worth keeping. Members of running experiments are the last to be summed up."""
        kept = np.isin(rows["experiment"], [experiment.id for experiment in self.experiments])
        rows = rows[kept & (rows["day"] > rows["day"].max(initial=0) - MAX_DAYS)]
        summed = rows["session"] == 0
        if (over := np.count_nonzero(~summed) - MAX_VISITS) > 0:
            order = rows["member"] + np.where(self._are_compared(rows), self._members + 1, 0)
            summed |= order <= np.partition(order[~summed], over - 1)[over - 1]
            lasts = ~(summed & self.robots.among(rows))  # a sum could not leave them out
            rows, summed = rows[lasts], summed[lasts]
            cap_revenue(rows, summed)
        return np.concatenate([by_day(rows[summed]), rows[~summed]])

    def _are_compared(self, rows: Array) -> Array:
        return np.isin(rows["experiment"], [e.id for e in self.running.values() if e.is_comparing])

    def retain(self, cutoff: int) -> None:
        """Drop the figures of the days before that of this time, but no running experiment's.

        Its intervals hold only while it keeps all that it has counted.
        """
        rows = self.visits.rows
        dropped = (rows["day"] < cutoff // DAY) & ~self._are_compared(rows)
        if dropped.any():
            self.visits = Visits(without_rows(rows, dropped), self.visits.last_serial)
        self._clicks = {key: time for key, time in self._clicks.items() if time >= cutoff}

    def visits_of_people(self) -> Array:
        """The rows that results are made from. It reads them all, so it is slow."""
        rows = self.visits.rows
        return rows[~self.robots.among(rows)]

    def of(self, placement: str) -> list[Experiment]:
        return [each for each in self.experiments if each.placement == placement]

    def models(self) -> set[str]:
        """The specs that running arms name."""
        arms = [arm for each in list(self.running.values()) for arm in each.arms]
        return {arm.options.model for arm in arms if arm.options.model}

    def arm_of(
        self, experiment: Experiment, session: int, visitor: int, anonymous: int
    ) -> int | None:
        """The number of the arm that any of these keys is in already."""
        visits = self.visits
        row = visits.find(experiment.id, session, visitor, anonymous)
        return None if row == NO_ROW else visits.column["arm"][row]

    def source_of(self, list_id: str) -> tuple[Experiment, int] | None:
        """The experiment, and the number of the arm, that served a list."""
        return self._arms.get(list_id[:PREFIX])

    def matches(self, placement: str, etags: list[str] | None) -> bool:
        """Whether an If-Match holds. None is no condition, and no ETags ask for no placement."""
        if etags is None:
            return True
        running = self.running.get(placement)
        if running is None:
            return not etags
        return "*" in etags or etag_of(running.definition) in etags

    def apply(self, records: Iterable[Record]) -> None:
        for record in records:
            if type(record) is Event:
                if self.running and (
                    record.type or record.visitor_id is not None or record.list_id
                ):
                    self._count_event(record)
            elif type(record) is ImpressionBatch:
                for impression in record.impressions:
                    self._count_impression(impression)
            elif type(record) is Impression:
                self._count_impression(record)
            elif type(record) is SignIn:
                for experiment in self._followed(record.time):
                    self._row(experiment.id, record)
            elif type(record) is RobotVerdict:
                self.robots.add(record)
            elif type(record) is Arrival:
                self._arrived = max(self._arrived, record.time)
            elif type(record) is Erasure:
                sessions = record.sessions if record.by_visitor else [record.key]
                self.visits.erase(self.visits.rows_of(sessions, record.key * record.by_visitor))
            elif type(record) is PlacementChange:
                self._change(record)

    def _use(self, experiments: list[Experiment]) -> None:
        running = {e.placement: e for e in experiments if e.ended is None}
        self._arms = {
            prefix: (experiment, arm)
            for experiment in experiments
            for arm, prefix in enumerate(experiment.prefixes)
        }
        self._ended = sorted((e for e in experiments if e.ended), key=lambda e: -(e.ended or 0))
        self.experiments, self.running = experiments, running

    def _followed(self, time: int) -> list[Experiment]:
        """Those that run, and those that ended so lately that their lists may yet earn credit."""
        lately = takewhile(lambda each: time - CREDIT_WINDOW <= (each.ended or 0), self._ended)
        return [*self.running.values(), *lately]

    def _change(self, change: PlacementChange) -> None:
        name = change.name
        if not self.matches(name, change.if_match):
            self.refused = [*self.refused[-_REFUSALS_KEPT:], change.time]
            return
        others, own = [e for e in self.experiments if e.placement != name], self.of(name)
        if change.definition is None:
            self._use(others)
            return
        label = xxh32_intdigest(f"{name} {change.time}".encode())
        while not label or any(e.id == label for e in self.experiments):
            label = (label + 1) % 2**32
        new = Experiment(
            name, own[-1].number + 1 if own else 1, label, change.definition, change.time
        )
        if not own:
            own = [new]
        elif own[-1].is_continued_by(new):
            own[-1] = own[-1].continued_by(new)
        else:
            own[-1:] = own[-1].ended_by(new), new
        self._use(others + own[-MAX_EXPERIMENTS:])

    def _is_new(self, text: str) -> bool:
        older, newer = self._counted
        if (token := xxh3_64_intdigest(text.encode())) in newer or token in older:
            return False
        newer.add(token)
        if len(newer) == _RETRIES_KEPT:
            self._counted = newer, set()
        return True

    def _row(self, experiment: int, record: Impression | SignIn) -> int:
        """The row for a record of someone who is a member, who now has all of its keys."""
        visits, session = self.visits, record.session
        row = visits.find(experiment, session, record.visitor, record.anonymous)
        if row != NO_ROW:
            row = visits.continued(row, session, record.visitor, record.time)
            if record.anonymous and visits.find(experiment, 0, record.anonymous) == NO_ROW:
                row = visits.continued(row, session, record.anonymous, record.time)
        return row

    def _count_impression(self, shown: Impression) -> None:
        self.counted_until = max(self.counted_until, shown.time)
        source = self.source_of(shown.list_id)
        if source is None or source[0].ended:
            return
        experiment, arm, visits = source[0].id, source[1], self.visits
        row = self._row(experiment, shown)
        if shown.seen:
            if row != NO_ROW and self._is_new(f"seen {shown.list_id}"):
                visits.column["seen"][row] += 1
            return
        if shown.may_repeat and not self._is_new(shown.list_id) and row != NO_ROW:
            return
        if row == NO_ROW:
            self._members += 1
            member, time = self._members if shown.session else 0, shown.time
            row = visits.add(experiment, arm, member, time, shown.session, shown.visitor, time)
            if shown.anonymous:
                self._row(experiment, shown)
        visits.column["requests"][row] += 1
        if source[0].arms[arm].has_list:
            visits.column["lists"][row] += 1

    def _count_event(self, event: Event) -> None:
        """It counts on the day that it arrives, so that earlier days stay as they are."""
        visits, session, visitor = self.visits, event.session, event.visitor
        clicked, arm = self.source_of(event.list_id or "") or (None, 0)
        now = max(event.time, self._arrived)
        rows, of_ended = list[int](), list[int]()
        for experiment in self._followed(now):
            row = visits.find(experiment.id, session, visitor)
            if row != NO_ROW and event.time >= visits.column["joined"][row] - SLOW_CLOCK:
                row = visits.continued(row, session, visitor, now)
                (of_ended if experiment.ended else rows).append(row)
            else:
                row = NO_ROW
            if experiment is clicked and self._is_new(f"{event.list_id} {event.item_id}"):
                if row == NO_ROW:  # the list was asked for without an id
                    row = visits.add(experiment.id, arm, 0, 0, session, visitor, now)
                visits.column["clicks"][row] += 1
                key = visits.column["member"][row], id_key(event.item_id)
                self._clicks[key] = max(event.time, self._clicks.pop(key, 0))
        if event.type == VIEW:
            return
        credited = self._credited(event, rows + of_ended)
        if event.order:
            self._count_line(event, rows, credited, now)
        else:
            self._count_conversion(event, rows, credited, event.value or 0.0)

    def _credited(self, event: Event, rows: list[int]) -> list[int]:
        """The row, if any, of the member who last clicked the item in a list."""
        members, item = self.visits.column["member"], id_key(event.item_id)
        clicks = [(self._clicks.get((members[row], item), 0), row) for row in rows]
        timely = [each for each in clicks if -SLOW_CLOCK <= event.time - each[0] <= CREDIT_WINDOW]
        return [max(timely)[1]] if timely else []

    def _count_line(self, event: Event, rows: list[int], credited: list[int], now: int) -> None:
        """A later report adds nothing, unless the first was of nobody in an experiment."""
        line, added = take_line(self._lines, event)
        if added:
            self.visits.add_amount("revenue", line.visits, added, now)
            self.visits.add_amount("credited_revenue", line.credited, added, now)
        is_repeat = added is not None
        if is_repeat and (line.visits or line.credited):
            return
        value = line.value if is_repeat else event.value or 0.0
        self._count_conversion(event, rows, credited, value)
        serials = self.visits.column["serial"]
        line.visits = [serials[row] for row in rows]
        line.credited = [serials[row] for row in credited]

    def _count_conversion(
        self, event: Event, rows: list[int], credited: list[int], value: float
    ) -> None:
        """It counts in each of the visitor's running experiments."""
        column = self.visits.column
        for kind, chosen in (("", rows), ("credited_", credited)):
            for row in chosen:
                if event.type == CART:
                    column[f"{kind}carts"][row] += 1
                else:
                    column[f"{kind}purchases"][row] += 1
                    column[f"{kind}revenue"][row] += value  # type: ignore[call-overload]
        if event.type != CART:
            for row in rows:
                self._count_order(event, row)

    def _count_order(self, event: Event, row: int) -> None:
        column = self.visits.column
        key = order_of(event) ^ column["experiment"][row]
        if key not in self._orders or abs(event.time - self._orders[key]) > ORDER_WINDOW:
            self._orders[key] = event.time
            column["orders"][row] += 1
