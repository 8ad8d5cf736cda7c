"""Ordering given items, such as a category page: a list of just those, then what it left out."""

from collections.abc import Iterable

import numpy as np

from nextclick.data.ids import NONE, Id, plain_id
from nextclick.errors import InputError, as_list
from nextclick.index.index import Index
from nextclick.retrieval.engine import Request
from nextclick.retrieval.filter_cache import FilterCache
from nextclick.retrieval.options import MAX_CANDIDATES
from nextclick.runtime.results import Recommendations

_REASONS = {
    "unknown": "Put last, as the model does not know it",
    "unavailable": "Put last, as it is not available",
    "excluded": "Put last, as a filter leaves it out, or it is a repeat or was carted or bought",
}


class Ranking:
    """The distinct candidates of one call. Each keeps the spelling that the caller gave it."""

    def __init__(self, index: Index, cache: FilterCache, candidates: Iterable[Id]) -> None:
        if len(given := as_list("candidates", candidates)) > MAX_CANDIDATES:
            raise InputError(f"rank takes up to {MAX_CANDIDATES:,} candidates, not {len(given):,}")
        numbers = index.vocabulary.find_all(given)
        # By item number, or by text for an id without one.
        self.ids: dict[int | str, Id] = dict(zip(numbers, given, strict=True))
        if len(self.ids) < len(given) or NONE in self.ids:
            self.ids = {}
            for number, item in zip(numbers, given, strict=True):
                self.ids.setdefault(str(plain_id(item)) if number == NONE else number, item)
            numbers = [key for key in self.ids if isinstance(key, int)]
        items = np.sort(np.array(numbers, np.uint32))  # so that no tie depends on the given order
        items = items[items < index.total("items")]
        self._known = items[(index.arrays.items["degree"][items] > 0) | (cache.rows[items] > 0)]
        self._available = cache.plain.permitted

    def narrow(self, request: Request) -> Request:
        """The same request, for a list of all the candidates that its filters let through."""
        if request.offset:
            raise InputError("rank returns every candidate, so it takes no offset")
        filters, known = request.filters, self._known
        only = known[np.isin(known, filters.only)] if filters.restricted else known
        return Request(
            max(len(only), 1),
            request.repeats,
            True,
            filters._replace(only=only, restricted=True, active=True),
            request.goal,
            only,
            request.rules._replace(active=True),
        )

    def complete(self, found: Recommendations, listed: list[int]) -> None:
        """Add the candidates that are not among the listed items' numbers, in their given order."""
        if len(listed) == len(self.ids):
            return
        placed, known = set(listed), set(self._known.tolist())
        for key, item in self.ids.items():
            if key in placed:
                continue
            source = "unknown"
            if key in known:
                source = "excluded" if self._available[int(key)] else "unavailable"
            found.items.append(item)
            found.scores.append(0.0)
            found.sources.append(source)
            if found.reasons is not None:
                found.reasons.append(_REASONS[source])
