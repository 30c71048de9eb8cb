"""The decorators that turn a function into machine code. Nothing is compiled or loaded until its first call.

    @inlined
    def is_tab(byte: int) -> bool:
        return byte == 9

    @lean_kernel
    def count_tabs(strings: Strings, counts: np.ndarray) -> None:
        for row in range(len(counts)):
            for position in range(strings.offsets[row], strings.offsets[row + 1]):
                counts[row] += is_tab(strings.data[position])

Kernels release the GIL, and check neither bounds nor division by zero. Global numbers and arrays are frozen
into the code. Each new combination of argument types compiles again, and a read-only array is its own type.

Compile time goes mostly on numpy's functions and on slice assignment: leave those to the Python caller.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

from webtext.kernels.internals import relying_on_internals

Function = TypeVar("Function", bound=Callable[..., Any])

# Widens any integer in a kernel. To mypy it gives an `int`, as an int64 is inside one.
as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]


def kernel(function: Function) -> Function:
    """An entry point, called from Python and cached on disk. It may allocate and return arrays."""
    return _entry_point(function, counts_references=True)


def lean_kernel(function: Function) -> Function:
    """A `kernel` that neither allocates nor returns arrays, and so compiles and runs faster."""
    return _entry_point(function, counts_references=False)


def inlined(function: Function) -> Function:
    """A helper for kernels, free to call. It neither allocates nor returns arrays."""
    return register_jitable(forceinline=True, _nrt=False, error_model="numpy")(function)


def _entry_point(function: Function, *, counts_references: bool) -> Function:
    options: dict[str, Any] = {"_nrt": counts_references, "no_cfunc_wrapper": True}
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    _keep_on_disk(dispatcher, function)
    return dispatcher


@relying_on_internals
def _keep_on_disk(dispatcher: Any, function: Callable[..., Any]) -> None:
    from webtext.kernels.code_cache import CodeCache

    dispatcher._cache = CodeCache(function)
