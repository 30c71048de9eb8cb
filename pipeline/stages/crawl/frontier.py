"""The visits that a task has yet to make. They wait in a temporary SQLite file, not in memory."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence

import msgspec
import numpy as np
import pyarrow as pa
import xxhash

from webtext.pipeline.common import urls
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.crawl.visits import Visit

ANY_KARMA = -(1 << 63)

# How visits travel through the exchange.
QUEUE = pa.schema(
    {"id": pa.string(), "host": pa.string(), "turn": pa.int8(), "karma": pa.int64(), "visit": pa.binary()}
)

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Visit).decode


def owner(host: str, tasks: int) -> int:
    """The one task that fetches from a host, and from the rest of its domain."""
    return xxhash.xxh3_64_intdigest(urls.registrable_domain(host).encode()) % tasks


def send(task: Task, visits: Sequence[Visit]) -> pa.Table:
    """Sends each visit to the task that owns its domain, and returns them as sent."""
    rows = pa.table(list(map(list, zip(*map(_row, visits), strict=True))) or [[]] * len(QUEUE), schema=QUEUE)
    hosts = rows["host"].combine_chunks().dictionary_encode()
    owners = np.array([owner(host, task.build.workers) for host in hosts.dictionary.to_pylist()], np.int32)
    task.send(owners[hosts.indices.to_numpy()], rows)
    return rows


class Frontier:
    def __init__(self, queued: Iterable[pa.Table], made: Iterable[Visit]) -> None:
        """`made` is what an earlier attempt at this task has committed. Those links are left out."""
        self._database = sqlite3.connect("")  # a file that is gone once closed, however the process ends
        self._execute = self._database.execute
        self._database.executescript("""
            PRAGMA journal_mode = OFF;
            PRAGMA cache_size = -65536;
            CREATE TABLE queue (id, host, turn, karma, visit);
            CREATE TABLE made (id PRIMARY KEY, time, visit);
        """)
        for table in queued:
            for batch in table.to_batches(10_000):
                rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
                self._database.executemany("INSERT INTO queue VALUES (?, ?, ?, ?, ?)", rows)
        self.total: int = self._execute("SELECT count(*) FROM queue").fetchone()[0]
        self._database.executemany(
            "INSERT INTO made VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE "
            "SET time = excluded.time, visit = excluded.visit WHERE excluded.time > time",
            ((visit.id, visit.time, _encode(visit)) for visit in made),
        )
        self._execute("DELETE FROM queue WHERE id IN (SELECT id FROM made)")
        self._execute("CREATE INDEX by_host ON queue (host, turn, karma DESC)")

    def close(self) -> None:
        self._database.close()

    def made(self) -> Iterator[Visit]:
        """The last visit of each link that was left out."""
        return (_decode(visit) for (visit,) in self._execute("SELECT visit FROM made"))

    def add(self, visit: Visit) -> None:
        self._execute("INSERT INTO queue VALUES (?, ?, ?, ?, ?)", _row(visit))

    def openings(self, *, by_karma: bool) -> Iterator[tuple[str, int]]:
        """Hosts in the order in which to start on them, each with the least karma that is due by then.

        The largest come first, since they decide when the crawl ends. With `by_karma` the best links
        do, and a host comes once for each karma that its links have.
        """
        self._execute("DROP TABLE IF EXISTS openings")
        least = "karma" if by_karma else ANY_KARMA
        self._execute(
            f"CREATE TABLE openings AS SELECT host, {least} AS least FROM queue "
            "GROUP BY host, least ORDER BY least DESC, count(*) DESC"
        )
        return self._execute("SELECT host, least FROM openings ORDER BY rowid")

    def take(self, host: str, least_karma: int) -> Visit | None:
        """Removes and returns the host's best visit."""
        query = (
            "SELECT rowid, visit FROM queue WHERE host = ? AND turn IN (0, 1, 2) AND karma >= ? "
            "ORDER BY turn, karma DESC LIMIT 1"
        )
        if row := self._execute(query, (host, least_karma)).fetchone():
            self._execute("DELETE FROM queue WHERE rowid = ?", row[:1])
            return _decode(row[1])
        return None

    def count(self, hosts: Iterable[str]) -> int:
        query = "SELECT count(*) FROM queue WHERE host = ?"
        return sum(self._execute(query, (host,)).fetchone()[0] for host in hosts)

    def remaining(self) -> Iterator[Visit]:
        return (_decode(visit) for (visit,) in self._execute("SELECT visit FROM queue"))


def _row(visit: Visit) -> tuple[str, str, int, int, bytes]:
    turn = 2 if visit.retries else 0 if visit.cookies else 1  # cookies expire, and what has failed goes last
    return visit.id, visit.host, turn, visit.karma, _encode(visit)
