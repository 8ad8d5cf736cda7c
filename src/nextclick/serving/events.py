"""What the click log holds, and what a store of it must do."""

import asyncio
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import msgspec

from nextclick.index.ids import Id, session_key


class Click(msgspec.Struct, array_like=True, tag="click", gc=False):
    session_id: Id
    item_id: Id
    time: int
    id: str | None = None  # a session's clicks with one id count once

    @property
    def key(self) -> int:
        return session_key(self.session_id)


class ItemChange(msgspec.Struct, array_like=True, tag="item"):
    item_id: Id
    attributes: dict[str, Any]


class Erasure(msgspec.Struct, array_like=True, tag="erase"):
    key: int  # only the hash of the session's id outlives it


Event: TypeAlias = Click | ItemChange | Erasure
Apply: TypeAlias = Callable[[list[Event], int], None]  # events, and the position after them

encode = msgspec.json.Encoder().encode
decode: Callable[[bytes], Event] = msgspec.json.Decoder(Event).decode

EVENTS_PER_READ = 20_000


class UnavailableError(Exception):
    """The service cannot do this now. The message is safe to show, and a retry may work."""


class GapError(UnavailableError):
    """The log no longer holds events that this model lacks."""


class Reader(Protocol):
    """Positions count events from 1, and are never reused."""

    identity: str  # of the log, so that a position is never taken for another log's

    def read(self, after: int) -> tuple[list[Event], int]:
        """Some events after a position, and the position that they reach."""

    def first_position(self) -> int:
        """The position up to which retention has dropped clicks."""

    def lasting(self, until: int) -> list[Event]:
        """The item changes and erasures up to that position, which retention spares."""

    def close(self) -> None: ...


class Store(Protocol):
    """Calls the `Apply` that it was made with for durable events, in order, on the event loop."""

    problem: str  # why events are not being applied, if they are not
    pause: asyncio.Lock  # no event is applied while it is held

    def start(self, position: int) -> None:
        """Apply the events after this position."""

    async def write(self, events: list[Event]) -> list[bool]:
        """Log and apply events. Gives whether each was new."""

    async def catch_up(self) -> None:
        """Apply what other processes have logged."""

    async def trim(self, position: int, time: int) -> None:
        """Drop clicks older than `time`, among those up to `position`."""

    async def close(self) -> None: ...
