"""Features from the item table: what a candidate shares with the session, and its price."""

from typing import NamedTuple

import msgspec
import numpy as np

from nextclick.catalogue.availability import describes
from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.roles import ROLES, is_price, plain
from nextclick.errors import DamagedError
from nextclick.jit import Array, by_pointer, i64, inline, inner, u32
from nextclick.jit.intrinsics import prefetch
from nextclick.jit.simd import each, save
from nextclick.models.base import Trained
from nextclick.models.blend.feature_groups import ATTRIBUTE, ATTRIBUTE_CONTEXT, HISTORY, log_feature
from nextclick.models.blend.history import VisitorHistory
from nextclick.retrieval.scratch import Query

COMPARED = 4  # attributes
_BINS = 1024  # values are counted by the low bits of their codes
_MOST_ITEMS = 64  # of the session, and of the history
_COMPARED_FIRST = {"brand", "vendor", *ROLES["category"], *ROLES["variant"]}


@by_pointer
class Attributes(NamedTuple):
    codes: Array  # uint32 [items, COMPARED], 0 for no value; it may lack the latest items
    prices: Array  # float32 by item: 2 at the median price and 0.4 more for each doubling, or 0
    shares: Array  # float32 [2, COMPARED, _BINS]: one thread's counts, of session and history


def choose_attributes(catalogue: Catalogue) -> Trained:
    """The first attributes whose values some items share and others do not."""
    names = [
        name
        for name, column in catalogue.columns.items()
        if name != "title" and describes(name) and not is_price(name)
        if 2 < len(column.values) <= 0.95 * len(catalogue)
    ]
    names.sort(key=lambda name: plain(name) not in _COMPARED_FIRST)
    if not names and catalogue.role("price") is None:
        return {}
    return {"ranker_attributes": np.frombuffer(msgspec.json.encode(names[:COMPARED]), np.uint8)}


def attribute_names(trained: Trained) -> list[str]:
    try:
        return msgspec.json.decode(trained["ranker_attributes"].tobytes(), type=list[str])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DamagedError(f"its ranker's attributes cannot be read: {error}") from None


def prepare_attributes(
    trained: Trained, catalogue: Catalogue, numbers: Array, items: int
) -> Trained:
    """By item number. `numbers` gives each row's item."""
    if "ranker_attributes" not in trained:
        return {}
    rows = np.flatnonzero(numbers < items)
    codes, prices = np.zeros((items, COMPARED), np.uint32), np.zeros(items, np.float32)
    for place, name in enumerate(attribute_names(trained)[:COMPARED]):
        if column := catalogue.columns.get(name):
            codes[numbers[rows], place] = column.codes[rows]
    if column := catalogue.columns.get(catalogue.role("price") or ""):
        values = column.values.numbers()[column.codes[rows]]
        if (known := values > 0).any():
            octaves = np.log2(values[known] / np.median(values[known]))
            prices[numbers[rows[known]]] = (2 + 0.4 * octaves).clip(0.05, 4)
    return {"attribute_codes": codes, "prices": prices}


def new_attributes(prepared: Trained) -> Attributes:
    return Attributes(
        prepared.get("attribute_codes", np.zeros((0, COMPARED), np.uint32)),
        prepared.get("prices", np.zeros(0, np.float32)),
        np.zeros((2, COMPARED, _BINS), np.float32),
    )


@inline
def _count(attributes: Attributes, source: int, item: int, weight: float, on: bool) -> None:
    if item < len(attributes.prices):
        for place in range(COMPARED):
            code, shares = attributes.codes[item, place], attributes.shares[source, place]
            cell = u32(code & _BINS - 1)
            shares[cell] = shares[cell] + weight if on and code else 0


@inline
def _count_all(attributes: Attributes, query: Query, history: VisitorHistory, on: bool) -> None:
    terms, rows = query.size[0].terms, min(history.size[0].rows, _MOST_ITEMS + 1)
    for term in query.terms[max(terms - _MOST_ITEMS, 0) : terms]:
        _count(attributes, 0, term.item, 1 / min(terms, _MOST_ITEMS), on)
    for row in range(1, rows):
        weight = min(history.sums[row, HISTORY.recent_sessions], 2) / rows
        _count(attributes, 1, i64(history.items[row]), weight, on)


@inner
def attribute_features(
    attributes: Attributes,
    query: Query,
    history: VisitorHistory,
    items: Array,
    features: Array,
    context: Array,
    first: int,
) -> None:
    codes, prices, steps = attributes.codes, attributes.prices, query.size[0].steps
    for item in items:
        prefetch(prices, item)
        prefetch(codes, COMPARED * i64(item))
    current = query.terms[query.steps[steps - 1]].item if steps else len(prices)
    current_price, usual, priced = prices[current] if current < len(prices) else 0, 0.0, 0
    for term in query.terms[: min(query.size[0].terms, _MOST_ITEMS)]:
        if term.item < len(prices):
            usual, priced = usual + prices[term.item], priced + (prices[term.item] > 0)
    _count_all(attributes, query, history, True)
    for at in range(len(items)):
        item, row = items[at], features[at][first:]
        save(row, 0, each(0))
        if item >= len(prices):
            continue
        for place in range(COMPARED):
            code = codes[item, place]
            same = current < len(prices) and code != 0 and code == codes[current, place]
            shares = attributes.shares[:, place, u32(code & _BINS - 1)]
            row[ATTRIBUTE.as_current_0 + place] = same
            row[ATTRIBUTE.in_session_0 + place] = 1.5 * log_feature(64 * shares[0])
            row[ATTRIBUTE.in_history_0 + place] = 1.5 * log_feature(64 * shares[1])
        row[ATTRIBUTE.price] = price = prices[item]
        if price and current_price:
            row[ATTRIBUTE.dearer_than_current] = max(price - current_price, 0)
            row[ATTRIBUTE.cheaper_than_current] = max(current_price - price, 0)
        if price and priced:
            row[ATTRIBUTE.off_session_price] = abs(price - usual / priced)
    _count_all(attributes, query, history, False)
    save(context[first:], 0, each(0))
    context[first + ATTRIBUTE_CONTEXT.current_price] = current_price
