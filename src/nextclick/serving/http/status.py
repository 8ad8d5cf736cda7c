"""How the service is doing: for probes, for Prometheus and for the console."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from nextclick.catalogue.roles import ROLES
from nextclick.data.event_types import EVENT_TYPES
from nextclick.models.spec import MODELS
from nextclick.retrieval.options import CHOICES
from nextclick.serving.http.call import Call, Endpoint
from nextclick.serving.http.guard import Access
from nextclick.serving.http.robots import Robot, robots_in
from nextclick.serving.metrics import BOUNDS, PERIOD, PERIODS, Metrics, summed
from nextclick.serving.peers import SharedMetrics
from nextclick.serving.service import Service
from nextclick.serving.settings import origin_of
from nextclick.serving.tracking import TrackedHours
from nextclick.storage.records import UnavailableError

Figures = dict[str, tuple[str, float]]  # by name: a meaning and a value

_PROCESS = ProcessCollector(registry=None)
_ROBOTS_SHOWN = 20
_TRACKED = {
    "robot_events": "Events of visitors who were already set aside as robots",
    "unknown_ids": "Events whose item the catalogue lacks",
    "lists": "Lists made",
    "empty_lists": "Lists without an item",
    "filled_lists": "Lists that were mostly filled with trending items",
}


def _tracking_metrics(tracking: TrackedHours) -> Iterator[Metric]:
    total = tracking.total()
    events = CounterMetricFamily("nextclick_events", "Events of people", labels=["type"])
    for kind, count in zip(EVENT_TYPES, total.events, strict=True):
        events.add_metric([kind], count)
    rates = GaugeMetricFamily("nextclick_daily_hit_rate", "The hit rate by day", labels=["day"])
    for day, counts in tracking.by_day().items():
        if counts.hit_rate is not None:
            rates.add_metric([day], counts.hit_rate)
    yield from (events, rates)
    for name, meaning in _TRACKED.items():
        yield CounterMetricFamily(f"nextclick_{name}", meaning, getattr(total, name))


def _resident_bytes() -> float | None:
    """The memory that this process holds, which only Linux tells."""
    for metric in _PROCESS.collect():
        if metric.name == "process_resident_memory_bytes":
            return metric.samples[0].value
    return None


def _days(tracking: TrackedHours) -> list[dict[str, Any]]:
    return [
        {
            "day": day,
            "events": dict(zip(EVENT_TYPES, counts.events, strict=True)),
            **{name: getattr(counts, name) for name in _TRACKED},
            "unknown_share": counts.unknown_share,
            "hit_rate": counts.hit_rate,
        }
        for day, counts in tracking.by_day().items()
    ]


class _Exposition:
    """Plain counts become metrics only when they are scraped."""

    def __init__(self, metrics: Metrics, figures: Figures) -> None:
        self._metrics, self._figures = metrics, figures

    def collect(self) -> Iterator[Metric]:
        requests = CounterMetricFamily("nextclick_requests", "Requests", labels=["route", "status"])
        seconds = HistogramMetricFamily(
            "nextclick_request_seconds", "Time to answer", labels=["route"]
        )
        for route, counts in self._metrics.routes.items():
            for status, count in counts.statuses.items():
                requests.add_metric([route, str(status)], count)
            buckets = zip([*map(str, BOUNDS), "+Inf"], accumulate(counts.buckets), strict=True)
            seconds.add_metric([route], list(buckets), counts.seconds)
        yield from (requests, seconds)
        total = summed([self._metrics.earlier, *self._metrics.periods.values()])
        yield CounterMetricFamily("nextclick_clicks", "Clicks recorded", total.clicks)
        for name, meaning, by_placement in (
            ("judged_clicks", "Views that followed a served list", total.followed),
            ("hits", "Views that were in a list served before them", total.hits),
        ):
            yield CounterMetricFamily(f"nextclick_{name}", meaning, sum(by_placement.values()))
            each = CounterMetricFamily(f"nextclick_placement_{name}", meaning, labels=["placement"])
            for placement in filter(None, by_placement):
                each.add_metric([placement], by_placement[placement])
            yield each
        yield from _tracking_metrics(self._metrics.tracking)
        for name, (meaning, value) in self._figures.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            yield kind(f"nextclick_{name}", meaning, value)
        yield CounterMetricFamily("process_cpu_seconds", "CPU time", self._metrics.cpu_seconds)
        yield from (each for each in _PROCESS.collect() if each.type == "gauge")


def _traffic(metrics: Metrics) -> dict[str, Any]:
    periods = metrics.recent()
    total = summed(periods)
    errors = sorted(total.errors.items(), key=lambda error: -error[1])
    return {
        "window_seconds": round(min(time.time() - metrics.started, PERIOD * PERIODS)),
        "requests": total.requests,
        "failed_requests": total.failures,
        "clicks": total.clicks,
        "errors": [
            {"route": route, "status": status, "cause": cause, "count": count}
            for (route, status, cause), count in errors[:50]
        ],
        "latency_ms": {
            "median": total.milliseconds(0.5),
            "p99": total.milliseconds(0.99),
            "max": 1000 * total.slowest or None,
        },
        "hit_rates": [
            {"placement": placement or None, "judged": views, "hits": total.hits[placement]}
            for placement, views in sorted(total.followed.items())
        ],
        "period_seconds": PERIOD,
        "series": {
            "requests": [period.requests for period in periods],
            "errors": [period.failures for period in periods],
            "clicks": [period.clicks for period in periods],
            "median_ms": [period.milliseconds(0.5) for period in periods],
            "p99_ms": [period.milliseconds(0.99) for period in periods],
            "hit_rate": [period.hit_rate for period in periods],
        },
    }


class StatusRoutes:
    def __init__(self, service: Service, metrics: SharedMetrics) -> None:
        self._service, self._metrics = service, metrics

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint("GET", "/v1/overview", Access.ADMIN, self.get_overview),
            Endpoint(
                "GET", "/metrics", Access.API, self.get_metrics, media=CONTENT_TYPE_PLAIN_0_0_4
            ),
            Endpoint("GET", "/healthz", Access.PROBE, self.check_health),
            Endpoint("GET", "/readyz", Access.PROBE, self.check_ready),
        ]

    async def _all_metrics(self) -> Metrics:
        await self._service.refresh()
        return self._metrics.total()

    def _why_not_ready(self) -> str | None:
        try:
            self._service.check_ready()
        except UnavailableError as error:
            return str(error)
        return None

    def _problems(self, metrics: Metrics) -> list[str]:
        return list(filter(None, [*self._service.problems(), metrics.tracking.problem()]))

    def _robots(self) -> list[Robot]:
        with suppress(UnavailableError):
            return robots_in(self._service.writer.statements)[:_ROBOTS_SHOWN]
        return []

    def _gauges(self, metrics: Metrics) -> Figures:
        hit_rate = summed(metrics.recent()).hit_rate
        unknown_share = metrics.tracking.latest().unknown_share
        gauges: Figures = {
            "unknown_id_share": (
                "The share of the latest events whose item the catalogue lacks",
                float("nan") if unknown_share is None else unknown_share,
            ),
            "crawler_requests_total": ("Requests of known crawlers", metrics.crawler_requests),
            "open_sessions": (
                "Sessions with a click in the last 30 minutes",
                metrics.open_sessions,
            ),
            "live_hit_rate": (
                "How often the next view was in the last list, over ten minutes",
                float("nan") if hit_rate is None else hit_rate,
            ),
            "ready": ("Whether the model is warm and can answer", int(not self._why_not_ready())),
        }
        with suppress(UnavailableError):
            stats = self._service.writer.index.stats
            for name in ("clicks", "sessions", "items", "robots"):
                gauges[f"model_{name}"] = f"The {name} that the model holds", getattr(stats, name)
        return gauges

    def _health(self, metrics: Metrics) -> Figures:
        with suppress(UnavailableError):
            problems = "How many things need an operator", len(self._problems(metrics))
            return self._service.figures() | {"problems": problems}
        return {}

    def _model(self) -> dict[str, Any]:
        try:
            searcher = self._service.writer.searcher
        except UnavailableError:
            return {"model": None, "catalogue_items": 0, "attributes": {}, "goals": []}
        return {
            "model": str(searcher.model),
            "catalogue_items": searcher.catalogue.size,
            "attributes": searcher.catalogue.kinds(),
            "roles": {role: searcher.catalogue.role(role) for role in ROLES},
            "goals": CHOICES["goal"][: None if searcher.index.total("conversions") else 1],
        }

    async def get_overview(self, call: Call) -> dict[str, Any]:
        """The console's figures."""
        metrics, settings = await self._all_metrics(), self._service.settings
        health, not_ready = self._health(metrics), self._why_not_ready()
        problems = [not_ready] if not_ready else self._problems(metrics)
        return {
            **{name: value for name, (_, value) in (self._gauges(metrics) | health).items()},
            "ready": not not_ready,
            "problem": "; ".join(problems) or None,
            "problem_list": problems,
            "resident_bytes": _resident_bytes(),
            "robots": self._robots(),
            "days": _days(metrics.tracking),
            "health": {name: value for name, (_, value) in health.items()},
            "meanings": {name: meaning for name, (meaning, _) in health.items()},
            **self._model(),
            "models": [name for name, model in MODELS.items() if not model.needs_training],
            "keys": settings.admin_key is not None,
            "allow_origin": list(map(origin_of, settings.allow_origin)),
            "label": settings.label,
            "store": "redis" if settings.store else "sqlite",
            **_traffic(metrics),
        }

    async def get_metrics(self, call: Call) -> bytes:
        """Metrics for Prometheus."""
        metrics = await self._all_metrics()
        exposition = _Exposition(metrics, self._gauges(metrics) | self._health(metrics))
        return generate_latest(exposition)

    async def check_health(self, call: Call) -> dict[str, str]:
        """Whether the process is alive."""
        return {"status": "ok"}

    async def check_ready(self, call: Call) -> dict[str, str]:
        """Whether the model is warm and can answer."""
        self._service.check_ready()
        return {"status": "ready"}
