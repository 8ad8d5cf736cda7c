"""What a table would do to a catalogue, and whether that looks like a mistake."""

from dataclasses import dataclass

import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import PRESENT, CatalogueChange
from nextclick.catalogue.difference import Doubt, changes_for, doubts_on_replacing, refuse
from nextclick.catalogue.values import Value, decode
from nextclick.data.ids import Id

SAMPLES = 5  # of each kind
FEWEST_GUARDED = 20  # items; a smaller catalogue is retitled without confirming


@dataclass(frozen=True)
class Sample:
    """An item, with the values of the attributes that would change."""

    id: Id
    title: str
    before: dict[str, Value]
    after: dict[str, Value]


@dataclass(frozen=True)
class Samples:
    added: list[Sample]
    changed: list[Sample]
    removed: list[Sample]


class Proposal:
    """A table from `read_table`, to be merged into a catalogue or to replace it."""

    def __init__(
        self,
        catalogue: Catalogue,
        table: CatalogueChange,
        replace: bool = False,
        open_catalogue: bool | None = None,
    ) -> None:
        self.catalogue, self.table = catalogue, table
        self.change = changes_for(catalogue, table, replace, True, open_catalogue)
        self._rows = catalogue.find(self.change.ids)
        self._held = catalogue.states_of(self._rows) == PRESENT

    def retitled(self) -> int:
        """How many items would stay, and lose the title that they have."""
        catalogue, change = self.catalogue, self.change
        name = catalogue.role("title")
        if name is None:
            return 0
        if name in change.dropped:
            rows = catalogue.find(self.table.ids)
            rows = rows[catalogue.states_of(rows) == PRESENT]
        elif name in change.columns:
            positions = change.columns[name].positions
            rows = self._rows[positions[self._held[positions]]]
        else:
            return 0
        return int(np.count_nonzero(catalogue.columns[name].codes[rows]))

    def doubts(self) -> dict[Doubt, str]:
        """Why it needs confirming, if it does."""
        catalogue, table, change = self.catalogue, self.table, self.change
        doubts: dict[Doubt, str] = {}
        if change.replaces:
            removed, coverage = change.counts.removed, table.origin.coverage
            doubts = doubts_on_replacing(catalogue, table, removed, change.open_catalogue)
            if coverage and coverage.events == 0 and "unmatched" not in doubts:
                doubts["unmatched"] = (
                    f"no id in the table's column {table.origin.id_column!r} is in the log, which "
                    f"has ids such as {', '.join(map(repr, coverage.missing))}; name the right "
                    "column, as in --column id=NAME, or give --confirm"
                )
        retitled, held = self.retitled(), catalogue.size
        if held >= FEWEST_GUARDED and 2 * retitled > held:
            doubts["retitles"] = (
                f"the table would change the titles of {retitled:,} of the {held:,} items in the "
                "catalogue; if that is meant, give --confirm"
            )
        return doubts

    def accepted(self, confirm: bool) -> CatalogueChange:
        """The change, unless it needs confirming."""
        if not confirm:
            refuse(self.doubts())
        return self.change

    def samples(self) -> Samples:
        stays = self.change.states == PRESENT
        kinds = stays & ~self._held, stays & self._held, ~stays
        firsts = [np.flatnonzero(kind)[:SAMPLES].tolist() for kind in kinds]
        return Samples(*(list(map(self._sample, positions)) for positions in firsts))

    def _sample(self, position: int) -> Sample:
        change = self.change
        text = change.ids[position].decode(errors="replace")
        item = int(text) if change.integers[position] else text
        after = {}
        for name, cells in change.columns.items():
            at = int(np.searchsorted(cells.positions, position))
            if at < len(cells.positions) and cells.positions[at] == position:
                after[name] = decode(cells.values[at])
        held = self.catalogue.get(item)
        before = {name: held.get(name) for name in after} if self._held[position] else {}
        title = held.get(self.catalogue.role("title") or "") or after.get("title") or item
        return Sample(item, str(title), before, after)
