"""Whom the figures leave out as robots. They are still counted, so that they can be restored."""

import msgspec
import numpy as np

from nextclick.jit import Array
from nextclick.storage.records import RobotVerdict


class Robots(msgspec.Struct):
    verdicts: dict[int, tuple[int, bool]] = {}  # by visitor: the latest's time, and its finding

    def add(self, verdict: RobotVerdict) -> None:
        time, _ = self.verdicts.get(verdict.visitor, (0, False))
        if verdict.time >= time:
            self.verdicts[verdict.visitor] = verdict.time, verdict.is_robot

    def __contains__(self, visitor: int) -> bool:
        return self.verdicts.get(visitor, (0, False))[1]

    def among(self, visits: Array) -> Array:
        """Whether each row is a robot's, under any of its ids."""
        keys = [visitor for visitor in list(self.verdicts) if visitor in self]
        named = np.isin(visits["visitor"], np.array(keys, np.int64))
        members = np.setdiff1d(visits["member"][named], [0])
        found: Array = named | np.isin(visits["member"], members)
        return found
