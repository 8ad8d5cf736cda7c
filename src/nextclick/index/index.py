"""An index with its ids: the arrays that every model reads."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from nextclick.data.events import EVENT, Events
from nextclick.data.ids import Id, Vocabulary
from nextclick.errors import whole_number
from nextclick.index.build import MAX_CLICKS, build
from nextclick.index.clock import Clock
from nextclick.index.directory import Directory
from nextclick.index.layout import IndexArrays
from nextclick.index.live import forget, has_room_for, learn_events
from nextclick.index.lookup import is_known, read_events
from nextclick.index.popularity import add_items_up_to, empty_popularity, rankings_of, with_rankings
from nextclick.index.reorders import count_all_orders
from nextclick.index.unpack import NOTHING_ASIDE, Empty, SetAside, events_in, set_aside_in
from nextclick.jit import Array, bind
from nextclick.progress import notes, progress
from nextclick.threads import ReadWriteLock

LONGEST_BOUND = 60_000  # a session's length is kept in 16 bits


@dataclass(frozen=True)
class Stats:
    """What a model holds.

    Attributes:
        clicks: Its events, of any type.
        sessions: The sessions that they belong to.
        items: The items that they name.
        robots: The sessions that were set aside for passing `max_session_clicks`.
        max_session_clicks: The longest that a session may be.
    """

    clicks: int
    sessions: int
    items: int
    robots: int
    max_session_clicks: int


def report_robots(count: int, bound: int) -> None:
    if count > 0:
        notes.warning(
            "Set aside %s with more than %s clicks. To keep longer sessions, raise "
            "--max-session-clicks.",
            "1 robot-length session" if count == 1 else f"{count:,} robot-length sessions",
            f"{bound:,}",
        )


class DerivedIndex(Protocol):
    """A structure derived from an index, which takes in each click that the index learns."""

    def compile(self) -> None: ...

    def room(self) -> int:
        """How many more clicks are sure to fit."""

    def follow(self, keys: Array, first: int) -> None:
        """Take in these sessions' clicks from number `first` on."""


class Index:
    """Has a fixed capacity: its owner builds a new one when it is full.

    Its methods take no lock. Searchers read it under `lock`, and a writer changes it under that.
    """

    def __init__(
        self, arrays: IndexArrays, directory: Directory, item_ids: Sequence[Id], clock: Clock
    ) -> None:
        self.arrays, self.directory, self.clock = arrays, directory, clock
        self.vocabulary, self.lock = Vocabulary(item_ids), ReadWriteLock()
        self.popularity = empty_popularity(arrays, ())
        self.changed, self.room = False, 0
        self.derived: dict[Hashable, DerivedIndex] = {}
        self.stale = False  # a derived index still counts a session that has gone
        self._totals = arrays.totals[0]
        self._learn, self._has_room = learn_events, has_room_for
        if self.total("links") and self.total("conversions"):
            count_all_orders(arrays, directory, *np.zeros((2, self.total("items")), np.uint32))

    @classmethod
    def build(
        cls,
        events: Events,
        max_session_clicks: int,
        catalogue_size: int = 0,
        room: int = 0,
        aside: SetAside = NOTHING_ASIDE,
    ) -> Self:
        """`catalogue_size` more items, and `room` more events, are sure to fit."""
        bound = whole_number("max_session_clicks", max_session_clicks, 1, LONGEST_BOUND)
        with progress(f"Indexing {len(events):,} clicks"):
            index = cls(*build(events, aside, bound, catalogue_size, room), Clock(events.timed))
        index.room = room
        if len(events):
            index.clock.advance(index.total("now"))
        report_robots(index.total("robots") - len(aside.robots), bound)
        return index

    def rebuilt(
        self,
        events: Events,
        catalogue_size: int = 0,
        room: int = 0,
        aside: SetAside = NOTHING_ASIDE,
    ) -> "Index":
        """A new index with the settings and the clock of this one."""
        index = Index.build(events, self.total("max_session_clicks"), catalogue_size, room, aside)
        index.clock = replace(self.clock)
        return index

    def total(self, name: str) -> int:
        """One field of TOTALS."""
        return int(self._totals[name])

    @property
    def stats(self) -> Stats:
        names = "held_clicks", "held_sessions", "held_items", "robots", "max_session_clicks"
        return Stats(*map(self.total, names))

    def popularity_for(self, *half_lives: int, by_sales: bool = False) -> list[int]:
        """The numbers of the rankings with these half-lives, which are made on first use."""
        held = rankings_of(self.popularity)
        wanted = [(half_life, by_sales) for half_life in half_lives]
        added = [ranking for ranking in dict.fromkeys(wanted) if ranking not in held]
        if added:
            self.popularity = with_rankings(self.arrays, self.popularity, added)
        return list(map((held + added).index, wanted))

    def degree(self, item: int) -> int:
        """The sessions that hold an item, by its number."""
        return int(self.arrays.items[item]["degree"]) if item < self.total("items") else 0

    def add_items(self, count: int) -> None:
        """Let lists hold the items below this number, even before their first click."""
        if count > self.total("items"):
            add_items_up_to(self.arrays, self.popularity, count)

    def to_events(self, empty: Empty = np.empty) -> Events:
        return events_in(self.arrays, self.directory, self.vocabulary.ids, self.clock.timed, empty)

    def set_aside(self) -> SetAside:
        return set_aside_in(self.arrays, self.directory)

    def knows(self, key: int, by_visitor: bool = False) -> bool:
        return is_known(self.directory, by_visitor, key)

    def records_of(self, key: int, by_visitor: bool = False, most: int = MAX_CLICKS) -> Array:
        """The latest EVENT records of a session's key, or of a visitor, session by session."""
        room = 64
        while True:
            records = np.empty(min(room, most), EVENT)
            count = read_events(self.arrays, self.directory, by_visitor, key, records)
            if count < room:
                return records[:count][::-1]
            room *= 8

    def compile_learning(self) -> None:
        """Get `learn` and `forget` ready, so that their first call keeps no query waiting."""
        if self._learn is learn_events:
            arrays = self.arrays, self.directory, self.popularity
            bind(forget, *arrays, False, 0)
            for derived in self.derived.values():
                derived.compile()
            self._has_room = bind(has_room_for, *arrays[:2], np.empty(0, EVENT))
            self._learn = bind(learn_events, *arrays, np.empty(0, EVENT), 0)

    def has_room_for(self, records: Array) -> bool:
        """Whether learning these few is sure to be quick, with no rebuild."""
        if self.derived:  # even a robot would make them stale
            return False
        return self._learn is not learn_events and self._has_room(
            self.arrays, self.directory, records
        )

    def learn(self, records: Array, pause: int = 0) -> int:
        """Learn EVENT records until the index is full, and return how many."""
        self.changed = True
        totals = self._totals
        robots, first = totals["robots"], totals["clicks"]
        for derived in self.derived.values():
            records = records[: derived.room()]
        learned = self._learn(self.arrays, self.directory, self.popularity, records, pause)
        for derived in self.derived.values():
            derived.follow(records["session"][:learned].copy(), first)
        if totals["robots"] != robots:
            self.stale = bool(self.derived)
            report_robots(self.total("robots") - int(robots), self.total("max_session_clicks"))
        return learned

    def learn_all(self, records: Array) -> None:
        """For an index that was built with room for these."""
        if self.learn(records) < len(records):
            raise RuntimeError("the index is full")

    def forget(self, key: int, by_visitor: bool = False) -> int:
        """Forget a session or a visitor, and return how many events that was."""
        robots = self.total("robots")
        clicks = forget(self.arrays, self.directory, self.popularity, by_visitor, key)
        self.changed |= clicks > 0 or self.total("robots") < robots
        self.stale |= clicks > 0 and bool(self.derived)
        return clicks
