"""The bodies of requests for lists and of events. The API description is made from these."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from nextclick.data.event_types import EventType
from nextclick.data.units import MAX_VALUE
from nextclick.placements.options import MAX_LIST, Id, ServedOptions, Text
from nextclick.retrieval.options import MAX_CANDIDATES, MAX_CART

# Not a tuple: msgspec 0.23 crashes on a union of one with constrained text.
Pair = Annotated[list[Id], Meta(min_length=2, max_length=2, description='As ["a", "cart"].')]
Cart = Annotated[list[Id], Meta(max_length=MAX_CART)]
Value = Annotated[float, Meta(ge=0, le=MAX_VALUE, description="A line's total, in money.")]
ListId = Annotated[str, Meta(max_length=64, description="Of the list that was clicked.")]
OrderId = Annotated[Id | None, Meta(description="Makes an order count once, whoever reports it.")]
Consent = Annotated[bool, Meta(description="If false, nothing is read or stored.")]


class ListQuery(ServedOptions, kw_only=True):
    """Give `items` for a stateless query, or an id to use the remembered session."""

    session_id: Id | None = None
    visitor_id: Id | None = None
    items: Annotated[list[Id | Pair], Meta(max_length=MAX_LIST)] | None = None
    cart: Cart | None = None
    click: Annotated[Id | None, Meta(description="Record this item first.")] = None
    click_id: Annotated[Id | None, Meta(description="Makes a retry count once.")] = None
    event: Annotated[EventType, Meta(description="What the click was.")] = "view"
    value: Value | None = None
    list_id: ListId | None = None
    order_id: OrderId = None
    placement: Text | None = None
    request_id: Annotated[Id | None, Meta(description="Makes a retried list count once.")] = None
    consent: Consent = True


class RankQuery(ListQuery, kw_only=True):
    candidates: Annotated[list[Id], Meta(max_length=MAX_CANDIDATES)]


class Preview(ListQuery, kw_only=True):
    definition: Annotated[dict[str, Any] | None, Meta(description="An unsaved placement.")] = None
    arm: str | None = None


class Answer(msgspec.Struct, omit_defaults=True, gc=False):
    items: list[str | int]
    scores: list[float]
    sources: list[str]
    reasons: list[str] | None = None
    fields: list[dict[str, Any]] | None = None
    list_id: str | None = None
    arm: str | None = None
    no_list: Annotated[bool, Meta(description="Show your own widget, or nothing.")] = False
    note: Annotated[
        str | None, Meta(description="How the list differs from what was asked for.")
    ] = None


class NewClick(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    item_id: Id
    session_id: Id | None = None
    visitor_id: Id | None = None
    event: Annotated[
        str, Meta(max_length=64, description="view, cart, purchase, or a usual word of a log.")
    ] = "view"
    value: Annotated[
        Annotated[float, Meta(le=MAX_VALUE)] | None,
        Meta(description="A line's total, in money. A negative one is a return, and is ignored."),
    ] = None
    time: Annotated[
        Annotated[str, Meta(max_length=64)] | int | float | None,
        Meta(description="ISO 8601 or an epoch number. By default, now."),
    ] = None
    id: Annotated[Id | None, Meta(description="Makes a retry count once.")] = None
    list_id: ListId | None = None
    order_id: OrderId = None
    consent: Consent = True


class SeenList(msgspec.Struct, forbid_unknown_fields=True):
    list_id: ListId
    session_id: Id | None = None
    visitor_id: Id | None = None


class NewClicks(msgspec.Struct, forbid_unknown_fields=True):
    clicks: Annotated[list[NewClick], Meta(max_length=MAX_LIST)] = []
    seen: Annotated[list[SeenList], Meta(max_length=MAX_LIST)] = []
    consent: Consent = True


class Accepted(msgspec.Struct):
    accepted: int
    duplicates: int
    ignored: Annotated[
        int,
        Meta(
            description="Returns, events such as remove_from_cart, a crawler's, and those "
            "from before an erasure or the retained period."
        ),
    ]


class Problem(msgspec.Struct):
    error: str
