"""Accuracy on sequences with titles: HR@10 and NDCG@10, with new and rare targets apart.

    python benchmarks/content.py DATA                          the blend, on each row's test targets
    python benchmarks/content.py DATA -m blend -m content      several models
    python benchmarks/content.py DATA --validation --rows beauty timed --sample 4000

DATA has a folder for each log, with events.parquet and items.parquet. A user is one session.
Choose settings with --validation, which reads no test target.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

import nextclick
from nextclick.data.events import Events, row_times
from nextclick.data.split import Split, leave_last_out
from nextclick.evaluation.measure import labelled, measure
from nextclick.evaluation.splits import Setup
from nextclick.recommender.recommender import read_catalogue
from nextclick.threads import thread_count

PROTOCOL = nextclick.Protocol(n=10, repeats="skip-seen")
SMALL_SHOP = 2000  # users


def without_times(log: Events) -> Events:
    """The same events in the same order, as if the file had no times."""
    return replace(log.take(log.order()), times=row_times(len(log)), timed=False)


def last_item(log: Events, validation: bool) -> Split:
    return leave_last_out(without_times(log), validation=validation)


def small_shop(log: Events, validation: bool) -> Split:
    split = last_item(log, validation)
    users = split.train.session_ids.series().to_numpy()[split.train.sessions]
    return replace(split, train=split.train.take(users < SMALL_SHOP))


def feed_alone(log: Events, validation: bool) -> Split:
    split = last_item(log, validation)
    return replace(split, train=split.train.take(slice(0)))


def by_time(log: Events, validation: bool) -> Split:
    """Cut at the time of the event at nine tenths. Validation cuts the training part likewise."""
    times = np.sort(log.times)
    cut = times[len(times) * 9 // 10]
    if validation:
        return by_time(log.take(log.times < cut), validation=False)
    later, untimed = times >= cut, without_times(log)
    return Split(untimed.take(~later), untimed, "the last tenth of the events", held_out=later)


ROWS: dict[str, tuple[str, Callable[[Events, bool], Split]]] = {
    "beauty": ("amazon_beauty", last_item),
    "toys": ("amazon_toys", last_item),
    "timed": ("amazon_beauty_timed", by_time),
    "small": ("amazon_beauty", small_shop),
    "feed": ("amazon_beauty", feed_alone),
    "ml_1m": ("ml_1m", last_item),
}


def sampled(split: Split, count: int) -> Split:
    """With at most `count` of the held-out events, the same ones on every run."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(split.held_out))
    held_out = np.zeros(len(split.test), bool)
    held_out[rows[:count]] = True
    return replace(split, held_out=held_out)


def setup_of(row: str, arguments: argparse.Namespace) -> Setup:
    name, cut = ROWS[row]
    log = nextclick.read_clicks(arguments.data / name / "events.parquet")
    items = None if arguments.no_items else arguments.data / name / "items.parquet"
    catalogue = read_catalogue(items, {}, log, open_catalogue=True).for_history()
    split = cut(log, arguments.validation)
    if arguments.sample:
        split = sampled(split, arguments.sample)
    return Setup(PROTOCOL, [split], 0, catalogue, thread_count(arguments.threads))


def band_cell(band) -> str:
    return f"{band.hr:.4f} / {band.ndcg:.4f} ({band.targets:,})" if band else ""


def print_result(row: str, result) -> None:
    low, high = result.intervals["hr"]
    cells = [
        row,
        result.model,
        f"{result.predictions:,}",
        f"{result.hr:.4f} ±{(high - low) / 2:.4f}",
        f"{result.ndcg:.4f}",
        band_cell(result.new_items),
        band_cell(result.rare_items),
        f"{result.fit_seconds:.1f}",
        f"{result.predict_seconds / result.predictions * 1e6:.0f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("-m", "--model", action="append", help="a spec; repeat it for several")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--validation", action="store_true", help="score the validation targets")
    parser.add_argument("--sample", type=int, help="score only this many targets of each row")
    parser.add_argument("--no-items", action="store_true", help="leave out the item table")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    models = labelled(arguments.model)
    print("| Row | Model | Targets | HR@10 | NDCG@10 | New items | Rare items | Fit, s | µs/list |")
    print("|---|---|---|---|---|---|---|---|---|")
    for row in arguments.rows:
        for result in measure(setup_of(row, arguments), models).results:
            print_result(row, result)


if __name__ == "__main__":
    main()
