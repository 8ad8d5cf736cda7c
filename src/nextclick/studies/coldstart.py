"""The slides' cold-start protocol: replay from nothing, and predict clicks on rare items."""

from typing import Literal, Unpack

import numpy as np

from nextclick.data.events import Events
from nextclick.data.order import occurrences
from nextclick.data.split import without_robots
from nextclick.data.units import MAX_SESSION_CLICKS
from nextclick.errors import InputError, whole_number
from nextclick.evaluation.metrics import is_tie, joined_sessions
from nextclick.evaluation.protocol import Protocol
from nextclick.evaluation.targets import targets_of
from nextclick.index.index import Index, report_robots
from nextclick.index.layout import ITEM_BITS
from nextclick.jit import Array
from nextclick.models.spec import parse_spec
from nextclick.progress import progress
from nextclick.readers.logs.read import read_clicks
from nextclick.readers.options import ReadKeywords, Source
from nextclick.reports.chart import Chart, Row
from nextclick.reports.document import Document, Section, Table, listed
from nextclick.retrieval.engine import new_lists
from nextclick.retrieval.options import ListOptions
from nextclick.retrieval.replay import replay
from nextclick.runtime.searcher import Searcher
from nextclick.studies.background import METRIC_TERMS, SLIDES, terms

PARTS, PREDICTIONS, RARE, N = 6, 1000, 20, 20
HEAD_SHARE = 0.2  # of known items, the most popular, are not the long tail
METHODS = {
    "Co-occurrence": "cooccurrence:",
    "Cosine": "cosine:",
    "Double rank": "doublerank:",
    "BCSP": "bcsp:",
    "Capacity": "capacity:hops=false,k_visit=1000000",
    "Capacity, hops": "capacity:k_visit=1000000",  # so that no tie is cut short
}
_FIGURES = {
    "mean_rank": ("Mean rank", ",.1f"),
    "hr": (f"HR@{N}", ".4f"),
    "mrr": ("MRR", ".4f"),
    "incertitude": ("Incertitude", ",.1f"),
    "coverage": (f"Coverage@{N}", ".3f"),
    "long_tail": ("Long-tail share", ".3f"),
}


def tie_block(items: Array, scores: Array, target: int, candidates: int) -> tuple[float, int]:
    """The target's rank in the middle of its tie block, and the block's size.

    `items` are all that a method scores. The other candidates tie below them.
    """
    above, tied = len(items), candidates - len(items)
    if len(score := scores[items == target]):
        above, tied = int(np.sum(scores > score)), int(np.sum(scores == score))
    return above + (tied + 1) / 2, tied


def _replay_part(part: Events, over: str) -> tuple[list[Row], Array, Array]:
    """Each method's figures, its rank of each target, and the targets' sessions."""
    index = Index.build(Events.of([]), MAX_SESSION_CLICKS)
    # A graph holds the session's own pairs, so it would find revisits by rote.
    targets = targets_of(part, index, Protocol(repeats="skip-seen"))
    cases = targets.cases.take(np.argsort(targets.cases.rows))
    seen = occurrences(targets.records["item"])[cases.rows]
    cases = cases.take(np.flatnonzero((seen >= 1) & (seen <= RARE))[:PREDICTIONS])
    if len(cases) == 0:
        return [], np.empty((len(METHODS), 0)), cases.queries["start"]
    ids, index = index.vocabulary.ids, index.rebuilt(Events.of([]), room=int(cases.rows[-1]))
    index.vocabulary.add_all(ids[: targets.records["item"][: cases.rows[-1]].max() + 1])
    searchers = [Searcher(index, parse_spec(f"{spec},over={over}")) for spec in METHODS.values()]
    request = searchers[0].request(ListOptions(n=len(ids), repeats="skip-seen", fill=False))
    lists, wanted = new_lists(1, request.n), cases.targets
    found = np.zeros((len(searchers), len(cases), 4))  # rank, block, listed, listed in the tail
    covered = np.zeros((len(searchers), request.n), bool)

    def ask(row: int) -> None:
        known = index.stats.items
        degrees = index.arrays.items["degree"][:known]
        session = cases.clicks[cases.queries[row]["start"] : cases.queries[row]["end"]]
        seen = len(np.unique(session & ITEM_BITS))
        head = np.quantile(degrees, 1 - HEAD_SHARE)
        for method, searcher in enumerate(searchers):
            searcher.many(request, cases.clicks, cases.queries[row : row + 1], lists, slice(0, 1))
            items, scores = (column[0, : lists.counts[0, 0]] for column in lists[:2])
            top = items[:N]
            block = tie_block(items, scores, wanted[row], known - seen)
            found[method, row] = *block, len(top), np.count_nonzero(degrees[top] <= head)
            covered[method, top] = True

    replay(targets.records, cases.rows, index.learn_all, ask)
    rows = [
        {
            "method": name,
            "predictions": len(cases),
            "mean_rank": ranks.mean(),
            "hr": np.mean(ranks <= N),
            "mrr": np.mean(1 / ranks),
            "incertitude": blocks.mean(),
            "coverage": shown.sum() / index.stats.items,
            "long_tail": tail.sum() / max(lengths.sum(), 1),
        }
        for name, (ranks, blocks, lengths, tail), shown in zip(
            METHODS, found.transpose(0, 2, 1), covered, strict=True
        )
    ]
    return rows, found[:, :, 0], cases.queries["start"]


def _best(losses: Array, sessions: Array) -> tuple[str, int]:
    """In words, the methods with the least mean loss or that tie with it; and the very best."""
    first = int(losses.mean(axis=1).argmin())
    names = [
        f"“{name}”"
        for name, loss in zip(METHODS, losses, strict=True)
        if is_tie(loss - losses[first], sessions)
    ]
    return ("a tie of " if len(names) > 1 else "by ") + listed(names), first


def coldstart(
    clicks: Source,
    *,
    first: int | None = None,
    over: Literal["last", "max", "sum"] = "last",
    **reading: Unpack[ReadKeywords],
) -> Document:
    """Compare the slides' methods on six parts of a log.

    Args:
        clicks: A path, a polars or pandas frame, or the result of `read_clicks`.
        first: Use only this many of the log's first clicks.
        over: Score from the last click, or take the maximum or the sum over the last ten.
        **reading: Fields of `ReadOptions`.
    """
    table, robots = without_robots(read_clicks(clicks, **reading), MAX_SESSION_CLICKS)
    report_robots(robots, MAX_SESSION_CLICKS)
    order = table.order()[: first if first is None else whole_number("first", first, 1, 10**12)]
    parts = []
    with progress("Replaying", PARTS) as advance:
        for rows in np.array_split(order.astype(np.intp), PARTS):
            parts.append(_replay_part(table.take(rows), over))
            advance(1)
    by_part = [{"part": number, **row} for number, part in enumerate(parts, 1) for row in part[0]]
    if not by_part:
        raise InputError(
            f"no session goes on to an item seen 1 to {RARE} times; the log is too small"
        )
    means: list[Row] = []
    for name in METHODS:
        own = [row for row in by_part if row["method"] == name]
        figures = {key: float(np.mean([row[key] for row in own])) for key in _FIGURES}
        means.append(
            {"method": name, "predictions": sum(row["predictions"] for row in own), **figures}
        )

    def charts(*keys: str) -> list[Chart]:
        return [Chart("bars", means, ("method", "Method"), (key, _FIGURES[key][0])) for key in keys]

    method = {"method": ("Method", "")}
    columns = {"part": ("Part", "d")} | method | {"predictions": ("Predictions", ",")} | _FIGURES
    sections = [
        Section(
            "Averaged over the parts",
            "A lower mean rank is better. Incertitude is how many items tie with the target.",
            [Table(method | _FIGURES, means)],
            charts("mean_rank", "hr", "incertitude"),
        ),
        Section(
            "Diversity",
            f"Of the first {N} items of each list. The long tail is all but the most "
            "popular fifth.",
            charts=charts("coverage", "long_tail"),
        ),
        Section(
            "Part by part",
            "Each part starts from an empty model.",
            [Table(columns, by_part)],
            [
                Chart("lines", by_part, ("part", "Part"), (key, _FIGURES[key][0]), ("method", ""))
                for key in ("mean_rank", "hr")
            ],
        ),
        terms(*METHODS, *METRIC_TERMS),
    ]
    # Each part counts the same, as in the means.
    ranks = np.hstack([part[1] for part in parts])
    weights = np.concatenate([np.ones(len(part[2])) / max(len(part[2]), 1) for part in parts])
    sessions = joined_sessions([part[2] for part in parts])
    (by_rank, lowest), (by_hits, highest) = (
        _best(loss * weights, sessions) for loss in (ranks, ranks > N)
    )
    verdict = (
        f"On rare items, the best mean rank is {means[lowest]['mean_rank']:,.0f}, {by_rank}. "
        f"The best HR@{N} is {means[highest]['hr']:.3f}, {by_hits}."
    )
    facts = {
        "Protocol": f"{len(order):,} clicks in {PARTS} parts, each replayed in time order. "
        f"A click is predicted if its session has begun and its item has been seen 1 to {RARE} "
        f"times, up to {PREDICTIONS:,} a part. The session's items are neither targets nor ranked.",
        "Scores": f"over={over}",
    }
    return Document("Cold start", verdict, sections, means, facts, intro=SLIDES)
