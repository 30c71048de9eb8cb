"""Keeps what `webtext export` wrote from being read back with the folder that it lies in."""

from contextlib import suppress

import msgspec

from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.folders import folders_above
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError

RECORD = ".webtext-files.json"  # lists the files of an export, which may share a folder with others


class _Written(msgspec.Struct):
    name: str
    size: int


class _Record(msgspec.Struct):
    files: list[_Written]


def without_exports(found: list[File]) -> list[File]:
    """Of the files of one folder or pattern. If it gives nothing but exports, they are what was meant."""
    if not found or storage.is_web(found[0].path):
        return found
    one_of_each_folder = {file.path.rpartition("/")[0]: file for file in found}.values()
    folders = sorted({folder for file in one_of_each_folder for folder in folders_above(file)})
    exported = set().union(*storage.each(_exported, folders, near=found[0].path))
    return [file for file in found if (file.path, file.size) not in exported] or found


def _exported(folder: str) -> set[tuple[str, int]]:
    with suppress(FileNotFoundError):
        try:
            record = msgspec.json.decode(storage.read_bytes(folder + RECORD), type=_Record)
        except msgspec.DecodeError as error:
            raise InputError(f"{folder}{RECORD} is damaged: {error}") from None
        return {(folder + file.name, file.size) for file in record.files}
    return set()
