"""Joining an item table to a log: which column holds the log's ids, and how many it covers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nextclick.catalogue.roles import ROLES, plain, with_role
from nextclick.data.ids import NONE, Id
from nextclick.data.text_arrays import Texts
from nextclick.errors import InputError
from nextclick.jit import Array

if TYPE_CHECKING:
    import polars as pl

LEAST_COVERED = 0.2  # of a log's events, for a table that closes the catalogue

_OTHER_KEYS = "id handle urlhandle sku variantsku variantid stockcode code slug gtin ean mpn"


class KnownItems(NamedTuple):
    """Ids that a table should hold, or a sample of them."""

    ids: Sequence[Id]
    events: Array  # how many each has
    attributes: Collection[str] = ()  # of the present catalogue, which therefore are not its ids


@dataclass(frozen=True)
class Coverage:
    """How much of a log an item table describes.

    Attributes:
        events: The share of the log's events whose item is in the table.
        items: The share of the log's items that are in it.
        missing: The most visited of those that are not.
    """

    events: float
    items: float
    missing: list[Id]

    @classmethod
    def of(cls, known: KnownItems, rows: Array) -> "Coverage | None":
        """`rows` are the known items' in the table, or NONE. None for a log without events."""
        if not known.events.any():
            return None
        found, clicked = rows != NONE, known.events > 0
        absent = np.flatnonzero(clicked & ~found)
        worst = absent[np.argsort(-known.events[absent], kind="stable")[:3]]
        share = known.events[found].sum() / known.events.sum()
        return cls(float(share), float(found[clicked].mean()), [known.ids[at] for at in worst])

    def fault(self, key: str, ids: Texts) -> str:
        """Why a table that covers this little cannot be the whole catalogue, if it cannot."""
        if self.events >= LEAST_COVERED:
            return ""
        own = [ids[at].decode(errors="replace") for at in range(min(len(ids), 3))]
        return (
            f"the item table describes the items of only {self.events:.0%} of the log's events, "
            f"and no other item would be listed. The log has ids such as "
            f"{', '.join(map(repr, self.missing))}; the table's column {key!r} has "
            f"{', '.join(map(repr, own)) or 'none'}. Give the table a column item_id with the "
            "log's ids or, if it is meant to describe only some items, give --open-catalogue "
            "(open_catalogue=True)"
        )


def _named_keys(names: list[str], chosen: str | None) -> list[str]:
    """The columns that may hold ids, the likeliest first."""
    from nextclick.readers.column_names import named

    by_plain = {plain(name): name for name in reversed(names)}
    usual = [name for name in named("item", names) if plain(name) not in ROLES["title"]]
    if "id" in by_plain:  # beside "id", "product" and "url" are attributes
        usual = [name for name in usual if plain(name).endswith("id")]
    first = [by_plain.get(plain(chosen or "\0")), by_plain.get("itemid")]
    handles = map(by_plain.get, ("handle", "urlhandle")) if "id" not in by_plain else ()
    keys = [*first, *handles, *usual, *map(by_plain.get, _OTHER_KEYS.split())]
    return list(dict.fromkeys(filter(None, keys)))


def _matches(frame: "pl.DataFrame", names: list[str], known: KnownItems) -> dict[str, int]:
    """How many of the known ids each of these columns holds."""
    import polars as pl

    ids = pl.Series(list(map(str, known.ids[:: len(known.ids) // 20_000 + 1]))).implode()
    texts = (frame[name].str.slice(1) for name in names)
    return {text.name: text.filter(text.is_in(ids)).n_unique() for text in texts}


def choose_key(
    frame: "pl.DataFrame", chosen: str | None, known: KnownItems | None, source: str
) -> str:
    """The column of ids: the likeliest by its name, unless another matches the log far better."""
    from nextclick.readers.parts import listed

    keys = _named_keys(frame.columns, chosen)
    if known is not None and len(known.ids):
        loose = ROLES["variant"] + ROLES["link"] + ROLES["title"]
        held = set(map(plain, known.attributes))
        free = [name for name in frame.columns if plain(name) not in held]
        others = [name for name in free if not keys or plain(name) in loose]
        keys = [name for name in keys if name in free] or keys
        tried = list(dict.fromkeys(keys + others))
        # The catalogue has this column as an attribute, so it was joined by another.
        is_doubtful = bool(keys) and keys[0] in known.attributes and keys[0] != chosen
        if is_doubtful or len(tried) > len(keys[:1]):
            matches = _matches(frame, tried, known)
            best = max(matches, key=matches.__getitem__)
            if matches[best] > (1.5 * matches[keys[0]] if keys else 0):
                return best
            if is_doubtful and not matches[best]:
                if group := with_role("variant", others):
                    return group
                if plain(keys[0]) not in ("id", "itemid"):
                    raise InputError(
                        f"{source} names its items by {keys[0]!r}, which is an attribute in the "
                        "catalogue, and matches none of its ids; add a column item_id"
                    )
    if not keys:
        raise InputError(
            f"{source} has no column of item ids that is known by name or matches the log; its "
            f"columns are {listed(frame.columns)}. Rename the one with the ids to item_id"
        )
    return keys[0]
