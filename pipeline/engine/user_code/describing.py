"""Pickles a function or class from a script or a notebook, and tells whether it or its data have changed."""

import dis
import io
import sys
from collections.abc import Callable, Iterator
from functools import _lru_cache_wrapper, cached_property, lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from webtext.kernels import bytecode


class Pickler(cloudpickle.Pickler):
    """Also takes a script's cached functions along, which cloudpickle only names."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _lru_cache_wrapper) and _is_nowhere_to_import(value):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, cached_property):  # it holds a lock
            return cached_property, (value.func,), {"attrname": value.attrname}
        return super().reducer_override(value)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Callable[..., Any]:
    return lru_cache(**parameters)(function)


def _is_nowhere_to_import(value: Any) -> bool:
    return value.__module__ == "__main__" or value.__module__ not in sys.modules or "<" in value.__qualname__


class Describer(Pickler):
    """Writes bytes that differ when the code or its data do, and not from one run of a script to the next.

    A pickle would: it holds a set's order, a random number for each class, and a notebook cell's file name.
    """

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()
        self._seen: set[int] = set()

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, CodeType):
            self.modules.update(_imported_by(value))
            return bytecode.contents(value)
        if not isinstance(value, FunctionType | type):
            return None
        self.modules.add(value.__module__)
        if id(value) in self._seen or not _is_nowhere_to_import(value):
            return f"{value.__module__}:{value.__qualname__}"
        self._seen.add(id(value))
        if isinstance(value, type):
            skipped = ("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl")
            return [value.__bases__, {key: item for key, item in vars(value).items() if key not in skipped}]
        return [bytecode.contents(value), vars(value)]


def _imported_by(code: CodeType) -> Iterator[str]:
    module = ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            yield (module := instruction.argval)
        elif instruction.opname == "IMPORT_FROM":
            yield f"{module}.{instruction.argval}"
