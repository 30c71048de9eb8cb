"""Malformed records, and the lines they are on.

A task that reads the middle of a file can't know its line numbers. So each task logs what it skips and
how many lines it read, and the first task of the next phase adds them up.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow as pa

from webtext.pipeline.common.ids import make_id
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io.readers.streams import plain_name
from webtext.pipeline.io.storage import File
from webtext.schemas.errors import InputError
from webtext.schemas.wording import counted, first_few

CHANNEL = "malformed"
LISTED = 5  # lines in a file's note
# An entry with no problem closes a span: `line` is then its count of lines.
_ENTRY = pa.schema(
    [
        ("path", pa.binary()),
        ("expected", pa.string()),
        ("unit", pa.string()),
        ("line", pa.int64()),
        ("problem", pa.string()),
        ("digest", pa.string()),
        ("any_valid", pa.bool_()),
    ]
)

Send = Callable[[pa.Table], None]  # takes a log's entries to whoever will `review` them


class Skipped(NamedTuple):
    digest: str  # of the record's content
    detail: str  # file, line and problem


class Log:
    """What a reader met in one span. `expected` names the format, for a file in which nothing is valid."""

    def __init__(self, send: Send, file: File, expected: str, unit: str = "line") -> None:
        self._send = send
        self._source = {
            "path": file.path.encode(errors="surrogateescape"),
            "expected": expected,
            "unit": unit,
        }
        self._entries: list[dict[str, object]] = []
        self.lines = 0
        self.any_valid = self._any_skipped = False

    def skip(self, line: int, problem: str, content: bytes | str = "") -> None:
        """`line` counts from 1 at the start of the span."""
        self._entries.append(self._source | {"line": line, "problem": problem, "digest": make_id(content)})
        self._any_skipped = True
        if len(self._entries) >= 10_000:
            self._flush()

    def close(self, *, is_whole_file: bool = False) -> None:
        """A whole file with no fault sends nothing, as no other span needs its count of lines."""
        if is_whole_file and not self._any_skipped:
            return
        self._entries.append(self._source | {"line": self.lines, "any_valid": self.any_valid})
        self._flush()

    def _flush(self) -> None:
        self._send(pa.Table.from_pylist(self._entries, _ENTRY))
        self._entries.clear()


def sender(task: Task[Any]) -> Send:
    """Counts the skipped records, and sends the entries to the task that will `report` them."""

    def send(entries: pa.Table) -> None:
        if skipped := len(entries["problem"].drop_null()):
            task.tally("malformed", skipped)
        task.send(0, entries, CHANNEL)

    return send


def report(task: Task[Any]) -> Iterator[Skipped]:
    return review(task.receive_batches(CHANNEL), task.note)


def review(batches: Iterable[pa.Table], note: Callable[[str], None]) -> Iterator[Skipped]:
    """Every skipped record. Notes each file that has some, and refuses one that has nothing else."""
    entries = (entry for batch in batches for entry in batch.to_pylist())
    for (raw_path, expected, unit), of_file in groupby(entries, itemgetter("path", "expected", "unit")):
        path = raw_path.decode(errors="replace")
        name = path.rpartition("/")[2]  # notes and the ledger are published
        lines_before = count = 0
        any_valid = False
        listed: list[str] = []
        for entry in of_file:
            if entry["problem"] is None:
                lines_before += entry["line"]
                any_valid |= entry["any_valid"]
                continue
            count += 1
            place = f"{unit} {lines_before + entry['line']}: {entry['problem']}"
            if len(listed) <= LISTED:  # one more shows that the list is cut short
                listed.append(place)
            yield Skipped(entry["digest"], f"{plain_name(name)}, {place}")
        if count and not any_valid:
            raise wrong_format(path, expected, listed[0])
        if count:
            note(f"{name}: skipped {counted(count, 'malformed records')} ({first_few(listed, LISTED, '; ')})")


def wrong_format(path: str, expected: str, why: str) -> InputError:
    return InputError(f"{path} is not {expected} ({why})")
