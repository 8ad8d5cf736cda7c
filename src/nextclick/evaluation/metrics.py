"""Metrics from served lists, with intervals from resampling sessions."""

from typing import NamedTuple

import numpy as np

from nextclick.compiled import Array, kernel
from nextclick.recommender.answer import Lists

METRICS = ("hr", "mrr", "ndcg", "coverage", "popularity")
RESAMPLES = 1000
MAX_GROUPS = 2000  # more sessions are pooled at random, which bounds the cost and keeps the spread
NOWHERE, SEVERAL = -1, -2


class Outcomes(NamedTuple):
    """All that metrics need of the lists."""

    ranks: Array  # by target: its place in the list from 1, or 0
    lengths: Array  # by target: of its list
    degrees: Array  # by target: the sum of the sessions that hold each listed item
    listed_for: Array  # by item: the one test session whose lists hold it, NOWHERE or SEVERAL


def new_outcomes(targets: int, items: int) -> Outcomes:
    ranks, lengths, degrees = np.zeros((3, targets), np.int64)
    return Outcomes(ranks, lengths, degrees, np.full(items, NOWHERE))


@kernel
def judge(
    lists: Lists, targets: Array, sessions: Array, items: Array, outcomes: Outcomes, first: int
) -> None:
    """Record the lists of the targets from number `first` on. `items` are the index's."""
    for row in range(len(lists.counts)):
        at = first + row
        outcomes.lengths[at] = lists.counts[row, 0]
        for place in range(lists.counts[row, 0]):
            item = lists.items[row, place]
            if item == targets[at]:
                outcomes.ranks[at] = place + 1
            outcomes.degrees[at] += items[item].degree
            alone = (
                outcomes.listed_for[item] == NOWHERE or outcomes.listed_for[item] == sessions[at]
            )
            outcomes.listed_for[item] = sessions[at] if alone else SEVERAL


def resampled(
    outcomes: Outcomes, sessions: Array, catalogue: int, top_degree: int, seed: int
) -> Array:
    """A column for each of METRICS. Row 0 is the measured value, and the others are resamples.

    A seed draws the same sessions for every model, so differences between two results are paired.
    """
    random, count = np.random.default_rng(seed), int(sessions.max()) + 1
    groups = min(count, MAX_GROUPS)
    group_of = random.permutation(count) % groups
    draws = np.ones((1 + RESAMPLES, groups))
    for row in draws[1:]:
        row[:] = np.bincount(random.integers(0, groups, groups), minlength=groups)

    def total(members: Array, weights: Array | None = None) -> Array:
        return np.einsum("rg,g->r", draws, np.bincount(group_of[members], weights, groups))

    hit = outcomes.ranks > 0
    ranks, targets = outcomes.ranks[hit], total(sessions)
    gains = [
        total(sessions[hit], gain) / targets for gain in (None, 1 / ranks, 1 / np.log2(ranks + 1))
    ]

    # A resample would always cover fewer items, as it repeats sessions. Each session is credited
    # instead with the items that only it was shown: its effect on coverage, as in a jackknife.
    sole = total(outcomes.listed_for[outcomes.listed_for >= 0])
    covered = np.count_nonzero(outcomes.listed_for != NOWHERE) + sole - sole[0]
    listed = np.maximum(total(sessions, outcomes.lengths), 1)
    popularity = total(sessions, outcomes.degrees) / listed / top_degree
    return np.column_stack([*gains, np.clip(covered / catalogue, 0, 1), popularity])
