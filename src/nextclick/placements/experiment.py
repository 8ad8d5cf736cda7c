"""An experiment: one set of arms of a placement, the split between them, and the ids of lists."""

from bisect import bisect
from functools import cached_property
from itertools import accumulate
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from nextclick.placements.definition import Arm, Metric, arms_of, with_baseline
from nextclick.retrieval.options import ListOptions

PREFIX = 9  # a list's id starts with 8 hex digits for its experiment, and one for its arm


def _listing(arm: Arm) -> tuple[bool, ListOptions]:
    """What decides an arm's items."""
    return arm.has_list, msgspec.structs.replace(arm.options, fields=None)


class Experiment(msgspec.Struct, dict=True):
    """A placement without arms has one too, so that its figures are kept in the same way."""

    placement: str
    number: int  # counts the placement's experiments from 1
    id: int  # 32 bits, which differ between any two experiments
    definition: dict[str, Any]
    started: int
    ended: int | None = None
    kept: str | None = None  # the arm that the placement went on with

    @cached_property
    def arms(self) -> list[Arm]:
        return arms_of(self.definition)

    @property
    def metric(self) -> Metric:
        metric: Metric = self.definition.get("metric", "conversion")
        return metric

    @property
    def saved(self) -> dict[str, Any]:
        """The definition as the routes give it."""
        return with_baseline(self.definition)

    @property
    def is_comparing(self) -> bool:
        return self.ended is None and len(self.arms) > 1

    @cached_property
    def prefixes(self) -> list[str]:
        """For each arm, how the ids of its lists start."""
        return [f"{self.id:08x}{arm:x}" for arm in range(len(self.arms))]

    @cached_property
    def listing_arm(self) -> int:
        """The arm for a request from nobody in particular: the first that has a list."""
        return next((number for number, arm in enumerate(self.arms) if arm.has_list), 0)

    @cached_property
    def _bounds(self) -> list[int]:
        return [int(share * 2**64) for share in accumulate(arm.share for arm in self.arms[:-1])]

    def draw(self, key: int) -> int:
        """A new visitor's arm. Every process draws the same, and each experiment draws afresh."""
        return bisect(self._bounds, xxh3_64_intdigest(key.to_bytes(8, signed=True), self.id))

    def is_continued_by(self, other: "Experiment") -> bool:
        """Whether the other compares the same things, so that their figures may be added up."""
        if len(self.arms) == len(other.arms) == 1:
            return True
        return self._compared() == other._compared()

    def _compared(self) -> tuple[Any, ...]:
        arms = {arm.name: (arm.share, arm.page, _listing(arm)) for arm in self.arms}
        return self.metric, self.arms[0].name, arms

    def continued_by(self, other: "Experiment") -> "Experiment":
        """With the other's definition. Figures and draws go by the arms' order, so that stays."""
        definition = dict(other.definition)
        if len(self.arms) > 1:
            definition["arms"] = {name: definition["arms"][name] for name in self.saved["arms"]}
            definition["baseline"] = self.arms[0].name
        return msgspec.structs.replace(self, definition=definition)

    def ended_by(self, other: "Experiment") -> "Experiment":
        kept = None
        if len(other.arms) == 1:
            alike = (arm.name for arm in self.arms if _listing(arm) == _listing(other.arms[0]))
            kept = next(alike, None)
        return msgspec.structs.replace(self, ended=other.started, kept=kept)
