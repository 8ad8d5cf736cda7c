"""Commands that examine a log."""

import sys
from json import dumps
from typing import Annotated, Literal

from cyclopts import Parameter

import nextclick
from nextclick.cli.arguments import (
    AS_FOUND,
    USUAL_RULES,
    Bound,
    Column,
    Items,
    Json,
    Log,
    Reading,
    Report,
    Rules,
    Spark,
    Spec,
    TestLog,
    Threads,
    check_report,
    publish,
    show,
    verb,
)
from nextclick.data.units import MAX_SESSION_CLICKS
from nextclick.errors import InputError


def inspect(
    log: Log | None = None,
    /,
    *,
    items: Items = None,
    column: Column = None,
    max_session_clicks: Bound = MAX_SESSION_CLICKS,
    json: Json = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Show how a log and an item table are understood, with statistics and anything odd."""
    from nextclick.catalogue.named_columns import parse_columns

    columns = parse_columns(column or (), "=")
    if items is None and (columns or log is None):
        raise InputError("give a click log, or an item table with --items, which --column needs")
    if log is None:
        show(nextclick.inspect_items(str(items), columns=columns, options=reading), json)
        return
    events = nextclick.read_clicks(log, options=reading)
    found = nextclick.inspect(events, max_session_clicks=max_session_clicks, options=reading)
    if items is None:
        show(found, json)
        return
    table = nextclick.inspect_items(items, events, columns=columns, options=reading)
    both = found.to_dict() | {"catalogue": table.to_dict()}
    print(dumps(both, indent=2) if json else f"{found}\n\n{table}")


def evaluate(
    log: Log,
    /,
    *,
    test: TestLog = None,
    model: Annotated[
        list[str] | None,
        Parameter(
            help="A model's spec, or your own class as package.module.Class. "
            "Repeat it to compare several."
        ),
    ] = None,
    items: Items = None,
    threads: Threads = None,
    spark: Spark = None,
    report: Report = None,
    json: Json = False,
    rules: Rules = USUAL_RULES,
    reading: Reading = AS_FOUND,
) -> None:
    """Measure how well models predict what visitors open, cart or buy."""
    check_report(report)
    if report and spark:
        raise InputError("--report needs a live replay, which Spark cannot spread; leave one out")
    if any("." in spec.split(":")[0] for spec in model or ()):
        sys.path.append("")  # the user's own module may be in the current folder
    extra = {"report": True} if report else {}
    with verb("evaluate", spark, threads) as run:
        result = run(log, model, test=test, items=items, options=reading, **vars(rules), **extra)
    publish(result, result.report, report, json)


def tune(
    log: Log,
    /,
    *,
    model: Spec = None,
    trials: int | None = None,
    seconds: float | None = None,
    metric: Literal["ndcg", "hr", "mrr"] = "ndcg",
    journal: str | None = None,
    items: Items = None,
    threads: Threads = None,
    spark: Spark = None,
    json: Json = False,
    rules: Rules = USUAL_RULES,
    reading: Reading = AS_FOUND,
) -> None:
    """Search for better settings on a validation cut, and print a spec to paste.

    Args:
        trials: How many to have in all, with those in the journal. Default: 40.
        seconds: Start no trial after this long.
        metric: The figure to raise.
        journal: A file that records each trial. Name it again to resume.
    """
    budget = {"trials": trials, "seconds": seconds, "metric": metric, "journal": journal}
    with verb("tune", spark, threads) as run:
        show(run(log, model, items=items, options=reading, **budget, **vars(rules)), json)
