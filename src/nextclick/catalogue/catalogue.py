"""What is known of items apart from clicks: titles, attributes and availability."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from nextclick.catalogue.attribute_types import understood
from nextclick.catalogue.availability import is_available, tells_status
from nextclick.catalogue.change import (
    ABSENT,
    PRESENT,
    REMOVED,
    CatalogueChange,
    Cells,
    ItemCounts,
)
from nextclick.catalogue.column import Column, Values
from nextclick.catalogue.named_columns import first_of, suits
from nextclick.catalogue.report import ItemReport
from nextclick.catalogue.roles import ROLES, means_the_same, plain, with_role
from nextclick.catalogue.schedule import PRICE, REGULAR_PRICE, Schedule
from nextclick.catalogue.values import Kind, Value, decode, encode, shortened
from nextclick.data.id_texts import IdTexts
from nextclick.data.ids import NONE, Id, Vocabulary, checked_id, plain_id
from nextclick.data.text_arrays import Dictionary, Texts
from nextclick.data.timestamps import wall_clock
from nextclick.errors import InputError
from nextclick.jit import Array

MAX_ATTRIBUTES = 500
ALL_FIELDS = "*"

_MOST_STATUSES = 32


class Staged(NamedTuple):
    """A change in one catalogue's own rows and codes, which `commit` cannot fail to write."""

    change: CatalogueChange
    rows: Array
    columns: dict[str, tuple[Column, Array]]


@lru_cache(1024)
def _says(name: str, stored: bytes) -> bool | None:
    return is_available(name, decode(stored))


def _refuse(_: Array, cause: str) -> None:
    raise InputError(cause.replace("in the column", "for the attribute", 1))


class Catalogue:
    """Rows are in order of arrival, and an item that leaves keeps its row.

    One thread at a time may change it, while others read.

    Attributes:
        closed: Items that are not in it are never listed.
        keep_open: The user's setting that a replacement does not close it.
        reads_feeds: Whether variant groups and statuses count. They did not in format 1.
        named_columns: By role, the columns that its tables are read from, such as that of ids.
        report: How its table was understood, if it was just read from one.
        content: The index that models derive from its words, once one has asked for it.
    """

    def __init__(self) -> None:
        self.ids, self.columns = Dictionary(), dict[str, Column]()
        self.integers, self.states = np.zeros(0, bool), np.zeros(0, np.uint8)  # by row, with room
        self.rows, self.lock = 0, threading.RLock()
        self.closed = self.keep_open = self.ignores_stock = False
        self.reads_feeds = True
        self.named_columns: dict[str, str] = {}
        self.report: ItemReport | None = None
        self.content: object = None

    def __len__(self) -> int:
        """Its rows, also those of items that have left."""
        return self.rows

    @property
    def size(self) -> int:
        """The items that it holds."""
        return int(np.count_nonzero(self.states == PRESENT))

    def find(self, ids: Texts) -> Array:
        """Their rows, or NONE."""
        rows = self.ids.find(ids)
        rows[rows >= self.rows] = NONE  # a copy has added it
        return rows

    def row_of(self, item: Id) -> int:
        text = str(plain_id(item)).encode(errors="surrogatepass")
        return row if self.rows and (row := self.ids.find_one(text)) < self.rows else NONE

    def __contains__(self, item: Id) -> bool:
        return (row := self.row_of(item)) != NONE and self.states[row] == PRESENT

    def number_in(self, vocabulary: Vocabulary, first: int = 0, add: bool = True) -> Array:
        """The item numbers of the rows from `first` on. New ids get one, or else NONE."""
        ids = IdTexts(self.ids.texts.part(first, self.rows), self.integers[first:])
        return vocabulary.add_all(ids) if add else vocabulary.numbers_of(ids)

    def role(self, role: str) -> str | None:
        """The attribute for one of the ROLES, such as the title or the price, if there is one."""
        columns, usual = self.columns, ROLES.get(role, ())
        named = {name: columns[name].values for name in columns if plain(name) in usual}
        if role == "published":
            return with_role(role, [name for name in named if named[name].holds_dates()])
        if role in columns:
            return role
        return with_role(
            role, [n for n in named if suits(role, first_of(named[n].dictionary.texts))]
        )

    def published(self, rows: Array | slice = slice(None)) -> Array:
        """The date of each row in microseconds, as float64 with NaN for none."""
        rows = np.arange(self.rows)[rows] if isinstance(rows, slice) else rows
        column = self.columns.get(self.role("published") or "")
        return column.periods(rows)[0] if column else np.full(len(rows), np.nan)

    def schedule(self) -> Schedule:
        """Today's sales and expiry say nothing of the past, so a catalogue for history has none."""
        price = self.role(PRICE)
        if not self.ignores_stock:
            return Schedule(self.columns, price)
        return Schedule({price: self.columns[price]} if price else {}, price)

    def find_name(self, name: str) -> str | None:
        """The attribute of this name, whatever its case and spacing, or else of this role."""
        if name in self.columns:
            return name
        alike = (known for known in self.columns if plain(known) == plain(name) != "")
        return next(alike, None) or self.role(PRICE if name == REGULAR_PRICE else name)

    def name_of(self, name: str) -> str:
        if (found := self.find_name(name)) is None:
            known = ", ".join(map(repr, self.columns)) or "none; give an item table"
            raise InputError(
                f"no item has the attribute {shortened(name)}; the attributes are {known}"
            )
        return found

    def name_for_writing(self, name: str, example: Value = None) -> str:
        """As `find_name`. A new column with a role's name would take the role from all items."""
        found = self.find_name(name)
        is_status = tells_status(name) and is_available(name, example) is not None
        if found and is_status and not tells_status(found):  # `published`, as a flag
            return name
        return found if found and means_the_same(name, found) else name

    def kinds(self) -> dict[str, Kind]:
        return {name: column.values.kind() for name, column in self.columns.items()}

    def get(self, item: Id) -> dict[str, Value]:
        row = self.row_of(item)
        with self.lock:
            columns = self.columns.items() if row != NONE else ()
            held = {name: column[row] for name, column in columns if column.codes[row]}
            if held and (self.status_columns() or self.role("expiration_date")):
                held["available"] = bool(self.listable(slice(row, row + 1))[0])
            return held

    def shown(self, name: str, rows: Array) -> Texts:
        """An attribute's stored values as a card has them. The price is the one in force."""
        is_price = "price" in plain(name)
        prices = self.schedule().shown(name, rows, wall_clock()) if is_price else None
        return self.columns[self.name_of(name)].stored(rows) if prices is None else prices

    def fields(self, items: Sequence[Id], names: Iterable[str]) -> list[dict[str, Value]]:
        """What a card shows of each item, under the names asked for. None is what it lacks."""
        rows, names = self.find(IdTexts.of(items).texts), list(names)
        places = np.flatnonzero(rows != NONE)
        with self.lock:
            cards = [self.get(item) if ALL_FIELDS in names else {} for item in items]
            named = [name for name in names if name != ALL_FIELDS]
            held = [name for name in self.columns if ALL_FIELDS in names and name != "available"]
            for name in held + named:
                values: dict[int, Value] = {}
                if self.find_name(name):
                    shown = map(decode, self.shown(name, rows[places]))
                    values = dict(zip(places.tolist(), shown, strict=True))
                for place, card in enumerate(cards):
                    if name in named or name in card:
                        card[name] = values.get(place)
            return cards

    def title(self, item: Id) -> str:
        row = self.row_of(item)
        with self.lock:
            column = self.columns.get(self.find_name("title") or "")
            title = column[row] if column and row != NONE else None
        return str(item if title is None else title)

    def status_columns(self) -> list[str]:
        """The attributes that can withdraw an item. One with many values, such as dates, cannot."""
        return [
            name
            for name, column in self.columns.items()
            if self.reads_feeds and tells_status(name) and len(column.values) <= _MOST_STATUSES
            if any(_says(name, text) is not None for text in column.values.dictionary.texts)
        ]

    def listable(self, rows: Array | slice, now: int | None = None) -> Array:
        """Whether lists may hold the items of these rows, by default at present."""
        states = self.states[: self.rows][rows]
        if self.ignores_stock:
            return np.ones(len(states), bool)
        fits: Array = states == PRESENT if self.closed else states != REMOVED
        for name in self.status_columns() + ["available"] * ("available" in self.columns):
            column = self.columns[name]
            codes = column.codes[: self.rows][rows].copy()
            texts = column.values.dictionary.texts
            fits &= np.array([_says(name, text) is not False for text in texts])[codes]
        if self.role("expiration_date"):
            held = slice(*rows.indices(self.rows)) if isinstance(rows, slice) else rows
            fits &= ~self.schedule().has_expired(held, wall_clock() if now is None else now)
        return fits

    def check(self, attributes: Mapping[str, Any]) -> dict[str, Value]:
        """One item's attributes as they will be held, with prices as numbers and `available`."""
        self.check_names(attributes)
        named = {
            self.name_for_writing(str(name), decode(encode(value, str(name)))): value
            for name, value in attributes.items()
        }
        columns = understood(CatalogueChange.of([0], [named]), _refuse).columns
        self.check_names(columns)
        return {name: decode(cells.values[0]) for name, cells in columns.items()}

    def check_names(self, names: Iterable[str]) -> None:
        if len(self.columns.keys() | set(names)) > MAX_ATTRIBUTES:
            raise InputError(f"items can have {MAX_ATTRIBUTES} different attributes at most")
        for name in names:
            encode(name, "an attribute's name")

    def removal_of(self, items: Iterable[Id]) -> CatalogueChange:
        """The change that takes these items out, and keeps them off all lists."""
        ids = IdTexts.of([checked_id(item) for item in items])
        change = CatalogueChange(ids.texts, ids.integers, np.full(len(ids), REMOVED, np.uint8))
        change = change.among(ids.texts.firsts() == np.arange(len(ids)))
        held = int(np.count_nonzero(self.states_of(self.find(change.ids)) == PRESENT))
        return replace(change, counts=ItemCounts(removed=held, unchanged=len(change) - held))

    def states_of(self, rows: Array) -> Array:
        """Rows may be NONE."""
        states = np.full(len(rows), ABSENT, np.uint8)
        states[rows != NONE] = self.states[rows[rows != NONE]]
        return states

    def to_table(self, rows: Array, names: Iterable[str]) -> CatalogueChange:
        """The change that gives these rows' items their state and these attributes."""
        positions = np.arange(len(rows))
        blank = Texts(np.empty(0, np.uint8), np.zeros(len(rows) + 1, np.int64))
        held = {name: self.columns.get(name) for name in names}
        columns = {
            name: Cells(positions, c.stored(rows) if c else blank) for name, c in held.items()
        }
        ids = self.ids.texts.take(rows)
        return CatalogueChange(ids, self.integers[rows], self.states[rows], columns)

    def as_change(self) -> CatalogueChange:
        """All of it. If it is closed, or was replaced and kept open, it replaces another."""
        table = self.to_table(np.flatnonzero(self.states != ABSENT), self.columns)
        table = replace(table, named_columns=self.named_columns)
        if not (self.closed or self.keep_open):
            return table
        return replace(table, is_whole=True, replaces=True, open_catalogue=self.keep_open)

    def is_reshaped_by(self, change: CatalogueChange) -> bool:
        """Whether a change alters which attributes there are, or whether it is closed."""
        filled = {name for name, cells in change.columns.items() if len(cells.values.data)}
        keep_open = self.keep_open if change.open_catalogue is None else change.open_catalogue
        is_settled = self.closed != keep_open and self.reads_feeds
        return bool(change.is_whole or change.dropped or filled - self.columns.keys()) or (
            change.replaces and not is_settled
        )

    def stage(self, change: CatalogueChange) -> Staged:
        """The slow part of `apply`, which no reader can notice."""
        if len(self.ids) > self.rows:  # a copy has added ids of its own
            self.ids = Dictionary(self.ids.texts.take(np.arange(self.rows)))
        rows, columns = self.ids.add(change.ids), {}
        if len(self.ids) > len(self.states):
            self._resize(len(self.ids) * 5 // 4 + 16)
        for name, cells in change.columns.items():
            if name in self.columns or len(cells.values.data):
                blank = np.zeros(len(self.states) * (name not in self.columns), np.uint32)
                column = self.columns.get(name) or Column(Values(name), blank)
                columns[name] = column, column.values.dictionary.add(cells.values)
        return Staged(change, rows, columns)

    def commit(self, staged: Staged) -> None:
        change, rows, written = staged
        with self.lock:
            if change.is_whole:
                self.states[:], self.columns = ABSENT, {}
                for column, _ in written.values():
                    column.codes[:] = 0
            new, gone = rows >= self.rows, rows[change.states != PRESENT]
            self.integers[rows[new]], self.states[rows] = change.integers[new], change.states
            for name, (column, codes) in written.items():
                column.codes[rows[change.columns[name].positions]] = codes
            columns = self.columns | {name: column for name, (column, _) in written.items()}
            for column in columns.values() if len(gone) else ():
                column.codes[gone] = 0
            self.columns = {name: c for name, c in columns.items() if name not in change.dropped}
            self.rows = len(self.ids)
            self.named_columns = self.named_columns | change.named_columns
            if change.replaces:
                if change.open_catalogue is not None:
                    self.keep_open = change.open_catalogue
                self.closed, self.reads_feeds = not self.keep_open, True

    def apply(self, change: CatalogueChange) -> Array:
        """Make a change, and return the rows of its items."""
        self.commit(staged := self.stage(change))
        return staged.rows

    def _resize(self, room: int) -> None:
        def resized(array: Array) -> Array:
            larger = np.zeros(room, array.dtype)
            larger[: self.rows] = array[: self.rows]
            return larger

        self.integers, self.states = resized(self.integers), resized(self.states)
        for column in self.columns.values():
            column.codes = resized(column.codes)

    def copy(self) -> "Catalogue":
        """One with the same rows, which changes apart from this one."""
        other = copy(self)
        other.lock = threading.RLock()
        other.columns = {name: copy(column) for name, column in self.columns.items()}
        other._resize(len(self.states))
        return other

    def tidy(self) -> None:
        """Let go of values that were replaced. Codes change, so nothing may be using them."""
        self.columns = {name: column.tidied(self.rows) for name, column in self.columns.items()}

    def compacted(self) -> "Catalogue":
        """The same items, without the rows of those that have left."""
        states = self.states[: self.rows]
        kept = np.flatnonzero(states == PRESENT if self.closed else states != ABSENT)
        if len(kept) == self.rows:
            return self
        other = Catalogue()
        other.apply(self.to_table(kept, self.columns))
        other.closed, other.keep_open, other.report = self.closed, self.keep_open, self.report
        other.reads_feeds, other.ignores_stock = self.reads_feeds, self.ignores_stock
        other.named_columns = self.named_columns
        return other

    def for_history(self) -> "Catalogue":
        """The same rows, less what says nothing of the past: stock, closure and variant groups."""
        other = self.copy()
        other.closed, other.ignores_stock, other.reads_feeds = False, True, False
        return other
