"""What a crawler needs of aiohttp and has no option for. Only this file uses its private names."""

import re
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler

from webtext.schemas.errors import WebtextError

MAX_HEAD_BYTES = 256 << 10

_HEAD_END = re.compile(rb"\n\r?\n")
_STATUS = re.compile(rb"\s*HTTP/(\d(?:\.\d)?) +([1-9]\d\d)(?!\d)", re.IGNORECASE)
_FOLD = re.compile(rb"\r?\n[ \t]+")
_FIELD = re.compile(rb"\n([\w!#$%&'*+.^`|~-]++)[ \t]*+:[ \t]*+([^\r\n\0]*+)")


def open_session(most_idle: int, headers: dict[str, str], **options: Any) -> aiohttp.ClientSession:
    """It keeps no cookie, leaves bodies compressed, and never repeats a request by itself."""
    _require(aiohttp.StreamReader, "_buffer")
    session = aiohttp.ClientSession(
        connector=_Connector(most_idle, limit=0, use_dns_cache=False, **options),
        headers=headers,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        auto_decompress=False,
        max_field_size=MAX_HEAD_BYTES,
        max_headers=MAX_HEAD_BYTES,
    )
    _require(session, "_retry_connection")
    session._retry_connection = False
    return session


def unread(answer: aiohttp.ClientResponse) -> bytes:
    """What had come of a body when its connection broke off. aiohttp would only raise the error."""
    return b"".join(getattr(answer.content, "_buffer", ()))  # an empty body has none


def _require(owner: object, *names: str) -> None:
    """To set or override a name that aiohttp no longer uses would do nothing, in silence."""
    for name in names:
        if not hasattr(owner, name):
            raise WebtextError(f"the crawler needs `{name}`, which aiohttp {aiohttp.__version__} lacks")


class _Connector(aiohttp.TCPConnector):
    """Keeps at most `most_idle` idle connections, since a crawl meets more hosts than it may open files."""

    def __init__(self, most_idle: int, **options: Any) -> None:
        super().__init__(**options)
        _require(self, "_factory", "_loop", "_conns")
        _require(aiohttp.TCPConnector, "_release")
        _require(ResponseHandler, "set_response_params", "abort", "force_close")
        self._most_idle = most_idle
        self._factory: Any = partial(_ForgivingHandler, loop=self._loop)

    def _release(self, key: Any, protocol: ResponseHandler, *, should_close: bool = False) -> None:
        super()._release(key, protocol, should_close=should_close or len(self._conns) >= self._most_idle)


class _ForgivingHandler(ResponseHandler):
    """aiohttp refuses many answers that browsers accept, so it is shown a tidy head, and no excess body."""

    _head: bytearray | None = None  # what has come of it, until it is whole
    _received = 0
    _body_left: int | None = 0  # None if no length was stated
    _has_ended = False  # the server has said that it sends no more

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        # When a socket ends, uvloop drops the TLS that a paused reader has yet to get. So any such byte
        # pauses the socket too, and its end is seen only after them.
        if transport.get_extra_info("sslcontext"):
            transport.set_read_buffer_limits(high=1, low=0)

    def set_response_params(self, **parameters: Any) -> None:
        self._head, self._received = bytearray(), 0
        super().set_response_params(**parameters)

    def close(self) -> None:
        self.abort()  # a server may put off the end of TLS, and the file would stay open

    def eof_received(self) -> None:
        self._has_ended = True
        super().eof_received()

    def connection_lost(self, exc: BaseException | None) -> None:
        """aiohttp would take a reset for the end of a body that states no length."""
        is_broken = exc is not None and not self._has_ended
        if is_broken and self._body_left is None and self._payload and not self._payload.is_eof():
            self._payload.set_exception(aiohttp.ClientPayloadError(str(exc)))
            self._parser = None
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        head = b""
        if self._head is not None:
            try:
                head, data = self._split_head(self._head, data)
            except ValueError as error:
                self.set_exception(aiohttp.ClientPayloadError(str(error)))
                return self.close()
        if self._head is None and self._body_left is not None:
            if len(data) > self._body_left:
                data = data[: self._body_left]
                self.force_close()
                if not (head or data):  # nobody asked for it
                    return self.close()
            self._body_left -= len(data)
        return super().data_received(head + data)

    def _split_head(self, pending: bytearray, data: bytes) -> tuple[bytes, bytes]:
        searched = max(len(pending) - 2, 0)
        pending += data
        self._received += len(data)
        while end := _HEAD_END.search(pending, searched):
            status, head, self._body_left = tidy_head(bytes(pending[: end.start()]))
            del pending[: end.end()]
            if status >= 200:  # after Early Hints and the like, the real answer follows
                self._head = None
                return head, bytes(pending)
            searched = 0
        if self._received > MAX_HEAD_BYTES:
            raise ValueError("endless headers")
        return b"", b""


def tidy_head(head: bytes) -> tuple[int, bytes, int | None]:
    r"""The status, the head less the lines that are no header, and the body's length if it is stated.

    >>> tidy_head(b"http/1.0  200\nno colon\nA : b\nContent-Length: 4, 4")
    (200, b'HTTP/1.0 200 OK\r\nA: b\r\nContent-Length: 4\r\n\r\n', 4)
    """
    if not (start := _STATUS.match(head)):
        raise ValueError("not valid HTTP")
    lines = [b"HTTP/%s %s OK" % (b"1.1" if start[1] == b"1.1" else b"1.0", start[2])]
    lengths: set[int] = set()
    is_chunked = False
    for name, value in _FIELD.findall(_FOLD.sub(b" ", head)):
        if (known := name.lower()) == b"content-length":
            lengths.update(int(length) for length in value.split(b",") if length.strip().isdigit())
        elif known == b"transfer-encoding":
            is_chunked |= b"chunked" in value.lower()
        else:
            lines.append(name + b": " + value)
    if is_chunked:
        lines.append(b"Transfer-Encoding: chunked")
        lengths.clear()
    elif len(lengths) > 1:
        raise ValueError("several lengths")
    lines += [b"Content-Length: %d" % length for length in lengths]
    return int(start[2]), b"\r\n".join([*lines, b"\r\n"]), min(lengths, default=None)
