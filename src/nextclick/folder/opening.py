"""Opening a folder as one model, for the library, the commands and the service alike."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from nextclick.data.timestamps import wall_clock
from nextclick.errors import DamagedError, InputError
from nextclick.folder import migration
from nextclick.folder.recovery import recover, take_in
from nextclick.folder.refit import adopt
from nextclick.folder.scanning import scan
from nextclick.folder.state import State
from nextclick.folder.stores import log_of
from nextclick.jit import Array
from nextclick.placements import Placements
from nextclick.progress import notes
from nextclick.runtime.storing import base_of
from nextclick.runtime.writer import Writer
from nextclick.storage.log import START, Cursor, DivergedError, Log
from nextclick.storage.mapping import Copies
from nextclick.storage.model_files import FIGURES, Manifest, open_folder, stamp_of
from nextclick.storage.store import Store


def _saved_figures(arrays: Mapping[str, Array]) -> Placements | None:
    with suppress(DamagedError):
        return Placements.from_arrays(arrays)
    return None


def _counted(placements: Placements, log: Log, after: Cursor, until: Cursor) -> Placements:
    for page in log.pages(after, until):
        placements.apply(page.records)
    return placements


def _count_figures(state: State, folder: Path, log: Log, are_lost: bool) -> None:
    """For a model that was saved without the placements' figures, or with damaged ones."""
    older = None
    try:
        older = migration.older_figures(folder, log, state.cursor)
    except DamagedError:
        are_lost = True
    if older or not state.has_figures:
        state.placements = older or _counted(Placements(), log, START, state.cursor)
    if are_lost:
        state.placements.recounted_at = wall_clock()
        state.unsaved, state.is_urgent = state.unsaved + 1, True
        notes.warning("The placements' saved figures were damaged, and are counted from the log.")


def _adopted(state: State, log: Log, mend: bool) -> State:
    logged = scan(log)
    erasures = [each for each in state.writer.statements.erasures() if each.time]
    unlogged = [each for each in erasures if each not in logged.statements]
    if mend and unlogged:  # the library made them
        log.append(unlogged)
        logged = scan(log)
    return adopt(state, migration.dated(logged, log), log)


def _caught_up(state: State, manifest: Manifest, log: Log, mend: bool) -> State:
    if state.cursor == START or not migration.has_met(manifest, log):
        return _adopted(state, log, mend)
    migration.mark_logged_rows(state, manifest, log)
    try:
        state.catch_up(log)
    except DivergedError:
        (recover if mend else take_in)(state, log)
        state.learn_restored(log)
    if migration.is_older(manifest):
        migration.take_statements(state, log)
    return state


def empty_state(folder: Path, log: Log | None) -> State:
    """What the log alone holds, with the figures of the folder's model if they can be read."""
    writer = Writer.empty()
    state = State(writer, base_of(writer))
    if log is None:
        return state
    saved = None
    with suppress(InputError), open_folder(folder, only=FIGURES) as (manifest, arrays):
        saved, cursor = _saved_figures(arrays), Cursor(manifest.log, manifest.position)
    state = _adopted(state, log, mend=False)
    if saved and log.holds(cursor):
        state.placements = _counted(saved, log, cursor, state.cursor)
    else:
        _count_figures(state, folder, log, are_lost=False)
    state.has_figures = True
    migration.date_erasures(state)
    return state


def open_state(
    folder: Path,
    log: Log | None,
    *,
    mend: bool = False,
    figures: bool = True,
    copies: Copies | None = None,
) -> State:
    """The folder's saved model, and all that the log adds to it.

    Args:
        folder: It may hold only a log.
        log: None gives the saved model alone.
        mend: Log again what the log has lost. A state that will be saved needs that.
        figures: Whether the placements' figures are wanted.
        copies: Of the model's files, to map in their place.
    """
    if log is not None and folder.is_dir() and not stamp_of(folder):
        return empty_state(folder, log)
    with open_folder(folder, copies) as (manifest, arrays):
        state = State.from_folder(manifest, arrays)
        saved = _saved_figures(arrays) if figures else None
        if migration.is_older(manifest):
            migration.date_catalogue(state, folder)
    state.placements = saved or state.placements
    if log is not None:
        state = _caught_up(state, manifest, log, mend)
        if figures and saved is None:
            had_figures = any(name.startswith(FIGURES) for name in manifest.arrays)
            _count_figures(state, folder, log, are_lost=had_figures)
    state.has_figures = figures and bool(saved or log)
    migration.date_erasures(state)
    return state


def load(folder: Path, store: Store) -> Writer:
    with log_of(folder, store) as log:
        return open_state(folder, log, figures=False).writer
