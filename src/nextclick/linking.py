"""Optimising each kernel once, as a whole, for nextclick.compiled.

Numba optimises and emits every inner function by itself, and again inside each caller. Here inner
functions stay drafts until a kernel links them in. That halves LLVM's work, and lets LLVM drop
the many fields of a named tuple that a function does not read.
"""

import gc
from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler


class _Draft(codegen.JITCodeLibrary):  # type: ignore[misc]
    @property
    def codegen(self) -> Any:
        """Once linked, a draft has no machine code in which Numba could note its environment."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Whole(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        # Numba's first, cheap pass only serves reference counts, which kernels do without.
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class DraftCompiler(compiler.Compiler):  # type: ignore[misc]
    library: Any = _Draft

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class KernelCompiler(DraftCompiler):
    library = _Whole

    def compile_extra(self, function: Any) -> Any:
        was_on = gc.isenabled()
        gc.disable()  # Numba makes millions of objects, which each collection would walk
        try:
            return super().compile_extra(function)
        finally:
            if was_on:
                gc.enable()
