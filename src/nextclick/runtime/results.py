"""What queries return."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, overload

import msgspec

from nextclick.catalogue.values import Value
from nextclick.data.ids import Id
from nextclick.retrieval.engine import Lists, Request

PINNED = "pinned"

# One row of each of `Lists`. A few values are read sooner through a view than through an array.
Row: TypeAlias = tuple[Any, Any, Any]


class Recommendations(msgspec.Struct, frozen=True, gc=False):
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


def row_of(lists: Lists, row: int) -> Row:
    return lists.items[row].data, lists.scores[row].data, lists.counts[row].data


def items_in(row: Row) -> list[int]:
    """The numbers of a list's items, from its very first place."""
    numbers, _, (count, _) = row
    return list(numbers[:count])


def _sources_under_rules(
    items: Sequence[int], scores: list[float], sources: list[str], model: str, request: Request
) -> list[str]:
    if request.rules.has_caps and len(request.to_rank):  # what a cap passed over follows the fill
        sources = [model if score else name for score, name in zip(scores, sources, strict=True)]
    if len(request.rules.pins):
        pinned = set(request.rules.pins["item"].tolist())
        return [PINNED if it in pinned else name for it, name in zip(items, sources, strict=True)]
    return sources


def read_row(
    row: Row, ids: Sequence[Id] | Mapping[Any, Id], model: str, request: Request
) -> Recommendations:
    numbers, all_scores, (count, scored) = row
    first = request.offset
    items, scores = numbers[first:count], all_scores[first:count].tolist()
    sources = [model] * len(scores)
    if scored < count:
        sources = ([model] * scored + ["trending"] * (count - scored))[first:]
    if request.rules.active:
        sources = _sources_under_rules(items, scores, sources, model, request)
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
        found = read_row(row_of(self._lists, row), self._ids, self._model, self._request)
        return msgspec.structs.replace(found, note=self._note) if self._note else found

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} lists from {self._model}>"
