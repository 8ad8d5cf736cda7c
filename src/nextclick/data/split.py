"""Cutting a log into clicks to train on and sessions to test on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nextclick.data.events import Events
from nextclick.data.order import occurrences, time_order
from nextclick.data.timestamps import to_text
from nextclick.data.units import DAY, SECOND
from nextclick.errors import InputError

ENOUGH_SESSIONS = 1000  # for a test; a tenth of all sessions is enough too
_NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Split:
    """The two sides of a test.

    Without `held_out`, the test sessions are new ones, and any of their events can be a target.
    With it, they are whole sessions that may have begun in training, and it marks the test rows
    that are targets.
    """

    train: Events
    test: Events
    description: str
    held_out: NDArray[np.bool_] | None = None


def _span(days: float) -> str:
    return "24 hours" if days == 1 else f"{days:g} days"


def session_starts(clicks: Events) -> NDArray[np.int64]:
    """The time of each session's first click, by its number; the far future if it has none."""
    starts = np.full(len(clicks.session_ids), _NEVER)
    np.minimum.at(starts, clicks.sessions, clicks.times)
    return starts


def _cut_at(clicks: Events, starts: NDArray[np.int64], cut: int, description: str) -> Split:
    test = (starts >= cut)[clicks.sessions]
    return Split(clicks.take(clicks.times < cut), clicks.take(test), description)


@dataclass(frozen=True)
class Starts:
    """What choosing a cut needs to know of the sessions' first clicks."""

    count: int
    first: int
    since: Callable[[int], int]  # how many start at a time or later
    latest: Callable[[int], int]  # the latest cut that leaves so many
    after: Callable[[int], int | None]  # the first start after a time


def find_cut(starts: Starts, last_click: int, timed: bool, days: float) -> tuple[int, str]:
    if starts.count < 2:
        raise InputError("the log needs at least two sessions: one to train on and one to test")
    tenth = math.ceil(starts.count / 10)
    enough, cut = min(ENOUGH_SESSIONS, tenth), last_click - round(days * DAY)
    if not timed:
        cut, reason = starts.latest(tenth), "the last tenth of the sessions, in row order"
    elif cut <= starts.first:
        cut = starts.latest(tenth)
        reason = f"the last tenth of the sessions, as the log spans no more than {_span(days)}"
    elif (held := starts.since(cut)) < enough:
        cut = starts.latest(enough)
        reason = f"moved back, as the last {_span(days)} hold only {held:,} of the sessions"
    else:
        reason = f"the last {_span(days)}"
    if cut <= starts.first:  # so many share the first time that none would be left to train on
        if (second := starts.after(starts.first)) is None:
            raise InputError(
                "every session starts at the same time, so the log cannot be cut in time; "
                "give a test log, or cut it by rows with --time none"
            )
        cut = second
    return cut, (f"sessions from {to_text(cut)}: " if timed else "") + reason


def last_days(clicks: Events, days: float = 1) -> Split:
    """Test on the sessions that start in the last `days`, or in enough of the log to be telling."""
    by_session = session_starts(clicks)
    times = by_session[by_session != _NEVER]
    starts = Starts(
        len(times),
        int(times.min(initial=_NEVER)),
        since=lambda time: int(np.count_nonzero(times >= time)),
        latest=lambda count: int(np.partition(times, -count)[-count]),
        after=lambda time: int(times[times > time].min()) if times.max() > time else None,
    )
    last = int(clicks.times.max(initial=-_NEVER))
    return _cut_at(clicks, by_session, *find_cut(starts, last, clicks.timed, days))


def leave_last_out(clicks: Events, seed: int = 0, validation: bool = False) -> Split:
    """Train on all but each session's last two clicks, and test on its last.

    With `validation`, test on the one before the last. `seed` orders the lines of an order.
    """
    newest_first = clicks.order(seed)[::-1]
    clicks_after = np.empty(len(clicks), np.int64)
    clicks_after[newest_first] = occurrences(clicks.sessions[newest_first])
    held_out = clicks_after == (1 if validation else 0)
    target = "click before the last" if validation else "last click"
    description = f"each session's {target}, with its last two left out of training"
    return Split(clicks.take(clicks_after >= 2), clicks, description, held_out)


def windows(clicks: Events, count: int, train_days: float | None, test_days: float) -> list[Split]:
    """`count` evenly spaced windows, the last at the log's end, each with training and test days.

    Without `train_days` the windows lie end to end.
    """
    if not clicks.timed:
        raise InputError("windows need times; give the log random ones with --random-days")
    first, last = int(clicks.times.min()), int(clicks.times.max()) + 1
    test = round(test_days * DAY)
    length = (last - first) // count if train_days is None else round(train_days * DAY) + test
    if not test < length < last - first + DAY:
        asked = f"{count} windows" if train_days is None else f"{train_days:g} training days"
        raise InputError(
            f"the log spans {(last - first) / DAY:.1f} days, too few for {asked} "
            f"with {_span(test_days)} to test on"
        )
    starts, splits = session_starts(clicks), []
    for later in reversed(range(count)):
        end = last - later * max(last - first - length, 0) // max(count - 1, 1)
        inside = (clicks.times >= end - length) & (starts < end)[clicks.sessions]
        description = (
            f"sessions in the {_span(test_days)} from {to_text(end - test)}, "
            f"after {(length - test) / DAY:.3g} days of training"
        )
        splits.append(_cut_at(clicks.take(inside), starts, end - test, description))
    return splits


def with_random_days(clicks: Events, days: int, seed: int) -> Events:
    """Move each session to a random moment of `days` days, keeping the order of its clicks."""
    starts = np.random.default_rng(seed).integers(0, days * DAY // SECOND, len(clicks.session_ids))
    ordered = clicks.take(time_order(clicks.times).astype(np.intp))
    return replace(ordered, times=starts[ordered.sessions] * SECOND, timed=True)


def without_rare_items(split: Split, least: int) -> Split:
    """Drop, from both sides, the items with fewer than `least` clicks in training."""
    train, test = split.train, split.test
    common = np.bincount(train.items, minlength=len(train.item_ids)) >= least
    names = train.item_ids.series().filter(common).cast(str).implode()
    in_test = test.item_ids.series().cast(str).is_in(names).to_numpy()
    return replace(
        split, train=train.take(common[train.items]), test=test.take(in_test[test.items])
    )


def with_lengths(clicks: Events, least: int, most: float = math.inf) -> Events:
    """Keep the sessions with from `least` to `most` clicks."""
    lengths = np.bincount(clicks.sessions)
    return clicks.take(((lengths >= least) & (lengths <= most))[clicks.sessions])


def without_robots(clicks: Events, bound: int) -> tuple[Events, int]:
    """Drop the sessions of over `bound` clicks, and count them."""
    robots = int(np.count_nonzero(np.bincount(clicks.sessions) > bound))
    return with_lengths(clicks, 1, bound) if robots else clicks, robots
