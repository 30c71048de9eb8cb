"""An object store in a temporary folder, which counts requests and bytes, also those of forks."""

import multiprocessing
import os
import resource
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from unittest.mock import patch

from webtext.pipeline.io import storage
from webtext.pipeline.io.storage.base import File, Store

BUCKET = "s3://bucket"
PAGE = 1000  # objects in one answer to a listing


class CountedStore(Store):
    faults = ()

    def __init__(self, folder: str) -> None:
        self._folder, self._counts = folder, multiprocessing.Array("q", 2)
        self.stand_ins: dict[str, bytes] = {}  # the content of every object in a folder of this name

    @property
    def requests(self) -> int:
        return self._counts[0]

    @property
    def bytes_moved(self) -> int:
        return self._counts[1]

    @contextmanager
    def not_counting(self) -> Iterator[None]:
        before = self._counts[:]
        yield
        self._counts[:] = before

    def _count(self, requests: int = 1, size: int = 0) -> None:
        with self._counts.get_lock():
            self._counts[0] += requests
            self._counts[1] += size

    def _local(self, path: str) -> str:
        return self._folder + path.removeprefix(BUCKET)

    def _file(self, path: str) -> File:
        if not os.path.isfile(self._local(path)):
            raise FileNotFoundError(path)
        return File(path, (status := os.stat(self._local(path))).st_size, str(status.st_mtime_ns))

    def describe(self, path: str) -> File:
        self._count()
        return self._file(path)

    def page(self, prefix: str, token: str | None) -> tuple[list[File], None]:
        below = os.walk(os.path.dirname(self._local(prefix)))
        paths = (
            f"{BUCKET}{parent.removeprefix(self._folder)}/{name}"
            for parent, _, names in below
            for name in names
        )
        files = [self._file(path) for path in sorted(paths) if path.startswith(prefix)]
        self._count(len(files) // PAGE + 1)
        return files, None

    def read(self, path: str, span: range | None, stamp: str | None) -> bytes:
        self._count()
        if stand_in := self.stand_ins.get(path.split("/")[-2]):
            return stand_in[span.start : span.stop] if span else stand_in
        with open(self._local(path), "rb") as file:
            data = os.pread(file.fileno(), len(span), span.start) if span else file.read()
        self._count(0, len(data))
        return data

    def upload(self, path: str, file: BinaryIO) -> None:
        os.makedirs(os.path.dirname(self._local(path)), exist_ok=True)
        with open(self._local(path), "wb") as target:
            shutil.copyfileobj(file, target)
            self._count(1, target.tell())

    def replace(self, path: str, data: bytes, stamp: str | None) -> str:
        raise NotImplementedError("these builds take no lock")

    def copy(self, source: str, target: str) -> None:
        self._count()
        os.makedirs(os.path.dirname(self._local(target)), exist_ok=True)
        shutil.copyfile(self._local(source), self._local(target))

    def delete(self, path: str) -> None:
        self._count()
        Path(self._local(path)).unlink(missing_ok=True)

    def http_status(self, fault: object) -> None: ...


@contextmanager
def counted_store() -> Iterator[CountedStore]:
    with tempfile.TemporaryDirectory() as folder:
        store = CountedStore(folder)
        with patch.object(storage, "store_of", lambda path: store):
            yield store


def peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
