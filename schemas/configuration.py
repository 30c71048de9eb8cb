"""Settings from presets, TOML files and KEY=VALUE, and back to TOML."""

import difflib
import json
import math
import os
import re
import textwrap
import tomllib
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple, get_type_hints

import msgspec
from msgspec import inspect

from webtext.schemas.errors import UsageError
from webtext.schemas.settings import SOURCE_SECTIONS, Settings
from webtext.schemas.settings.select import NO_EFFECT

_PRESETS = files("webtext.schemas") / "presets"
PRESETS = sorted(
    file.name.removesuffix(".toml") for file in _PRESETS.iterdir() if file.name.endswith(".toml")
)
WITHHELD = "(withheld)"
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")  # of a table that the user names, such as a source
_WORDS: dict[type, str] = {
    inspect.BoolType: "true or false",
    inspect.DateType: "a day such as 2017-12-31",
    inspect.NoneType: '"none"',
}
_POWERS = {"k": 3, "m": 6, "b": 9, "t": 12}  # of ten, as in a budget of 1.5B tokens


class _Setting(NamedTuple):
    annotation: Any
    kinds: tuple[inspect.Type, ...]
    description: str
    marks: set[str]  # "secret" is never shown, and "personal" is not published

    def takes(self, *kinds: type) -> bool:
        return any(isinstance(kind, kinds) for kind in self.kinds)


def load_settings(
    preset: str | None = None,
    config: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    read: Callable[[str], bytes] = lambda path: Path(path).read_bytes(),
    base: Mapping[str, Any] | None = None,
) -> Settings:
    """The defaults, then `base`, the preset, the file and `overrides`. Keys may be dotted."""
    values = _flatten(base or {})
    if preset is not None:
        if preset not in PRESETS:
            raise UsageError(f"there is no preset {preset!r}: choose from {', '.join(PRESETS)}")
        values |= _flatten(tomllib.loads((_PRESETS / f"{preset}.toml").read_text()))
    if config is not None:
        try:
            given = _parse_toml(read(os.path.expanduser(config)).decode("utf-8-sig"))
            given.pop("recipe", None)  # in a published recipe, this table identifies the inputs
            values |= _flatten(given)
        except UnicodeDecodeError:
            raise UsageError(f"{config} is not UTF-8 text: save it as UTF-8") from None
        except UsageError as error:
            raise UsageError(f"{config}: {error}") from None
        except OSError as error:
            raise UsageError(f"can't read the settings in {config}: {error.strerror}") from None
    values = _with_entries(_overridden(values, overrides or {}))
    for key, value in values.items():
        _check(key, value)
    nested: dict[str, Any] = {}
    for key, value in _with_inherited(values).items():
        _table_of(key, nested)[key.rpartition(".")[2]] = value
    try:
        return msgspec.convert(nested, Settings, strict=False)
    except msgspec.ValidationError as error:  # a rule that spans several settings
        problem, _, place = str(error).partition(" - at `$.")
        table = place.rstrip("`").replace("[...]", ".NAME") or "settings"
        prefix = "" if problem.startswith((f"{table}.", "splits.")) else f"{table}: "
        raise UsageError(f"{prefix}{problem[0].lower()}{problem[1:]}") from None


def _overridden(values: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`splits.NAME = "none"` drops that split, which a build would otherwise remember for good."""
    dropped = [key for key in overrides if re.fullmatch(r"splits\.[^.]+", key) and _is_none(overrides[key])]
    prefixes = tuple(f"{key}." for key in dropped)
    kept = {key: value for key, value in values.items() if not key.startswith(prefixes)}
    return kept | _flatten({key: value for key, value in overrides.items() if key not in dropped})


def _is_none(value: Any) -> bool:
    return isinstance(value, str) and value.lower() == "none"


def _with_entries(given: Mapping[str, Any]) -> dict[str, Any]:
    """Each value as it is meant. A key such as `select.weights.en` sets one entry of a table."""
    values = {key: _as_meant(key, value) for key, value in given.items() if not _table_setting(key)}
    for key, value in given.items():
        if table := _table_setting(key):
            entries = values[table] if isinstance(values.get(table), dict) else {}
            values[table] = entries | {key.removeprefix(f"{table}.").strip("\"'"): value}
    return values


def _table_setting(key: str) -> str | None:
    """The setting whose value is a table, if `key` names one of its entries."""
    prefixes = (key[: dot.start()] for dot in re.finditer(r"\.", key))
    settings = ((prefix, _settings().get(_pattern(prefix))) for prefix in prefixes)
    return next((prefix for prefix, setting in settings if setting and setting.takes(inspect.DictType)), None)


def _check(key: str, value: Any) -> None:
    setting = _settings()[_pattern(key)]
    try:
        msgspec.convert(value, setting.annotation, strict=False)
    except msgspec.ValidationError:
        wanted = " or ".join(map(_in_words, setting.kinds))
        given = "" if "secret" in setting.marks else f", not {json.dumps(value, default=str)[:200]}"
        raise UsageError(f"{key} takes {wanted}{given}") from None


def _in_words(kind: inspect.Type) -> str:
    match kind:
        case inspect.IntType() | inspect.FloatType():
            limits = {"above": kind.gt, "at least": kind.ge, "below": kind.lt, "at most": kind.le}
            bounds = " and ".join(
                f"{words} {limit:,}" for words, limit in limits.items() if limit is not None
            )
            number = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
            return f"{number} ({bounds})" if bounds else number
        case inspect.LiteralType():
            return " or ".join(map(json.dumps, kind.values))
        case inspect.CollectionType():
            return f"a list, with each item {_in_words(kind.item_type)}"
        case inspect.DictType():
            return f"a table such as {{ en = 6, de = 2 }}, with each value {_in_words(kind.value_type)}"
    return _WORDS.get(type(kind), "text")


def _with_inherited(values: Mapping[str, Any]) -> dict[str, Any]:
    """A source has the build's value of each setting that it does not give itself."""
    names = dict.fromkeys(key.split(".")[1] for key in values if key.startswith("sources."))
    shared = [key for key in values if f"sources.*.{key}" in _settings()]
    return {f"sources.{name}.{key}": values[key] for name in names for key in shared} | dict(values)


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
    setting = _settings().get(_pattern(key))
    wants_text = setting and setting.takes(inspect.StrType, inspect.CollectionType)
    return key, text if wants_text and not isinstance(value, str | list) else value


def stated(settings: Settings) -> dict[str, Any]:
    """Every setting by its dotted key, as plain data, less what a source merely inherits."""
    values = _flatten(json.loads(msgspec.json.encode(settings)))

    def is_inherited(key: str) -> bool:
        own = _pattern(key).removeprefix("sources.*.")
        return own != key and own.partition(".")[0] in SOURCE_SECTIONS and values[key] == values[own]

    return {key: value for key, value in values.items() if not is_inherited(key)}


def publishable(settings: Settings, withheld: Collection[str] = ("secret",)) -> dict[str, Any]:
    """The settings as nested plain data, without the values of those that have one of these marks."""
    nested: dict[str, Any] = {}
    for key, value in stated(settings).items():
        is_withheld = value and _settings()[_pattern(key)].marks.intersection(withheld)
        _table_of(key, nested)[key.rpartition(".")[2]] = WITHHELD if is_withheld else value
    return nested


def from_published(nested: Mapping[str, Any]) -> Settings:
    """The settings in a manifest, as far as they are there."""
    return load_settings(
        overrides={key: value for key, value in _flatten(nested).items() if value != WITHHELD}
    )


def as_toml(settings: Settings) -> str:
    """Every setting under its description. Those with no value are commented out."""
    nested = publishable(settings)
    tables: dict[str, str] = {}
    for key in stated(settings):
        table, _, name = key.rpartition(".")
        value = _table_of(key, nested)[name]
        if value is None and key == _pattern(key) and _defaults()[key] is None:
            line = f"# {name} ="
        else:
            line = f"{name} = {toml_value(value)}"
        tables[table] = tables.get(table, f"[{table}]") + f"\n{_comment(key)}\n{line}"
    outlines = [_outline(table) for table in sorted(_named_tables()) if not getattr(settings, table)]
    return "\n\n".join([*tables.values(), *outlines]) + "\n"


def toml_value(value: Any) -> str:
    """One value of `stated`, as a settings file spells it."""
    if isinstance(value, dict):
        entries = (f"{toml_value(name)} = {toml_value(each)}" for name, each in value.items())
        return f"{{ {', '.join(entries)} }}"
    return json.dumps("none" if value is None else value, ensure_ascii=False)


def _outline(table: str) -> str:
    """A table that the user names, commented out, with the defaults of its own settings."""
    if table == "splits":
        return "# [splits.NAME]\n# Another training split. It takes any setting of select"
    example = stated(msgspec.convert({table: {"NAME": {}}}, Settings))
    own = (key for key in example if key.rpartition(".")[0] == f"{table}.NAME")
    lines = (f"{_comment(key)}\n# {key.rpartition('.')[2]} = {json.dumps(example[key])}" for key in own)
    return "\n".join([f"# [{table}.NAME]", *lines]).replace(" = null", " =")


def _comment(key: str) -> str:
    return textwrap.fill(
        _settings()[_pattern(key)].description, 100, initial_indent="# ", subsequent_indent="# "
    )


def changed(settings: Settings) -> list[str]:
    """The keys of the settings that differ from their defaults."""
    return [key for key, value in stated(settings).items() if value != _defaults().get(key, value)]


@cache
def _defaults() -> dict[str, Any]:
    return stated(Settings())


@cache
def _settings() -> dict[str, _Setting]:
    """By key, with * for the name of a table that the user names."""

    def walk(section: Any, prefix: str) -> Iterator[tuple[str, _Setting]]:
        annotations = get_type_hints(section.cls, include_extras=True)
        for field in section.fields:
            kind = field.type.type if isinstance(field.type, inspect.Metadata) else field.type
            if isinstance(kind, inspect.StructType):
                yield from walk(kind, f"{prefix}{field.name}.")
            elif isinstance(kind, inspect.DictType):  # of tables; one of numbers may be None, so is a union
                yield from walk(kind.value_type, f"{prefix}{field.name}.*.")
            else:
                kinds = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
                description, extra = field.type.extra_json_schema["description"], field.type.extra or {}
                setting = _Setting(annotations[field.name], kinds, description, set(extra))
                yield prefix + field.name, setting

    return dict(walk(inspect.type_info(Settings), ""))


@cache
def _named_tables() -> set[str]:
    return {key.partition(".*.")[0] for key in _settings() if ".*." in key}


def _pattern(key: str) -> str:
    """The key as `_settings` has it."""
    table, *rest = key.split(".", 2)
    if len(rest) < 2 or table not in _named_tables():
        return key
    if not _NAME.fullmatch(rest[0]):
        raise UsageError(
            f"{table}.{rest[0]}: a name starts with a letter, and has only letters, digits, _ and -"
        )
    return f"{table}.*.{rest[1]}"


def _parse_toml(text: str) -> dict[str, Any]:
    """A fault names any curly quote or special space on its line, as those are hard to see."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        odd = re.search(r"[‘’“”„\u200b]|[^\S\x00-\x7f\x85]", line)
        hint = f": retype the {unicodedata.name(odd[0]).lower()} on that line" if odd else ""
        if not odd and "\\" in line:
            hint = ": write a path with / between its folders, or in 'single quotes'"
        raise UsageError(f"{error}{hint}") from None


def _flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in table.items():
        key = prefix + name
        if _pattern(key) in _settings() or _table_setting(key):
            flat[key] = value
        elif key.startswith("splits.") and value == {}:
            raise UsageError(f"{key} has no settings, so it would be a copy of train")
        elif isinstance(value, Mapping):
            flat |= _flatten(value, f"{key}.")
        else:
            raise UsageError(f"there is no setting {key}: {_suggestion(key)}")
    return flat


def _suggestion(key: str) -> str:
    if _pattern(f"{key}.model") in _settings():
        return f"did you mean {key}.model?"
    name = key.split(".")[1] if _pattern(key) != key else None
    if name and key.startswith("splits.") and _pattern(short := key.replace(".select.", ".")) in _settings():
        return f"did you mean {short}?"
    if name and key.split(".", 2)[2] in _settings():
        return f"{key.split('.', 2)[2]} can be set only for the whole build"
    known = [each.replace("*", name or "") for each in _settings() if ("*" in each) == bool(name)]
    known = [each for each in known if each.startswith("splits.") == key.startswith("splits.")] or known
    same_name = [each for each in known if each.endswith(f".{key.rpartition('.')[2]}")]
    close = difflib.get_close_matches(key, same_name or known, n=1, cutoff=0 if same_name else 0.6)
    return f"did you mean {close[0]}?" if close else "`webtext config` lists them all"


def _table_of(key: str, nested: dict[str, Any]) -> dict[str, Any]:
    for name in key.split(".")[:-1]:
        nested = nested.setdefault(name, {})
    return nested


def _as_meant(key: str, value: Any) -> Any:
    """Reads "none" as no value, "a, b" or "[a, b]" (whose quotes a shell ate) as a list, and 5M as 5e6."""
    setting = _settings()[_pattern(key)]
    is_input = _pattern(key).startswith("sources.") and key.count(".") == 2
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if is_input and isinstance(value, str) and os.path.exists(value):  # its name may hold a comma
        return [value]
    if isinstance(value, float) and not math.isfinite(value):
        raise UsageError(f"{key}: expected a finite number")
    count = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmbt])", value.lower()) if isinstance(value, str) else None
    if count and setting.takes(inspect.IntType):
        return float(f"{count[1]}e{_POWERS[count[2]]}")
    if isinstance(value, str) and re.fullmatch(r"\.\d+", value) and setting.takes(inspect.FloatType):
        return float(value)  # TOML wants a zero before the point
    if (is_none := _is_none(value)) and setting.takes(inspect.NoneType):
        return None
    table, _, name = key.rpartition(".")
    if is_none and table.rpartition(".")[2] == "select" and name in NO_EFFECT:
        return NO_EFFECT[name]
    if isinstance(value, str) and setting.takes(inspect.CollectionType):
        items = [] if is_none else re.sub(r"^\[(.*)\]$", r"\1", value).split(",")
        return [item.strip() for item in items if item.strip()]
    if isinstance(value, str) and setting.takes(inspect.DictType):
        entries = (item.rpartition("=") for item in value.strip("{} ").split(","))
        return {name.strip("\"' "): number.strip() for name, _, number in entries} if "=" in value else value
    if isinstance(value, Mapping):
        return {str(name): each for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in value]
    return value
