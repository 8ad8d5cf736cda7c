"""Intervals that hold however often someone looks, and the verdict that follows from them.

An interval is a confidence sequence from a normal mixture (Robbins, 1970): it holds the true
value at every look at once, with the stated chance. docs/experiments.md gives the formula.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import msgspec
import numpy as np

from nextclick.jit import Array

Status: TypeAlias = Literal["no_experiment", "too_early", "winner", "no_difference"]

ALPHA = 0.05  # the chance of ever naming a winner among equal arms
SPLIT_ALPHA = 0.001  # the chance of ever warning about a split that is right
MIXTURE = 0.2  # the mixture's standard deviation, as a share of the metric
SOUGHT_LIFT = 0.1  # what "about N more visitors" plans for
NEGLIGIBLE_LIFT = 0.05
LEAST_SUCCESSES = 10  # expected in each arm, before a normal approximation is trusted
USUAL_RATE = 0.02  # of successes among visitors, for planning before any is seen


class Sample(NamedTuple):
    """One metric over the visitors of one arm."""

    visitors: int
    successes: int  # the visitors for whom it is above zero
    mean: float
    variance: float  # of one visitor's part in the mean

    @classmethod
    def of(cls, amounts: Array, weights: Array | None = None) -> "Sample":
        """The mean amount, or with weights the ratio of the two sums (by the delta method)."""
        weights = np.ones(len(amounts)) if weights is None else weights
        if not weights.any():
            return cls(len(amounts), 0, 0.0, 0.0)
        mean = amounts.sum() / weights.sum()
        variance = np.mean((amounts - mean * weights) ** 2) / weights.mean() ** 2
        return cls(len(amounts), int(np.count_nonzero(amounts)), float(mean), float(variance))


class Estimate(msgspec.Struct):
    value: float | None = None
    low: float | None = None
    high: float | None = None


def margin(variance: float, scale: float, alpha: float) -> float:
    """Half the width of the interval for an estimate with this variance, of about this size."""
    information = 1 + (MIXTURE * scale) ** 2 / variance if variance else 1
    if information == 1:
        return math.inf
    return math.sqrt(variance * information / (information - 1) * math.log(information / alpha**2))


def estimate(sample: Sample) -> Estimate:
    if sample.successes < LEAST_SUCCESSES or not sample.variance:
        return Estimate(sample.mean if sample.visitors else None)
    half = margin(sample.variance / sample.visitors, sample.mean, ALPHA)
    return Estimate(sample.mean, max(sample.mean - half, 0), sample.mean + half)


class Comparison:
    """An arm against the baseline, as one of `among` such comparisons (Bonferroni)."""

    def __init__(self, baseline: Sample, arm: Sample, among: int) -> None:
        self.baseline, self.arm, self._alpha = baseline, arm, ALPHA / among
        self.difference = arm.mean - baseline.mean
        pair, visitors = (baseline, arm), max(baseline.visitors + arm.visitors, 1)
        self._mean = sum(each.visitors * each.mean for each in pair) / visitors
        # An arm that has had few large values by luck looks steadier than it is.
        pooled = sum(each.visitors * each.variance for each in pair) / visitors
        pooled += baseline.visitors * arm.visitors * (self.difference / visitors) ** 2
        self._variances = [max(each.variance, pooled) / max(each.visitors, 1) for each in pair]
        rate = (baseline.successes + arm.successes) / visitors
        self._successes = rate * min(baseline.visitors, arm.visitors)

    def margin(self, growth: float = 1) -> float:
        """Half the width of the difference's interval, with this many times the visitors."""
        if self._successes * growth < LEAST_SUCCESSES:
            return math.inf
        return margin(sum(self._variances) / growth, self._mean, self._alpha)

    @property
    def sign(self) -> int:
        """1 if the arm is surely better, -1 if it is surely worse, and otherwise 0."""
        return (self.difference > self.margin()) - (self.difference < -self.margin())

    @property
    def is_open(self) -> bool:
        """Whether the arm may yet prove better or worse by more than a negligible lift."""
        reach = abs(self.difference) + self.margin()
        return not self.sign and reach > NEGLIGIBLE_LIFT * self._mean

    def lift(self) -> Estimate:
        """The relative difference, with Fieller's interval. It holds 0 exactly if `sign` is 0."""
        old, new = self.baseline.mean, self.arm.mean
        if not (old and self.arm.visitors):
            return Estimate()
        squared = self.margin() ** 2 / (sum(self._variances) or 1)
        old_spread, new_spread = (squared * variance for variance in self._variances)
        if not (first := old**2 - old_spread) > 0:
            return Estimate(new / old - 1)
        root = math.sqrt((old * new) ** 2 - first * (new**2 - new_spread))
        low, high = ((old * new + side * root) / first - 1 for side in (-1, 1))
        return Estimate(new / old - 1, max(low, -1), high)

    def growth_needed(self) -> float | None:
        """How many times the visitors would settle it. None while there is too little to tell."""
        if self._successes < 1 or not sum(self._variances):
            return None
        seen, target = abs(self.difference), SOUGHT_LIFT * self._mean
        if self.margin() <= target:  # it is smaller than that, so plan to show it or to dismiss it
            target = max(seen, NEGLIGIBLE_LIFT * self._mean - seen)
        elif self._successes >= 10 * LEAST_SUCCESSES:  # an earlier difference is mostly noise
            target = max(seen, target)
        growth = 1.05
        while self.margin(growth) > target:
            growth *= 1.05
        return growth


def split_is_off(visitors: Sequence[int], shares: Sequence[float]) -> bool:
    total = sum(visitors)
    return any(
        abs(count / total - share)
        > margin(share * (1 - share) / total, min(share, 1 - share), SPLIT_ALPHA / len(shares))
        for count, share in zip(visitors, shares, strict=True)
        if total * min(share, 1 - share) >= LEAST_SUCCESSES
    )


def compare(samples: Sequence[Sample]) -> list[Comparison]:
    return [Comparison(samples[0], sample, len(samples) - 1) for sample in samples[1:]]


class Decision(NamedTuple):
    status: Status
    winner: int | None = None  # the number of the arm
    more_visitors: int | None = None


def decide(samples: Sequence[Sample], shares: Sequence[float]) -> Decision:
    """The winner is the best arm that beats the baseline, or the baseline if it beats all."""
    if not (comparisons := compare(samples)):
        return Decision("no_experiment")
    if better := [arm for arm, each in enumerate(comparisons, 1) if each.sign > 0]:
        return Decision("winner", max(better, key=lambda arm: samples[arm].mean))
    if all(each.sign < 0 for each in comparisons):
        return Decision("winner", 0)
    growths = [each.growth_needed() for each in comparisons if each.is_open]
    if not growths:
        return Decision("no_difference")
    visitors = sum(sample.visitors for sample in samples)
    if None in growths:  # plan from a usual rate instead
        planned = 10 * LEAST_SUCCESSES / USUAL_RATE / min(shares)
        usual = [
            Sample(size := round(planned * share), round(size * USUAL_RATE), USUAL_RATE, USUAL_RATE)
            for share in shares
        ]
        total = planned * max(each.growth_needed() or 1 for each in compare(usual))
        more = max(total - visitors, total / 10)
    else:
        more = visitors * (max(filter(None, growths)) - 1)
    return Decision("too_early", None, int(float(f"{math.ceil(more):.2g}")))
