"""A served folder as one file: a zip of a folder whose log is in SQLite, whichever store it had."""

import shutil
import zipfile
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path

from nextclick.data.timestamps import wall_clock
from nextclick.errors import InputError
from nextclick.folder import migration
from nextclick.folder.bases import update_previous
from nextclick.folder.erasing import reach
from nextclick.folder.opening import open_state
from nextclick.folder.recovery import move_to_redis
from nextclick.folder.scratch import scratch_folder
from nextclick.folder.state import State
from nextclick.folder.stores import (
    REDIS_NOTE,
    claim,
    has_sqlite,
    is_served,
    log_of,
    redis_may_hold_more,
    remove_sqlite,
)
from nextclick.progress import notes
from nextclick.runtime.statements import Statements
from nextclick.storage import sqlite
from nextclick.storage.log import Log, UnreachableError
from nextclick.storage.model_files import MANIFEST, PREVIOUS, copy_model, stamp_of, sync
from nextclick.storage.records import Erasure, ErasureTraces, Statement, UnavailableError
from nextclick.storage.store import Store

_COMMENT = b"nextclick backup"


def backup(folder: Path, target: Path, store: Store) -> None:
    """The model is taken first and the log after it, so the log is never behind."""
    if target.is_dir():
        raise InputError(f"{target} is a folder; a backup is one file")
    if not (stamp_of(folder) or has_sqlite(folder)):
        open_state(folder, None)  # says why
    with log_of(folder, store) as log, scratch_folder(target.parent, folder) as copy:
        if log is None and (folder / REDIS_NOTE).is_file():
            raise InputError(f"{folder} is served on Redis, so a whole backup needs --store")
        if stamp_of(folder):
            copy_model(folder, copy)
        migration.copy_older_figures(folder, log, copy)
        if log is not None:
            with sqlite.SqliteLog(copy, write=True) as own:
                own.copy_from(log)
                _settle(copy, own)
        pending = copy.with_name("backup")  # so that it goes with the copy after a kill
        _pack(copy, pending)
        sync(pending)
        pending.replace(target)
        sync(target.parent)


def _pack(folder: Path, target: Path) -> None:
    target.touch(0o600)
    with zipfile.ZipFile(target, "w") as archive:
        archive.comment = _COMMENT
        for path in sorted(folder.rglob("*")):
            if path.is_file() and path.suffix != ".lock":
                method = zipfile.ZIP_DEFLATED if path.name == sqlite.FILE else None
                archive.write(path, path.relative_to(folder), method, compresslevel=1)


def _settle(folder: Path, log: Log) -> State:
    """Check that a folder opens, and leave nothing that was erased in its saved models."""
    state = open_state(folder, log, mend=True)
    if state.has_unsaved_erasure or state.is_urgent or not stamp_of(folder):
        state.save(folder)
        migration.remove_older_figures(folder, log)
    update_previous(folder, log, state.writer.statements.erasures())
    return state


def _unpack(source: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(source) as archive:
            if archive.comment != _COMMENT:
                raise zipfile.BadZipFile("`nextclick backup` did not write it")
            if sum(file.file_size for file in archive.infolist()) > shutil.disk_usage(folder).free:
                raise InputError(f"the disk of {folder.parent} has no room for {source}")
            archive.extractall(folder)  # which checks each file, and keeps it inside the folder
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise InputError(f"{source} is not a whole backup: {error}") from None
    if not ((folder / MANIFEST).is_file() or has_sqlite(folder)):
        raise InputError(f"{source} is not a whole backup: it holds no model")


def _known_erasures(folder: Path, store: Store) -> list[Statement]:
    """From each place that can still be read, as a folder is often restored for being damaged."""
    found = list[Statement]()
    for model in (folder / PREVIOUS, folder):
        with suppress(InputError):
            found += open_state(model, None, figures=False).writer.statements
    stores = [Store()] * has_sqlite(folder) + [store] * bool(store.address)
    for known in stores:
        try:
            with known.open(folder, write=False) as log:
                for page in log.pages():
                    found += [record for record in page.records if isinstance(record, Statement)]
        except UnreachableError:
            raise
        except UnavailableError:
            notes.warning("The old log is damaged. Erasures since its last snapshot may be lost.")
    return [each for each in Statements(found) if isinstance(each, Erasure | ErasureTraces)]


def _traced(statements: list[Statement]) -> Counter[tuple[int, int, int]]:
    traces = [each for each in statements if isinstance(each, ErasureTraces)]
    return Counter(event for each in traces for event in each.events)


def _erase_again(erasures: list[Statement], state: State, log: Log) -> None:
    """The backup may hold events that the folder no longer did, and so kept no traces of."""
    new = [each for each in erasures if each not in state.writer.statements]
    going = _traced([])
    for erasure in new:
        if isinstance(erasure, Erasure):
            going |= _traced(reach(erasure, state, log))
    if untraced := going - _traced(new):
        new.append(ErasureTraces(sorted(untraced.elements()), wall_clock()))
    log.append(new)


def restore(source: Path, folder: Path, store: Store) -> State:
    """Make a folder what the backup holds, less all that the folder knows to have been erased."""
    if not store.address and redis_may_hold_more(folder):
        raise InputError(
            f"{folder} is served on Redis, which may know of later erasures; give --store, or "
            "restore into another folder"
        )
    source.open("rb").close()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = claim(folder, is_shared=False)
    except InputError:
        raise InputError(f"a server is using {folder}; stop it first") from None
    try:
        with lock, scratch_folder(folder, folder) as copy:
            _unpack(source, copy)
            erasures = _known_erasures(folder, store)
            if not (erasures or store.address or is_served(copy) or is_served(folder)):
                state = open_state(copy, None)
                copy_model(copy, folder)
                return state
            with sqlite.SqliteLog(copy, write=True) as log:
                _erase_again(erasures, open_state(copy, log, mend=True, figures=False), log)
                state = _settle(copy, log)
            _install(copy, folder, store)
    except UnavailableError as error:
        raise InputError(str(error)) from None
    return state


def _install(copy: Path, folder: Path, store: Store) -> None:
    """The old model goes first, or a crash would leave it to log its events again."""
    copy_model(copy, folder)
    migration.remove_older_figures(folder, None)
    remove_sqlite(folder)
    (copy / sqlite.FILE).replace(folder / sqlite.FILE)
    (folder / REDIS_NOTE).unlink(missing_ok=True)
    if store.address:
        with store.redis() as log:
            log.clear()
            move_to_redis(folder, log)
