"""A column of times becomes microseconds in UTC, whatever the machine's zone and locale."""

import re

import numpy as np
import polars as pl

from nextclick.catalogue.dates import order_shown, read_iso, read_spelled
from nextclick.data import timestamps as moment
from nextclick.data.units import DAY
from nextclick.errors import InputError
from nextclick.readers.options import ReadOptions
from nextclick.readers.parts import shown

_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_SERIAL_1970 = 25_569  # spreadsheets count days from 30 December 1899
_NUMBER = re.compile(r"-?\d[\d,]*(\.\d*)?([eE]\+?\d+)?")
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[Tt]?([0-2]\d)([0-5]\d)([0-5]\d)?([Zz]?))?$"


def is_clock(value: object) -> bool:
    """Whether this is a time of day with no date."""
    return bool(re.fullmatch(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?", str(value), re.I))


def looks_like_time(value: object) -> bool:
    dated = r"\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}(\b|T).*|.*\d:\d\d\b.*"
    return bool(re.fullmatch(rf"{dated}|1\d{{9}}(\d{{3}}){{0,3}}(\.\d+)?", str(value)[:60]))


def _numbers(text: pl.Series) -> pl.Series:
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        return whole
    grouped = text.str.contains(r"^\d{1,3}(,\d{3}){2,}(\.\d*)?$")
    text = text.str.replace_all(",", "").zip_with(grouped, text.str.replace(",", "."))
    rounded = text.str.contains(r"^\d(\.\d{0,7})?[eE]")  # a spreadsheet has dropped its digits
    return text.set(rounded.fill_null(False), None).cast(pl.Float64, strict=False)


class TimeReader:
    """Reads one log's times part by part. A value that is no time becomes null."""

    def __init__(self, options: ReadOptions) -> None:
        self.unit: str | None = options.time_unit
        self.dates: str | None = options.dates
        self.description = "dates and times"
        self._unit_given = options.time_unit is not None
        self._doubt = ""  # a date that could be read both ways

    def read(self, column: pl.Series, typed_by_hand: bool) -> tuple[pl.Series, pl.Series | None]:
        """The times, and their month-first reading while the log has not shown which it uses."""
        if column.dtype in (pl.Date, pl.Datetime):
            if isinstance(column.dtype, pl.Datetime):
                return column.dt.epoch("us"), None
            return column.cast(pl.Int64) * DAY, None
        if column.dtype.is_numeric():
            return self._from_numbers(column, typed_by_hand), None
        text = column.cast(pl.String, strict=False)
        sample = (
            text.head(200).drop_nulls().head(5).to_list() or text.drop_nulls().head(5).to_list()
        )
        if self.unit is None and sample and all(re.match(_COMPACT, value) for value in sample):
            spaced = text.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6")
            return read_spelled(spaced.str.strip_chars_end(": "))[0], None
        if 2 * sum(bool(_NUMBER.fullmatch(value)) for value in sample) > len(sample):
            return self._from_numbers(_numbers(text), typed_by_hand), None
        if sample and (times := read_iso(text, sample[0])) is not None:
            return times, None
        return self._from_spelled(text)

    def _from_spelled(self, text: pl.Series) -> tuple[pl.Series, pl.Series | None]:
        day_first, month_first = read_spelled(text)
        if self.dates is None:
            self.dates = order_shown(day_first, month_first)
            if self.dates is None and (differ := day_first != month_first).any():
                self._doubt = self._doubt or text.filter(differ)[0]
                return day_first, month_first
        if self.dates:
            self.description = f"dates and times, {self.dates}"
        return month_first if self.dates == "month-first" else day_first, None

    def _from_numbers(self, column: pl.Series, typed_by_hand: bool) -> pl.Series:
        column = column.cast(pl.Int64 if column.dtype.is_integer() else pl.Float64, strict=False)
        if column.dtype.is_float():
            column = column.fill_nan(None)
        if column.null_count() == len(column):
            return column.cast(pl.Int64)
        known = column.drop_nulls().to_numpy()
        low, high = known.min().item(), known.max().item()
        if self.unit is None:
            if typed_by_hand and _SERIAL_1970 < low <= high < 3 * _SERIAL_1970:
                raise InputError(
                    f"times such as {known[0]} could be a spreadsheet's serial dates or seconds; "
                    "choose with --time-unit days or --time-unit s"
                )
            self.unit = moment.unit_of(float(np.median(known[:1001])))
        unit = self.unit
        self.description = f"epoch {_UNIT_NAMES[unit]}" if unit != "days" else "serial dates"
        most = moment.LATEST / moment.MICROSECONDS[unit] if unit != "ns" else 2.0**63
        if unit == "days":
            most -= _SERIAL_1970
        if (
            max(-low, high) > most / 4
            or moment.unit_of(low) != unit
            or moment.unit_of(high) != unit
        ):
            size = column.cast(pl.Float64).abs()
            wrong = size > most / 4 if unit != "ns" else size >= most
            if not self._unit_given:  # a time since 1980, in another unit than the rest
                units = np.searchsorted(moment.UNIT_BOUNDS, size.to_numpy(), side="right")
                wrong |= (size > 3e8) & pl.Series(units != moment.UNITS.index(unit))
            column = column.set(wrong.fill_null(False), None)
        if unit == "days":  # their fractions are good to a millisecond at best
            return ((column - _SERIAL_1970) * (DAY / 1000)).round().cast(pl.Int64) * 1000
        scaled = column // 1000 if unit == "ns" else column * moment.MICROSECONDS[unit]
        return scaled.round().cast(pl.Int64) if scaled.dtype.is_float() else scaled

    def why_not(self, value: object) -> str:
        if re.fullmatch(r"\d[.,]?\d*[eE]\+?\d+", str(value)):
            return f"the time {shown(value)} was rounded by a spreadsheet; export it in full"
        if is_clock(value):
            return f"the time {shown(value)} has no date"
        like = self.description != "dates and times"
        return f"{shown(value)} is not a time" + (f" like the rest ({self.description})" * like)

    def is_month_first(self) -> bool:
        """Settle the parts that `read` left open, once all are read."""
        if self.dates is None:
            raise InputError(
                f"dates such as {shown(self._doubt)} could have the day or the month first; "
                "choose with --dates day-first or --dates month-first"
            )
        return self.dates == "month-first"
