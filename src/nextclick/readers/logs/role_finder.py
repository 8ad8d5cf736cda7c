"""The columns that could have a role, by their names and their values."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from nextclick.errors import InputError
from nextclick.readers.column_names import (
    find_column,
    missing_column,
    named,
    only_one,
    plain_name,
)
from nextclick.readers.formats.nested import flattened, lists_in, nested_paths
from nextclick.readers.logs.layouts.known import PUBLISHED
from nextclick.readers.logs.layouts.published import Published, matching
from nextclick.readers.logs.plausibility import counts_lines, examples, names_a_kind
from nextclick.readers.options import NO_COLUMN, ROLES, ReadOptions
from nextclick.readers.parts import listed, shown

OF_A_LINE = "value", "price", "quantity", "discount"


@dataclass(frozen=True)
class Names:
    """A table's plain columns, those that hold objects, and the paths of the fields in these."""

    flat: list[str]
    parents: list[str]
    paths: list[str]

    @classmethod
    def of(cls, frame: pl.DataFrame, earlier: Self | None = None) -> Self:
        """`earlier` is from the same file, in which JSON may have left out some keys so far."""
        nested, before = nested_paths(frame), earlier or cls([], [], [])
        parents = list(dict.fromkeys(before.parents + list(nested)))
        flat = [name for name in dict.fromkeys(before.flat + frame.columns) if name not in parents]
        paths = [path for paths in nested.values() for path in paths]
        return cls(flat, parents, list(dict.fromkeys(before.paths + paths)))


def pairs_in(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


def leaf_name(name: str) -> str:
    return plain_name(name.rpartition(".")[2])


class RoleFinder:
    """The roles that have a column so far."""

    def __init__(
        self, frame: pl.DataFrame, names: Names, options: ReadOptions, source: str
    ) -> None:
        self.frame, self.names, self.source = frame, names, source
        self._lists = [f"{at}." for column in frame for at in lists_in(column.dtype, column.name)]
        plain = [plain_name(name) for name in names.flat]
        self.by_plain = {
            key: name for key, name in zip(plain, names.flat, strict=True) if plain.count(key) == 1
        }
        present = {*self.by_plain, *map(plain_name, names.parents), *names.paths}
        self.passed_over: dict[str, str] = {}  # why, for each column that only has the name
        self.known = next((k for k in PUBLISHED if k.is_marked_by(present)), Published("", ""))
        choices = {role: name for role in ROLES if (name := getattr(options, role)) is not None}
        self.declined = {
            role
            for role, name in choices.items()
            if role != "item" and name.lower() == NO_COLUMN and name not in names.flat
        }
        self.columns = {
            role: self._chosen(name) for role, name in choices.items() if role not in self.declined
        }
        for role, keys in pairs_in(self.known.roles).items():
            for found in filter(None, map(self._published, keys.split("|"))):
                is_free = self.is_open(role) and found not in self.columns.values()
                if is_free and self._is_plausible(role, found):
                    self.columns[role] = found

    def _fault(self, role: str, name: str) -> str | None:
        """What speaks against a column for a role, if anything does."""
        if role == "visitor" and names_a_kind(values := self.values_of(name)):
            return f"it holds kinds, not people: {examples(values)}"
        orders = self.columns.get("order") or next(iter(named("order", self.names.flat)), None)
        if role != "item" or orders not in self.frame.columns or name not in self.frame.columns:
            return None
        values = self.frame[name]
        if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Object):
            return None
        is_order_export = self.known.orders or not named("event", self.names.flat)
        if is_order_export and len(values) and not (values.cast(pl.String) != "").any():
            return "it is empty"
        if counts_lines(values, self.frame[str(orders)]):
            return f"it counts each order's lines: {examples(values)}"
        return None

    def _is_plausible(self, role: str, name: str) -> bool:
        if name not in self.passed_over and (fault := self._fault(role, name)):
            self.passed_over[name] = f"{shown(name)} is not read as the {role} column, as {fault}."
        return name not in self.passed_over

    def missing(self, role: str) -> InputError:
        error = missing_column(role, self.names.flat + self.names.paths, self.source)
        return InputError(". ".join([str(error), *self.passed_over.values()]).replace(".. ", ". "))

    def _chosen(self, name: str) -> str:
        """A nested field is named by its path, or by its last step."""
        flat, paths = self.names.flat, self.names.paths
        if plain_name(name) not in map(plain_name, flat):
            ends = [path for path in paths if leaf_name(path) == plain_name(name)]
            depths = [path.count(".") for path in ends]
            if depths and depths.count(min(depths)) == 1:
                return ends[depths.index(min(depths))]
        return find_column(name.replace("[]", "") if paths else name, flat + paths, self.source)

    def _published(self, key: str) -> str | None:
        """A known layout's path counts even if no row so far has that field."""
        if paths := matching(key, self.names.paths):
            return paths[0]
        parent, dotted, _ = key.partition(".")
        if dotted:
            return key if parent in self.names.parents + self.names.flat else None
        return self.by_plain.get(key)

    def is_open(self, role: str) -> bool:
        return role not in self.columns and role not in self.declined

    def free(self, names: list[str]) -> list[str]:
        """Those without a role. A list that does not hold the item would only repeat its rows."""
        item = self.columns.get("item")
        others = tuple(at for at in self._lists if item and not f"{item}.".startswith(at))
        return [
            n for n in names if n not in self.columns.values() and not f"{n}.".startswith(others)
        ]

    def values_of(self, name: str) -> pl.Series:
        return flattened(self.frame, [name], {})[0][name]

    def candidates(self, role: str) -> list[str]:
        """The plausible columns whose names fit a role best."""
        while self.is_open(role) and (found := self._by_name(role)):
            if plausible := [name for name in found if self._is_plausible(role, name)]:
                return plausible
        return []

    def _by_name(self, role: str) -> list[str]:
        flat = [name for name in self.free(self.names.flat) if name not in self.passed_over]
        paths = [path for path in self.free(self.names.paths) if path not in self.passed_over]
        paths = [path for path in paths if path.startswith(self.known.fields_in)]
        if role in OF_A_LINE:  # those beside a nested item are its own
            parent = self.columns.get("item", "").rpartition(".")[0]
            beside = [path for path in paths if path.rpartition(".")[0] == parent]
            return named(role, beside, nested=True) or named(role, flat)
        own = [path for path in paths if not path.startswith(f"{self.known.lines}.")]
        return named(role, flat) or named(role, own, nested=True) or named(role, paths, nested=True)

    def look_for(self, role: str) -> None:
        if found := only_one(role, self.candidates(role), self.source):
            self.columns[role] = found

    def look_for_extra(self, role: str, found: list[str]) -> list[str]:
        """A column that the log can do without is not worth a refusal. Returns remarks."""
        if len(found) == 1:
            self.columns[role] = found[0]
        elif found:
            return [f"The {role} column could be {listed(found)}; choose one with --{role}."]
        return []
