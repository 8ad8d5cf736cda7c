"""One ranker for each task: which features it reads, its weights, and how they are saved."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
import numpy as np

from nextclick.errors import DamagedError
from nextclick.jit import Array, by_pointer, record
from nextclick.jit.simd import WIDTH, aligned_zeros
from nextclick.models.base import Trained
from nextclick.models.blend.feature_groups import (
    BASIC,
    CONTENT,
    EVENT,
    GROUPS,
    HISTORY,
    ITEM,
    MOST_FEATURES,
    TASTE,
    FeatureLayout,
    layout_of,
)
from nextclick.models.blend.network import HIDDEN, WIDE_HIDDEN, as_network, hidden_of, shapes
from nextclick.models.blend.weights import is_sound, size_of

# A task is a sum of these. Each is also the name of its ranker's saved array.
PURCHASES, OPENINGS = 1, 2
TASKS = "ranker", "ranker_purchases", "ranker_openings", "ranker_opening_purchases"
FIXED = len(TASKS)  # kernels find a task's fixed ranker this many rows after its own

_NAMES = dict[str, dict[str, tuple[tuple[str, ...], tuple[str, ...]]]]  # by task, then by group
_UNTRAINED = *BASIC, "events", "history"
_BY_INPUT = 3  # a network's first parts, which have a row for each input
_TO_LOGIT = 3.5  # 5 ln 2, which undoes the logarithm of a feature
_TASK = record(
    **dict.fromkeys([*FeatureLayout._fields, "units_one", "units_two", "is_trained"], np.int64)
)


class Ranker(NamedTuple):
    groups: tuple[str, ...]
    weights: Array  # float32, flat


@by_pointer
class Rankers(NamedTuple):
    """As kernels take them: two rows for each task."""

    layouts: Array  # the fields of FeatureLayout, its network's units, and `is_trained`
    weights: Array  # float32


def fixed_ranker(task: int, groups: tuple[str, ...], hidden: tuple[int, int] = HIDDEN) -> Ranker:
    """For a log too small to train on: diffusion and words, nudged by trends and by history."""
    layout = layout_of(groups)
    weights = aligned_zeros(size_of(shapes(layout.width, hidden)))
    linear = as_network(weights, layout.width).linear
    chance = layout.content + CONTENT.with_behaviour if layout.content else ITEM.diffused
    linear[chance] = 1.0 if task & OPENINGS else _TO_LOGIT
    linear[[ITEM.trend_minutes, ITEM.trend_hours]] = 0.3
    linear[ITEM.trend_days] = 2.0 * bool(task & OPENINGS)
    linear[ITEM.current] = -0.5 * (not task & OPENINGS)
    if layout.events and task & PURCHASES:
        linear[[layout.events + EVENT.cart_rate, layout.events + EVENT.purchase_rate]] = 0.7
        linear[layout.events + EVENT.converted_with] = 0.5
    if layout.history:
        linear[layout.history + HISTORY.recent_sessions] = 2.0 if task & OPENINGS else 0.5
    if layout.taste:
        linear[[layout.taste + TASTE.customers_lately, layout.taste + TASTE.sessions]] = 0.7
        linear[layout.taste + TASTE.unlikely_return] = -4.0
    return Ranker(groups, weights)


def to_arrays(rankers: Mapping[int, Ranker]) -> Trained:
    names = {
        TASKS[task]: {group: GROUPS[group] for group in ranker.groups}
        for task, ranker in rankers.items()
    }
    weights = {TASKS[task]: ranker.weights for task, ranker in rankers.items()}
    text = np.frombuffer(msgspec.json.encode(names), np.uint8)
    return weights | ({"ranker_features": text} if rankers else {})


def from_arrays(saved: Mapping[str, Array]) -> dict[int, Ranker]:
    """The rankers among saved arrays, checked."""
    names = {TASKS[0]: {group: GROUPS[group] for group in BASIC}}  # all that format 1 had
    if "ranker_features" in saved:
        try:
            names = msgspec.json.decode(saved["ranker_features"].tobytes(), type=_NAMES)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise DamagedError(f"its rankers' features cannot be read: {error}") from None
    rankers = {}
    for task, name in enumerate(TASKS):
        if name in saved:
            groups, weights = names.get(name, {}), np.array(saved[name])
            if tuple(groups)[:2] != BASIC or not groups.items() <= GROUPS.items():
                raise DamagedError("its ranker reads features that this nextclick does not compute")
            width = layout_of(tuple(groups)).width
            if not is_sound(weights, shapes(width, hidden_of(weights, width))):
                raise DamagedError("its ranker has the wrong shape or values")
            rankers[task] = Ranker(tuple(groups), weights)
    return rankers


def with_groups(ranker: Ranker, other: Ranker) -> Ranker:
    """The ranker with the other's groups, and with the other's linear weights for any new one."""
    old = as_network(ranker.weights, layout_of(ranker.groups).width)
    width = layout_of(other.groups).width
    weights = aligned_zeros(size_of(shapes(width, (len(old.first_bias), len(old.last)))))
    new = as_network(weights, width)
    new.linear[:] = other.weights[:width]
    for place, group in enumerate(other.groups):
        if group in ranker.groups:
            source = ranker.groups.index(group)
            for part, old_part in zip(new[:_BY_INPUT], old[:_BY_INPUT], strict=True):
                part[WIDTH * place :][:WIDTH] = old_part[WIDTH * source :][:WIDTH]
    for part, old_part in zip(new[_BY_INPUT:], old[_BY_INPUT:], strict=True):
        part[:] = old_part
    return Ranker(other.groups, weights)


def _with_content(ranker: Ranker) -> Ranker:
    """One that was trained without words gives them no weight, but to bring in rare items."""
    if "content" in ranker.groups:
        return ranker
    groups = *ranker.groups, "content"
    linear = aligned_zeros(layout_of(groups).width)
    linear[layout_of(groups).content + CONTENT.lift_if_rare] = _TO_LOGIT
    return with_groups(ranker, Ranker(groups, linear))


def for_kernels(trained: Mapping[int, Ranker], has_content: bool) -> Rankers:
    """A task without a trained ranker gets the fixed one."""
    layouts = np.zeros(2 * FIXED, _TASK)
    weights = aligned_zeros(2 * FIXED, size_of(shapes(MOST_FEATURES, WIDE_HIDDEN)))
    untrained = _UNTRAINED + ("content",) * has_content
    for row in range(2 * FIXED):
        groups = (*untrained, "taste") if row & OPENINGS else untrained
        ranker = trained.get(row) or fixed_ranker(row % FIXED, groups)
        ranker = _with_content(ranker) if has_content else ranker
        layout = layout_of(ranker.groups)
        layouts[row] = *layout, *hidden_of(ranker.weights, layout.width), row in trained
        weights[row, : len(ranker.weights)] = ranker.weights
    return Rankers(layouts, weights)
