"""Visitors who look, fill carts, order, and come back."""

from typing import NamedTuple

import numpy as np
import polars as pl

from nextclick.data.event_types import CART, PURCHASE, VIEW
from nextclick.data.events import Events
from nextclick.data.ids import NONE, Ids
from nextclick.data.units import HOUR, SECOND
from nextclick.jit import Array, i64, inline, kernel, record
from nextclick.simulation.draws import (
    Releases,
    arrived_by,
    dwell,
    new_item,
    on_sale,
    skewed,
    uniform,
)
from nextclick.simulation.products import (
    COMPLEMENTS,
    PER_CATEGORY,
    PRODUCTS,
    VARIANTS,
    item_table,
)

_CATEGORIES = PRODUCTS // PER_CATEGORY
_PER_MODEL = PRODUCTS * VARIANTS
_ROW = record(time=np.int64, session=np.uint32, item=np.uint32, visitor=np.uint32, type=np.uint8)
# An item here is its number plus one, so that 0 is none.
_VISITOR = record(left_at=np.int64, wanted=np.uint32, staple=np.uint32)


class _Shop(NamedTuple):
    releases: Releases
    complements: Array  # by product
    rows: Array
    visitors: Array


@inline
def _product(item: int) -> int:
    return item // VARIANTS % PRODUCTS


@inline
def _is_staple(item: int) -> bool:
    return _product(item) % PER_CATEGORY == PER_CATEGORY - 1


@inline
def _item(state: Array, model: int, product: int) -> int:
    """A model of a product, most often in its first colour."""
    return model * _PER_MODEL + product * VARIANTS + i64(VARIANTS * uniform(state) ** 2)


@inline
def _in_category(state: Array, models: int, category: int) -> int:
    product = category * PER_CATEGORY + skewed(state, PER_CATEGORY)
    return _item(state, skewed(state, models), product)


@inline
def _next_view(state: Array, shop: _Shop, arrived: int, visitor: int, earlier: Array) -> int:
    """It may be an item that is not on sale."""
    models, choice = (len(shop.releases.times) - 1) // _PER_MODEL + 1, uniform(state)
    if len(earlier) == 0 or choice < 0.1:
        if arrived and uniform(state) < 0.1:
            return new_item(state, shop.releases, arrived)
        loyal = visitor != NONE and uniform(state) < 0.7
        category = visitor % _CATEGORIES if loyal else skewed(state, _CATEGORIES)
        return _in_category(state, models, category)
    last = i64(earlier[-1]["item"])
    model, product = last // _PER_MODEL, _product(last)
    if choice < (0.7 if earlier[-1]["type"] == CART else 0.2):
        return _item(state, model, shop.complements[product])
    if choice < 0.32:  # back to an item already seen
        return i64(earlier[i64(uniform(state) * len(earlier))]["item"])
    if choice < 0.47:  # another colour
        return last - last % VARIANTS + (last + 1 + skewed(state, VARIANTS - 1)) % VARIANTS
    if choice < 0.85:  # one of three models that this one's page links to
        return _item(state, (model + 1 + skewed(state, 3)) % models, product)
    return _in_category(state, models, product // PER_CATEGORY)


@inline
def _is_carted(rows: Array, item: int) -> bool:
    found = False
    for row in rows:
        found |= row["type"] == CART and row["item"] == item
    return found


@inline
def _log(rows: Array, row: int, item: int, kind: int, time: int) -> int:
    if row == len(rows):
        return row
    rows[row]["item"], rows[row]["type"], rows[row]["time"] = item, kind, time
    return row + 1


@kernel
def _browse(
    state: Array, shop: _Shop, arrived: int, visitor: int, first: int, time: int, item: int
) -> int:
    """One session's views and carts, from `item` if that is on sale. Returns the row after them."""
    rows, row, keenness = shop.rows, first, 0.45 if item >= 0 else 0.08
    while row < len(rows) and (row == first or uniform(state) < 0.76):
        while not on_sale(shop.releases, item, time):
            item = _next_view(state, shop, arrived, visitor, rows[first:row])
        row = _log(rows, row, item, VIEW, time)
        time += dwell(state)
        chance = keenness + 0.12 * _is_staple(item)
        keenness = 0.08
        if uniform(state) < chance and not _is_carted(rows[first:row], item):
            row = _log(rows, row, item, CART, time)
            time += dwell(state)
            keenness = 0.3
        item = -1
    return row


@inline
def _check_out(state: Array, rows: Array, first: int, row: int) -> int:
    """Perhaps order what is in the cart. Returns the row after the order's lines."""
    if uniform(state) < 0.55:
        time = rows[row - 1]["time"] + 60 * SECOND + dwell(state)
        for event in rows[first:row]:
            if event["type"] == CART and uniform(state) < 0.9:
                row = _log(rows, row, i64(event["item"]), PURCHASE, time)
    return row


@inline
def _remember(visitor: Array, rows: Array) -> None:
    """What the visitor left in the cart or else saw last, and the staple that they bought."""
    visitor["left_at"], visitor["wanted"] = rows[-1]["time"], rows[-1]["item"] + 1
    for event in rows:
        if event["type"] == CART:
            visitor["wanted"] = event["item"] + 1
        elif event["type"] == PURCHASE:
            visitor["wanted"] = 0
            if _is_staple(i64(event["item"])):
                visitor["staple"] = event["item"] + 1


@kernel
def _trade(state: Array, shop: _Shop, opening: int, seconds: int) -> int:
    """Fill the rows, session by session. Returns the number of visitors."""
    rows, visitors = shop.rows, shop.visitors
    row = session = known = arrived = 0
    while row < len(rows):
        first, time = row, opening + i64((row + uniform(state)) / len(rows) * seconds) * SECOND
        arrived = arrived_by(shop.releases, time, arrived)
        visitor, errand, choice = NONE, -1, uniform(state)
        if row and choice < 0.6:  # the busier a visitor has been, the likelier to return
            visitor = i64(rows[i64(uniform(state) * row)]["visitor"])
        if visitor != NONE and visitors[visitor]["left_at"] < time - HOUR:
            if uniform(state) < 0.45:
                errand = i64(visitors[visitor]["staple"]) - 1
            if errand < 0 and uniform(state) < 0.35:
                errand = i64(visitors[visitor]["wanted"]) - 1
        elif choice < 0.8:  # the rest are guests
            visitor, known = known, known + 1
        row = _browse(state, shop, arrived, visitor, first, time, errand)
        row = _check_out(state, rows, first, row)
        for event in rows[first:row]:
            event["session"], event["visitor"] = session, visitor
        if visitor != NONE:
            _remember(visitors[visitor], rows[first:row])
        session += 1
    return known


def simulate_shopping(
    random: np.random.Generator, clicks: int, releases: Releases, opening: int, span: int
) -> tuple[Events, pl.DataFrame]:
    rows, table = np.zeros(clicks, _ROW), item_table(len(releases.times))
    shop = _Shop(releases, COMPLEMENTS, rows, np.zeros(clicks, _VISITOR))
    known = _trade(random.integers(0, 2**63, 1, np.uint64), shop, opening, span // SECOND)
    items, types = rows["item"].copy(), rows["type"].copy()
    bought, values = np.flatnonzero(types == PURCHASE), np.full(clicks, np.nan)
    prices = table["price"].to_numpy()[items[bought]]
    values[bought] = prices * np.where(prices < 15, random.integers(1, 4, len(bought)), 1)
    events = Events(
        rows["session"].copy(),
        items,
        rows["time"].copy(),
        Ids(pl.Series(np.arange(1, rows["session"][-1] + 2))),
        Ids(table["item_id"]),
        types=types if types.any() else None,
        visitors=rows["visitor"].copy() if known else None,
        visitor_ids=Ids(pl.Series(np.arange(1, known + 1))),
        values=values if len(bought) else None,
    )
    return events, table
