import runpy
from pathlib import Path

import numpy as np
import pytest

from nextclick.placements.statistics import (
    Sample,
    compare,
    decide,
    estimate,
    margin,
    split_is_off,
)

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "experiments.py"))
first_winner, daily_looks = SIMULATION["first_winner"], SIMULATION["daily_looks"]


def converted(buyers, visitors):
    return Sample.of(np.arange(visitors) < buyers)


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["conversion", "revenue"])
def test_identical_arms_seldom_have_a_winner_under_daily_looks(metric):
    wins = [first_winner(seed, metric=metric, daily=10_000, days=28) for seed in range(1000)]
    assert 0 < sum(map(bool, wins)) <= 50


def test_a_planted_lift_is_found_about_when_the_verdict_said():
    wins = [first_winner(seed, lifts=(0, 0.1), daily=20_000) for seed in range(100)]
    assert {decision.winner for _, decision in wins} == {1}
    typical = np.median([visitors for visitors, _ in wins])
    assert 80_000 < typical < 160_000
    visitors, first = next(daily_looks(0, lifts=(0, 0.1)))
    assert first.status == "too_early"
    assert 0.7 < (visitors + first.more_visitors) / typical < 1.5


def test_the_margin_is_where_the_mixture_of_likelihood_ratios_reaches_one_over_alpha():
    variance, scale, effects = 0.04, 3.0, np.linspace(-8, 8, 200_001)
    seen, spread = margin(variance, scale, 0.05), 0.2 * scale
    prior = np.exp(-(effects**2) / 2 / spread**2) / spread / np.sqrt(2 * np.pi)
    ratios = np.exp((seen**2 - (seen - effects) ** 2) / 2 / variance)
    assert np.trapezoid(prior * ratios, effects) == pytest.approx(20)


@pytest.mark.parametrize(
    ("buyers", "visitors", "status", "winner"),
    [
        ((0, 0), 0, "too_early", None),
        ((0, 0), 10**6, "too_early", None),
        ((0, 5), 5, "too_early", None),
        ((40, 40), 40, "too_early", None),
        ((20, 80), 200, "winner", 1),
        ((0, 200), 200, "winner", 1),
        ((80, 20), 200, "winner", 0),
        ((300, 500, 700), 10_000, "winner", 2),
        ((300, 100, 300), 10_000, "too_early", None),
        ((30_000, 30_010), 10**6, "no_difference", None),
        ((3,), 10, "no_experiment", None),
    ],
)
def test_verdicts(buyers, visitors, status, winner):
    samples = [converted(count, visitors) for count in buyers]
    decision = decide(samples, [1 / len(buyers)] * len(buyers))
    assert (decision.status, decision.winner) == (status, winner)
    assert bool(decision.more_visitors) == (status == "too_early")


def test_intervals_agree_with_the_verdict_and_widen_with_more_arms():
    baseline = converted(300, 10_000)
    for buyers in range(200, 420, 7):
        arm = converted(buyers, 10_000)
        (alone,), (among, _) = compare([baseline, arm]), compare([baseline, arm, arm])
        lift = alone.lift()
        assert alone.sign == (lift.low > 0) - (lift.high < 0)
        assert among.lift().low < lift.low < lift.value < lift.high < among.lift().high
    assert estimate(baseline).low < 0.03 < estimate(baseline).high


def test_a_wrong_split_is_noticed_and_a_right_one_is_not():
    counts = np.random.default_rng(1).multinomial(500, [0.9, 0.1], (100, 30)).cumsum(axis=1)
    assert not any(split_is_off(day, [0.9, 0.1]) for day in counts.reshape(-1, 2).tolist())
    assert split_is_off([5300, 4700], [0.5, 0.5])
    assert split_is_off([200, 0], [0.5, 0.5])
