"""Lays out made-up captures as Common Crawl does. warcio writes the records, and surt makes the keys."""

import gzip
import io
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
from surt import surt
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

INDEX = pa.schema(
    {
        **dict.fromkeys(
            ["url_surtkey", "url", "url_host_name", "fetch_redirect", "warc_filename"], pa.string()
        ),
        "fetch_time": pa.timestamp("ms"),
        "fetch_status": pa.int16(),
        "warc_record_offset": pa.int32(),
        "warc_record_length": pa.int32(),
    }
)


class Captured(NamedTuple):
    url: str
    body: bytes = b""
    year: int = 2017
    redirect: str | None = None
    headers: tuple = ()

    @property
    def crawl(self):
        return f"CC-MAIN-{self.year}-22"


def lay_out(captures, *, is_old=False, group_rows=5):
    """Files by path. An old index has no statistics or `fetch_redirect`, and its files' keys overlap."""
    files = {}
    for crawl, of_crawl in groupby(sorted(captures, key=lambda each: each.year), lambda each: each.crawl):
        warc, rows = f"crawl-data/{crawl}/segments/1/warc/0.warc.gz", []
        writer = WARCWriter(out := io.BytesIO(), gzip=True)
        for capture in of_crawl:
            start, status, time = (
                out.tell(),
                301 if capture.redirect else 200,
                datetime(capture.year, 6, 1, tzinfo=UTC),
            )
            location = [("Location", capture.redirect)] if capture.redirect else []
            head = StatusAndHeaders(
                f"{status} OK", [("Content-Type", "text/html"), *capture.headers, *location], "HTTP/1.1"
            )
            body = io.BytesIO(capture.body)
            writer.write_record(
                writer.create_warc_record(capture.url, "response", body, len(capture.body), http_headers=head)
            )
            place = warc, time, status, start, out.tell() - start
            rows.append(
                (surt(capture.url), capture.url, urlsplit(capture.url).hostname, capture.redirect, *place)
            )
        rows, index = (
            [dict(zip(INDEX.names, row, strict=True)) for row in sorted(rows, key=lambda row: row[0])],
            {},
        )
        for subset, status in ("warc", 200), ("crawldiagnostics", 301):
            some = [row for row in rows if row["fetch_status"] == status]
            halves = (some[::2], some[1::2]) if is_old else (some[: len(some) // 2], some[len(some) // 2 :])
            for number, half in enumerate(halves):
                table = pa.Table.from_pylist(half, INDEX).drop_columns(["fetch_redirect"] * is_old)
                pq.write_table(
                    table,
                    file := io.BytesIO(),
                    group_rows,
                    write_statistics=not is_old,
                    use_deprecated_int96_timestamps=is_old,
                )
                index[f"cc-index/table/cc-main/warc/crawl={crawl}/subset={subset}/{number}.parquet"] = (
                    file.getvalue()
                )
        listing = {f"crawl-data/{crawl}/cc-index-table.paths.gz": gzip.compress("\n".join(index).encode())}
        files |= index | listing | {warc: out.getvalue()}
    return files
