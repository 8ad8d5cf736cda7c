"""What the event log holds."""

from collections.abc import Callable
from typing import Any, TypeAlias

import msgspec

from nextclick.data.events import Event
from nextclick.data.ids import Id


class _Record(msgspec.Struct, array_like=True, tag_field="kind", gc=False):
    """The log stores fields by their order, so new ones go last. Times are in microseconds."""


class ItemChange(_Record, tag="item"):
    item_id: Id
    attributes: dict[str, Any]
    time: int = 0


class BulkChange(_Record, tag="items"):
    """A bulk merge, replacement or removal."""

    change: bytes  # as the catalogue serialises it
    time: int


class ItemTable(_Record, tag="table"):
    """The item table that a model was fitted with. It belongs to a base, and is never logged."""

    columns: list[str]
    time: int


class Erasure(_Record, tag="erase"):
    """Only the hashes of the ids outlive it."""

    key: int  # of a session, or of a visitor
    time: int = 0
    by_visitor: bool = False
    # These come from the model, as a later file may name sessions otherwise.
    sessions: list[int] = []  # the keys of the sessions that are linked to the visitor
    visits: list[tuple[int, int, int]] = []  # a session's visitor, first time and last time

    @property
    def session_keys(self) -> list[int]:
        return self.sessions if self.by_visitor else [self.key]


class ErasureTraces(_Record, tag="traces"):
    """What is left of erased events, to cancel their rows in a file that has other ids."""

    events: list[tuple[int, int, int]]  # an item's key, a type, and minutes since 1970
    time: int


class RobotVerdict(_Record, tag="robot"):
    """A page's visitor is set aside as a robot, or restored. The latest on a visitor holds."""

    visitor: int
    time: int
    is_robot: bool
    reason: str
    group: int  # which those who were found together share


class PlacementChange(_Record, tag="placement"):
    name: str
    definition: dict[str, Any] | None  # None removes it
    time: int
    if_match: list[str] | None = None  # it holds only if the placement then has one of these ETags


class Impression(_Record, tag="impression"):
    """A list that was served through a placement, or the page's report that it was seen."""

    list_id: str  # it names the experiment and the arm
    session: int  # keys, or 0
    visitor: int
    time: int
    anonymous: int = 0  # the visitor's key before signing in
    seen: bool = False
    may_repeat: bool = False  # whether a retry would have the same list_id
    # For the audit trail, and only of a served list.
    session_id: Id | None = None
    visitor_id: Id | None = None
    items: list[Id] | None = None


class ImpressionBatch(_Record, tag="impressions"):
    """The impressions of one commit, as format version 2 logged them. They hold only keys."""

    impressions: list[Impression]
    time: int


class Arrival(_Record, tag="arrival"):
    """When the events after it reached the service, as some of them are dated earlier."""

    time: int


class SignIn(_Record, tag="sign-in"):
    """The session is the visitor's, who also has the key `anonymous` unless that is 0."""

    session: int
    visitor: int
    time: int
    anonymous: int


class KeyedEvent(Event, tag="keyed"):
    """An event that was logged again from a snapshot, which has only the keys of its ids."""

    @property
    def visitor(self) -> int:
        return int(self.visitor_id or 0)

    @property
    def session(self) -> int:
        return int(self.session_id or 0)


ItemStatement: TypeAlias = ItemChange | BulkChange
Statement: TypeAlias = (
    ItemStatement | ItemTable | Erasure | ErasureTraces | PlacementChange | RobotVerdict
)
Counted: TypeAlias = Impression | ImpressionBatch | SignIn | Arrival  # the model learns none
Record: TypeAlias = Event | KeyedEvent | Statement | Counted

encode = msgspec.json.Encoder().encode
decode: Callable[[bytes], Record] = msgspec.json.Decoder(Record).decode


class UnavailableError(Exception):
    """The service cannot do this now. The message is safe to show, and a retry may work."""
