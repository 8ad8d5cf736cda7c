"""Every use of Numba's private parts: how kernels are linked, cached and specialised.

They shorten compiling and start-up, and change no result. With NEXTCLICK_STOCK_NUMBA=1, kernels
are built by plain `numba.njit` instead, without a disk cache.
"""

import gc
import os
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager
from graphlib import TopologicalSorter
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

import numba
from numba.core import caching, callconv, cgutils, codegen, compiler, compiler_lock
from numba.extending import intrinsic

from nextclick.jit.signatures import signature_of

# What this file overrides or calls without Numba's promise. A test checks that each still exists.
PRIVATE_PARTS = {
    codegen.JITCodeLibrary: (
        "_optimize_functions",
        "_optimize_final_module",
        "finalize",
        "enable_object_caching",
        "get_pointer_to_function",
    ),
    codegen.JITCPUCodegen: ("_module_pass_manager", "magic_tuple"),
    callconv.CPUCallConv: ("get_function_type", "call_function", "return_status_propagate"),
    compiler_lock: ("global_compiler_lock",),
    compiler.Compiler: ("compile_extra",),
    compiler.Flags: ("options", "values", "_values"),
    caching.CompileResultCacheImpl: ("reduce", "rebuild"),
    numba.core.registry.CPUDispatcher: ("get_call_template",),
    numba.core.serialize: ("dumps",),
    cgutils: ("do_boundscheck", "get_or_insert_function"),
}

check_bounds, declare_function = cgutils.do_boundscheck, cgutils.get_or_insert_function


def _compare_flags_quickly() -> None:
    """Numba hashes and compares its flags to type each operator, which took a sixth of compiling.

    These give the same answers. Its own hash is of the options' names alone, so it never changes.
    """
    flags = compiler.Flags
    defaults, unchanging = flags().values(), hash(flags())
    flags.values = lambda self: defaults | self._values
    flags.__hash__ = lambda _: unchanging


_compare_flags_quickly()

# Binding a kernel takes this lock, which no thread of a forked process would ever release.
_lock = compiler_lock.global_compiler_lock
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def array_parts(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """An array inside an intrinsic, with its `data` and `nitems`."""
    return context.make_array(kind)(context, builder, array)


def array_from_parts(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """A contiguous array inside an intrinsic, which does not own its memory."""
    array = context.make_array(kind)(context, builder)
    strides = [shape[0].type(context.get_abi_sizeof(data.type.pointee))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    parts = {"data": data, "shape": shape, "strides": strides, "itemsize": strides[-1]}
    context.populate_array(array, **parts, meminfo=None)
    return array._getvalue()


def address_of(kernel: Any, *example: object) -> int:
    """Where a kernel's code is, for arguments typed exactly like `example`."""
    kinds = signature_of(example)
    kernel.compile(kinds)
    compiled = kernel.overloads[kinds]
    with _lock:  # so that no fork comes while this holds LLVM's own lock
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def call_by_address(result: Any) -> Callable[[int, tuple[Any, ...]], Any]:
    """Lets a kernel call one that returns this type, given `address_of` it and its arguments.

    A call by name would link the other kernel in, and take as long as compiling it again. Nothing
    checks the arguments' types.
    """

    def call(_typing: Any, address: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            convention, kinds = context.call_conv, tuple(arguments)
            pointer = convention.get_function_type(result, kinds).as_pointer()
            given = [builder.extract_value(values[1], place) for place in range(len(kinds))]
            function = builder.inttoptr(values[0], pointer)
            status, value = convention.call_function(builder, function, result, kinds, given)
            with builder.if_then(status.is_error, likely=False):
                convention.return_status_propagate(builder, status)
            return value

        return result(address, arguments), emit

    return intrinsic(call)  # type: ignore[no-any-return]


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Functions are optimised only once they are linked."""
        module.data_layout = self._codegen._data_layout


class _Draft(_Library):
    """Numba optimises every inner function by itself, and again inside each caller.

    A draft is left as it is until a kernel links it in. That halves LLVM's work, and lets LLVM drop
    the many fields of a named tuple that a function does not read.
    """

    @property
    def codegen(self) -> Any:
        """Once linked, a draft has no machine code in which Numba could note its environment."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen

    def finalize(self) -> None:
        self._finalized = True


class _Whole(_Library):
    """A kernel, with all the drafts that it calls."""

    _linking_libraries: list[Any]

    def finalize(self) -> None:
        called: dict[Any, list[Any]] = {}
        waiting = [self]
        while waiting:
            library = waiting.pop()
            if library not in called:
                is_linked = library is not self and not isinstance(library, _Draft)
                called[library] = [] if is_linked else library._linking_libraries
                waiting += called[library]
        # Callers come first, as the linker drops a function that nothing calls yet.
        _, *self._linking_libraries = reversed(list(TopologicalSorter(called).static_order()))
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        # Numba's first, cheap pass only serves reference counts, which kernels do without.
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _DraftCompiler(compiler.Compiler):  # type: ignore[misc]
    library: Any = _Draft

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _KernelCompiler(_DraftCompiler):
    library = _Whole

    def compile_extra(self, function: Any) -> Any:
        was_on = gc.isenabled()
        gc.disable()  # Numba makes millions of objects, which each collection would walk
        try:
            return super().compile_extra(function)
        finally:
            if was_on:
                gc.enable()


_LEAN = {"_nrt": False, "no_cfunc_wrapper": True}
KERNEL_OPTIONS: dict[str, Any] = _LEAN | {"pipeline_class": _KernelCompiler}
INNER_OPTIONS: dict[str, Any] = _LEAN | {
    "pipeline_class": _DraftCompiler,
    "no_cpython_wrapper": True,
}


def ignore_constants(dispatcher: Any) -> None:
    """Numba would compile another copy for each constant that is passed as an argument."""
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda types, named: template(
        tuple(map(numba.types.unliteral, types)), named
    )


class Entries(Protocol):
    """Where the compiled versions of one kernel are kept."""

    def path(self, signature: Any, processor: str) -> Path: ...
    def claim(self, path: Path) -> AbstractContextManager[None]: ...
    def read(self, path: Path, rebuild: Callable[[bytes], Any]) -> Any: ...
    def write(self, path: Path, content: bytes) -> None: ...


class _Cache(caching.NullCache):  # type: ignore[misc]
    # Its methods convert compiled code, and use nothing that its constructor would look up.
    _convert = object.__new__(caching.CompileResultCacheImpl)

    def __init__(self, entries: Entries) -> None:
        self._entries = entries

    def path(self, signature: Any, context: Any) -> Path:
        return self._entries.path(signature, repr(context.codegen().magic_tuple()))

    def load_overload(self, signature: Any, context: Any) -> Any:
        def rebuild(content: bytes) -> Any:
            return self._convert.rebuild(context, pickle.loads(content))

        return self._entries.read(self.path(signature, context), rebuild)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        content = numba.core.serialize.dumps(self._convert.reduce(compiled))
        self._entries.write(self.path(signature, compiled.target_context), content)


def cache_in(dispatcher: Any, entries: Entries) -> None:
    dispatcher._cache, load_or_compile = _Cache(entries), dispatcher.compile

    def compile_once(signature: Any) -> Any:
        # Numba's lock comes first, as its holder may be about to claim a kernel that it calls.
        with compiler_lock.global_compiler_lock:
            if signature in dispatcher.overloads:
                return load_or_compile(signature)
            with entries.claim(dispatcher._cache.path(signature, dispatcher.targetctx)):
                return load_or_compile(signature)

    dispatcher.compile = compile_once
