"""A folder of results that a rerun replaces as a whole, and that may also hold other people's files."""

import hashlib
import os
import threading
import uuid
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from typing import Annotated, BinaryIO, NamedTuple

import msgspec

from webtext.pipeline.corpus.dataset import FOLDERS, Dataset
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.exports import RECORD
from webtext.schemas.errors import InputError, UsageError

STAGING = ".webtext-unfinished"

Writing = Generator[object, None, None]


class Output(NamedTuple):
    """Files that are written together."""

    names: tuple[str, ...]
    write: Callable[..., Writing]  # takes an open file for each name; yields where it may be stopped


class _Written(msgspec.Struct, frozen=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^(\w+/)?\w[\w.-]*$")]  # never outside the folder
    size: int


class _Record(msgspec.Struct):
    version: int
    files: list[_Written]


def copy_of(source: str, name: str, sha256: str | None = None) -> Output:
    """The file is checked against `sha256` if that is given."""

    def write(file: BinaryIO) -> Writing:
        digest = hashlib.sha256()
        with storage.open_file(source) as original:
            while block := original.read(1 << 24):
                digest.update(block)
                yield file.write(block)
        if sha256 and digest.hexdigest() != sha256:
            raise InputError(f"{source} is damaged or changed: its checksum differs")

    return Output((name,), write)


class ResultFolder:
    def __init__(self, path: str | os.PathLike[str], dataset: Dataset) -> None:
        if not os.fspath(path):  # as from a shell variable that was never set
            raise UsageError("the output folder's name is empty")
        self.path = storage.absolute(path)
        if os.path.lexists(self.path) and not os.path.isdir(self.path):
            raise UsageError(f"{self.path} is not a folder")
        inside = os.path.relpath(os.path.realpath(self.path), os.path.realpath(dataset.folder))
        # A rebuild clears these, and takes any shards for its own.
        if inside.split("/")[0] in (".", *FOLDERS):
            raise UsageError(f"{self.path} is for the build's own files: choose another folder")

    def reserve(self, names: Iterable[str]) -> list[_Written]:
        """Fails if someone else's files have these names, or nothing can be written. Returns our files."""
        earlier = [file for file in self._recorded() if self._size(file.name) == file.size]
        for name in sorted(set(names) - {file.name for file in earlier}):
            if os.path.lexists(path := f"{self.path}/{name}") or storage.exists(path):
                raise UsageError(f"{path} is not as webtext wrote it: move it, or choose another folder")
        self._record(earlier)
        return earlier

    def replace(self, outputs: Sequence[Output], workers: int = 1) -> list[str]:
        """Writes `outputs`, which take their names only once all are whole. Returns the names it removed."""
        names = [name for output in outputs for name in output.names]
        self.reserve(names)
        self._clear_staging()  # what a killed run left
        staging = f"{STAGING}/{uuid.uuid4().hex[:12]}"
        try:
            _write_all(outputs, f"{self.path}/{staging}", workers)
            written = [
                _Written(name, storage.describe(f"{self.path}/{staging}/{name}").size) for name in names
            ]
            earlier = self.reserve(names)
            self._record(earlier + written)  # so that a run killed from here on still owns both sets
            storage.remove(f"{self.path}/{file.name}" for file in earlier)
            for name in names:
                storage.move(f"{self.path}/{staging}/{name}", f"{self.path}/{name}")
            self._record(written)
        finally:
            self._clear_staging()
        return sorted({file.name for file in earlier} - set(names))

    def _recorded(self) -> list[_Written]:
        if not storage.exists(path := f"{self.path}/{RECORD}"):
            return []
        try:
            return msgspec.json.decode(storage.read_bytes(path), type=_Record).files
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged: {error}") from None

    def _record(self, files: list[_Written]) -> None:
        storage.write_bytes(f"{self.path}/{RECORD}", msgspec.json.encode(_Record(1, files)))

    def _size(self, name: str) -> int | None:
        return storage.describe(path).size if storage.exists(path := f"{self.path}/{name}") else None

    def _clear_staging(self) -> None:
        storage.remove(file.path for file in storage.list_files(f"{self.path}/{STAGING}"))
        storage.remove_empty_folders(f"{self.path}/{STAGING}")


def _write_all(outputs: Sequence[Output], folder: str, workers: int) -> None:
    """Threads are enough: decoding, compressing and writing all release the GIL."""
    stopping = threading.Event()

    def write(output: Output) -> None:
        with ExitStack() as stack:
            files = [stack.enter_context(storage.create(f"{folder}/{name}")) for name in output.names]
            writing = output.write(*files)
            stack.callback(writing.close)
            for _ in writing:
                if stopping.is_set():
                    raise CancelledError

    pool = ThreadPoolExecutor(workers)
    try:
        for future in as_completed([pool.submit(write, output) for output in outputs]):
            future.result()
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
