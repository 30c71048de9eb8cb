"""What decides how a function behaves. Compiled kernels and users' steps are both known by a digest of this.

Line numbers and file names are left out, so moving a function changes nothing.
"""

from collections.abc import Iterator
from dis import EXTENDED_ARG, opmap
from types import CodeType, FunctionType
from typing import Any

_LOAD_GLOBAL, _LOAD_NAME = opmap["LOAD_GLOBAL"], opmap["LOAD_NAME"]


def contents(value: FunctionType | CodeType) -> tuple[Any, ...]:
    """One level deep: the caller goes on into the functions, code and data among them."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names, value.co_varnames
    names = dict.fromkeys(name for code in nested(value.__code__) for name in _globals_read(code))
    used = tuple((name, value.__globals__[name]) for name in names if name in value.__globals__)
    return value.__code__, used, value.__closure__, value.__defaults__, value.__kwdefaults__


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code itself, and that of the functions and classes which it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def _globals_read(code: CodeType) -> Iterator[str]:
    """`dis` gives the same, but would add a fifth of a second to each worker's start."""
    argument = 0
    for operation, byte in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        argument |= byte
        if operation in (_LOAD_GLOBAL, _LOAD_NAME):
            yield code.co_names[argument >> (operation == _LOAD_GLOBAL)]
        argument = argument << 8 if operation == EXTENDED_ARG else 0
