"""A pandas frame becomes a polars one, column by column, as `from_pandas` would need pyarrow."""

from typing import Any

import numpy as np
import polars as pl

from nextclick.errors import InputError
from nextclick.readers.column_names import named
from nextclick.readers.parts import shown


def _from_objects(name: str, values: list[Any]) -> pl.Series:
    values = [value.tolist() if isinstance(value, np.ndarray) else value for value in values]
    present = [value for value in values if value is not None]
    kinds = set(map(type, present))
    if kinds <= {int} and all(-(2**63) <= value < 2**63 for value in present):
        return pl.Series(name, values)
    if kinds <= {dict} or kinds <= {list} or kinds <= {bytes}:
        try:
            return pl.DataFrame([{name: v} for v in values], infer_schema_length=None).to_series()
        except (pl.exceptions.PolarsError, TypeError):
            pass  # they are of mixed kinds, so they stay as text
    return pl.Series(name, [None if v is None else str(v) for v in values], pl.String)


def _column(name: str, column: Any) -> pl.Series:
    if column.dtype.kind == "M":
        naive = column.dt.tz_convert(None) if column.dt.tz else column
        return pl.Series(name, naive.to_numpy("datetime64[us]"))
    if (values := column.to_numpy()).dtype.kind in "iub" or column.dtype.kind == "f":
        return pl.Series(name, values, nan_to_null=True)
    try:
        return _from_objects(name, column.astype(object).where(column.notna(), None).tolist())
    except UnicodeEncodeError as error:
        raise InputError(
            f"the column {shown(name)} holds half of a character (a lone surrogate), "
            f"in {shown(error.object)}"
        ) from None


def from_pandas(frame: Any) -> pl.DataFrame:
    """Levels of the index are columns too, if they have a name or hold times."""
    columns = [_column(str(name), column) for name, column in frame.items()]
    names = [column.name for column in columns]
    for level in range(frame.index.nlevels):
        values = frame.index.get_level_values(level)
        own = [] if values.name is None else [str(values.name)]
        if values.dtype.kind == "M" and not named("time", names + own):
            own.append("time")
        columns += [_column(name, values.to_series()) for name in own if name not in names]
        names += own
    return pl.DataFrame(columns)
