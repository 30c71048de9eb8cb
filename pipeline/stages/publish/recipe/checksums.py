"""Identifies a build's inputs and models by name, size and SHA-256, and compares them with a recipe's."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from webtext.pipeline.common import fasttext_models
from webtext.pipeline.common.ids import make_id
from webtext.pipeline.common.url_secrets import mask_url
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.user_code.modules import users_modules
from webtext.pipeline.io import storage
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.publish.manifest import is_one_document
from webtext.pipeline.stages.publish.recipe import paths
from webtext.schemas.manifest import Recipe, RecipeFile
from webtext.schemas.settings import MAIN
from webtext.schemas.wording import counted, first_few
from webtext.tokenizer.files import FOLDER_NAMES

HASHED = "#"  # starts the name of a file that is known only by a hash of its name
MOST_FILES = 1000  # of one setting. More than these share one entry
MOST_BYTES = 100 << 30  # of one setting. More than these, and remote files, are known only by their sizes


class Checksums:
    """`known` has the SHA-256 of each file that the last run read, by its path and stamp."""

    def __init__(self, build: Build, recipe: Recipe, known: Mapping[str, str]) -> None:
        self.known: dict[str, str] = {}
        self.entries: list[RecipeFile] = []
        self._earlier, self._real_names = known, dict[str, str]()
        for setting, files in sorted(_files_by_setting(build, recipe).items()):
            self._add(setting, files, build.workers)
        for folder in build.settings.dedup.against:
            shards = Dataset.open(folder).manifest.files_in("text")
            self.entries += [
                RecipeFile("dedup.against", file.path, file.size, file.sha256) for file in shards
            ]

    def differences(self, wanted: Sequence[RecipeFile]) -> Iterator[str]:
        """A sentence for each setting whose files are not the `wanted` ones."""
        for setting in dict.fromkeys(entry.setting for entry in wanted):
            lists = [[entry for entry in each if entry.setting == setting] for each in (wanted, self.entries)]
            has_checksums = all(entry.sha256 for each in lists for entry in each)
            theirs, ours = (
                Counter((entry.name, entry.size, entry.sha256 * has_checksums) for entry in each)
                for each in lists
            )
            missing, others = ({name for name, *_ in each} for each in (theirs - ours, ours - theirs))
            faults = {"differs": missing & others, "is missing": missing - others, "is new": others - missing}
            found = [
                f"{self._shown(name)} {fault}" for fault, names in faults.items() for name in sorted(names)
            ]
            if found:
                yield f"in {setting}, {first_few(found, 5)}"

    def _shown(self, name: str) -> str:
        return self._real_names.get(name, "a file" if name.startswith(HASHED) else name)

    def _add(self, setting: str, files: list[File], workers: int) -> None:
        size = sum(file.size for file in files)
        if size > MOST_BYTES or any(storage.is_remote(file.path) for file in files):
            digests = [""] * len(files)
        else:
            with ThreadPoolExecutor(workers) as threads:
                digests = list(threads.map(self._sha256, files))
        entries = sorted(
            RecipeFile(setting, self._name(setting, file), file.size, digest)
            for file, digest in zip(files, digests, strict=True)
        )
        if len(files) > MOST_FILES:
            listing = "".join(f"{entry.sha256}  {entry.name}\n" for entry in entries).encode()
            digest = hashlib.sha256(listing).hexdigest() if all(digests) else ""
            entries = [RecipeFile(setting, f"one of {counted(len(files), 'files')}", size, digest)]
        self.entries += entries

    def _sha256(self, file: File) -> str:
        key = make_id(file.path, file.stamp)
        self.known[key] = self._earlier.get(key) or storage.sha256(file.path)
        return self.known[key]

    def _name(self, setting: str, file: File) -> str:
        """A file that is one document is named by a hash, so that a takedown leaves no trace of its name."""
        name = file.subfolder + file.name
        if file.found_in and paths.INPUT.fullmatch(setting) and is_one_document(file):
            self._real_names[hashed := HASHED + make_id(name)] = name
            return hashed
        return mask_url(name)


def _files_by_setting(build: Build, recipe: Recipe) -> dict[str, list[File]]:
    found: dict[str, list[File]] = defaultdict(list)
    for source, inputs in build.branches.values():
        for kind, files in inputs._asdict().items():
            found[kind if source == MAIN else f"sources.{source}.{kind}"] += files
    for key, value in (recipe.settings | {"steps": recipe.steps}).items():
        if not paths.INPUT.fullmatch(key) and key != "dedup.against":
            items = value if isinstance(value, list) else [value]
            found[key] += [file for item in items for file in _files_named(key, item, build)]
    return {setting: files for setting, files in found.items() if files}


def _files_named(key: str, item: Any, build: Build) -> list[File]:
    if path := paths.path_in(key, item):
        if storage.exists(path):
            return [storage.describe(path)]
        files = storage.list_files(path, hidden=False) or storage.match(path)
        return [file for file in files if file.name in FOLDER_NAMES or key != "vocab.pretrained"]
    if not isinstance(item, str) or item in build.user_code:
        return []
    if ":" in item and (paths.MODEL.fullmatch(key) or key.endswith("steps")):
        modules = users_modules([item.partition(":")[0]]).values()
        return [storage.describe(module.path) for module in modules if os.path.isfile(module.path)]
    if paths.MODEL.fullmatch(key) and "/" in item:  # the build's copy of a model on the hub
        copy = fasttext_models.path_of(item, build.output)
        return storage.match(copy) or storage.list_files(f"{copy}.transformers")
    return []
