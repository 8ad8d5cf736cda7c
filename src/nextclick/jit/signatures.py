"""The Numba types of a kernel's arguments, worked out once for each kind of arguments.

Numba takes tens of milliseconds over an engine's arrays, and each change of items makes new ones.
"""

from typing import Any

import numba
import numpy as np

_signatures: dict[object, tuple[Any, ...]] = {}


def _kind_of(value: object) -> tuple[object, ...]:
    """All that decides a value's Numba type."""
    if isinstance(value, tuple):
        return type(value), *map(_kind_of, value)
    if isinstance(value, np.ndarray):
        flags, dtype = value.flags, value.dtype
        layout = flags.c_contiguous, flags.f_contiguous, flags.writeable
        return type(value), dtype, dtype.isalignedstruct, value.ndim, layout
    return type(value), numba.typeof(value)


def signature_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    kind = _kind_of(arguments)
    if (signature := _signatures.get(kind)) is None:
        signature = _signatures[kind] = tuple(map(numba.typeof, arguments))
    return signature
