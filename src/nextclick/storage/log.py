"""The event log, whichever store keeps it.

Records have positions from 1. A store that loses its last writes will use their positions again,
so a new history begins whenever that could have happened, and the log keeps where each earlier
one ended. A cursor is sound only within a history that the log knows.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, Self

from nextclick.data.events import Event
from nextclick.storage.records import Record, UnavailableError

RECORDS_PER_PAGE = 2000


class Cursor(NamedTuple):
    history: str
    position: int


START = Cursor("", 0)  # of every log


class DivergedError(UnavailableError):
    """The log does not hold what a cursor says that it held."""

    def __init__(self, message: str = "the log has lost records that this model holds") -> None:
        super().__init__(message)


class UnreachableError(UnavailableError):
    """The store cannot even be read."""


class Page(NamedTuple):
    records: list[Record]
    positions: list[int]
    end: Cursor
    is_last: bool


class Appended(NamedTuple):
    fresh: list[bool]  # false for an event whose session already has its id
    end: Cursor
    is_alone: bool  # whether the fresh records are all that lies between `after` and `end`


class Log(ABC):
    """One thread at a time may use it. Every failure is an UnavailableError."""

    name: str  # of the store, for people
    is_remote: bool

    @abstractmethod
    def histories(self) -> dict[str, int]:
        """The position at which each history ends. The present one comes last."""

    @abstractmethod
    def read(self, after: Cursor) -> Page:
        """The next records. Raises DivergedError."""

    @abstractmethod
    def records_of(self, sessions: Collection[int], visitors: Collection[int]) -> dict[int, Record]:
        """By position, all that erasing these sessions and visitors would delete."""

    @abstractmethod
    def prepare(self, records: Sequence[Record], after: Cursor) -> Callable[[], Appended]:
        """The quick part of `append`. The rest must then be called, and may be in another thread.

        It calls `before_waiting` unless this part is sure to be quick.
        """

    @abstractmethod
    def insert(self, page: Page, histories: dict[str, int]) -> None:
        """Take another log's records at their own positions, and the ends of its histories."""

    @abstractmethod
    def delete(self, entries: Sequence[tuple[int, Record]]) -> None:
        """Drop records of any kind, each given with its position. `tidy` removes their traces."""

    @abstractmethod
    def lock(self) -> AbstractContextManager[object]:
        """Keep other processes from mending the log meanwhile. They can still append."""

    @abstractmethod
    def mend(self, held: Cursor) -> None:
        """Make a diverged log usable, for a model that holds records up to this cursor."""

    @abstractmethod
    def size(self) -> tuple[int, int]:
        """The bytes in use, and the most that the store allows, or 0 if only the disk limits it."""

    @abstractmethod
    def close(self) -> None: ...

    def is_at(self, cursor: Cursor) -> bool:
        """True only if it is known at once that the log ends there. Any thread may ask."""
        return False

    def catalogue_lock(self) -> AbstractContextManager[object]:
        """Keep replicas that have other folders from changing the catalogue meanwhile."""
        return nullcontext()

    def tidy(self) -> None:  # noqa: B027
        """Finish removing the traces of deleted records, if that had to wait."""

    def shared_results(self) -> bytes:
        """What an older format kept beside the log, for the migration."""
        return b""

    def drop_shared_results(self) -> None:  # noqa: B027
        """Once they have been migrated."""

    def append(self, records: Sequence[Record], after: Cursor = START) -> Appended:
        """Log all of the records durably, or none. Raises DivergedError unless `after` is sound.

        An erasure deletes the events and impressions of its sessions, and of those that carry its
        visitor's key.
        """
        return self.prepare(records, after)()

    def events_of(
        self, visitors: Collection[int], sessions: Collection[int] = (), until: Cursor | None = None
    ) -> list[Event]:
        """The events of these visitors' sessions and of these sessions, in the log's order."""
        records = self.records_of(sessions, visitors)
        wanted = [records[at] for at in sorted(records) if until is None or at <= until.position]
        return [record for record in wanted if isinstance(record, Event)]

    def holds(self, cursor: Cursor) -> bool:
        return cursor == START or self.histories().get(cursor.history, -1) >= cursor.position

    def pages(self, after: Cursor = START, until: Cursor | None = None) -> Iterator[Page]:
        """Up to the end of the log, or to a later cursor. There is at least one."""
        while True:
            page = self.read(after)
            if until is not None and page.end.position >= until.position:
                count = bisect_right(page.positions, until.position)
                page = Page(page.records[:count], page.positions[:count], until, True)
            yield page
            if page.is_last:
                return
            after = page.end

    def copy_from(self, source: "Log") -> None:
        """Fill an empty log, so that every cursor of the source is sound here too."""
        for page in source.pages():
            ends = source.histories() if page.is_last else {}
            self.insert(page, {name: min(end, page.end.position) for name, end in ends.items()})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
