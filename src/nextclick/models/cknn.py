"""Session kNN with diffusion similarity: CKNN-DSM-EPCSR and its variants."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from nextclick.errors import InputError
from nextclick.index.index import Index
from nextclick.index.layout import IndexArrays
from nextclick.jit import Array, by_pointer, i64, inline, u32
from nextclick.jit.intrinsics import float_bits
from nextclick.models.base import Count, Model, Seed, Share, Trained
from nextclick.retrieval.candidates import most_recent
from nextclick.retrieval.engine import Needs
from nextclick.retrieval.neighbours import add_events, complete_shared, keep_nearest, locate
from nextclick.retrieval.options import MAX_CART
from nextclick.retrieval.sampling import MOST_RECENT, most_sampled, sample_by_click
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, scorer
from nextclick.retrieval.scratch import UNIT_WEIGHT, Query, Scratch

# The exponents that each named similarity fixes (the paper's Table 5).
PRESETS: dict[str, dict[str, float]] = {
    "cosine": {"lam": 0.5, "beta": 0.0},
    "md": {"lam": 1.0, "beta": 1.0},
    "hc": {"lam": 0.0, "beta": 1.0},
    "mdhc": {"beta": 1.0},
    "dsm": {},
}


@by_pointer
class CknnParameters(NamedTuple):
    lam: float
    beta: float
    sample_by_click: bool
    seed: int
    k_recent: int
    k_top: int
    length_factors: Array  # d_j ** (lam - 1), by d_j


class CKNN(Model, frozen=True):
    """Session kNN with diffusion similarity: scores the items of the most similar recent sessions.

    Attributes:
        similarity: dsm leaves `lam` and `beta` free. cosine, md and hc fix both, and mdhc fixes
            `beta`.
        lam: From 0 to 1. The higher it is, the less a long neighbour is marked down.
        beta: From 0 to 1. The higher it is, the less a popular shared item counts.
        candidates: original takes the most recent sessions. epcs and epcsr give each click an equal
            share, and keep earlier clicks' sessions by recency or at random.
        k_recent: How many recent sessions that share an item are candidates.
        k_top: How many of the most similar candidates give scores.
        seed: For the sampling of epcsr.
    """

    name: ClassVar[str] = "cknn"
    space: ClassVar[dict[str, Any]] = {
        "lam": (0.0, 1.0),
        "beta": (0.0, 1.0),
        "k_recent": (100, 5000),
        "k_top": (20, 1500),
        "candidates": ["epcsr", "epcs", "original"],
    }

    similarity: Literal["dsm", "cosine", "md", "hc", "mdhc"] = "dsm"
    lam: Share = 0.5
    beta: Share = 0.5
    candidates: Literal["epcsr", "epcs", "original"] = "epcsr"
    k_recent: Count = 1000
    k_top: Count = 500
    seed: Seed = 0

    def __post_init__(self) -> None:
        for key, fixed in PRESETS.get(self.similarity, {}).items():
            if getattr(self, key) not in (0.5, fixed):
                raise InputError(
                    f"similarity={self.similarity} fixes {key} at {fixed:g}; "
                    f"use similarity=dsm to set {key}"
                )

    @property
    def list_cost(self) -> float:
        return self.k_recent

    def parameters(self, index: Index, trained: Trained) -> CknnParameters:
        lam = PRESETS[self.similarity].get("lam", self.lam)
        lengths = np.arange(index.total("max_session_clicks") + 1).clip(1)
        return CknnParameters(
            lam=lam,
            beta=PRESETS[self.similarity].get("beta", self.beta),
            sample_by_click=self.candidates != "original",
            seed=self.seed if self.candidates == "epcsr" else MOST_RECENT,
            k_recent=self.k_recent,
            k_top=self.k_top,
            length_factors=lengths ** (lam - 1),
        )

    def fixed_keys(self) -> Iterable[str]:
        return PRESETS[self.similarity]

    def needs(self, window: int) -> Needs:
        return Needs(window, most_sampled(self.k_recent, window + MAX_CART))


@inline
def weigh_terms(index: IndexArrays, query: Query, beta: float) -> None:
    for number in range(query.size[0].terms):
        query.weights[number + 1] = i64(
            UNIT_WEIGHT * np.exp(-beta * index.log_degrees[query.terms[number].item])
        )


@inline
def choose_candidates(model: CknnParameters, index: IndexArrays, scratch: Scratch) -> None:
    query, candidates, top_k, _ = scratch
    if model.sample_by_click:
        sample_by_click(index, query, candidates, top_k, model.k_recent, model.seed)
    else:
        most_recent(index, query, candidates, model.k_recent)


@inline
def score_candidates(
    index: IndexArrays, scratch: Scratch, lam: float, length_factors: Array, k_top: int
) -> None:
    query, candidates, top_k, accumulator = scratch
    scale = query.size[0].terms ** -lam / UNIT_WEIGHT
    for at in range(candidates.size[0].selected):  # equation 4
        slot = candidates.selected[at]
        distinct = index.sessions[u32(candidates.postings[slot])].distinct
        similarity = max(candidates.shared[slot], 1) * scale * length_factors[distinct]
        candidates.similarity[slot] = similarity
        top_k.entries[at] = float_bits(np.float32(similarity)) << 32 | slot
    count = keep_nearest(index, candidates, top_k, k_top)

    for at in range(count):  # equation 1
        slot = u32(top_k.entries[at])
        top_k.entries[at] = locate(index, candidates.postings[slot])
        accumulator.weights[at] = candidates.similarity[slot]
    add_events(index, accumulator, top_k.entries[:count], accumulator.weights[:count])


@scorer(CknnParameters)
def _score(
    model: CknnParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    query, candidates, top_k, accumulator = scratch
    weigh_terms(index, query, model.beta)
    choose_candidates(model, index, scratch)
    complete_shared(index, query, candidates, top_k, accumulator)
    score_candidates(index, scratch, model.lam, model.length_factors, model.k_top)
    return NO_RANKING
