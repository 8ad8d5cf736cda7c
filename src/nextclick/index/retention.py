"""How much of a log to keep."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from nextclick.data.units import DAY
from nextclick.errors import InputError, whole_number
from nextclick.index.log import Log

FOREVER = -(2**63)


@dataclass(frozen=True)
class Retention:
    """Keep the sessions with a click in the last `days` of the log, or among its last `clicks`."""

    days: float | None = None
    clicks: int | None = None

    def __post_init__(self) -> None:
        if self.clicks is not None:
            whole_number("the clicks to retain", self.clicks, 1, 10**12)
        if self.days is not None and not (isinstance(self.days, Real) and 0 < self.days <= 1e5):
            raise InputError(
                f"the days to retain must be above 0 and at most 100,000, not {self.days}"
            )

    def cutoff(self, log: Log) -> int:
        """The time of the oldest click that keeps its session."""
        cutoff = FOREVER
        if self.days is not None and len(log.times):
            cutoff = int(log.times.max()) - round(self.days * DAY)
        if self.clicks is not None and len(log.times) >= self.clicks:
            cutoff = max(cutoff, int(np.partition(log.times, -self.clicks)[-self.clicks]))
        return cutoff

    def apply(self, log: Log) -> Log:
        if (cutoff := self.cutoff(log)) == FOREVER:
            return log
        alive = np.zeros(len(log.keys), bool)
        alive[log.sessions[log.times >= cutoff]] = True
        return log.take(alive[log.sessions])._replace(unheld=None)
