"""All file access. A path is local, or `gs://` or `s3://` through Beam's FileSystems.

Local paths bypass Beam, whose import costs every worker and every small command a second.
"""

import glob
import os
import stat
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, NamedTuple

from webtext.schemas.errors import UsageError

UNFINISHED = ".unfinished"  # ends the name of a file that is still being written

_beam_options: dict[str, Any] = {}


class File(NamedTuple):
    path: str
    size: int
    stamp: str  # differs whenever the content may

    @property
    def name(self) -> str:
        return os.path.basename(self.path)


def configure(beam_options: Mapping[str, Any]) -> None:
    """Gives this process the endpoints and credentials among Beam's options."""
    _beam_options.clear()
    _beam_options.update(beam_options)


def is_remote(path: str) -> bool:
    return "://" in path


def absolute(path: str | os.PathLike[str]) -> str:
    path = os.fspath(path)
    return path.rstrip("/") if is_remote(path) else os.path.abspath(os.path.expanduser(path))


def describe(path: str) -> File:
    if is_remote(path):
        if not exists(path):
            raise FileNotFoundError(2, "No such file", path)
        return _remote_file(_store(path).metadata(path))
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise UsageError(f"{path} is not a regular file")
    return File(path, status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}")


def exists(path: str) -> bool:
    """Whether `path` is a file."""
    return _store(path).exists(path) if is_remote(path) else os.path.isfile(path)


def match(pattern: str) -> list[File]:
    """The files that fit a glob pattern, in order of path."""
    if is_remote(pattern):
        return sorted(map(_remote_file, _store(pattern).match([pattern])[0].metadata_list))
    return [describe(path) for path in sorted(glob.glob(pattern, recursive=True)) if exists(path)]


def list_files(folder: str) -> list[File]:
    """Every file below `folder`, in order of path. None if there is no such folder."""
    if is_remote(folder):
        return match(f"{folder}/**")
    files = []
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError, UsageError):  # just renamed, or not a file
                files.append(describe(f"{parent}/{name}"))
    return sorted(files)


def walk(folder: str) -> Iterator[str]:
    """The paths of the files below `folder`, as they are found."""
    if is_remote(folder):
        return (file.path for file in list_files(folder))
    return (f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names)


def open_file(path: str) -> BinaryIO:
    """The stored bytes, seekable."""
    return _store(path).open(path, compression_type="uncompressed") if is_remote(path) else open(path, "rb")


def read_bytes(path: str) -> bytes:
    with open_file(path) as file:
        return file.read()


@contextmanager
def create(path: str) -> Iterator[BinaryIO]:
    """Writes a file that is whole or absent: it gets its name only if the block ends well."""
    folder, name = os.path.split(path)
    temporary = f"{folder or '.'}/.{name}.{uuid.uuid4().hex[:12]}{UNFINISHED}"
    try:
        if is_remote(path):
            with _store(path).create(temporary, compression_type="uncompressed") as file:
                yield file
        else:
            os.makedirs(folder or ".", exist_ok=True)
            with open(temporary, "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
        move(temporary, path)
    except BaseException as error:
        with suppress(OSError):
            remove([temporary])
        if isinstance(error, OSError) and error.errno and error.filename is None:
            error.filename = path  # a full disk should say which
        raise


def write_bytes(path: str, data: bytes) -> None:
    with create(path) as file:
        file.write(data)


def move(source: str, target: str) -> None:
    if is_remote(source):
        _store(source).rename([source], [target])
    else:
        os.makedirs(os.path.dirname(target) or ".", exist_ok=True)
        os.replace(source, target)


def remove(paths: Iterable[str]) -> None:
    """Removes files. One that is already gone is no fault."""
    paths = list(paths)
    if paths and is_remote(paths[0]):
        _store(paths[0]).delete(paths)
        return
    for path in paths:
        with suppress(FileNotFoundError):
            os.remove(path)


def remove_empty_folders(folder: str) -> None:
    """Removes `folder` and the folders below it, except those that hold a file."""
    for parent, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            os.rmdir(parent)


def _store(path: str) -> Any:
    from apache_beam.io.filesystems import FileSystems

    FileSystems.set_options(_beam_options)
    try:
        return FileSystems.get_filesystem(path)
    except ValueError:
        raise UsageError(
            f"can't open {path}: a path is local, s3:// with the [aws] extra, or gs:// with the [gcp] extra"
        ) from None


def _remote_file(metadata: Any) -> File:
    return File(metadata.path, metadata.size_in_bytes, str(metadata.last_updated_in_seconds))
