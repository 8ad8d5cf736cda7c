"""How a log was understood, its statistics, and what looks wrong with it."""

from dataclasses import asdict, dataclass
from typing import Any, Unpack

import numpy as np

from nextclick.data.event_types import EVENT_TYPES, PURCHASE
from nextclick.data.events import Events
from nextclick.data.ids import NONE
from nextclick.data.reading import Reading
from nextclick.data.split import last_days
from nextclick.data.timestamps import to_text
from nextclick.data.units import DAY, MAX_SESSION_CLICKS
from nextclick.errors import InputError
from nextclick.readers.logs.read import read_clicks
from nextclick.readers.logs.sessions import PLACEHOLDERS
from nextclick.readers.options import EVENT_ROLES, IGNORE, ROLES, ReadKeywords, Source
from nextclick.readers.parts import shown
from nextclick.tables import text_table


@dataclass(frozen=True)
class Statistics:
    """The paper's Table 6, and repeats."""

    clicks: int
    sessions: int
    items: int
    clicks_per_session: float
    clicks_per_item: float
    repeat_rate: float  # of clicks after a session's first, those on an item that it has had
    reload_rate: float  # those on the item just before
    single_click_sessions: int
    longest_session: int
    robots: int


def statistics(clicks: Events, max_session_clicks: int = MAX_SESSION_CLICKS) -> Statistics:
    lengths = np.bincount(clicks.sessions)
    sessions, items = (int(np.count_nonzero(n)) for n in (lengths, np.bincount(clicks.items)))
    pairs = (clicks.sessions.astype(np.int64) << 32 | clicks.items)[clicks.session_order()]
    reloads, later = np.count_nonzero(pairs[1:] == pairs[:-1]), max(len(clicks) - sessions, 1)
    pairs.sort()
    return Statistics(
        clicks=len(clicks),
        sessions=sessions,
        items=items,
        clicks_per_session=len(clicks) / max(sessions, 1),
        clicks_per_item=len(clicks) / max(items, 1),
        repeat_rate=float(np.count_nonzero(pairs[1:] == pairs[:-1]) / later),
        reload_rate=float(reloads / later),
        single_click_sessions=int(np.count_nonzero(lengths == 1)),
        longest_session=int(lengths.max(initial=0)),
        robots=int(np.count_nonzero(lengths > max_session_clicks)),
    )


@dataclass(frozen=True)
class LogCounts:
    """What a log holds beyond anonymous views."""

    views: int
    carts: int
    purchases: int
    revenue: float | None  # the sum of the purchases' values
    visitors: int
    returning_visitors: int  # with more than one session
    guest_sessions: int
    shared_sessions: int  # with more than one visitor


def _counts(events: Events, sessions: int) -> LogCounts:
    types = events.column("types")
    revenue = None if events.values is None else float(np.nansum(events.values[types == PURCHASE]))
    pairs = np.zeros(0, np.int64)
    if events.visitors is not None:
        named = events.visitors != NONE
        pairs = np.unique(events.visitors[named].astype(np.int64) << 32 | events.sessions[named])
    by_visitor, by_session = np.bincount(pairs >> 32), np.bincount(pairs & 0xFFFFFFFF)
    views, carts, purchases = np.bincount(types, minlength=len(EVENT_TYPES)).tolist()
    return LogCounts(
        views,
        carts,
        purchases,
        revenue,
        visitors=int(np.count_nonzero(by_visitor)),
        returning_visitors=int(np.count_nonzero(by_visitor > 1)),
        guest_sessions=sessions - int(np.count_nonzero(by_session)),
        shared_sessions=int(np.count_nonzero(by_session > 1)),
    )


def _count_rows(counts: LogCounts, reading: Reading) -> list[tuple[str, str]]:
    rows = []
    for count in reading.events:
        fate = f"left out {count.cause}" if count.read_as == IGNORE else f"read as {count.read_as}"
        rows.append((f"Event {shown(count.word)}", f"{count.rows:,} {fate}"))
    if reading.events or counts.carts or counts.purchases:
        rows += [("Views", f"{counts.views:,}"), ("Carts", f"{counts.carts:,}")]
        worth = "" if counts.revenue is None else f", worth {counts.revenue:,.2f}"
        rows.append(("Purchases", f"{counts.purchases:,}{worth}"))
    if counts.visitors:
        returning = f"{counts.returning_visitors:,} with more than one session"
        rows.append(("Visitors", f"{counts.visitors:,}, {returning}"))
        rows.append(("Guests' sessions", f"{counts.guest_sessions:,}"))
    return rows


@dataclass(frozen=True, repr=False)
class Inspection:
    """What `inspect` found. Printing it gives a table, and `to_dict` the same for JSON."""

    reading: Reading
    first_click: str | None
    last_click: str | None
    days: float | None
    statistics: Statistics
    counts: LogCounts
    split: str | None
    warnings: list[str]
    roles_not_found: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        reading, figures = self.reading, self.statistics
        rows = [("Layout", reading.layout or "columns known by name")]
        if reading.files > 1:
            rows.append(("Files", f"{reading.files:,}"))
        titles = {"visit": "session"}
        rows += [
            (f"{titles.get(role, role).title()} column", name)
            for role, name in reading.columns.items()
        ]
        if self.roles_not_found:
            rows.append(("No column for", ", ".join(self.roles_not_found)))
        rows += [("Times", reading.times)]
        if self.days is not None:
            rows += [("Span", f"{self.first_click} to {self.last_click} ({self.days:,.1f} days)")]
        rows += [
            ("Clicks", f"{figures.clicks:,}"),
            *_count_rows(self.counts, reading),
            ("Sessions", f"{figures.sessions:,}, {reading.sessions}"),
            ("Items", f"{figures.items:,}"),
            ("Clicks a session", f"{figures.clicks_per_session:,.2f}"),
            ("Clicks an item", f"{figures.clicks_per_item:,.2f}"),
            ("Longest session", f"{figures.longest_session:,} clicks"),
            ("Robot-length sessions", f"{figures.robots:,}"),
            (
                "Repeat rate",
                f"{figures.repeat_rate:.1%} of next clicks return to an item of the session, "
                f"{figures.reload_rate:.1%} to the current one",
            ),
            ("Default test", self.split or "none"),
        ]
        warnings = [("Check", warning) for warning in self.warnings] or [("Check", "nothing odd")]
        return text_table(rows + warnings, "<<")


def _time_warnings(clicks: Events) -> list[str]:
    times, warnings = clicks.times, []
    middle = [0.1, 0.9] if len(times) < 200 else [0.01, 0.99]
    low, high = np.quantile(times, middle, method="nearest")
    margin = max(DAY, (high - low) // 4)
    if late := np.count_nonzero(times > high + margin):
        warnings.append(
            f"{late:,} stray click(s), up to {to_text(int(times.max()))}, come long after the "
            'rest. They leave "the last day" nearly empty, and age all trends.'
        )
    if early := np.count_nonzero(times < low - margin):
        first = to_text(int(times.min()))
        warnings.append(f"{early:,} stray click(s), from {first}, come long before the rest.")
    if len(times) > 1 and times.min() == times.max():
        warnings.append("All clicks have one time, so the order of rows decides.")
    elif not np.any(times % DAY):
        warnings.append("Times are whole days, so within a day the order of rows decides.")
    elif len(times) > 20:
        rows = np.column_stack([times, clicks.sessions.astype(np.int64) << 32 | clicks.items])
        rows[:, 0] = times * len(EVENT_TYPES) + clicks.column("types")
        doubled = len(rows) - len(np.unique(rows[:, 0] * 0x9E3779B97F4A7C1 + rows[:, 1]))
        if doubled > len(rows) / 20:
            warnings.append(f"{doubled:,} rows repeat another's session, item and time.")
    return warnings


def _warnings(clicks: Events, figures: Statistics, bound: int) -> list[str]:
    warnings = _time_warnings(clicks) if clicks.timed and len(clicks) else []
    if figures.robots:
        warnings.append(f"{figures.robots:,} session(s) pass {bound:,} clicks, and are set aside.")
    if figures.single_click_sessions > 0.9 * figures.sessions:
        warnings.append("Over 90% of sessions have one click. Is the session column right?")
    for role, ids, numbers in (
        ("session", clicks.session_ids.series(), clicks.sessions),
        ("item", clicks.item_ids.series(), clicks.items),
    ):
        counts = np.bincount(numbers, minlength=len(ids))
        for at in ids.cast(str).str.to_lowercase().is_in(PLACEHOLDERS).arg_true():
            if counts[at] > 20 * counts.mean() or str(ids[at]) != "0":
                warnings.append(
                    f"The {role} id {shown(ids[at])}, on {counts[at]:,} click(s), "
                    "may stand for a missing value."
                )
    return warnings


def _roles_not_found(reading: Reading, counts: LogCounts) -> list[str]:
    """Each is also the option that names its column. Only purchases need an order's roles."""
    found = set(reading.columns)
    if found & {"visit", "order"}:
        found.add("session")
    if "order id" in found:
        found.add("order")
    wanted = ROLES if counts.purchases else EVENT_ROLES
    return [role for role in wanted if found and role not in found]


def inspect(
    clicks: Source, *, max_session_clicks: int = MAX_SESSION_CLICKS, **reading: Unpack[ReadKeywords]
) -> Inspection:
    """Describe a log: how it was understood, its statistics, and what looks wrong.

    Args:
        clicks: A path, a frame, or the result of `read_clicks`.
        max_session_clicks: A longer session counts as a robot.
        **reading: How to read the log, as for `read_clicks`.
    """
    table = read_clicks(clicks, **reading)
    figures = statistics(table, max_session_clicks)
    warnings = _warnings(table, figures, max_session_clicks)
    counts = _counts(table, figures.sessions)
    try:
        split = last_days(table).description
    except InputError as error:
        split = None
        warnings.append(f"It cannot be evaluated: {error}.")
    understood = table.reading or Reading()
    if understood.bad_rows:
        warnings.append(f"{understood.bad_rows:,} bad row(s) were left out.")
    first = last = days = None
    if table.timed and len(table):
        start, end = int(table.times.min()), int(table.times.max())
        first, last, days = to_text(start), to_text(end), (end - start) / DAY
    return Inspection(
        understood,
        first,
        last,
        days,
        figures,
        counts,
        split,
        understood.remarks + warnings,
        _roles_not_found(understood, counts),
    )
