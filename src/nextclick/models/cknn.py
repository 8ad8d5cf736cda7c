"""Session kNN with diffusion similarity: CKNN-DSM-EPCSR and its variants."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from nextclick.compiled import Array, i64, inline, u32
from nextclick.errors import InputError
from nextclick.index.index import Index
from nextclick.index.layout import Store
from nextclick.intrinsics import float_bits
from nextclick.models.base import NO_BOARD, Count, Learned, Model, Seed, Share, scorer
from nextclick.models.fill import Ask
from nextclick.models.neighbours import add_sessions, complete_shared, keep_nearest
from nextclick.models.quotas import MOST_RECENT, by_quotas, quota_reach
from nextclick.models.reach import most_recent
from nextclick.models.scratch import Query, Scratch

# The exponents that each named similarity fixes (the paper's Table 5).
PRESETS: dict[str, dict[str, float]] = {
    "cosine": {"lam": 0.5, "beta": 0.0},
    "md": {"lam": 1.0, "beta": 1.0},
    "hc": {"lam": 0.0, "beta": 1.0},
    "mdhc": {"beta": 1.0},
    "dsm": {},
}

_ONE = float(1 << 47)  # term weights are fixed-point, so their sums do not depend on order


class CknnParameters(NamedTuple):
    lam: float
    beta: float
    by_quotas: bool
    seed: int
    k_recent: int
    k_top: int
    length_factors: Array  # d_j ** (lam - 1), by d_j


class CKNN(Model, frozen=True):
    """Scores the items of the `k_top` most similar among `k_recent` recent sessions."""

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

    def parameters(self, index: Index, learned: Learned) -> CknnParameters:
        lam = PRESETS[self.similarity].get("lam", self.lam)
        lengths = np.arange(index.total("max_session_clicks") + 1).clip(1)
        return CknnParameters(
            lam=lam,
            beta=PRESETS[self.similarity].get("beta", self.beta),
            by_quotas=self.candidates != "original",
            seed=self.seed if self.candidates == "epcsr" else MOST_RECENT,
            k_recent=self.k_recent,
            k_top=self.k_top,
            length_factors=lengths ** (lam - 1),
        )

    def fixed_keys(self) -> Iterable[str]:
        return PRESETS[self.similarity]

    def reach(self, window: int) -> int:
        return quota_reach(self.k_recent, window)


@inline
def weigh_terms(store: Store, query: Query, beta: float) -> None:
    for number in range(query.size[0].terms):
        query.weights[number + 1] = i64(
            _ONE * np.exp(-beta * store.log_degrees[query.terms[number].item])
        )


@inline
def choose_candidates(model: CknnParameters, store: Store, scratch: Scratch) -> None:
    query, reached, picker, _ = scratch
    if model.by_quotas:
        by_quotas(store, query, reached, picker, model.k_recent, model.seed)
    else:
        most_recent(store, query, reached, model.k_recent)


@inline
def score_candidates(
    store: Store, scratch: Scratch, lam: float, length_factors: Array, k_top: int
) -> None:
    query, reached, picker, tally = scratch
    scale = query.size[0].terms ** -lam / _ONE
    for at in range(reached.size[0].candidates):  # equation 4
        slot = reached.candidates[at]
        distinct = store.sessions[u32(reached.postings[slot])].distinct
        similarity = max(reached.shared[slot], 1) * scale * length_factors[distinct]
        reached.similarity[slot] = similarity
        picker.entries[at] = float_bits(np.float32(similarity)) << 32 | slot
    count = keep_nearest(store, reached, picker, k_top)

    for at in range(count):  # equation 1
        slot = u32(picker.entries[at])
        picker.entries[at], tally.weights[at] = reached.postings[slot], reached.similarity[slot]
    add_sessions(store, tally, picker.entries[:count], tally.weights[:count])


@scorer(CknnParameters)
def _score(model: CknnParameters, store: Store, scratch: Scratch, ask: Ask) -> int:
    query, reached, picker, tally = scratch
    weigh_terms(store, query, model.beta)
    choose_candidates(model, store, scratch)
    complete_shared(store, query, reached, picker, tally)
    score_candidates(store, scratch, model.lam, model.length_factors, model.k_top)
    return NO_BOARD
