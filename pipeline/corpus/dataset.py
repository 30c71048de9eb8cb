"""Opens a finished build."""

import os
from typing import Any, NamedTuple, Self

import msgspec
from msgspec.structs import replace

from webtext.pipeline.io import storage
from webtext.schemas.errors import InputError, UsageError, WebtextError
from webtext.schemas.manifest import FORMAT, FORMAT_VERSION, FileEntry, Manifest

MANIFEST, CARD, REPORT = "manifest.json", "README.md", "report.html"
FOLDERS = ("tokens", "text", "tokenizer", "ledger", "measures")
PRIVATE_REPORT = f"private/{REPORT}"  # the same, with dropped texts
AMENDMENT = "private/amendment.json"  # a change to the published files that is under way


class _Header(msgspec.Struct):
    format: str
    format_version: int


class Dataset(NamedTuple):
    folder: str
    manifest: Manifest

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        folder = storage.absolute(folder)
        path = f"{folder}/{MANIFEST}"
        if not storage.exists(path):
            why = f"it has no {MANIFEST}"
            if storage.exists(f"{folder}/{AMENDMENT}"):
                why = "`webtext remove` was interrupted, so run it again"
            raise UsageError(f"{folder} is not a finished build: {why}")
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
            raise UsageError(f"{self.folder} has no {split} split")
        why = f"it was built with --until {self.manifest.until}" if self.manifest.kept else "it kept nothing"
        raise UsageError(f"{self.folder} has no {folder}/: {why}")


def previous_manifest(output: str) -> Manifest | None:
    try:
        return Dataset.open(output).manifest
    except WebtextError:
        return None


def _from_format_1(manifest: Manifest) -> Manifest:
    """It did not say what a stage's rows are, and counted the rows of the shards as verdicts."""
    changes: dict[str, Any] = {
        "links": {"keeps": "links"},
        "crawl": {"keeps": "pages"},
        "shards": {"kept": None},
    }
    return replace(
        manifest, stages=[replace(stage, **changes.get(stage.name, {})) for stage in manifest.stages]
    )
