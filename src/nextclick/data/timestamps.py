"""One time, as microseconds since 1970 in UTC, and the rules for numeric times."""

import time
from bisect import bisect
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from numbers import Real
from typing import Any, TypeAlias

from nextclick.data.units import DAY, SECOND
from nextclick.errors import InputError

Time: TypeAlias = datetime | date | str | int | float

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EARLIEST, LATEST = -62_135_596_800 * SECOND, 253_402_300_799 * SECOND  # years 1 to 9999

# A number's size gives its unit: 10^11 is the year 5138 in seconds and 1973 in milliseconds.
UNITS = ("s", "ms", "us", "ns")
UNIT_BOUNDS = (10**11, 10**14, 10**17)
MICROSECONDS = {"s": SECOND, "ms": 1000, "us": 1, "days": DAY}


def wall_clock() -> int:
    return time.time_ns() // 1000


def unit_of(number: float) -> str:
    return UNITS[bisect(UNIT_BOUNDS, abs(number))]


def to_microseconds(value: Any) -> int:
    """From a datetime, a date, ISO 8601 text or an epoch number. No zone means UTC."""
    with suppress(ValueError, OverflowError):
        moment = value
        if hasattr(moment, "astype"):  # a NumPy scalar
            moment = (moment.astype("M8[us]") if moment.dtype.kind == "M" else moment).item()
        if isinstance(moment, str):
            numeric = moment.replace(".", "", 1).isdigit() and len(moment) != len("YYYYMMDD")
            moment = float(moment) if numeric else datetime.fromisoformat(moment)
        if isinstance(moment, date):
            if not isinstance(moment, datetime):
                moment = datetime(moment.year, moment.month, moment.day)
            aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
            return int((aware - EPOCH) // timedelta(microseconds=1))
        if isinstance(moment, Real) and not isinstance(moment, bool):
            number: Any = moment
            unit = unit_of(number)
            micros = int(number // 1000 if unit == "ns" else round(number * MICROSECONDS[unit]))
            if EARLIEST <= micros <= LATEST:
                return micros
    raise InputError(f"{value!r} is not a time; give ISO 8601 text or an epoch number")


def to_text(micros: int) -> str:
    moment = EPOCH + timedelta(microseconds=min(max(micros, EARLIEST), LATEST))
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"
