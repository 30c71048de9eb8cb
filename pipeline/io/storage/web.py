"""Files on web servers. They can only be read."""

import errno
import io
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import requests
import urllib3

from webtext.pipeline.io.storage import common_crawl
from webtext.pipeline.io.storage.base import (
    SECONDS_TO_CONNECT,
    SECONDS_TO_STALL,
    File,
    Store,
    fault_of_status,
)
from webtext.pipeline.io.storage.retries import Rests, Unavailable, Unreachable, asked_pause, patient
from webtext.schemas.errors import UsageError

PIECE_BYTES = 1 << 20
UNKNOWN = "unknown"  # the stamp of a file whose server tells no version


class Web(Store):
    """No message quotes the client's own, which may hold a signed address."""

    faults = ()
    small_object = 0  # these are inputs, whose starts are often all that is wanted

    def __init__(self, address_of: Callable[[str], str]) -> None:
        self._address_of = address_of
        self._local = threading.local()  # a session is not for two threads
        self._rests = Rests()

    def describe(self, path: str) -> File:
        with common_crawl.request_slot(path):
            return self._describe(path)

    @patient
    def _describe(self, path: str) -> File:
        """Asks for one byte, since a signed address does not hold for HEAD."""
        with self._get(path, self._address_of(path), range(1)) as response:
            stamp = self._version(response) or response.headers.get("Last-Modified") or UNKNOWN
            if response.status_code == 416:
                return File(path, 0, stamp)
            if response.status_code == 206:
                response.raw.read()  # so that the connection can be used again
                if (size := response.headers.get("Content-Range", "").rpartition("/")[2]).isdigit():
                    return File(path, int(size), stamp)
            elif (size := response.headers.get("Content-Length", "")).isdigit():
                return File(path, int(size), stamp, in_one_piece=True)
        return File(path, sum(map(len, self._pieces(path, None, None))), stamp, in_one_piece=True)

    def read(self, path: str, span: range | None, stamp: str | None) -> bytes:
        with common_crawl.request_slot(path):
            return b"".join(self._pieces(path, span, stamp))

    def fetcher(self, file: File) -> Callable[[range], bytes]:
        if not file.in_one_piece:
            return super().fetcher(file)
        return _Download(self._pieces(file.path, None, file.stamp)).read

    def page(self, prefix: str, token: str | None) -> tuple[list[File], str | None]:
        return [], None  # a web server has no way to list a folder

    def _pieces(self, path: str, span: range | None, stamp: str | None) -> Iterator[bytes]:
        """The bytes as they come. After a broken connection, they go on from where it broke."""
        position = span.start if span else 0
        while True:
            rest = span and range(position, span.stop)
            first, pieces = self._begin(path, rest, stamp, 0 if span else position)
            position += len(first)
            yield first
            with suppress(Unavailable):
                for piece in pieces:
                    position += len(piece)
                    yield piece
                if not (span and first):  # a server may also send less of a range than was asked
                    return
            if span and position >= span.stop:
                return

    @patient
    def _begin(
        self, path: str, span: range | None, stamp: str | None, skip: int
    ) -> tuple[bytes, Iterator[bytes]]:
        """Waits for the first new bytes, so that patience runs out only while there is no progress."""
        pieces = self._answer(path, span, stamp, skip)
        return next(pieces, b""), pieces

    def _answer(self, path: str, span: range | None, stamp: str | None, skip: int) -> Iterator[bytes]:
        with self._get_version(path, span, stamp) as response:
            if response.status_code == 416:
                return
            if span and response.status_code != 206:
                raise OSError(errno.EIO, "its server does not send ranges of bytes", path)
            while piece := response.raw.read1(PIECE_BYTES, decode_content=False):
                piece, skip = piece[skip:], max(skip - len(piece), 0)
                if piece:
                    yield piece

    @contextmanager
    def _get_version(self, path: str, span: range | None, stamp: str | None) -> Iterator[requests.Response]:
        with self._get(path, self._address_of(path), span) as response:
            if self._is_replaced(response, stamp):
                raise FileExistsError(errno.EEXIST, "it has been replaced", path)
            yield response

    @contextmanager
    def _get(self, path: str, address: str, span: range | None = None) -> Iterator[requests.Response]:
        if not hasattr(self._local, "session"):
            self._local.session = requests.Session()
        timeout, path = (SECONDS_TO_CONNECT, SECONDS_TO_STALL), path.partition("?")[0]
        self._rests.wait(_host(address), path)
        headers = {"Accept-Encoding": "identity", "User-Agent": "webtext"} | self._credentials(address)
        headers |= {"Range": f"bytes={span.start}-{span.stop - 1}"} if span else {}
        try:
            with self._local.session.get(address, headers=headers, stream=True, timeout=timeout) as response:
                for each in (*response.history, response):
                    self._rests.begin(_host(each.url), asked_pause(each.headers), "the server asks for that")
                if response.status_code not in (200, 206, 416):
                    self._refuse(response, path)
                yield response
        except (requests.ConnectionError, requests.Timeout) as fault:
            if isinstance(fault.args[0], urllib3.exceptions.ProtocolError):  # so the server is there
                raise Unavailable(errno.EIO, "the connection broke", path) from None
            raise Unreachable(errno.EIO, self._why_unreachable(fault), path) from None
        except (urllib3.exceptions.LocationValueError, requests.RequestException) as fault:
            raise OSError(errno.EIO, f"the request failed ({type(fault).__name__})", path) from None
        except urllib3.exceptions.HTTPError:
            raise Unavailable(errno.EIO, "the answer broke off", path) from None

    def _version(self, response: requests.Response) -> str:
        return response.headers.get("ETag", "").removeprefix("W/").strip('"')

    def _is_replaced(self, response: requests.Response, stamp: str | None) -> bool:
        version = self._version(response) or response.headers.get("Last-Modified")
        return bool(version and stamp and stamp not in (version, UNKNOWN))

    def _credentials(self, address: str) -> dict[str, str]:
        return {}

    def _refuse(self, response: requests.Response, path: str) -> NoReturn:
        if response.status_code == 403 and common_crawl.holds(path):
            self._rests.begin(_host(path), common_crawl.REST_SECONDS, common_crawl.EXPLANATION)
            raise Unreachable(errno.EIO, common_crawl.EXPLANATION, path)
        raise fault_of_status(response.status_code, f"HTTP {response.status_code}", path)

    def _why_unreachable(self, fault: requests.RequestException) -> str:
        return "no secure connection" if isinstance(fault, requests.exceptions.SSLError) else "no answer"

    def _read_only(self, path: str, *arguments: Any) -> NoReturn:
        raise UsageError(f"can't write to {path.partition('?')[0]}: an output is local, s3:// or gs://")

    upload = replace = copy = delete = _read_only  # type: ignore[assignment]

    def http_status(self, fault: Any) -> int | None:
        return None


def _host(address: str) -> str:
    return "/".join(address.split("/")[2:3]).rpartition("@")[2]


class _Download:
    """A file from a server that sends no ranges. It is kept in a temporary file, as far as it is read."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._file = pieces, tempfile.TemporaryFile()  # noqa: SIM115

    def read(self, span: range) -> bytes:
        size = self._file.seek(0, io.SEEK_END)
        while size < span.stop and (piece := next(self._pieces, None)):
            size += self._file.write(piece)
        self._file.seek(span.start)
        return self._file.read(len(span))

    def __del__(self) -> None:
        self._file.close()
