"""Leaves out the half of numba's work that our kernels do not need.

Numba optimizes a helper as a function and as a module, and turns it into machine code that nothing runs.
It does all that twice if both a kernel and another helper call it. Here a helper is compiled once for each
signature, as far as LLVM's IR, and the only full optimization is the kernel's, after inlining.
"""

import gc
from collections.abc import Callable
from functools import cache
from types import CodeType
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NopythonRewrites
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import lower_builtin


def register_inlined(**options: Any) -> Callable[..., Any]:
    """A decorator, used like `register_jitable(**options)`."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        @cache
        def compiler() -> Any:
            return numba.njit(pipeline_class=_HelperCompiler, **options)(function)._compiler  # type: ignore[attr-defined]

        @cache
        def compiled(argument_types: tuple[Any, ...]) -> Any:
            return compiler().compile(argument_types, None)

        class Typing(AbstractTemplate):
            key = staticmethod(function)

            def generic(self, args: Any, kws: Any) -> Any:
                parameters, argument_types = compiler().fold_argument_types(args, kws)
                return compiled(tuple(argument_types)).signature.replace(pysig=parameters)

        @lower_builtin(function, numba.types.VarArg(numba.types.Any))
        def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            result = compiled(signature.args)
            context.add_linking_libs([result.library])
            return context.call_internal(builder, result.fndesc, signature, arguments)

        infer_global(function, numba.types.Function(Typing))
        return function

    return register


class _HelperLibrary(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        """Only enough to make a function small before it is copied into its callers."""
        ll_module.data_layout = self._codegen._data_layout
        for function in ll_module.functions:
            if not function.is_declaration:
                passes = llvm.create_new_function_pass_manager()
                passes.add_sroa_pass()
                passes.add_simplify_cfg_pass()
                passes.add_instruction_combine_pass()
                passes.add_simplify_cfg_pass()
                passes.run(function, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        """The kernel's passes do this."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(Compiler):
    library_class = JITCodeLibrary

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # numba makes millions of objects, and keeps most of them
        try:
            return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()

    def define_pipelines(self) -> Any:
        idle: list[type] = []
        if not self.state.flags.nrt:  # so there are no array expressions to fuse
            idle.append(NopythonRewrites)
        if not any(isinstance(constant, CodeType) for constant in self.state.func_id.code.co_consts):
            idle.append(InlineClosureLikes)
        [pipeline] = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0] not in idle]
        return [pipeline]


class _HelperCompiler(KernelCompiler):
    library_class = _HelperLibrary

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        self.state.flags.no_compile = True
        return super().compile_extra(func)
