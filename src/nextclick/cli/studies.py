"""The `study` commands."""

from importlib import import_module
from typing import Annotated, Any, Literal

from cyclopts import App, Group, Parameter

from nextclick.cli.arguments import (
    AS_FOUND,
    Json,
    Log,
    Reading,
    Report,
    TestLog,
    Threads,
    check_report,
    publish,
)
from nextclick.evaluation.protocol import PaperProtocol

study = App(name="study", help="Run an experiment of the two source papers.")

Rules = Annotated[PaperProtocol, Parameter(name="*", group=Group("Protocol", sort_key=1))]
_AS_PUBLISHED = PaperProtocol()


def _run(name: str, report: str | None, as_json: bool, *arguments: Any, **options: Any) -> None:
    check_report(report)
    document = getattr(import_module("nextclick.studies"), name)(*arguments, **options)
    publish(document, document, report, as_json)


@study.command(sort_key=0)
def overall(
    log: Log,
    /,
    *,
    test: TestLog = None,
    paper_only: Annotated[bool, Parameter(help="Leave out our baselines and the blend.")] = False,
    threads: Threads = None,
    report: Report = None,
    json: Json = False,
    rules: Rules = _AS_PUBLISHED,
    reading: Reading = AS_FOUND,
) -> None:
    """The kNN paper's Tables 6 and 7, with our baselines and the blend."""
    _run(
        "overall",
        report,
        json,
        log,
        test=test,
        paper_only=paper_only,
        threads=threads,
        options=reading,
        **vars(rules),
    )


@study.command(sort_key=1)
def candidates(
    log: Log,
    /,
    *,
    test: TestLog = None,
    threads: Threads = None,
    report: Report = None,
    json: Json = False,
    rules: Rules = _AS_PUBLISHED,
    reading: Reading = AS_FOUND,
) -> None:
    """Its Figures 2 and 3: Original, EPCS and EPCSR, by accuracy and time."""
    _run(
        "candidates", report, json, log, test=test, threads=threads, options=reading, **vars(rules)
    )


@study.command(sort_key=2)
def similarity(
    log: Log,
    /,
    *,
    test: TestLog = None,
    candidates: Literal["original", "epcs", "epcsr"] = "original",
    threads: Threads = None,
    report: Report = None,
    json: Json = False,
    rules: Rules = _AS_PUBLISHED,
    reading: Reading = AS_FOUND,
) -> None:
    """Its Figures 4 to 6: accuracy over the grid of lam and beta."""
    _run(
        "similarity",
        report,
        json,
        log,
        test=test,
        candidates=candidates,
        threads=threads,
        options=reading,
        **vars(rules),
    )


@study.command(sort_key=3)
def capacity(
    *,
    transactions: int = 50_000,
    items: int = 21_000,
    seed: int = 0,
    report: Report = None,
    json: Json = False,
) -> None:
    """The slides' synthetic experiment: the cost of buckets and forest as edges arrive."""
    _run("capacity", report, json, transactions=transactions, items=items, seed=seed)


@study.command(sort_key=4)
def coldstart(
    log: Log,
    /,
    *,
    first: int | None = None,
    over: Literal["last", "max", "sum"] = "last",
    report: Report = None,
    json: Json = False,
    reading: Reading = AS_FOUND,
) -> None:
    """The slides' cold-start protocol, with coverage and the long tail.

    Args:
        first: Use only this many of the log's first clicks.
        over: Score from the last click, or combine the last ten.
    """
    _run("coldstart", report, json, log, first=first, over=over, options=reading)
