"""Compiling and caching kernels, and the small structures that kernels share."""

from nextclick.jit.compiler import Array, bind, i64, inline, inner, kernel, record, u32, u64
from nextclick.jit.pointers import by_pointer

__all__ = [
    "Array",
    "bind",
    "by_pointer",
    "i64",
    "inline",
    "inner",
    "kernel",
    "record",
    "u32",
    "u64",
]
