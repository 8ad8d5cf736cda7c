"""How many orders the log has had by the hour, which tells when they have stopped coming."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from nextclick.data.event_types import PURCHASE
from nextclick.data.events import Event
from nextclick.data.units import DAY, HOUR
from nextclick.jit import Array, record

SALES = record(hour=np.int64, orders=np.int64)
LEAST_EXPECTED = 10
_DAY, _WEEK = DAY // HOUR, 7 * DAY // HOUR  # in hours


class Sales:
    """One thread may add to them while others read."""

    def __init__(self, saved: Array = np.empty(0, SALES)) -> None:  # noqa: B008 (it never changes)
        self._orders = Counter[int](dict(saved.tolist()))
        self._last_order = 0, 0

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.type == PURCHASE:
                order = event.session, event.order or event.time  # its lines come together
                if order != self._last_order:
                    self._orders[event.time // HOUR] += 1
                self._last_order = order

    def to_array(self) -> Array:
        """Those of the two weeks up to the last."""
        hours = np.array(sorted(self._orders.copy().items()), SALES)
        recent: Array = hours[hours["hour"] > hours["hour"].max(initial=0) - 2 * _WEEK]
        return recent

    def missed(self, now: int) -> int:
        """If no order has come for a day or more, how many were expected meanwhile.

        They are those of the same hours a week earlier, so a shop may close at weekends. In its
        first week, they are those of its average day.
        """
        held = self.to_array()
        hours, orders, present = held["hour"], held["orders"], now // HOUR
        if not len(held) or present - hours[-1] <= _DAY:
            return 0
        first, last = hours[0], hours[-1]
        if last - first < _WEEK:
            return int(orders.sum() * _DAY / max(last - first, _DAY))
        return int(orders[(last - _WEEK < hours) & (hours < present - _WEEK)].sum())

    def problem(self, now: int) -> str:
        expected = self.missed(now)
        if expected < LEAST_EXPECTED:
            return ""
        return (
            f"no purchase has come for over a day, where {expected:,} orders were expected. "
            "Check that your checkout still reports them"
        )
