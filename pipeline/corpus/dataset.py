"""Opens a finished build."""

import os
import shlex
from contextlib import suppress
from typing import Any, NamedTuple, Self

import msgspec
from msgspec.structs import replace

from webtext.pipeline.io import storage
from webtext.schemas.errors import InputError, UsageError, WebtextError
from webtext.schemas.manifest import FORMAT, FORMAT_VERSION, FileEntry, Manifest, Takedowns

MANIFEST, CARD, REPORT, RECIPE = "manifest.json", "README.md", "report.html", "recipe.toml"
FOLDERS = ("tokens", "text", "tokenizer", "ledger", "measures")
PRIVATE_REPORT = f"private/{REPORT}"  # the same, with dropped texts
AMENDMENT = "private/amendment.json"  # a change to the published files that is under way
TAKEDOWNS = "private/takedowns.json"  # saved before any file changes, and in the manifest once all have


class _Header(msgspec.Struct):
    format: str
    format_version: int


class Dataset(NamedTuple):
    folder: str
    manifest: Manifest

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        """Refuses a build that still holds documents which were taken down."""
        dataset = cls.as_stored(folder)
        with suppress(PermissionError):  # a reader may be allowed only the published files
            if saved_takedowns(dataset.folder) - dataset.manifest.takedowns:
                raise _unfinished_takedown(dataset.folder)
        return dataset

    @classmethod
    def as_stored(cls, folder: str | os.PathLike[str]) -> Self:
        """Opens a build even if a takedown is unfinished, for `build` and `remove`, which finish it."""
        folder = storage.absolute(folder)
        path = f"{folder}/{MANIFEST}"
        if not storage.exists(path):
            if storage.exists(f"{folder}/{AMENDMENT}"):
                raise _unfinished_takedown(folder)
            raise UsageError(f"{folder} is not a finished build: it has no {MANIFEST}")
        data = storage.read_bytes(path)
        try:
            header = msgspec.json.decode(data, type=_Header)
            if header.format != FORMAT:
                raise InputError(f"{path} is another program's manifest")
            if header.format_version > FORMAT_VERSION:
                raise UsageError(f"{folder} was built by a newer webtext (format {header.format_version})")
            manifest = msgspec.json.decode(data, type=Manifest)
            return cls(folder, _from_format_1(manifest) if header.format_version == 1 else manifest)
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged, or is another program's: {error}") from None

    def path(self, file: FileEntry) -> str:
        return f"{self.folder}/{file.path}"

    def require(self, folder: str, split: str = "") -> list[FileEntry]:
        """The files of tokens/, text/ or tokenizer/, or an error that says why there are none."""
        if files := self.manifest.files_in(folder, split):
            return files
        if self.manifest.files_in(folder):
            raise UsageError(f"{self.folder} has no {split} split, only {' and '.join(self.manifest.splits)}")
        why = f"it was built with --until {self.manifest.until}" if self.manifest.kept else "it kept nothing"
        raise UsageError(f"{self.folder} has no {folder}/: {why}")


def previous_manifest(output: str) -> Manifest | None:
    try:
        return Dataset.as_stored(output).manifest
    except WebtextError:
        return None


def saved_takedowns(folder: str) -> Takedowns:
    if not storage.exists(path := f"{folder}/{TAKEDOWNS}"):
        return Takedowns()
    try:
        return msgspec.json.decode(storage.read_bytes(path), type=Takedowns)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _unfinished_takedown(folder: str) -> UsageError:
    command = shlex.join(["webtext", "remove", folder])
    return UsageError(f"a takedown in {folder} was interrupted or is still running: `{command}` finishes it")


def _from_format_1(manifest: Manifest) -> Manifest:
    """Format 1 had no `keeps`, and gave the shards stage a `kept` although it drops nothing."""
    changes: dict[str, Any] = {
        "links": {"keeps": "links"},
        "crawl": {"keeps": "pages"},
        "shards": {"kept": None},
    }
    return replace(
        manifest, stages=[replace(stage, **changes.get(stage.name, {})) for stage in manifest.stages]
    )
