"""All placements and their figures, as a function of the log."""

from collections.abc import Iterable, Mapping
from typing import Self

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from nextclick.data.event_types import CART, VIEW
from nextclick.data.events import Event
from nextclick.data.ids import id_key, in_turns
from nextclick.data.units import DAY, MINUTE
from nextclick.errors import DamagedError
from nextclick.jit import Array
from nextclick.placements.experiment import PREFIX, Experiment
from nextclick.placements.orders import CountedLine
from nextclick.placements.outliers import cap_revenue
from nextclick.placements.visits import NO_ROW, VISIT, Visits, by_day
from nextclick.runtime.orders import ORDER_WINDOW, line_of
from nextclick.storage.records import (
    Erasure,
    Impression,
    ImpressionBatch,
    PlacementChange,
    Record,
    SignIn,
)

CREDIT_WINDOW = 7 * DAY
MAX_VISITS = 2_000_000  # rows; past it, a snapshot keeps only daily sums of the oldest members
MAX_EXPERIMENTS = 20  # kept for each placement
MAX_CLICKS = 500_000  # the latest, which may yet earn credit
MAX_DAYS = 1000  # of daily sums
_RETRIES_KEPT = 100_000


class _Head(msgspec.Struct):
    """What is saved beside the arrays."""

    members: int
    experiments: list[Experiment]
    counted_until: int
    recounted_at: int = 0
    last_serial: int = 0
    lines: dict[int, CountedLine] = {}


class Placements:
    """Only one thread at a time may change it, while others read.

    Attributes:
        counted_until: The time of the newest impression.
        recounted_at: When damaged figures were last counted again from the log, or 0.
    """

    def __init__(self) -> None:
        self.experiments: list[Experiment] = []  # oldest first
        self.running: dict[str, Experiment] = {}  # by placement
        self.visits = Visits(np.zeros(0, VISIT))
        self._arms: dict[str, tuple[int, int]] = {}  # by the start of a list's id
        self._members = self.counted_until = self.recounted_at = 0
        self._lines: dict[int, CountedLine] = {}  # of recent orders
        self._clicks: dict[tuple[int, int], int] = {}  # by member and item key: the latest's time
        # Hashes of what was counted lately, in two generations, so that a retry counts once.
        self._counted: tuple[set[int], set[int]] = set(), set()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        self = cls()
        try:
            head = msgspec.json.decode(arrays["placements_head"].tobytes(), type=_Head)
            self._members, self._lines = head.members, head.lines
            self.counted_until, self.recounted_at = head.counted_until, head.recounted_at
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
            compared = [e.id for e in self.running.values() if len(e.arms) > 1]
            order = rows["member"] + np.isin(rows["experiment"], compared) * (self._members + 1)
            summed |= order <= np.partition(order[~summed], over - 1)[over - 1]
            cap_revenue(rows, summed)
        return np.concatenate([by_day(rows[summed]), rows[~summed]])

    def retain(self, cutoff: int) -> None:
        """Drop the figures of the days before that of this time."""
        rows = self.visits.rows
        if not (kept := rows["day"] >= cutoff // DAY).all():
            self.visits = Visits(rows[kept], self.visits.last_serial)
        self._clicks = {key: time for key, time in self._clicks.items() if time >= cutoff}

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
                for experiment in self.running.values():
                    self._row(experiment.id, record)
            elif type(record) is Erasure:
                sessions = record.sessions if record.by_visitor else [record.key]
                self.visits.erase(self.visits.rows_of(sessions, record.key * record.by_visitor))
            elif type(record) is PlacementChange:
                self._change(record)

    def _use(self, experiments: list[Experiment]) -> None:
        running = {e.placement: e for e in experiments if e.ended is None}
        self._arms = {
            prefix: (experiment.id, arm)
            for experiment in running.values()
            for arm, prefix in enumerate(experiment.prefixes)
        }
        self.experiments, self.running = experiments, running

    def _change(self, change: PlacementChange) -> None:
        name, replace = change.name, msgspec.structs.replace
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
        if own and own[-1].is_continued_by(new):
            own[-1] = replace(own[-1], definition=change.definition)
        else:
            own = [replace(e, ended=e.ended or change.time) for e in own] + [new]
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
        if (found := self._arms.get(shown.list_id[:PREFIX])) is None:
            return
        (experiment, arm), visits = found, self.visits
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

    def _count_event(self, event: Event) -> None:
        visits, session, visitor = self.visits, event.session, event.visitor
        clicked, arm = self._arms.get((event.list_id or "")[:PREFIX], (0, 0))
        rows = []
        for experiment in self.running.values():
            row = visits.find(experiment.id, session, visitor)
            # Shops' clocks differ a little, and often give whole seconds.
            if row != NO_ROW and event.time >= visits.column["joined"][row] - MINUTE:
                rows.append(row := visits.continued(row, session, visitor, event.time))
            else:
                row = NO_ROW
            if experiment.id == clicked and self._is_new(f"{event.list_id} {event.item_id}"):
                if row == NO_ROW:  # the list was asked for without an id
                    row = visits.add(clicked, arm, 0, 0, session, visitor, event.time)
                visits.column["clicks"][row] += 1
                key = visits.column["member"][row], id_key(event.item_id)
                self._clicks[key] = max(event.time, self._clicks.pop(key, 0))
        if event.order:
            self._count_line(event, rows)
        elif event.type != VIEW and rows:
            self._count_conversion(event, rows, event.value or 0.0)

    def _count_line(self, event: Event, rows: list[int]) -> None:
        """A later report adds nothing, unless the first was of nobody in an experiment."""
        line, value = self._lines.get(line_of(event)), event.value or 0.0
        if line and line.is_repeated_by(event):
            line.revalue(event, self.visits)
            if line.visits:
                return
            value = line.value
        elif line and line.first_report == event.report:
            line.value += value
        else:
            line = CountedLine(event.time, event.report, event.is_public, value)
            line.first_report, self._lines[line_of(event)] = event.report, line
        credited, serials = self._count_conversion(event, rows, value), self.visits.column["serial"]
        line.visits = [serials[row] for row in rows]
        line.credited = [serials[row] for row in credited]

    def _count_conversion(self, event: Event, rows: list[int], value: float) -> list[int]:
        """It counts in each of the visitor's experiments. Returns the row, if any, with credit."""
        column, item = self.visits.column, id_key(event.item_id)
        clicks = [(self._clicks.get((column["member"][row], item), 0), row) for row in rows]
        credited = [
            (time, row) for time, row in clicks if -MINUTE <= event.time - time <= CREDIT_WINDOW
        ]
        last = [row for _, row in sorted(credited)[-1:]]
        for kind, chosen in (("", rows), ("credited_", last)):
            for row in chosen:
                if event.type == CART:
                    column[f"{kind}carts"][row] += 1
                else:
                    column[f"{kind}purchases"][row] += 1
                    column[f"{kind}revenue"][row] += value  # type: ignore[call-overload]
        return last
