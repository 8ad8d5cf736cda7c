"""The sequence model as it is saved, and as a row of bytes for each item that has a vector.

Vectors are saved beside their items' ids, as every rebuild of the index numbers items afresh.
"""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
import numpy as np

from nextclick.data.ids import Id
from nextclick.errors import DamagedError
from nextclick.index.index import Index
from nextclick.jit import Array, by_pointer
from nextclick.jit.simd import WIDTH, aligned, aligned_zeros
from nextclick.models.base import Trained
from nextclick.models.blend.sequence.encoder import (
    DIMENSIONS,
    ENCODER_SHAPES,
    HIDDEN,
    WINDOW,
    Encoder,
)
from nextclick.models.blend.sequence.statistics import item_statistics
from nextclick.models.blend.weights import is_sound, size_of, views

# A rarer item gets no vector, as it would tell of single sessions and predict little.
LEAST_SESSIONS = 3
VECTOR_SCALE, STATISTIC_SCALE = 200, 30  # what 1 becomes in a byte
_NAMES = "vector_items", "vectors", "encoder", "vectors_until"


@by_pointer
class SequenceModel(NamedTuple):
    """As kernels take it, with one thread's memory."""

    row_of: Array  # uint32 by item, or 0; it may lack the latest items
    table: Array  # int8 by row: a vector and then statistics, in one cache line. Row 0 is zeros
    encoder: Encoder
    latest: Array  # vectors of the session's clicks, newest first
    shares: Array  # of attention
    inputs: Array  # the encoder's two vectors
    hidden: Array
    compared: Array  # vectors: the session's, and two centres of the likeliest items
    vector: Array  # one candidate's


def _encoded(ids: list[Id]) -> Array:
    return np.frombuffer(msgspec.json.encode(ids), np.uint8)


def _ids(trained: Mapping[str, Array]) -> list[Id]:
    try:
        return msgspec.json.decode(trained["vector_items"].tobytes(), type=list[Id])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DamagedError(f"the items of its vectors cannot be read: {error}") from None


def to_arrays(ids: list[Id], vectors: Array, encoder: Array, until: int) -> Trained:
    """`until` is the time of the last click that the model has learned."""
    small = np.rint(vectors * VECTOR_SCALE).clip(-127, 127).astype(np.int8)
    arrays = _encoded(ids), small, encoder.copy(), np.array([until], np.int64)
    return dict(zip(_NAMES, arrays, strict=True))


def from_arrays(saved: Mapping[str, Array]) -> Trained:
    """Its own arrays among those of a folder, checked."""
    found = {name: np.array(saved[name]) for name in _NAMES if name in saved}
    if found and not (
        len(found) == len(_NAMES)
        and found["vectors"].dtype == np.int8
        and found["vectors"].shape == (len(_ids(found)), DIMENSIONS)
        and found["vectors_until"].dtype == np.int64
        and found["vectors_until"].shape == (1,)
        and is_sound(found["encoder"], ENCODER_SHAPES)
    ):
        raise DamagedError("its sequence model has the wrong shape or values")
    return found


def _held(ids: list[Id], index: Index) -> tuple[Array, Array]:
    """The positions of the ids that enough sessions hold, and their item numbers."""
    numbers = np.array(index.vocabulary.find_all(ids), np.int64)
    kept = np.flatnonzero(numbers < index.total("items"))
    kept = kept[index.arrays.items["count"][numbers[kept]] >= LEAST_SESSIONS]
    return kept, numbers[kept]


def retained(trained: Trained, index: Index) -> Trained:
    """Without the vectors of the items that erasure or retention has left in too few sessions."""
    if "vectors" not in trained:
        return trained
    ids = _ids(trained)
    kept = _held(ids, index)[0]
    if len(kept) == len(ids):
        return trained
    items = _encoded([ids[at] for at in kept.tolist()])
    return trained | {"vector_items": items, "vectors": trained["vectors"][kept]}


def _new_table(rows: int) -> Array:
    return aligned_zeros(rows, (DIMENSIONS + WIDTH) // 4).view(np.int8)


def prepare_table(trained: Trained, index: Index) -> Trained:
    """Statistics are counted from the index and never saved, so they keep no erased session."""
    if "vectors" not in trained:
        return {}
    kept, numbers = _held(_ids(trained), index)
    row_of, table = np.zeros(index.total("items"), np.uint32), _new_table(len(kept) + 1)
    row_of[numbers] = np.arange(1, len(table))
    statistics = item_statistics(index, row_of, len(table), int(trained["vectors_until"][0]))
    table[1:, :DIMENSIONS] = trained["vectors"][kept]
    table[1:, DIMENSIONS:] = np.rint(statistics[1:] * STATISTIC_SCALE).clip(0, 127)
    return {"vector_rows": row_of, "vector_table": table}


def sequence_model(prepared: Trained) -> SequenceModel:
    weights = aligned(prepared.get("encoder", np.zeros(size_of(ENCODER_SHAPES))))
    return SequenceModel(
        row_of=prepared.get("vector_rows", np.empty(0, np.uint32)),
        table=prepared.get("vector_table", _new_table(1)),
        encoder=Encoder(*views(weights, ENCODER_SHAPES)),
        latest=aligned_zeros(WINDOW, DIMENSIONS),
        shares=aligned_zeros(WINDOW),
        inputs=aligned_zeros(2 * DIMENSIONS),
        hidden=aligned_zeros(HIDDEN),
        compared=aligned_zeros(3, DIMENSIONS),
        vector=aligned_zeros(DIMENSIONS),
    )
