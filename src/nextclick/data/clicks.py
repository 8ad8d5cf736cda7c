"""The table of clicks that everything else starts from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nextclick.data.parts import Reading
from nextclick.data.units import SECOND


@dataclass(frozen=True, eq=False, repr=False)
class Clicks:
    """A click log in input order, with each id stored once.

    `sessions` and `items` are positions in `session_ids` and `item_ids`, which hold distinct text
    or integers and may hold ids that no row uses. `times` are microseconds since 1970, UTC. Without
    times (`timed` is false), row r happens at second r.
    """

    sessions: NDArray[np.uint32]
    items: NDArray[np.uint32]
    times: NDArray[np.int64]
    session_ids: pl.Series
    item_ids: pl.Series
    timed: bool = True
    reading: Reading | None = None

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        return f"<Clicks: {len(self):,} rows{'' if self.timed else ', no times'}>"

    def take(self, rows: NDArray[np.bool_] | NDArray[np.intp] | slice) -> Self:
        """The chosen rows, with the same numbering of ids."""
        return replace(
            self, sessions=self.sessions[rows], items=self.items[rows], times=self.times[rows]
        )

    def trimmed(self) -> Self:
        """The same rows, without the ids that none of them uses."""
        used_sessions, sessions = np.unique(self.sessions, return_inverse=True)
        used_items, items = np.unique(self.items, return_inverse=True)
        return replace(
            self,
            sessions=sessions.astype(np.uint32),
            items=items.astype(np.uint32),
            session_ids=self.session_ids.gather(used_sessions),
            item_ids=self.item_ids.gather(used_items),
        )

    def to_frame(self) -> pl.DataFrame:
        """The columns `session_id`, `item_id` and, if the log has times, `time`."""
        columns = {
            "session_id": self.session_ids.gather(self.sessions),
            "item_id": self.item_ids.gather(self.items),
        }
        if self.timed:
            columns["time"] = pl.Series(self.times).cast(pl.Datetime("us", "UTC"))
        return pl.DataFrame(columns)


def row_times(rows: int) -> NDArray[np.int64]:
    """Times for a log that has none."""
    return np.arange(0, rows * SECOND, SECOND, dtype=np.int64)
