"""Opening a folder, saving into it and rolling it back, for the library, commands and service."""

from pathlib import Path

from nextclick.catalogue.catalogue import Catalogue
from nextclick.data.events import Events
from nextclick.data.timestamps import wall_clock
from nextclick.data.units import MAX_SESSION_CLICKS
from nextclick.errors import InputError
from nextclick.folder import items
from nextclick.folder.compacting import compacted
from nextclick.folder.erasures import described
from nextclick.folder.recovery import recover, take_in
from nextclick.folder.refit import Refit, adopt, refit, scan, upgrade
from nextclick.folder.state import State, subject
from nextclick.folder.stores import BASE_LOCK, is_served, log_of
from nextclick.index.index import Index
from nextclick.index.retention import Retention
from nextclick.models.spec import parse_spec
from nextclick.progress import notes
from nextclick.runtime import storing
from nextclick.runtime.searcher import Searcher
from nextclick.runtime.writer import Writer
from nextclick.storage.log import START, DivergedError, Log
from nextclick.storage.mapping import Copies
from nextclick.storage.model_files import PREVIOUS, lock_file, manifest_of, open_folder, stamp_of
from nextclick.storage.records import CatalogueChange, Erasure
from nextclick.storage.store import Store

_KEEP_ALL = Retention()


def empty_writer(model: str | None = None) -> Writer:
    index = Index.build(Events.of([]), MAX_SESSION_CLICKS)
    return Writer(Searcher(index, parse_spec(model), {}, Catalogue()))


def _empty_state() -> State:
    return State(writer := empty_writer(), storing.base_of(writer))


def open_state(
    folder: Path, log: Log | None, mend: bool = False, copies: Copies | None = None
) -> State:
    """The folder's saved model, and all that the log adds to it.

    With `mend`, what the log has lost is logged again. A state that will be saved needs that.
    """
    if log is not None and folder.is_dir() and not stamp_of(folder):
        return adopt(_empty_state(), log)
    with open_folder(folder, copies) as (manifest, arrays):
        state = State.from_folder(manifest, arrays)
    if log is None:
        return state
    if state.cursor == START or (manifest.version == 1 and not log.holds(state.cursor)):
        return adopt(state, log)
    if manifest.version == 1:
        upgrade(state, log)
    try:
        state.catch_up(log)
    except DivergedError:
        (recover if mend else take_in)(state, log)
    return state


def load(folder: Path, store: Store) -> Writer:
    with log_of(folder, store) as log:
        state = open_state(folder, log)
    is_current = len(state.writer.catalogue) and (log or is_served(folder))
    state.writer.table_time = wall_clock() if is_current else state.base.table_time
    return state.writer


def save(
    fitted: Writer, erasures: list[Erasure], folder: Path, store: Store, replace: bool, force: bool
) -> Refit | None:
    """In a served folder, the model becomes the new base, and what it forgot is erased."""
    if not (store.address or is_served(folder)):
        storing.save(fitted, folder)
        return None
    folder.mkdir(parents=True, exist_ok=True)
    with lock_file(folder / BASE_LOCK), log_of(folder, store, write=True) as log:
        served, keep = _served_state(folder, log)
        known, searcher = set(map(subject, served.erasures())), served.writer.searcher
        if new := [described(e, searcher) for e in erasures if subject(e) not in known]:
            if log is None:
                raise InputError(f"erasing from {folder} needs its log; for Redis, give the store")
            log.append(new, served.cursor)
        del searcher
        state, counts = refit(fitted, served, log, replace, force)
        del served
        state.save(folder, keep=keep)
        update_previous(folder, log, state.erasures())
    return counts


def _served_state(folder: Path, log: Log | None) -> tuple[State, bool]:
    """Also whether its model is worth keeping. Fitting again is the remedy for a damaged one."""
    if stamp_of(folder):
        try:
            return open_state(folder, log, mend=True), True
        except InputError as error:
            if "is damaged" not in str(error):
                raise
            notes.warning("The model in %s was damaged, and only its log carries over.", folder)
    return (adopt(_empty_state(), log) if log else _empty_state()), False


def update_previous(
    folder: Path, log: Log | None, erasures: list[Erasure], retention: Retention = _KEEP_ALL
) -> None:
    """Let erasures and retention reach the model that is kept for a rollback."""
    kept = manifest_of(folder / PREVIOUS)
    if kept is None or ((kept.erasures or 0) >= len(erasures) and retention == _KEEP_ALL):
        return
    state = open_state(folder / PREVIOUS, log)
    known = set(map(subject, state.erasures()))  # without the log, it lacks the later ones
    state.apply([erasure for erasure in erasures if subject(erasure) not in known], state.cursor)
    with compacted(state.writer, folder, retention):
        state.save(folder / PREVIOUS, over=state.stamp)


def rollback(folder: Path, store: Store) -> Writer:
    """Swap the base for the previous one. All that was logged since stays."""
    if not stamp_of(folder / PREVIOUS):
        cause = "a refit of a served folder keeps one" if folder.is_dir() else "it does not exist"
        raise InputError(f"{folder} has no previous base; {cause}")
    with lock_file(folder / BASE_LOCK), log_of(folder, store, write=True) as log:
        if log is None:
            raise InputError(f"a rollback needs the log of {folder}; for Redis, give --store")
        served, keep = _served_state(folder, log)
        state = open_state(folder / PREVIOUS, log)
        served.catch_up(log)
        since = max(served.base.table_time, state.base.table_time)
        syncs = [s for s in served.statements() if isinstance(s, CatalogueChange)]
        if keep and syncs and syncs[-1].time >= since:  # they logged only what differed from it
            for sync in scan(log, state.cursor).statements:
                if isinstance(sync, CatalogueChange) and sync.time >= since:
                    state.writer.change_items(items.restated(sync, served.writer.catalogue))
        state.save(folder, keep=keep)
        update_previous(folder, log, state.erasures())
    return state.writer
