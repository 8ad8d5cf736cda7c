"""What a visitor's earlier sessions say of each item."""

from functools import cache
from typing import NamedTuple

import numpy as np

from nextclick.data.event_types import CART, PURCHASE, VIEW
from nextclick.data.units import DAY, HOUR
from nextclick.index.directory import Directory
from nextclick.index.index import Index
from nextclick.index.layout import REPEAT, IndexArrays, item_of, time_of, type_of
from nextclick.index.lookup import first_cursor, next_session
from nextclick.jit import Array, by_pointer, i64, inline, inner, kernel, record, u32
from nextclick.jit.intrinsics import float_bits
from nextclick.jit.simd import WIDTH, aligned, aligned_zeros, each, load, rough_log2, save
from nextclick.models.blend.feature_groups import HISTORY, HISTORY_CONTEXT, log_feature
from nextclick.models.blend.memory import LEADS
from nextclick.retrieval.filters import passes
from nextclick.retrieval.repeats import HAD
from nextclick.retrieval.scoring import ScoringContext
from nextclick.retrieval.scratch import Query, TopK
from nextclick.retrieval.top_k import partition

MOST_SESSIONS, MOST_EVENTS = 64, 1536  # of a history, which bounds the cost of a query
_RATE_EVENTS = 4_000_000  # return rates come from the visitors of the latest so many events

# An event adds 1 / (1 + x) to each feature that counts it, where x grows by these slopes.
_PER_SESSION_BACK, _PER_AGE, _PER_LENGTH, _PER_CLICK_BACK = range(4)
_SLOPES: dict[str, dict[int, float]] = {
    "recent_sessions": {_PER_SESSION_BACK: 0.5},
    "last_sessions": {_PER_SESSION_BACK: 8},
    "hour": {_PER_AGE: 1 / HOUR},
    "day": {_PER_AGE: 1 / DAY},
    "fortnight": {_PER_AGE: 1 / (14 * DAY)},
    "half_year": {_PER_AGE: 1 / (180 * DAY)},
    "recent_conversions": {_PER_SESSION_BACK: 2},
    "recent_purchases": {_PER_AGE: 1 / (30 * DAY)},
    "events": {_PER_SESSION_BACK: 0.5},
    "short_sessions": {_PER_LENGTH: 0.3, _PER_SESSION_BACK: 0.5},
    "last_clicks": {_PER_CLICK_BACK: 1, _PER_SESSION_BACK: 8},
}


@by_pointer
class VisitorHistory(NamedTuple):
    """One thread's memory. Each item of the history has a row, from 1."""

    size: Array  # one record: rows, sessions, events, and `absence` since the last session
    row_of: Array  # uint16 by item, or 0
    items: Array  # uint32 by row
    sums: Array  # float32 by row, WIDTH each; row 0 stays zero
    slopes: Array  # float32 [4, WIDTH]
    counted: Array  # float32 by type * 2 + repeat, WIDTH each: whether a feature counts the event
    leads: Array  # uint32: its best items, as the clicks of an empty session
    return_rates: Array  # float32 by item: how often visitors come back to it; then the mean


@cache
def _tables() -> tuple[Array, Array]:
    slopes = [[_SLOPES.get(name, {}).get(x, 0) for name in HISTORY._fields] for x in range(4)]

    def counts(name: str, kind: int, repeat: bool) -> bool:
        if name.endswith(("conversions", "purchases")):
            return kind >= (CART if name.endswith("conversions") else PURCHASE)
        return name in ("events", "last_clicks") or not repeat

    kinds = [(kind, repeat) for kind in (VIEW, CART, PURCHASE) for repeat in (False, True)]
    counted = [[counts(name, *kind) for name in HISTORY._fields] for kind in kinds]
    return aligned(slopes), aligned(counted)


def new_history(items: int, return_rates: Array) -> VisitorHistory:
    return VisitorHistory(
        np.zeros(1, record(**dict.fromkeys(("rows", "sessions", "events", "absence"), np.int64))),
        np.zeros(items, np.uint16),
        np.zeros(MOST_EVENTS + 2, np.uint32),
        aligned_zeros(MOST_EVENTS + 2, WIDTH),
        *_tables(),
        np.zeros(LEADS, np.uint32),
        return_rates,
    )


@kernel
def _count_returns(index: IndexArrays, directory: Directory, seen: Array, counts: Array) -> None:
    """counts[item]: its sessions that their visitor followed with another, and with it again."""
    events = 0
    done = seen[len(counts) :]  # by link
    for newest in range(index.totals[0].links, 0, -1):
        cursor = newest * (done[newest - 1] == 0) * (events < _RATE_EVENTS)
        while cursor:
            is_followed, done[cursor - 1] = cursor != newest, 1
            number, cursor = next_session(directory, True, cursor)
            session = index.sessions[number]
            events += session.length
            for event in index.events[session.start : session.start + session.length]:
                if event < REPEAT:
                    counts[item_of(event), 0] += is_followed
                    counts[item_of(event), 1] += seen[item_of(event)] == newest
                    seen[item_of(event)] = newest


def return_rates(index: Index) -> Array:
    """For each item, how often a visitor who had it comes back to it, shrunk to the mean.

    The mean follows, for later items. Until visitors return, repeats within sessions stand in.
    """
    items, links = index.total("items"), index.total("links")
    if not links:
        return np.empty(0, np.float32)
    counts = np.zeros((items + 1, 2), np.float32)
    seen = np.zeros(len(counts) + links, np.uint32)
    _count_returns(index.arrays, index.directory, seen, counts)
    chances, returns = counts.T
    clicks, pairs = index.total("held_clicks"), index.arrays.items["degree"][:items].sum()
    repeat_share = (clicks - int(pairs) + 8) / (clicks + 16)
    mean = (returns.sum() + 20 * repeat_share) / (chances.sum() + 20)
    rates: Array = (returns + 10 * mean) / (chances + 10)
    return rates.astype(np.float32)


@inner
def read_history(
    index: IndexArrays, scoring: ScoringContext, own: int, history: VisitorHistory
) -> None:
    """Sum the features of the items in a visitor's sessions, or in a session id's earlier ones."""
    by_visitor, size, slopes = scoring.visitor != 0, history.size[0], history.slopes
    key = scoring.visitor if by_visitor else scoring.session
    cursor, rows, sessions, events = first_cursor(scoring.directory, by_visitor, key), 1, 0, 0
    for _ in range(MOST_SESSIONS):
        if cursor == 0 or events == MOST_EVENTS:
            break
        number, cursor = next_session(scoring.directory, by_visitor, cursor)
        session = index.sessions[number]
        if session.length == 0 or (number == own and len(scoring.clicks)):
            continue
        last = i64(session.start) + session.length - 1
        age = index.totals[0].now - time_of(index, i64(index.click_numbers[last]))
        size.absence = age if sessions == 0 else size.absence
        divisor = (each(1) + each(sessions) * load(slopes, _PER_SESSION_BACK)) + (
            each(age) * load(slopes, _PER_AGE) + each(session.length) * load(slopes, _PER_LENGTH)
        )
        count = min(i64(session.length), MOST_EVENTS - events)
        for back in range(count):
            event = index.events[u32(last - back)]
            old = i64(history.row_of[u32(item_of(event))])
            row = old if old else rows
            history.row_of[u32(item_of(event))], history.items[u32(rows)] = row, item_of(event)
            rows += old == 0
            counted = load(history.counted, 2 * type_of(event) + (event >= REPEAT))
            save(history.sums, row, load(history.sums, old) + counted / divisor)
            divisor += load(slopes, _PER_CLICK_BACK)
        sessions, events = sessions + 1, events + count
    size.rows, size.sessions, size.events = rows, sessions, events


@inline
def weight_in_history(history: VisitorHistory, row: int) -> float:
    """How much, and how lately, the visitor had a row's item."""
    sums = history.sums[row]
    weight = sums[HISTORY.recent_sessions] + sums[HISTORY.short_sessions]
    return float(weight + (sums[HISTORY.half_year] + sums[HISTORY.last_clicks]))


@inner
def best_of_history(
    history: VisitorHistory,
    query: Query,
    scoring: ScoringContext,
    top_k: TopK,
    wanted: int,
    as_leads: bool,
) -> int:
    """Put the items with most weight first in the entries.

    One that the repeats policy forbids is no candidate, but it can lead to others.
    """
    count = 0
    for row in range(1, history.size[0].rows):
        item, weight = history.items[row], weight_in_history(history, row)
        top_k.entries[u32(count)] = float_bits(np.float32(weight)) << 32 | item
        is_lead = as_leads and scoring.marks[item] & HAD > 0
        is_usable = is_lead or passes(scoring.filters, scoring.marks, item)
        count += query.term_of[item] == 0 and is_usable
    partition(top_k, 0, count, wanted)
    return min(count, wanted)


@inner
def history_features(
    history: VisitorHistory, query: Query, items: Array, features: Array, context: Array, first: int
) -> None:
    size, rates = history.size[0], history.return_rates
    for at in range(len(items)):
        item, row = items[at], features[at][first:]
        sums = i64(history.row_of[item])
        save(row, 0, rough_log2(load(history.sums, sums) * each(8) + each(1)) * each(0.4))
        row[HISTORY.session_share] = (
            3 * history.sums[sums, HISTORY.sessions] / (size.sessions + 0.5)
        )
        row[HISTORY.return_rate] = 2 * log_feature(64 * rates[item]) if item < len(rates) - 1 else 0

    facts, known = context[first:], 0
    save(facts, 0, each(0))
    if size.sessions:
        for term in query.terms[: query.size[0].terms]:
            known += history.row_of[term.item] > 0
        facts[HISTORY_CONTEXT.sessions] = 2 * log_feature(size.sessions)
        facts[HISTORY_CONTEXT.items] = log_feature(size.rows)
        facts[HISTORY_CONTEXT.absence] = log_feature(size.absence / HOUR)
        facts[HISTORY_CONTEXT.overlap] = 3 * known / (query.size[0].terms + 1)
        facts[HISTORY_CONTEXT.own_return_rate] = 3 * (1 - (size.rows - 1) / size.events)


@inner
def clear_history(history: VisitorHistory) -> None:
    size = history.size[0]
    for item in history.items[1 : size.rows]:
        history.row_of[item] = 0
    size.rows = size.sessions = 0
