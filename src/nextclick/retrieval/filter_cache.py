"""The catalogue by item number: which items may be listed, and arrays of their attributes."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import msgspec
import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import PRESENT
from nextclick.catalogue.column import Values
from nextclick.catalogue.terms import by_members
from nextclick.catalogue.where import Condition, check_where
from nextclick.data.text_arrays import Growing, give_way
from nextclick.errors import InputError
from nextclick.index.index import Index
from nextclick.jit import Array
from nextclick.retrieval.filters import NO_ITEMS, Filters
from nextclick.threads import before_waiting

MAX_FILTERS, CACHE_BYTES = 256, 1 << 27
MAX_BEHIND = 2000  # changed rows, after which a filter that nobody used is dropped
_ITEMS_PER_TURN = 1 << 16
_NO_PRICES = np.empty(0, np.float32)

_key = msgspec.json.Encoder(
    enc_hook=lambda v: v.tolist() if hasattr(v, "tolist") else repr(v)
).encode


class _Entry:
    """One `where`. It takes in changed rows when it is next used, so a change pays for none."""

    def __init__(self, where: Mapping[str, Any], conditions: list[tuple[str, Condition]]) -> None:
        self.where, self.conditions, self.uses = where, conditions, 0
        self.filters: Filters | None = None
        self.changed: list[int] = []

    def size(self) -> int:
        """The bytes of its part of the table."""
        return self.filters.table.nbytes if self.filters else 0


class FilterCache:
    """A `where` costs one pass over the catalogue when first used, which keeps no one else waiting.

    Arrays by item number have room for all items that the index can take, and follow changes.

    Attributes:
        numbers: The item of each row of the catalogue.
        rows: The row of each item, plus one; 0 for an item that is not in the catalogue.
        plain: What may be listed when there is no `where`.
        version: Moves on with every change.
    """

    def __init__(self, index: Index, catalogue: Catalogue, numbers: Array | None = None) -> None:
        """`numbers` are those of the first rows, as far as they are known."""
        self._index, self._catalogue, self._lock = index, catalogue, catalogue.lock
        self._numbers = Growing(NO_ITEMS if numbers is None else numbers)
        self._room, self.version = len(index.arrays.items), 0
        self.rows = np.zeros(self._room, np.uint32)
        self._number_rows(0, locked=False)
        self._note_rows(np.arange(len(catalogue)))
        permitted = np.zeros(self._room, bool) if catalogue.closed else np.ones(self._room, bool)
        permitted[self.numbers] = listable = catalogue.listable(slice(None))
        active = catalogue.closed or not listable.all()
        table = self._table_of(np.flatnonzero(listable))
        self.plain = Filters(
            NO_ITEMS, NO_ITEMS, False, permitted, active, rows=self.rows, table=table
        )
        self._entries: dict[bytes, _Entry] = {}
        self._arrays: dict[tuple[str, Callable[[Values], Array] | None], Array] = {}
        self._price = catalogue.role("price")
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
        catalogue, changed = self._catalogue, rows.tolist()
        self._number_rows(len(self.numbers), locked=True)
        items, listable = self.numbers[rows], catalogue.listable(rows)
        self._note_rows(rows)
        self.plain.permitted[items] = listable
        plain = self._with_rows(self.plain, rows[listable])
        self.plain = plain._replace(active=plain.active or not listable.all())
        for (name, by_code), array in self._arrays.items():
            array[items] = self._gathered(name, by_code, rows)
        for key, entry in list(self._entries.items()):
            entry.changed += changed
            if len(entry.changed) > MAX_BEHIND:
                del self._entries[key]
        self.version += 1

    def prepare_like(self, other: "FilterCache") -> None:
        """Build what another has in use, so that no query waits when this one takes its place."""
        self.version = other.version + 1
        for name, by_code in list(other._arrays):
            if name in self._catalogue.columns:
                self._by_item(name, by_code)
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
        if entry.changed:
            self._catch_up(entry)
        assert entry.filters is not None
        return entry.filters

    def _meeting(self, entry: _Entry, rows: Array | slice) -> Array:
        fits: Array = self.plain.permitted[self.numbers[rows]]
        for name, condition in entry.conditions:
            fits &= condition(self._catalogue.columns[name].codes[rows].copy())
        return fits

    def _build(self, key: bytes, where: Mapping[str, Any]) -> _Entry:
        catalogue = self._catalogue
        names = list(map(catalogue.name_of, where))
        conditions = [
            (name, Condition(catalogue.columns[name].values, condition))
            for name, condition in zip(names, where.values(), strict=True)
        ]
        entry = _Entry(deepcopy(dict(where)), conditions)
        with self._lock:  # from here on it hears of every change
            self._make_room()
            self._entries[key], numbers = entry, self.numbers
        rows = np.flatnonzero(self._meeting(entry, slice(0, len(numbers))))
        found, permitted = numbers[rows], np.zeros(self._room, bool)
        permitted[found] = True
        # The fill finds a few items sooner in their own list than by walking a ranking.
        few = len(found) ** 2 < 100 * len(numbers)
        only, table = found if few else NO_ITEMS, self._table_of(rows)
        entry.filters = Filters(NO_ITEMS, only, few, permitted, True, rows=self.rows, table=table)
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
            filters, rows = entry.filters, np.unique(np.array(entry.changed, np.int64))
            assert filters is not None
            items = self.numbers[rows]
            filters.permitted[items] = fits = self._meeting(entry, rows)
            if filters.restricted and fits.any():
                filters = filters._replace(only=np.union1d(filters.only, items[fits]))
            entry.filters, entry.changed = self._with_rows(filters, rows[fits]), []

    def _gathered(
        self, name: str, by_code: Callable[[Values], Array] | None, rows: Array | slice
    ) -> Array:
        column = self._catalogue.columns[name]
        codes: Array = column.codes[rows]
        return codes if by_code is None else by_code(column.values)[codes]

    def _by_item(self, name: str, by_code: Callable[[Values], Array] | None) -> Array:
        if (array := self._arrays.get((name, by_code))) is not None:
            return array
        is_numbers = by_code is Values.numbers
        array = np.full(self._room, np.nan, np.float32) if is_numbers else np.zeros_like(self.rows)
        self._gathered(name, by_code, slice(0))  # the slow part, before the lock is taken
        with self._lock:
            array[self.numbers] = self._gathered(name, by_code, slice(len(self.numbers)))
            return self._arrays.setdefault((name, by_code), array)

    def codes_of(self, name: str) -> Array:
        """uint32, equal for values that differ only in case; 0 where an item has none."""
        name = self._catalogue.name_of(name)
        return self._by_item(name, None if name == self._variant else Values.alike)

    def members_of(self, name: str) -> tuple[Array, Array]:
        """The members of the value with a code are `numbers[starts[code] : starts[code + 1]]`.

        Returns starts and numbers, which hold until `version` moves on.
        """
        terms = self._catalogue.columns[self._catalogue.name_of(name)].values.terms(by_members)
        return terms.starts, terms.numbers

    def prices(self) -> Array:
        """float32, with NaN where an item has none; or an empty array."""
        return _NO_PRICES if self._price is None else self._by_item(self._price, Values.numbers)

    def variants(self) -> Array:
        """`codes_of` the variant group, or an empty array."""
        return NO_ITEMS if self._variant is None else self._by_item(self._variant, None)

    @property
    def variant_name(self) -> str | None:
        """The attribute of whose values a list holds one item each by default."""
        return self._variant
