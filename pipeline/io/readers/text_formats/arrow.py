"""Arrow's file format, which is Feather, and its stream format, in which `datasets` saves."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa

from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import lines, malformed, parquet, streams, typed_rows
from webtext.pipeline.io.readers.fields import Batch, Fields, Record
from webtext.pipeline.io.readers.formats import Format
from webtext.pipeline.io.readers.streams import Span
from webtext.pipeline.io.readers.text_formats.base import WholeFile
from webtext.pipeline.io.storage import File


class ArrowFile(WholeFile):
    format = Format.ARROW

    @staticmethod
    def check(file: File, fields: Fields) -> Iterable[Record]:
        with _open_arrow(file) as (schema, _):
            return typed_rows.check(schema, _row_batches(file), fields, file)

    def batches(self, fields: Fields, send: malformed.Send) -> Iterator[tuple[Batch, float]]:
        log = malformed.Log(send, self.file, f"Arrow with a `{fields.text}` column", unit="row")
        for rows, fraction in _row_batches(self.file):
            yield typed_rows.to_batch(rows, fields, self.file, self.partition, log), fraction
        log.close(is_whole_file=True)


def _row_batches(file: File) -> Iterator[tuple[pa.RecordBatch, float]]:
    with _open_arrow(file) as (_, batches):
        for rows, fraction in batches:
            rows.validate(full=True)
            step = max(1, lines.BLOCK_BYTES * len(rows) // max(rows.nbytes, 1))
            yield from ((rows.slice(start, step), fraction) for start in range(0, len(rows), step))


@contextmanager
def _open_arrow(file: File) -> Iterator[tuple[pa.Schema, Iterator[tuple[pa.RecordBatch, float]]]]:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    with (
        parquet.naming_damage(f"{file.path} is damaged, truncated or not Arrow"),
        storage.open_file(file) as stored,
    ):
        has_index = stored.read(6) == b"ARROW1"
        stored.seek(0)
        if has_index:
            indexed = pa.ipc.open_file(stored, options=options)
            count = indexed.num_record_batches
            yield indexed.schema, ((indexed.get_batch(n), (n + 1) / count) for n in range(count))
        else:
            stream = streams.Stream(stored, Span.whole(file))
            streamed = pa.ipc.open_stream(stream, options=options)
            yield streamed.schema, ((rows, stream.fraction) for rows in streamed)
