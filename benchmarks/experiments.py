"""Simulated experiments, looked at every day: how often a winner is named, and how soon.

Each visitor buys with a chance of 3%, and order values are heavy-tailed.
"""

import numpy as np

from nextclick.placements.results import samples_of
from nextclick.placements.statistics import Decision, Sample, decide
from nextclick.tables import text_table

CONVERSION = 0.03


def daily_looks(seed, metric="conversion", lifts=(0, 0), shares=None, daily=5000, days=60):
    """Yield the number of visitors so far and the decision, after each day."""
    random, count = np.random.default_rng(seed), len(lifts)
    shares = shares or [1 / count] * count
    visitors, arms, values = np.zeros(count, int), np.empty(0, int), np.empty(0)
    for _ in range(days):
        arrivals = random.multinomial(daily, shares)
        buyers = random.binomial(arrivals, CONVERSION * (1 + np.array(lifts)))
        visitors += arrivals
        arms = np.append(arms, np.repeat(np.arange(count), buyers))
        values = np.append(values, 20 * (1 + random.pareto(1.5, buyers.sum())))
        ones = np.ones(len(arms))
        totals = {"requests": ones, "clicks": ones, "purchases": ones, "revenue": values}
        of_buyers = samples_of(arms, count, totals)[metric]
        samples = list(map(_with_the_others, of_buyers, visitors.tolist()))
        yield int(visitors.sum()), decide(samples, shares)


def _with_the_others(buyers: Sample, visitors: int) -> Sample:
    """The visitors who bought nothing are only counted, which saves drawing each of them."""
    share = buyers.visitors / max(visitors, 1)
    variance = share * (buyers.variance + (1 - share) * buyers.mean**2)
    return Sample(visitors, buyers.successes, share * buyers.mean, variance)


def first_winner(seed, **settings) -> tuple[int, Decision] | None:
    looks = daily_looks(seed, **settings)
    return next((look for look in looks if look[1].status == "winner"), None)


def main() -> None:
    rows = [["Metric", "Lifts", "Shares", "Winner named", "Visitors: median", "80%", "95%"]]
    for settings in (
        {"lifts": (0, 0)},
        {"lifts": (0, 0), "metric": "revenue"},
        {"lifts": (0, 0), "metric": "revenue", "shares": (0.9, 0.1)},
        {"lifts": (0, 0, 0, 0)},
        {"lifts": (0, 0.1), "days": 120},
        {"lifts": (0, 0.1), "days": 240, "metric": "revenue"},
    ):
        wins = [win for seed in range(1000) if (win := first_winner(seed, **settings))]
        sizes = [size for size, decision in wins if decision.winner == 1]
        sizes += [np.inf] * (1000 - len(sizes))
        quantiles = np.quantile(sizes, [0.5, 0.8, 0.95], method="higher")
        rows.append(
            [
                settings.get("metric", "conversion"),
                str(settings["lifts"]),
                str(settings.get("shares", "equal")),
                f"{len(wins) / 1000:.1%}",
                *(f"{size:,.0f}" if any(settings["lifts"]) else "" for size in quantiles),
            ]
        )
    print(text_table(rows))


if __name__ == "__main__":
    main()
