"""A numba compiler for the parts of kernels, which leaves optimising and machine code to the kernel.

numba would do both for each part, together with all the parts below it, and then again at every level above. But a
part only ever runs as a copy within its kernel, so that work is lost. It would be a third of all compiling.
"""

from collections.abc import Callable
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):
    """LLVM code that can be linked into other code, and cannot be run."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class PartCompiler(Compiler):
    """The `pipeline_class` for a function that Python never calls."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx  # It is a copy that serves only this function.
        self.state.library = _LinkOnlyLibrary(context.codegen(), function.__qualname__)
        context.get_executable = _placeholder
        return super().compile_extra(function)


def _placeholder(*_: Any) -> Callable[[], None]:
    """numba tells compiled functions apart by their entry points, which must be distinct built-in functions."""
    return [].clear
