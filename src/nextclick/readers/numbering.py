"""A column of ids becomes dense numbers, part by part, with each id kept once."""

import numpy as np
import polars as pl

from nextclick.data.ids import NONE
from nextclick.data.reading import Reading
from nextclick.errors import InputError
from nextclick.jit import Array, kernel, u32
from nextclick.jit.hash_table import find_slot, home_slot
from nextclick.jit.intrinsics import prefetch
from nextclick.readers.parts import shown

_AHEAD = 12
_UTF8_IN_HEX = r"^([2-7].|(c[2-9a-f]|d.)[89ab].|e[1-9a-cef]([89ab].){2})*$"  # and printable


@kernel
def _number(
    hashes: Array, table: Array, known: Array, count: int, numbers: Array, firsts: Array
) -> int:
    """Number the hashes, note the row where each new one is, and return the count of all."""
    before = count
    for row in range(len(hashes)):
        prefetch(table, home_slot(table, hashes[min(row + _AHEAD, len(hashes) - 1)]))
        slot = find_slot(table, known, hashes[row])
        if table[slot] == 0:
            firsts[u32(count - before)], known[u32(count)] = row, hashes[row]
            count += 1
            table[slot] = count
        numbers[row] = table[slot] - 1
    return count


def _from_bytes(column: pl.Series) -> pl.Series:
    """Parquet keeps a UUID as 16 bytes, and some programs keep text as bytes too."""
    digits = column.bin.encode("hex")
    uuids = digits.str.replace(r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5")
    is_text = digits.str.contains(_UTF8_IN_HEX)
    is_text &= (digits.str.len_bytes() != 32) | digits.str.contains("^([2-7].)*$")
    return pl.select(pl.when(is_text).then(column)).to_series().cast(pl.String).fill_null(uuids)


def as_ids(column: pl.Series) -> pl.Series:
    """Text, or integers of 64 bits. A value that is neither becomes null."""
    kind = column.dtype
    if kind.is_float() or kind.is_decimal():  # as pandas holds integers with gaps
        whole = column.cast(pl.Int128 if kind.is_decimal() else pl.Int64, strict=False)
        inexact = whole != column
        if kind.is_float():
            inexact |= whole.abs() > (2**24 if kind == pl.Float32 else 2**53)
        return as_ids(pl.select(pl.when(~inexact).then(whole)).to_series())
    if kind.is_integer():
        narrow = column if kind == pl.UInt64 else column.cast(pl.Int64, strict=False)
        return narrow if narrow.null_count() == column.null_count() else column.cast(pl.String)
    if kind == pl.Binary:
        return _from_bytes(column)
    if kind == pl.Object:  # such as uuid.UUID
        return pl.Series(column.name, [v if v is None else str(v) for v in column], pl.String)
    if kind in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String)
    raise InputError(f"the column {shown(column.name)} holds {kind}; ids are text or integers")


class Numbering:
    """Ids are told apart by a 64-bit hash: among 100 million, two share one in 1 log of 3,000."""

    def __init__(self) -> None:
        self._ids: list[pl.Series] = []
        self._count = 0
        self._table, self._known = np.zeros(0, np.uint32), np.zeros(1, np.uint64)

    def _add(self, hashes: Array) -> tuple[Array, Array]:
        if 2 * (self._count + len(hashes)) > len(self._table):
            held = self._known[: self._count]
            cells = 4 << (self._count + len(hashes)).bit_length()
            self._table, self._known = (
                np.zeros(cells, np.uint32),
                np.empty(cells // 2 + 1, np.uint64),
            )
            self._count = 0
            self._add(held)
        numbers, firsts = np.empty(len(hashes), np.uint32), np.empty(len(hashes), np.uint32)
        hashes = hashes.view()
        hashes.flags.writeable = False  # as those from polars are, so that one kernel serves
        before = self._count
        self._count = _number(hashes, self._table, self._known, before, numbers, firsts)
        return numbers, firsts[: self._count - before]

    def add(self, ids: pl.Series) -> Array:
        """Each id's number, or NONE for null."""
        if ids.has_nulls():
            numbers = np.full(len(ids), NONE, np.uint32)
            if len(present := ids.drop_nulls()):
                numbers[ids.is_not_null().to_numpy()] = self.add(present)
            return numbers
        if self._ids and ids.dtype != self._ids[0].dtype:  # files of two kinds: all become text
            ids = ids.cast(pl.String)
            if self._ids[0].dtype != pl.String:
                held, self._ids, self._count = self.ids().cast(pl.String), [], 0
                self._table[:] = 0
                self.add(held)
        numbers, firsts = self._add(ids.hash().to_numpy())
        new = ids.gather(firsts)
        # Text over 12 bytes would keep its whole part alive; joining to it makes a compact copy.
        long = new.dtype == pl.String and (new.str.len_bytes() > 12).any()
        self._ids.append(new + "" if long else new)
        return numbers

    def ids(self) -> pl.Series:
        return pl.concat(self._ids, rechunk=True) if self._ids else pl.Series(dtype=pl.String)


def without_spreadsheet_decimals(ids: pl.Series, role: str, reading: Reading) -> pl.Series:
    """Distinct ids that were whole numbers before a program saved them as decimals."""
    if ids.dtype != pl.String or not ids.str.contains(".", literal=True).any():
        return ids
    if len(rounded := ids.filter(ids.str.contains(r"^\d\.\d+[eE]\+\d+$"))):
        raise InputError(
            f"the {role} id {shown(rounded[0])} was rounded by a spreadsheet, so different ids "
            "may have merged; export the column as text"
        )
    whole = ids.str.replace(r"^(\d+)\.0+$", "$1")
    if (twice := whole.is_duplicated() & (whole != ids)).any():
        raise InputError(
            f"the {role} ids {shown(ids.filter(twice)[0])} and {shown(whole.filter(twice)[0])} "
            "both occur; write each id one way"
        )
    if (whole != ids).all():
        reading.remark(f"Read {role} ids such as {ids[0]} as {whole[0]}.")
        return whole
    return ids
