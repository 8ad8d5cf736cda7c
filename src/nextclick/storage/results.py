"""The placements' figures as last saved: apart from the model, so no refit touches them."""

from pathlib import Path

import msgspec
import numpy as np
import xxhash

from nextclick.errors import InputError
from nextclick.jit import Array
from nextclick.storage.log import START, Cursor, Log
from nextclick.storage.model_files import lock_file, replacing

RESULTS = "results.bin"
_CHECKSUM = 8  # bytes at the start


class Results(msgspec.Struct):
    cursor: Cursor = START
    time: int = 0  # when the log was at the cursor
    swept: int = 0  # the position up to which impressions have left the log
    columns: dict[str, tuple[str, bytes]] = {}  # flat arrays, each with its type

    @property
    def arrays(self) -> dict[str, Array]:
        return {name: np.frombuffer(data, kind) for name, (kind, data) in self.columns.items()}


def columns_of(arrays: dict[str, Array]) -> dict[str, tuple[str, bytes]]:
    return {name: (array.dtype.str, array.tobytes()) for name, array in arrays.items()}


def _decoded(content: bytes, place: object) -> Results:
    body = memoryview(content)[_CHECKSUM:]
    if xxhash.xxh3_64_digest(body) != content[:_CHECKSUM]:
        raise InputError(
            f"the placements' figures in {place} are damaged; run `nextclick restore`, or remove "
            "them to count afresh"
        )
    return msgspec.msgpack.decode(body, type=Results)


def newest_results(folder: Path, log: Log | None) -> Results | None:
    """The folder's, or those that another replica saved."""
    path, found = folder / RESULTS, []
    if path.is_file():
        found.append(_decoded(path.read_bytes(), path))
    if log is not None and (shared := log.shared_results()):
        found.append(_decoded(shared, log.name))
    return max(found, key=lambda results: results.time, default=None)


def write_results(folder: Path, results: Results, log: Log | None = None) -> None:
    body = msgspec.msgpack.encode(results)
    content = xxhash.xxh3_64_digest(body) + body
    with lock_file(folder / "results.lock"), replacing(folder / RESULTS) as pending:
        pending.write_bytes(content)
    if log is not None:
        log.share_results(content)
