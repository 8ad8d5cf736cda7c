"""Whether a column's values fit the role that its name suggests."""

import polars as pl

from nextclick.data.events import Events
from nextclick.readers.column_names import plain_name
from nextclick.readers.parts import listed, shown

_SAMPLE = 1000  # values
_HANDFUL = 5  # values, among...
_MANY = 200  # ...this many rows or more
_MOST_LINES = 1000  # in one order
_KINDS = [
    *("true", "false", "yes", "no", "returning"),
    *("mobile", "desktop", "tablet", "iphone", "ipad", "android"),
]


def examples(column: pl.Series) -> str:
    values = column.drop_nulls().head(_SAMPLE).cast(pl.String).unique(maintain_order=True)
    return listed(values.to_list(), _HANDFUL)


def names_a_kind(column: pl.Series) -> bool:
    """Such as "mobile" or "returning", which would join strangers into one visitor."""
    spread = column.gather_every(len(column) // _SAMPLE + 1)
    words = spread.drop_nulls().cast(pl.String).str.to_lowercase()
    if words.is_empty():
        return False
    name = plain_name(column.name.rpartition(".")[2])
    if name.endswith("id"):
        return bool(words.is_in(_KINDS).all())
    is_handful = len(words) >= _MANY and words.n_unique() <= _HANDFUL
    is_wordy_device = name == "device" and not words.str.contains(r"\d").all()
    return is_handful or is_wordy_device or words.is_in(_KINDS).any()


def counts_lines(column: pl.Series, orders: pl.Series) -> bool:
    """Whether the values run 1, 2, 3 within nearly every order."""
    first = column.head(_SAMPLE).cast(pl.String).cast(pl.Float64, strict=False)
    if not first.is_between(1, _MOST_LINES).fill_null(False).any():
        return False
    line = pl.col("line")
    lines = pl.DataFrame({"order": orders, "line": column.cast(pl.String)})
    lines = lines.with_columns(line.cast(pl.Float64, strict=False)).drop_nulls()
    counted = (line.max() == pl.len()) & (line.n_unique() == pl.len())
    is_counted = lines.group_by("order").agg(counted)["line"]
    # A short log of products that are numbered from 1 can look the same.
    fewest = _MANY if plain_name(column.name).endswith(("id", "sku")) else 2
    return len(is_counted) >= fewest and is_counted.sum() > 0.9 * len(is_counted)


def _several_in_one(ids: pl.Series) -> str | None:
    """An id that is a list in brackets, or is made of ids that also occur in other cells."""
    if ids.dtype != pl.String:
        return None
    ids = ids.head(_SAMPLE)
    known = set(ids)
    for cell in ids.filter(ids.str.contains("[,;|]")):
        pieces = [piece.strip() for piece in cell.replace(";", ",").replace("|", ",").split(",")]
        are_codes = all(" " not in piece and not piece.isalpha() for piece in pieces)
        is_address = "/" in cell
        if cell.startswith("[") or known.intersection(pieces) or (are_codes and not is_address):
            return str(cell)
    return None


def doubts_about(events: Events, columns: dict[str, str]) -> list[str]:
    """Remarks on the columns that were read, from their distinct ids."""
    doubts = []
    visitors = events.visitor_ids.series()
    if 0 < len(visitors) <= _HANDFUL and len(events) >= _MANY and "visitor" in columns:
        doubts.append(
            f"The visitor column {shown(columns['visitor'])} holds only {examples(visitors)}. "
            "If these are not people, name another column with --visitor."
        )
    if cell := _several_in_one(events.item_ids.series()):
        doubts.append(
            f"Cells of the item column {shown(columns['item'])}, such as {shown(cell)}, seem to "
            "hold several ids, and each cell was read as one. Give each item a row of its own."
        )
    return doubts
