"""A folder to upload to the Hugging Face hub as it is: the files that the manifest lists, and no others."""

import hashlib
from typing import BinaryIO

from webtext.export.base import Format, Split, count_documents
from webtext.export.folder import Output, Writing, copy_of
from webtext.pipeline.corpus.dataset import CARD, MANIFEST, Dataset
from webtext.pipeline.io import storage
from webtext.schemas.errors import InputError
from webtext.schemas.manifest import FileEntry

SHARD_FOLDERS = ("text", "tokens")


def _shards(split: Split) -> list[Output]:
    files = (file for folder in SHARD_FOLDERS for file in split.dataset.manifest.files_in(folder, split.name))
    return [_checked_copy(split.dataset, file) for file in files]


def _other_files(dataset: Dataset) -> list[Output]:
    files = (file for file in dataset.manifest.files if file.path.partition("/")[0] not in SHARD_FOLDERS)
    return [
        *(_checked_copy(dataset, file) for file in files),
        copy_of(f"{dataset.folder}/{MANIFEST}", MANIFEST),
    ]


def _checked_copy(dataset: Dataset, entry: FileEntry) -> Output:
    def write(file: BinaryIO) -> Writing:
        digest = hashlib.sha256()
        with storage.open_file(dataset.path(entry)) as original:
            while block := original.read(1 << 24):
                digest.update(block)
                yield file.write(block)
        if digest.hexdigest() != entry.sha256 and entry.path != CARD:  # which is the user's to edit
            raise InputError(f"{dataset.path(entry)} is damaged or changed: its checksum differs")

    return Output((entry.path,), write)


FORMAT = Format(_shards, _other_files, contents=count_documents, reads="text", takes_all_splits=True)
