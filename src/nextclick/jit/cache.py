"""Compiled kernels on disk: a file for each kernel, signature, processor and state of its sources.

Numba's own cache looks at a kernel's file only, and would serve stale code after a function or a
constant changed in another. Here the key covers every module that the kernel's module imports,
and those of its arguments' named tuples, which choose the model that it runs.
"""

import fcntl
import os
import re
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
import xxhash

from nextclick.jit.side_process import start_planned
from nextclick.progress import compiling, notes

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from nextclick([\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_CHECKSUM = 8  # bytes at the start of each file


def cache_folder() -> Path:
    return Path(os.environ.get("NEXTCLICK_CACHE") or platformdirs.user_cache_dir("nextclick"))


@cache
def _source(path: Path) -> tuple[bytes, list[Path]]:
    """A module's digest, and the files of this package that it imports at its top level."""
    text, imported = path.read_bytes(), []
    for package, names in _IMPORT.findall(text):
        home = _PACKAGE.joinpath(*package.decode().split("."))
        if home.is_dir():
            modules = (home / f"{name}.py" for name in re.findall(r"\w+", names.decode()))
            imported += [home / "__init__.py", *filter(Path.exists, modules)]
        else:
            imported.append(home.with_suffix(".py"))
    return xxhash.xxh3_64_digest(text), imported


def sources_of(*modules: str) -> list[Path]:
    """The files of these modules, and of all that they import from this package."""
    found = {Path(str(sys.modules[module].__file__)) for module in modules}
    waiting = list(found)
    while waiting:
        new = set(_source(waiting.pop())[1]) - found
        found |= new
        waiting += new
    return sorted(found)


def _tuple_modules(kinds: Any) -> Iterator[str]:
    for kind in kinds:
        if hasattr(kind, "instance_class"):
            yield kind.instance_class.__module__
        yield from _tuple_modules(getattr(kind, "types", ()))


@cache
def _warn_once(message: str) -> None:
    notes.warning("%s", message)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Keep other processes out. A folder that cannot be written to has nothing to share."""
    with ExitStack() as held:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(held.enter_context(path.open("w")), fcntl.LOCK_EX)
            held.callback(path.unlink, missing_ok=True)
        yield


class KernelFiles:
    """A cache that cannot be read or written costs time and gives a warning, never a failure."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__, function.__qualname__
        self._file_name = cache(self._name_for)

    def _name_for(self, signature: Any, processor: str) -> str:
        facts = sys.version, numba.__version__, numba.config.BOUNDSCHECK, processor, signature
        digest = xxhash.xxh3_128(repr(facts).encode())
        for source in sources_of(self._module, *_tuple_modules(signature)):
            digest.update(_source(source)[0])
        return f"{self._module}.{self._name}.{digest.hexdigest()}"

    def path(self, signature: Any, processor: str) -> Path:
        return cache_folder() / self._file_name(signature, processor)

    @contextmanager
    def claim(self, path: Path) -> Iterator[None]:
        """While one process compiles a kernel, the others wait, and then load it."""
        if os.access(path, os.R_OK):
            yield
            return
        _warn_once("Compiling for this machine. Later runs reuse the result and start quickly.")
        with compiling(), _locked(path.with_name(f".{path.name}.lock")):
            if os.access(path.parent, os.W_OK):
                start_planned()
            yield

    def read(self, path: Path, rebuild: Callable[[bytes], Any]) -> Any:
        """The kernel, or None if it must be compiled."""
        try:
            content = path.read_bytes()
            if xxhash.xxh3_64_digest(content[_CHECKSUM:]) != content[:_CHECKSUM]:
                raise ValueError("it is cut short or altered")
            return rebuild(content[_CHECKSUM:])
        except (FileNotFoundError, NotADirectoryError):
            pass
        except Exception as error:
            notes.warning("Compiling again, as %s cannot be loaded: %s", path, error)
        return None

    def write(self, path: Path, content: bytes) -> None:
        pending = path.with_name(f".{secrets.token_hex(8)}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            pending.write_bytes(xxhash.xxh3_64_digest(content) + content)
            pending.replace(path)
        except OSError:
            if pending.exists():
                pending.unlink()
            _warn_once(
                f"Cannot write to {path.parent}, so every run will compile. "
                "Set NEXTCLICK_CACHE to a writable folder."
            )
