"""Why an item is kept off all lists."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nextclick.catalogue.availability import is_available
from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import ABSENT, REMOVED
from nextclick.data.ids import NONE, Id
from nextclick.data.timestamps import wall_clock


@dataclass(frozen=True)
class Unlisted:
    """A cause, and the attribute that gives it. An `absent` item is not in a closed catalogue."""

    cause: Literal["removed", "absent", "unavailable", "withdrawn", "expired"]
    attribute: str | None = None


def why_unlisted(catalogue: Catalogue, item: Id) -> list[Unlisted]:
    """Empty for an item that lists may hold."""
    row = catalogue.row_of(item)
    with catalogue.lock:
        state = ABSENT if row == NONE else catalogue.states[row]
        if state == REMOVED:
            return [Unlisted("removed")]
        if state == ABSENT:
            return [Unlisted("absent")] if catalogue.closed else []

        def says_no(name: str) -> bool:
            return is_available(name, catalogue.columns[name][row]) is False

        causes = [Unlisted("withdrawn", n) for n in catalogue.status_columns() if says_no(n)]
        if "available" in catalogue.columns and says_no("available"):
            causes.append(Unlisted("unavailable", "available"))
        expiry = catalogue.role("expiration_date")
        if expiry and catalogue.schedule().has_expired(np.array([row]), wall_clock())[0]:
            causes.append(Unlisted("expired", expiry))
        return causes
