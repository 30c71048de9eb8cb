"""Hands kernels to numba. Only a process that calls a kernel imports this."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
from numba.core.compiler import Compiler
from numba.core.registry import cpu_target
from numba.extending import intrinsic, register_jitable

from webtext.kernels.internals import relying_on_internals

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS = _OPTIONS | {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True}


def make_dispatcher(
    function: Callable[..., Any], unregistered_helpers: list[Callable[..., Any]], *, counts_references: bool
) -> Any:
    start = partial(_start_compiler, unregistered_helpers)
    options: dict[str, Any] = _OPTIONS | {"nogil": True, "_nrt": counts_references, "pipeline_class": start}
    return numba.njit(**options)(function)


def intrinsic_type(typer: Callable[..., Any]) -> Any:
    registered = intrinsic(typer)
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(registered)


@relying_on_internals
def keep_on_disk(dispatcher: Any, function: Callable[..., Any]) -> None:
    from webtext.kernels.code_cache import CodeCache

    dispatcher._cache = CodeCache(function)


def _start_compiler(unregistered_helpers: list[Callable[..., Any]], *arguments: Any) -> Compiler:
    """Numba calls this for each kernel that is not in the cache."""
    compiler_class, register = _choose_compiler()
    while unregistered_helpers:
        register(**_HELPER_OPTIONS)(unregistered_helpers.pop())
    return compiler_class(*arguments)


@cache
def _choose_compiler() -> tuple[type[Compiler], Callable[..., Any]]:
    """Ours if it works with this version of numba, or else numba's own, which takes twice as long."""
    try:
        from webtext.kernels.shortcuts import KernelCompiler, register_inlined

        helper = register_inlined(**_HELPER_OPTIONS)(lambda number: number + 1)
        numba.njit(**_OPTIONS, pipeline_class=KernelCompiler)(lambda: helper(1))()
    except Exception:
        return Compiler, register_jitable
    return KernelCompiler, register_inlined
