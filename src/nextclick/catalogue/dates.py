"""The one parser of written dates, for logs and items. Times are microseconds in UTC.

It needs polars, so the catalogue imports it only once it meets a date.
"""

import re

import numpy as np
import polars as pl

from nextclick.data.text_arrays import Texts
from nextclick.data.units import DAY, SECOND
from nextclick.jit import Array

_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = {
    name[:length]: str(number)
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], 1)
    for length in (3, 4, 9)
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z| UTC| ?[+-]\d\d:?\d\d)?")
_SPELLED = r"""(?x)^
    (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?
    (?P<a>[0-9]{1,4}|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.\s]+
    (?P<b>[0-9]{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.,\s]+
    (?P<c>[0-9]{1,4})
    (?: (?:t|[,:\s]+|\sat\s) (?P<hour>[0-9]{1,2}) : (?P<minute>[0-5][0-9])
        (?: : (?P<second>[0-5][0-9]|60) (?:[.,](?P<fraction>[0-9]+))? )?
        (?: \s* (?P<half>[ap])\.?m\.? )?
        \s* (?:z|utc|gmt)?
        (?: (?P<sign>[-+]) (?P<zone_hour>[01][0-9]) :? (?P<zone_minute>[0-5][0-9])? )?
    )?$"""
_PERIOD = r"^(\d{4}-[^/]+?)\s*/\s*(\d{4}-[^/]+)$"
# Hours behind UTC of the zones that RFC 822 names. In other spellings, CST may be China's.
_RSS_ZONES = {
    "ut": 0,
    "edt": 4,
    "est": 5,
    "cdt": 5,
    "cst": 6,
    "mdt": 6,
    "mst": 7,
    "pdt": 7,
    "pst": 8,
}
_RSS = r"^(?:[a-z]{3}, )?\d\d? [a-z]{3} \d+ [\d:]+ [a-z]+t$"


def _with_offsets(text: pl.Series) -> pl.Series:
    is_rss = text.str.contains(_RSS).fill_null(False)
    if not is_rss.any():
        return text
    offsets = {f" {zone}": f" -{hours:02}00" for zone, hours in _RSS_ZONES.items()}
    is_named = is_rss & ~text.str.ends_with("gmt").fill_null(False)
    return text.str.replace_many(offsets).zip_with(is_named, text)


def read_spelled(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Any usual spelling, read with the day first and with the month first."""
    fields = _with_offsets(text.str.to_lowercase()).str.extract_groups(_SPELLED).struct.unnest()
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    def date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
        century = pl.when(year >= "70").then(pl.lit("19")).otherwise(pl.lit("20"))
        digits = year.str.len_bytes()
        full = pl.when(digits == 4).then(year).when(digits == 2).then(century + year)
        iso = pl.concat_str(full, month.replace(_MONTHS), day, separator="-")
        return iso.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64) * DAY

    hour, half = number("hour"), pl.col("half")
    hour = (
        pl.when(half.is_null() & (hour < 24))
        .then(hour)
        .when(hour.is_between(1, 12))
        .then(hour % 12 + 12 * (half == "p").cast(pl.Int64))
    )
    zone = number("zone_hour") * 60 + number("zone_minute")
    minutes = (
        hour * 60 + number("minute") + pl.when(pl.col("sign") == "-").then(zone).otherwise(-zone)
    )
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    clock = (minutes * 60 + number("second")) * SECOND + fraction
    worded = "^[a-z]"
    plain = (
        pl.when(a.str.contains("^[0-9]{4}$"))
        .then(date(a, b, c))
        .when(a.str.contains(worded))
        .then(date(c, a, b))
        .when(b.str.contains(worded))
        .then(date(c, b, a))
    )
    both = fields.lazy().select(
        day_first=plain.otherwise(date(c, b, a)) + clock,
        month_first=plain.otherwise(date(c, a, b)) + clock,
    )
    day_first, month_first = both.collect()
    return day_first, month_first


def read_iso(text: pl.Series, example: str) -> pl.Series | None:
    """The quick way, if every value is spelled like the example."""
    if not (match := _ISO.fullmatch(example)):
        return None
    zone = re.sub(r"[+-].*", "%:z" if ":" in (match[3] or "") else "%z", match[3] or "")
    spelling = f"%Y-%m-%d{match[1]}%H:%M:%S{'%.f' if match[2] else ''}{zone}"
    times = text.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
    return times.to_physical() if times.null_count() == text.null_count() else None


def order_shown(day_first: pl.Series, month_first: pl.Series) -> str | None:
    """The order in which more dates can be read, if any can be read in only one."""
    for_day = (day_first.is_not_null() & month_first.is_null()).sum()
    for_month = (month_first.is_not_null() & day_first.is_null()).sum()
    if not (for_day or for_month):
        return None
    return "day-first" if for_day >= for_month else "month-first"


def _read(text: pl.Series, order: str | None) -> Array:
    times = read_iso(text, text[0] or "")
    if times is None:
        day_first, month_first = read_spelled(text)
        order = order or order_shown(day_first, month_first)
        times = month_first if order == "month-first" else day_first
        if order is None:
            times = times.set((day_first != month_first).fill_null(False), None)
    return times.cast(pl.Float64).fill_null(np.nan).to_numpy()


def read_periods(stored: Texts, order: str | None = None) -> tuple[Array, Array]:
    """The first and last moment of each stored value: of a time, a whole day, or `start/end`.

    Both are NaN for what is no date, and for 01/02/2024 if no other value shows the order.
    """
    texts = [value[1:80].decode(errors="replace") for value in stored]
    text = pl.Series(texts, dtype=pl.String).str.strip_chars()
    first, last = text.str.replace(_PERIOD, "$1"), text.str.replace(_PERIOD, "$2")
    starts = _read(first, order)
    ends = starts if first.equals(last) else _read(last, order)
    has_clock = last.str.contains(":", literal=True).to_numpy()
    return starts, np.where(has_clock, ends, ends + DAY - 1)
