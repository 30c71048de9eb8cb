"""A stage sees only what it declares. So whatever it reads is in its cache key, or reading it fails."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from webtext.pipeline.engine.build import Build
from webtext.schemas.settings import SOURCE_SECTIONS, Settings

# The fields of a `Build` that a stage may list among its needs.
INPUTS, SAMPLE, TAKEDOWNS = REQUEST = ("inputs", "sample", "takedowns")


class Visible:
    """Stands in for some settings, and has only those that were declared."""

    def __init__(self, path: str, values: Mapping[str, Any]) -> None:
        vars(self).update(values, _path=path)

    def __getattr__(self, name: str) -> Any:
        path = vars(self).get("_path", "")
        raise AttributeError(f"a stage reads {path}{name}, which it does not declare")

    def __hash__(self) -> int:
        return hash(tuple(vars(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Visible) and vars(self) == vars(other)

    def of(self, source: str) -> "Visible":
        return self.by_source[source]

    def identity(self) -> object:
        return [
            [name, [*value.items()] if isinstance(value, dict) else value]
            for name, value in vars(self).items()
        ]


class _Hidden:
    """Stands in for a field of the request that was not declared."""

    def _refuse(self, *_: object) -> Any:
        raise AttributeError(
            f"a stage reads one of the build's {', '.join(REQUEST)}, but does not declare it"
        )

    __getattr__ = __bool__ = __iter__ = __eq__ = __lt__ = __ge__ = __mul__ = _refuse
    __hash__ = object.__hash__

    def __reduce__(self) -> str:
        return "_HIDDEN"


_HIDDEN = _Hidden()


def visible_build(build: Build, settings: Collection[str], needs: Collection[str]) -> Build:
    hidden: dict[str, Any] = {name: _HIDDEN for name in REQUEST if name not in needs}
    branches = build.without_inputs().branches if _names_sources(settings) else {}
    return replace(build, settings=visible_settings(build.settings, settings), branches=branches, **hidden)


def visible_settings(settings: Settings, names: Collection[str]) -> Any:
    """`names` are sections, or single settings such as "shards.seed" and "sources.weight".

    Any name that starts with "sources" also gives `source_names`, and `of` for each source's own values.
    """
    if set(names) >= set(Settings.__struct_fields__):
        return settings
    values: dict[str, Any] = {}
    for section in sorted({name.partition(".")[0] for name in names}):
        whole = getattr(settings, section)
        keys = sorted(name.partition(".")[2] for name in names if name.startswith(f"{section}."))
        if section == "sources":
            values[section] = {name: _some(section, source, keys) for name, source in whole.items()}
        elif section in names:
            values[section] = whole
        else:
            values[section] = (
                {key: whole[key] for key in keys} if isinstance(whole, dict) else _some(section, whole, keys)
            )
    if _names_sources(names):
        own = [name for name in names if name.partition(".")[0] in SOURCE_SECTIONS]
        values["source_names"] = settings.source_names
        values["by_source"] = {
            name: visible_settings(settings.of(name), own) for name in settings.source_names
        }
    return Visible("", values)


def _some(section: str, whole: Any, keys: Collection[str]) -> Visible:
    return Visible(f"{section}.", {key: getattr(whole, key) for key in keys})


def _names_sources(names: Collection[str]) -> bool:
    return any(name.partition(".")[0] == "sources" for name in names)
