"""A worker's side: loads a user's code once, calls it, and notes the files and variables that it reads."""

import os
import pickle
import sys
import traceback
from collections.abc import Callable, Mapping
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from typing import Any, NamedTuple

import pyarrow as pa

from webtext.pipeline.engine.records import stamps
from webtext.pipeline.engine.user_code.modules import Module, is_users
from webtext.pipeline.engine.user_code.watching import watching, written
from webtext.schemas.errors import WebtextError


class UserCode(NamedTuple):
    """A function or class as it travels with the job."""

    name: str
    pickled: bytes
    modules: Mapping[str, Module]  # the user's own that it needs, by name
    digest: str  # differs whenever its code or theirs does
    package: str  # the top of the module that holds it, which may be installed

    def identity(self) -> str:
        return self.digest


class Loaded:
    """Calls a user's function, or the one object of their class that this process makes."""

    def __init__(self, code: UserCode) -> None:
        self.name, self._opened = code.name, dict[str, str | None]()
        self._importer, self._modules = _Importer(code.modules), set(code.modules)
        self._package = code.package
        try:
            with self._importer, watching(_opened_by_imports, code.package):
                target = pickle.loads(code.pickled)
            with self._importer, watching(self._opened, self._package):
                self._target = target() if isinstance(target, type) else target
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            raise WebtextError(f"{code.name} could not start: it raised {describe_error(error)}") from error

    def __call__(self, argument: Any) -> Any:
        with self._importer, watching(self._opened, self._package):
            return self._target(argument)

    @property
    def opened(self) -> dict[str, str | None]:
        """For `task.depend_on`. A file that the code wrote, such as a log, does not count.

        Code that shares a module shares its files, as the module may keep what it has read for the next call.
        """
        opened = dict(_opened_by_imports)
        for other in _loaded.values():
            opened |= other._opened if other._modules & self._modules else {}
        return {path: stamp for path, stamp in (opened | self._opened).items() if path not in written}


_loaded: dict[tuple[str, str], Loaded] = {}
_opened_by_imports: dict[str, str | None] = {}  # shared, as a module is imported only once for all its steps


def load(code: UserCode) -> Loaded:
    for stale in [key for key, loaded in _loaded.items() if stamps(loaded.opened) != loaded.opened]:
        del _loaded[stale]
    if (key := (code.name, code.digest)) not in _loaded:
        _loaded[key] = Loaded(code)
    return _loaded[key]


def unload() -> None:
    _loaded.clear()


def call_on(documents: pa.Table, function: Callable[[pa.Table], Any], name: str) -> Any:
    """`function(documents)`. An error names a document that fails it alone, if there is one."""
    try:
        return function(documents)
    except (WebtextError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        failure = error
    middle = len(documents) // 2
    for half in (documents[:middle], documents[middle:]) if middle else ():
        call_on(half, function, name)
    raise WebtextError(
        f"{name}, on {describe_batch(documents)}, raised {describe_error(failure)}"
    ) from failure


def describe_batch(documents: pa.Table) -> str:
    others = f" and the {len(documents) - 1:,} after it" if len(documents) > 1 else ""
    return f"document {documents['id'][0]}{others}"


def describe_error(error: BaseException) -> str:
    """With the last line of the user's that it passed through."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    frames = [frame for frame in frames if frame.filename.endswith(".py") or frame.filename.startswith("<i")]
    place = f" ({os.path.basename(frames[-1].filename)}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


class _Importer(SourceLoader):
    """Serves the user's modules as the driver read them, so a worker needs no copy and has no stale one."""

    def __init__(self, modules: Mapping[str, Module]) -> None:
        self._modules, self._sources = modules, dict(modules.values())

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return spec_from_file_location(name, loader=self) if name in self._modules else None

    def get_filename(self, name: str) -> str:
        return self._modules[name].path

    def get_data(self, path: str) -> bytes:
        if path in self._sources:
            return self._sources[path]
        with open(path, "rb") as file:  # for pkgutil.get_data
            return file.read()
