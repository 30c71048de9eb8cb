"""WARC 1.1 records, each a gzip member of its own, so that it can be read from its offset."""

import hashlib
import time
import uuid
import zlib
from collections.abc import Iterable

from isal import isal_zlib

Headers = list[tuple[str, str]]

_GZIP = 31


def info_record(name: str, user_agent: str) -> bytes:
    block = f"format: WARC File Format 1.1\r\nrobots: obey\r\nhttp-header-user-agent: {user_agent}\r\n"
    fields = f"WARC-Filename: {name}\r\nContent-Type: application/warc-fields\r\n"
    return _compress(_record("warcinfo", time.time(), fields, block.encode()))


def response_record(
    url: str, when: float, status: int, headers: Iterable[tuple[bytes, bytes]], body: bytes, compressed: bool
) -> bytes:
    """`body` is as the server encoded it, but no longer in chunks. `url` is percent-encoded."""
    lines = [
        (b"X-Crawler-" + name if name.lower() == b"transfer-encoding" else name) + b": " + value
        for name, value in headers
    ]
    head = b"\r\n".join([b"HTTP/1.1 %d OK" % status, *lines, b"\r\n"])
    fields = (
        f"WARC-Target-URI: {url}\r\n"
        f"WARC-Payload-Digest: sha256:{hashlib.sha256(body).hexdigest()}\r\n"
        "Content-Type: application/http; msgtype=response\r\n"
    )
    record = _record("response", when, fields, head, body)
    return _wrap(record) if compressed else _compress(record)


def read_response(member: bytes) -> tuple[Headers, bytes]:
    """The HTTP headers, with names in lower case, and the body of one of our own records."""
    _, head, rest = isal_zlib.decompress(member, _GZIP).split(b"\r\n\r\n", 2)
    fields = (line.partition(": ") for line in head.decode("latin-1").split("\r\n")[1:])
    return [(name.lower(), value) for name, _, value in fields], rest[:-4]


def _record(kind: str, when: float, fields: str, *block: bytes) -> bytes:
    header = (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\n"
        f"WARC-Record-ID: <{uuid.uuid4().urn}>\r\n"
        f"WARC-Date: {time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(when))}\r\n"
        f"{fields}Content-Length: {sum(map(len, block))}\r\n\r\n"
    )
    return b"".join([header.encode(), *block, b"\r\n\r\n"])


def _compress(record: bytes) -> bytes:
    return isal_zlib.compress(record, 2, _GZIP)


def _wrap(record: bytes) -> bytes:
    """A gzip member that only stores: a second compression would cost time and save nothing."""
    return zlib.compress(record, 0, _GZIP)
