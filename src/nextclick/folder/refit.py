"""Putting a new base under a log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.data.events import Events
from nextclick.data.timestamps import LATEST, wall_clock
from nextclick.folder import refit_checks
from nextclick.folder.joining import Joined, joined, traces_in
from nextclick.folder.logged_rows import LoggedRows
from nextclick.folder.overlap import (
    Overlap,
    cancelled_rows,
    check_same_traffic,
    in_period,
    overlap_of,
)
from nextclick.folder.pairing import UNPAIRED, is_taken
from nextclick.folder.scanning import Logged, scan
from nextclick.folder.state import PAUSE, State
from nextclick.index.retention import Retention
from nextclick.jit import Array
from nextclick.runtime.orders import lines_of
from nextclick.runtime.searcher import Searcher
from nextclick.runtime.statements import Statements
from nextclick.runtime.storing import base_of
from nextclick.runtime.writer import Writer
from nextclick.storage.log import START, Log
from nextclick.storage.model_files import Base
from nextclick.storage.records import Erasure, Statement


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
        text = f"The file already held {self.held:,} logged clicks, and {self.added:,} were added."
        if self.replaced:
            text += f" {self.replaced:,} logged clicks were replaced."
        if self.erased:
            text += f" {self.erased:,} of its rows had been erased."
        return text


@dataclass(frozen=True)
class RefitOptions:
    """`replace` and `force` are as for `Recommender.save`. `retention` is the service's."""

    replace: bool = False
    force: bool = False
    retention: Retention = Retention()  # noqa: RUF009 (it never changes)


def _erased_rows(
    statements: Statements,
    logged: Events,
    rows: Events,
    lines: Array,
    overlap: Overlap,
    known: Array,
) -> Array:
    """Erasures go by the log's clock, so a file in another time zone is first set to that."""
    traces = traces_in(statements)
    if overlap.offset:
        shifted = replace(rows, times=rows.times - overlap.offset)
        better = overlap_of(logged, traces, shifted, lines)
        if better.pairs >= overlap.pairs:
            rows, overlap = shifted, better
    is_erased = statements.erased.rows_in(rows, known)
    is_erased |= cancelled_rows(traces, rows, overlap, is_erased)
    return is_erased


def _join(
    fitted: Writer,
    logged: Events,
    statements: Statements,
    was_replaced: Array,
    known: Array,
    options: RefitOptions,
) -> tuple[Joined, Refit]:
    """`known` has the keys of the sessions that are being served."""
    rows = fitted.to_events()
    lines = fitted.orders.lines_in(rows)
    overlap = overlap_of(logged, traces_in(statements), rows, lines)
    if not (options.force or options.replace or fitted.index.total("pruned_sessions")):
        check_same_traffic(logged, rows, overlap, ~was_replaced)

    is_held, is_replaced = overlap.partners != UNPAIRED, was_replaced
    if options.replace:
        is_replaced = was_replaced | (in_period(logged, rows) if rows.timed else True)
    is_replaced = is_replaced & ~is_held
    is_erased = _erased_rows(statements, logged, rows, lines, overlap, known)
    is_repeat = (lines != 0) & np.isin(lines, lines_of(logged)[is_held])
    is_unpaired = ~is_taken(overlap.partners, len(rows))

    counts = is_held, ~is_held & ~is_replaced, is_replaced, is_erased & is_unpaired
    overlap = replace(overlap, partners=overlap.partners[~is_replaced])
    both = joined(rows, logged.take(~is_replaced), overlap, is_erased | (is_repeat & is_unpaired))
    return both, Refit(*(int(np.count_nonzero(chosen)) for chosen in counts))


class _Items(NamedTuple):
    catalogue: Catalogue
    statements: Statements


def _rebased(fitted: Writer, items: _Items, base: Base, logged: Logged, both: Joined) -> State:
    """A new model of these events, with the fitted one's training."""
    old, catalogue = fitted.searcher, items.catalogue
    aside = fitted.index.set_aside()
    shared = both.links[both.links["alias"] != 0]
    aside = aside.with_second_visitors(shared["session"], shared["visitor"])
    index = old.index.rebuilt(both.rows, len(catalogue), 0, aside)
    writer = Writer(Searcher(index, old.model, old.trained, catalogue))
    writer.statements, writer.orders = items.statements, fitted.orders.joined(logged.orders)
    writer.learn_batch(both.added, PAUSE)
    writer.forget_visitors(writer.statements.robots)  # only now, so that their rows have paired
    writer.retention = base.retention

    state = State(writer, base)
    state.cursor, state.links = logged.end, logged.links.joined(both.links)
    state.logged_rows = LoggedRows.of(base.until, both.logged)
    state.untrained = len(both.added)
    state.unsaved = len(logged.events) + len(logged.statements)
    return state


def _items_of(writer: Writer, more: Sequence[Statement]) -> _Items:
    """Copies of a model's catalogue and statements, which have taken in some more."""
    catalogue, statements = writer.catalogue.copy(), Statements(writer.statements)
    for change in statements.fold(more, catalogue):
        catalogue.apply(change)
    return _Items(catalogue, statements)


def _is_all_later(logged: Logged, state: State) -> bool:
    """Whether the log began after the fit, and erased nothing that the base has by other ids."""
    times = [statement.time for statement in logged.statements]
    first = min([*times, logged.events.times.min(initial=LATEST)])
    has_visits = any(isinstance(each, Erasure) and each.visits for each in logged.statements)
    return bool(first > state.base.fitted_at > 0) and not has_visits


def adopt(state: State, logged: Logged, log: Log) -> State:
    """For a model that was fitted elsewhere, and has yet to meet this log."""
    if _is_all_later(logged, state) or not (len(logged.events) or logged.statements):
        state.has_figures = state.cursor == START  # it is about to count the whole log
        state.catch_up(log)  # as at the first snapshot, which so needs no second index
        return state
    fitted, events = state.writer, logged.events
    items = _items_of(fitted, logged.statements)
    was_replaced, known = np.zeros(len(events), bool), events.session_ids.keys()
    both, counts = _join(
        fitted, events, items.statements, was_replaced, known, RefitOptions(force=True)
    )
    adopted = _rebased(fitted, items, state.base, logged, both)
    adopted.stamp, adopted.is_urgent = state.stamp, True
    adopted.has_unsaved_erasure = counts.erased > 0
    return adopted


def _logged(served: State, log: Log | None) -> Logged:
    """All that was logged, up to where the served state then is. It stands in for a missing log."""
    orders = served.writer.orders
    if log is None:
        return Logged(served.logged_events(), [], orders, served.links, served.cursor)
    logged = scan(log, known=orders.reported())
    served.catch_up(log, logged.end)
    return logged._replace(links=served.links)


def _items_for(fitted: Writer, served: Writer, force: bool) -> _Items:
    """A fit's item table replaces the served one. Without it, the served catalogue stays."""
    if fitted.statements.table:
        if not force:
            refit_checks.check_named_columns(fitted.catalogue, served.catalogue)
        items = _items_of(fitted, served.statements.restated(served.catalogue))
        named = served.catalogue.named_columns | items.catalogue.named_columns
        items.catalogue.named_columns = named
        return items
    items = _items_of(served, [])
    if fitted.catalogue.keep_open:
        items.catalogue.closed, items.catalogue.keep_open = False, True
    if items.catalogue.closed and not force:
        refit_checks.check_catalogue(items.catalogue, fitted, served)
    return items


def refit(
    fitted: Writer, served: State, log: Log | None, options: RefitOptions
) -> tuple[State, Refit]:
    """The state that follows if a fitted model becomes the base under a served one's log.

    The served one must already have the fitted one's statements.
    """
    base, held = base_of(fitted), served.writer.index.total("held_clicks")
    if not options.force:
        refit_checks.check_size(base.clicks, min(served.base.clicks, held), "base")
        refit_checks.check_retention(fitted, options.retention)
    replaced_until = served.base.replaced_until
    if options.replace:
        until = base.until if fitted.index.clock.timed else wall_clock()
        replaced_until = max(replaced_until, until)
    base = msgspec.structs.replace(base, replaced_until=replaced_until, refitted_at=wall_clock())

    logged, index = _logged(served, log), served.writer.index
    items = _items_for(fitted, served.writer, options.force)
    was_replaced = served.has_replaced(logged.events)
    known = np.append(
        index.directory.keys[: index.total("sessions")], logged.events.session_ids.keys()
    )
    with fitted.lock:
        both, counts = _join(fitted, logged.events, items.statements, was_replaced, known, options)
        state = _rebased(fitted, items, base, logged, both)
    state.take_over_from(served)
    if options.replace and not options.force:
        refit_checks.check_size(state.writer.index.total("held_clicks"), held, "model")
    return state, counts
