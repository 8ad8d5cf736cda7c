"""A model's folder: array files and a manifest, replaced in one step and checked on opening."""

import fcntl
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import xxhash
from numpy.lib import format as npy

from nextclick.errors import DamagedError, InputError
from nextclick.index.clock import NEVER
from nextclick.index.retention import Retention
from nextclick.jit import Array
from nextclick.storage.mapping import Copies

FORMAT, VERSION = "nextclick", 3
MANIFEST, PREVIOUS = "manifest.json", "previous"
FIGURES = "placements_"  # these arrays can be counted again, so the model opens without them

# Every file of one save starts with the same random stamp. Nothing else is ever deleted.
_STAMP = "nextclick-[0-9a-f]{16}"
_OWN_FILE = re.compile(rf"{_STAMP}\.(\w+\.npy|pending)")


class _Header(msgspec.Struct):
    format: str
    version: int


class Base(msgspec.Struct, frozen=True):
    """What a model was fitted to. Times are in microseconds."""

    clicks: int
    until: int  # the time of its last event
    replaced_until: int = NEVER  # up to this time, `--replace` may have removed logged events
    fitted_at: int = 0
    refitted_at: int = 0  # when it was put under a log
    retention: Retention = Retention()  # its own, and not a service's


class Manifest(_Header, forbid_unknown_fields=True):
    stamp: Annotated[str, msgspec.Meta(pattern=f"^{_STAMP}$")]
    model: str
    timed: bool
    max_session_clicks: int
    arrays: dict[Annotated[str, msgspec.Meta(pattern=r"^\w+$")], str]  # name: the file's checksum
    # For a served folder: the history of the log whose records, up to `position`, it holds.
    log: str = ""
    position: int = 0
    trained_at: int = 0  # the position when the ranker was last trained
    item_bytes: int = 0  # these three are as in `folder.state.State`
    swept: int = 0
    retained_since: int = NEVER
    base: Base | None = None
    erasures: int = 0  # how many it has had
    checksum: str = ""

    def file(self, folder: Path, name: str) -> Path:
        return folder / f"{self.stamp}.{name}.npy"


def _digest(manifest: dict[str, Any]) -> str:
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode(manifest | {"checksum": ""}))


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, mode)
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def lock_file(path: Path) -> Iterator[None]:
    """Wait for other processes that hold this file."""
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield the name of a new file, which takes the place of `path` once it is whole and synced."""
    pending = path.with_name(f".{path.name}.pending")
    try:
        pending.unlink(missing_ok=True)
        pending.touch(0o600)
        yield pending
        sync(pending)
        pending.replace(path)
        sync(path.parent)
    finally:
        pending.unlink(missing_ok=True)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write(path: Path, content: Array | bytes) -> None:
    with path.open("xb") as file:
        if isinstance(content, bytes):
            file.write(content)
        else:  # numpy.save would lose the reason when a write fails
            npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(content))
            file.write(content.data)
        file.flush()
        os.fsync(file.fileno())


def _checksum(path: Path) -> str:
    digest, buffer = xxhash.xxh3_64(), bytearray(1 << 18)
    with path.open("rb", buffering=0) as file:
        while size := file.readinto(buffer):
            digest.update(memoryview(buffer)[:size])
    return digest.hexdigest()


def _own_files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if _OWN_FILE.fullmatch(path.name)]


def _refuse_foreign_manifest(folder: Path) -> None:
    with suppress(FileNotFoundError):
        text = (folder / MANIFEST).read_bytes()
        try:
            ours = msgspec.json.decode(text, type=_Header).format == FORMAT
        except msgspec.ValidationError:
            ours = False
        except (msgspec.DecodeError, UnicodeError):  # a damaged model may be saved over
            ours = bool(_own_files(folder))
        if not ours:
            raise InputError(
                f"{folder / MANIFEST} is not a nextclick model's; save to another folder"
            )


def _link_model(source: Path, target: Path) -> None:
    """Give `target` the model of `source`, which the caller has locked."""
    manifest = _read_manifest(source)
    target.mkdir(exist_ok=True)
    with _locked(target, fcntl.LOCK_EX):
        for name in manifest.arrays:
            old, new = manifest.file(source, name), manifest.file(target, name)
            new.unlink(missing_ok=True)
            if name.startswith(FIGURES) and not old.exists():
                continue
            try:
                os.link(old, new)
            except OSError:  # not every file system has links
                shutil.copyfile(old, new)
                sync(new)
        with replacing(target / MANIFEST) as pending:
            shutil.copy(source / MANIFEST, pending)
        for path in _own_files(target):
            if not path.name.startswith(manifest.stamp):
                path.unlink()


def copy_model(source: Path, target: Path) -> None:
    """Make `target` hold the saved model of `source`, and its previous one. Others there go."""
    with _locked(source, fcntl.LOCK_SH):
        _refuse_foreign_manifest(target)
        _link_model(source, target)
        if stamp_of(source / PREVIOUS):
            copy_model(source / PREVIOUS, target / PREVIOUS)
        elif stamp_of(target / PREVIOUS):
            shutil.rmtree(target / PREVIOUS)


def write_folder(
    folder: Path,
    arrays: dict[str, Array],
    over: str | None = None,
    keep: bool = False,
    **settings: Any,
) -> None:
    """Save new files beside the old ones, then switch by renaming the manifest into place.

    With `over`, do nothing unless the folder still holds the model with that stamp. With `keep`,
    the model that it held becomes its previous one.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; a model is saved to a folder")
    folder.mkdir(parents=True, exist_ok=True)
    manifest = Manifest(FORMAT, VERSION, f"nextclick-{secrets.token_hex(8)}", arrays={}, **settings)
    pending = folder / f"{manifest.stamp}.pending"
    with _locked(folder, fcntl.LOCK_EX) as descriptor:
        _refuse_foreign_manifest(folder)
        if over is not None and stamp_of(folder) != over:
            return
        old_files = _own_files(folder)
        try:
            for name, array in arrays.items():
                _write(manifest.file(folder, name), array)
                manifest.arrays[name] = _checksum(manifest.file(folder, name))
            manifest.checksum = _digest(msgspec.json.decode(msgspec.json.encode(manifest)))
            _write(pending, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
            os.fsync(descriptor)
            if keep:
                _link_model(folder, folder / PREVIOUS)
        except BaseException as error:
            for path in folder.glob(f"{manifest.stamp}.*"):
                path.unlink()
            if isinstance(error, OSError):
                error.filename = str(folder)
            raise
        pending.replace(folder / MANIFEST)
        os.fsync(descriptor)
        for path in old_files:
            path.unlink()


def _read_manifest(folder: Path) -> Manifest:
    text = (folder / MANIFEST).read_bytes()
    try:
        header = msgspec.json.decode(text, type=_Header)
        if header.format != FORMAT:
            raise InputError(f"{folder} holds no nextclick model: its {MANIFEST} is another kind")
        if header.version > VERSION:
            raise InputError(
                f"the model in {folder} has format version {header.version}, newer than the "
                f"version {VERSION} that this nextclick reads; upgrade nextclick"
            )
        manifest = msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DamagedError(f"{MANIFEST} cannot be read: {error}") from None
    if manifest.checksum != _digest(msgspec.json.decode(text)):
        raise DamagedError(f"{MANIFEST} does not match its checksum")
    return manifest


def manifest_of(folder: Path) -> Manifest | None:
    """None if it is missing or damaged."""
    with suppress(FileNotFoundError, NotADirectoryError, DamagedError):
        return _read_manifest(folder)
    return None


def stamp_of(folder: Path) -> str:
    """Changes with every save. Empty if the folder has no model."""
    try:
        return _read_manifest(folder).stamp
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except DamagedError:
        return "damaged"


def _checked_file(path: Path, checksum: str, copies: Copies | None) -> Path:
    if not path.is_file():
        raise DamagedError(f"{path.name} is missing")
    mapped = path if copies is None else copies.of(path)
    if _checksum(mapped) != checksum:
        raise DamagedError(f"{path.name} is cut short or altered")
    return mapped


def _open_array(path: Path) -> np.memmap:
    """NumPy parses the header with `ast`, which two threads must not use at once."""
    try:
        return npy.open_memmap(str(path), mode="r")
    except ValueError as error:
        raise DamagedError(f"{path.name} is not a plain array: {error}") from None


def _open_arrays(
    folder: Path, manifest: Manifest, names: list[str], copies: Copies | None
) -> dict[str, np.memmap]:
    files = [manifest.file(folder, name) for name in names]
    checksums = [manifest.arrays[name] for name in names]
    with ThreadPoolExecutor(1 if copies else 4) as pool:  # a service leaves cores for its queries
        files = list(pool.map(partial(_checked_file, copies=copies), files, checksums))
    return dict(zip(names, map(_open_array, files), strict=True))


@contextmanager
def open_folder(
    folder: Path, copies: Copies | None = None, only: str = ""
) -> Iterator[tuple[Manifest, dict[str, np.memmap]]]:
    """Yield the manifest, and the checked arrays whose names start with `only`.

    No save can start until the block ends.
    """
    if not (folder / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} holds no model: {cause}; make one with `nextclick fit`")
    try:
        with _locked(folder, fcntl.LOCK_SH):
            manifest = _read_manifest(folder)
            figures = [name for name in manifest.arrays if name.startswith(FIGURES)]
            others = [n for n in manifest.arrays if n.startswith(only) and n not in figures]
            arrays = _open_arrays(folder, manifest, others, copies)
            with suppress(DamagedError):
                arrays |= _open_arrays(folder, manifest, figures, copies)
            yield manifest, arrays
    except DamagedError as error:
        raise InputError(
            f"the model in {folder} is damaged: {error}; restore it or fit it again"
        ) from None
