"""A folder to upload to the Hugging Face hub as it is: the files that the manifest lists, and no others."""

from webtext.export.base import Format, Split, count_documents
from webtext.export.folder import Output, copy_of
from webtext.pipeline.corpus.dataset import CARD, MANIFEST, Dataset
from webtext.schemas.manifest import FileEntry

SHARD_FOLDERS = ("text", "tokens")


def _shards(split: Split) -> list[Output]:
    files = (file for folder in SHARD_FOLDERS for file in split.dataset.manifest.files_in(folder, split.name))
    return [_checked_copy(split.dataset, file) for file in files]


def _other_files(dataset: Dataset) -> list[Output]:
    files = (file for file in dataset.manifest.files if file.path.partition("/")[0] not in SHARD_FOLDERS)
    copies = [_checked_copy(dataset, file) for file in files]
    return [*copies, copy_of(f"{dataset.folder}/{MANIFEST}", MANIFEST)]


def _checked_copy(dataset: Dataset, file: FileEntry) -> Output:
    """The card is the user's to edit, so its checksum may differ."""
    return copy_of(dataset.path(file), file.path, None if file.path == CARD else file.sha256)


FORMAT = Format(_shards, _other_files, contents=count_documents, reads="text", takes_all_splits=True)
