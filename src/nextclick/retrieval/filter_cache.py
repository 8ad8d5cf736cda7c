"""The catalogue by item number: which items may be listed, and arrays of their attributes."""

import math
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import PRESENT
from nextclick.catalogue.roles import plain
from nextclick.catalogue.schedule import PRICE
from nextclick.catalogue.terms import by_members
from nextclick.catalogue.where import Condition, check_ordered, check_where
from nextclick.data.text_arrays import Growing, give_way
from nextclick.data.timestamps import wall_clock
from nextclick.errors import InputError
from nextclick.index.index import Index
from nextclick.index.layout import LOW
from nextclick.jit import Array
from nextclick.retrieval import item_values
from nextclick.retrieval.filters import NO_ITEMS, Filters
from nextclick.retrieval.item_values import Form
from nextclick.retrieval.timetable import Timetable
from nextclick.threads import before_waiting

MAX_FILTERS, CACHE_BYTES = 256, 1 << 27
MAX_BEHIND = 2000  # changed rows, after which a filter that nobody used is dropped
_ITEMS_PER_TURN = 1 << 16
_NO_PRICES = np.empty(0, np.float32)

_key = msgspec.json.Encoder(
    enc_hook=lambda v: v.tolist() if hasattr(v, "tolist") else repr(v)
).encode


class _Test(NamedTuple):
    """A condition on an attribute."""

    name: str
    condition: Condition
    on_sale: Condition | None  # the same on the sale price, for the price in force


class _Entry:
    """One `where`. It takes in changed rows when it is next used, so a change pays for none."""

    def __init__(self, where: Mapping[str, Any], tests: list[_Test], now: int) -> None:
        self.where, self.tests, self.uses = where, tests, 0
        self.time, self.until = now, -math.inf  # it is right from the one, and before the other
        self.lapsed = 0  # rows of its table that have ceased to fit
        self.filters: Filters | None = None
        self.changed: list[int] = []

    def size(self) -> int:
        """The bytes of its part of the table."""
        return self.filters.table.nbytes if self.filters else 0


class FilterCache:
    """A `where` costs one pass over the catalogue when first used, which keeps no one else waiting.

    Arrays by item number have room for all items that the index can take, and follow changes.
    The clock is one more source of changes: timetables name the rows to look at again.

    Attributes:
        numbers: The item of each row of the catalogue.
        rows: The row of each item, plus one; 0 for an item that is not in the catalogue.
        version: Moves on with every change to the catalogue.
        top_price: No price in force is higher, once `prices` has been called.
    """

    def __init__(self, index: Index, catalogue: Catalogue, numbers: Array | None = None) -> None:
        """`numbers` are those of the first rows, as far as they are known."""
        self._index, self._catalogue, self._lock = index, catalogue, catalogue.lock
        self._numbers = Growing(NO_ITEMS if numbers is None else numbers)
        self._room, self.version = len(index.arrays.items), 0
        self.rows = np.zeros(self._room, np.uint32)
        self._number_rows(0, locked=False)
        self._note_rows(np.arange(len(catalogue)))
        self._schedule, self._timetable = catalogue.schedule(), Timetable()
        self._dates: dict[str, Timetable] = {}  # of the attributes that `within` has been asked of
        self._time = wall_clock()
        self._note_moments(np.arange(len(catalogue)))
        permitted = np.zeros(self._room, bool) if catalogue.closed else np.ones(self._room, bool)
        permitted[self.numbers] = listable = catalogue.listable(slice(None), self._time)
        active = catalogue.closed or not listable.all()
        table = self._table_of(np.flatnonzero(listable))
        self._plain = Filters(
            NO_ITEMS, NO_ITEMS, False, permitted, active, rows=self.rows, table=table
        )
        self._entries: dict[bytes, _Entry] = {}
        self._arrays: dict[tuple[str, Form], Array] = {}
        self._price, self.top_price = catalogue.role(PRICE), 0.0
        self._variant = catalogue.role("variant") if catalogue.reads_feeds else None

    def _number_rows(self, first: int, locked: bool) -> None:
        index, known = self._index, len(self._numbers.array)
        self.numbers = self._numbers.extend(self._catalogue.number_in(index.vocabulary, known))
        count = int(self.numbers[first:].max(initial=0)) + (first < len(self.numbers))
        if locked:
            index.add_items(count)
        while (items := index.total("items")) < count:
            index.lock.acquire_write()
            try:
                index.add_items(min(count, items + _ITEMS_PER_TURN))
            finally:
                index.lock.release_write()
            give_way()

    def _note_rows(self, rows: Array) -> None:
        is_held = self._catalogue.states[rows] == PRESENT
        self.rows[self.numbers[rows]] = np.where(is_held, rows + 1, 0)

    def _note_moments(self, rows: Array) -> None:
        for moments in self._schedule.moments(rows):
            self._timetable.add(np.where(moments > self._time, moments, np.nan), rows)
        self._until = self._timetable.next_after(self._time)
        for name, dates in self._dates.items():
            dates.add(self._catalogue.columns[name].periods(rows)[0], rows)

    def _table_of(self, rows: Array) -> Array:
        """The entries of these rows, as `Filters.table` has them."""
        entries: Array = rows.astype(np.int64) << 32 | self.numbers[rows]
        return entries

    def _with_rows(self, filters: Filters, rows: Array) -> Filters:
        """With these rows in its table. Those that no longer fit stay, and are passed over."""
        table, entries = filters.table, np.unique(self._table_of(rows))
        places = np.searchsorted(table, entries)
        is_new = places == np.searchsorted(table, entries, side="right")
        if not is_new.any():
            return filters
        return filters._replace(table=np.insert(table, places[is_new], entries[is_new]))

    def follow(self, rows: Array) -> None:
        """Take in changed or new rows. Hold the index's write lock and the catalogue's lock."""
        changed, self._schedule = rows.tolist(), self._catalogue.schedule()
        self._number_rows(len(self.numbers), locked=True)
        self._note_rows(rows)
        self._keep_time()
        self._note_moments(rows)
        self._look_again(rows)
        for key, entry in list(self._entries.items()):
            entry.changed += changed
            if len(entry.changed) > MAX_BEHIND:
                del self._entries[key]
        self.version += 1

    def _look_again(self, rows: Array) -> None:
        items, listable = self.numbers[rows], self._catalogue.listable(rows, self._time)
        self._plain.permitted[items] = listable
        filters = self._with_rows(self._plain, rows[listable])
        self._plain = filters._replace(active=filters.active or not listable.all())
        for (name, form), array in self._arrays.items():
            array[items] = self._gathered(name, form, rows)

    def _keep_time(self) -> None:
        """Move to the present, and take in the expiries and sales that have come due."""
        with self._lock:
            before, self._time = self._time, max(self._time, wall_clock())
            if self._time >= self._until:
                self._look_again(self._timetable.between(before, self._time))
                self._until = self._timetable.next_after(self._time)

    @property
    def plain(self) -> Filters:
        """What may be listed when there is no `where`."""
        if self._until < math.inf and wall_clock() >= self._until:
            self._keep_time()
        return self._plain

    def valid_until(self, where: Mapping[str, Any] | None) -> float:
        """When the clock next changes what `filters` last gave."""
        if not where:
            return self._until
        _, entry = self._built(where)
        return entry.until if entry and not entry.changed else -math.inf

    def prepare_like(self, other: "FilterCache") -> None:
        """Build what another has in use, so that no query waits when this one takes its place."""
        self.version = other.version + 1
        for name, form in list(other._arrays):
            if name in self._catalogue.columns or (name == PRICE and self._price):
                self._by_item(name, form)
        self.variants()
        for entry in list(other._entries.values()):
            try:
                if entry.uses > 1:
                    self.filters(entry.where)
                    self._entries[_key(entry.where)].uses = 2
            except InputError:  # its attribute has gone, which its next user will be told
                continue
            give_way()

    def _built(self, where: Any) -> tuple[bytes, _Entry | None]:
        try:
            key = _key(where)
        except (TypeError, ValueError, OverflowError, RecursionError):
            check_where(where)
            raise InputError("where holds a value that is not valid text or a number") from None
        entry = self._entries.get(key)
        return key, entry if entry and entry.filters else None

    def filters(self, where: Mapping[str, Any] | None) -> Filters:
        if where is None or where == {}:
            return self.plain
        key, entry = self._built(where)
        if entry is None:
            check_where(where)
            before_waiting()
            entry = self._build(key, where)
        entry.uses += 1
        if entry.changed or wall_clock() >= entry.until:
            self._catch_up(entry)
        assert entry.filters is not None
        return entry.filters

    def _meeting(self, entry: _Entry, rows: Array | slice) -> Array:
        fits: Array = self._plain.permitted[self.numbers[rows]]
        schedule, now = self._schedule, entry.time
        for name, condition, on_sale in entry.tests:
            meets = condition(self._catalogue.columns[name].codes[rows].copy(), now)
            if on_sale and schedule.sale:
                reduced = on_sale(schedule.sale.codes[rows].copy(), now)
                meets = np.where(schedule.on_sale(rows, now), reduced, meets)
            fits &= meets
        return fits

    def _test(self, asked: str, wanted: Any) -> _Test:
        catalogue, name = self._catalogue, self._catalogue.name_of(asked)
        condition = Condition(catalogue.columns[name].values, wanted)
        if condition.within is not None and name not in self._dates:
            catalogue.columns[name].values.periods()  # the slow part, before the lock is taken
            with self._lock:
                rows, dates = np.arange(len(self.numbers)), Timetable()
                dates.add(catalogue.columns[name].periods(rows)[0], rows)
                self._dates[name] = dates
        sale = self._schedule.sale
        if plain(asked) == PRICE and sale:
            return _Test(name, condition, Condition(sale.values, wanted))
        return _Test(name, condition, None)

    def _timetables(self, entry: _Entry) -> list[tuple[Timetable, int]]:
        """Those that bear on an entry, and how long after its moments each does."""
        timetables = [(self._timetable, 0)]
        for name, condition, _ in entry.tests:
            if condition.within is not None:
                timetables += [(self._dates[name], 0), (self._dates[name], condition.within)]
        return timetables

    def _filters_of(self, permitted: Array, table: Array) -> Filters:
        # The fill finds a few items sooner in their own list than by walking a ranking.
        few = len(table) ** 2 < 100 * len(self.numbers)
        only = (table & LOW).astype(np.uint32) if few else NO_ITEMS
        return Filters(NO_ITEMS, only, few, permitted, True, rows=self.rows, table=table)

    def _build(self, key: bytes, where: Mapping[str, Any]) -> _Entry:
        tests = [self._test(name, wanted) for name, wanted in where.items()]
        with self._lock:  # from here on it hears of every change
            self._keep_time()
            self._make_room()
            entry = _Entry(deepcopy(dict(where)), tests, self._time)
            self._entries[key], numbers = entry, self.numbers
        rows = np.flatnonzero(self._meeting(entry, slice(0, len(numbers))))
        permitted = np.zeros(self._room, bool)
        permitted[numbers[rows]] = True
        entry.filters = self._filters_of(permitted, self._table_of(rows))
        return entry

    def _bytes_held(self) -> int:
        items = self._index.total("items")
        # A filter's values are held about four times over, in one form or another.
        return sum(items + 4 * len(key) + entry.size() for key, entry in self._entries.items())

    def _make_room(self) -> None:
        """Drop the least used, so that a run of one-off filters pushes out none in regular use."""
        entries = self._entries
        while len(entries) >= MAX_FILTERS or self._bytes_held() > CACHE_BYTES:
            least = entries.pop(min(entries, key=lambda key: entries[key].uses))
            for entry in entries.values() if least.uses > 1 else ():  # old favourites fade
                entry.uses //= 2

    def _catch_up(self, entry: _Entry) -> None:
        with self._lock:
            self._keep_time()
            filters, timetables, now = entry.filters, self._timetables(entry), self._time
            assert filters is not None
            due = [each.between(entry.time - delay, now - delay) for each, delay in timetables]
            rows = np.unique(np.concatenate([np.array(entry.changed, np.int64), *due]))
            entry.time = now
            if len(rows):
                entry.filters = self._refitted(entry, filters, rows)
            entry.until = min(each.next_after(now - delay) + delay for each, delay in timetables)
            entry.changed = []

    def _refitted(self, entry: _Entry, filters: Filters, rows: Array) -> Filters:
        items, fits, permitted = self.numbers[rows], self._meeting(entry, rows), filters.permitted
        entry.lapsed += int(np.count_nonzero(permitted[items] & ~fits))
        permitted[items] = fits
        table = self._with_rows(filters, rows[fits]).table
        if 2 * entry.lapsed > len(table):  # or the fill would read mostly items that have lapsed
            table, entry.lapsed = table[permitted[table & LOW]], 0
        return self._filters_of(permitted, table)

    def _gathered(self, name: str, form: Form, rows: Array | slice) -> Array:
        values = form(self._catalogue, name, rows, self._time)
        if form is item_values.prices:
            self.top_price = float(np.fmax.reduce(values, initial=self.top_price))
        return values

    def _by_item(self, name: str, form: Form) -> Array:
        if (array := self._arrays.get((name, form))) is not None:
            return array
        kind = form(self._catalogue, name, slice(0), 0).dtype  # the slow part, before the lock
        array = item_values.blank(self._room, kind)
        with self._lock:
            array[self.numbers] = self._gathered(name, form, slice(len(self.numbers)))
            return self._arrays.setdefault((name, form), array)

    def numbers_of(self, name: str) -> Array:
        """`in_order`, for numbers or dates. The price is the one in force."""
        if (name, item_values.ordered) not in self._arrays:
            before_waiting()
            check_ordered(self._catalogue.columns[self._catalogue.name_of(name)].values)
        return self._by_item(name, item_values.ordered)

    def published(self) -> Array:
        """float64 microseconds, with NaN where an item has no date; or an empty array."""
        name = self._catalogue.role("published")
        return np.empty(0) if name is None else self._by_item(name, item_values.times)

    def codes_of(self, name: str) -> Array:
        """uint32, equal for values that differ only in case; 0 where an item has none."""
        name = self._catalogue.name_of(name)
        return self._by_item(
            name, item_values.codes if name == self._variant else item_values.alike
        )

    def members_of(self, name: str) -> tuple[Array, Array]:
        """The members of the value with a code are `numbers[starts[code] : starts[code + 1]]`.

        Returns starts and numbers, which hold until `version` moves on.
        """
        terms = self._catalogue.columns[self._catalogue.name_of(name)].values.terms(by_members)
        return terms.starts, terms.numbers

    def prices(self) -> Array:
        """Those in force: float32, with NaN for none; or an empty array."""
        return _NO_PRICES if self._price is None else self._by_item(self._price, item_values.prices)

    def variants(self) -> Array:
        """`codes_of` the variant group, or an empty array."""
        return (
            NO_ITEMS if self._variant is None else self._by_item(self._variant, item_values.codes)
        )

    @property
    def variant_name(self) -> str | None:
        """The attribute of whose values a list holds one item each by default."""
        return self._variant
