from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextclick
from nextclick.data.order import time_order
from nextclick.data.timestamps import to_microseconds

moments = st.datetimes(datetime(1990, 1, 1), datetime(2025, 1, 1), timezones=st.just(UTC)).map(
    lambda moment: moment.replace(microsecond=0)
)
SPELLINGS = {
    "%Y-%m-%dT%H:%M:%SZ": None,
    "%Y-%m-%d %H:%M:%S.%f UTC": None,
    "%Y/%m/%d %H:%M:%S": None,
    "%Y%m%d%H%M%S": None,
    "%d %B %Y %H:%M:%S": None,
    "%a, %d %b %Y %H:%M:%S GMT": None,
    "%b %d, %Y, %I:%M:%S %p": None,
    "%d/%b/%Y:%H:%M:%S %z": None,
    "%d.%m.%Y %H:%M:%S": "day-first",
    "%m/%d/%y %I:%M:%S %p": "month-first",
}


def read(values, **options):
    table = pl.DataFrame({"sid": 1, "sku": 1, "time": values})
    return nextclick.read_clicks(table, **options).times.tolist()


@given(st.lists(moments, min_size=1, max_size=5), st.sampled_from(list(SPELLINGS)))
def test_spellings(times, spelling):
    found = read([time.strftime(spelling) for time in times], dates=SPELLINGS[spelling])
    assert found == [time.timestamp() * 1e6 for time in times]


@given(moments, st.integers(-47, 56), st.integers(0, 999))
def test_zones_and_units_agree_for_columns_and_single_values(time, quarters, milliseconds):
    time += timedelta(milliseconds=milliseconds)
    exact = round(time.timestamp() * 1000) * 1000
    zoned = time.astimezone(timezone(timedelta(minutes=15 * quarters)))
    for value in (
        zoned.isoformat(),
        time,
        exact / 1e6,
        str(exact / 1e6),
        exact // 1000,
        exact,
        exact * 1000,
    ):
        assert read([value]) == [to_microseconds(value)] == [exact]


def test_one_telling_date_settles_day_and_month():
    assert (
        read(["03/04/2026", "13/04/2026"])
        == read(["04/03/2026", "04/13/2026"])
        == read(["2026-04-03", "2026-04-13"])
    )
    with pytest.raises(nextclick.InputError, match="'04/13/2026' is not a time"):
        read(["13/04/2026", "14/04/2026", "04/13/2026"])


@given(st.lists(st.integers(-(2**58), 2**58) | st.integers(0, 5), min_size=1, max_size=200))
def test_time_order_is_a_stable_sort(times):
    assert time_order(np.array(times)).tolist() == np.argsort(times, kind="stable").tolist()
