"""Commands that examine a log."""

from typing import Annotated

from cyclopts import Parameter

import nextclick
from nextclick.cli.arguments import (
    AS_FOUND,
    USUAL_RULES,
    Bound,
    Json,
    Log,
    Reading,
    Rules,
    TestLog,
    Threads,
    show,
)
from nextclick.data.units import MAX_SESSION_CLICKS


def inspect(
    log: Log,
    /,
    *,
    max_session_clicks: Bound = MAX_SESSION_CLICKS,
    json: Json = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Show how a log is understood, its statistics, and anything suspicious."""
    show(nextclick.inspect(log, max_session_clicks=max_session_clicks, options=reading), json)


def evaluate(
    log: Log,
    /,
    *,
    test: TestLog = None,
    model: Annotated[
        list[str] | None, Parameter(help="A model's spec. Repeat it to compare several.")
    ] = None,
    threads: Threads = None,
    json: Json = False,
    rules: Rules = USUAL_RULES,
    reading: Reading = AS_FOUND,
) -> None:
    """Measure how well the next click can be predicted."""
    result = nextclick.evaluate(
        log, model, test=test, threads=threads, options=reading, **vars(rules)
    )
    show(result, json)
