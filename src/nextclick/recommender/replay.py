"""A log's later clicks as queries, to be answered from a frozen index or from one that learns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nextclick.compiled import Array
from nextclick.data.order import time_order


@dataclass(frozen=True)
class Stream:
    """Clicks in time order. `items` are numbered as in an index's vocabulary."""

    keys: Array  # int64
    items: Array  # uint32
    times: Array  # int64

    def __len__(self) -> int:
        return len(self.times)


@dataclass(frozen=True)
class Questions:
    """Each click of a stream but a session's first, with the clicks before it, in time order."""

    clicks: Array  # uint32 items, session after session
    queries: Array  # as `answer` takes them; the target is the click at a query's end
    rows: Array  # the target's row in the stream

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def targets(self) -> Array:
        return self.clicks[self.queries[:, 1]]

    def take(self, chosen: Array | slice) -> "Questions":
        return Questions(self.clicks, self.queries[chosen], self.rows[chosen])


def questions_in(stream: Stream) -> Questions:
    # Sessions go by their first click, so that nothing depends on their ids.
    _, firsts, numbers = np.unique(stream.keys, return_index=True, return_inverse=True)
    order = time_order(firsts[numbers])
    sessions = firsts[numbers][order]
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    starts = np.searchsorted(sessions, sessions)[places]
    rows = np.flatnonzero(starts < places)
    queries = np.column_stack([starts, places, stream.keys])[rows]
    return Questions(stream.items[order], queries, rows)


def replay(
    stream: Stream,
    rows: Array,
    learn: Callable[[Array, Array, Array], object],
    ask: Callable[[int], object],
    done: int = 0,
) -> int:
    """Call `ask(number)` for each of the rising `rows`, once all rows before it are learned.

    Takes and returns how many rows are learned.
    """
    keys, items, times = stream.keys, stream.items, stream.times
    for number, row in enumerate(rows.tolist()):
        learn(keys[done:row], items[done:row], times[done:row])
        done = row
        ask(number)
    return done
