"""Works out what a build is asked to do: from its arguments, its folder's last run, or a recipe.toml."""

import os
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.metadata import version
from typing import Any, NamedTuple

from msgspec.structs import replace

from webtext.pipeline.corpus.dataset import previous_manifest
from webtext.pipeline.engine.build import Build
from webtext.pipeline.io import storage
from webtext.pipeline.stages.publish import runs, swap
from webtext.pipeline.stages.publish.manifest import dotted, public_value
from webtext.pipeline.stages.publish.recipe import paths, toml_file
from webtext.pipeline.stages.publish.recipe.checksums import HASHED, Checksums
from webtext.schemas.configuration import WITHHELD, load_settings, publishable, stated
from webtext.schemas.errors import UsageError
from webtext.schemas.manifest import Recipe, RecipeFile, Takedowns
from webtext.schemas.settings import MAIN, Settings, Source
from webtext.schemas.settings.score import ScoreSettings
from webtext.schemas.wording import counted, first_few

STEPS = "steps="  # the argument, among a recipe's needs


class Arguments(NamedTuple):
    """Those of `webtext.build` that a recipe remembers, with names in the place of Python objects."""

    inputs: dict[str, list[str]]
    preset: str | None
    config: str | os.PathLike[str] | None
    settings: Mapping[str, Any]
    steps: Sequence[str]
    until: str | None
    sample: float | None
    objects: Collection[str]  # the names that stand for objects
    stages: Sequence[str]  # the names of the user's own


class Start(NamedTuple):
    """The stored or published recipe that the arguments change. Empty for a command that is whole."""

    recipe: Recipe = Recipe(version="")
    takedowns: Takedowns = Takedowns()
    reuse: Sequence[str] = ()


class Plan(NamedTuple):
    settings: Settings
    recipe: Recipe  # with absolute paths
    start: Start


def plan(output: str, given: Arguments) -> Plan:
    """With no inputs, the arguments change the folder's own recipe. A recipe.toml names inputs too."""
    read = cache(storage.read_bytes)  # the settings file may be a pipe
    table = _config_table(given.config, read)
    stated_values = dotted(table) | dotted(given.settings)
    if "recipe" in table:
        start = Start(*toml_file.parse(table["recipe"], str(given.config)))
    elif given.inputs or any(value and paths.INPUT.fullmatch(key) for key, value in stated_values.items()):
        start = Start()
    else:
        start = _stored_start(output)
    load = partial(load_settings, given.preset, given.config, read=read, base=start.recipe.settings)
    settings = load(given.settings)
    # The stored recipe has absolute paths, and a run that goes on from it must find the same cache keys.
    if absolute := paths.local_paths_made_absolute(changed_settings(settings)):
        settings = load({**given.settings, **absolute})
    earlier, changed = start.recipe, changed_settings(settings)
    steps = list(given.steps or earlier.steps)
    needs = _needs(settings, given)
    renewed = {*needs, *stated_values, *([STEPS] if given.steps else [])}
    if missing := [name for name in earlier.needs if name not in renewed]:
        raise UsageError(
            f"the recipe can't hold Python objects or secrets, and was made with {', '.join(missing)}: "
            "give that again, or name the inputs and settings anew to go on without it"
        )
    recipe = Recipe(
        version=version("webtext"),
        until=given.until or earlier.until,
        sample=earlier.sample if given.sample is None else float(given.sample),
        inputs=given.inputs or earlier.inputs,
        settings={key: value for key, value in changed.items() if key not in needs},
        steps=[] if STEPS in needs else steps,
        needs=needs,
    )
    if not 0 < recipe.sample <= 1:
        raise UsageError(f"--sample takes a fraction above 0 and at most 1, not {recipe.sample}")
    return Plan(settings.with_steps(steps), paths.with_absolute_paths(recipe), start)


def checked_files(request: Build, plan: Plan) -> Checksums:
    """Refuses inputs and models that are not those of the published recipe which the build follows."""
    previous = previous_manifest(request.output)
    run = runs.load(request.output, previous) if previous else runs.latest(request.output)
    checksums = Checksums(request, plan.recipe, run.checksums if run else {})
    if differences := list(checksums.differences(plan.start.recipe.files)):
        raise UsageError(
            f"the files are not the recipe's: {'; '.join(differences)}. "
            "To build from them all the same, give --config a copy of recipe.toml without its `files`"
        )
    return checksums


def notes(plan: Plan) -> Iterator[str]:
    made_by = plan.start.recipe.version
    if plan.start.recipe.files and made_by != plan.recipe.version:
        yield f"The recipe is from webtext {made_by}, not {plan.recipe.version}: the shards may differ"
    if plan.start.recipe.amended:
        yield (
            "The recipe's build had documents removed after it was made. They stay out, "
            "but the rest is chosen and tokenized without them, so the shards will differ"
        )


@contextmanager
def naming_wanted_files(plan: Plan) -> Iterator[None]:
    """Wraps the search for inputs. A published recipe's patterns do not say which files it needs."""
    try:
        yield
    except UsageError as error:
        names = [file.name for file in plan.start.recipe.files if paths.INPUT.fullmatch(file.setting)]
        if not names:
            raise
        named = [name for name in names if not name.startswith(HASHED)] or [counted(len(names), "files")]
        raise UsageError(
            f"{error}. The recipe was made from {first_few(named, 5)}: "
            "put its inputs in the working folder, or name them with --text and the like"
        ) from None


def published(plan: Plan, files: list[RecipeFile]) -> Recipe:
    """The recipe without folders or personal settings. Its `needs` keep Python objects, but not secrets."""
    recipe = paths.without_folders(plan.recipe)
    withheld = _withheld(plan.settings, "secret", "personal")
    settings = {key: public_value(value) for key, value in recipe.settings.items() if key not in withheld}
    needs = [name for name in recipe.needs if name not in withheld]
    return replace(recipe, settings=settings, needs=needs, files=files)


def changed_settings(settings: Settings) -> dict[str, Any]:
    """By dotted key, those that differ from their defaults, and all that a source or a split overrides."""
    sources, scores = (
        dict.fromkeys(settings.sources, Source()),
        dict.fromkeys(settings.scores, ScoreSettings()),
    )
    defaults = stated(Settings(sources=sources, scores=scores))
    defaults.pop(f"sources.{MAIN}.weight", None)  # stating it keeps that source's place among the others
    return {key: value for key, value in stated(settings).items() if defaults.get(key, ...) != value}


def _config_table(config: str | os.PathLike[str] | None, read: Callable[[str], bytes]) -> dict[str, Any]:
    with suppress(OSError, ValueError):  # `load_settings` says what is wrong with the file
        return tomllib.loads(read(os.path.expanduser(config)).decode("utf-8-sig")) if config else {}
    return {}


def _stored_start(output: str) -> Start:
    """The published recipe serves if private/ is gone. Its files must then be in the working folder."""
    manifest = previous_manifest(output)
    run = runs.load(output, manifest) if manifest else runs.latest(output)
    if run and run.recipe:
        reuse = [other for other in run.reuse if storage.exists(f"{other}/{swap.NOTICE}")]
        return Start(run.recipe, reuse=reuse)
    if manifest and not manifest.recipe:
        raise UsageError(
            f"{output} is from a webtext that stored no recipe: give its inputs and settings again"
        )
    return Start(manifest.recipe) if manifest and manifest.recipe else Start()


def _needs(settings: Settings, given: Arguments) -> list[str]:
    """The arguments and settings whose values can't be stored."""

    def holds_object(value: Any) -> bool:
        items = value if isinstance(value, list | tuple) else [value]
        return any(isinstance(item, str) and item in given.objects for item in items)

    values = changed_settings(settings) | {STEPS: given.steps}
    needs = [key for key, value in values.items() if holds_object(value)]
    return [*needs, *_withheld(settings, "secret"), *(f"the stage {name}" for name in given.stages)]


def _withheld(settings: Settings, *marks: str) -> list[str]:
    return [key for key, value in dotted(publishable(settings, marks)).items() if value == WITHHELD]
