"""All file I/O. A path is local, names an object on s3:// or gs://, or is read-only: http(s):// or hf://.

Object stores are reached through their makers' clients. Beam's FileSystems builds a new client for every
call, dates S3's files only to the second, and has no conditional write to build a lock on.
"""

import errno
import functools
import hashlib
import io
import os
import re
import shutil
import stat
import tempfile
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from typing import BinaryIO, TypeVar, cast

from webtext.pipeline.io.storage import common_crawl, folders, options, queries, retries
from webtext.pipeline.io.storage.base import (
    CONNECTIONS,
    LEAST_READ,
    ExactObjectFile,
    ObjectFile,
    Store,
    without_passwords,
)
from webtext.pipeline.io.storage.base import WEB as WEB
from webtext.pipeline.io.storage.base import File as File
from webtext.schemas.errors import UsageError

UNFINISHED = ".unfinished"  # ends the name of a local file that is still being written
REQUESTS_AT_ONCE = 8  # of a disk or a web server. An object store gets as many as it has CONNECTIONS
EXTRAS = {"s3": "aws", "gs": "gcp"}

Item = TypeVar("Item")
Result = TypeVar("Result")

_options: dict[str, str] = {}
_connecting = threading.Lock()


def configure(given: Mapping[str, str], note: retries.Note | None = None, processes: int = 1) -> None:
    """Gives this process a build's endpoints and credentials.

    A worker also says where notes should go, and on a cluster how many processes run the build's tasks.
    """
    global _options
    _options = dict(given)
    retries.begin(note)
    common_crawl.share_among(processes)


def configuration() -> dict[str, str]:
    """What another process must be given to reach all the paths that this one can."""
    return dict(_options)


def is_remote(path: str) -> bool:
    return "://" in path


def is_web(path: str) -> bool:
    """Whether it is on a web server or the hub."""
    return path.startswith((*WEB, "hf://"))


def absolute(path: str | os.PathLike[str]) -> str:
    """A user's path in the form that we keep. The query of a web address goes to the `configuration`."""
    if (path := os.fspath(path)).startswith(WEB):
        return queries.split_off(path, _options)
    return path.rstrip("/") if is_remote(path) else os.path.abspath(os.path.expanduser(path))


def describe(path: str) -> File:
    if is_remote(path):
        with _telling_absence(path) as store:
            return store.describe(path)
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise UsageError(f"{path} is not a regular file")
    return File(path, status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}")


def exists(path: str) -> bool:
    """Whether `path` is a file."""
    if not is_remote(path):
        return os.path.isfile(path)
    store_of(path)  # refuses a faulty path
    with suppress(FileNotFoundError):
        is_folder = not path.startswith(WEB) and (path.count("/") == 2 or path.endswith("/"))
        return not is_folder and bool(describe(path))
    return False


def match(pattern: str) -> list[File]:
    """The files that fit a glob pattern, in order of path."""
    if pattern.startswith(WEB) or not (wildcard := re.search(r"[*?[]", pattern)):
        return [describe(pattern)] if exists(pattern) else []
    if is_remote(pattern):
        return sorted(file for file in _objects(pattern[: wildcard.start()]) if _fits(file.path, pattern))
    start = pattern.rfind("/", 0, wildcard.start()) + 1
    return _describe_all(folders.search(pattern[:start] or ".", pattern[start:].split("/")))


def list_files(folder: str, *, hidden: bool = True) -> list[File]:
    """Every file below `folder`, through symlinks too, in order of path. None if there is no such folder."""
    if is_remote(folder):
        files = _objects(f"{folder}/")
        return sorted(file for file in files if hidden or "/." not in file.path[len(folder) :])
    return _describe_all(folders.search(folder, ["**"], hidden=hidden))


def _describe_all(paths: Iterable[str]) -> list[File]:
    files = []
    for path in paths:
        try:
            with suppress(UsageError):  # a pipe or a socket
                files.append(describe(path))
        except FileNotFoundError:
            if os.path.islink(path):  # any other has just been renamed
                raise UsageError(f"{path} is a symlink to {os.readlink(path)}, which is missing") from None
    return sorted(files)


def walk(folder: str) -> Iterator[str]:
    """The paths of the files below `folder`, as they are found."""
    if is_remote(folder):
        return (file.path for file in _objects(f"{folder}/"))
    return (f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names)


def open_file(file: str | File, *, until: int | None = None) -> BinaryIO:
    """The stored bytes, seekable. On a store they are of one version: a `File`'s own, if it has a stamp.

    Nothing past `until` is fetched before it is asked for.
    """
    path = file if isinstance(file, str) else file.path
    if is_remote(path):
        reader = ObjectFile(store_of(path), describe(file) if isinstance(file, str) else file, until)
        return io.BufferedReader(reader, LEAST_READ)
    return open(path, "rb")


def open_exact(file: File) -> BinaryIO:
    """The same, for a reader that knows which bytes it needs: each read is one request for just those."""
    return (
        cast(BinaryIO, ExactObjectFile(store_of(file.path), file))
        if is_remote(file.path)
        else open_file(file)
    )


def read_bytes(path: str) -> bytes:
    if is_remote(path):
        with _telling_absence(path) as store:
            return store.read(path, None, None)
    with open(path, "rb") as file:
        return file.read()


def starts_with(path: str, signature: bytes) -> bool:
    with open_file(path) as file:
        return file.read(len(signature)) == signature


def read_each(paths: Sequence[str]) -> Iterator[bytes]:
    return each(read_bytes, paths, near=paths[0] if paths else "")


def read_ranges(ranges: Sequence[tuple[str, int, int]]) -> Iterator[bytes]:
    """The bytes at each path, offset and size, in order. All paths are local, or none is."""
    return each(lambda place: read_range(*place), ranges, near=ranges[0][0] if ranges else "")


def read_range(path: str, offset: int, size: int) -> bytes:
    if is_remote(path):
        return store_of(path).read(path, range(offset, offset + size), None)
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(size)


def each(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    near: str,
    most_waiting: int = 0,
) -> Iterator[Result]:
    """Like `map`, for work that waits on the place where `near` lies. If that is remote, calls overlap."""
    if not is_remote(near):
        yield from map(function, items)
        return
    at_once = REQUESTS_AT_ONCE if is_web(near) else CONNECTIONS
    with ThreadPoolExecutor(at_once) as threads:
        under_way: deque[Future[Result]] = deque()
        try:
            for item in items:
                under_way.append(threads.submit(function, item))
                if len(under_way) > (most_waiting or at_once):
                    yield under_way.popleft().result()
            while under_way:
                yield under_way.popleft().result()
        except KeyboardInterrupt:
            retries.give_up()
            raise
        finally:
            threads.shutdown(cancel_futures=True)


def sha256(path: str) -> str:
    with open_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


@contextmanager
def create(path: str, *, sync: bool = True) -> Iterator[BinaryIO]:
    """Writes a file that is whole or absent: it gets its name only if the block ends well.

    Without `sync`, a power cut may damage a local file, but one that is soon deleted never reaches the disk.
    """
    if is_remote(path):
        with tempfile.TemporaryFile() as spooled:
            yield spooled
            spooled.seek(0)
            store_of(path).upload(path, spooled)
        return
    folder, name = os.path.split(path)
    temporary = f"{folder or '.'}/.{name}.{uuid.uuid4().hex[:12]}{UNFINISHED}"
    try:
        os.makedirs(folder or ".", exist_ok=True)
        with open(temporary, "wb") as file:
            yield file
            if sync:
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


def copy(source: str, target: str) -> None:
    """From any place to any other, through this machine."""
    with open_file(source) as original, create(target) as file:
        shutil.copyfileobj(original, file)


def move(source: str, target: str) -> None:
    if is_remote(source):
        store_of(source).copy(source, target)
        remove([source])
    else:
        os.makedirs(os.path.dirname(target) or ".", exist_ok=True)
        os.replace(source, target)


def remove(paths: Iterable[str]) -> None:
    """Removes files. One that is already gone is no fault."""
    paths = list(paths)
    deque(each(_remove_one, paths, near=paths[0] if paths else ""), maxlen=0)


def remove_empty_folders(folder: str) -> None:
    """Removes `folder` and the folders below it, except those that hold a file."""
    for parent, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            os.rmdir(parent)


@functools.cache
def _connect(scheme: str, given: tuple[tuple[str, str], ...], process: int) -> Store:
    """One client for each process: it is slow to make, and can't cross a fork."""
    if scheme == "hf":
        from webtext.pipeline.io.storage.hub import Hub

        return Hub()
    if scheme.startswith("http"):
        from webtext.pipeline.io.storage.web import Web

        return Web(lambda path: queries.address_of(path, _options))
    try:
        if scheme == "s3":
            from webtext.pipeline.io.storage.s3 import S3

            return S3(dict(given))
        from webtext.pipeline.io.storage.gcs import Gcs

        return Gcs(dict(given))
    except ImportError:
        raise UsageError(f"{scheme}:// paths need webtext's [{EXTRAS[scheme]}] extra") from None


def store_of(path: str) -> Store:
    scheme, _, rest = path.partition("://")
    if is_web(path):
        if "@" in rest.partition("/")[0]:
            raise UsageError(f"{without_passwords(path)}: put the user name and password in ~/.netrc")
        with _connecting:
            return _connect(scheme, (), os.getpid())
    if scheme not in EXTRAS:
        kinds = "local, s3://, gs://, http(s):// or hf://"
        raise UsageError(f"can't open {without_passwords(path)}: a path is {kinds}")
    if not re.fullmatch(r"[\w.-]+", bucket := rest.partition("/")[0]):
        raise UsageError(f"{without_passwords(path)} must start with {scheme}:// and a bucket's name alone")
    given = options.of_bucket(_options, f"{scheme}://{bucket}")
    with _connecting:  # the clients' makers are not safe for threads
        return _connect(scheme, tuple(given.items()), os.getpid())


@contextmanager
def _telling_absence(path: str) -> Iterator[Store]:
    """A role that is limited to one folder gets 403 for a missing file. A listing tells if that is why."""
    store = store_of(path)
    try:
        yield store
    except PermissionError:
        for prefix in (path, f"{path}/") if path.partition("://")[0] in EXTRAS else ():
            with suppress(PermissionError):
                if any(file.path == path for file in islice(store.starting_with(prefix), 1)):
                    break
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path) from None
        raise


def _fits(path: str, pattern: str) -> bool:
    patterns = frozenset({tuple(pattern.split("/"))})
    for name in path.split("/"):
        patterns = folders.after(name, patterns)
    return () in patterns


def _objects(prefix: str) -> Iterator[File]:
    files = store_of(prefix).starting_with(prefix)
    return (file for file in files if not file.path.endswith("/"))  # consoles mark folders so


def _remove_one(path: str) -> None:
    with suppress(FileNotFoundError):
        store_of(path).delete(path) if is_remote(path) else os.remove(path)
