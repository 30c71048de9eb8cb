"""What the crawl stage keeps, and how the next stage reads it."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa

from webtext.pipeline.engine.build import Build, crawl_folder
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import bodies
from webtext.pipeline.stages.crawl import store
from webtext.schemas import tables
from webtext.schemas.errors import InputError

# A part's rows are in order of segment and offset, and its `nbytes` is the sum of their sizes.
PAGES = pa.schema(
    [
        *tables.ORIGIN,
        ("segment", pa.string()),  # a WARC file's name. It has no folder, so that a build can be moved
        ("offset", pa.int64()),
        ("size", pa.int64()),
    ]
)


class Page(NamedTuple):
    """The crawl has looked only at its start. The rest may yet be damaged, too large, or opt out."""

    headers: store.Headers  # names in lower case
    encoded: bytes

    @property
    def body(self) -> bytes:
        """Decoded on each use. Raises `bodies.BodyError`."""
        codings = ",".join(value for name, value in self.headers if name == "content-encoding")
        return bodies.decode(self.encoded, codings)

    @property
    def content_type(self) -> str | None:
        return next((value for name, value in self.headers if name == "content-type"), None)


def crawl_folders(build: Build) -> list[str]:
    """Where pages may lie. Only the first is ever written."""
    return [crawl_folder(output) for output in (build.output, *build.reuse)]


def read_pages(build: Build, rows: pa.Table) -> Iterator[Page]:
    """The page of each row of PAGES, in order."""
    places = zip(*(rows[name].to_pylist() for name in ("segment", "offset", "size")), strict=True)
    for segment, run in groupby(places, lambda place: place[0]):
        paths = [f"{folder}/{segment}" for folder in crawl_folders(build)]
        path = next(filter(storage.exists, paths), paths[0])
        with storage.open_file(path) as file:
            for _, offset, size in run:
                file.seek(offset)
                try:
                    headers, body = store.read_response(file.read(size))
                except (bodies.GzipError, ValueError):
                    raise InputError(
                        f"{path} is damaged: delete it, and its pages are fetched again"
                    ) from None
                yield Page(headers, body)
