"""Finds the modules that are the user's own, and not a library's."""

import ast
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import NamedTuple


class Module(NamedTuple):
    path: str
    source: bytes


def is_users(path: str) -> bool:
    """Whether a file belongs neither to the system, nor to Python, nor to an installed package."""
    path = os.path.realpath(path)
    is_library = any(f"/{name}/" in path for name in ("site-packages", "dist-packages", "__pycache__"))
    return not is_library and not f"{path}/".startswith(_other_folders())


@cache
def _other_folders() -> tuple[str, ...]:
    ours = Path(sys.modules["webtext"].__path__[0])
    folders: list[str | Path] = [
        sysconfig.get_path("stdlib"),
        ours,
        *ours.iterdir(),
        "/proc",
        "/sys",
        "/etc/ssl",
        "/usr/share/zoneinfo",
    ]
    return tuple(f"{os.path.realpath(folder)}/" for folder in folders)


def users_modules(names: Iterable[str]) -> dict[str, Module]:
    """Those of these modules that are the user's own, and all of the user's that they import in turn."""
    found: dict[str, Module] = {}
    waiting, seen = list(names), {"__main__", ""}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        if not (spec := _spec(name)):
            continue
        if spec.origin is None:  # a folder with no __init__.py
            found[name] = Module(f"{next(iter(spec.submodule_search_locations or ()))}/__init__.py", b"")
        elif spec.origin.endswith(".py"):
            found[name] = Module(spec.origin, Path(spec.origin).read_bytes())
            waiting += _imported_in(found[name].source, spec.parent or "")
    return found


def _spec(name: str) -> ModuleSpec | None:
    """Where a module of the user's lies. Nothing is imported to find out."""
    with suppress(ValueError, KeyError):  # a module that was made by hand has no spec
        if "." in name:
            parent = _spec(name.rpartition(".")[0])
            spec = PathFinder.find_spec(name, list((parent and parent.submodule_search_locations) or ()))
        else:
            spec = importlib.util.find_spec(name)
        if spec:
            place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
            return spec if os.path.exists(place) and is_users(place) else None
    return None


def _imported_in(source: bytes, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ImportError):  # the import itself will say so, if it is ever made
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)
