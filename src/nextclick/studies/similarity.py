"""The kNN paper's Figures 4 to 6: accuracy over the grid of lam and beta."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from nextclick.errors import InputError
from nextclick.evaluation.fold import Fold
from nextclick.evaluation.measure import evaluation_of
from nextclick.evaluation.metrics import (
    NOWHERE,
    gains,
    is_tie,
    joined_sessions,
    new_outcomes,
    score_lists,
)
from nextclick.evaluation.protocol import EvaluateKeywords, PaperProtocol
from nextclick.evaluation.splits import set_up
from nextclick.index.index import Index
from nextclick.index.layout import IndexArrays
from nextclick.jit import Array, by_pointer
from nextclick.models.base import Model, Trained
from nextclick.models.cknn import (
    CKNN,
    CknnParameters,
    choose_candidates,
    score_candidates,
    weigh_terms,
)
from nextclick.models.spec import parse_spec
from nextclick.progress import progress
from nextclick.readers.options import Source
from nextclick.reports.chart import Chart, Row
from nextclick.reports.document import Document, Section, Table
from nextclick.retrieval.engine import Lists, new_lists
from nextclick.retrieval.neighbours import scan_shared
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, scorer
from nextclick.retrieval.scratch import Scratch
from nextclick.runtime.searcher import Searcher
from nextclick.studies.background import CKNN_TERMS, METRIC_TERMS, PAPER, terms
from nextclick.studies.paper import metric_columns, metric_labels

SIDE = 11
STEPS = [step / (SIDE - 1) for step in range(SIDE)]
CELLS = SIDE * SIDE
_TARGETS_PER_ROUND, _TARGETS_PER_CALL = 1024, 32


@by_pointer
class GridParameters(NamedTuple):
    cknn: CknnParameters
    length_factors: Array  # a row for each lam
    cell: Array  # one int64: the cell of the grid that the next query is for


class _Grid(CKNN, frozen=True):
    """Answers each query CELLS times in a row, beta by beta, from one choice of candidates."""

    def parameters(self, index: Index, trained: Trained) -> Any:
        factors = [CKNN(lam=lam).parameters(index, {}).length_factors for lam in STEPS]
        return GridParameters(
            super().parameters(index, trained), np.array(factors), np.zeros(1, np.int64)
        )


@scorer(GridParameters)
def _score(
    model: GridParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    query, candidates, top_k, accumulator = scratch
    beta, lam = divmod(model.cell[0], SIDE)
    if model.cell[0] == 0:
        choose_candidates(model.cknn, index, scratch)
    if lam == 0:
        weigh_terms(index, query, beta / (SIDE - 1))
        scan_shared(index, query, candidates, top_k, accumulator)
    score_candidates(index, scratch, lam / (SIDE - 1), model.length_factors[lam], model.cknn.k_top)
    model.cell[0] = (model.cell[0] + 1) % CELLS
    return NO_RANKING


def _grid_on(fold: Fold, model: Model) -> tuple[Array, Array]:
    """HR, MRR and coverage for each cell, and whether it hit each target."""
    searcher, cases = Searcher(fold.index, model), fold.targets.cases
    request = searcher.request(fold.protocol.list_options)
    hits, reciprocals = np.zeros((CELLS, len(cases)), bool), np.zeros(CELLS)
    covered = np.zeros((CELLS, len(fold.degrees)), bool)
    degrees = np.pad(fold.degrees, (0, len(fold.index.vocabulary.ids) - len(fold.degrees)))
    searcher.compile()
    with (
        progress("Testing the grid", len(cases)) as advance,
        ThreadPoolExecutor(fold.threads) as pool,
    ):
        for first in range(0, len(cases), _TARGETS_PER_ROUND):
            part = cases.take(slice(first, first + _TARGETS_PER_ROUND))
            queries, size = np.repeat(part.queries, CELLS, axis=0), _TARGETS_PER_CALL * CELLS
            lists = new_lists(len(queries), request.n)
            calls = [slice(at, min(at + size, len(queries))) for at in range(0, len(queries), size)]
            list(pool.map(partial(searcher.many, request, part.clicks, queries, lists), calls))
            rows = np.arange(len(part))
            for cell in range(CELLS):
                outcomes = new_outcomes(len(part), len(fold.degrees))
                own = Lists(*(column[cell::CELLS].copy() for column in lists))
                score_lists(own, rows, part.targets, rows, degrees, outcomes)
                hits[cell, first : first + len(part)] = outcomes.ranks > 0
                reciprocals[cell] += gains(outcomes.ranks)["mrr"].sum()
                covered[cell] |= outcomes.listed_for != NOWHERE
            advance(len(part))
    figures = hits.mean(axis=1), reciprocals / len(cases), covered.mean(axis=1)
    return np.column_stack(figures), hits


def similarity(
    clicks: Source,
    *,
    test: Source | None = None,
    threads: int | None = None,
    candidates: Literal["original", "epcs", "epcsr"] = "original",
    **settings: Unpack[EvaluateKeywords],
) -> Document:
    """DSM at each lam and beta from 0 to 1, in tenths.

    Args:
        clicks: A path, a polars or pandas frame, or the result of `read_clicks`.
        test: The log to test on. Without it, `clicks` is cut in time.
        threads: By default, all cores.
        candidates: How the candidate sessions are chosen.
        **settings: As for `evaluate`, but with the paper's repeats="allow" and fill=False.
    """
    setup = set_up(clicks, test, None, threads, settings, PaperProtocol)
    if setup.protocol.live:
        raise InputError("the similarity study is static; leave out live")
    folds, n = list(setup.folds()), setup.protocol.n
    facts = evaluation_of(setup, [], [fold.facts for fold in folds]).facts()
    model = parse_spec(_Grid(candidates=candidates))
    grids, hits = zip(*(_grid_on(fold, model) for fold in folds), strict=True)
    grid = np.mean(grids, axis=0)
    rows: list[Row] = [
        {"lam": lam, "beta": beta, **dict(zip(metric_labels(n), cell.tolist(), strict=True))}
        for (beta, lam), cell in zip(product(STEPS, STEPS), grid, strict=True)
    ]
    axes, lam, beta = list(metric_labels(n).items()), ("lam", "lam (λ)"), ("beta", "beta (β)")

    def curve(title: str, counted: str, x: tuple[str, str], chosen: list[Row]) -> Section:
        table = Table({x[0]: (x[0], ".1f")} | metric_columns(n), chosen)
        charts = [Chart("lines", chosen, x, axis) for axis in axes]
        return Section(title, f"A higher {x[0]} counts {counted} less.", [table], charts)

    top = int(grid[:, 0].argmax())
    best, middle = rows[top], rows[CELLS // 2]
    leads = np.concatenate([part[top].astype(float) - part[CELLS // 2] for part in hits])
    sessions = joined_sessions([fold.targets.sessions for fold in folds])
    wide = [
        {"beta": b} | {f"{r['lam']:.1f}": r["hr"] for r in rows if r["beta"] == b} for b in STEPS
    ]
    columns = {"beta": (f"HR@{n}: beta \\ lam", ".1f")}
    columns |= {f"{step:.1f}": (f"{step:.1f}", ".4f") for step in STEPS}
    sections = [
        curve("lam, with beta 1 (Figure 4)", "a neighbour's length", lam, rows[-SIDE:]),
        curve("beta, with lam 0.5 (Figure 5)", "popular items", beta, rows[SIDE // 2 :: SIDE]),
        Section(
            "Both (Figure 6)",
            "A star marks the highest cell. Others may tie with it.",
            [Table(columns, wide)],
            [Chart("heat", rows, lam, axis, beta) for axis in axes],
        ),
        terms(*CKNN_TERMS, *METRIC_TERMS),
    ]
    verdict = (
        f"HR@{n} is highest at lam {best['lam']:g} and beta {best['beta']:g}, with "
        f"{best['hr']:.4f}. The paper's choice, 0.5 for both, gives {middle['hr']:.4f}, which is "
        f"{'a tie' if is_tie(leads, sessions, setup.protocol.seed) else 'lower'}."
    )
    title = "The exponents of diffusion similarity"
    return Document(title, verdict, sections, rows, facts | {"Candidates": candidates}, intro=PAPER)
