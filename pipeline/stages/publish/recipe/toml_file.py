"""recipe.toml: a settings file, with one more table that says what the settings were applied to."""

from itertools import starmap
from typing import Any

import msgspec

from webtext.schemas.configuration import toml_value
from webtext.schemas.errors import UsageError
from webtext.schemas.manifest import Recipe, Takedowns

HEADING = """# The recipe of a webtext build. Only the settings that differ from the defaults are here.
# To make it again, put its files in the working folder and run: webtext build --config recipe.toml -o DIR"""


def render(recipe: Recipe, takedowns: Takedowns) -> str:
    own = msgspec.to_builtins(recipe)
    own.pop("settings", None)
    tables = [HEADING, settings_tables(recipe), _table("recipe", own)]
    if takedowns:
        tables.append(_table("recipe.takedowns", msgspec.to_builtins(takedowns)))
    return "\n\n".join(filter(None, tables)) + "\n"


def settings_tables(recipe: Recipe) -> str:
    tables: dict[str, dict[str, Any]] = {}
    for key, value in recipe.settings.items():
        table, _, name = key.rpartition(".")
        tables.setdefault(table, {})[name] = value
    return "\n\n".join(starmap(_table, tables.items()))


def parse(table: Any, name: str) -> tuple[Recipe, Takedowns]:
    """The [recipe] table of the file `name`. `load_settings` reads the other tables."""
    try:
        recipe = msgspec.convert(table, Recipe, strict=False)
        return recipe, msgspec.convert(table.get("takedowns", {}), Takedowns)
    except msgspec.ValidationError as error:
        raise UsageError(f"{name}: the [recipe] table is damaged: {error}") from None


def _table(name: str, values: dict[str, Any]) -> str:
    lines = [f"[{name}]"]
    for key, value in values.items():
        line = f"{key} = {toml_value(value)}"
        if isinstance(value, list | tuple) and len(line) > 100:
            line = "\n".join([f"{key} = [", *(f"  {toml_value(item)}," for item in value), "]"])
        lines.append(line)
    return "\n".join(lines)
