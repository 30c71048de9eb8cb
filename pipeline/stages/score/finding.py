"""The driver's side: tells what `scores.NAME.model` names, fetches it, and refuses what can't work."""

import re
from collections.abc import Sequence

from webtext.pipeline.common import fasttext_models
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.user_code.packing import find
from webtext.pipeline.io import storage
from webtext.pipeline.stages.score import fasttext_runtime, transformers_runtime
from webtext.pipeline.stages.score.classifier import model as ours
from webtext.pipeline.stages.score.own_runtime import OwnModel
from webtext.pipeline.stages.score.scorers import CodeScorer, ModelScorer, Scorer, Stored, place_of
from webtext.schemas import tables
from webtext.schemas.errors import InputError, UsageError

LARGE_BYTES = 200 << 20  # a fastText model above this is loaded once on a machine
# The presets' models. Their kind is known, so a missing extra is named even where the hub is out of reach.
_REQUIREMENTS = {
    "HuggingFaceFW/fineweb-edu-classifier": transformers_runtime.require_extra,
    "mlfoundations/fasttext-oh-eli5": fasttext_models.require_extra,
}


def check_name(name: str, build: Build) -> None:
    taken = [*tables.RESERVED, *(other for other in build.settings.scores if other != name)]
    if name.lower() in map(str.lower, taken):  # SQL ignores case
        raise UsageError(f"scores.{name}: there is a column of that name already, so choose another")


def find_scorer(name: str, build: Build) -> Scorer:
    settings, setting = build.settings.scores[name], f"scores.{name}.model"
    model, label = settings.model, settings.label
    if not model:
        raise UsageError(f"{setting} is not set")
    if model in build.user_code or (re.match(r"[^/]+:(?!//)", model) and not _is_file(model)):
        if label is not None:
            raise UsageError(
                f"scores.{name}.label: a function or class gives one value, so it takes no label"
            )
        return CodeScorer(name, find(model, setting, build.user_code), settings.once_per_machine)
    try:
        stored, classes, is_large = _find_model(model, build.output)
    except (UsageError, InputError) as error:
        raise UsageError(f"{setting}: {error}") from None
    place_of(label, classes, name)
    return ModelScorer(name, stored, label, is_large or settings.once_per_machine)


def extra_of(scorer: Scorer) -> str:
    """The extra that a worker needs to run it, if any."""
    by_runtime: dict[object, str] = {
        fasttext_runtime.FastText: "fasttext",
        transformers_runtime.load: "train",
    }
    return by_runtime.get(scorer.stored.load, "") if isinstance(scorer, ModelScorer) else ""


def _find_model(name: str, output: str) -> tuple[Stored, Sequence[str], bool]:
    """Also its classes, and whether it is large. A copy from the hub is known by its name and size."""
    if name in _REQUIREMENTS:
        _REQUIREMENTS[name]()
    if _is_file(name) and storage.starts_with(path := storage.absolute(name), ours.MAGIC):
        return (
            Stored(OwnModel, path, storage.sha256(path), storage.describe(path).size),
            OwnModel(path).classes,
            False,
        )
    if folder := transformers_runtime.fetch(name, output):
        files = storage.list_files(folder)
        is_copy = folder != storage.absolute(name)
        stamp: object = (name, [file.size for file in files]) if is_copy else [file.stamp for file in files]
        stored = Stored(transformers_runtime.load, folder, stamp, sum(file.size for file in files))
        return stored, transformers_runtime.classes_of(folder), True
    if _is_file(name) and not storage.starts_with(storage.absolute(name), fasttext_models.MAGIC):
        raise UsageError(f"{name} is neither a model from `webtext classifier train` nor a fastText model")
    if not _is_file(name) and not fasttext_models.HUB_NAME.fullmatch(name):
        raise UsageError(f"{name} is no file, nor a folder with a config.json")
    file = storage.describe(fasttext_models.fetch(name, output))
    stamp = file.stamp if _is_file(name) else (name, file.size)
    stored = Stored(fasttext_runtime.FastText, file.path, stamp, file.size)
    return stored, fasttext_runtime.classes_of(file.path), file.size > LARGE_BYTES


def _is_file(name: str) -> bool:
    return storage.exists(storage.absolute(name))
