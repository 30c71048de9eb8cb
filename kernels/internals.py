"""Our cache of compiled code uses parts of numba that a new version may change. Kernels outlive that."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

import numba

_warned = False


def relying_on_internals(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, except that it returns None where numba is not as it expects."""

    @wraps(function)
    def guarded(*arguments: Any, **keywords: Any) -> Any:
        global _warned
        try:
            return function(*arguments, **keywords)
        except (AttributeError, ImportError, LookupError, TypeError, ValueError) as error:
            if not _warned:
                _warned = True
                message = f"with numba {numba.__version__}, each process compiles its own kernels ({error})"
                warnings.warn(message, RuntimeWarning, stacklevel=1)
            return None

    return guarded
