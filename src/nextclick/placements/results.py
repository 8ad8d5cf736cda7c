"""A placement's results: totals, figures by day, comparisons of arms, and the verdict in words."""

from datetime import date, datetime, timedelta
from typing import Any

import msgspec
import numpy as np

from nextclick.data.timestamps import EPOCH
from nextclick.data.units import DAY
from nextclick.jit import Array
from nextclick.placements.definition import Metric, keeping
from nextclick.placements.experiment import Experiment
from nextclick.placements.outliers import IMPLAUSIBLE, LARGE, cap_revenue, limit_of
from nextclick.placements.statistics import (
    Estimate,
    Sample,
    Status,
    compare,
    decide,
    estimate,
    split_is_off,
)
from nextclick.placements.verdict import Advice, Verdict
from nextclick.placements.visits import AMOUNTS, COUNTS, by_day

_RECENT_DAYS = 14  # over which the present traffic is measured


class Counts(msgspec.Struct, kw_only=True):
    """All that an arm's visitors did. The credited part followed a click in this placement."""

    visitors: int
    buyers: int
    requests: int
    lists: int
    seen: int
    clicks: int
    carts: int
    orders: int
    purchases: int  # the lines of those orders
    revenue: float
    credited_carts: int
    credited_purchases: int
    credited_revenue: float


class Rates(msgspec.Struct):
    conversion: Estimate
    revenue_per_visitor: Estimate
    click_through: Estimate


class ArmResult(Counts, kw_only=True):
    share: float
    definition: dict[str, Any]  # saving it ends the experiment, and keeps this arm
    conversion: Estimate
    revenue_per_visitor: Estimate
    click_through: Estimate
    lift: Rates | None  # against the baseline, where 0.1 is a tenth more


class Day(Counts, kw_only=True):
    day: date
    experiment: int
    arm: str


class Period(msgspec.Struct):
    experiment: int
    started: datetime
    ended: datetime | None
    arms: list[str]


class Results(msgspec.Struct):
    placement: str
    experiment: int
    started: datetime
    ended: datetime | None
    metric: Metric
    verdict: str
    status: Status
    winner: str | None
    more_visitors: int | None
    advice: Advice | None  # only while arms are being compared
    more_days: int | None
    challenger: str | None  # the best arm besides the baseline
    gain_per_month: Estimate | None  # the challenger's revenue over the baseline's
    revenue_is_proven: bool  # whether that is surely above zero
    currency: str | None
    kept: str | None
    warnings: list[str]
    arms: dict[str, ArmResult]
    experiments: list[Period]
    days: list[Day]
    note: str | None = None  # as on a list


def as_datetime(time: int) -> datetime:
    return EPOCH + timedelta(microseconds=time)


def _counts(sums: Array) -> dict[str, Any]:
    counts = {name: int(sums[name].sum()) for name in (*COUNTS, "visitors", "buyers")}
    amounts = {name: round(float(sums[name].sum()), 6) for name in AMOUNTS}
    return counts | amounts


def days_of(sums: Array, experiments: list[Experiment]) -> list[Day]:
    """Name the rows that `by_day` gave, if they are of these experiments."""
    by_id, days = {experiment.id: experiment for experiment in experiments}, []
    for row in sums:
        if experiment := by_id.get(int(row["experiment"])):
            arm, day = experiment.arms[row["arm"]], EPOCH.date() + timedelta(int(row["day"]))
            counts = _counts(row)
            if any(counts.values()):
                days.append(Day(day=day, experiment=experiment.number, arm=arm.name, **counts))
    return sorted(days, key=lambda day: (day.day, day.experiment))


def samples_of(arms: Array, count: int, totals: dict[str, Array]) -> dict[Metric, list[Sample]]:
    """Each metric for each of `count` arms, from each visitor's arm and totals."""
    revenue = np.minimum(totals["revenue"], limit_of(totals["revenue"], LARGE))
    # One visitor who clicks all day is as misleading as one huge order.
    clicks = np.minimum(totals["clicks"], limit_of(totals["clicks"], IMPLAUSIBLE))
    chosen = [arms == arm for arm in range(count)]
    return {
        "conversion": [Sample.of(totals["purchases"][own] > 0) for own in chosen],
        "revenue": [Sample.of(revenue[own]) for own in chosen],
        "click_through": [Sample.of(clicks[own], totals["requests"][own]) for own in chosen],
    }


def _samples(rows: Array, own: Array, count: int) -> dict[Metric, list[Sample]]:
    _, firsts, members = np.unique(rows["member"][own], return_index=True, return_inverse=True)
    names = "requests", "clicks", "purchases", "revenue"
    totals = {name: np.bincount(members, rows[name][own], len(firsts)) for name in names}
    return samples_of(rows["arm"][own][firsts], count, totals)


def _daily_visitors(experiment: Experiment, sums: Array, now: int) -> float:
    """How many have joined a day, lately. Its first hours count as a whole day."""
    end = experiment.ended or now
    start = max(experiment.started, (end // DAY - _RECENT_DAYS) * DAY)
    visitors = int(sums["visitors"][sums["day"] >= start // DAY].sum())
    return visitors / max((end - start) / DAY, 1)


def _warnings(experiment: Experiment, visitors: list[int], held: int, capped: int) -> list[str]:
    warnings, arms = [], experiment.arms
    if split_is_off(visitors, [arm.share for arm in arms]):
        split = ", ".join(
            f'"{arm.name}" has {count / sum(visitors):.1%} instead of {arm.share:.1%}'
            for arm, count in zip(arms, visitors, strict=True)
        )
        warnings.append(
            f"The split of visitors is not what was set ({split}), so do not trust the comparison."
        )
    if capped:
        warnings.append(
            f"The revenue of {capped:,} visit{'s' * (capped > 1)} was implausible, "
            f"and counts as {IMPLAUSIBLE} times the usual amount."
        )
    if held < sum(visitors):
        warnings.append(f"Rates and intervals rest on the latest {held:,} visitors.")
    return warnings


def _period(experiment: Experiment) -> Period:
    ended = None if experiment.ended is None else as_datetime(experiment.ended)
    names = [arm.name for arm in experiment.arms]
    return Period(experiment.number, as_datetime(experiment.started), ended, names)


def results_of(
    experiment: Experiment,
    experiments: list[Experiment],
    visits: Array,
    now: int,
    currency: str | None = None,
) -> Results:
    """The results of one of a placement's experiments. It reads every visit, so it is slow."""
    rows = visits[np.isin(visits["experiment"], [each.id for each in experiments])]
    capped = cap_revenue(rows)
    own, sums, arms = rows["experiment"] == experiment.id, by_day(rows), experiment.arms
    own_sums = sums[sums["experiment"] == experiment.id]
    samples = _samples(rows, own & (rows["member"] != 0), len(arms))
    lifts = [[each.lift() for each in compare(metric)] for metric in samples.values()]
    totals = {
        arm.name: ArmResult(
            **_counts(own_sums[own_sums["arm"] == at]),
            share=arm.share,
            definition=keeping(experiment.definition, arm.name),
            conversion=estimate(samples["conversion"][at]),
            revenue_per_visitor=estimate(samples["revenue"][at]),
            click_through=estimate(samples["click_through"][at]),
            lift=Rates(*(metric[at - 1] for metric in lifts)) if at else None,
        )
        for at, arm in enumerate(arms)
    }
    primary, period = samples[experiment.metric], _period(experiment)
    decision = decide(primary, [arm.share for arm in arms])
    days = ((experiment.ended or now) - experiment.started) / DAY
    daily_visitors = _daily_visitors(experiment, own_sums, now)
    verdict = Verdict(experiment, decision, samples, daily_visitors, days)
    visitors, held = [arm.visitors for arm in totals.values()], sum(s.visitors for s in primary)
    warnings = _warnings(experiment, visitors, held, int(np.count_nonzero(capped & own)))
    return Results(
        placement=experiment.placement,
        experiment=experiment.number,
        started=period.started,
        ended=period.ended,
        metric=experiment.metric,
        verdict=" ".join([verdict.words(currency), *warnings]),
        status=decision.status,
        winner=None if decision.winner is None else arms[decision.winner].name,
        more_visitors=None if experiment.ended else decision.more_visitors,
        advice=verdict.advice,
        more_days=verdict.more_days,
        challenger=arms[verdict.challenger].name if verdict.challenger else None,
        gain_per_month=verdict.gain_per_month,
        revenue_is_proven=verdict.revenue_sign > 0,
        currency=currency,
        kept=experiment.kept if verdict.challenger else None,
        warnings=warnings,
        arms=totals,
        experiments=list(map(_period, experiments)),
        days=days_of(sums, experiments),
    )
