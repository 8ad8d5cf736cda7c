"""What the service counts, as plain numbers that add up across worker processes."""

import math
import time
from bisect import bisect_left
from collections.abc import Iterable
from typing import Any

import msgspec

from nextclick.serving.tracking import TrackedHours

BOUNDS = [1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0]
PERIOD, PERIODS = 5, 120  # the console's figures cover ten minutes
_STEPS = 8  # of the console's latencies to a doubling, so that each is within 5% of the truth
_CAUSES_KEPT = 20  # in a period
_CAUSE_LENGTH = 200


class PeriodCounts(msgspec.Struct):
    """Counts over some span of time. A list that had no placement counts under ""."""

    requests: int = 0  # for lists and events, and any other that failed
    failures: int = 0  # among them
    clicks: int = 0
    slowest: float = 0
    latencies: dict[int, int] = {}  # by step
    errors: dict[tuple[str, int, str], int] = {}  # by route, status and cause
    followed: dict[str, int] = {}  # views that followed a list, by placement
    hits: dict[str, int] = {}

    def add(self, other: "PeriodCounts") -> None:
        self.requests, self.clicks = self.requests + other.requests, self.clicks + other.clicks
        self.failures += other.failures
        self.slowest = max(self.slowest, other.slowest)
        for name in ("latencies", "errors", "followed", "hits"):
            _add_counts(getattr(self, name), getattr(other, name))

    def add_view(self, hits: dict[str, bool]) -> None:
        """For each placement whose list it followed, whether it was of a listed item."""
        for placement, is_hit in hits.items():
            self.followed[placement] = self.followed.get(placement, 0) + 1
            self.hits[placement] = self.hits.get(placement, 0) + is_hit

    def milliseconds(self, share: float) -> float | None:
        """A quantile of the latencies."""
        wanted = share * sum(self.latencies.values())
        for step in sorted(self.latencies):
            if (wanted := wanted - self.latencies[step]) <= 0:
                return 1000 * min(2 ** ((step + 0.5) / _STEPS), self.slowest)
        return None

    @property
    def hit_rate(self) -> float | None:
        return sum(self.hits.values()) / sum(self.followed.values()) if self.followed else None


def _add_counts(counts: dict[Any, Any], others: dict[Any, Any]) -> None:
    for key, count in others.items():
        counts[key] = counts.get(key, 0) + count


def summed(periods: Iterable[PeriodCounts]) -> PeriodCounts:
    total = PeriodCounts()
    for period in periods:
        total.add(period)
    return total


class RouteCounts(msgspec.Struct):
    """Since the start."""

    statuses: dict[int, int] = {}
    buckets: list[int] = msgspec.field(default_factory=lambda: [0] * (len(BOUNDS) + 1))
    seconds: float = 0

    def add(self, other: "RouteCounts") -> None:
        _add_counts(self.statuses, other.statuses)
        self.buckets = list(map(sum, zip(self.buckets, other.buckets, strict=True)))
        self.seconds += other.seconds


class Metrics(msgspec.Struct):
    """No key holds an id."""

    started: float = msgspec.field(default_factory=time.time)
    open_sessions: int = 0
    cpu_seconds: float = 0
    crawler_requests: int = 0
    tracking: TrackedHours = msgspec.field(default_factory=TrackedHours)
    routes: dict[str, RouteCounts] = {}
    periods: dict[int, PeriodCounts] = {}  # by their number since 1970
    earlier: PeriodCounts = msgspec.field(default_factory=PeriodCounts)  # all periods before those

    def period(self) -> PeriodCounts:
        if (period := self.periods.get(number := int(time.time()) // PERIOD)) is None:
            period = self.periods[number] = PeriodCounts()
            for old in [old for old in self.periods if old <= number - PERIODS]:
                self.earlier.add(msgspec.structs.replace(self.periods.pop(old), errors={}))
        return period

    def recent(self) -> list[PeriodCounts]:
        now = int(time.time()) // PERIOD
        return [
            self.periods.get(number) or PeriodCounts()
            for number in range(now - PERIODS + 1, now + 1)
        ]

    def observe(self, route: str, status: int, seconds: float, is_traffic: bool) -> None:
        counts = self.routes.get(route) or self.routes.setdefault(route, RouteCounts())
        counts.statuses[status] = counts.statuses.get(status, 0) + 1
        counts.buckets[bisect_left(BOUNDS, seconds)] += 1
        counts.seconds += seconds
        if is_traffic:
            period = self.period()
            period.requests += 1
            period.failures += status >= 400
            if status == 200:  # a refusal is quick, and would flatter the latencies
                step = math.floor(_STEPS * math.log2(seconds + 1e-9))
                period.latencies[step] = period.latencies.get(step, 0) + 1
                if seconds > period.slowest:
                    period.slowest = seconds

    def refused(self, route: str, status: int, cause: str) -> None:
        errors, key = self.period().errors, (route, status, cause[:_CAUSE_LENGTH])
        if key not in errors and len(errors) >= _CAUSES_KEPT:
            key = route, status, "other causes"
        errors[key] = errors.get(key, 0) + 1


def merged(workers: Iterable[Metrics]) -> Metrics:
    total = Metrics()
    for part in workers:
        total.started = min(total.started, part.started)
        total.open_sessions += part.open_sessions
        total.cpu_seconds += part.cpu_seconds
        total.crawler_requests += part.crawler_requests
        total.tracking.add(part.tracking)
        total.earlier.add(part.earlier)
        for number, period in part.periods.items():
            total.periods.setdefault(number, PeriodCounts()).add(period)
        for route, counts in part.routes.items():
            total.routes.setdefault(route, RouteCounts()).add(counts)
    return total
