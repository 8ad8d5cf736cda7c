"""The rules of an evaluation. The command line reads this file, so it imports nothing slow."""

from dataclasses import dataclass
from numbers import Real
from typing import Annotated

from cyclopts import Parameter

from nextclick.data.units import MAX_SESSION_CLICKS
from nextclick.errors import InputError, whole_number
from nextclick.readers.options import ReadKeywords
from nextclick.retrieval.options import Goal, ListOptions, Repeats, choice_number


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """How models are tested. `evaluate`, `tune` and the studies take each field as a keyword.

    Attributes:
        n: The length of each list.
        goal: Predict the next event (view), or the next item carted or bought (purchase, revenue).
        openings: Predict only the start of each returning visitor's session, as on a home page.
        repeats: Which items of the session and the visitor's past may be listed. Papers use allow.
        fill: Complete short lists with trending items, then from the item table.
        live: Learn each test event after predicting it, as the service does.
        leave_last_out: Train on all but each session's last two clicks, and predict its last.
        test_days: Test on the sessions that start in this many last days.
        train_days: Train on this many days before each test period, not on all.
        windows: Average over this many windows, spread evenly over the log.
        random_days: First move each session to a random moment in this many days.
        min_item_clicks: Drop items with fewer training clicks than this, from the test too.
        min_session_clicks: Drop sessions with fewer clicks than this.
        max_session_clicks: Take a longer session for a robot, and set it aside.
        seed: For the intervals, for random days, and for shuffling the lines of each order.
    """

    n: Annotated[int, Parameter(name=["-n", "--n"])] = 20
    goal: Goal = "view"
    openings: bool = False
    repeats: Repeats = "skip-last"
    fill: Annotated[bool, Parameter(negative="--no-fill")] = True
    live: bool = False
    leave_last_out: bool = False
    test_days: float = 1
    train_days: float | None = None
    windows: int = 1
    random_days: int | None = None
    min_item_clicks: int = 1
    min_session_clicks: int = 1
    max_session_clicks: int = MAX_SESSION_CLICKS
    seed: int = 0

    def __post_init__(self) -> None:
        choice_number("goal", self.goal)
        choice_number("repeats", self.repeats)
        whole_number("n", self.n, 1, 100_000)
        whole_number("windows", self.windows, 1, 1000)
        whole_number("min_item_clicks", self.min_item_clicks, 1, 10**9)
        whole_number("min_session_clicks", self.min_session_clicks, 1, 10**9)
        whole_number("seed", self.seed, 0, 2**32 - 1)
        if self.random_days is not None:
            whole_number("random_days", self.random_days, 2, 100_000)
        for name in ("test_days", "train_days"):
            days = getattr(self, name)
            if days is not None and not (isinstance(days, Real) and 0 < float(days) <= 100_000):
                raise InputError(f"{name} must be above 0 and at most 100,000, not {days!r}")
        if self.leave_last_out and self.sets_the_cut:
            raise InputError(
                "leave_last_out cannot be combined with windows, or test, train or random days"
            )
        if self.leave_last_out and (self.live or self.openings or self.goal != "view"):
            raise InputError(
                "leave_last_out tests a static model on each session's last click, so it cannot "
                "be combined with live, openings or another goal"
            )

    @property
    def sets_the_cut(self) -> bool:
        """Whether any field says where to cut the log in time."""
        return bool(self.windows > 1 or self.train_days or self.random_days or self.test_days != 1)

    @property
    def target(self) -> str:
        """What is predicted, in words."""
        if self.goal == "view":
            return "a returning visitor's first click" if self.openings else "the next click"
        first = "a returning visitor's first" if self.openings else "the next"
        return f"{first} item carted or bought"

    @property
    def list_options(self) -> ListOptions:
        return ListOptions(n=self.n, goal=self.goal, repeats=self.repeats, fill=self.fill)


@dataclass(frozen=True, kw_only=True)
class PaperProtocol(Protocol):
    """The defaults of the kNN paper, which its studies use."""

    repeats: Repeats = "allow"
    fill: bool = False


class EvaluateKeywords(ReadKeywords, total=False):
    """The fields of `Protocol` and of `ReadOptions`, as keywords."""

    n: int
    goal: Goal
    openings: bool
    repeats: Repeats
    fill: bool
    live: bool
    leave_last_out: bool
    test_days: float
    train_days: float | None
    windows: int
    random_days: int | None
    min_item_clicks: int
    min_session_clicks: int
    max_session_clicks: int
    seed: int
