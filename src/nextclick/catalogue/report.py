"""How an item table was understood, for `fit` and `inspect`."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from nextclick.catalogue.coverage import LEAST_COVERED, Coverage
from nextclick.catalogue.values import Kind
from nextclick.wording import worded


@dataclass(frozen=True, repr=False)
class ItemReport:
    """How an item table was understood. `str` gives it in words.

    Attributes:
        items: How many it holds.
        unavailable: How many of them will not be listed.
        layout: Its maker or form, where that matters to how it is read.
        id_column: The column that was joined to the log.
        attributes: The type of each attribute.
        roles: The attributes for the title, price, link, image, category, date and the like.
        missing_roles: Those of the title, price, link, image, category, brand, description and
            availability for which no column was found.
        implausible: By role, a column that has a usual name for it, but not the values.
        named_columns: By attribute, the column that was named for it.
        availability: The columns that say whether an item is available.
        coverage: How much of the log it describes, if there was one.
    """

    items: int
    unavailable: int
    layout: str
    id_column: str
    attributes: dict[str, Kind]
    roles: dict[str, str]
    missing_roles: list[str]
    implausible: dict[str, str]
    named_columns: dict[str, str]
    availability: list[str]
    coverage: Coverage | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def lines(self) -> list[str]:
        layout = f" ({self.layout})" if self.layout else ""
        lines = [f"Item table{layout}: {self.items:,} items, with ids from {self.id_column!r}."]
        if covered := self.coverage:
            lines.append(
                f"It covers {_percent(covered.events)} of the log's events and "
                f"{_percent(covered.items)} of its items."
            )
            if covered.missing:
                lines[-1] += f" Most visited of the rest: {', '.join(map(repr, covered.missing))}."
            if covered.events < LEAST_COVERED:
                lines.append("That is too little for `fit`, unless the catalogue is kept open.")
        if self.availability:
            columns = ", ".join(map(repr, self.availability))
            lines.append(f"Unavailable: {self.unavailable:,}, going by {columns}.")
            if "available" in self.missing_roles:
                lines[-1] += " The table holds no stock."
        else:
            lines.append("No column gives availability, so all its items are available.")
        if self.roles:
            roles = ", ".join(f"{role} is {name!r}" for role, name in self.roles.items())
            lines.append(f"The {roles}.".replace("variant is", "variant group is"))
        for attribute, column in self.named_columns.items():
            lines.append(f"{attribute!r} is read from the column {column!r}.")
        for role, name in self.implausible.items():
            lines.append(f"{name!r} is not taken for the {role}, as its values do not fit.")
        if missing := self.missing_roles:
            advice = worded(f"If the table has one, name it, as in --column {missing[0]}=NAME")
            lines.append(f"No column was found for: {', '.join(missing)}. {advice}.")
        for kind in ("text", "number", "date", "boolean", "list"):
            if names := [name for name, held in self.attributes.items() if held == kind]:
                lines.append(f"Read as {kind}: {', '.join(names)}.")
        return lines

    def __repr__(self) -> str:
        return "\n".join(self.lines())


def _percent(share: float) -> str:
    """Never 100% for nearly all, nor 0% for a few."""
    return f"{share if share in (0, 1) else np.clip(share, 0.001, 0.999):.1%}".replace(".0%", "%")
