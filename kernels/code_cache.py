"""Keeps compiled kernels on disk.

Numba's own cache watches only the kernel's file, so it goes stale when a helper or a constant changes in
another. Here a file's name is a digest of all that went into the code, so it is never stale, and
processes that compile at once can only write the same thing.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from inspect import unwrap
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from webtext.kernels import bytecode, watching
from webtext.kernels.file_cache import FileCache
from webtext.kernels.internals import relying_on_internals


class CodeCache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        _check_numba()
        self.function = function
        self._files = FileCache(function.__code__.co_filename)

    @relying_on_internals
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for data in self._files.read(self._file_name(sig, target_context.codegen())):
            with suppress(EOFError, pickle.UnpicklingError):
                payload = pickle.loads(data)
                if b"NRT_" in data:  # it calls numba's allocator, which takes 15 ms to set up
                    rtsys.initialize(target_context)
                return CompileResult._rebuild(target_context, *payload)
        watching.tell(1)
        return None

    @relying_on_internals
    def save_overload(self, sig: Any, cres: Any) -> None:
        watching.tell(-1)
        if cres.library.has_dynamic_globals:
            raise RuntimeError(
                f"{self.function.__name__} reads a global array over 1 MB: pass it as an argument"
            )
        *payload, environments = cres._reduce()
        used = [each for each in environments if each.consts]  # to load one imports its module
        self._files.write(self._file_name(sig, cres.codegen), dumps((*payload, used)))

    def _file_name(self, signature: Any, codegen: Any) -> str:
        toolchain = (sys.version, numba.__version__, np.__version__, codegen.magic_tuple())
        options = (os.environ.get("NUMBA_BOUNDSCHECK"), Path(__file__).with_name("compiling.py").read_bytes())
        layout = [_layout(argument) for argument in signature]
        digest = hashlib.sha256(repr((toolchain, options, layout)).encode())
        for ingredient in _ingredients(self.function, set()):
            digest.update(ingredient)
        return f"{self.function.__name__}-{digest.hexdigest()[:32]}.kernel"


@cache
def _check_numba() -> None:
    """To set or override a name that numba no longer uses would do nothing, in silence."""
    its_cache = numba.njit(lambda: None)._cache  # type: ignore[attr-defined]
    if not (hasattr(its_cache, "load_overload") and hasattr(its_cache, "save_overload")):
        raise AttributeError("its cache has other methods")


def _layout(numba_type: Any) -> object:
    """A type's name, and what the name leaves out: where a named tuple lives, and its fields' names."""
    home = getattr(getattr(numba_type, "instance_class", None), "__module__", None)
    members = [_layout(member) for member in getattr(numba_type, "types", ())]
    return str(numba_type), home, getattr(numba_type, "fields", None), members


def _ingredients(value: Any, seen: set[int], names: tuple[str, ...] = ()) -> Iterator[bytes]:
    """The code of a function, and of every helper and constant that it reaches. `names` are those it uses."""
    value = unwrap(value) if callable(value) else value
    if isinstance(value, FunctionType | ModuleType | type):
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__
        yield f"{home}.{value.__name__}{getattr(value, '_fields', '')}".encode()
        if home.partition(".")[0] in {"numpy", "numba", "llvmlite", *sys.stdlib_module_names}:
            return
    if isinstance(value, FunctionType) and id(value) not in seen:
        seen.add(id(value))
        names = tuple(name for code in bytecode.nested(value.__code__) for name in code.co_names)
        yield from _ingredients(bytecode.contents(value), seen, names)
    elif isinstance(value, CellType):
        yield from _ingredients(value.cell_contents, seen, names)
    elif isinstance(value, ModuleType):
        members = [vars(value).get(name) for name in names]
        yield from _ingredients(tuple(each for each in members if not isinstance(each, ModuleType)), seen)
    elif isinstance(value, CodeType):
        yield from _ingredients(bytecode.contents(value), seen)
    elif isinstance(value, tuple):
        for member in value:
            yield from _ingredients(member, seen, names)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif isinstance(value, frozenset):
        yield repr(sorted(value)).encode()
    elif not isinstance(value, FunctionType):
        yield repr(value).encode() + b","
