"""How a model's times relate to the wall clock."""

from dataclasses import dataclass, field

from nextclick.data.timestamps import wall_clock

NEVER = -(2**62)


@dataclass
class Clock:
    """All times are in microseconds."""

    timed: bool = True  # false while all times only stand for the order of rows
    fitted_at: int = field(default_factory=wall_clock)
    untimed_until: int = NEVER  # events up to this time had none, and count as of the fit
    lag: int | None = None  # how far the newest event was behind the wall clock when it was learned

    def advance(self, newest: int) -> None:
        """Take note of the time of the index's newest event."""
        lag = max(wall_clock() - newest, 0)
        self.lag = lag if self.lag is None else min(self.lag, lag)
        if not self.timed:
            self.untimed_until = newest

    def now(self, newest: int) -> int:
        """The time for an event that comes without one: the log's end, plus the time since then."""
        return max(wall_clock() - (self.lag or 0), newest)
