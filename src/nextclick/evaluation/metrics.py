"""Metrics from served lists, with intervals from resampling sessions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nextclick.jit import Array, kernel
from nextclick.retrieval.engine import Lists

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
def score_lists(
    lists: Lists, chosen: Array, targets: Array, sessions: Array, degrees: Array, outcomes: Outcomes
) -> None:
    """Record a list for each chosen case. `degrees` are the items' sessions in training."""
    for row in range(len(chosen)):
        at = chosen[row]
        outcomes.lengths[at] = lists.counts[row, 0]
        for place in range(lists.counts[row, 0]):
            item = lists.items[row, place]
            if item == targets[row]:
                outcomes.ranks[at] = place + 1
            outcomes.degrees[at] += degrees[item]
            if degrees[item]:
                alone = outcomes.listed_for[item] in (NOWHERE, sessions[at])
                outcomes.listed_for[item] = sessions[at] if alone else SEVERAL


def gains(ranks: Array) -> dict[str, Array]:
    """What each target adds to HR, MRR and NDCG (equations 6 and 7)."""
    hit, places = (ranks > 0).astype(np.float64), ranks.clip(1)
    return {"hr": hit, "mrr": hit / places, "ndcg": hit / np.log2(places + 1)}


def by_band(ranks: Array, values: Array, bands: dict[str, int]) -> Array:
    """Targets and the sum of each of their gains, for each band of `values` by its least one."""
    band = np.searchsorted(list(bands.values()), values, side="right") - 1
    sums = None, *gains(ranks).values()
    return np.array([np.bincount(band, weights, len(bands)) for weights in sums])


def _resampler(sessions: Array, seed: int) -> Callable[..., Array]:
    """A function that sums weights by session: as they are, and then in each resample.

    A seed draws the same sessions for every model, so differences between two results are paired.
    """
    random, count = np.random.default_rng(seed), int(sessions.max()) + 1
    groups = min(count, MAX_GROUPS)
    group_of = random.permutation(count) % groups
    draws = np.ones((1 + RESAMPLES, groups))
    for row in draws[1:]:
        row[:] = np.bincount(random.integers(0, groups, groups), minlength=groups)

    def total(members: Array, weights: Array | None = None) -> Array:
        return np.asarray(
            np.einsum("rg,g->r", draws, np.bincount(group_of[members], weights, groups))
        )

    return total


def joined_sessions(parts: list[Array]) -> Array:
    """The sessions of several tests' targets, in one numbering from 0."""
    pairs = np.concatenate([sessions * len(parts) + part for part, sessions in enumerate(parts)])
    return np.unique(pairs, return_inverse=True)[1]


def is_tie(differences: Array, sessions: Array, seed: int = 0) -> bool:
    """Whether the 95% interval of two methods' summed differences, by target, spans zero."""
    low, high = np.quantile(_resampler(sessions, seed)(sessions, differences)[1:], [0.025, 0.975])
    return bool(low <= 0 <= high)


def resampled(outcomes: Outcomes, sessions: Array, degrees: Array, seed: int) -> Array:
    """A column for each of METRICS. Row 0 is the measured value, and the others are resamples."""
    total = _resampler(sessions, seed)
    targets = total(sessions)
    means = [total(sessions, gain) / targets for gain in gains(outcomes.ranks).values()]

    # A resample would always cover fewer items, as it repeats sessions. Each session is credited
    # instead with the items that only it was shown: its effect on coverage, as in a jackknife.
    sole = total(outcomes.listed_for[outcomes.listed_for >= 0])
    covered = np.count_nonzero(outcomes.listed_for != NOWHERE) + sole - sole[0]
    listed = np.maximum(total(sessions, outcomes.lengths), 1)
    popularity = total(sessions, outcomes.degrees) / listed / degrees.max(initial=1)
    coverage = np.clip(covered / max(np.count_nonzero(degrees), 1), 0, 1)
    return np.column_stack([*means, coverage, popularity])
