"""Working out what a table changes in a catalogue, so that only that is logged and applied."""

from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import ABSENT, PRESENT, CatalogueChange, Cells, ItemCounts, Stated
from nextclick.catalogue.named_columns import ID, own_column
from nextclick.catalogue.roles import ROLES
from nextclick.catalogue.values import decode
from nextclick.data.ids import NONE
from nextclick.errors import InputError
from nextclick.jit import Array

Doubt: TypeAlias = Literal["removes", "unmatched", "retitles"]


class UnconfirmedError(InputError):
    """A replacement would drop most of the catalogue, as a feed that was cut short would."""


def _differing(catalogue: Catalogue, name: str, cells: Cells, rows: Array) -> Cells:
    if (column := catalogue.columns.get(name)) is None:
        differs = cells.values.lengths() > 0
    else:
        rows = rows[cells.positions]
        codes = np.zeros(len(rows), np.uint32)
        codes[rows != NONE] = column.codes[rows[rows != NONE]]
        differs = column.values.dictionary.find(cells.values) != codes
    if differs.all():
        return cells
    return Cells(cells.positions[differs], cells.values.take(np.flatnonzero(differs)))


def _changed(catalogue: Catalogue, table: CatalogueChange, rows: Array) -> CatalogueChange:
    new = catalogue.states_of(rows) != PRESENT
    touched, columns = new.copy(), {}
    for name, stated in table.columns.items():
        if len((cells := _differing(catalogue, name, stated, rows)).positions):
            touched[cells.positions], columns[name] = True, cells
    added, count = int(new.sum()), int(touched.sum())
    counts = ItemCounts(added, count - added, 0, len(table) - count)
    return replace(table, columns=columns, counts=counts).among(touched)


def changes_for(
    catalogue: Catalogue,
    table: CatalogueChange,
    replace: bool = False,
    confirm: bool = False,
    open_catalogue: bool | None = None,
) -> CatalogueChange:
    """What differs if a table from `read_table` is merged in, or replaces the catalogue."""
    (Catalogue() if replace else catalogue).check_names(table.columns)
    if replace:
        return _replacement(catalogue, table, confirm, open_catalogue)
    if open_catalogue is not None:
        raise InputError("open_catalogue goes with a replacement; a merge closes nothing")
    return _merge(catalogue, table)


def _attributes_for(catalogue: Catalogue, table: CatalogueChange) -> dict[str, str]:
    """Where each column is written. A role's column updates the attribute with that role."""
    names = {
        name: catalogue.name_for_writing(name, decode(next(filter(None, cells.values), b"")))
        for name, cells in table.columns.items()
    }
    new = [name for name, written in names.items() if written not in catalogue.columns]
    for role in ROLES:
        column, held = own_column(role, new), catalogue.role(role)
        if not (column and held) or held in names.values() or not own_column(role, [held]):
            continue
        alone = Catalogue()
        alone.apply(replace(table, columns={column: table.columns[column]}))
        if alone.role(role):  # its values suit the role too
            names[column] = held
    return names


def _merge(catalogue: Catalogue, table: CatalogueChange) -> CatalogueChange:
    names = _attributes_for(catalogue, table)
    if len(set(names.values())) == len(names):
        table = replace(table, columns={names[n]: cells for n, cells in table.columns.items()})
    rows = catalogue.find(table.ids)
    held = catalogue.states_of(rows) == PRESENT
    named, unnamed = rows[held], catalogue.states == PRESENT
    unnamed[named] = False
    all_but = 2 * len(named) > catalogue.size
    ids = catalogue.ids.texts.take(np.flatnonzero(unnamed) if all_but else named)
    full = [name for name, cells in table.columns.items() if len(cells.positions) == len(table)]
    return replace(_changed(catalogue, table, rows), stated=Stated(full, ids, all_but))


def doubts_on_replacing(
    catalogue: Catalogue, table: CatalogueChange, removed: int, open_catalogue: bool | None
) -> dict[Doubt, str]:
    """Why a replacement that removes this many items may be a mistake."""
    held, doubts = catalogue.size, dict[Doubt, str]()
    if 2 * removed > held or len(table) == 0:
        doubts["removes"] = (
            f"the table has {len(table):,} item(s), and would drop {removed:,} of the "
            f"{held:,} in the catalogue; if that is meant, give --confirm"
        )
    stays_open = catalogue.keep_open if open_catalogue is None else open_catalogue
    if table.fault and not (stays_open or (catalogue.closed and held)):
        doubts["unmatched"] = f"{table.fault}; or confirm the replacement with --confirm"
    return doubts


def refuse(doubts: dict[Doubt, str]) -> None:
    """Raise the first, if there is one."""
    for cause in doubts.values():
        raise UnconfirmedError(cause)


def _replacement(
    catalogue: Catalogue, table: CatalogueChange, confirm: bool, open_catalogue: bool | None
) -> CatalogueChange:
    rows, leaving = catalogue.find(table.ids), catalogue.states == PRESENT
    leaving[rows[rows != NONE]] = False
    gone = catalogue.to_table(np.flatnonzero(leaving), ())
    if not confirm:
        refuse(doubts_on_replacing(catalogue, table, len(gone), open_catalogue))
    columns = {name: cells.for_all(len(table)) for name, cells in table.columns.items()}
    change = _changed(catalogue, replace(table, columns=columns), rows)
    gone.states[:] = ABSENT
    return replace(
        CatalogueChange.joined([change, gone]) if len(gone) else change,
        named_columns=table.named_columns | {ID: table.origin.id_column},
        dropped=[name for name in catalogue.columns if name not in columns],
        replaces=True,
        open_catalogue=open_catalogue,
        counts=change.counts._replace(removed=len(gone)),
    )


def restated(change: CatalogueChange, served: Catalogue) -> CatalogueChange:
    """All that a change stated, changed or not, with the values that a catalogue has now."""
    if change.replaces:
        return served.as_change()
    if not (names := change.stated.columns):
        return change
    stated = np.full(len(served), change.stated.all_but)
    named, own = served.find(change.stated.ids), served.find(change.ids)
    stated[named[named != NONE]] = not change.stated.all_but
    stated[own[own != NONE]] = False
    others = served.to_table(
        np.flatnonzero(stated & (served.states[: len(served)] == PRESENT)), names
    )
    change = change.among(own != NONE)
    columns = change.columns | served.to_table(own[own != NONE], names).columns
    return CatalogueChange.joined([replace(change, columns=columns), others])
