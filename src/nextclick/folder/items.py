"""Which statement about an item's attributes holds: that of a table, or a logged change."""

import os
from collections.abc import Iterable
from pathlib import Path

from nextclick.catalogue import difference
from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import CatalogueChange as Change
from nextclick.data.timestamps import wall_clock
from nextclick.errors import InputError
from nextclick.progress import notes
from nextclick.storage.model_files import Base
from nextclick.storage.records import CatalogueChange, ItemChange, Record


def table_time(table: object) -> int:
    """Call it as a fit starts. A file dates from its last change, and a frame from now."""
    now = wall_clock()
    if isinstance(table, str | os.PathLike) and (path := Path(table)).is_file():
        return max(min(path.stat().st_mtime_ns // 1000, now), 1)
    return 0 if table is None else now


def change_for(record: ItemChange | CatalogueChange, base: Base, catalogue: Catalogue) -> Change:
    """What is left of a logged change. A later table beats it in the columns that the table has."""
    if isinstance(record, ItemChange):
        change = Change.of([record.item_id], [record.attributes])
    else:
        change = Change.from_bytes(record.change) if record.change else Change.of([], [])
    if record.time >= base.table_time:
        return change
    change = change.without(base.table_columns)
    return change.among(catalogue.find(change.ids) < len(catalogue)) if catalogue.closed else change


def restated(sync: CatalogueChange, served: Catalogue) -> Change:
    """A sync logs only what it changed. It stated the rest too, and `served` has those values."""
    if not sync.change:  # a snapshot keeps only the time of a sync
        return served.as_change()
    return difference.restated(Change.from_bytes(sync.change), served)


def replay(
    catalogue: Catalogue, base: Base, records: Iterable[Record], served: Catalogue | None
) -> None:
    """Apply logged changes to a base's table. `served` is the catalogue that they led to."""
    for record in records:
        try:
            if isinstance(record, ItemChange | CatalogueChange):
                catalogue.apply(change_for(record, base, catalogue))
            if (
                isinstance(record, CatalogueChange)
                and served is not None
                and record.time >= base.table_time
            ):
                catalogue.apply(restated(record, served))
        except InputError as error:
            notes.error("An item change was passed over (%s).", type(error).__name__)
