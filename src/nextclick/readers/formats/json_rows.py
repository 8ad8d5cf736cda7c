"""Lines of JSON objects become a table."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import polars as pl

from nextclick.errors import InputError
from nextclick.readers.parts import shown

MAX_NESTING = 64
_HALF = r"\\u[dD][89a-fA-F]"  # a surrogate, which is half of a character


def _table(text: bytes) -> pl.DataFrame | None:
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return pl.read_ndjson(text, infer_schema_length=None) if text else pl.DataFrame()
    return None


def objects_of(lines: pl.Series) -> pl.DataFrame | None:
    """The quick way, if all lines are sound objects of one shape."""
    if not lines.str.contains(r"^\s*\{").all():
        return None
    try:
        for line in lines.filter(lines.str.contains(_HALF)):  # polars would drop a lone one
            decoded(line)
    except InputError:
        return None
    frame = _table(lines.str.join("\n").item().encode())
    return frame if frame is not None and len(frame) == len(lines) else None


def decoded(line: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(line, type=dict)
    except msgspec.DecodeError as error:
        hint = "; it may hold a lone surrogate" if re.search(_HALF, line) else ""
        raise InputError(f"{shown(line)} is not one JSON object ({error}){hint}") from None


def _places(holder: Any, path: str = "") -> Iterator[tuple[str, Any, Any, type]]:
    """Each value's path, its holder and key there, and whether it is a dict, a list or neither."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        place = f"{path}.{key}" if isinstance(holder, dict) else f"{path}[]"
        if isinstance(value, dict | list):
            yield place, holder, key, type(value)
            yield from _places(value, place)
        elif value is not None:
            yield place, holder, key, object


def of_one_shape(rows: list[dict[str, Any]]) -> pl.DataFrame | None:
    """Where a key holds objects, lists and plain values in turn, only the commonest kind counts."""
    kinds: dict[str, Counter[type]] = defaultdict(Counter)
    places = list(_places(rows))
    for path, _, _, kind in places:
        kinds[path][kind] += 1
    for path, holder, key, kind in places:
        if len(kinds[path]) > 1 and kind is not kinds[path].most_common(1)[0][0]:
            holder[key] = None
    return _table(msgspec.json.Encoder().encode_lines(rows))


def too_deep(line: str) -> bool:
    marks = pl.Series([line]).str.replace_all(r'"(?:[^"\\]|\\.)*"|[^\[\]{}"]+', "").str.split("")
    steps = marks.explode().is_in(["[", "{"]).cast(pl.Int64) * 2 - 1
    return bool((steps.cum_sum() > MAX_NESTING).any())
