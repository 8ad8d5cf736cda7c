"""Features from carts and purchases: the session's own, each item's, and the neighbours'."""

import numpy as np

from nextclick.data.event_types import CART, PURCHASE
from nextclick.index.layout import LOW, TYPE_BITS, IndexArrays, item_of, type_of
from nextclick.jit import Array, i64, inline, inner, u32
from nextclick.jit.simd import each, save
from nextclick.models.blend.feature_groups import EVENT, EVENT_CONTEXT, log_feature
from nextclick.models.blend.first_hop import clicks_to_read
from nextclick.models.blend.memory import Memory
from nextclick.models.blend.signals import SPAN
from nextclick.retrieval.candidates import FIRST_SLOT
from nextclick.retrieval.scratch import Scratch

_NEIGHBOURS = 256  # the first so many are read again


@inline
def _sum_neighbours(
    index: IndexArrays, scratch: Scratch, memory: Memory, features: Array, first: int
) -> None:
    """Add what each neighbour carted and bought to the candidates that `memory.row_of` numbers."""
    query, candidates, top_k, _ = scratch
    postings = candidates.postings[FIRST_SLOT : candidates.size[0].slots][:_NEIGHBOURS]
    clicks_to_read(index, postings, SPAN, top_k.spare, candidates.spare)
    for place in top_k.spare[: len(postings)]:
        events, types = index.events[place >> 32 & LOW :][: place & LOW], 0
        for event in events:
            types |= event & TYPE_BITS
        if types == 0:
            continue
        shared = both = 0  # with the session, and carted or bought in both
        for event in events:
            term = query.term_of[u32(item_of(event))]
            shared += term > 0
            both += type_of(event) > 0 and memory.converted[term] > 0
        weight = np.float32((shared / (len(events) + 2)) ** 0.5)
        for event in events:
            candidate = i64(memory.row_of[u32(item_of(event))]) * (type_of(event) > 0)
            if candidate:
                row = features[candidate - 1][first:]
                row[EVENT.neighbours_carted] += weight
                row[EVENT.neighbours_bought] += weight * (type_of(event) == PURCHASE)
                row[EVENT.converted_with] += weight * both


@inner
def conversion_features(
    index: IndexArrays,
    scratch: Scratch,
    memory: Memory,
    items: Array,
    features: Array,
    context: Array,
    first: int,
) -> None:
    """`memory.row_of` must be clear."""
    query, totals = scratch.query, index.totals[0]
    steps, conversions = query.size[0].steps, 0
    memory.converted[: query.size[0].terms + 1] = 0
    for at in range(steps):
        kind = CART if query.types[at] > PURCHASE else query.types[at]
        memory.converted[query.steps[at] + 1] |= kind
        conversions += kind > 0
    for at in range(len(items)):
        save(features[at][first:], 0, each(0))
        memory.row_of[items[at]] = at + 1
    if totals.conversions:
        _sum_neighbours(index, scratch, memory, features, first)

    usual = 5 * totals.conversions / (totals.pairs + 1)  # in 10 sessions, for each of two types
    for at in range(len(items)):
        item, row = items[at], features[at][first:]
        memory.row_of[item], own = 0, memory.converted[query.term_of[item]]
        carts, purchases = index.conversions[item, 0], index.conversions[item, 1]
        scale = 64 / (index.items[item].degree + 10)
        row[EVENT.carted], row[EVENT.bought] = own & CART > 0, own & PURCHASE > 0
        row[EVENT.carts], row[EVENT.purchases] = log_feature(carts), log_feature(purchases)
        row[EVENT.cart_rate] = 2 * log_feature((carts + usual) * scale)
        row[EVENT.purchase_rate] = 2 * log_feature((purchases + usual) * scale)
        for column in (EVENT.neighbours_carted, EVENT.neighbours_bought, EVENT.converted_with):
            row[column] = 1.5 * log_feature(8 * row[column])

    facts, last = context[first:], query.types[steps - 1] if steps else 0
    save(facts, 0, each(0))
    facts[EVENT_CONTEXT.current_carted] = last not in (0, PURCHASE)
    facts[EVENT_CONTEXT.current_bought] = last == PURCHASE
    facts[EVENT_CONTEXT.conversions] = 2 * log_feature(conversions)
    facts[EVENT_CONTEXT.conversion_share] = 2 * conversions / max(steps, 1)
