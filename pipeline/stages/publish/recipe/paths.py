"""The files and folders that a recipe names, and how it names them once it is published."""

import os
import re
from collections.abc import Callable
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
    """Such a recipe holds in any working folder. A web address loses its query, which may be a signature."""
    return _with_paths(recipe, storage.absolute)


def without_folders(recipe: Recipe) -> Recipe:
    """Each path keeps only its last part. Where two paths would be alike, the second becomes "2/NAME"."""
    paths_by_name: dict[str, dict[str, None]] = {}

    def public(path: str) -> str:
        if path.startswith(_PUBLIC_PLACES):
            return path
        name = mask_url(re.sub(r"^[^*?[]*/", "", path))  # a pattern stays from its first wildcard on
        (namesakes := paths_by_name.setdefault(name, {}))[path] = None
        number = list(namesakes).index(path) + 1
        return f"{number}/{name}" if number > 1 else name

    return _with_paths(recipe, public)


def _with_paths(recipe: Recipe, change: Callable[[str], str]) -> Recipe:
    def changed(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [changed(key, item) for item in value]
        return value.removesuffix(path) + change(path) if (path := path_in(key, value)) else value

    inputs = {kind: changed(kind, paths) for kind, paths in recipe.inputs.items()}
    settings = {key: changed(key, value) for key, value in recipe.settings.items()}
    return replace(recipe, inputs=inputs, settings=settings)
