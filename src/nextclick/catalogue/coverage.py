"""How much of a log an item table covers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextclick.data.ids import NONE, Id
from nextclick.data.text_arrays import Texts
from nextclick.jit import Array

LEAST_COVERED = 0.2  # of a log's events, for a table that closes the catalogue


class KnownItems(NamedTuple):
    """Ids that a table should hold, or a sample of them."""

    ids: Sequence[Id]
    events: Array  # how many each has
    attributes: Collection[str] = ()  # of the present catalogue, which therefore are not its ids
    named_columns: Mapping[str, str] = {}  # that it remembers, by role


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
            f"{', '.join(map(repr, own)) or 'none'}. Name the column with the log's ids, as in "
            "--column id=item_id, or, if the table is meant to describe only some items, give "
            "--open-catalogue"
        )
