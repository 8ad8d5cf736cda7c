"""Evaluation: fit on the training events, then predict those of the test sessions."""

from typing import Unpack

from nextclick.evaluation.custom import Custom
from nextclick.evaluation.measure import Models, labelled, measure
from nextclick.evaluation.protocol import EvaluateKeywords
from nextclick.evaluation.report import with_report
from nextclick.evaluation.results import Evaluation
from nextclick.evaluation.splits import set_up
from nextclick.readers.options import Source
from nextclick.runtime.compiling import compiling_ahead


def evaluate(
    clicks: Source,
    models: Models = None,
    *,
    test: Source | None = None,
    items: Source | None = None,
    threads: int | None = None,
    report: bool = False,
    **settings: Unpack[EvaluateKeywords],
) -> Evaluation:
    """Measure how well models predict what visitors open, cart or buy.

    Args:
        clicks: A path, a polars or pandas frame, or the result of `read_clicks`.
        models: One or several of: a spec such as "cknn:beta=1", a config, a model of your own
            (see `CustomModel`), or the dotted path of its class. By default, the default model.
        test: The log to test on. Without it, `clicks` is cut in time.
        items: An item table. Its stock is ignored, as the log is from the past.
        threads: By default, all cores.
        report: Also measure all that a page needs. Write it with `result.report.save(path)`.
        **settings: Fields of `Protocol`, such as `goal`, `openings`, `live`, `n` and `repeats`,
            and of `ReadOptions`. `help` on those two explains each.
    """
    given = labelled(models)
    with compiling_ahead([model for _, model in given if not isinstance(model, Custom)], threads):
        setup = set_up(clicks, test, items, threads, settings)
        for _, model in given:
            if isinstance(model, Custom):
                model.prepare(setup.protocol.live, refits=report or len(setup.splits) > 1)
        return with_report(setup, given) if report else measure(setup, given)
