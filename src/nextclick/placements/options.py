"""List options within the service's limits, and how a request adds to those of a placement."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from nextclick.data.units import MAX_ID_BYTES
from nextclick.retrieval.options import ListOptions

MAX_LIST = 10_000
MAX_N = 1000

Text = Annotated[str, Meta(min_length=1, max_length=MAX_ID_BYTES)]
Id = Text | int
Ids = Annotated[list[Id], Meta(max_length=MAX_LIST)]


class ServedOptions(ListOptions, kw_only=True):
    n: Annotated[int, Meta(ge=1, le=MAX_N)] = 20
    offset: Annotated[int, Meta(ge=0, le=MAX_LIST)] = 0
    exclude: Ids | None = None
    only: Ids | None = None


OPTION_NAMES = ListOptions.__struct_fields__


def joined(name: str, held: Any, given: Any) -> Any:
    """An option once an arm or a request has given it. Rules join, so none is lifted by mistake."""
    if name in ("exclude", "boost"):
        return (held or []) + given if given else held
    if name in ("where", "at_most", "pin"):
        return (held or {}) | given if given else held
    return given


def with_changes(options: ListOptions, changes: dict[str, Any]) -> ListOptions:
    merged = {
        name: joined(name, getattr(options, name), value)
        for name, value in changes.items()
        if value is not None
    }
    return msgspec.structs.replace(options, **merged)
