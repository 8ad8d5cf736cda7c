"""Commands that print one list."""

from collections.abc import Iterable
from json import dumps
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from cyclopts import Parameter

from nextclick.cli.arguments import IN_FOLDER, Folder, Json, Stored, load
from nextclick.cli.list_flags import USUAL_LIST, Listing
from nextclick.data.event_types import EVENT_TYPES
from nextclick.progress import notes
from nextclick.tables import text_table

if TYPE_CHECKING:
    from nextclick import Recommendations, Recommender

Session = Annotated[
    str, Parameter(help="The session, oldest first: ITEM for a view, ITEM:cart or ITEM:purchase.")
]
Cart = Annotated[
    list[str] | None, Parameter(help="The items in the cart, in any order.", consume_multiple=True)
]
VisitorId = Annotated[str | None, Parameter(help="Whose earlier sessions to draw on.")]
SessionId = Annotated[str | None, Parameter(help="The session's id, if the model has learned it.")]


def _is_known(model: "Recommender", item: str) -> bool:
    return item in model or bool(model.item(item))


def _events(model: "Recommender", texts: Iterable[str], others: Iterable[str]) -> list[Any]:
    """Also warns of unknown items, among these and the others."""
    events = []
    for text in texts:
        item, _, kind = text.rpartition(":")
        is_typed = item and kind in EVENT_TYPES and not _is_known(model, text)
        events.append((item, kind) if is_typed else (text, "view"))
    named = [*(item for item, _ in events), *others]
    if unknown := [item for item in named if not _is_known(model, item)]:
        notes.warning("Passed over unknown items: %s", ", ".join(map(repr, unknown)))
    return events


def _cell(value: object) -> object:
    return "" if value is None else "|".join(map(str, value)) if isinstance(value, tuple) else value


def _print(model: "Recommender", found: "Recommendations", as_json: bool) -> None:
    if as_json:
        given = msgspec.to_builtins(found).items()
        print(dumps({name: value for name, value in given if value is not None}))
        return
    if found.note:
        notes.warning(found.note)
    fields = found.fields or [{"Title": model.item(item).get("title")} for item in found.items]
    names = dict.fromkeys(name for row in fields for name in row if row[name] is not None)
    columns: list[list[Any]] = [
        ["Item", *found.items],
        ["Score", *(f"{score:.4g}" for score in found.scores)],
        *([name, *(_cell(row.get(name)) for row in fields)] for name in names),
        ["Source", *found.sources],
        *([["Why", *found.reasons]] if found.reasons else []),
    ]
    print(text_table(zip(*columns, strict=True), "<>" + "<" * len(columns)))


def recommend(
    folder: Folder,
    /,
    *items: Session,
    cart: Cart = None,
    visitor_id: VisitorId = None,
    session_id: SessionId = None,
    store: Stored = IN_FOLDER,
    json: Json = False,
    listing: Listing = USUAL_LIST,
) -> None:
    """List the items most likely to be opened or bought next."""
    options, model = listing.keywords(), load(folder, store)
    events = _events(model, items, [*(cart or []), *options["pin"]])
    found = model.recommend(
        events, cart=cart, visitor_id=visitor_id, session_id=session_id, **options
    )
    _print(model, found, json)


def rank(
    folder: Folder,
    /,
    *items: Session,
    candidates: Annotated[list[str], Parameter(help="The items to order.", consume_multiple=True)],
    cart: Cart = None,
    visitor_id: VisitorId = None,
    session_id: SessionId = None,
    store: Stored = IN_FOLDER,
    json: Json = False,
    listing: Listing = USUAL_LIST,
) -> None:
    """Order given items for a session. All come back, so -n and --no-fill change nothing."""
    options, model = listing.keywords(), load(folder, store)
    del options["n"]
    events = _events(model, items, [*(cart or []), *options["pin"]])
    found = model.rank(
        events, candidates, cart=cart, visitor_id=visitor_id, session_id=session_id, **options
    )
    _print(model, found, json)
