"""The result of an evaluation, as objects, JSON and text."""

from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

import polars as pl

from nextclick.evaluation.protocol import Protocol
from nextclick.reports.document import Document
from nextclick.tables import text_table

NEW, RARE = "0", "1-20"  # the bands of those targets, by the training sessions that hold them
NEW_AND_RARE = "A new item is in no training session, and a rare one is in 1 to 20."


@dataclass(frozen=True)
class Band:
    """HR, MRR and NDCG on the targets of one range, such as "4-5" clicks so far."""

    band: str
    targets: int
    hr: float
    mrr: float
    ndcg: float


@dataclass(frozen=True)
class Result:
    """One model's figures.

    Attributes:
        model: Its spec as it was given, or the name of its class.
        predictions: How many targets it was tested on.
        hr: The hit rate: the share of targets that were in the list.
        mrr: The mean of 1 / the target's place, where a miss is 0.
        ndcg: The mean of 1 / log2(place + 1).
        coverage: The share of the training items that any list held.
        popularity: The sessions of the mean listed item, over those of the top item.
        intervals: The 95% interval of each of those five.
        against_first: The 95% interval of its lead over the first model, paired by session.
        by_position: By the clicks before the target.
        by_frequency: By the training sessions that hold the target.
        new_items: On the targets that no training session holds. None if there are none.
        rare_items: On the targets that 1 to 20 training sessions hold. None if there are none.
        fit_seconds: For indexing and training.
        predict_seconds: For all lists, with learning if the test is live.
    """

    model: str
    predictions: int
    hr: float
    mrr: float
    ndcg: float
    coverage: float
    popularity: float
    intervals: dict[str, tuple[float, float]]
    against_first: dict[str, tuple[float, float]]
    by_position: list[Band]
    by_frequency: list[Band]
    new_items: Band | None
    rare_items: Band | None
    fit_seconds: float
    predict_seconds: float

    def flat(self) -> dict[str, Any]:
        """Its plain figures, with the hit rates on new and on rare items."""
        row = {key: value for key, value in vars(self).items() if isinstance(value, str | Real)}
        return row | {
            "new_hr": self.new_items.hr if self.new_items else None,
            "rare_hr": self.rare_items.hr if self.rare_items else None,
        }

    def cold_start(self) -> dict[str, Band]:
        """Those of "new" and "rare" that the test has targets for."""
        bands = {"new": self.new_items, "rare": self.rare_items}
        return {kind: band for kind, band in bands.items() if band}


@dataclass(frozen=True)
class SplitFacts:
    """The sizes of one split.

    `unseen_targets` are items that training lacks. `forbidden_targets` were left out, as the
    repeats policy keeps them out of every list.
    """

    description: str
    train_clicks: int
    train_sessions: int
    train_items: int
    test_sessions: int
    targets: int
    unseen_targets: int
    forbidden_targets: int


@dataclass(repr=False)
class Evaluation:
    """What `evaluate` returns. Printing it gives a table.

    Attributes:
        protocol: How the models were tested.
        splits: One for each window.
        robots: The sessions that were set aside for their length.
        results: One for each model, in the order given.
        report: The page, if one was asked for.
        overlap: The sessions of a test log that were left out, as training holds them too.
    """

    protocol: Protocol
    splits: list[SplitFacts]
    robots: int
    results: list[Result]
    report: Document | None = None
    overlap: int = 0

    def to_dict(self) -> dict[str, Any]:
        """What `nextclick evaluate --json` prints."""
        facts = {"splits": [asdict(split) for split in self.splits], "robots": self.robots}
        return {
            "protocol": asdict(self.protocol) | facts | {"overlap": self.overlap},
            "results": [asdict(result) for result in self.results],
        } | ({"report": self.report.to_dict()} if self.report else {})

    def to_frame(self) -> pl.DataFrame:
        """A row for each model."""
        return pl.DataFrame([result.flat() for result in self.results])

    def facts(self) -> dict[str, str]:
        """How the figures were made, in words."""
        facts, protocol = {}, self.protocol
        for number, split in enumerate(self.splits, 1):
            window = f" {number}" if len(self.splits) > 1 else ""
            facts[f"Split{window}"] = split.description
            facts[f"Train{window}"] = (
                f"{split.train_clicks:,} clicks, {split.train_sessions:,} sessions, "
                f"{split.train_items:,} items"
            )
            facts[f"Test{window}"] = (
                f"{split.targets:,} targets in {split.test_sessions:,} sessions; "
                f"{split.unseen_targets:,} unseen in training"
            )
        forbidden = sum(split.forbidden_targets for split in self.splits)
        left_out = f" ({forbidden:,} repeated targets left out)" if forbidden else ""
        fill = (
            "filled with trending items, then from any item table" if protocol.fill else "no fill"
        )
        facts["Target"] = protocol.target
        facts["Lists"] = f"repeats={protocol.repeats}{left_out}, {fill}"
        mode = "live: each test click is predicted, then learned" if protocol.live else "static"
        facts["Mode"] = f"{mode}; seed {protocol.seed}"
        if self.overlap:
            facts["Overlap"] = f"{self.overlap:,} test sessions left out, as training has them too"
        if self.robots:
            facts["Robots"] = (
                f"{self.robots:,} set aside, over {protocol.max_session_clicks:,} clicks"
            )
        return facts

    def _repr_html_(self) -> str:
        return self.report.to_html() if self.report else self.to_frame()._repr_html_()

    def __repr__(self) -> str:
        if self.report:
            return repr(self.report)

        n = self.protocol.n
        rows = [["Model", f"HR@{n}", f"MRR@{n}", f"NDCG@{n}", "Coverage", "Popularity", "µs/list"]]
        for result in self.results:
            rows += _text_rows(result)
        legend = [f"HR@{n}: how often {self.protocol.target} was in the list. ± is a 95% interval."]
        if self.results[0].cold_start():
            legend.append(NEW_AND_RARE)
        return "\n".join(
            [text_table(self.facts().items(), "<<"), "", text_table(rows), "", *legend]
        )


def _text_rows(result: Result) -> list[list[str]]:
    """A model's row, and under it those of its new and its rare targets."""

    def spread(metric: str) -> str:
        low, high = result.intervals[metric]
        return f"{getattr(result, metric):.4f} ±{(high - low) / 2:.4f}"

    plain = [f"{value:.4f}" for value in (result.ndcg, result.coverage, result.popularity)]
    speed = f"{result.predict_seconds / result.predictions * 1e6:.1f}"
    rows = [[result.model, spread("hr"), spread("mrr"), *plain, speed]]
    for kind, band in result.cold_start().items():
        figures = [f"{band.hr:<14.4f}", f"{band.mrr:<14.4f}", f"{band.ndcg:.4f}"]  # under the above
        rows.append([f"  {kind} items ({band.targets:,})", *figures, "", "", ""])
    return rows
