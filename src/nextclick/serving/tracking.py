"""Whether events still arrive as they should, and lists still come of them, hour by hour."""

import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import msgspec

from nextclick.data.event_types import EVENT_TYPES

_HOUR, _HOURS_A_DAY = 3600, 24
DAYS = 14  # that are kept
MOST_UNKNOWN = 1 / 5
_LEAST_IDS, _ENOUGH_IDS = 50, 200


class Tracking(msgspec.Struct):
    """Counts over some span of time."""

    events: list[int] = msgspec.field(default_factory=lambda: [0] * len(EVENT_TYPES))  # by type
    robot_events: int = 0
    ids: int = 0  # of events, while there was a catalogue to look them up in
    unknown_ids: int = 0
    lists: int = 0
    empty_lists: int = 0
    filled_lists: int = 0
    followed: int = 0  # views that followed a list
    hits: int = 0

    def add(self, other: "Tracking") -> None:
        self.events = list(map(sum, zip(self.events, other.events, strict=True)))
        for name in self.__struct_fields__[1:]:
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def add_list(self, sources: Sequence[str], model: str) -> None:
        self.lists += 1
        if not sources:
            self.empty_lists += 1
        elif model != "trending" and 2 * sources.count("trending") > len(sources):
            self.filled_lists += 1

    @property
    def unknown_share(self) -> float | None:
        return self.unknown_ids / self.ids if self.ids else None

    @property
    def hit_rate(self) -> float | None:
        return self.hits / self.followed if self.followed else None


def _summed(parts: Iterable[Tracking]) -> Tracking:
    total = Tracking()
    for part in parts:
        total.add(part)
    return total


class TrackedHours(msgspec.Struct):
    hours: dict[int, Tracking] = {}  # by their number since 1970
    earlier: Tracking = msgspec.field(default_factory=Tracking)  # all hours before those

    def current(self) -> Tracking:
        number = int(time.time()) // _HOUR
        if number not in self.hours:
            self.hours[number] = Tracking()
            first = (number // _HOURS_A_DAY - DAYS + 1) * _HOURS_A_DAY
            for old in [old for old in self.hours if old < first]:
                self.earlier.add(self.hours.pop(old))
        return self.hours[number]

    def add(self, other: "TrackedHours") -> None:
        self.earlier.add(other.earlier)
        for number, hour in other.hours.items():
            self.hours.setdefault(number, Tracking()).add(hour)

    def total(self) -> Tracking:
        return _summed([self.earlier, *self.hours.values()])

    def by_day(self) -> dict[str, Tracking]:
        """By date in UTC, oldest first."""
        days: dict[str, Tracking] = {}
        for number in sorted(self.hours):
            day = datetime.fromtimestamp(number * _HOUR, UTC).date().isoformat()
            days.setdefault(day, Tracking()).add(self.hours[number])
        return days

    def latest(self) -> Tracking:
        """As few of the last 24 hours as have enough ids, so that a busy shop hears at once."""
        now, total = int(time.time()) // _HOUR, Tracking()
        for number in range(now, now - _HOURS_A_DAY, -1):
            total.add(self.hours.get(number) or Tracking())
            if total.ids >= _ENOUGH_IDS:
                break
        return total

    def problem(self) -> str:
        latest = self.latest()
        if latest.ids < _LEAST_IDS or latest.unknown_ids <= MOST_UNKNOWN * latest.ids:
            return ""
        return (
            f"{latest.unknown_share:.0%} of the last {latest.ids:,} events name items that the "
            "catalogue lacks, so lists turn generic. Check that your pages and your item table "
            "use the same ids"
        )
