"""The report of an evaluation: one page that says whether a model is worth deploying."""

from collections import defaultdict
from dataclasses import asdict, replace
from time import perf_counter

import numpy as np

from nextclick.data.event_types import EVENT_TYPES
from nextclick.evaluation.custom import Custom
from nextclick.evaluation.fold import Fold
from nextclick.evaluation.measure import Labelled, Summary, evaluation_of, leaders
from nextclick.evaluation.protocol import Protocol
from nextclick.evaluation.results import NEW_AND_RARE, Evaluation, Result
from nextclick.evaluation.splits import Setup
from nextclick.index.layout import ITEM_BITS, TYPE_SHIFT
from nextclick.models.base import Model
from nextclick.models.history import History
from nextclick.models.popular import Trending
from nextclick.reports.chart import Chart, Kind, Row
from nextclick.reports.document import Document, Section, Table, listed
from nextclick.retrieval.engine import Lists, new_lists
from nextclick.retrieval.replay import Cases

_TIMED_QUERIES, _EXAMPLES = 2000, 5
_LONGEST_NAME = 18  # that fits a legend
_NOTABLE_SHARE = 0.05  # of targets that are new items, from which the verdict speaks of them
_MODEL = {"model": ("Model", "")}
_BASELINES: dict[Model, str] = {
    Trending(): "Showing everyone the trending items",
    History(): "Showing visitors their own earlier items, then trending ones,",
}


def _short_names(labels: list[str]) -> list[str]:
    """Long or repeated labels become a name and the model's number, as in "vstan #2"."""
    return [
        f"{label.split(':')[0].split('.')[-1][:_LONGEST_NAME]} #{number}"
        if len(label) > _LONGEST_NAME or labels.count(label) > 1
        else label
        for number, label in enumerate(labels, 1)
    ]


def _tasks(fold: Fold) -> list[Protocol]:
    """The protocol under each goal that the log supports, with and without openings."""
    protocol, total = fold.protocol, fold.index.total
    if protocol.leave_last_out:
        return [protocol]
    goals = [protocol.goal]
    if 0 < total("conversions") < fold.stats.clicks:  # in a log of orders, the goals are the same
        goals = ["view", "purchase" if protocol.goal == "view" else protocol.goal]
    openings = [False, True] if total("links") else [False]
    return [replace(protocol, goal=goal, openings=first) for first in openings for goal in goals]


def _task_name(task: Protocol) -> str:
    return (
        f"{'First' if task.openings else 'Next'} {'click' if task.goal == 'view' else 'purchase'}"
    )


def _ask(fold: Fold, model: Model | Custom, cases: Cases) -> tuple[Lists, list[float]]:
    """Static lists, and the seconds that each took."""
    searcher = fold.searcher(model)
    searcher.compile()
    request = searcher.request(fold.protocol.list_options)
    lists, seconds = new_lists(len(cases), request.n), []
    for row in range(len(cases)):
        started = perf_counter()
        searcher.many(request, cases.clicks, cases.queries, lists, slice(row, row + 1))
        seconds.append(perf_counter() - started)
    return lists, seconds


def _examples(fold: Fold, name: str, model: Model | Custom, sample: Cases) -> Section:
    def title(click: int) -> str:
        kind, item = click >> TYPE_SHIFT, fold.index.vocabulary.ids[click & ITEM_BITS]
        return fold.catalogue.title(str(item)) + (f" ({EVENT_TYPES[kind]})" if kind else "")

    lengths = sample.queries["end"] - sample.queries["start"]
    cases = sample.take(np.argsort((lengths < 2) | (lengths > 4), kind="stable")[:_EXAMPLES])
    lists, rows = _ask(fold, model, cases)[0], []
    for row, (query, target) in enumerate(zip(cases.queries, cases.targets.tolist(), strict=True)):
        session = cases.clicks[query["start"] : query["end"]][-4:].tolist()
        found = lists.items[row, : lists.counts[row, 0]].tolist()
        rows.append(
            {
                "visit": list(map(title, session)) or "Just arrived",
                "suggested": list(map(title, found[:3])),
                "next": title(target),
                "place": found.index(target) + 1 if target in found else None,
            }
        )
    columns = {
        "visit": ("Latest clicks", ""),
        "suggested": ("First suggestions", ""),
        "next": ("Target", ""),
        "place": ("Its place", "d"),
    }
    text = f"Drawn at random, with the static lists of {name}. A dash is a miss."
    return Section("Example sessions", text, [Table(columns, rows)])


def _verdict(protocol: Protocol, best: Summary, baseline: Summary, words: str, modes: Row) -> str:
    """`words` say what the baseline does."""
    ours, its = best.result(best), baseline.result(best)
    text = (
        f"With {best.label}, {protocol.target} was among the {protocol.n} suggested "
        f"{ours.hr:.0%} of the time. "
    )
    if baseline is not best:
        text += f"{words} reached {its.hr:.0%}. "
    if ours.predictions < 200:
        text += f"With only {ours.predictions} targets to test on, that is too little to judge by."
    elif baseline is best:
        text += "No other model did better than that baseline."
    elif its.against_first["hr"][1] >= 0:
        text += "That is no clear gain, so this log gives no reason to deploy it."
    elif ours.hr < 1.2 * its.hr:
        text += "The gain is real but small."
    else:
        text += "That is a clear gain, so it is worth a trial on the site."
    if ours.new_items and ours.new_items.targets >= _NOTABLE_SHARE * ours.predictions:
        text += (
            f" Items that training never saw were {ours.new_items.targets / ours.predictions:.0%} "
            f"of the targets, and {best.label} found {ours.new_items.hr:.0%} of those."
        )
    if modes.get("live", 0) > modes["static"] + 0.02:
        text += (
            f" Learning from each click matters here: {modes['live']:.0%} with it, "
            f"and {modes['static']:.0%} without."
        )
    return f"{text} This measures prediction of the past; only an experiment can show extra sales."


def accuracy_table(results: list[Result], n: int) -> Table:
    def span(bounds: tuple[float, float], spec: str) -> str:
        return " to ".join(format(bound, spec) for bound in bounds)

    rows = [
        {"model": result.model, "hr": result.hr, "mrr": result.mrr, "ndcg": result.ndcg}
        | {f"{name}_interval": span(result.intervals[name], ".3f") for name in ("hr", "mrr")}
        | {
            f"{name}_lead": span(result.against_first[name], "+.3f") if place else None
            for name in ("hr", "mrr")
        }
        for place, result in enumerate(results)
    ]
    columns = {"model": ("Model", "")}
    for name in ("hr", "mrr"):
        columns[name] = f"{name.upper()}@{n}", ".4f"
        columns[f"{name}_interval"] = "95% interval", "s"
        columns[f"{name}_lead"] = "Against the first", "s"
    return Table(columns | {"ndcg": (f"NDCG@{n}", ".4f")}, rows)


def _by_model(rows: list[Row], x: tuple[str, str], metric: str, heading: str) -> Table:
    """A row for each value of `x`, and a column for each model."""
    wide: dict[str, Row] = defaultdict(dict)
    for row in rows:
        wide[row[x[0]]] |= {x[0]: row[x[0]], "targets": row["targets"], row["model"]: row[metric]}
    models = {row["model"]: (f"{row['model']} {heading}", ".3f") for row in rows}
    return Table({x[0]: (x[1], ""), "targets": ("Targets", ",")} | models, list(wide.values()))


def _charts(kind: Kind, rows: list[Row], x: tuple[str, str], n: int) -> list[Chart]:
    return [
        Chart(kind, rows, x, (key, f"{key.upper()}@{n}"), ("model", "")) for key in ("hr", "mrr")
    ]


def _bands(results: list[Result], name: str, title: str, text: str, label: str, n: int) -> Section:
    rows = [{"model": r.model, **asdict(band)} for r in results for band in getattr(r, name)]
    table = _by_model(rows, ("band", label), "hr", f"HR@{n}")
    return Section(title, text, [table], _charts("lines", rows, ("band", label), n))


def cold_start_sections(results: list[Result], n: int) -> list[Section]:
    """One section, or none if no target is new or rare."""
    rows = [
        {"items": kind.title(), "model": result.model, **asdict(band)}
        for result in results
        for kind, band in result.cold_start().items()
    ]
    if not rows:
        return []
    rows.sort(key=lambda row: row["items"])
    columns = {"items": ("Items", "")} | _MODEL | {"targets": ("Targets", ",")}
    columns |= {key: (f"{key.upper()}@{n}", ".4f") for key in ("hr", "mrr", "ndcg")}
    text = f"{NEW_AND_RARE} A static model can find a new item only through the item table."
    chart = Chart("bars", rows, ("model", "Model"), ("hr", f"HR@{n}"), ("items", ""))
    return [Section("New and rare items", text, [Table(columns, rows)], [chart])]


def _task_section(tasks: dict[Protocol, list[Summary]], n: int) -> Section:
    rows = [
        {"task": _task_name(task), "targets": result.predictions, **result.flat()}
        for task, summaries in tasks.items()
        for result in (summary.result(summary) for summary in summaries)
    ]
    table = _by_model(rows, ("task", "Task"), "hr", f"HR@{n}")
    table.columns["best"] = "Best", ""
    for row, summaries in zip(table.rows, tasks.values(), strict=True):
        best = [summary.label for summary in leaders(summaries)]
        row["best"] = listed(best) + " tie" * (len(best) > 1)
    text = (
        "“Next” is predicted after each event, and “first” when a returning visitor arrives, as on "
        "a home page. A purchase is any item carted or bought. Models tie if the 95% interval of "
        "their difference spans zero."
    )
    return Section("Each task", text, [table], _charts("bars", rows, ("task", "Task"), n))


def _static_and_live(rows: list[Row], n: int) -> Section:
    modes = "static", "live"
    by_mode = [
        {"model": row["model"], "mode": mode, "hr": row[mode]}
        for row in rows
        for mode in modes
        if mode in row
    ]
    return Section(
        "Static and live",
        "A static model never sees a test click. A live one learns each after predicting it, "
        "as the service does.",
        [Table(_MODEL | {mode: (f"{mode.title()} HR@{n}", ".4f") for mode in modes}, rows)],
        [Chart("bars", by_mode, ("model", "Model"), ("hr", f"HR@{n}"), ("mode", ""))],
    )


def _sections(results: list[Result], rows: list[Row], protocol: Protocol) -> list[Section]:
    n = protocol.n
    speed = {
        "median_us": ("Median, µs", ",.0f"),
        "p99_us": ("p99, µs", ",.0f"),
        "fit_seconds": ("Fit, s", ",.1f"),
    }
    along = "Along the session", "How accuracy changes as a session goes on.", "Clicks so far"
    rare = "By popularity", "A good model also finds items that few visitors have opened."
    return [
        *([] if protocol.openings else [_bands(results, "by_position", *along, n)]),
        _bands(results, "by_frequency", *rare, "Training sessions with the item", n),
        *([] if protocol.leave_last_out else [_static_and_live(rows, n)]),
        Section(
            "Variety",
            "Coverage is the share of the training items that were ever suggested. Popularity is "
            "the average suggestion's audience, as a share of the top item's: lower means less "
            "bias to hits.",
            [
                Table(
                    _MODEL | {key: (key.title(), ".1%") for key in ("coverage", "popularity")}, rows
                )
            ],
        ),
        Section(
            "Speed",
            "One list at a time, on one thread. A microsecond (µs) is a millionth of a second.",
            [Table(_MODEL | speed, rows)],
        ),
    ]


def with_report(setup: Setup, given: Labelled) -> Evaluation:
    protocol, models = setup.protocol, [model for _, model in given]
    baselines = list(_BASELINES)[: 1 + (setup.splits[-1].train.visitors is not None)]
    models += [baseline for baseline in baselines if baseline not in models]
    labels = [label for label, _ in given] + list(map(str, models[len(given) :]))
    names = _short_names(labels)

    tasks: dict[Protocol, list[Summary]] = defaultdict(lambda: list(map(Summary, names)))
    others, facts = list(map(Summary, names)), []  # in the mode that was not asked for
    for fold in setup.folds():
        for task in _tasks(fold):
            if len((part := fold if task == protocol else fold.for_task(task)).targets):
                for summary, model in zip(tasks[task], models, strict=True):
                    summary.add(part, part.run(model))
        for summary, model in zip(others, models, strict=True):
            can_learn = isinstance(model, Model) or model.can_learn
            if can_learn and not protocol.leave_last_out:
                summary.add(fold, fold.run(model, live=not protocol.live))
        facts.append(fold.facts)

    summaries = tasks[protocol]
    evaluation = evaluation_of(setup, summaries, facts)
    results, rows = evaluation.results, []
    drawn = np.random.default_rng(protocol.seed).permutation(len(fold.targets))
    sample = fold.targets.cases.take(drawn[:_TIMED_QUERIES])
    asked, other = ("live", "static") if protocol.live else ("static", "live")
    for result, summary, model in zip(results, others, models, strict=True):
        median, p99 = 1e6 * np.quantile(_ask(fold, model, sample)[1], [0.5, 0.99])
        rows.append(result.flat() | {asked: result.hr, "median_us": median, "p99_us": p99})
        if summary.runs:
            rows[-1][other] = summary.hr

    best = max(range(len(given)), key=lambda place: results[place].hr)
    rival = max(baselines, key=lambda baseline: results[models.index(baseline)].hr)
    baseline = summaries[models.index(rival)]
    verdict = _verdict(protocol, summaries[best], baseline, _BASELINES[rival], rows[best])
    if len(tied := leaders(summaries[: len(given)])) > 1:
        verdict = f"The best of the models tie: {listed([s.label for s in tied])}. {verdict}"
    sections = [
        Section(
            "Models",
            f"HR@{protocol.n} is how often {protocol.target} was in the list. MRR and NDCG also "
            "reward a high place in it. Differences are paired by session: one that does not span "
            "zero is real.",
            [accuracy_table(results, protocol.n)],
        ),
        *cold_start_sections(results, protocol.n),
        *([_task_section(tasks, protocol.n)] if len(tasks) > 1 else []),
        *_sections(results, rows, protocol),
        _examples(fold, names[best], models[best], sample),
    ]
    specs = {name: label for name, label in zip(names, labels, strict=True) if name != label}
    if History() in models[len(given) :]:
        specs["history"] = "a baseline: the visitor's own earlier items, then trending ones"
    tidy = [row | {"model": label} for row, label in zip(rows, labels, strict=True)]
    title = f"How well can {protocol.target} be predicted?"
    evaluation.report = Document(title, verdict, sections, tidy, specs | evaluation.facts())
    evaluation.results = [
        replace(r, model=label) for r, (label, _) in zip(results, given, strict=False)
    ]
    return evaluation
