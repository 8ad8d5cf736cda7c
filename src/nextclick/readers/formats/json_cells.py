"""Columns of text whose cells are JSON objects, or lists of them."""

import polars as pl

from nextclick.errors import InputError
from nextclick.readers.formats.json_rows import (
    MAX_NESTING,
    decoded,
    objects_of,
    of_one_shape,
    too_deep,
)

_OPENING = r'^\s*(\[\s*)?\{\s*"'
_SAMPLE = 10_000  # rows


def holds_json(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.head(_SAMPLE).str.contains(_OPENING).any()


def _object_or_empty(line: str) -> dict[str, object]:
    try:
        return {} if too_deep(line) else decoded(line)
    except InputError:
        return {}


def from_json(column: pl.Series) -> pl.Series:
    """A cell that is not such JSON becomes null."""
    cells = pl.select(pl.when(column.str.contains(_OPENING)).then(column)).to_series()
    lines = '{"cell":' + cells.fill_null("null").str.replace_all("\n", " ") + "}"
    long = lines.filter(lines.str.count_matches(r"[\[{]") > MAX_NESTING)
    frame = None if any(map(too_deep, long)) else objects_of(lines)
    if frame is None:
        frame = of_one_shape([_object_or_empty(line) for line in lines])
    if frame is None or "cell" not in frame:
        return pl.repeat(None, len(column), eager=True).alias(column.name)
    return frame["cell"].alias(column.name)
