"""Between polars and the stored form of values, without holding the GIL for long."""

import numpy as np
import polars as pl

from nextclick.catalogue.change import CatalogueChange, Cells
from nextclick.catalogue.values import KINDS, SEPARATOR, as_text, decode, members
from nextclick.data.id_texts import IdTexts
from nextclick.data.ids import Ids
from nextclick.data.text_arrays import Texts
from nextclick.errors import InputError
from nextclick.readers.parts import shown


def _as_text(values: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if kind.is_decimal():
        values, kind = values.cast(pl.Float64), pl.Float64()
    if kind.is_float():
        return pl.when(values.is_finite()).then(values.cast(pl.String).str.strip_suffix(".0"))
    return values.cast(pl.String).str.strip_chars()


def _stored(name: str, kind: pl.DataType, source: str) -> pl.Expr:
    values = pl.nth(0)
    is_list = isinstance(kind, pl.List | pl.Array)
    inner: pl.DataType = kind.inner if is_list else kind  # type: ignore[attr-defined]
    if inner.is_nested() or inner in (pl.Object, pl.Binary):
        raise InputError(f"{source}: the attribute {shown(name)} holds objects; flatten it")
    if is_list:
        texts = values.cast(pl.List(inner)).list.eval(_as_text(pl.element(), inner))
        letter, text = "l", texts.list.join(SEPARATOR)
    else:
        letter = "b" if kind == pl.Boolean else "n" if kind.is_numeric() else "t"
        text = _as_text(values, kind)
    return pl.when(text != "").then(letter + text).otherwise(pl.lit("")).alias(name.strip() or name)


def stored_frame(frame: pl.DataFrame, source: str) -> pl.DataFrame:
    """Every value in its stored form, as text."""
    names = [name.strip() for name in frame.columns]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{source} has more than one column {shown(twice[0])}; rename one")
    columns = (c.to_frame().select(_stored(c.name, c.dtype, source)).to_series() for c in frame)
    return pl.DataFrame(list(columns))


def cells_of(series: pl.Series) -> Cells:
    positions = series.is_not_null().arg_true().to_numpy().astype(np.int64)
    return Cells(positions, Texts.of_series(series.drop_nulls()))


def series_of(values: Texts) -> pl.Series:
    """Stored values as one type that holds them all."""
    distinct, numbers = values.distinct()
    kinds = {KINDS[text[0]] for text in distinct if text}
    held = list(map(decode, distinct))
    if "list" in kinds:
        lists = [None if value is None else list(map(as_text, members(value))) for value in held]
        return pl.Series(lists, dtype=pl.List(pl.String)).gather(numbers)
    if len(kinds) == 1:
        return pl.Series(held, strict=False).gather(numbers)
    texts = [None if value is None else as_text(members(value)[0]) for value in held]
    return pl.Series(texts, dtype=pl.String).gather(numbers)


def table_frame(table: CatalogueChange) -> pl.DataFrame:
    columns = {"item_id": Ids(IdTexts(table.ids, table.integers)).series()}
    for name, cells in table.columns.items():
        if len(cells.values.data):
            columns[name] = series_of(cells.for_all(len(table)).values)
    return pl.DataFrame(columns)
