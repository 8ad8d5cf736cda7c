"""What an owner should do about an experiment, and what that is worth in money and time."""

import math
from typing import Literal, TypeAlias

from nextclick.placements.definition import Metric
from nextclick.placements.experiment import Experiment
from nextclick.placements.statistics import NEGLIGIBLE_LIFT, Decision, Estimate, Sample, compare

Advice: TypeAlias = Literal["switch", "wait", "stop"]

_DAYS_A_MONTH = 30
_LEAST_DAYS = 7  # fewer miss some weekdays, so they say too little of a month
_WORDS: dict[Metric, str] = {
    "conversion": "conversion",
    "revenue": "revenue per visitor",
    "click_through": "click-through",
}


def _monthly_gain(difference: float, margin: float, visitors: float) -> Estimate | None:
    """A sum without a range would be read as a promise."""
    if margin == math.inf or not visitors:
        return None
    low, high = difference - margin, difference + margin
    return Estimate(difference * visitors, low * visitors, high * visitors)


class Verdict:
    """The statistics' decision, at a number of new visitors a day, after so many days.

    Attributes:
        challenger: The number of the winner or else the best arm, besides the baseline; or 0.
        gain_per_month: What the challenger would earn over the baseline, if everyone got it.
        revenue_sign: 1 if that is surely a gain, -1 if it is surely a loss, and otherwise 0.
    """

    def __init__(
        self,
        experiment: Experiment,
        decision: Decision,
        samples: dict[Metric, list[Sample]],
        daily_visitors: float,
        days: float,
    ) -> None:
        self._experiment, self._decision, self._daily = experiment, decision, daily_visitors
        self._names = [f'"{arm.name}"' for arm in experiment.arms]
        self._metric, primary = _WORDS[experiment.metric], samples[experiment.metric]
        self._comparisons = compare(primary)
        best = max(range(1, len(primary)), key=lambda arm: primary[arm].mean, default=0)
        self.challenger = decision.winner or best
        self.gain_per_month: Estimate | None = None
        self.revenue_sign = 0
        if self.challenger:
            revenue = compare(samples["revenue"])[self.challenger - 1]
            self.revenue_sign = revenue.sign
            if days >= _LEAST_DAYS:
                monthly = daily_visitors * _DAYS_A_MONTH
                self.gain_per_month = _monthly_gain(revenue.difference, revenue.margin(), monthly)

    @property
    def advice(self) -> Advice | None:
        if not self._experiment.is_comparing:
            return None
        if self._decision.status == "too_early":
            return "wait"
        return "switch" if self._decision.winner else "stop"

    @property
    def more_days(self) -> int | None:
        if self.advice != "wait" or not self._daily:
            return None
        return math.ceil((self._decision.more_visitors or 0) / self._daily)

    def words(self, currency: str | None) -> str:
        if not self.challenger:
            return "There is nothing to compare, as this placement has no arms."
        parts = self._action(), self._finding(), *self._losers(), self._money(currency)
        return " ".join(filter(None, [*parts, self._doubt()]))

    def _action(self) -> str:
        if self.advice == "switch":
            return f"Switch to {self._names[self.challenger]}."
        if self.advice == "stop":
            return f"Stop, and keep {self._names[0]}."
        if self.advice == "wait":
            days = self.more_days
            return f"Wait about {days:,} more day{'s' * (days > 1)}." if days else "Wait."
        kept = self._experiment.kept
        return f'It has ended, and "{kept}" was kept.' if kept else "Other settings replaced it."

    def _finding(self) -> str:
        decision, metric, baseline = self._decision, self._metric, self._names[0]
        if decision.winner == 0:
            return f"The baseline {baseline} wins: its {metric} is higher than every other arm's."
        if decision.winner:
            lift = self._comparisons[decision.winner - 1].lift()
            size = "higher" if lift.value is None else f"{lift.value:.1%} higher"
            likely = "" if lift.low is None else f" (between {lift.low:.1%} and {lift.high:.1%})"
            whose = "Its" if self.advice else f"{self._names[decision.winner]} won: its"
            return f"{whose} {metric} is {size} than {baseline}'s{likely}."
        if decision.status == "no_difference":
            return (
                f"No arm's {metric} is higher than {baseline}'s by {NEGLIGIBLE_LIFT:.0%} or more."
            )
        if self._experiment.ended:
            return f"It ended too early to tell the arms apart on {metric}."
        return f"It is too early: about {decision.more_visitors:,} more visitors are needed."

    def _losers(self) -> list[str]:
        if self._decision.status == "winner":
            return []
        compared = zip(self._names[1:], self._comparisons, strict=True)
        return [f"{name} is worse than {self._names[0]}." for name, c in compared if c.sign < 0]

    def _money(self, currency: str | None) -> str:
        gain = self.gain_per_month
        if gain is None:
            return ""
        traffic = "its last traffic" if self._experiment.ended else "present traffic"
        amount = f"{gain.value:+,.0f} {currency or 'in revenue'}"
        return (
            f"At {traffic}, {self._names[self.challenger]} is worth {amount} a month "
            f"(between {gain.low:+,.0f} and {gain.high:+,.0f})."
        )

    def _doubt(self) -> str:
        if not self._decision.winner or self.revenue_sign > 0:
            return ""
        if self.revenue_sign < 0:
            return f"The gain in {self._metric} is proven, but so is a loss of revenue."
        return f"The gain in {self._metric} is proven, and one in revenue is not."
