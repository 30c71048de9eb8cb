"""Settings from presets, TOML files and KEY=VALUE, and back to TOML."""

import difflib
import json
import math
import os
import re
import textwrap
import tomllib
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from webtext.schemas.errors import UsageError
from webtext.schemas.settings import Settings

_PRESETS = files("webtext.schemas") / "presets"
PRESETS = sorted(
    file.name.removesuffix(".toml") for file in _PRESETS.iterdir() if file.name.endswith(".toml")
)


class _Setting(NamedTuple):
    kinds: tuple[inspect.Type, ...]
    description: str
    secret: bool

    def takes(self, *kinds: type) -> bool:
        return any(isinstance(kind, kinds) for kind in self.kinds)


def load_settings(
    preset: str | None = None,
    config: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    read: Callable[[str], bytes] = lambda path: Path(path).read_bytes(),
) -> Settings:
    """The defaults, then the preset, then the file, then `overrides`, whose keys may be dotted."""
    values: dict[str, Any] = {}
    if preset is not None:
        if preset not in PRESETS:
            raise UsageError(f"there is no preset {preset!r}: choose from {', '.join(PRESETS)}")
        values |= _flatten(tomllib.loads((_PRESETS / f"{preset}.toml").read_text()))
    if config is not None:
        try:
            values |= _flatten(_parse_toml(read(os.path.expanduser(config)).decode("utf-8-sig")))
        except UnicodeDecodeError:
            raise UsageError(f"{config} is not UTF-8 text: save it as UTF-8") from None
        except UsageError as error:
            raise UsageError(f"{config}: {error}") from None
        except OSError as error:
            raise UsageError(f"can't read the settings in {config}: {error.strerror}") from None
    values |= _flatten(overrides or {})
    nested: dict[str, Any] = {}
    for key, value in values.items():
        _table_of(key, nested)[key.rpartition(".")[2]] = _as_meant(key, value)
    try:
        return msgspec.convert(nested, Settings, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        key = place.rstrip("`").partition("[")[0]
        kinds = _settings()[key].kinds if key in _settings() else ()
        kinds = tuple(getattr(kind, "item_type", kind) for kind in kinds)
        choices = [repr(value) for kind in kinds for value in getattr(kind, "values", ())]
        hint = f": choose from {', '.join(choices)}" if choices else ""
        if any(isinstance(kind, inspect.DateType) for kind in kinds):
            hint = ": write a day as 2017-12-31"
        if isinstance(values.get(key), str) and not _settings()[key].secret:
            problem = problem.replace("got `str`", f"got {values[key]!r}")
        raise UsageError(f"{key or 'settings'}: {problem[0].lower()}{problem[1:]}{hint}") from None


def parse_assignment(assignment: str) -> tuple[str, Any]:
    """`KEY=VALUE`, where the value is TOML or a bare string."""
    key, equals, text = (piece.strip() for piece in assignment.partition("="))
    if not equals:
        raise UsageError(f"--set takes KEY=VALUE, but {key!r} has no value")
    if text.encode(errors="ignore").decode() != text:
        raise UsageError(f"--set {key}: the value is not UTF-8 text")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return key, text
    wants_text = key in _settings() and _settings()[key].takes(inspect.StrType, inspect.CollectionType)
    return key, text if wants_text and not isinstance(value, str | list) else value


def publishable(settings: Settings) -> dict[str, Any]:
    """The settings as plain data, with no credential."""
    nested = json.loads(msgspec.json.encode(settings))
    for key, setting in _settings().items():
        table, name = _table_of(key, nested), key.rpartition(".")[2]
        if setting.secret and table[name]:
            table[name] = "(withheld)"
    return nested


def as_toml(settings: Settings) -> str:
    """Every setting under its description. Those with no value are commented out."""
    nested = publishable(settings)
    tables: dict[str, str] = {}
    for key, setting in _settings().items():
        table, _, name = key.rpartition(".")
        value = _table_of(key, nested)[name]
        comment = textwrap.fill(setting.description, 100, initial_indent="# ", subsequent_indent="# ")
        line = f"# {name} =" if value is None else f"{name} = {json.dumps(value, ensure_ascii=False)}"
        tables[table] = tables.get(table, f"[{table}]") + f"\n{comment}\n{line}"
    return "\n\n".join(tables.values()) + "\n"


@cache
def _settings() -> dict[str, _Setting]:
    def walk(section: Any, prefix: str) -> Iterator[tuple[str, _Setting]]:
        for field in section.fields:
            kind = field.type.type if isinstance(field.type, inspect.Metadata) else field.type
            if isinstance(kind, inspect.StructType):
                yield from walk(kind, f"{prefix}{field.name}.")
                continue
            kinds = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
            secret = "secret" in (field.type.extra or {})
            yield prefix + field.name, _Setting(kinds, field.type.extra_json_schema["description"], secret)

    return dict(walk(inspect.type_info(Settings), ""))


def _parse_toml(text: str) -> dict[str, Any]:
    """A fault names any curly quote or special space on its line, as those are hard to see."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        odd = re.search(r"[‘’“”„\u200b]|[^\S\x00-\x7f\x85]", line)
        hint = f": retype the {unicodedata.name(odd[0]).lower()} on that line" if odd else ""
        raise UsageError(f"{error}{hint}") from None


def _flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in table.items():
        key = prefix + name
        if key in _settings():
            flat[key] = value
        elif isinstance(value, Mapping):
            flat |= _flatten(value, f"{key}.")
        else:
            raise UsageError(f"there is no setting {key}: {_suggestion(key)}")
    return flat


def _suggestion(key: str) -> str:
    same_name = [known for known in _settings() if known.endswith(f".{key.rpartition('.')[2]}")]
    close = difflib.get_close_matches(key, same_name or _settings(), n=1, cutoff=0 if same_name else 0.6)
    return f"did you mean {close[0]}?" if close else "`webtext config` lists them all"


def _table_of(key: str, nested: dict[str, Any]) -> dict[str, Any]:
    for name in key.split(".")[:-1]:
        nested = nested.setdefault(name, {})
    return nested


def _as_meant(key: str, value: Any) -> Any:
    """Reads "none" as no value, and "a, b" or "[a, b]" (whose quotes a shell ate) as a list."""
    setting = _settings()[key]
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise UsageError(f"{key}: expected a finite number")
    is_none = isinstance(value, str) and value.lower() == "none"
    if is_none and setting.takes(inspect.NoneType):
        return None
    if isinstance(value, str) and setting.takes(inspect.CollectionType):
        items = [] if is_none else re.sub(r"^\[(.*)\]$", r"\1", value).split(",")
        return [item.strip() for item in items if item.strip()]
    if isinstance(value, list | tuple):
        return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in value]
    return value
