"""The decorators that turn a function into machine code. Not even numba is imported until a kernel is called.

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
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Widens any integer in a kernel. To mypy it gives an `int`, as an int64 is inside one.
as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]

_unregistered_helpers: list[Callable[..., Any]] = []  # numba learns of them when it next compiles a kernel


def kernel(function: Function) -> Function:
    """An entry point, called from Python and cached on disk. It may allocate and return arrays."""
    return cast(Function, _Kernel(function, counts_references=True))


def lean_kernel(function: Function) -> Function:
    """A `kernel` that neither allocates nor returns arrays, and so compiles and runs faster."""
    return cast(Function, _Kernel(function, counts_references=False))


def inlined(function: Function) -> Function:
    """A helper for kernels, free to call. It neither allocates nor returns arrays."""
    _unregistered_helpers.append(function)
    return function


def instruction(typer: Callable[..., Any]) -> Any:
    """Numba's `intrinsic`. `typer` gets the arguments' types, and returns a signature and a code emitter."""
    return _Instruction(typer)


class _Kernel:
    def __init__(self, function: Callable[..., Any], *, counts_references: bool) -> None:
        update_wrapper(self, function)
        self._function, self._counts_references = function, counts_references

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.dispatcher(*arguments, **keywords)

    @cached_property
    def dispatcher(self) -> Any:
        from webtext.kernels.compiler import keep_on_disk

        keep_on_disk(dispatcher := self._make_dispatcher(), self._function)
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        """Numba asks for this when one kernel calls another. Code from the disk can't be linked to."""
        return self._linkable._numba_type_

    @cached_property
    def _linkable(self) -> Any:
        return self._make_dispatcher()

    def _make_dispatcher(self) -> Any:
        from webtext.kernels.compiler import make_dispatcher

        return make_dispatcher(
            self._function, _unregistered_helpers, counts_references=self._counts_references
        )


class _Instruction:
    def __init__(self, typer: Callable[..., Any]) -> None:
        self.__wrapped__ = typer

    @cached_property
    def _numba_type_(self) -> Any:
        from webtext.kernels.compiler import intrinsic_type

        return intrinsic_type(self.__wrapped__)
