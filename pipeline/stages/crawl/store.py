"""The stored crawl: WARC segments, each with an index of the visits made while it was filled.

Each WARC record is a gzip member of its own, so that it can be read from its offset. A segment counts
once its index exists, which has the format's version in its metadata. Only a takedown ever removes a file,
and none is ever changed.
"""

import asyncio
import hashlib
import time
import uuid
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from isal import isal_zlib

from webtext.pipeline.engine import records
from webtext.pipeline.engine.parts import WRITE_OPTIONS
from webtext.pipeline.io import storage
from webtext.pipeline.stages.crawl import visits
from webtext.pipeline.stages.crawl.visits import VISITS, Visit
from webtext.schemas.columns import with_column
from webtext.schemas.errors import InputError

FORMAT_VERSION = 1
COMMIT_SECONDS = 20.0
SEGMENT_BYTES = 64 << 20
SEGMENT_VISITS = 100_000

_WARC, _INDEX = ".warc.gz", ".index.arrow"
_VERSION_KEY = b"webtext_crawl_format"
_GZIP = 31
_LATER_FIELDS = {"title": 0, "captured": 0, "crawl": ""}  # which the first release lacked

Headers = list[tuple[str, str]]


class Segment(NamedTuple):
    name: str  # of the WARC file
    size: int  # 0 if it is gone
    index_path: str
    nbytes: int  # of the index in memory, roughly

    def read_index(self) -> pa.Table:
        """Its visits, less any whose page has been lost, so that those are fetched again."""
        try:
            rows = pa.ipc.open_file(storage.read_bytes(self.index_path)).read_all()
            version = int(rows.schema.metadata[_VERSION_KEY])
        except (pa.ArrowException, KeyError, TypeError):
            raise InputError(
                f"{self.index_path} is damaged: delete it, and its links are fetched again"
            ) from None
        if version > FORMAT_VERSION:
            raise InputError(f"{self.index_path} was written by a later webtext, in crawl format {version}")
        for name in _LATER_FIELDS.keys() - set(rows.column_names):
            rows = rows.append_column(name, pa.repeat(_LATER_FIELDS[name], len(rows)))
        rows = rows.select(VISITS.names).replace_schema_metadata()
        rows = rows.filter(pc.less_equal(pc.add(rows["offset"], rows["size"]), self.size))
        return rows.append_column("segment", pa.repeat(self.name, len(rows)))


def list_segments(folders: Iterable[str]) -> list[Segment]:
    """Oldest first. Of two copies of a segment, the more complete."""
    found: list[Segment] = []
    for folder in folders:
        sizes = {file.path: file.size for file in storage.list_files(folder)}
        for path, size in sizes.items():
            if path.endswith(_INDEX):
                name = path.removesuffix(_INDEX) + _WARC
                found.append(Segment(name.removeprefix(f"{folder}/"), sizes.get(name, 0), path, 3 * size))
    return list({segment.name: segment for segment in sorted(found)}.values())


def fingerprint(segments: Iterable[Segment]) -> str:
    return records.digest([(segment.name, segment.size) for segment in segments])


class SegmentWriter:
    """Gathers visits in memory, and commits them on another thread while fetching goes on."""

    def __init__(self, folder: str, label: str, user_agent: str) -> None:
        self._folder, self._label, self._user_agent = folder, label, user_agent
        self._committing = asyncio.Lock()
        self._begin()

    def add(self, visit: Visit, record: bytes | None = None) -> None:
        if record:
            visit.offset, visit.size = self._size, len(record)
            self._records.append(record)
            self._size += len(record)
        self._visits.append(visit)

    @property
    def is_full(self) -> bool:
        return self._size >= SEGMENT_BYTES or len(self._visits) >= SEGMENT_VISITS

    @property
    def is_due(self) -> bool:
        return self.is_full or time.monotonic() - self._begun >= COMMIT_SECONDS

    async def commit_if_due(self) -> None:
        async with self._committing:  # so that fetching waits for a slow disk, and memory stays bounded
            if self.is_due:
                await asyncio.to_thread(self._write, *self._detach())

    def commit(self) -> None:
        self._write(*self._detach())

    def _begin(self) -> None:
        self._name = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{self._label}-{uuid.uuid4().hex[:8]}"
        self._records = [_info_record(self._name + _WARC, self._user_agent)]
        self._size = len(self._records[0])
        self._visits: list[Visit] = []
        self._begun = time.monotonic()

    def _detach(self) -> tuple[str, list[bytes], list[Visit]]:
        gathered = f"{self._folder}/{self._name}", self._records, self._visits
        self._begin()
        return gathered

    @staticmethod
    def _write(stem: str, warc_records: list[bytes], made: list[Visit]) -> None:
        if not made:
            return
        with storage.create(stem + _WARC) as file:
            for record in warc_records:
                file.write(record)
        _write_index(stem, visits.to_table(made))


def replace_segment(folder: str, segment: Segment, staying: pa.Table) -> None:
    """Writes a segment anew with only these of its visits. The new one is whole before the old one goes."""
    old = f"{folder}/{segment.name}"
    stem, offsets = old.removesuffix(_WARC) + "r", []
    if len(staying):
        with storage.create(stem + _WARC) as file:
            file.write(_info_record(stem.rpartition("/")[2] + _WARC, "webtext"))
            content = storage.read_bytes(old) if segment.size else b""
            for offset, size in zip(staying["offset"].to_pylist(), staying["size"].to_pylist(), strict=True):
                offsets.append(file.tell() if size else 0)
                file.write(content[offset : offset + size])
        _write_index(stem, with_column(staying, "offset", [offsets]).select(VISITS.names).cast(VISITS))
    storage.remove([segment.index_path])
    storage.remove([old])


def remove_unindexed(folder: str) -> None:
    """Removes the files that a kill left half made, whose pages no index can find."""
    paths = set(storage.walk(folder))
    unindexed = (
        path for path in paths if path.endswith(_WARC) and path.removesuffix(_WARC) + _INDEX not in paths
    )
    storage.remove([*unindexed, *(path for path in paths if path.endswith(storage.UNFINISHED))])


def _write_index(stem: str, rows: pa.Table) -> None:
    rows = rows.replace_schema_metadata({_VERSION_KEY: str(FORMAT_VERSION)})
    index = pa.BufferOutputStream()
    with pa.ipc.new_file(index, rows.schema, options=WRITE_OPTIONS) as writer:
        writer.write_table(rows)
    storage.write_bytes(stem + _INDEX, index.getvalue().to_pybytes())


def _info_record(name: str, user_agent: str) -> bytes:
    block = f"format: WARC File Format 1.1\r\nrobots: obey\r\nhttp-header-user-agent: {user_agent}\r\n"
    fields = f"WARC-Filename: {name}\r\nContent-Type: application/warc-fields\r\n"
    return isal_zlib.compress(_record("warcinfo", time.time(), fields, block.encode()), 2, _GZIP)


def response_record(
    page: Visit, status: int, headers: Iterable[tuple[bytes, bytes]], body: bytes, compressed: bool
) -> bytes:
    """`body` is as the server encoded it, but no longer in chunks. Cookies are left out."""
    lines = [
        (b"X-Crawler-" + name if name.lower() == b"transfer-encoding" else name) + b": " + value
        for name, value in headers
        if not name.lower().endswith((b"set-cookie", b"set-cookie2"))
    ]
    head = b"\r\n".join([b"HTTP/1.1 %d OK" % status, *lines, b"\r\n"])
    fields = (
        f"WARC-Target-URI: {page.target}\r\n"
        f"WARC-Payload-Digest: sha256:{hashlib.sha256(body).hexdigest()}\r\n"
        "Content-Type: application/http; msgtype=response\r\n"
    )
    record = _record("response", page.captured / 1e3 if page.crawl else page.time / 1e6, fields, head, body)
    # A second compression would cost time and save nothing.
    return zlib.compress(record, 0, _GZIP) if compressed else isal_zlib.compress(record, 2, _GZIP)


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
