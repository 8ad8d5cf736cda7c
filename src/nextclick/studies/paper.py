"""The kNN paper's comparison of models (Tables 6 and 7) and of candidates (Figures 2 and 3)."""

from itertools import product
from time import perf_counter
from typing import Any, Unpack

import numpy as np

from nextclick.evaluation.fold import Fold
from nextclick.evaluation.measure import Summary, evaluation_of, leaders, summarised
from nextclick.evaluation.protocol import EvaluateKeywords, PaperProtocol
from nextclick.evaluation.report import accuracy_table, cold_start_sections
from nextclick.evaluation.splits import Setup, set_up
from nextclick.index.layout import NONE
from nextclick.jit import Array, kernel
from nextclick.models.cknn import CKNN, CknnParameters, choose_candidates
from nextclick.models.spec import parse_spec
from nextclick.readers.logs.inspection import statistics
from nextclick.readers.options import Source
from nextclick.reports.chart import Chart, Row
from nextclick.reports.document import Document, Section, Table, listed
from nextclick.retrieval.engine import Engine, new_engine
from nextclick.retrieval.query import close_query, open_query
from nextclick.retrieval.scratch import query_window
from nextclick.studies.background import CKNN_TERMS, METRIC_TERMS, PAPER, terms

TABLE_7 = {
    "IKNN": "iknn",
    "CKNN-cosine-Original": "cknn:similarity=cosine,candidates=original",
    "CKNN-HC-Original": "cknn:similarity=hc,candidates=original",
    "CKNN-MD-Original": "cknn:similarity=md,candidates=original",
    "CKNN-MDHC-Original": "cknn:similarity=mdhc,candidates=original",
    "CKNN-DSM-Original": "cknn:candidates=original",
    "CKNN-cosine-EPCSR": "cknn:similarity=cosine",
    "CKNN-DSM-EPCSR": "cknn",
}
OURS = ["popular", "trending", "rules", "vmis", "vstan", "blend"]
STRATEGIES = "Original", "EPCS", "EPCSR"


def metric_labels(n: int) -> dict[str, str]:
    return {"hr": f"HR@{n}", "mrr": f"MRR@{n}", "coverage": f"Coverage@{n}"}


def metric_columns(n: int) -> dict[str, tuple[str, str]]:
    return {key: (label, ".4f") for key, label in metric_labels(n).items()}


def _table_6(setup: Setup) -> Table:
    figures = {key: (key.title(), ",.0f") for key in ("clicks", "sessions", "items")}
    figures["clicks_per_session"] = "Mean length", ".2f"
    rows, timed = [], "yes" if setup.splits[0].train.timed else "no"
    for side in ("train", "test"):
        parts = [vars(statistics(getattr(split, side))) for split in setup.splits]
        means = {key: float(np.mean([part[key] for part in parts])) for key in figures}
        rows.append({"side": side.title(), **means, "timed": timed})
    return Table({"side": ("", "")} | figures | {"timed": ("With times", "s")}, rows)


def _best(summaries: list[Summary], n: int) -> str:
    tied = leaders(summaries)
    if len(tied) == 1:
        return f"{tied[0].label} has the best HR@{n}, at {tied[0].hr:.4f}"
    names = listed([summary.label for summary in tied])
    return f"{names} tie for the best HR@{n}, at about {tied[0].hr:.3f}"


def overall(
    clicks: Source,
    *,
    test: Source | None = None,
    threads: int | None = None,
    paper_only: bool = False,
    **settings: Unpack[EvaluateKeywords],
) -> Document:
    """The paper's eight models, then our baselines and the blend.

    Args:
        clicks: A path, a polars or pandas frame, or the result of `read_clicks`.
        test: The log to test on. Without it, `clicks` is cut in time.
        threads: By default, all cores.
        paper_only: Leave out our baselines and the blend.
        **settings: As for `evaluate`, but with the paper's repeats="allow" and fill=False.
    """
    setup = set_up(clicks, test, None, threads, settings, PaperProtocol)
    specs = TABLE_7 | ({} if paper_only else dict(zip(OURS, OURS, strict=True)))
    models = [(label, parse_spec(spec)) for label, spec in specs.items()]
    summaries, facts = summarised(models, setup.folds())
    evaluation, n = evaluation_of(setup, summaries, facts), setup.protocol.n
    rows = [result.flat() | {"spec": specs[result.model]} for result in evaluation.results]
    verdict = f"Of the paper's models, {_best(summaries[: len(TABLE_7)], n)}."
    if not paper_only:
        verdict += f" Of all models, {_best(summaries, n)}."
    charts = [Chart("bars", rows, ("model", "Model"), axis) for axis in metric_labels(n).items()]
    table = Table({"model": ("Model", "")} | metric_columns(n), rows)
    intervals, ours = accuracy_table(evaluation.results, n), [] if paper_only else ["Ours"]
    sections = [
        Section("The log (Table 6)", "Several windows are averaged.", [_table_6(setup)]),
        Section("Accuracy (Table 7)", "The first eight rows are the paper's.", [table], charts),
        Section("Intervals", "Sessions are resampled, and differences are paired.", [intervals]),
        *cold_start_sections(evaluation.results, n),
        terms("IKNN", *CKNN_TERMS, "MD, HC, MDHC", *ours, *METRIC_TERMS),
    ]
    title = "Session kNN models compared"
    return Document(title, verdict, sections, rows, evaluation.facts(), intro=PAPER)


@kernel
def _choose_only(model: CknnParameters, engine: Engine, clicks: Array, queries: Array) -> None:
    query = engine.scratch.query
    for row in range(len(queries)):
        session = clicks[queries[row].start : queries[row].end]
        open_query(engine.arrays, query, session, engine.needs.window, NONE)
        if query.size[0].steps:
            choose_candidates(model, engine.arrays, engine.scratch)
        close_query(query)


def _choosing_seconds(fold: Fold, model: CKNN) -> Array:
    """For all targets: click by click, and each from scratch."""
    index, cases = fold.index, fold.targets.cases
    parameters = model.parameters(index, {})
    engine = new_engine(index, parameters, model.needs(query_window(index)))
    queries = cases.queries
    # EPCS and EPCSR build a set by steps, so a session's last query takes each step once.
    # Original keeps nothing from click to click.
    last = np.append(np.diff(queries["start"]) != 0, True) | (model.candidates == "original")
    seconds = np.full(2, np.inf)
    for _ in range(3):
        for place, rows in enumerate((queries[last], queries)):
            started = perf_counter()
            _choose_only(parameters, engine, cases.clicks, rows)
            seconds[place] = min(seconds[place], perf_counter() - started)
    return seconds


def candidates(
    clicks: Source,
    *,
    test: Source | None = None,
    threads: int | None = None,
    **settings: Unpack[EvaluateKeywords],
) -> Document:
    """Original, EPCS and EPCSR under cosine and DSM.

    Args:
        clicks: A path, a polars or pandas frame, or the result of `read_clicks`.
        test: The log to test on. Without it, `clicks` is cut in time.
        threads: By default, all cores.
        **settings: As for `evaluate`, but with the paper's repeats="allow" and fill=False.
    """
    setup = set_up(clicks, test, None, threads, settings, PaperProtocol)
    pairs = list(product(("cosine", "DSM"), STRATEGIES))
    specs = [
        f"cknn:similarity={similarity},candidates={name}".lower() for similarity, name in pairs
    ]
    models: list[Any] = list(map(parse_spec, specs))
    folds = list(setup.folds())
    summaries, facts = summarised(list(zip(specs, models, strict=True)), folds)
    evaluation = evaluation_of(setup, summaries, facts)
    rows: list[Row] = []
    for (similarity, name), model, result in zip(pairs, models, evaluation.results, strict=True):
        seconds = sum(_choosing_seconds(fold, model) for fold in folds)
        step, scratch, whole = np.append(seconds, result.predict_seconds) * 1e6 / result.predictions
        rows.append(
            {"similarity": similarity, "candidates": name, **result.flat()}
            | {"step_us": step, "scratch_us": scratch, "query_us": whole}
        )

    n, x, series = setup.protocol.n, ("candidates", "Candidates"), ("similarity", "")
    names = {"similarity": ("Similarity", ""), "candidates": ("Candidates", "")}
    times = {
        "step_us": "One step, µs",
        "scratch_us": "From scratch, µs",
        "query_us": "Whole query, µs",
    }
    sections = [
        Section(
            "Accuracy (Figure 2)",
            "The axes do not start at zero.",
            [Table(names | metric_columns(n), rows)],
            [Chart("lines", rows, x, axis, series) for axis in metric_labels(n).items()],
        ),
        Section(
            "Running time (Figure 3)",
            "A step updates the candidates for one more click. From scratch chooses them for a "
            "whole session. Both use one thread; whole queries, with scoring, use "
            f"{setup.threads}.",
            [Table(names | {key: (label, ".2f") for key, label in times.items()}, rows)],
            [Chart("bars", rows, x, axis, series) for axis in times.items()],
        ),
        terms(*CKNN_TERMS, *METRIC_TERMS),
    ]
    under_dsm = summaries[len(STRATEGIES) :]
    for summary, name in zip(under_dsm, STRATEGIES, strict=True):
        summary.label = name
    steps = [f"{row['step_us']:.2f} µs with {row['candidates']}" for row in rows[len(STRATEGIES) :]]
    verdict = (
        f"Under the diffusion similarity, {_best(under_dsm, n)}. A step takes {listed(steps)}. "
        "The paper ranks EPCSR first and Original last, in both accuracy and speed."
    )
    title = "Choosing candidate sessions"
    return Document(title, verdict, sections, rows, evaluation.facts(), intro=PAPER)
