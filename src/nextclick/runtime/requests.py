"""From the options of a list to what the kernel takes. This is the one place that checks them."""

import math
from typing import Any

import msgspec
import numpy as np

from nextclick.catalogue.catalogue import ALL_FIELDS as ALL_FIELDS
from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.roles import plain
from nextclick.catalogue.schedule import PRICE
from nextclick.data.timestamps import wall_clock
from nextclick.errors import InputError, as_list, whole_number
from nextclick.index.index import Index
from nextclick.jit import Array
from nextclick.jit.references import records_with_references
from nextclick.retrieval.attributes import (
    ATTRIBUTE,
    BOUND_CELLS,
    AttributeCodes,
    Groups,
    new_groups,
)
from nextclick.retrieval.engine import BOOST, NO_RULES, PIN, ListRules, Request
from nextclick.retrieval.filter_cache import FilterCache
from nextclick.retrieval.filters import NO_ITEMS, Filters
from nextclick.retrieval.options import MAX_N, REVENUE_GOAL, VIEW_GOAL, ListOptions, choice_number
from nextclick.runtime.cap_limits import CapLimits
from nextclick.runtime.rule_checks import (
    Comparison,
    Conditions,
    checked_boosts,
    checked_caps,
    checked_pins,
    split_where,
)
from nextclick.threads import before_waiting

_MOST_KEPT, _MOST_COMPARED = 128, 60  # requests; attributes, as each needs a bit
_BOUND = AttributeCodes(NO_ITEMS, 0, BOUND_CELLS)

_key = msgspec.msgpack.Encoder().encode


class _Kept(msgspec.Struct):
    request: Request
    version: int  # of the filter cache
    items: int  # how many there were
    until: float  # when the clock changes it


def _bits(relative: dict[Comparison, bool], names: list[Comparison]) -> tuple[int, int]:
    """`same` and `different`, as in Filters."""
    bits = [(1 << names.index(name), same) for name, same in relative.items()]
    return sum(bit for bit, same in bits if same), sum(bit for bit, same in bits if not same)


class Requests:
    """Makes requests for one index and catalogue, and keeps those that are asked for again."""

    def __init__(self, index: Index, catalogue: Catalogue, filter_cache: FilterCache) -> None:
        self._index, self._catalogue, self._cache = index, catalogue, filter_cache
        self._cap_limits = CapLimits(catalogue, filter_cache)
        self._kept: dict[bytes | None, _Kept | None] = {}
        self._groups: dict[str, tuple[int, Array, Groups]] = {}  # with their version and codes
        self._read: set[str] = set()  # attributes whose arrays are built

    def make(self, options: ListOptions, may_fill: bool, ranks: bool = False) -> Request:
        """All is kept but `exclude` and `only`, which differ from one visitor to the next.

        If it `ranks` given items, variants have no cap, and caps do not shorten it.
        """
        index = self._index
        for_sales = options.goal != "view" and index.total("conversions") > 0
        fill = may_fill and options.fill
        choices = options.n, options.offset, options.goal, options.repeats, fill, for_sales, ranks
        rules = options.where, options.at_most, options.boost, options.pin
        try:
            key = _key(choices + rules)
        except (TypeError, ValueError, OverflowError, RecursionError):  # such as NumPy's values
            key = None
        kept = self._kept.get(key)
        if not (
            kept
            and kept.version == self._cache.version
            and kept.items == len(index.vocabulary.ids)
            and (kept.until == math.inf or wall_clock() < kept.until)
        ):
            kept = self._build(options, bool(fill), for_sales, ranks)
            self._keep(key, kept)
        request = kept.request
        if options.exclude is not None or options.only is not None:
            request = request._replace(filters=self._with_named_items(request.filters, options))
        if options.at_most and not ranks:
            request = self._cap_limits.shortened(request, options)
        if options.fields is not None:
            self._check_fields(options.fields)
        return request

    def _keep(self, key: bytes | None, built: _Kept) -> None:
        """From its second use, which tells the filter cache that it is regular."""
        is_regular = key is not None and key in self._kept
        if len(self._kept) >= _MOST_KEPT:
            self._kept = {}
        self._kept[key] = built if is_regular else None

    def _build(self, options: ListOptions, fill: bool, for_sales: bool, ranks: bool) -> _Kept:
        cache, vocabulary = self._cache, self._index.vocabulary
        version, items = cache.version, len(vocabulary.ids)
        offset = whole_number("offset", options.offset, 0, MAX_N)
        n = min(whole_number("n", options.n, 1, MAX_N) + offset, items or 1)
        goal = choice_number("goal", options.goal)
        repeats = choice_number("repeats", options.repeats)
        priced, variant = goal == REVENUE_GOAL, None if ranks else cache.variant_name
        given = options.where, options.at_most, options.boost
        if priced or variant or any(rule is not None for rule in given):
            until, filters, rules = self._filters_and_rules(options, priced, variant)
        else:
            until, filters, rules = cache.valid_until(None), cache.plain, NO_RULES
        if options.pin is not None and (pins := checked_pins(options.pin)):
            found = [(vocabulary.find(item), place - 1) for place, item in pins]
            rules = rules._replace(active=True, pins=np.array(found, PIN))
        goal = goal if for_sales else VIEW_GOAL
        request = Request(n, repeats, fill, filters, goal, NO_ITEMS, rules, offset)
        return _Kept(request, version, items, until)

    def _with_named_items(self, filters: Filters, options: ListOptions) -> Filters:
        find_all = self._index.vocabulary.find_all
        if options.exclude is not None:
            excluded = np.array(find_all(as_list("exclude", options.exclude)), np.uint32)
            filters = filters._replace(exclude=excluded, active=True)
        if options.only is not None:
            only = np.fromiter(set(find_all(as_list("only", options.only))), np.uint32)
            filters = filters._replace(only=only, restricted=True, active=True)
        return filters

    def _check_fields(self, fields: Any) -> None:
        for name in as_list("fields", fields):
            if name != ALL_FIELDS:
                self._name_in("fields", name)

    def _name_in(self, rule: str, name: Any) -> str:
        try:
            return self._catalogue.name_of(str(name))
        except InputError as error:
            raise InputError(f"in {rule}, {error}") from None

    def _named(self, rule: str, conditions: Conditions) -> Conditions:
        """With the catalogue's spelling of each attribute that is compared."""
        for name in conditions.absolute:
            self._name_in(rule, name)
        relative = {}
        for (asked, sign), holds in conditions.relative.items():
            name = self._name_in(rule, asked)
            is_price_in_force = sign and plain(asked) == PRICE
            relative[Comparison(PRICE if is_price_in_force else name, sign)] = holds
        return Conditions(conditions.absolute, relative)

    def _filters_and_rules(
        self, options: ListOptions, priced: bool, variant: str | None
    ) -> tuple[float, Filters, ListRules]:
        """They come after the time until which they hold."""
        cache, where = self._cache, self._named("where", split_where(options.where))
        boosts = [
            (self._named("boost", wanted), by) for wanted, by in checked_boosts(options.boost)
        ]
        caps = {} if variant is None else {variant: 1}
        for name, most in checked_caps(options.at_most).items():
            caps[self._name_in("at_most", name)] = most
        caps = {name: most for name, most in caps.items() if most}
        compared = [*where.relative, *(name for wanted, _ in boosts for name in wanted.relative)]
        if len(compared := list(dict.fromkeys(compared))) > _MOST_COMPARED:
            raise InputError(f"a list compares at most {_MOST_COMPARED} attributes with same")
        names = list(dict.fromkeys([*compared, *map(Comparison, caps)]))

        # Each is read first, as another thread may move the filters on at any time.
        wheres = [None, where.absolute, *(wanted.absolute for wanted, _ in boosts)]
        until = min(map(cache.valid_until, wheres))
        filters = cache.filters(where.absolute)
        weights = [
            (cache.filters(wanted.absolute).permitted, *_bits(wanted.relative, names), by)
            for wanted, by in boosts
        ]
        values = [_BOUND if sign else self._values(name) for name, sign in names]
        cells = np.cumsum([len(filters.permitted), *(each.value_count for each in values)]).tolist()
        rows = [
            self._attribute(name, each, first, caps)
            for name, each, first in zip(names, values, cells, strict=False)
        ]
        same, different = _bits(where.relative, names)
        filters = filters._replace(
            active=filters.active or bool(where.relative),
            attributes=records_with_references(rows, ATTRIBUTE),
            same=same,
            different=different,
        )
        prices, top_price = self._prices() if priced else (NO_RULES.prices, 1.0)
        rules = ListRules(
            active=bool(caps or boosts or priced),
            has_caps=bool(caps),
            cells=cells[-1],
            compared=(1 << len(compared)) - 1,
            boosts=records_with_references(weights, BOOST),
            prices=prices,
            top_weight=math.prod((max(by, 1.0) for _, by in boosts), start=top_price),
        )
        shared = [at for at in range(len(names)) if same >> at & 1 and not names[at].sign]
        if shared:  # the attribute with the most values has the smallest groups
            at = max(shared, key=lambda at: values[at].value_count)
            groups = self._groups_of(names[at].name, values[at])
            rules = rules._replace(groups=groups, first_group=cells[at])
        return until, filters, rules

    def _attribute(
        self, compared: Comparison, values: AttributeCodes, first_cell: int, caps: dict[str, int]
    ) -> tuple[Any, ...]:
        """The fields of an ATTRIBUTE."""
        name, sign = compared
        most, numbers = (0, self._cache.numbers_of(name)) if sign else (caps.get(name, 0), NO_ITEMS)
        coded = values.codes, values.starts, values.members, values.code_count
        return *coded, first_cell, most, numbers, sign

    def _prices(self) -> tuple[Array, float]:
        """By item, and the highest."""
        prices, highest = self._cache.prices(), self._cache.top_price
        if not highest > 0:
            raise InputError(
                "the goal 'revenue' needs prices, and no item has one; give an item table with a "
                "price column, or ask for the goal 'purchase'"
            )
        return prices, highest

    def _values(self, name: str) -> AttributeCodes:
        if name not in self._read and name != self._cache.variant_name:
            before_waiting()
        codes, values = self._cache.codes_of(name), self._catalogue.columns[name].values
        self._read.add(name)
        if "list" not in values.kinds():
            return AttributeCodes(codes, len(values), len(values))
        starts, members = self._cache.members_of(name)
        return AttributeCodes(codes, len(starts) - 1, len(members), starts, members)

    def _groups_of(self, name: str, values: AttributeCodes) -> Groups:
        version = self._cache.version
        made_at, made_of, groups = self._groups.get(name, (-1, NO_ITEMS, NO_RULES.groups))
        is_whole = len(groups.starts) == values.value_count + 1
        if not is_whole or (made_at != version and not np.array_equal(made_of, values.codes)):
            before_waiting()
            made_of = values.codes.copy()
            groups = new_groups(values._replace(codes=made_of))
        self._groups[name] = version, made_of, groups
        return groups
