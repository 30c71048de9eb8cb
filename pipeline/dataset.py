"""Opens a finished build."""

import os
from typing import NamedTuple, Self

import msgspec

from webtext.pipeline import storage
from webtext.schemas.errors import InputError, UsageError
from webtext.schemas.manifest import FORMAT, FORMAT_VERSION, FileEntry, Manifest

MANIFEST, CARD, REPORT = "manifest.json", "README.md", "report.html"
FOLDERS = ("tokens", "text", "tokenizer", "ledger")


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
            raise UsageError(f"{folder} is not a finished build: it has no {MANIFEST}")
        data = storage.read_bytes(path)
        try:
            header = msgspec.json.decode(data, type=_Header)
            if header.format != FORMAT:
                raise InputError(f"{path} is another program's manifest")
            if header.format_version > FORMAT_VERSION:
                raise UsageError(f"{folder} was built by a newer webtext (format {header.format_version})")
            return cls(folder, msgspec.json.decode(data, type=Manifest))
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
