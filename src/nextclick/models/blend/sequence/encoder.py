"""The sequence model: a vector for each item, and a session's vector from its latest items.

A session's vector is an attention-weighted mean of its items' vectors, plus a two-layer correction
from that mean and the current item. Its cosine to an item says how likely the item is next.
"""

from typing import NamedTuple

import numpy as np

from nextclick.jit import Array, by_pointer, inline
from nextclick.jit.simd import WIDTH, each, load, save, total

BLOCKS = 3  # SIMD values in a vector
DIMENSIONS = BLOCKS * WIDTH
HIDDEN = 64
WINDOW = 10  # the latest clicks that a session's vector is made of
TEMPERATURE = 12  # an item's logit is this times its cosine
TO_BITS = TEMPERATURE / np.log(2)


@by_pointer
class Encoder(NamedTuple):
    first: Array  # from the mean and the current item
    bias: Array
    second: Array
    recency: Array  # attention's logit, by steps back
    affinity: Array  # and how much a click's cosine to the current item adds to it


ENCODER_SHAPES = (2 * DIMENSIONS, HIDDEN), (HIDDEN,), (HIDDEN, DIMENSIONS), (WINDOW,), (WINDOW,)


@inline
def dot(left: Array, left_row: int, right: Array, right_row: int) -> float:
    """Both arrays are taken as rows of DIMENSIONS, here and below."""
    sums = each(0)
    for block in range(BLOCKS):
        sums += load(left, left_row * BLOCKS + block) * load(right, right_row * BLOCKS + block)
    return float(total(sums))


@inline
def add(target: Array, row: int, factor: float, source: Array, source_row: int) -> None:
    for block in range(BLOCKS):
        added = each(factor) * load(source, source_row * BLOCKS + block)
        save(target, row * BLOCKS + block, load(target, row * BLOCKS + block) + added)


@inline
def assign(target: Array, row: int, factor: float, source: Array, source_row: int) -> None:
    for block in range(BLOCKS):
        save(target, row * BLOCKS + block, each(factor) * load(source, source_row * BLOCKS + block))


@inline
def normalize(vectors: Array, row: int) -> float:
    """Scale a row to length 1, and return the factor. A row of zeros stays so."""
    factor = np.float32(1) / np.sqrt(dot(vectors, row, vectors, row) + np.float32(1e-12))
    assign(vectors, row, factor, vectors, row)
    return float(factor)


@inline
def attend(encoder: Encoder, latest: Array, count: int, shares: Array, inputs: Array) -> None:
    """From the vectors of the `latest` clicks, newest first, to the mean and the current item."""
    mass = np.float32(0)
    for back in range(count):
        logit = encoder.recency[back] + encoder.affinity[back] * dot(latest, back, latest, 0)
        shares[back] = np.exp(logit)
        mass += shares[back]
    assign(inputs, 0, 0, latest, 0)
    for back in range(count):
        shares[back] /= mass
        add(inputs, 0, shares[back], latest, back)
    assign(inputs, 1, 1, latest, 0)
