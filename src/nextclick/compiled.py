"""nextclick.compiled: how kernels are compiled, cached on disk and called.

Kernels run without the GIL and without Numba's reference counting, which would cost more than the
work in most loops here. So they cannot allocate or return arrays: callers pass in all memory.
"""

import functools
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
import platformdirs
import xxhash
from numba.core import caching
from numpy.typing import NDArray

from nextclick.linking import DraftCompiler, KernelCompiler
from nextclick.progress import notes

Function = TypeVar("Function", bound=Callable[..., Any])
Array: TypeAlias = NDArray[Any]

# Casts for use inside kernels. Indexing by `u32(i)` spares Numba's test for a negative index.
u32 = cast(Callable[[Any], int], np.uint32)
u64 = cast(Callable[[Any], int], np.uint64)
i64 = cast(Callable[[Any], int], np.int64)

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
OPTIONS: dict[str, Any] = _OPTIONS | {"pipeline_class": DraftCompiler, "no_cpython_wrapper": True}


@functools.cache
def _cache_folder() -> Path:
    """One folder for each state of all kernel sources.

    Numba looks at a kernel's own file only, and would serve stale code after a helper or a constant
    changed elsewhere. Whatever a kernel uses must be in a file that imports this module.
    """
    digest = xxhash.xxh3_64(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if b"nextclick.compiled" in source:
            digest.update(source)
    root = os.environ.get("NEXTCLICK_CACHE") or platformdirs.user_cache_dir("nextclick")
    return Path(root, digest.hexdigest())


@functools.cache
def _announce() -> None:
    notes.warning("Compiling for this machine. Later runs reuse the result and start quickly.")


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._py_file = function.__code__.co_filename
        self._module = function.__module__

    @classmethod
    def from_function(cls, function: Callable[..., Any], _file: str) -> "_Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return str(_cache_folder())

    def get_source_stamp(self) -> int:
        return 0  # the folder's name is the stamp

    def get_disambiguator(self) -> str:
        return self._module


class _Files(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A cache that cannot be read or written costs time, never the run."""

    _impl_class = _Files

    def _file_for(self, signature: object) -> None:
        # A file for each signature: processes that compile two models at once would otherwise
        # race for numbered slots in one index, and could load each other's code.
        name = f"{self._impl.filename_base}.{xxhash.xxh3_64_hexdigest(str(signature).encode())}"
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, 0)

    def load_overload(self, signature: object, context: object) -> object:
        self._file_for(signature)
        with suppress(Exception):
            # Not `load_overload`, which first spends 0.4 s on tables that only compiling needs.
            if found := self._load_overload(signature, context):
                return found
        _announce()
        return None

    def save_overload(self, signature: object, compiled: object) -> None:
        self._file_for(signature)
        try:
            self._impl.locator.ensure_cache_path()
            self.flush()
            super().save_overload(signature, compiled)
        except OSError:
            _warn_unsaved()


@functools.cache
def _warn_unsaved() -> None:
    notes.warning(
        "Cannot write to %s, so every run will compile. Set NEXTCLICK_CACHE to a writable folder.",
        _cache_folder().parent,
    )


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    dispatcher = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def _inner(function: Function, forceinline: bool) -> Function:
    dispatcher = numba.njit(forceinline=forceinline, **OPTIONS)(function)
    template = dispatcher.get_call_template
    # Numba would compile another copy for each constant that is passed as an argument.
    dispatcher.get_call_template = lambda types, named: template(
        tuple(map(numba.types.unliteral, types)), named
    )
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _inner(function, forceinline=False)


def inline(function: Function) -> Function:
    """Like `step`, for a small function in a hot loop, where passing its tuples would dominate."""
    return _inner(function, forceinline=True)


def bind(function: Function, *example: object) -> Function:
    """Return a kernel's code for arguments typed exactly like `example`.

    Calling it skips Numba's search by argument types, which takes longer than a query.
    """
    return cast(Function, cast(Any, function).compile(tuple(map(numba.typeof, example))))
