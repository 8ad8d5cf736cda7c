"""What queries return."""

from collections.abc import Mapping, Sequence
from typing import Any, overload

import msgspec

from nextclick.catalogue.values import Value
from nextclick.data.ids import Id
from nextclick.retrieval.engine import Lists, Request

PINNED = "pinned"


class Recommendations(msgspec.Struct, frozen=True):
    """One list, best first.

    Attributes:
        items: The items' ids.
        scores: The model's score for each, times any boosts and price; 0 for the fill and pins.
        sources: For each, the model's name, or "trending" for the fill, or "pinned". `rank` adds
            "unknown", "unavailable" and "excluded" for the items that it puts last.
        reasons: With `explain`, the strongest reason for each.
        fields: With `fields`, those attributes of each, and None for one that it lacks.
        note: How the list differs from what was asked for, such as a goal that has no events yet.
    """

    items: list[Id]
    scores: list[float]
    sources: list[str]
    reasons: list[str] | None = None
    fields: list[dict[str, Value]] | None = None
    note: str | None = None

    def __len__(self) -> int:
        return len(self.items)


def read_row(
    lists: Lists, row: int, ids: Sequence[Id] | Mapping[Any, Id], model: str, request: Request
) -> Recommendations:
    first, (count, scored) = request.offset, lists.counts[row].tolist()
    items, scores = lists.items[row, first:count].tolist(), lists.scores[row, first:count].tolist()
    sources = [model] * scored + ["trending"] * (count - scored)
    del sources[:first]
    if request.rules.has_caps and len(request.to_rank):  # what a cap passed over follows the fill
        sources = [model if score else name for score, name in zip(scores, sources, strict=True)]
    if len(request.rules.pins):
        pinned = set(request.rules.pins["item"].tolist())
        sources = [
            PINNED if it in pinned else name for it, name in zip(items, sources, strict=True)
        ]
    return Recommendations([ids[item] for item in items], scores, sources)


def with_rule(reason: str, source: str, boost: float) -> str:
    """A listed item's reason, with the rule that placed it, if any did."""
    if source == PINNED:
        return "Pinned by a rule"
    if boost == 1:
        return reason
    return f"{'Boosted' if boost > 1 else 'Buried'} by a rule (score times {boost:g}). {reason}"


class Batch(Sequence[Recommendations]):
    """Many lists, kept as arrays until each is asked for."""

    def __init__(
        self, lists: Lists, ids: Sequence[Id], model: str, request: Request, note: str | None
    ) -> None:
        self._lists, self._ids, self._model = lists, ids, model
        self._request, self._note = request, note

    def __len__(self) -> int:
        return len(self._lists.counts)

    @overload
    def __getitem__(self, row: int) -> Recommendations: ...
    @overload
    def __getitem__(self, row: slice) -> "Batch": ...
    def __getitem__(self, row: int | slice) -> "Recommendations | Batch":
        if isinstance(row, slice):
            lists = Lists(*(column[row] for column in self._lists))
            return Batch(lists, self._ids, self._model, self._request, self._note)
        found = read_row(self._lists, row, self._ids, self._model, self._request)
        return msgspec.structs.replace(found, note=self._note) if self._note else found

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} lists from {self._model}>"
