"""Reading an item table: an id, a title and any attributes."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import accumulate, islice
from typing import Unpack

import numpy as np
import polars as pl

from nextclick.catalogue.attribute_types import understood
from nextclick.catalogue.availability import stock_columns
from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import PRESENT, CatalogueChange, Origin
from nextclick.catalogue.coverage import Coverage, KnownItems
from nextclick.catalogue.named_columns import (
    ID,
    Columns,
    NamedColumns,
    attribute_for,
    first_of,
    suits,
)
from nextclick.catalogue.report import ItemReport
from nextclick.catalogue.roles import ROLES, plain, with_role
from nextclick.catalogue.values import encode
from nextclick.data.events import Events
from nextclick.data.id_texts import IdTexts
from nextclick.data.reading import Reading
from nextclick.data.text_arrays import Dictionary, Texts
from nextclick.errors import InputError
from nextclick.jit import Array
from nextclick.readers.feeds.files import JSON, STORED_LAYOUTS, item_parts, stored_parts
from nextclick.readers.feeds.frames import cells_of, stored_frame, table_frame
from nextclick.readers.feeds.id_column import choose_id_column
from nextclick.readers.feeds.layouts.known import arranged
from nextclick.readers.formats.sources import SeveralSheetsError, parts_of
from nextclick.readers.logs.read import options_from, read_clicks, report
from nextclick.readers.numbering import without_spreadsheet_decimals
from nextclick.readers.options import ItemSource, ReadKeywords, ReadOptions, Source
from nextclick.readers.parts import Part, shown
from nextclick.readers.row_checks import Rows

_ROW = "\0row"  # no table's column has this name
_FOOTER = re.compile("(Grand [Tt]|T)otals?:?|TOTAL|Summe|```")
_PARTS_PER_FRAME = 64
_MAIN_ROLES = "title", "price", "link", "image", "category", "brand", "description"


class _JoinedParts:
    """All parts in one frame of stored values, whose rows know where they came from."""

    def __init__(self, parts: Iterable[Part]) -> None:
        self.source, self.layout, self.from_text, self.guarded = "", "", False, False
        self._places: list[tuple[str, Callable[[int], str]]] = []
        frames, waiting, sizes = [], [], []
        for part in parts:
            is_stored = part.layout in STORED_LAYOUTS
            waiting.append(part.frame if is_stored else stored_frame(part.frame, part.source))
            if len(waiting) == _PARTS_PER_FRAME or not is_stored:
                frames.append(self._joined(waiting))
            self.source, self.layout, self.guarded = part.source, part.layout, part.guarded
            self.from_text |= part.typed_by_hand
            self._places.append((part.source, part.place))
            sizes.append(len(part.frame))
        self._firsts = [0, *accumulate(sizes)]
        frames += [self._joined(waiting)] if waiting else []
        self.frame = pl.concat(frames, how="diagonal") if frames else pl.DataFrame()

    @staticmethod
    def _joined(waiting: list[pl.DataFrame]) -> pl.DataFrame:
        frame = pl.concat([part.cast(pl.String) for part in waiting], how="diagonal").rechunk()
        waiting.clear()
        return frame

    def place(self, row: int) -> str:
        """The file and line of a row of the present frame."""
        origin = self.frame[_ROW][int(row)]
        part = bisect_right(self._firsts, origin) - 1
        source, place = self._places[part]
        return f"{source}, {place(origin - self._firsts[part])}"


def _parts(source: ItemSource, options: ReadOptions, reading: Reading) -> Iterable[Part]:
    if isinstance(source, list | tuple):
        return stored_parts(source, "the list", JSON)
    # A header is told from other rows by the names that it is expected to hold.
    expected = ReadOptions(
        item=options.item or "id", time="title", event="price", session="name", value="handle"
    )
    expected = replace(
        expected, encoding=options.encoding, sheet=options.item_sheet or options.sheet
    )
    return parts_of(source, expected, reading, item_parts)


def _ids(table: _JoinedParts, key: str, reading: Reading) -> pl.Series:
    """Checks the ids, and leaves out rows without one if that is allowed."""
    stored = table.frame[key].fill_null("")
    ids = stored.str.slice(1).replace("", None)
    if (stored.str.starts_with("n") | (stored == "")).all():
        whole = ids.cast(pl.Int64, strict=False)
        has_fractions = ids.str.contains(".", literal=True).any()
        is_exact = whole.null_count() == ids.null_count()
        ids = whole if is_exact else ids.cast(pl.Float64) if has_fractions else ids
    others = table.frame.select(pl.exclude(key, _ROW).str.slice(1)) if ids.has_nulls() else None
    frame = others.with_columns(ids) if others is not None and others.width else ids.to_frame()
    source = table.source
    part = Part(
        frame,
        source,
        lambda row: table.place(row).removeprefix(f"{source}, "),
        True,
        guarded=table.guarded,
    )
    rows = Rows(part, reading)
    ids, kept = rows.good(rows.ids(key, "item"), pl.int_range(len(ids), eager=True))
    if len(kept) < len(table.frame):
        table.frame = table.frame[kept]
    cleaned = without_spreadsheet_decimals(ids.unique(maintain_order=True), "item", reading)
    is_same = ids.dtype != pl.String or cleaned.str.contains(".", literal=True).any()
    return ids if is_same else ids.str.replace(r"^(\d+)\.0+$", "$1")


def _one_row_each(
    items: CatalogueChange, table: _JoinedParts, good: Array, are_variants: bool
) -> Array:
    """Which rows to keep. Of a product's variants, that is the first one on sale."""
    firsts, rows = items.ids.firsts(), np.arange(len(items))
    if (firsts == rows).all():
        return good
    if not are_variants:
        for cells in items.columns.values():
            codes = cells.for_all(len(items)).values.firsts()
            if len(differing := np.flatnonzero((codes != codes[firsts]) & good & good[firsts])):
                row = differing[0]
                raise InputError(
                    f"the item table has differing rows for the item "
                    f"{shown(items.ids[row].decode())}, at {table.place(firsts[row])} and "
                    f"{table.place(row).rpartition(', ')[2]}; keep one"
                )
    later = rows.copy()
    if cells := items.columns.get("available"):  # type: ignore[assignment]
        later[cells.positions[cells.values.lengths() == len(encode(False))]] += len(rows)
    best = np.full(len(rows), 2 * len(rows))
    np.minimum.at(best, firsts[good], later[good])
    kept: Array = best[firsts] == later
    return kept


def _drop_footer(table: _JoinedParts, key: str, reading: Reading) -> None:
    """A spreadsheet's row of totals, or the end of a code fence, is no item."""
    last = table.frame[key].tail(1).item() if table.from_text and len(table.frame) > 1 else ""
    if _FOOTER.fullmatch((last or "")[1:]):
        reading.remark(f"Passed over the last row of the item table, {shown(last[1:])}.")
        table.frame = table.frame.head(-1)


def _id_column(
    table: _JoinedParts, named: NamedColumns, item: str | None, known: KnownItems | None
) -> str:
    """One that is given holds. One that is remembered yields to `item`, and to `item_id`."""
    found = named.among(table.frame.columns, table.source)
    if ID in named.given:
        return found[ID]
    if not {"itemid", plain(item or "item_id")} & set(map(plain, table.frame.columns)):
        item = found.get(ID)
    return choose_id_column(table.frame, item, known, table.source)


def _with_roles(frame: pl.DataFrame, renamed: dict[str, str], key: str) -> pl.DataFrame:
    """Named columns under their roles' names. A column that had such a name makes way."""
    taken, sources = set(map(plain, renamed)), set(renamed.values())
    others = [name for name in frame.columns if name not in sources and name != key]
    kept = [frame[n].alias(f"{n} (other)" if plain(n) in taken else n) for n in others]
    named = [frame[column].alias(name) for name, column in renamed.items()]
    return pl.DataFrame([column for column in kept + named if column.name != _ROW])


def _title_column(items: CatalogueChange, known: KnownItems | None) -> str | None:
    if "title" in items.columns:
        return "title"
    held = set(known.attributes if known else ())
    names = [name for name in items.columns if plain(name) in ROLES["title"] and name not in held]
    suited = [n for n in names if suits("title", first_of(items.columns[n].values.distinct()[0]))]
    return with_role("title", suited)


def read_table(
    source: ItemSource,
    options: ReadOptions | None = None,
    known: KnownItems | None = None,
    columns: Columns = None,
) -> CatalogueChange:
    """Read items from a path, a frame, a list of dicts or a file's bytes."""
    options, named = options or ReadOptions(), NamedColumns.of(columns)
    if known:
        named = replace(named, remembered={**known.named_columns, **named.remembered})
    reading = Reading(skip_bad_rows=options.skip_bad_rows)
    table = _JoinedParts(_parts(source, options, reading))
    if table.frame.width == 0:
        raise InputError(f"{'the request' if isinstance(source, bytes) else source} is empty")
    key = _id_column(table, named, options.item, known)
    found = named.among(table.frame.columns, table.source)
    renamed = {attribute_for(role): name for role, name in found.items() if role != ID}
    sources = table.frame.select(set(renamed.values()) - {key})
    filled = pl.any_horizontal(pl.exclude(_ROW) != "").fill_null(False) | (table.layout == JSON)
    table.frame = table.frame.with_row_index(_ROW).filter(filled)
    _drop_footer(table, key, reading)
    if table.from_text and table.frame.is_empty():
        raise InputError(f"{table.source} has no items, only a header; it may be cut short")
    table.frame, layout, are_variants = arranged(table.frame, key, _ROW, reading)
    table.layout = layout or table.layout
    ids = _ids(table, key, reading)
    # A maker's layout may have renamed or dropped a column that the user names.
    restored = [c.gather(table.frame[_ROW]) for c in sources if c.name not in table.frame.columns]
    attributes = _with_roles(table.frame.with_columns(restored), renamed, key)
    Catalogue().check_names(attributes.columns)
    good = np.ones(len(ids), bool)

    def reject(rows: Array, cause: str) -> None:
        reading.reject(table.place(rows[0]), cause, int(good[rows].sum()))
        good[rows] = False

    def remark(rows: Array, cause: str) -> None:
        reading.remark(f"Not read as dates: {table.place(rows[0])}: {cause}.")

    items = CatalogueChange(
        Texts.of_series(ids.cast(pl.String)),
        np.full(len(ids), ids.dtype.is_integer()),
        np.full(len(ids), PRESENT, np.uint8),
        {column.name: cells_of(column) for column in attributes if _is_named(column)},
    )
    title = _title_column(items, known)
    items = understood(items, reject, title, table.from_text, options.dates, remark)
    items = items.among(_one_row_each(items, table, good, are_variants))
    report(reading)
    coverage = known and Coverage.of(known, Dictionary(items.ids).find(IdTexts.of(known.ids).texts))
    chosen = {role: found[role] for role in named.given}
    if options.item == key:
        chosen[ID] = key
    origin = Origin(table.layout, key, coverage or None, renamed)
    return replace(items, origin=origin, named_columns=chosen)


def column_names(source: ItemSource, options: ReadOptions) -> list[str]:
    """A table's columns as it spells them, going by its first rows."""
    parts = _parts(source, options, Reading(skip_bad_rows=options.skip_bad_rows))
    return _JoinedParts(islice(parts, 1)).frame.columns


def _is_named(column: pl.Series) -> bool:
    """A spreadsheet's spare columns have neither a name nor a value."""
    return not (column.name.strip("()").isdigit() and (column == "").all())


def read_items(
    source: ItemSource, *, columns: Columns = None, **reading: Unpack[ReadKeywords]
) -> pl.DataFrame:
    """Read an item table as `fit` understands it.

    Args:
        source: Any source that `read_clicks` takes, a product feed in XML, a JSON array, or a
            list of dicts.
        columns: The column for a role, such as `{"price": "Cost GBP"}`.
        **reading: Of `ReadOptions`, `item`, `dates`, `encoding` and `skip_bad_rows` apply.

    Returns:
        `item_id`, then typed attributes, among them `title` and `available` if the table has them.
    """
    table, catalogue = read_table(source, options_from(**reading), None, columns), Catalogue()
    catalogue.apply(table)
    if not (catalogue.status_columns() or catalogue.role("expiration_date")):
        return table_frame(table)
    return table_frame(table).with_columns(available=catalogue.listable(slice(None)))


def known_in(events: Events) -> KnownItems:
    ids = events.item_ids.sequence()
    return KnownItems(ids, np.bincount(events.items, minlength=len(ids)))


def report_on(table: CatalogueChange, catalogue: Catalogue | None = None) -> ItemReport:
    """How a table from `read_table` was understood. `catalogue` holds just it, if one is made."""
    if catalogue is None:
        catalogue = Catalogue()
        catalogue.apply(table)
    layout, key, coverage, renamed = table.origin
    stock, expiry = [], catalogue.role("expiration_date")
    if "available" in catalogue.columns:
        stock = sorted(stock_columns(catalogue.columns.keys() - {"available"})) or ["available"]
    roles = {role: name for role in ROLES if (name := catalogue.role(role))}
    missing = [role for role in _MAIN_ROLES if role not in roles]
    by_name = {role: with_role(role, catalogue.columns) for role in missing}
    return ItemReport(
        items=catalogue.size,
        unavailable=int(np.count_nonzero(~catalogue.listable(slice(None)))),
        layout=layout,
        id_column=key,
        attributes=catalogue.kinds(),
        roles=roles,
        missing_roles=missing if stock else [*missing, "available"],
        implausible={role: name for role, name in by_name.items() if name},
        named_columns=dict(renamed),
        availability=stock + catalogue.status_columns() + ([expiry] if expiry else []),
        coverage=coverage,
    )


def _read_beside(
    events: Events, source: ItemSource, options: ReadOptions, columns: Columns
) -> CatalogueChange:
    """Beside a log, `sheet` is the log's."""
    try:
        return read_table(source, replace(options, sheet=None), known_in(events), columns)
    except SeveralSheetsError as error:
        raise InputError(error.args[0].replace("with --sheet", "with --item-sheet")) from None


def catalogue_of(
    source: ItemSource,
    options: ReadOptions,
    events: Events | None,
    open_catalogue: bool,
    columns: Columns = None,
) -> Catalogue:
    """The catalogue that a table gives a new model."""
    if events is None:
        table = read_table(source, options, None, columns)
    else:
        table = _read_beside(events, source, options, columns)
    if not open_catalogue and (fault := table.fault):
        raise InputError(fault)
    if len(table) == 0 and not open_catalogue:
        raise InputError("the item table has no items, so nothing could be listed")
    catalogue = Catalogue()
    catalogue.apply(replace(table, replaces=True, open_catalogue=open_catalogue))
    remembered = NamedColumns.of(columns).remembered
    catalogue.named_columns = {**remembered, **table.named_columns, ID: table.origin.id_column}
    catalogue.report = report_on(table, catalogue)
    return catalogue


def inspect_items(
    items: ItemSource,
    clicks: Source | None = None,
    *,
    columns: Columns = None,
    **reading: Unpack[ReadKeywords],
) -> ItemReport:
    """Show how an item table's columns are understood, and how much of a log it covers.

    Args:
        items: The table, as `read_items` takes it.
        clicks: The log, as `read_clicks` takes it.
        columns: The column for a role, such as `{"price": "Cost GBP"}`.
        **reading: Fields of `ReadOptions`.
    """
    events = None if clicks is None else read_clicks(clicks, **reading)
    found = catalogue_of(items, options_from(**reading), events, True, columns).report
    assert found is not None
    return found
