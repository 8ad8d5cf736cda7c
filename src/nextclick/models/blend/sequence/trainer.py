"""Training the sequence model: a softmax over the next item and a sample of others.

Each step moves only the vectors that it touched, by Adagrad with one sum for each item. The
encoder's few weights move by Adam. Gradients are left divided by TEMPERATURE, which both ignore.
"""

from typing import NamedTuple

import numpy as np

from nextclick.jit import Array, by_pointer, i64, inline, kernel
from nextclick.jit.intrinsics import prefetch
from nextclick.jit.simd import WIDTH, aligned, aligned_zeros, each, load, rough_exp2, save, total
from nextclick.models.blend.sequence.encoder import (
    BLOCKS,
    DIMENSIONS,
    ENCODER_SHAPES,
    HIDDEN,
    TO_BITS,
    WINDOW,
    Encoder,
    add,
    assign,
    attend,
    dot,
    normalize,
)
from nextclick.models.blend.weights import Adam, size_of, views

BATCH, NEGATIVES = 256, 512
VECTOR_RATE, ENCODER_RATE, ATTENTION_RATE = 1.5, 0.001, 0.005
POPULARITY_POWER = 0.75  # negatives are drawn by their sessions to this power


class Steps(NamedTuple):
    """Clicks to predict. Row 0 of the vectors, all zeros, stands for any item without one."""

    rows: Array  # uint32: the vector of each click, session after session
    starts: Array  # int64: where each target's session starts
    targets: Array  # int64


@by_pointer
class _Vectors(NamedTuple):
    values: Array
    squares: Array  # float32 by row: the sum of its squared gradients so far
    slot_of: Array  # int32 by row: its place among the rows that this step touched, or -1
    touched: Array  # int32 by slot: the row, or -1. The negatives come first
    gradients: Array  # by slot


@by_pointer
class _Batch(NamedTuple):
    latest: Array  # [BATCH, WINDOW] vectors
    shares: Array  # [BATCH, WINDOW]: of attention
    inputs: Array  # [BATCH, 2] vectors
    sessions: Array  # vectors
    to_sessions: Array  # their gradients
    negatives: Array  # vectors
    weights: Array  # by negative: how many items it stands for
    logits: Array  # [BATCH, NEGATIVES]: cosines, and then probabilities
    factors: Array  # by session: what made its vector's length 1
    errors: Array  # by session: its target's probability less 1


@inline
def _slot(vectors: _Vectors, row: int, slots: int) -> int:
    """Give a row a slot if it has none, and return how many are in use."""
    if vectors.slot_of[row] < 0:
        vectors.slot_of[row], vectors.touched[slots] = slots, row
        return slots + 1
    return slots


@kernel
def _gather(
    vectors: _Vectors, encoder: Encoder, steps: Steps, drawn: Array, odds: Array, batch: _Batch
) -> None:
    for slot, row in enumerate(drawn):  # a row drawn twice counts twice in its first slot
        vectors.touched[slot], batch.weights[slot] = -1, 0
        _slot(vectors, row, slot)
        batch.weights[vectors.slot_of[row]] += 1 / (odds[row] * len(drawn))
        assign(batch.negatives, slot, 1, vectors.values, row)
    for target in steps.targets:
        prefetch(steps.rows, target - 1)
    for at, target in enumerate(steps.targets):
        for back in range(min(target - steps.starts[at], WINDOW)):
            assign(batch.latest[at], back, 1, vectors.values, steps.rows[target - 1 - back])
    for at, target in enumerate(steps.targets):
        count = min(target - steps.starts[at], WINDOW)
        attend(encoder, batch.latest[at], count, batch.shares[at], batch.inputs[at])


@kernel
def _finish_sessions(batch: _Batch) -> None:
    for at in range(len(batch.sessions)):
        add(batch.sessions, at, 1, batch.inputs, 2 * at)
        batch.factors[at] = normalize(batch.sessions, at)


@kernel
def _softmax(vectors: _Vectors, steps: Steps, batch: _Batch) -> None:
    blocks = len(batch.weights) // WIDTH
    for at, target in enumerate(steps.targets):
        row, logits = i64(steps.rows[target]), batch.logits[at]
        if vectors.slot_of[row] >= 0:  # the target is no negative of its own
            logits[vectors.slot_of[row]] = -2
        own = rough_exp2(each(dot(batch.sessions, at, vectors.values, row) * TO_BITS))
        own = own * each(1 / WIDTH)
        mass = own
        for block in range(blocks):
            odds = rough_exp2(load(logits, block) * each(TO_BITS)) * load(batch.weights, block)
            save(logits, block, odds)
            mass += odds
        scale = np.float32(1) / total(mass)
        for block in range(blocks):
            save(logits, block, load(logits, block) * each(scale))
        batch.errors[at] = total(own) * scale - 1


@kernel
def _back_through_targets(vectors: _Vectors, steps: Steps, batch: _Batch) -> int:
    slots, gradients = len(batch.weights), batch.to_sessions
    for at, target in enumerate(steps.targets):
        row = i64(steps.rows[target])
        slots = _slot(vectors, row, slots)
        add(vectors.gradients, vectors.slot_of[row], batch.errors[at], batch.sessions, at)
        add(gradients, at, batch.errors[at], vectors.values, row)
        add(gradients, at, -dot(gradients, at, batch.sessions, at), batch.sessions, at)
        assign(gradients, at, batch.factors[at], gradients, at)
    return slots


@kernel
def _back_through_attention(
    vectors: _Vectors, steps: Steps, batch: _Batch, to_inputs: Array, gradient: Encoder, slots: int
) -> int:
    """The shares are taken not to depend on the vectors."""
    for at, target in enumerate(steps.targets):
        latest = batch.latest[at]
        add(to_inputs, 2 * at, 1, batch.to_sessions, at)
        mean = dot(to_inputs, 2 * at, batch.inputs, 2 * at)
        for back in range(min(target - steps.starts[at], WINDOW)):
            row, share = i64(steps.rows[target - 1 - back]), batch.shares[at, back]
            slots = _slot(vectors, row, slots)
            add(vectors.gradients, vectors.slot_of[row], share, to_inputs, 2 * at)
            to_logit = share * (dot(to_inputs, 2 * at, latest, back) - mean)
            gradient.recency[back] += to_logit
            gradient.affinity[back] += to_logit * dot(latest, back, latest, 0)
        add(vectors.gradients, vectors.slot_of[steps.rows[target - 1]], 1, to_inputs, 2 * at + 1)
    return slots


@kernel
def _move(vectors: _Vectors, slots: int, rate: float) -> None:
    """Each vector moves along its sphere."""
    values, gradients = vectors.values, vectors.gradients
    for slot, row in enumerate(vectors.touched[:slots]):
        if row > 0:
            add(gradients, slot, -dot(gradients, slot, values, row), values, row)
            vectors.squares[row] += dot(gradients, slot, gradients, slot)
            add(values, row, -rate / np.sqrt(vectors.squares[row] + 0.01), gradients, slot)
            normalize(values, row)
        vectors.slot_of[max(row, 0)] = -1
        for block in range(BLOCKS):
            save(gradients, slot * BLOCKS + block, each(0))


class SequenceTrainer:
    """Holds `vectors`, and the encoder's `weights`. It works on one thread."""

    def __init__(self, rows: int, random: np.random.Generator) -> None:
        self._random = random
        self.vectors = aligned(random.standard_normal((rows, DIMENSIONS), np.float32))
        self.vectors /= np.linalg.norm(self.vectors, axis=1, keepdims=True)
        self.vectors[0] = 0
        slots = NEGATIVES + BATCH * (WINDOW + 1)
        self._vectors = _Vectors(
            self.vectors,
            np.zeros(rows, np.float32),
            np.full(rows, -1, np.int32),
            np.zeros(slots, np.int32),
            aligned_zeros(slots, DIMENSIONS),
        )
        self._batch = _Batch(
            latest=aligned_zeros(BATCH, WINDOW, DIMENSIONS),
            shares=aligned_zeros(BATCH, WINDOW),
            inputs=aligned_zeros(BATCH, 2 * DIMENSIONS),
            sessions=aligned_zeros(BATCH, DIMENSIONS),
            to_sessions=aligned_zeros(BATCH, DIMENSIONS),
            negatives=aligned_zeros(NEGATIVES, DIMENSIONS),
            weights=aligned_zeros(NEGATIVES),
            logits=aligned_zeros(BATCH, NEGATIVES),
            factors=aligned_zeros(BATCH),
            errors=aligned_zeros(BATCH),
        )
        self.weights = aligned_zeros(size_of(ENCODER_SHAPES))
        self._encoder = Encoder(*views(self.weights, ENCODER_SHAPES))
        self._encoder.first[:] = random.normal(0, 0.1, (2 * DIMENSIONS, HIDDEN))
        self._encoder.second[:] = random.normal(0, 0.02, (HIDDEN, DIMENSIONS))
        self._encoder.recency[:] = -0.3 * np.arange(WINDOW)
        self._gradient = np.zeros_like(self.weights)
        self._to = Encoder(*views(self._gradient, ENCODER_SHAPES))
        self._adam, self._rates = Adam(self.weights), np.full_like(self.weights, ENCODER_RATE)
        self._rates[-2 * WINDOW :] = ATTENTION_RATE

    def backward(self, steps: Steps, drawn: Array, odds: Array) -> int:
        """Work out the gradients for one batch, and return how many vectors have one."""
        vectors, encoder, batch, to = self._vectors, self._encoder, self._batch, self._to
        _gather(vectors, encoder, steps, drawn, odds, batch)
        hidden = batch.inputs @ encoder.first
        hidden += encoder.bias
        np.maximum(hidden, 0, out=hidden)
        np.matmul(hidden, encoder.second, out=batch.sessions)
        _finish_sessions(batch)
        np.matmul(batch.sessions, batch.negatives.T, out=batch.logits)
        _softmax(vectors, steps, batch)

        np.matmul(batch.logits.T, batch.sessions, out=vectors.gradients[:NEGATIVES])
        np.matmul(batch.logits, batch.negatives, out=batch.to_sessions)
        slots = _back_through_targets(vectors, steps, batch)
        to_hidden = batch.to_sessions @ encoder.second.T
        to_hidden *= hidden > 0
        np.matmul(hidden.T, batch.to_sessions, out=to.second)
        np.matmul(batch.inputs.T, to_hidden, out=to.first)
        to.bias[:], to.recency[:], to.affinity[:] = to_hidden.sum(axis=0), 0, 0
        return _back_through_attention(
            vectors, steps, batch, to_hidden @ encoder.first.T, to, slots
        )

    def train(self, steps: Steps, sessions: Array, paces: tuple[float, float]) -> None:
        """Go through the targets in order, while the rates fall from one pace to the other.

        `sessions` counts each row's. A row with none is never a negative.
        """
        odds = sessions**POPULARITY_POWER
        odds /= odds.sum()
        ends, batches = np.cumsum(odds), len(steps.targets) // BATCH
        for number, pace in enumerate(np.linspace(*paces, batches).tolist()):
            points = (np.arange(NEGATIVES) + self._random.random(NEGATIVES)) / NEGATIVES
            drawn = np.searchsorted(ends, points * ends[-1], side="right")
            part = slice(number * BATCH, (number + 1) * BATCH)
            slots = self.backward(
                Steps(steps.rows, steps.starts[part], steps.targets[part]), drawn, odds
            )
            _move(self._vectors, slots, VECTOR_RATE * pace)
            self.weights -= self._rates * pace * self._adam.direction(self._gradient)
