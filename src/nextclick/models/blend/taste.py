"""For a home page: the customers most like a visitor, and what those have had."""

from typing import NamedTuple

import numpy as np

from nextclick.data.units import DAY
from nextclick.index.layout import (
    LOW,
    REPEAT,
    IndexArrays,
    item_of,
    latest_places,
    posting_at,
    session_in,
    time_of,
)
from nextclick.index.lookup import first_cursor, next_session
from nextclick.jit import Array, by_pointer, i64, inline, inner, record, u32
from nextclick.jit.hash_table import find_slot
from nextclick.jit.intrinsics import float_bits
from nextclick.jit.simd import WIDTH, aligned_zeros, each, load, rough_log2, save
from nextclick.models.blend.feature_groups import TASTE, TASTE_CONTEXT, log_feature
from nextclick.models.blend.history import VisitorHistory, weight_in_history
from nextclick.models.blend.memory import FROM_TASTE
from nextclick.retrieval.filters import passes
from nextclick.retrieval.scoring import ScoringContext
from nextclick.retrieval.scratch import TopK
from nextclick.retrieval.top_k import partition

_ITEMS = 64  # of the history, through which customers are met
_POSTINGS, _MOST_DEPTH = 2560, 256  # that those items share, and the most of any one
_CUSTOMERS = 100  # the most similar, who are read
_SESSIONS, _EVENTS = 8, 128  # the latest of each
_USUAL_RETURN = 0.05  # an item that visitors come back to less often than this is marked down

_CUSTOMER = record(is_visitor=np.uint8, similarity=np.float32)


@by_pointer
class Taste(NamedTuple):
    """One thread's memory. A customer is a visitor, or else a guest's session."""

    size: Array  # one record: customers read, and rows
    weights: Array  # float32 by row of the history: what sharing its item adds
    slots: Array  # a hash table of the customers met
    keys: Array  # int64 by customer
    customers: Array  # _CUSTOMER
    sessions: Array  # uint32: one customer's that are read
    overlaps: Array  # float32: the weights that each of those shares with the history
    signals: Array  # float32 [WIDTH]: what one session gives its items
    row_of: Array  # uint16 by item, or 0
    items: Array  # uint32 by row, from 1
    sums: Array  # float32 by row, WIDTH each; row 0 stays zero


def new_taste(items: int, history: VisitorHistory) -> Taste:
    rows = _CUSTOMERS * _EVENTS + 2
    return Taste(
        size=np.zeros(1, record(customers=np.int64, rows=np.int64)),
        weights=np.zeros(len(history.items), np.float32),
        slots=np.zeros(2 * _POSTINGS, np.uint32),
        keys=np.zeros(_POSTINGS, np.int64),
        customers=np.zeros(_POSTINGS, _CUSTOMER),
        sessions=np.zeros(_SESSIONS, np.uint32),
        overlaps=np.zeros(_SESSIONS, np.float32),
        signals=aligned_zeros(WIDTH),
        row_of=np.zeros(items, np.uint16),
        items=np.zeros(rows, np.uint32),
        sums=aligned_zeros(rows, WIDTH),
    )


@inline
def _weigh_history(index: IndexArrays, history: VisitorHistory, taste: Taste, top_k: TopK) -> int:
    """Put the rows that say most of the visitor first in the entries, and return how many."""
    count = history.size[0].rows - 1
    for row in range(1, count + 1):
        rarity = np.exp(-0.25 * index.log_degrees[history.items[row]])
        taste.weights[row] = np.sqrt(weight_in_history(history, row)) * rarity
        top_k.entries[row - 1] = float_bits(taste.weights[row]) << 32 | row
    partition(top_k, 0, count, _ITEMS)
    return i64(min(count, _ITEMS))


@inner
def _meet_customers(
    index: IndexArrays, scoring: ScoringContext, history: VisitorHistory, taste: Taste, best: Array
) -> int:
    """Find the other customers of the latest sessions of the `best` rows. Returns how many."""
    directory, visitors, count = scoring.directory, scoring.directory.visitors, 0
    for slot in range(len(taste.slots)):
        taste.slots[slot] = 0
    for entry in best:
        item, weight = index.items[history.items[entry & LOW]], taste.weights[entry & LOW]
        for depth in range(min(i64(item.degree), _POSTINGS // len(best), _MOST_DEPTH)):
            session = session_in(posting_at(index.postings, item, depth))
            link = i64(visitors.latest[session])
            key = visitors.keys[link - 1] if link else directory.keys[session]
            if key == scoring.visitor or directory.keys[session] == scoring.session:
                continue
            slot = find_slot(taste.slots, taste.keys, key)
            if taste.slots[slot] == 0:
                taste.slots[slot], taste.keys[count] = count + 1, key
                taste.customers[count].is_visitor = link > 0
                taste.customers[count].similarity = 0
                count += 1
            customer = taste.customers[taste.slots[slot] - 1]
            customer.similarity += weight / np.sqrt(index.sessions[session].distinct + 4)
    return count


@inline
def _add_session(taste: Taste, events: Array) -> None:
    signals, rows = load(taste.signals, 0), taste.size[0].rows
    for event in events:
        if event < REPEAT:
            item = u32(item_of(event))
            old = i64(taste.row_of[item])
            row = old if old else rows
            taste.row_of[item], taste.items[u32(rows)] = row, item
            rows += old == 0
            save(taste.sums, row, load(taste.sums, old) + signals)
    taste.size[0].rows = rows


@inner
def _read_customer(
    index: IndexArrays, scoring: ScoringContext, history: VisitorHistory, taste: Taste, number: int
) -> None:
    """Compare their latest events with the whole history, and then give those their signals."""
    customer, count, left, shared = taste.customers[number], 0, _EVENTS, 0.0
    by_visitor = customer.is_visitor > 0
    cursor = first_cursor(scoring.directory, by_visitor, taste.keys[number])
    while cursor and left and count < _SESSIONS:
        session, cursor = next_session(scoring.directory, by_visitor, cursor)
        events, overlap = index.events[latest_places(index, session, left)], 0.0
        for event in events:
            if event < REPEAT:
                overlap += taste.weights[history.row_of[u32(item_of(event))]]
        taste.sessions[count], taste.overlaps[count] = session, overlap
        count, left, shared = count + 1, left - len(events), shared + overlap
    similarity = shared / np.sqrt(_EVENTS - left + 4) + customer.similarity / 2

    left, signals = _EVENTS, taste.signals
    for at in range(count):
        places = latest_places(index, i64(taste.sessions[at]), left)
        events = index.events[places]
        if len(events):
            last = places.stop - 1
            days = (index.totals[0].now - time_of(index, i64(index.click_numbers[last]))) / DAY
            lately, spread = 1 / (1 + days / 14), np.sqrt(len(events) + 4)
            signals[TASTE.customers] = similarity**2
            signals[TASTE.customers_lately] = (similarity * lately) ** 2
            signals[TASTE.closest_customers] = similarity**4 * lately
            signals[TASTE.short_sessions] = similarity * lately / spread
            signals[TASTE.sessions] = (taste.overlaps[at] / spread) ** 2 * lately
            signals[TASTE.closest_sessions] = (taste.overlaps[at] / spread) ** 4 * lately
            _add_session(taste, events)
            left -= len(events)


@inner
def find_taste(
    index: IndexArrays, scoring: ScoringContext, history: VisitorHistory, taste: Taste, top_k: TopK
) -> None:
    """Sum the signals of the most similar customers' items."""
    best = top_k.entries[: _weigh_history(index, history, taste, top_k)]
    met = _meet_customers(index, scoring, history, taste, best)
    for number in range(met):
        top_k.entries[number] = float_bits(taste.customers[number].similarity) << 32 | number
    partition(top_k, 0, met, _CUSTOMERS)
    taste.size[0].customers, taste.size[0].rows = min(met, _CUSTOMERS), 1
    for entry in top_k.entries[: min(met, _CUSTOMERS)]:
        _read_customer(index, scoring, history, taste, entry & LOW)


@inner
def best_of_taste(
    taste: Taste, history: VisitorHistory, scoring: ScoringContext, top_k: TopK
) -> int:
    """Put the best items that are new to the visitor first in the entries, and return how many."""
    count = 0
    for row in range(1, taste.size[0].rows):
        item, sums = taste.items[row], taste.sums[row]
        weight = sums[TASTE.customers_lately] + sums[TASTE.sessions]
        top_k.entries[u32(count)] = float_bits(np.float32(weight)) << 32 | item
        count += history.row_of[item] == 0 and passes(scoring.filters, scoring.marks, item)
    partition(top_k, 0, count, FROM_TASTE)
    return min(count, FROM_TASTE)


@inline
def _unlikely_return(history: VisitorHistory, item: int) -> float:
    """0 if visitors often come back to the item, and 0.5 more for each halving of that rate."""
    rates = history.return_rates
    rate = rates[min(item, len(rates) - 1)] if len(rates) else _USUAL_RETURN
    return float(min(max(0.5 * np.log2(_USUAL_RETURN / rate), 0.0), 4.0))


@inner
def taste_features(
    taste: Taste, history: VisitorHistory, items: Array, features: Array, context: Array, first: int
) -> None:
    """Each signal's feature is the item's share of it. Leaves the taste clear."""
    size, totals = taste.size[0], each(1e-30)
    for row in range(1, size.rows):
        totals += load(taste.sums, row)
    scale = each(2**13) / totals
    for at in range(len(items)):
        item, columns = items[at], features[at][first:]
        shares = load(taste.sums, taste.row_of[item]) * scale
        save(columns, 0, rough_log2(shares + each(1)) * each(0.3))
        if history.row_of[item]:
            columns[TASTE.known] = 1
            columns[TASTE.unlikely_return] = _unlikely_return(history, i64(item))
    save(context[first:], 0, each(0))
    context[first + TASTE_CONTEXT.customers] = log_feature(size.customers)
    context[first + TASTE_CONTEXT.items] = log_feature(size.rows)
    for item in taste.items[1 : size.rows]:
        taste.row_of[item] = 0
    size.customers = size.rows = 0
