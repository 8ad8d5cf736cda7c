"""How kernels are compiled and called.

Kernels run without the GIL and without Numba's reference counting, which would cost more than the
work in most loops here. So they cannot allocate or return arrays: callers pass in all memory.
"""

import os
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from nextclick.jit import internals
from nextclick.jit.cache import KernelFiles
from nextclick.jit.signatures import signature_of

Function = TypeVar("Function", bound=Callable[..., Any])
Array: TypeAlias = NDArray[Any]

# Casts for use inside kernels. Indexing by `u32(i)` spares Numba's test for a negative index.
u32 = cast(Callable[[Any], int], np.uint32)
u64 = cast(Callable[[Any], int], np.uint64)
i64 = cast(Callable[[Any], int], np.int64)

_STOCK = os.environ.get("NEXTCLICK_STOCK_NUMBA") == "1"
OPTIONS: dict[str, Any] = {"error_model": "numpy"} | ({} if _STOCK else internals.INNER_OPTIONS)


def record(**fields: type) -> np.dtype[np.void]:
    """The type of an array whose elements have these fields."""
    return np.dtype(list(fields.items()), align=True)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    options = {} if _STOCK else internals.KERNEL_OPTIONS
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if not _STOCK:
        internals.cache_in(dispatcher, KernelFiles(function))
    return cast(Function, dispatcher)


def inner(function: Function, forceinline: bool = False) -> Function:
    """Compile a function that only kernels call."""
    dispatcher = numba.njit(forceinline=forceinline, **OPTIONS)(function)
    if not _STOCK:
        internals.ignore_constants(dispatcher)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Like `inner`, for a small function in a hot loop, where passing its tuples would dominate."""
    return inner(function, forceinline=True)


def bind(function: Function, *example: object) -> Function:
    """Return a kernel's code for arguments typed exactly like `example`.

    Calling it skips Numba's search by argument types, which takes longer than a query.
    """
    return cast(Function, cast(Any, function).compile(signature_of(example)))
