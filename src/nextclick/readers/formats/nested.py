"""Fields inside objects and lists, which are named by their path, as in `items.item_id`."""

from collections.abc import Iterator, Mapping

import polars as pl

from nextclick.errors import InputError
from nextclick.readers.formats.json_cells import from_json
from nextclick.readers.parts import listed

_MOST_KEYS = 1000
_ORIGIN = "\0row"  # no file's column has this name


def _fields(kind: object) -> list[str]:
    return [field.name for field in kind.fields] if isinstance(kind, pl.Struct) else []


def _is_keyed(kind: object) -> bool:
    """A list of keys and values, such as GA4's `event_params`, stands for an object."""
    return isinstance(kind, pl.List) and _fields(kind.inner) == ["key", "value"]


def _paths(column: pl.Series, path: str) -> Iterator[str]:
    if _is_keyed(column.dtype):
        keys = column.explode().struct.field("key").cast(pl.String).drop_nulls().unique().sort()
        yield from (f"{path}.{key}" for key in keys.head(_MOST_KEYS))
    elif column.dtype == pl.List and _fields(column.dtype.inner):  # type: ignore[attr-defined]
        yield from _paths(column.explode(), path)
    elif column.dtype == pl.Struct:
        for name in _fields(column.dtype):
            yield from _paths(column.struct.field(name), f"{path}.{name}")
    else:
        yield path


def nested_paths(frame: pl.DataFrame) -> dict[str, list[str]]:
    """For each column that holds objects, the paths of their fields."""
    found = {c.name: list(_paths(c, c.name)) for c in frame if c.dtype.is_nested()}
    return {name: paths for name, paths in found.items() if paths != [name]}


def lists_in(kind: object, path: str) -> Iterator[str]:
    """The paths of the lists whose elements would become rows."""
    if isinstance(kind, pl.Struct):
        for field in kind.fields:
            yield from lists_in(field.dtype, f"{path}.{field.name}")
    elif isinstance(kind, pl.List) and not _is_keyed(kind):
        yield path
        yield from lists_in(kind.inner, path)


def _value_of(pairs: pl.Series, key: str) -> pl.Series:
    entry = pl.element()
    value = pairs.list.filter(entry.struct.field("key").cast(pl.String) == key).list.first()
    value = value.struct.field("value")
    if not _fields(value.dtype):
        return value
    return value.struct.unnest().select(pl.coalesce(pl.all().cast(pl.String))).to_series()


def _follow(column: pl.Series, reached: str, path: str) -> tuple[pl.Series, str]:
    """Go down a path until its end or a list. Returns the values there, and their path."""
    while reached != path:
        rest = path[len(reached) + 1 :]
        if _is_keyed(column.dtype):
            return _value_of(column, rest), path
        if column.dtype == pl.List:
            break
        steps = [name for name in _fields(column.dtype) if f"{rest}.".startswith(f"{name}.")]
        if not steps:  # JSON leaves out what it has no value for
            return pl.repeat(None, len(column), eager=True), path
        column, reached = column.struct.field(steps[-1]), f"{reached}.{steps[-1]}"
    return column, reached


def flattened(
    frame: pl.DataFrame, paths: list[str], fallbacks: Mapping[str, str]
) -> tuple[pl.DataFrame, pl.Series]:
    """A column for each path, and the row of `frame` that each new row came from.

    A path through a list gives a row for each element. Where a path has no value, the one in
    `fallbacks` is tried.
    """
    paths = list(dict.fromkeys(paths))
    wanted = dict.fromkeys(paths + [fallbacks[path] for path in paths if path in fallbacks])
    table, reached = pl.select(pl.int_range(len(frame)).alias(_ORIGIN)), {}
    for path in wanted:
        tops = [name for name in frame.columns if f"{path}.".startswith(f"{name}.")]
        top = reached[path] = max(tops, key=len, default=path)
        if tops and top != path and frame.schema[top] == pl.String:
            frame = frame.with_columns(from_json(frame[top]))
        table = table.with_columns((frame[top] if tops else pl.lit(None)).alias(path))
    while True:
        for path in wanted:
            column, reached[path] = _follow(table[path], reached[path], path)
            table = table.with_columns(column.alias(path))
        if not (lists := [path for path in wanted if table.schema[path] == pl.List]):
            break
        if len({reached[path] for path in lists}) > 1:
            raise InputError(f"{listed(lists)} are in different lists, so they cannot be paired")
        filled = pl.col(lists[0]).list.len() > 0
        table = table.with_columns(pl.when(filled).then(path).alias(path) for path in lists)
        table = table.explode(lists)
    columns = [
        pl.coalesce(path, fallbacks[path]) if path in fallbacks else pl.col(path) for path in paths
    ]
    if objects := [path for path in paths if table.schema[path].is_nested()]:
        raise InputError(f"{listed(objects)} holds objects; name one of their fields by its path")
    return table.select(columns), table[_ORIGIN]
