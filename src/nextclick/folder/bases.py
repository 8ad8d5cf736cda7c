"""Changing a served folder's base: saving a model into it, and rolling back."""

from pathlib import Path

import numpy as np

from nextclick.errors import InputError
from nextclick.folder import migration
from nextclick.folder.compacting import compacted
from nextclick.folder.erasing import reach
from nextclick.folder.opening import empty_state, open_state
from nextclick.folder.refit import Refit, RefitOptions, refit
from nextclick.folder.scratch import remove_leftovers
from nextclick.folder.state import State
from nextclick.folder.stores import BASE_LOCK, is_served, log_of, service_retention
from nextclick.index.retention import Retention
from nextclick.progress import notes
from nextclick.runtime import storing
from nextclick.runtime.statements import Statements
from nextclick.runtime.writer import Writer
from nextclick.storage.log import Log
from nextclick.storage.model_files import PREVIOUS, lock_file, manifest_of, stamp_of
from nextclick.storage.records import Erasure, ErasureTraces, ItemStatement, Statement
from nextclick.storage.store import Store

_KEEP_ALL = Retention()


def _served_state(folder: Path, log: Log | None) -> tuple[State, bool]:
    """Also whether its model is worth keeping. Fitting again is the remedy for a damaged one."""
    if stamp_of(folder):
        try:
            return open_state(folder, log, mend=True), True
        except InputError as error:
            if "is damaged" not in str(error):
                raise
            notes.warning("The model in %s was damaged, and only its log carries over.", folder)
    return empty_state(folder, log), False


def _log_statements(fitted: Writer, served: State, log: Log | None, folder: Path) -> None:
    """Give the served model and its log what was erased or changed through the library."""
    with fitted.lock:
        new = Statements(s for s in fitted.statements if s not in served.writer.statements)
        records = new.restated(fitted.catalogue)
    records = [each for each in records if isinstance(each, ItemStatement | ErasureTraces)]
    for erasure in new.erasures():
        records += reach(erasure, served, log)
    if log is not None and records:
        log.append(records, served.cursor)
        served.catch_up(log)
    elif new.erasures():
        raise InputError(f"erasing from {folder} needs its log; for Redis, give the store")
    elif records:
        served.apply(records, served.cursor)


def _install(state: State, folder: Path, log: Log | None, keep: bool) -> None:
    state.save(folder, keep=keep)
    if state.has_figures:
        migration.remove_older_figures(folder, log)
    update_previous(folder, log, state.writer.statements.erasures())
    remove_leftovers(folder)


def save(fitted: Writer, folder: Path, store: Store, replace: bool, force: bool) -> Refit | None:
    """In a served folder, the model becomes the new base, and its statements join the log."""
    if not (store.address or is_served(folder)):
        storing.save(fitted, folder)
        return None
    folder.mkdir(parents=True, exist_ok=True)
    options = RefitOptions(replace, force, service_retention(folder))
    with lock_file(folder / BASE_LOCK), log_of(folder, store, write=True) as log:
        served, keep = _served_state(folder, log)
        _log_statements(fitted, served, log, folder)
        state, counts = refit(fitted, served, log, options)
        del served
        _install(state, folder, log, keep)
    return counts


def previous_holds(folder: Path, erasures: list[Erasure]) -> bool:
    """Whether the previous base has any of their ids. Only its keys are read."""
    manifest = manifest_of(folder / PREVIOUS)
    if manifest is None:
        return False
    keys = [key for erasure in erasures for key in (erasure.key, *erasure.sessions)]
    names = manifest.arrays.keys() & {"session_keys", "visitor_keys"}
    arrays = (np.load(manifest.file(folder / PREVIOUS, name), mmap_mode="r") for name in names)
    return any(np.isin(array, keys).any() for array in arrays)


def update_previous(
    folder: Path, log: Log | None, erasures: list[Erasure], retention: Retention = _KEEP_ALL
) -> None:
    """Let erasures and retention reach the model that is kept for a rollback."""
    kept = manifest_of(folder / PREVIOUS)
    if kept is None or (kept.erasures >= len(erasures) and retention == _KEEP_ALL):
        return
    state = open_state(folder / PREVIOUS, log, figures=False)
    unknown = [each for each in erasures if each not in state.writer.statements]
    state.apply(unknown, state.cursor)  # without the log, it lacks the later ones
    with compacted(state.writer, folder, retention):
        state.save(folder / PREVIOUS, over=state.stamp)


def _changes_since_table(served: Writer) -> list[Statement]:
    """In full, as a sync logs only what differs from the base that it met.

    The values of an earlier sync cannot be had from this catalogue, which has the table's instead.
    """
    table = served.statements.table
    changes = [each for each in served.statements if isinstance(each, ItemStatement)]
    later = [each for each in changes if table is None or each.time >= table.time]
    return Statements(later).restated(served.catalogue)


def rollback(folder: Path, store: Store) -> Writer:
    """Swap the base for the previous one. All that was logged since stays."""
    if not stamp_of(folder / PREVIOUS):
        cause = "a refit of a served folder keeps one" if folder.is_dir() else "it does not exist"
        raise InputError(f"{folder} has no previous base; {cause}")
    with lock_file(folder / BASE_LOCK), log_of(folder, store, write=True) as log:
        if log is None:
            raise InputError(f"a rollback needs the log of {folder}; for Redis, give --store")
        served, keep = _served_state(folder, log)
        state = open_state(folder / PREVIOUS, log, figures=False)
        served.catch_up(log, state.cursor)
        state.writer.apply(_changes_since_table(served.writer))
        state.take_over_from(served)
        state.links = state.links.joined(served.links.to_array())
        _install(state, folder, log, keep)
    return state.writer
