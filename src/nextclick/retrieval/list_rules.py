"""Making a list under rules: weigh the scores, pass over items above a cap, then put in the pins.

Each step depends only on the places before it, so a shorter list is the start of a longer one.
"""

import numpy as np

from nextclick.index.layout import NONE, IndexArrays
from nextclick.jit import Array, i64, inline, inner
from nextclick.jit.references import read_uint8
from nextclick.retrieval.attributes import cell_at, compares, values_of
from nextclick.retrieval.engine import Found, ListRules, Needs, RuleMemory, use_cell
from nextclick.retrieval.fill import fill_from, fill_from_table, score_fill
from nextclick.retrieval.filters import PASSED, PINNED, Filters, exists, passes
from nextclick.retrieval.neighbours import accumulate
from nextclick.retrieval.rank import rank
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext
from nextclick.retrieval.scratch import Accumulator, TopK

MAX_PASSED_OVER = 5000  # by the fill: where caps admit no more, it must not read every item
UNPRICED = 1e-12  # as a price: such items follow the others, in the model's order
_LEAST, _MOST = 1e-37, 1e37  # scores are ranked in single precision
_ROUNDING = 1 + 1e-6


@inner
def _boost(boosts: Array, attributes: Array, marks: Array, items: Array, scores: Array) -> None:
    """Multiply the scores, which are by item."""
    for boost in boosts:
        address, length, by = boost.items.address, boost.items.length, boost.by
        same, different = boost.same, boost.different
        for item in items:
            meets = read_uint8(address, length, item)
            if same | different and meets:
                meets = compares(attributes, marks, item, same, different)
            scores[item] *= by if meets else 1.0


@inner
def _weigh(rules: ListRules, attributes: Array, marks: Array, accumulator: Accumulator) -> None:
    scores, prices, count = accumulator.scores, rules.prices, 0
    for item in accumulator.touched[: accumulator.size[0].touched]:  # drop what was filtered out
        accumulator.touched[count], is_scored = item, np.float32(scores[item]) > 0
        scores[item] *= is_scored
        count += i64(is_scored)
    accumulator.size[0].touched = count
    _boost(rules.boosts, attributes, marks, accumulator.touched[:count], scores)
    for item in accumulator.touched[:count]:
        if len(prices):
            scores[item] *= prices[item] if prices[item] > 0 else UNPRICED
        scores[item] = min(max(scores[item], _LEAST), _MOST)


@inline
def _is_under_caps(attributes: Array, counts: Array, item: int) -> bool:
    for attribute in attributes:
        if attribute.most:
            for place in values_of(attribute, item):
                if counts[cell_at(attribute, place)] >= attribute.most:
                    return False
    return True


@inline
def _count(attributes: Array, memory: RuleMemory, item: int) -> None:
    for attribute in attributes:
        if attribute.most:
            for place in values_of(attribute, item):
                cell = cell_at(attribute, place)
                use_cell(memory, cell)
                memory.counts[cell] += 1


@inner
def _reserve_pins(
    index: IndexArrays, pins: Array, filters: Filters, memory: RuleMemory, scores: Array
) -> None:
    """Pins count towards the caps first, wherever they stand."""
    for pin in pins:
        if exists(index, filters, pin.item) and passes(filters, memory.marks, pin.item):
            memory.marks[pin.item] |= PINNED
            scores[pin.item] = 0
            _count(filters.attributes, memory, pin.item)


@inner
def _insert_pins(
    pins: Array, marks: Array, known: int, found: Found, count: int, ranked: int
) -> tuple[int, int]:
    """A pin whose place lies past the end of a short list comes right after it."""
    items, scores = found
    for pin in pins:
        if pin.item < known and marks[pin.item] & PINNED:
            marks[pin.item] &= ~PINNED
            place = min(pin.place, count)
            if place < len(items):
                count = min(count + 1, len(items))
                for at in range(count - 1, place, -1):
                    items[at], scores[at] = items[at - 1], scores[at - 1]
                items[place], scores[place] = pin.item, 0
                ranked += place < ranked
    return count, min(ranked, count)


@inner
def _admit(
    attributes: Array, memory: RuleMemory, met: range, found: Found, count: int, patience: int
) -> int:
    """Append those of a range of met items that the caps allow, and return the new count.

    Takes no more once `patience` items have been passed over in all.
    """
    items, scores = found
    for at in met:
        item = i64(memory.met[at])
        memory.marks[item] |= PASSED
        is_open = count < len(items) and at - count < patience
        if is_open and _is_under_caps(attributes, memory.counts, item):
            _count(attributes, memory, item)
            items[count], scores[count] = item, memory.scores[at]
            count += 1
    return count


@inner
def _take_the_rest(memory: RuleMemory, found: Found, count: int, end: int) -> int:
    """For `rank`: append the met items that were passed over, and return the new count."""
    (items, scores), admitted, place = found, count, 0
    for at in range(end):
        if place < admitted and items[place] == memory.met[at]:
            place += 1
        elif count < len(items):
            items[count], scores[count] = memory.met[at], memory.scores[at]
            count += 1
    return count


@inner
def follow_rules(
    index: IndexArrays,
    scoring: ScoringContext,
    rules: ListRules,
    needs: Needs,
    work: tuple[Accumulator, TopK, RuleMemory],
    rankings: tuple[int, int],
    wanted: int,
    fills: bool,
    found: Found,
) -> tuple[int, int]:
    """Turn the accumulator's scores into a list. Returns its length, and the model's share of it.

    `rankings` are the model's own, and the one that continues the list; each may be NO_RANKING.
    The length is -1 if the model stopped after `wanted` items, and others might belong there.
    """
    (accumulator, top_k, memory), (own, continuing), (items, scores) = work, rankings, found
    filters, marks, met = scoring.filters, memory.marks, memory.met
    attributes, known, n = filters.attributes, index.totals[0].items, len(items)

    weighs, left_out = len(rules.boosts) + len(rules.prices) > 0, 0.0
    if weighs and needs.window == 0 and own != NO_RANKING:  # popularity is this model's score
        top = met[:wanted], memory.scores
        for at in range(fill_from(index, scoring, own, top_k.entries, top, 0)):
            if memory.scores[at] > 0:
                accumulate(accumulator, met[at], max(memory.scores[at], _LEAST), False)
    may_have_stopped = needs.stops_early and accumulator.size[0].touched >= wanted
    if may_have_stopped and (
        rank(index, accumulator, top_k, met[:wanted], memory.scores, False) == wanted
    ):
        left_out = max(memory.scores[wanted - 1] * rules.top_weight, _LEAST) * _ROUNDING
    if weighs:
        _weigh(rules, attributes, marks, accumulator)

    _reserve_pins(index, rules.pins, filters, memory, accumulator.scores)

    count, end, batch, has_more = 0, 0, n + n * rules.has_caps, True
    while has_more and count < n:
        start, best = end, met[end : end + batch]
        end += rank(index, accumulator, top_k, best, memory.scores[start:], False)
        for item in met[start:end]:
            accumulator.scores[item] = 0
        count = _admit(attributes, memory, range(start, end), found, count, NONE)
        has_more, batch = end - start == batch, 4 * batch
    for item in accumulator.touched[: accumulator.size[0].touched]:
        accumulator.scores[item] = 0
    accumulator.size[0].touched = 0
    scored, settled = count, left_out == 0 or (count == n and scores[n - 1] > left_out)

    batch, has_more = n - count, settled and continuing != NO_RANKING
    patience = end - count + MAX_PASSED_OVER
    while has_more and count < n and end - count < patience:
        start, more = end, (met[: end + batch], memory.scores)
        end = fill_from(index, scoring, continuing, top_k.entries, more, start)
        score_fill(index, needs, own, memory.scores[start:end])
        count = _admit(attributes, memory, range(start, end), found, count, patience)
        has_more, batch = end - start == batch, 4 * batch
    ranked = scored if own == NO_RANKING else count
    batch, has_more = n - count, settled and fills
    while has_more and count < n and end - count < patience:
        start, more = end, (met[: end + batch], memory.scores)
        end = fill_from_table(index, scoring, top_k.entries, more, start)
        count = _admit(attributes, memory, range(start, end), found, count, patience)
        has_more, batch = end - start == batch, 4 * batch
    if settled and len(scoring.to_rank):
        count = _take_the_rest(memory, found, count, end)
    for item in met[:end]:
        marks[item] &= ~PASSED

    for item in items[:count]:  # for reasons
        memory.boosts[item] = 1
    _boost(rules.boosts, attributes, marks, items[:scored], memory.boosts)
    count, ranked = _insert_pins(rules.pins, marks, known, found, count, ranked)
    return count if settled else -1, ranked
