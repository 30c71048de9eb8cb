"""Keeps compiled kernels on disk.

Numba's own cache watches only the kernel's file, so it goes stale when a helper or a constant changes in
another. Here a file's name is a digest of all that went into the code, so it is never stale, and
processes that compile at once can only write the same thing.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from inspect import unwrap
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from webtext.kernels import bytecode, watching
from webtext.kernels.file_cache import FileCache
from webtext.kernels.internals import relying_on_internals

_LIBRARIES = {"numpy", "numba", "llvmlite", *sys.stdlib_module_names}  # their versions stand for their code
_PLAIN_TYPES = {str, bytes, int, float, bool, type(None)}


class CodeCache(NullCache):
    def __init__(self, function: Any) -> None:
        _check_numba()
        self.function = function
        self._files = FileCache(function.__code__.co_filename)

    @relying_on_internals
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        name = self._file_name(sig, target_context.codegen())
        if result := self._load(name, target_context):
            return result
        watching.tell(1)
        self._files.lock(name)  # another process may be compiling the same
        if result := self._load(name, target_context):
            self._files.unlock()
            watching.tell(-1)
        return result

    def _load(self, name: str, target_context: Any) -> Any:
        for data in self._files.read(name):
            with suppress(EOFError, pickle.UnpicklingError):
                payload = pickle.loads(data)
                if b"NRT_" in data:  # it calls numba's allocator, which takes 15 ms to set up
                    rtsys.initialize(target_context)
                return CompileResult._rebuild(target_context, *payload)
        return None

    @relying_on_internals
    def save_overload(self, sig: Any, cres: Any) -> None:
        watching.tell(-1)
        try:
            if cres.library.has_dynamic_globals:
                raise RuntimeError(
                    f"{self.function.__name__} reads a global array over 1 MB: pass it as an argument"
                )
            (name, kind, (machine_code, _)), *payload, environments = cres._reduce()
            library = name, kind, (machine_code, _bitcode_naming(cres.fndesc.llvm_cpython_wrapper_name))
            used = [each for each in environments if each.consts]  # to load one imports its module
            self._files.write(self._file_name(sig, cres.codegen), dumps((library, *payload, used)))
        finally:
            self._files.unlock()

    def _file_name(self, signature: Any, codegen: Any) -> str:
        toolchain = (sys.version, numba.__version__, np.__version__, codegen.magic_tuple())
        options = (os.environ.get("NUMBA_BOUNDSCHECK"), _compiler_digest())
        layout = [_layout(argument) for argument in signature]
        digest = hashlib.sha256(repr((toolchain, options, layout)).encode())
        reached = [self.function]
        for function in reached:
            own_digest, callees = _describe(function)
            digest.update(own_digest)
            reached += [callee for callee in callees if callee not in reached]
        return f"{self.function.__name__}-{digest.hexdigest()[:32]}.kernel"


def _bitcode_naming(entry_point: str) -> bytes:
    """In place of the kernel's own, which is slow to load. Numba reads it only for the names it defines."""
    return llvm.parse_assembly(f'define void @"{entry_point}"() {{ unreachable }}').as_bitcode()


@cache
def _compiler_digest() -> str:
    sources = (Path(__file__).with_name(f"{name}.py") for name in ("compiling", "compiler", "shortcuts"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()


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


@cache
def _describe(function: FunctionType) -> tuple[bytes, tuple[FunctionType, ...]]:
    """A digest of a function's own code and constants, and the helpers that it reaches directly."""
    names = tuple(name for code in bytecode.nested(function.__code__) for name in code.co_names)
    digest, callees = hashlib.sha256(), dict[FunctionType, None]()
    for ingredient in _ingredients(bytecode.contents(function), names):
        if isinstance(ingredient, FunctionType):
            callees[ingredient] = None
        else:
            digest.update(ingredient)
    return digest.digest(), tuple(callees)


def _ingredients(value: Any, names: tuple[str, ...] = ()) -> Iterator[bytes | FunctionType]:
    """The constants and functions in a value. Of a module, only `names` count."""
    value = unwrap(value)
    if isinstance(value, FunctionType | ModuleType | type):
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__
        yield f"{home}.{value.__name__}{getattr(value, '_fields', '')}".encode()
        if home.partition(".")[0] in _LIBRARIES:
            return
    if isinstance(value, FunctionType):
        yield value
    elif isinstance(value, CellType):
        yield from _ingredients(value.cell_contents, names)
    elif isinstance(value, ModuleType):
        members = [vars(value).get(name) for name in names]
        yield from _ingredients(tuple(each for each in members if not isinstance(each, ModuleType)))
    elif isinstance(value, CodeType):
        yield from _ingredients(bytecode.contents(value))
    elif isinstance(value, tuple) and not _PLAIN_TYPES.issuperset(map(type, value)):
        for member in value:
            yield from _ingredients(member, names)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif isinstance(value, frozenset):
        yield repr(sorted(value)).encode()
    else:
        yield repr(value).encode() + b","
