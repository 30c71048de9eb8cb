"""The files and folders that a recipe names, and how it names them once it is published."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from webtext.pipeline.common.url_secrets import mask_url
from webtext.pipeline.engine.build import Inputs
from webtext.pipeline.io import storage
from webtext.schemas.manifest import Recipe
from webtext.schemas.settings.crawl import COMMON_CRAWL_URL

INPUT = re.compile(rf"(sources\.[^.]+\.)?({'|'.join(Inputs._fields)})")
MODEL = re.compile(r"(.+\.)?filter\.language_model|scores\.[^.]+\.model|vocab\.pretrained")  # or a name
_FILES = re.compile(r"(.+\.)?filter\.benchmarks|dedup\.against")
_DOMAINS = re.compile(r"(.+\.)?links\.\w+_domains")  # "@PATH" among them is a file
_PUBLIC_PLACES = ("hf://", COMMON_CRAWL_URL)


def path_in(key: str, item: Any) -> str | None:
    """The path that one item of a setting's value gives, if any."""
    if not isinstance(item, str):
        return None
    if _DOMAINS.fullmatch(key):
        return item[1:] if item.startswith("@") else None
    if MODEL.fullmatch(key):
        return item if storage.is_remote(item) or os.path.exists(os.path.expanduser(item)) else None
    return item if INPUT.fullmatch(key) or _FILES.fullmatch(key) else None


def with_absolute_paths(recipe: Recipe) -> Recipe:
    """The result works from any folder. A web address loses its query, which may be a signature."""
    return _with_paths(recipe, storage.absolute)


def local_paths_made_absolute(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of these settings that name a local file by a relative path, each with its absolute one."""

    def absolute(path: str) -> str:
        return path if storage.is_remote(path) else storage.absolute(path)

    changed = {key: _changed(key, value, absolute) for key, value in settings.items()}
    return {key: value for key, value in changed.items() if value != settings[key]}


def without_folders(recipe: Recipe) -> Recipe:
    """Each path keeps only its last part. Where two paths would be alike, the second becomes "2/NAME"."""
    paths_by_name: dict[str, dict[str, None]] = {}

    def public(path: str) -> str:
        if path.startswith(_PUBLIC_PLACES):
            return path
        name = mask_url(_without_folder(path))
        (namesakes := paths_by_name.setdefault(name, {}))[path] = None
        number = list(namesakes).index(path) + 1
        return f"{number}/{name}" if number > 1 else name

    return _with_paths(recipe, public)


def _without_folder(path: str) -> str:
    """A pattern stays from its first wildcard on. A folder such as "run[1]" that exists is no pattern."""
    existing = () if storage.is_remote(path) else filter(os.path.isdir, PurePath(path).parents)
    return re.sub(r"^[^*?[]*/", "", path.removeprefix(f"{next(iter(existing), '')}/"))


def _with_paths(recipe: Recipe, change: Callable[[str], str]) -> Recipe:
    inputs = {kind: _changed(kind, paths, change) for kind, paths in recipe.inputs.items()}
    settings = {key: _changed(key, value, change) for key, value in recipe.settings.items()}
    return replace(recipe, inputs=inputs, settings=settings)


def _changed(key: str, value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_changed(key, item, change) for item in value]
    return value.removesuffix(path) + change(path) if (path := path_in(key, value)) else value
