"""Checking the rows of one part, so that none is dropped in silence."""

from collections.abc import Callable
from typing import Any

import polars as pl

from nextclick.data.reading import Reading
from nextclick.data.units import MAX_ID_BYTES
from nextclick.readers.numbering import as_ids
from nextclick.readers.parts import Part, shown

NO_VALUE = "\\N", "(not set)"  # as databases and Google Analytics write it
_GUESTS = r"(?i)^(null|none|nan?|n/a|undefined|unknown|guest|anonymous|-|0{8}(-0{4}){3}-0{12})$"
_GUARDED = r"^'('*\s*[-=+@\t\r])"  # an apostrophe keeps a spreadsheet from running a formula


def _why_no_id(value: Any) -> str:
    if value in NO_VALUE:
        return f"the id {shown(value)} stands for a missing value"
    if isinstance(value, str):
        return f"the id {shown(value)} is longer than {MAX_ID_BYTES:,} characters"
    return f"the id {value} is not a whole number that its column can hold exactly"


class Rows:
    """Call `keep` first, then take columns, then pass them through `good`."""

    def __init__(self, part: Part, reading: Reading) -> None:
        self.part, self._reading = part, reading
        self._frame = part.frame
        self._origins: pl.Series | None = None  # rows of the part, once some are left out
        self._multiplied = False
        self._good: pl.Series | None = None
        self._faults: list[tuple[pl.Series, pl.Series, str, Callable[[Any], str]]] = []

    def column(self, name: str) -> pl.Series:
        column = self._frame[name]
        if self.part.has_spaces and column.dtype == pl.String:
            column = column.str.strip_chars()
            if (empty := column == "").any():
                return column.set(empty.fill_null(False), None)
        return column

    def blank(self) -> pl.Series:
        values = pl.all().cast(pl.String).str.strip_chars() if self.part.typed_by_hand else pl.all()
        empty = values.is_null() | (values == "") if self.part.typed_by_hand else values.is_null()
        return self._frame.select(pl.all_horizontal(empty)).to_series()

    def replace(self, frame: pl.DataFrame, origins: pl.Series) -> None:
        """Go on with rows made from the part's, at least one from each."""
        self._frame, self._origins = frame, origins if len(frame) > len(self._frame) else None
        self._multiplied = self._origins is not None

    def share_a_row(self, chosen: pl.Series) -> bool:
        """Whether two of the chosen good rows were made from one row of the part."""
        return self._multiplied and self._numbers().filter(chosen).is_duplicated().any()

    def _numbers(self) -> pl.Series:
        return self.surviving(pl.int_range(len(self.part.frame), eager=True))

    def keep(self, wanted: pl.Series) -> None:
        """Leave out the other rows."""
        if not wanted.all():
            self._frame, self._origins = self._frame.filter(wanted), self._numbers().filter(wanted)

    def require(
        self, values: pl.Series, raw: pl.Series, role: str, why: Callable[[Any], str]
    ) -> None:
        """A row is bad where `values`, which were made from `raw`, are null."""
        if values.has_nulls():
            self.refuse(values.is_null(), raw, role, why)

    def refuse(self, bad: pl.Series, raw: pl.Series, role: str, why: Callable[[Any], str]) -> None:
        if bad.any():
            self._faults.append((bad.fill_null(False), raw, role, why))

    def missing(self, name: str) -> pl.Series:
        """Where a column of ids has none."""
        column = self.column(name)
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            return column.cast(pl.String).is_in(["", *NO_VALUE]).fill_null(True)
        return (column.fill_nan(None) if column.dtype.is_float() else column).is_null()

    def guests(self, name: str) -> pl.Series:
        """Where a column of visitors has none. Taken as an id, "null" would join all guests."""
        missing, column = self.missing(name), self.column(name)
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            missing |= column.cast(pl.String).str.contains(_GUESTS)
        return missing

    def ids(self, name: str, role: str, absent: pl.Series | None = None) -> pl.Series:
        """Every row needs an id, except those that are `absent`, which get null."""
        raw = self.column(name)
        ids = as_ids(raw)
        if ids.dtype == pl.String:
            if self.part.guarded and ids.str.starts_with("'").any():
                ids = ids.str.replace(_GUARDED, "$1")
            sizes: Any = ids.str.len_bytes()  # quick, and never fewer than the characters
            unusable = (ids == NO_VALUE[0]) | (ids == NO_VALUE[1])
            if sizes.min() == 0 or (sizes.max() or 0) > MAX_ID_BYTES or unusable.any():
                unusable |= ~ids.str.len_chars().is_between(1, MAX_ID_BYTES)
                ids = ids.set(unusable.fill_null(False), None)
        if absent is None or not absent.any():
            self.require(ids, raw, role, _why_no_id)
            return ids
        self.refuse(ids.is_null() & ~absent, raw, role, _why_no_id)
        return pl.select(pl.when(~absent).then(ids)).to_series()

    def good(self, *columns: pl.Series) -> list[pl.Series]:
        """The columns without empty rows and, if they may be skipped, bad ones."""
        if not self._faults:
            return list(columns)
        faulty = self._faults[0][0]
        for fault, *_ in self._faults[1:]:
            faulty |= fault
        if len(bad := (faulty & ~self.blank()).arg_true()):
            row = bad[0]
            _, raw, role, why = next(fault for fault in self._faults if fault[0][row])
            whole = ", ".join(
                str(value) for value in self._frame.row(row) if value not in (None, "")
            )
            cause = f"{shown(whole)} has no {role}" if raw[row] in (None, "") else why(raw[row])
            place = self.part.place(row if self._origins is None else self._origins[row])
            self._reading.reject(f"{self.part.source}, {place}", cause, len(bad))
        self._good = ~faulty
        return [column.filter(self._good) for column in columns]

    def surviving(self, values: pl.Series) -> pl.Series:
        """Of values for all rows of the part, those whose rows `good` let through."""
        values = values if self._origins is None else values.gather(self._origins)
        return values if self._good is None else values.filter(self._good)
