"""A model's dated statements, such as its erasures and item changes, and which of them hold."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nextclick.catalogue import difference
from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import NOTHING_STATED, PRESENT, CatalogueChange
from nextclick.data.ids import NONE
from nextclick.data.timestamps import wall_clock
from nextclick.errors import DamagedError, InputError
from nextclick.index.clock import NEVER
from nextclick.jit import Array
from nextclick.progress import notes
from nextclick.runtime.erasures import ErasedIds
from nextclick.storage.records import (
    BulkChange,
    Erasure,
    ErasureTraces,
    ItemChange,
    ItemStatement,
    ItemTable,
    PlacementChange,
    RobotVerdict,
    Statement,
)

WHOLE = b""  # as a bulk change: it stated the whole catalogue, which has its values


def table_time(table: object) -> int:
    """Call it as a fit starts. A file dates from its last change, and a frame from now."""
    now = wall_clock()
    if isinstance(table, str | os.PathLike) and (path := Path(table)).is_file():
        return min(path.stat().st_mtime_ns // 1000, now)
    return now


def _subject(statement: Statement) -> tuple[Any, ...]:
    """A statement makes an earlier one on the same subject needless."""
    match statement:
        case ItemChange():
            return ItemChange, str(statement.item_id), *sorted(statement.attributes)
        case ItemTable():
            return (ItemTable,)
        case PlacementChange(if_match=None):  # one with a condition may have been refused
            return PlacementChange, statement.name
        case RobotVerdict():
            return RobotVerdict, statement.visitor
        case Erasure():
            return Erasure, statement.key, statement.by_visitor, statement.time
    return type(statement), statement.time


def _change_in(statement: ItemStatement) -> CatalogueChange:
    try:
        if isinstance(statement, ItemChange):
            return CatalogueChange.of([statement.item_id], [statement.attributes])
        return CatalogueChange.from_bytes(statement.change)
    except (InputError, DamagedError) as error:  # one record must never stop a restart
        notes.error("An item change was passed over (%s).", type(error).__name__)
        return CatalogueChange.of([], [])


def _all_stated(statement: ItemStatement, catalogue: Catalogue) -> CatalogueChange:
    """A bulk change holds only what differed. It stated the rest too, which the catalogue has."""
    if isinstance(statement, BulkChange) and statement.change == WHOLE:
        return catalogue.as_change()
    return difference.restated(_change_in(statement), catalogue)


class Statements:
    """They are saved and copied with the model. Iterating gives the oldest first."""

    def __init__(self, statements: Iterable[Statement] = ()) -> None:
        self._held: dict[tuple[Any, ...], Statement] = {}
        self.erased = ErasedIds()
        self.verdicts: dict[int, RobotVerdict] = {}  # by visitor
        self.robots, self.restored_groups = set[int](), set[int]()
        self.table: ItemTable | None = None
        self.last_item_change = NEVER
        for statement in statements:
            self.add(statement)

    def __iter__(self) -> Iterator[Statement]:
        return iter(sorted(self._held.values(), key=lambda statement: statement.time))

    def __contains__(self, statement: Statement) -> bool:
        """Whether it is held, or a later one on its subject is."""
        held = self._held.get(_subject(statement))
        return held is not None and held.time >= statement.time

    def erasures(self) -> list[Erasure]:
        return [statement for statement in self if isinstance(statement, Erasure)]

    def next_time(self) -> int:
        """For a new item change, which must win even if another machine's clock is ahead."""
        return max(wall_clock(), self.last_item_change + 1)

    def add(self, statement: Statement) -> None:
        """Remember a statement that the model already reflects."""
        subject = _subject(statement)
        if statement.time < self._held.get(subject, statement).time:
            return
        self._held.pop(subject, None)
        self._held[subject] = statement
        if isinstance(statement, Erasure):
            self.erased.add(statement)
        elif isinstance(statement, RobotVerdict):
            self._add_verdict(statement)
        elif isinstance(statement, ItemTable):
            self.table = statement
        elif isinstance(statement, ItemStatement):
            self.last_item_change = max(self.last_item_change, statement.time)

    def _add_verdict(self, verdict: RobotVerdict) -> None:
        self.verdicts[verdict.visitor] = verdict
        if verdict.is_robot:
            self.robots.add(verdict.visitor)
        else:
            self.robots.discard(verdict.visitor)
            self.restored_groups.add(verdict.group)

    def fold(self, new: Sequence[Statement], catalogue: Catalogue) -> list[CatalogueChange]:
        """Take in statements of any date, and give the changes that the catalogue then needs.

        For each attribute of an item the later statement wins, in whichever order they come. So
        one that is out of date is followed by all the later ones again.
        """
        dated = [(s.time, _change_in(s)) for s in new if isinstance(s, ItemStatement)]
        if dated and (oldest := min(time for time, _ in dated)) < self.last_item_change:
            later = [s for s in self if isinstance(s, ItemStatement) and s.time > oldest]
            dated = [(s.time, _all_stated(s, catalogue)) for s in later] + dated
        for statement in new:
            self.add(statement)
        dated.sort(key=lambda pair: pair[0])
        return [self._beside_table(time, change, catalogue) for time, change in dated]

    def _beside_table(
        self, time: int, change: CatalogueChange, catalogue: Catalogue
    ) -> CatalogueChange:
        """A later table beats a change in the columns that it has, and says which items exist."""
        if self.table is None or time >= self.table.time:
            return change
        change = change.without(self.table.columns)
        return change.among(catalogue.find(change.ids) != NONE) if catalogue.closed else change

    def restated(self, catalogue: Catalogue) -> list[Statement]:
        """All but the table, each complete in itself, as another model or a log needs them."""
        return [
            BulkChange(_all_stated(s, catalogue).to_bytes(), s.time)
            if isinstance(s, BulkChange)
            else s
            for s in self
            if not isinstance(s, ItemTable)
        ]

    def pruned(self, catalogue: Catalogue, traces_since: int) -> "Statements":
        """Less the item changes that later ones have overruled, and the traces that expired."""
        kept: list[Statement] = []
        covered: dict[str | None, Array] = defaultdict(lambda: np.zeros(len(catalogue), bool))
        is_all_covered = False
        for statement in reversed(list(self)):
            if isinstance(statement, ErasureTraces) and statement.time < traces_since:
                continue
            if isinstance(statement, ItemStatement) and is_all_covered:
                continue
            if not isinstance(statement, BulkChange):
                kept.append(statement)
                continue
            change = None if statement.change == WHOLE else _change_in(statement)
            if change is None or change.replaces:
                kept.append(BulkChange(WHOLE, statement.time))
                is_all_covered = True
            else:
                kept += _uncovered(statement, change, catalogue, covered)
        return Statements(reversed(kept))


def _uncovered(
    statement: BulkChange,
    change: CatalogueChange,
    catalogue: Catalogue,
    covered: dict[str | None, Array],
) -> list[BulkChange]:
    """What is left of a change under later ones, whose cells are marked. It then marks its own.

    `change` is the statement's, decoded. `covered` has a mask of rows for each attribute, and under
    None for whether the item exists.
    """
    change = difference.restated(change, catalogue)
    change = change.among(catalogue.find(change.ids) != NONE)
    rows = catalogue.find(change.ids)
    is_left = ~covered[None][rows]
    covered[None][rows] = True
    for name, cells in change.columns.items():
        is_left[cells.positions] |= ~covered[name][rows[cells.positions]]
        covered[name][rows[cells.positions]] = True
    is_left |= change.states != PRESENT  # a removal also empties attributes that none has named
    if not is_left.any():
        return []
    if is_left.all():
        return [statement]
    rest = replace(change.among(is_left), stated=NOTHING_STATED)
    return [BulkChange(rest.to_bytes(), statement.time)]
