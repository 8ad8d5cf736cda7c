"""How long a list can be under its caps, so that it ends when every value is at its cap."""

from typing import NamedTuple

import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.data.timestamps import wall_clock
from nextclick.index.layout import LOW
from nextclick.jit import Array
from nextclick.retrieval.engine import Request
from nextclick.retrieval.filter_cache import FilterCache
from nextclick.retrieval.filters import Filters
from nextclick.retrieval.options import ListOptions, Where
from nextclick.threads import before_waiting

_MOST_KEPT = 64
_FEW_VALUES = 1000  # an attribute with more is not worth a pass over the catalogue


class _ItemCounts(NamedTuple):
    version: int  # of the filter cache
    until: float  # when the clock may change what the filters let through
    permitted: Array  # held, so that no other array takes its id
    by_code: Array  # the first is of the items without a value


class CapLimits:
    def __init__(self, catalogue: Catalogue, cache: FilterCache) -> None:
        self._catalogue, self._cache = catalogue, cache
        self._kept: dict[tuple[str, int], _ItemCounts] = {}

    def shortened(self, request: Request, options: ListOptions) -> Request:
        """The same list, from a request for no more items than its caps can admit."""
        catalogue, n = self._catalogue, request.n
        # Pins take up caps ahead of other items, and no cap holds an item outside the table.
        if len(request.rules.pins) or not catalogue.closed:
            return request
        for name, most in (options.at_most or {}).items():
            values = catalogue.columns[catalogue.name_of(str(name))].values
            if most and len(values) <= _FEW_VALUES and "list" not in values.kinds():
                n = min(n, self._longest(str(name), int(most), request.filters, options.where))
        return request if n == request.n else request._replace(n=max(n, 1))

    def _longest(self, name: str, most: int, filters: Filters, where: Where | None) -> int:
        key, version = (name, id(filters.permitted)), self._cache.version
        counts = self._kept.get(key)
        if counts is None or counts.version != version or wall_clock() >= counts.until:
            before_waiting()
            until, items = self._cache.valid_until(where), filters.table & LOW
            codes = self._cache.codes_of(name)[items[filters.permitted[items]]]
            counts = _ItemCounts(version, until, filters.permitted, np.bincount(codes, minlength=1))
            if len(self._kept) >= _MOST_KEPT:
                self._kept = {}
            self._kept[key] = counts
        return int(counts.by_code[0] + np.minimum(counts.by_code[1:], most).sum())
