"""The table that all results come from: a row for each session and day in each experiment."""

from bisect import bisect_left

import numpy as np

from nextclick.data.units import DAY
from nextclick.jit import Array

COUNTS = (
    "requests",
    "lists",
    "seen",
    "clicks",
    "carts",
    "orders",
    "purchases",
    "credited_carts",
    "credited_purchases",
)
AMOUNTS = "revenue", "credited_revenue"

# A member is one visitor in one experiment, under all of their ids. Members are numbered in order
# of arrival, and 0 is nobody. Sessions and visitors are keys. An erased row is all zeros
# but for its serial number, which rises from row to row and lasts while others are dropped.
VISIT = np.dtype(
    [
        *((name, np.int64) for name in ("session", "visitor", "member", "joined")),
        *((name, np.float64) for name in AMOUNTS),
        *((name, np.uint32) for name in ("experiment", *COUNTS)),
        # Only rows that sum up many members, who are no longer held, have these two.
        *((name, np.uint32) for name in ("visitors", "buyers")),
        # Whether the member was counted as these on a day that retention has dropped.
        *((name, np.uint32) for name in ("in_visitors", "in_buyers")),
        ("day", np.int32),
        ("arm", np.int32),
        ("serial", np.int64),
    ]
)
_NO_COUNTS = (0,) * (len(COUNTS) + 4)
_SPREAD = 0x7FFFFFED  # times an experiment's id, it still fits a key
NO_ROW = -1


class _RowFinder:
    """From keys to rows: sorted arrays for those that were loaded, and a dict for later ones.

    A dict of millions would take five times the memory, and stall the service as it grew.
    """

    def __init__(self, keys: Array, rows: Array) -> None:
        """Where a key repeats, its first row counts."""
        keys, firsts = np.unique(keys, return_index=True)
        self._keys, self._rows = keys.data, rows[firsts].data
        self.later: dict[int, int] = {}

    def find(self, key: int) -> int:
        row = self.later.get(key)
        if row is None:
            at = bisect_left(self._keys, key)
            return self._rows[at] if at < len(self._keys) and self._keys[at] == key else NO_ROW
        return row


class Visits:
    """One thread may change it while others look rows up."""

    def __init__(self, rows: Array, last_serial: int = 0) -> None:
        self.count, self.last_serial = len(rows), last_serial
        self._hold(rows)
        self._sessions, self._visitors = (
            _RowFinder(*self._keyed(column, np.arange(self.count)))
            for column in ("session", "visitor")
        )

    def _hold(self, rows: Array) -> None:
        room = np.zeros(2 * len(rows) + 1024, VISIT)  # pages cost nothing until they are written
        room[: len(rows)] = rows
        self._rows = room
        # A memoryview reads and writes single numbers several times faster than NumPy.
        self.column = {name: room[name].data for name in VISIT.names or ()}

    @property
    def rows(self) -> Array:
        return self._rows[: self.count]

    def _keyed(self, column: str, rows: Array) -> tuple[Array, Array]:
        """The keys that lead to these rows: a session's newest row, and a visitor's oldest."""
        held = self._rows
        rows = rows[(held[column][rows] != 0) & (held["member"][rows] != 0)]
        rows = rows[::-1] if column == "session" else rows
        return held[column][rows] ^ held["experiment"][rows].astype(np.int64) * _SPREAD, rows

    def find(self, experiment: int, session: int, visitor: int, anonymous: int = 0) -> int:
        """A row of the member who has any of these keys. Signing in thus changes nobody's arm."""
        salt = experiment * _SPREAD
        row = self._sessions.find(session ^ salt) if session else NO_ROW
        if row == NO_ROW and anonymous:
            row = self._visitors.find(anonymous ^ salt)
        if row == NO_ROW and visitor:
            row = self._visitors.find(visitor ^ salt)
        return row

    def add(
        self,
        experiment: int,
        arm: int,
        member: int,
        joined: int,
        session: int,
        visitor: int,
        time: int,
    ) -> int:
        row, salt = self.count, experiment * _SPREAD
        if row == len(self._rows):
            self._hold(self._rows)
        whose = session, visitor, member, joined
        serial = self.last_serial = self.last_serial + 1
        self._rows[row] = *whose, 0, 0, experiment, *_NO_COUNTS, time // DAY, arm, serial
        self.count = row + 1
        if member:
            self._sessions.later[session ^ salt] = row
            if visitor and self._visitors.find(visitor ^ salt) == NO_ROW:
                self._visitors.later[visitor ^ salt] = row
        return row

    def continued(self, row: int, session: int, visitor: int, time: int) -> int:
        """The row of the same member for this session and day: the given one, or a new one."""
        column = self.column
        time = max(time, column["day"][row] * DAY)
        if (
            column["session"][row] == session
            and column["day"][row] == time // DAY
            and (not visitor or column["visitor"][row] == visitor)
        ):
            return row
        same = (column[name][row] for name in ("experiment", "arm", "member", "joined"))
        experiment, arm, member, joined = same
        return self.add(experiment, arm, member, joined, session, visitor, time)

    def add_amount(self, name: str, serials: list[int], amount: float, time: int) -> None:
        """To each of these visits that is still held, on the day of this time."""
        for serial in serials:
            column = self.column
            row = bisect_left(column["serial"], serial, hi=self.count)
            if row < self.count and column["serial"][row] == serial and column["session"][row]:
                row = self.continued(row, column["session"][row], column["visitor"][row], time)
                self._rows[name][row] += amount

    def sessions_of(self, visitor: int) -> Array:
        held = self.rows
        sessions: Array = held["session"][held["visitor"] == visitor]
        return sessions

    def rows_of(self, sessions: list[int], visitor: int = 0) -> Array:
        """The numbers of the rows of these sessions, and of every session of the visitor."""
        if visitor:
            sessions = sessions + self.sessions_of(visitor).tolist()
        return np.flatnonzero(np.isin(self.rows["session"], [key for key in set(sessions) if key]))

    def erase(self, rows: Array) -> None:
        """Empty all the rows of some sessions."""
        held = self.rows
        visitors = held["visitor"][rows]
        for finder, column in ((self._sessions, "session"), (self._visitors, "visitor")):
            finder.later.update(dict.fromkeys(self._keyed(column, rows)[0].tolist(), NO_ROW))
        serials = held["serial"][rows]
        held[rows] = 0
        held["serial"][rows] = serials
        others = np.flatnonzero(np.isin(held["visitor"], np.unique(visitors[visitors != 0])))
        keys, others = self._keyed("visitor", others)
        self._visitors.later.update(zip(keys[::-1].tolist(), others[::-1].tolist(), strict=True))


def without_rows(rows: Array, dropped: Array) -> Array:
    """The other rows, in which nobody counts again as a visitor or a buyer."""
    gone, kept = rows[dropped], rows[~dropped]
    buyers = gone["member"][(gone["purchases"] > 0) | (gone["in_buyers"] > 0)]
    kept["in_visitors"][np.isin(kept["member"], gone["member"])] = 1
    kept["in_buyers"][np.isin(kept["member"], buyers)] = 1
    return kept


def by_day(rows: Array) -> Array:
    """Sums by day, experiment and arm. A member counts on their first day, and first purchase."""
    groups = (rows["day"].astype(np.int64) << 32 | rows["experiment"]) << 4 | rows["arm"]
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    sums = np.zeros(len(firsts), VISIT)
    for name in ("day", "experiment", "arm"):
        sums[name] = rows[name][firsts]
    for name in (*COUNTS, *AMOUNTS, "visitors", "buyers"):
        sums[name] = np.bincount(groups, rows[name], len(sums))
    order = np.argsort(rows["day"], kind="stable")
    for name, among in (("visitors", True), ("buyers", rows["purchases"] > 0)):
        chosen = order[((rows["member"] != 0) & among)[order]]
        chosen = chosen[np.unique(rows["member"][chosen], return_index=True)[1]]
        chosen = chosen[rows[f"in_{name}"][chosen] == 0]
        sums[name] += np.bincount(groups[chosen], minlength=len(sums)).astype(np.uint32)
    return sums
