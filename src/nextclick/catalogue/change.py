"""A change to a catalogue as a value. An item table is one too: it states all that it holds."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nextclick.catalogue.availability import describes
from nextclick.catalogue.coverage import Coverage
from nextclick.catalogue.roles import ROLES, is_price, plain
from nextclick.catalogue.values import KINDS, encode
from nextclick.data.id_texts import IdTexts
from nextclick.data.ids import Id
from nextclick.data.text_arrays import Texts, starts_of
from nextclick.errors import DamagedError
from nextclick.jit import Array

# An item's state. One that was removed by name is not listed even if the catalogue is open.
ABSENT, PRESENT, REMOVED = range(3)

_PIECE = 1 << 19  # bytes that are copied with the GIL held


class Cells(NamedTuple):
    """One attribute of some of a change's items. An empty text removes the value."""

    positions: Array  # int64, rising, in the change's ids
    values: Texts

    def among(self, kept: Array, numbers: Array) -> "Cells":
        """Those of the kept items, which have these new positions."""
        at = np.flatnonzero(kept[self.positions])
        values = self.values if len(at) == len(self.values) else self.values.take(at)
        return Cells(numbers[self.positions[at]], values)

    def for_all(self, items: int) -> "Cells":
        """With an empty value for the items that state none."""
        if len(self.positions) == items:
            return self
        starts = np.zeros(items + 1, np.int64)
        starts[self.positions + 1] = self.values.lengths()
        return Cells(np.arange(items), Texts(self.values.data, np.cumsum(starts)))


class ItemCounts(NamedTuple):
    """The items that a change adds, alters and removes, and those that it found as stated."""

    added: int = 0
    changed: int = 0
    removed: int = 0
    unchanged: int = 0


class Stated(NamedTuple):
    """What a merge said that changed nothing. It still beats an older table at a refit."""

    columns: list[str]
    ids: Texts  # the items that it named or, if `all_but`, the catalogue's that it did not
    all_but: bool


NOTHING_STATED = Stated([], Texts.of([]), False)


class Origin(NamedTuple):
    """How a table was read. It is not stored."""

    layout: str
    id_column: str
    coverage: Coverage | None
    renamed: Mapping[str, str]  # by attribute, the column that was named for it


NO_ORIGIN = Origin("", "", None, {})


class _Head(msgspec.Struct):
    columns: list[str]
    dropped: list[str]
    stated: list[str]
    all_but: bool
    is_whole: bool
    replaces: bool
    open_catalogue: bool | None
    counts: ItemCounts
    sizes: list[int]
    named_columns: dict[str, str] = {}


def are_values(texts: Texts) -> bool:
    """Whether texts from a file are stored values."""
    if not texts.is_sound():
        return False
    known = np.zeros(256, bool)
    known[list(KINDS)] = True
    return bool(known[texts.data[texts.starts[:-1][texts.lengths() > 0]]].all())


@dataclass(frozen=True, eq=False)
class CatalogueChange:
    """Values by item id and attribute name, so it means the same to any catalogue, even twice."""

    ids: Texts  # distinct
    integers: Array  # bool: the id is an integer
    states: Array  # uint8; an item that is not PRESENT loses all its attributes
    columns: dict[str, Cells] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)  # attributes that no item has any more
    stated: Stated = NOTHING_STATED
    is_whole: bool = False  # it leaves no other item or attribute
    replaces: bool = False  # it was worked out from a whole catalogue
    open_catalogue: bool | None = None  # the setting, if a replacement gave it
    counts: ItemCounts = field(default_factory=ItemCounts)
    named_columns: dict[str, str] = field(default_factory=dict)  # by role, for later tables
    origin: Origin = NO_ORIGIN

    @classmethod
    def of(cls, ids: Sequence[Id], rows: Sequence[Mapping[str, Any]]) -> "CatalogueChange":
        """Items with their attributes as given. None removes an attribute."""
        columns: dict[str, tuple[list[int], list[bytes]]] = {}
        for position, row in enumerate(rows):
            for name, value in row.items():
                positions, values = columns.get(name) or columns.setdefault(name, ([], []))
                positions.append(position)
                values.append(encode(value, name))
        cells = {
            name: Cells(np.array(positions, np.int64), Texts.of(values))
            for name, (positions, values) in columns.items()
        }
        held = IdTexts.of(ids)
        return cls(held.texts, held.integers, np.full(len(ids), PRESENT, np.uint8), cells)

    @classmethod
    def joined(cls, parts: Sequence["CatalogueChange"]) -> "CatalogueChange":
        """The items of all parts. The rest is as in the first."""
        firsts, columns = starts_of(list(map(len, parts))), {}
        for name in dict.fromkeys(name for part in parts for name in part.columns):
            held = [
                (p.columns[name], firsts[at]) for at, p in enumerate(parts) if name in p.columns
            ]
            positions = np.concatenate([cells.positions + first for cells, first in held])
            columns[name] = Cells(positions, Texts.joined([cells.values for cells, _ in held]))
        return replace(
            parts[0],
            ids=Texts.joined([part.ids for part in parts]),
            integers=np.concatenate([part.integers for part in parts]),
            states=np.concatenate([part.states for part in parts]),
            columns=columns,
        )

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def fault(self) -> str:
        """Why this table cannot close a catalogue, going by the log that it was read for."""
        coverage = self.origin.coverage
        return coverage.fault(self.origin.id_column, self.ids) if coverage else ""

    def redescribes(self) -> bool:
        """Whether items may now resemble others, as more than their stock or price changes."""
        if self.is_whole or self.dropped or (self.states != PRESENT).any():
            return True
        for name, cells in self.columns.items():
            is_text = plain(name) in ROLES["title"] + ROLES["description"]
            if len(cells.positions) and (is_text or (describes(name) and not is_price(name))):
                return True
        return False

    def among(self, kept: Array) -> "CatalogueChange":
        """Only the items that `kept` marks."""
        if kept.all():
            return self
        numbers = np.cumsum(kept) - 1
        return replace(
            self,
            ids=self.ids.take(np.flatnonzero(kept)),
            integers=self.integers[kept],
            states=self.states[kept],
            columns={name: cells.among(kept, numbers) for name, cells in self.columns.items()},
        )

    def without(self, names: Collection[str]) -> "CatalogueChange":
        """Only its values of other attributes. It removes no item, and closes nothing."""
        columns = {name: cells for name, cells in self.columns.items() if name not in names}
        kept = np.zeros(len(self), bool)
        for cells in columns.values():
            kept[cells.positions] = True
        values = CatalogueChange(self.ids, self.integers, self.states, columns)
        return values.among(kept & (self.states == PRESENT))

    def to_bytes(self) -> bytes:
        """A line of JSON, then its arrays end to end in one zlib stream."""
        arrays = [self.integers, self.states]
        for ids in (self.ids, self.stated.ids):
            arrays += [ids.lengths().astype(np.uint32), ids.data]
        for positions, values in self.columns.values():
            steps, lengths = np.diff(positions, prepend=0), values.lengths()
            arrays += [steps.astype(np.uint32), lengths.astype(np.uint32), values.data]
        names = list(self.columns), self.dropped, self.stated.columns
        flags, sizes = (
            (self.stated.all_but, self.is_whole, self.replaces),
            [a.nbytes for a in arrays],
        )
        head = _Head(*names, *flags, self.open_catalogue, self.counts, sizes, self.named_columns)
        packer, pieces = zlib.compressobj(1), [msgspec.json.encode(head), b"\n"]
        for array in arrays:
            data = array.view(np.uint8).data
            pieces += [
                packer.compress(data[at : at + _PIECE]) for at in range(0, len(data), _PIECE)
            ]
        return b"".join([*pieces, packer.flush()])

    @classmethod
    def from_bytes(cls, data: bytes) -> "CatalogueChange":
        try:
            end = data.index(b"\n")
            head = msgspec.json.decode(data[:end], type=_Head)
            integers, states, *rest = _unpacked(memoryview(data)[end + 1 :], head.sizes)
            ids, named, columns = _texts(*rest[:2]), _texts(*rest[2:4]), {}
            triples = zip(head.columns, rest[4::3], rest[5::3], rest[6::3], strict=True)
            for name, steps, lengths, text in triples:
                columns[name] = Cells(starts_of(steps.view(np.uint32))[1:], _texts(lengths, text))
        except (ValueError, TypeError, msgspec.DecodeError, zlib.error) as error:
            raise DamagedError(f"a change to its catalogue cannot be read: {error}") from None
        if not len(integers) == len(states) == len(ids) or not all(
            are_values(values) and len(at) == len(values) and at.max(initial=-1) < len(ids)
            for at, values in columns.values()
        ):
            raise DamagedError("a change to its catalogue has arrays that disagree")
        stated = Stated(head.stated, named, head.all_but)
        settings = head.is_whole, head.replaces, head.open_catalogue, head.counts
        change = cls(ids, integers.view(bool), states, columns, head.dropped, stated, *settings)
        return replace(change, named_columns=head.named_columns)


def _texts(lengths: Array, data: Array) -> Texts:
    if not (texts := Texts(data, starts_of(lengths.view(np.uint32)))).is_sound():
        raise ValueError("its texts have other lengths")
    return texts


def _unpacked(packed: memoryview, sizes: list[int]) -> list[Array]:
    data, unpacker, end = np.empty(sum(sizes), np.uint8), zlib.decompressobj(), 0
    for at in range(0, len(packed), _PIECE // 16):
        piece = np.frombuffer(unpacker.decompress(packed[at : at + _PIECE // 16]), np.uint8)
        data[end : end + len(piece)] = piece
        end += len(piece)
    if end != len(data) or not unpacker.eof:
        raise ValueError("it is cut short")
    return np.split(data, np.cumsum(sizes)[:-1])
