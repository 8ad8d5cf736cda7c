"""Reading the logs of an evaluation, and cutting them as its protocol asks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl

from nextclick.catalogue.catalogue import Catalogue
from nextclick.data import split
from nextclick.data.events import Events
from nextclick.data.split import Split
from nextclick.errors import InputError
from nextclick.evaluation.fold import Fold
from nextclick.evaluation.protocol import Protocol
from nextclick.index.index import report_robots
from nextclick.jit import Array
from nextclick.progress import notes
from nextclick.readers.logs.read import read_clicks
from nextclick.readers.options import Source
from nextclick.recommender.recommender import read_catalogue
from nextclick.threads import thread_count


@dataclass(frozen=True)
class Setup:
    """The logs of an evaluation, read and cut."""

    protocol: Protocol
    splits: list[Split]
    robots: int
    catalogue: Catalogue
    threads: int
    overlap: int = 0  # sessions of a test log that were left out, as training holds them too

    def folds(self) -> Iterable[Fold]:
        return (Fold(part, self.protocol, self.threads, self.catalogue) for part in self.splits)


def split_settings(
    settings: Mapping[str, Any], defaults: type[Protocol] = Protocol
) -> tuple[Protocol, Any]:
    """The fields of `Protocol`, and the rest, which are options of `read_clicks`."""
    names = {field.name for field in fields(Protocol)}
    protocol = defaults(**{name: value for name, value in settings.items() if name in names})
    return protocol, {name: value for name, value in settings.items() if name not in names}


def _shared_sessions(log: Events, other: Events, timed: bool) -> pl.DataFrame:
    """The events of the sessions whose ids the other log has too, with their places in them."""
    keys = log.session_ids.keys()
    log = log.take(np.isin(keys, other.session_ids.keys())[log.sessions])
    log = log.take(log.order())
    columns = {"session": keys[log.sessions], "item": log.item_ids.keys()[log.items]}
    return pl.DataFrame(columns | {"time": log.times * timed}).with_columns(
        place=pl.int_range(pl.len()).over("session"), length=pl.len().over("session")
    )


def copied_sessions(train: Events, test: Events) -> Array:
    """The keys of the test sessions that have the id and the events of a training session.

    With times, one may go on for longer than the other, as where an export ended within it.
    """
    timed = train.timed and test.timed
    pairs = _shared_sessions(train, test, timed).join(
        _shared_sessions(test, train, timed), on=["session", "place"]
    )
    names = "item", "time" if timed else "length"
    same = pl.all_horizontal(pl.col(name) == pl.col(f"{name}_right") for name in names)
    return pairs.filter(same.all().over("session"))["session"].unique().to_numpy()


def report_overlap(copies: int, nothing_left: bool) -> None:
    if nothing_left:
        raise InputError("every session of the test log is in the training log too")
    notes.warning("Left out %s test session(s) that the training log holds too.", f"{copies:,}")


def _without_overlap(train: Events, test: Events) -> tuple[Events, int]:
    if len(copies := copied_sessions(train, test)):
        test = test.take(~np.isin(test.session_ids.keys(), copies)[test.sessions])
        report_overlap(len(copies), nothing_left=len(test) == 0)
    return test, len(copies)


def _cut(clicks: Events, protocol: Protocol) -> list[Split]:
    if protocol.random_days:
        clicks = split.with_random_days(clicks, protocol.random_days, protocol.seed)
    if protocol.windows > 1 or protocol.train_days is not None:
        return split.windows(clicks, protocol.windows, protocol.train_days, protocol.test_days)
    return [split.last_days(clicks, protocol.test_days)]


def _given(train: Events, test: Events, protocol: Protocol) -> list[Split]:
    if protocol.sets_the_cut or protocol.leave_last_out:
        raise InputError(
            "a test log cannot be combined with leave_last_out, windows, "
            "or test, train or random days"
        )
    if protocol.live and train.timed and test.timed and np.any(test.times < train.times.max()):
        notes.warning("The test log starts before training ends, so the model sees later clicks.")
    return [Split(train, test, "the given test log")]


def _filtered(part: Split, protocol: Protocol) -> Split:
    if protocol.min_item_clicks > 1:
        part = split.without_rare_items(part, protocol.min_item_clicks)
    if (least := protocol.min_session_clicks) > 1:
        train, test = (split.with_lengths(side, least) for side in (part.train, part.test))
        part = replace(part, train=train, test=test)
    if len(part.train) == 0:
        raise InputError(f"no clicks are left to train on ({part.description})")
    return part


def _last_left_out(clicks: Events, protocol: Protocol) -> Split:
    """The filters come before this cut, as they decide which click is a session's last."""
    kept = _filtered(Split(clicks, clicks, "the whole log"), protocol).train
    part = split.leave_last_out(kept, protocol.seed)
    if len(part.train) == 0:
        raise InputError("leave_last_out needs sessions of three clicks or more, and none is left")
    return part


def _splits(log: Events, test: Events | None, protocol: Protocol) -> list[Split]:
    if test is None and protocol.leave_last_out:
        return [_last_left_out(log, protocol)]
    parts = _cut(log, protocol) if test is None else _given(log, test, protocol)
    return [_filtered(part, protocol) for part in parts]


def validation_split(part: Split, protocol: Protocol) -> Split:
    """A split to choose settings on, which reads none of this one's targets."""
    if protocol.leave_last_out:
        return split.leave_last_out(part.test, protocol.seed, validation=True)
    return split.last_days(part.train, protocol.test_days)


def set_up(
    clicks: Source,
    test: Source | None,
    items: Source | None,
    threads: int | None,
    settings: Mapping[str, Any],
    defaults: type[Protocol] = Protocol,
) -> Setup:
    protocol, reading = split_settings(settings, defaults)
    threads = thread_count(threads)
    bound, overlap = protocol.max_session_clicks, 0
    # Robots go first, so that they move no cut.
    log, robots = split.without_robots(read_clicks(clicks, **reading), bound)
    catalogue = read_catalogue(items, reading, log, open_catalogue=True).for_history()
    test_log = None
    if test is not None:
        test_log, more = split.without_robots(read_clicks(test, **reading), bound)
        test_log, overlap = _without_overlap(log, test_log)
        robots += more
    report_robots(robots, bound)
    if len(log) == 0:
        raise InputError("the log has no clicks to train on")
    return Setup(protocol, _splits(log, test_log, protocol), robots, catalogue, threads, overlap)
