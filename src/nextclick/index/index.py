"""An index with its ids: the arrays that every model reads."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nextclick.compiled import Array, bind
from nextclick.errors import whole_number
from nextclick.index.boards import new_boards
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


class Index:
    """Has a fixed capacity and no locks: its owner guards it, and builds a new one when it is full.

    `timed` is false when times only stand for the order of rows.
    """

    def __init__(self, store: Store, directory: Directory, item_ids: list[Id], timed: bool) -> None:
        self.store, self.directory, self.timed = store, directory, timed
        self.vocabulary = Vocabulary(item_ids)
        self.boards = new_boards(store, ())
        self.changed = False
        self._totals = store.totals[0]
        self._learn = learn_clicks

    @classmethod
    def build(cls, log: Log, max_session_clicks: int, timed: bool, room: int = 0) -> Self:
        """With `room`, that many more clicks are sure to fit."""
        bound = whole_number("max_session_clicks", max_session_clicks, 1, LONGEST_BOUND)
        with progress(f"Indexing {len(log.times):,} clicks"):
            index = cls(*build(log, bound, room), timed)
        report_robots(index.total("robots") - len(log.robots), bound)
        return index

    def rebuilt(self, log: Log, room: int = 0) -> "Index":
        """A new index with the settings of this one."""
        return Index.build(log, self.total("max_session_clicks"), self.timed, room)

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

    def to_log(self) -> Log:
        return log_in(self.store, self.directory.keys, self.vocabulary.ids)

    def compile_learning(self) -> None:
        """Get `learn` and `forget` ready, so that their first call keeps no query waiting."""
        if self._learn is learn_clicks:
            arrays = self.store, self.directory, self.boards
            bind(forget_session, *arrays, 0)
            rows = (np.empty(0, kind) for kind in (np.int64, np.uint32, np.int64))
            self._learn = bind(learn_clicks, *arrays, *rows)

    def learn(self, keys: Array, items: Array, times: Array) -> int:
        """Learn rows (int64, uint32, int64) until the index is full, and return how many."""
        self.changed = True
        robots = self._totals["robots"]
        learned = self._learn(self.store, self.directory, self.boards, keys, items, times)
        if self._totals["robots"] != robots:
            report_robots(self.total("robots") - int(robots), self.total("max_session_clicks"))
        return learned

    def forget(self, key: int) -> bool:
        found = forget_session(self.store, self.directory, self.boards, key)
        self.changed |= found
        return found
