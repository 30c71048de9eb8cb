"""The driver's side: finds a user's function or class, and packs it with the modules that it imports."""

import hashlib
import importlib
import importlib.util
import io
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from webtext.pipeline.engine.user_code.describing import Describer, Pickler
from webtext.pipeline.engine.user_code.modules import users_modules
from webtext.pipeline.engine.user_code.running import UserCode
from webtext.schemas.errors import UsageError


def name_objects(values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, UserCode]]:
    """Settings from Python may hold functions and classes. Returns them with names in their place."""
    packed: dict[str, UserCode] = {}

    def named(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: named(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(named, value))
        if not callable(value):
            return value
        owner = _owner(value)
        name = f"{owner.__module__}:{owner.__name__}"
        code = pack(name, value)
        if packed.get(name, code).digest != code.digest:  # two lambdas, or two objects of one class
            code = code._replace(name=f"{name}#{len(packed) + 1}")
        packed[code.name] = code
        return code.name

    return named(values), packed


def find(name: str, setting: str, given: Mapping[str, UserCode]) -> UserCode:
    """What "module:name" stands for. The module is installed, or lies in the current folder."""
    if name in given:
        return given[name]
    module, _, path = name.partition(":")
    parts = *module.split("."), *path.split(".")
    if not all(map(str.isidentifier, parts)) or module.endswith(".py"):
        raise UsageError(f'{setting}: write {name!r} as "module:function", with no path and no ".py"')
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        importlib.invalidate_caches()
        found: Any = reduce(getattr, path.split("."), importlib.import_module(module))
    except Exception as error:
        raise UsageError(f"{setting}: can't load {name}: {type(error).__name__}: {error}") from error
    if not callable(found):
        raise UsageError(f"{setting}: {name} is not a function or a class")
    return pack(name, found if module == "__main__" else _ByName(module, path), module)


class _ByName:
    """Unpickles as what a module has under a name, even if that object itself can't be pickled."""

    def __init__(self, module: str, path: str) -> None:
        self._name = f"{module}:{path}"

    def __reduce__(self) -> tuple[Any, ...]:
        return resolve_name, (self._name,)


def _owner(target: Any) -> Any:
    """The function or class that gives a callable its name."""
    target = getattr(target, "func", target)
    return target if hasattr(target, "__name__") else type(target)


def pack(name: str, target: Any, home: str | None = None) -> UserCode:
    home = home or _owner(target).__module__
    pickled, content = io.BytesIO(), io.BytesIO()
    describer = Describer(content)
    try:
        Pickler(pickled).dump(target)
        describer.dump(target)
    except Exception as error:
        raise UsageError(
            f"{name} can't be sent to the workers ({error}): open such things in a class's __init__"
        ) from error
    modules = users_modules([home, *sorted(describer.modules)])
    for module in sorted(modules):
        content.write(modules[module].source)
    if home != "__main__" and (file := getattr(sys.modules.get(home), "__file__", None)):
        with suppress(OSError):
            content.write(Path(file).read_bytes())  # it may be installed, and so is not among `modules`
    digest = hashlib.sha256(content.getvalue()).hexdigest()
    return UserCode(name, pickled.getvalue(), modules, digest, home.partition(".")[0])
