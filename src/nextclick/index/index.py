"""An index with its ids: the arrays that every model reads."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from nextclick.compiled import Array, bind
from nextclick.errors import whole_number
from nextclick.index.boards import empty_boards, enlist_up_to, new_boards
from nextclick.index.build import build
from nextclick.index.ids import Id, Vocabulary
from nextclick.index.layout import Directory, Store
from nextclick.index.live import forget_session, learn_clicks
from nextclick.index.log import Log, log_in
from nextclick.progress import notes, progress

LONGEST_BOUND = 60_000  # a session's length is kept in 16 bits


@dataclass(frozen=True)
class Stats:
    """What a model holds. `robots` are sessions set aside for passing `max_session_clicks`."""

    clicks: int
    sessions: int
    items: int
    robots: int
    max_session_clicks: int


def report_robots(count: int, bound: int) -> None:
    if count > 0:
        notes.warning(
            "Set aside %s with more than %s clicks. To keep longer sessions, raise "
            "max_session_clicks (--max-session-clicks).",
            "1 robot-length session" if count == 1 else f"{count:,} robot-length sessions",
            f"{bound:,}",
        )


class Follower(Protocol):
    """A structure derived from an index, which takes in each click that the index learns."""

    def compile(self) -> None: ...

    def room(self) -> int:
        """How many more clicks are sure to fit."""

    def follow(self, keys: Array, first: int) -> None:
        """Take in these sessions' clicks from number `first` on."""


class Index:
    """Has a fixed capacity and no locks: its owner guards it, and builds a new one when it is full.

    `timed` is false when times only stand for the order of rows.
    """

    def __init__(self, store: Store, directory: Directory, item_ids: list[Id], timed: bool) -> None:
        self.store, self.directory, self.timed = store, directory, timed
        self.vocabulary = Vocabulary(item_ids)
        self.boards = empty_boards(store, ())
        self.changed, self.room = False, 0
        self.followers: dict[Hashable, Follower] = {}
        self.spoiled = False  # a follower still counts a session that became a robot
        self._totals = store.totals[0]
        self._learn = learn_clicks

    @classmethod
    def build(
        cls, log: Log, max_session_clicks: int, timed: bool, described: int = 0, room: int = 0
    ) -> Self:
        """`described` more items, and `room` more clicks, are sure to fit."""
        bound = whole_number("max_session_clicks", max_session_clicks, 1, LONGEST_BOUND)
        with progress(f"Indexing {len(log.times):,} clicks"):
            index = cls(*build(log, bound, described, room), timed)
        index.room = room
        report_robots(index.total("robots") - len(log.robots), bound)
        return index

    def rebuilt(self, log: Log, described: int = 0, room: int = 0) -> "Index":
        """A new index with the settings of this one."""
        return Index.build(log, self.total("max_session_clicks"), self.timed, described, room)

    def total(self, name: str) -> int:
        """One field of TOTALS."""
        return int(self._totals[name])

    @property
    def stats(self) -> Stats:
        names = "held_clicks", "held_sessions", "held_items", "robots", "max_session_clicks"
        return Stats(*map(self.total, names))

    def boards_for(self, *wanted: int) -> list[int]:
        """The numbers of the leaderboards with these half-lives, which are made on first use."""
        half_lives = tuple(dict.fromkeys([*self.boards.half_lives.tolist(), *wanted]))
        if len(half_lives) > len(self.boards.half_lives):
            self.boards = new_boards(self.store, half_lives)
        return [half_lives.index(half_life) for half_life in wanted]

    def degree(self, item: int) -> int:
        """The sessions that hold an item, by its number."""
        return int(self.store.items[item]["degree"]) if item < self.total("items") else 0

    def enlist(self, count: int) -> None:
        """Let lists hold the items below this number, even before their first click."""
        if count > self.total("items"):
            enlist_up_to(self.store, self.boards, count)

    def to_log(self) -> Log:
        return log_in(self.store, self.directory.keys, self.vocabulary.ids)

    def compile_learning(self) -> None:
        """Get `learn` and `forget` ready, so that their first call keeps no query waiting."""
        if self._learn is learn_clicks:
            arrays = self.store, self.directory, self.boards
            bind(forget_session, *arrays, 0)
            rows = (np.empty(0, kind) for kind in (np.int64, np.uint32, np.int64))
            for follower in self.followers.values():
                follower.compile()
            self._learn = bind(learn_clicks, *arrays, *rows)

    def learn(self, keys: Array, items: Array, times: Array) -> int:
        """Learn rows (int64, uint32, int64) until the index is full, and return how many."""
        self.changed = True
        totals = self._totals
        robots, first = totals["robots"], totals["clicks"]
        for follower in self.followers.values():
            times = times[: follower.room()]
        learned = self._learn(self.store, self.directory, self.boards, keys, items, times)
        for follower in self.followers.values():
            follower.follow(keys[:learned], first)
        if totals["robots"] != robots:
            self.spoiled = bool(self.followers)
            report_robots(self.total("robots") - int(robots), self.total("max_session_clicks"))
        return learned

    def learn_all(self, keys: Array, items: Array, times: Array) -> None:
        """For an index that was built with room for these."""
        if self.learn(keys, items, times) < len(keys):
            raise RuntimeError("the index is full")

    def forget(self, key: int) -> bool:
        found = forget_session(self.store, self.directory, self.boards, key)
        self.changed |= found
        return found
