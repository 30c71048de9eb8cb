"""A DuckDB that can reach no file or network. Its data comes as Arrow, which is read from any store."""

import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa

from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.engine import machine
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.pipeline.stages.select import sql
from webtext.schemas import tables
from webtext.schemas.errors import UsageError
from webtext.schemas.manifest import FileEntry

LEAST_MEMORY = 256 << 20  # beyond its limit, DuckDB moves tables to a temporary folder
MEMORY_FOR_A_CORE, MEMORY_FOR_A_ROW = 64 << 20, 64
ROWS_IN_LEAST_MEMORY = 1_000_000
ROWS_FOR_A_CORE = 250_000

_running: dict[int, Any] = {}  # the cursor that each thread is using


class Database:
    def __init__(self, rows: int) -> None:
        self._spill_folder = tempfile.TemporaryDirectory(prefix="webtext-")
        threads = min(machine.cores(), 1 + rows // ROWS_FOR_A_CORE)
        wanted = LEAST_MEMORY + max(rows - ROWS_IN_LEAST_MEMORY, 0) * MEMORY_FOR_A_ROW
        memory = min(wanted, machine.memory_bytes() // 4) + threads * MEMORY_FOR_A_CORE
        self._connection = sql.connect(
            threads=threads, memory_limit=f"{memory}B", temp_directory=self._spill_folder.name
        )

    def run(
        self, query: str, values: Sequence[Any] = (), /, **given: "pa.Table | Stream"
    ) -> list[dict[str, Any]]:
        return self.table(query, values, **given).to_pylist()

    def table(self, query: str, values: Sequence[Any] = (), /, **given: "pa.Table | Stream") -> pa.Table:
        """The query sees each of `given` as a table of that name."""
        streams = [rows for rows in given.values() if isinstance(rows, Stream)]
        with self._cursor(streams) as cursor:
            for name, rows in given.items():
                cursor.register(name, rows.reader() if isinstance(rows, Stream) else rows)
            result = cursor.sql(query, params=list(values) or None)
            return pa.table({}) if result is None else result.to_arrow_table()

    @contextmanager
    def _cursor(self, streams: list["Stream"]) -> Iterator[Any]:
        import duckdb

        try:
            with self._connection.cursor() as cursor:
                _running[threading.get_ident()] = cursor
                yield cursor
        except (duckdb.Error, OSError) as error:
            faults = (stream.fault for stream in streams if stream.fault)
            raise next(faults, UsageError(sql.problem(error))) from None
        finally:
            _running.pop(threading.get_ident(), None)
            pa.default_memory_pool().release_unused()


class Stream:
    """Tables that are read as a query needs them. It keeps any fault, of which DuckDB passes on only text."""

    def __init__(self, schema: pa.Schema, pieces: Iterable[pa.Table]) -> None:
        self._schema, self._pieces = schema, pieces
        self.fault: Exception | None = None

    def reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self._schema, self._batches())

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            for piece in self._pieces:
                yield from tables.conform(piece, self._schema).to_batches()
        except Exception as error:
            self.fault = error
            raise


def interrupt(thread: int) -> None:
    """Ends the query that a thread is waiting for, if there is one."""
    import duckdb

    with suppress(KeyError, duckdb.Error):
        _running[thread].interrupt()


def published(dataset: Dataset, files: Sequence[FileEntry], names: Sequence[str]) -> Iterator[pa.Table]:
    """Each row group of these files, with those of the columns that it has."""
    for file in files:
        with open_parquet(storage.describe(dataset.path(file)), by_chunk=True) as parquet:
            own = [name for name in parquet.schema_arrow.names if name in names]
            for group in range(parquet.num_row_groups):
                yield parquet.read_row_group(group, own, use_threads=False)


def schema_of(dataset: Dataset, file: FileEntry) -> pa.Schema:
    with open_parquet(dataset.path(file)) as parquet:
        return parquet.schema_arrow


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
