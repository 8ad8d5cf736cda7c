"""Anonymous visitors who only look: a plain click log."""

import numpy as np
import polars as pl

from nextclick.data.events import Events
from nextclick.data.ids import Ids
from nextclick.data.units import SECOND
from nextclick.jit import Array, i64, inline, kernel
from nextclick.simulation.draws import (
    Releases,
    arrived_by,
    dwell,
    new_item,
    on_sale,
    skewed,
    uniform,
)
from nextclick.simulation.products import COLOURS, RANGE, STYLES, titles

SHELF = len(COLOURS) * len(STYLES)  # items of one product, from the most popular down


@inline
def _browse(state: Array, releases: Releases, arrived: int, earlier: Array) -> int:
    """The next item of a session. It may be one that is not on sale."""
    count, choice = len(releases.times), uniform(state)
    shelves = (count + SHELF - 1) // SHELF
    if len(earlier) == 0 or choice < 0.12:
        if arrived and uniform(state) < 0.15:
            return new_item(state, releases, arrived)
        return skewed(state, shelves) * SHELF + skewed(state, SHELF)
    if choice < 0.27:  # back to an item already seen
        return i64(earlier[i64(uniform(state) * len(earlier))])
    last = i64(earlier[-1])
    shelf = last // SHELF
    if choice < 0.62:  # one of three items that this one's page links to
        return shelf * SHELF + (last * 7 + 1 + 11 * skewed(state, 3)) % SHELF
    if choice < 0.72:  # the same colour and style of the category's next product
        return (shelf - shelf % 5 + (shelf + 1) % 5) * SHELF + last % SHELF
    return shelf * SHELF + skewed(state, SHELF)


@kernel
def _visit(
    state: Array, releases: Releases, starts: Array, lengths: Array, items: Array, times: Array
) -> None:
    row = arrived = 0
    for session in range(len(starts)):
        time, first = starts[session], row
        arrived = arrived_by(releases, time, arrived)
        for _ in range(lengths[session]):
            item = -1
            while not on_sale(releases, item, time):
                item = _browse(state, releases, arrived, items[first:row])
            items[row], times[row] = item, time
            time += dwell(state)
            row += 1


def _item_table(count: int, random: np.random.Generator) -> pl.DataFrame:
    products = [(category, kind.name) for category, kinds in RANGE.items() for kind in kinds[:-1]]
    categories, names = (pl.Series(column) for column in zip(*products, strict=True))
    shelf, place = np.divmod(np.arange(count), SHELF)
    series, product = np.divmod(shelf, len(products))
    row, colour = np.divmod(place, len(COLOURS))
    return pl.DataFrame(
        {
            "item_id": np.arange(1, count + 1),
            "title": titles(colour, (row + colour) % len(STYLES), names[product], series),
            "category": categories[product],
            "price": np.ceil(random.lognormal(3.5, 0.7, count)),
        }
    )


def simulate_views(
    random: np.random.Generator, clicks: int, releases: Releases, opening: int, span: int
) -> tuple[Events, pl.DataFrame]:
    lengths = np.ceil(random.lognormal(1.05, 0.7, clicks // 3 + 100)).astype(np.int64)  # mean 4.2
    ends = np.cumsum(lengths).clip(max=clicks)
    lengths = np.diff(ends[: np.searchsorted(ends, clicks) + 1], prepend=0)
    starts = opening + np.sort(random.integers(0, span // SECOND, len(lengths))) * SECOND

    numbers, times = np.empty(clicks, np.uint32), np.empty(clicks, np.int64)
    _visit(random.integers(0, 2**63, 1, np.uint64), releases, starts, lengths, numbers, times)
    table = _item_table(len(releases.times), random)
    sessions = np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)
    session_ids = pl.Series(np.arange(1, len(lengths) + 1))
    return Events(sessions, numbers, times, Ids(session_ids), Ids(table["item_id"])), table
