"""Putting a new base under a log."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.coverage import LEAST_COVERED, Coverage
from nextclick.data.events import EVENT, Event, Events
from nextclick.data.id_texts import IdTexts
from nextclick.data.ids import Ids, Vocabulary
from nextclick.data.timestamps import LATEST, wall_clock
from nextclick.errors import InputError
from nextclick.folder import items
from nextclick.folder.erasures import Erased
from nextclick.folder.pairing import (
    TOLERANCE,
    UNMATCHED,
    LoggedRows,
    fingerprints,
    match,
    session_keys,
)
from nextclick.folder.state import PAUSE, State, Statement, latest
from nextclick.jit import Array
from nextclick.runtime.searcher import Searcher
from nextclick.runtime.storing import base_of
from nextclick.runtime.writer import Writer
from nextclick.storage.log import START, Cursor, Log
from nextclick.storage.model_files import Base
from nextclick.storage.records import Erasure, ItemChange

SMALLEST_SHARE = 1 / 5  # of the base that it replaces
# So few matches among so many logged events in the file's period mean that the ids differ.
_FEW_MATCHES, _MANY_EVENTS = 1 / 10, 10


@dataclass(frozen=True)
class Refit:
    """How a model that was saved into a served folder met the events in its log.

    Attributes:
        held: Logged events that the model already held.
        added: Logged events that were added to it.
        replaced: Logged events that were left out because of `replace`, now or earlier.
        erased: The model's own events that were left out because they had been erased.
    """

    held: int
    added: int
    replaced: int
    erased: int

    def __str__(self) -> str:
        return (
            f"The file already held {self.held:,} logged clicks, and {self.added:,} were added."
            + f" {self.replaced:,} logged clicks were replaced." * bool(self.replaced)
            + f" {self.erased:,} of its rows had been erased." * bool(self.erased)
        )


class Logged(NamedTuple):
    """All that a log holds up to a cursor, apart from impressions."""

    events: Events
    statements: list[Statement]
    end: Cursor


def scan(log: Log, until: Cursor | None = None) -> Logged:
    vocabulary, parts, statements = Vocabulary([]), [np.empty(0, EVENT)], list[Statement]()
    last_time, rows, erased_before = 0, 0, dict[int, int]()
    for page in log.pages():
        events = []
        for position, record in zip(page.positions, page.records, strict=True):
            if until is not None and position > until.position:
                break
            if isinstance(record, Event):
                events.append(record.to_record(vocabulary))
                last_time = record.time
            elif isinstance(record, ItemChange) and not record.time:  # from version 1
                statements.append(msgspec.structs.replace(record, time=last_time))
            elif isinstance(record, Statement):
                statements.append(record)
                if isinstance(record, Erasure):  # it may have come while the log was being read
                    erased_before |= dict.fromkeys(record.session_keys, rows + len(events))
        parts.append(np.array(events, EVENT))
        rows += len(events)
        if until is not None and page.end.position >= until.position:
            break
    records = np.concatenate(parts)
    named = np.flatnonzero(np.isin(records["session"], list(erased_before)))
    gone = [row for row in named.tolist() if row < erased_before[records["session"][row]]]
    events_left = Events.from_records(np.delete(records, gone), vocabulary.ids)
    return Logged(events_left, latest(statements), until or page.end)


def logged_in(state: State) -> Logged:
    """What a model knows of its log, for when the log itself is out of reach."""
    events = state.logged_rows.among(state.writer.to_events())
    return Logged(events, state.statements(), state.cursor)


def _completed(rows: Events, logged: Events, matches: Array) -> Events:
    """The base, with what the log knows better: the service's session ids, visitors and values."""
    logged, places = logged.take(matches != UNMATCHED), matches[matches != UNMATCHED]
    sessions, visitors = session_keys(logged), logged.visitor_keys()
    keys, numbers = rows.session_ids.keys().copy(), rows.sessions[places]
    is_named = sessions != ~visitors  # see `implied_session`
    renamed = is_named & ~np.isin(numbers, numbers[sessions == keys[numbers]])
    keys[numbers[renamed]] = sessions[renamed]
    rows = replace(rows, session_ids=Ids(keys=keys))
    if logged.values is not None:
        values = rows.column("values").copy()
        values[places] = np.where(np.isnan(values[places]), logged.values, values[places])
        rows = replace(rows, values=values)
    if logged.visitors is not None:
        visitor_ids, joined = rows.visitor_ids.joined(logged.visitor_ids)
        column, known = rows.column("visitors").copy(), visitors != 0
        column[places[known]] = joined[logged.visitors[known]]
        rows = replace(rows, visitors=column, visitor_ids=visitor_ids)
    return rows


def _check_overlap(rows: Events, logged: Events, matches: Array) -> None:
    first, last = rows.times.min() - TOLERANCE, rows.times.max() + TOLERANCE
    inside = np.count_nonzero((first <= logged.times) & (logged.times <= last))
    held = np.count_nonzero(matches != UNMATCHED)
    if inside >= _MANY_EVENTS and held < _FEW_MATCHES * inside:
        raise InputError(
            f"the service logged {inside:,} clicks in the period of this file, which holds "
            f"{held:,} of them, so it probably has other ids or another time zone for the same "
            "visits; --replace takes the file alone for that period, and --force takes both"
        )


def rebased(
    fitted: Writer,
    base: Base,
    catalogue: Catalogue,
    logged: Logged,
    known: Array,
    is_checked: bool = False,
) -> tuple[State, Refit]:
    """A new model: a fitted one, less what was erased, plus the logged events that it lacks.

    `known` has the keys of the sessions that are being served.
    """
    with fitted.lock:
        old, rows, aside = fitted.searcher, fitted.to_events(), fitted.index.set_aside()
    is_later = logged.events.times > base.replaced_until
    matches = match(logged.events, rows)
    if is_checked and rows.timed and len(rows) and not aside.pruned_sessions:
        _check_overlap(rows, logged.events.take(is_later), matches[is_later])
    is_held = matches != UNMATCHED
    dropped = Erased(s for s in logged.statements if isinstance(s, Erasure)).rows_in(rows, known)
    is_logged = np.zeros(len(rows), bool)
    is_logged[matches[is_held]] = True
    counts = is_held, ~is_held & is_later, ~is_held & ~is_later, dropped & ~is_logged
    if not rows.timed:  # the logged event has a time, so it takes the row's place
        dropped |= is_logged
    matches[np.flatnonzero(is_held)[dropped[matches[is_held]]]] = UNMATCHED
    rows = _completed(rows, logged.events, matches)
    added = logged.events.take((matches == UNMATCHED) & (is_later | is_held))
    pairs = np.flatnonzero(matches != UNMATCHED)
    paired, early = rows.take(matches[pairs]), added.take(added.times <= base.until)
    marks = np.append(fingerprints(paired), fingerprints(early))
    delays = np.append(logged.events.times[pairs] - paired.times, np.zeros(len(early), int))
    index = old.index.rebuilt(
        rows.take(~dropped) if dropped.any() else rows, len(catalogue), 0, aside
    )
    del rows, paired, early
    trained = old.trained | old.model.train_on_items(index, catalogue)
    state = State(Writer(Searcher(index, old.model, trained, catalogue)), base)
    state.writer.learn_batch(added, PAUSE)
    state.logged_rows = LoggedRows.of(base.until, marks, delays)
    state.cursor, state.untrained = logged.end, len(added)
    state.unsaved = len(logged.events) + len(logged.statements)
    state.has_unsaved_erasure = bool(dropped.any())
    for statement in logged.statements:
        state.note(statement)
    return state, Refit(*(int(np.count_nonzero(chosen)) for chosen in counts))


def _is_all_later(logged: Logged, state: State) -> bool:
    """Whether the log began after the fit, and erased no visit that the base has by another id."""
    times = [
        *(statement.time for statement in logged.statements),
        logged.events.times.min(initial=LATEST),
    ]
    for erasure in logged.statements:
        for visitor, first, last in erasure.visits if isinstance(erasure, Erasure) else ():
            held = state.writer.index.records_of(visitor, True)["time"]
            if np.any((first - TOLERANCE <= held) & (held <= last + TOLERANCE)):
                return False
    return bool(min(times) > state.base.fitted_at > 0)


def adopt(state: State, log: Log) -> State:
    """For a model that was fitted elsewhere, and has yet to meet this log."""
    logged = scan(log)
    if not (len(logged.events) or logged.statements):
        state.cursor = logged.end
        return state
    if _is_all_later(logged, state):  # as at the first snapshot, which so needs no second index
        state.catch_up(log)
        return state
    catalogue = state.writer.catalogue.copy()
    items.replay(catalogue, state.base, logged.statements, None)
    known = logged.events.session_ids.keys()
    adopted, _ = rebased(state.writer, state.base, catalogue, logged, known)
    adopted.stamp, adopted.is_urgent = state.stamp, True
    return adopted


def upgrade(state: State, log: Log) -> None:
    """A snapshot of version 1 does not say which of its rows were logged, or what was erased."""
    logged = scan(log, state.cursor)
    state.logged_rows = LoggedRows.of(state.base.until, fingerprints(logged.events))
    clicks = max(state.base.clicks - len(logged.events), 0)
    state.base = msgspec.structs.replace(state.base, clicks=clicks)
    for statement in logged.statements:
        state.note(statement)


def _check_size(clicks: int, before: int, name: str) -> None:
    if clicks < SMALLEST_SHARE * before:
        raise InputError(
            f"the new {name} has {clicks:,} clicks, under a fifth of the {before:,} of the one "
            "that it would replace; check the file, or give --force"
        )


def _coverage(catalogue: Catalogue, writer: Writer) -> Coverage | None:
    known = writer.clicked_ids
    return Coverage.of(known, catalogue.find(IdTexts.of(known.ids).texts))


def _check_catalogue(catalogue: Catalogue, fitted: Writer, served: Writer) -> None:
    """A catalogue that is kept must not close the lists to the new base's items."""
    new, old = _coverage(catalogue, fitted), _coverage(catalogue, served)
    if new and new.events < LEAST_COVERED <= (old.events if old else 1):
        raise InputError(
            f"the served catalogue holds the items of only {new.events:.0%} of this file, and no "
            f"other item would be listed. The file has ids such as "
            f"{', '.join(map(repr, new.missing))}; check its item column, or give --items, "
            "--open-catalogue or --force"
        )


def refit(
    fitted: Writer, served: State, log: Log | None, replaces: bool, force: bool
) -> tuple[State, Refit]:
    """The state that follows if a fitted model becomes the base under a served one's log."""
    base, old, held = base_of(fitted), served.base, served.writer.index.total("held_clicks")
    if not force:
        _check_size(base.clicks, min(old.clicks, held), "base")
    until = base.until if fitted.index.clock.timed else wall_clock()
    replaced_until = max(old.replaced_until, until) if replaces else old.replaced_until
    base = msgspec.structs.replace(base, replaced_until=replaced_until)
    if log is None:
        logged = logged_in(served)
    else:
        logged = scan(log)
        for records in log.between(served.cursor, logged.end):
            served.apply(records, START)
    if base.table_time:
        catalogue = fitted.catalogue.copy()
        items.replay(catalogue, base, logged.statements, served.writer.catalogue)
    else:
        base = msgspec.structs.replace(
            base, table_time=old.table_time, table_columns=old.table_columns
        )
        catalogue = served.writer.catalogue.copy()
        if len(fitted.catalogue):
            catalogue.apply(fitted.catalogue.as_change())
        if fitted.catalogue.keep_open:
            catalogue.closed, catalogue.keep_open = False, True
        if catalogue.closed and not force:
            _check_catalogue(catalogue, fitted, served.writer)
    known = served.writer.index.directory.keys[: served.writer.index.total("sessions")]
    state, counts = rebased(fitted, base, catalogue, logged, known, not force)
    if not force and replaces:
        _check_size(state.writer.index.total("held_clicks"), held, "model")
    return state, counts
