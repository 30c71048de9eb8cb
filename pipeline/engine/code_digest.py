"""A digest of the code that a stage runs, so that an upgrade reaches the work that users have stored."""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import xxhash

_ROOT = Path(__file__).parents[2]
# Parsing every module would add a second to each build, and our imports have only these two forms.
_IMPORT = re.compile(r"^ *(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*\)|.*))", re.MULTILINE)
_TRANSPORT = ("webtext.pipeline.engine.executors", "webtext.pipeline.io.storage")  # these change no result
_PACKAGES = {"fasttext": "fasttext-community"}  # libraries that are installed under another name


def code_digest(modules: Iterable[str]) -> str:
    """Covers these modules, all of ours that they import, the data beside those, and libraries' versions."""
    reached, waiting = set(), list(modules)
    digest = xxhash.xxh3_128()
    for name in sorted(name for name in waiting if not name.startswith("webtext.")):
        digest.update(inspect.getsource(sys.modules[name]).encode())
    while waiting:
        if (name := waiting.pop()) not in reached and not name.startswith(_TRANSPORT):
            reached.add(name)
            waiting += _imports(name)
    paths = sorted(filter(None, map(_path, reached)))
    for path in (
        *paths,
        *(file for folder in sorted({path.parent for path in paths}) for file in _data(folder)),
    ):
        digest.update(_checksum(path))
    for library in sorted(
        {name.partition(".")[0] for name in reached} - {"webtext", *sys.stdlib_module_names}
    ):
        digest.update(_version(library).encode())
    return digest.hexdigest()


@cache
def _path(module: str) -> Path | None:
    if not module.startswith("webtext."):
        return None
    stem = _ROOT.joinpath(*module.split(".")[1:])
    return next(filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py")), None)


@cache
def _imports(module: str) -> list[str]:
    """With names that may be no modules, as `from a import b` does not tell."""
    return list(_imported_names(path.read_text("utf-8"))) if (path := _path(module)) else []


def _imported_names(source: str) -> Iterator[str]:
    for whole, package, members in _IMPORT.findall(source):
        yield whole or package
        if package.startswith("webtext"):
            yield from (f"{package}.{member}" for member in re.findall(r"\w+", members))


@cache
def _data(folder: Path) -> list[Path]:
    """Models and tables."""
    files = (path for path in sorted(folder.iterdir()) if path.suffix != ".py" and path.is_file())
    return [path for path in files if not path.name.startswith(".")]


@cache
def _checksum(path: Path) -> bytes:
    return xxhash.xxh3_128_digest(path.read_bytes())


@cache
def _version(library: str) -> str:
    with suppress(PackageNotFoundError):
        return f"{library} {version(_PACKAGES.get(library, library))}"
    return ""
