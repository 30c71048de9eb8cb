"""Malformed records, and the lines they are on.

A task that reads the middle of a file can't know its line numbers. So each task logs what it skips and
how many lines it read, and the first task of the next step adds them up.
"""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow as pa

from webtext.pipeline.engine.storage import File
from webtext.pipeline.engine.task import Task
from webtext.pipeline.files.streams import plain_name
from webtext.pipeline.ids import make_id
from webtext.schemas.errors import InputError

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
        ("any_sound", pa.bool_()),
    ]
)


class Skipped(NamedTuple):
    digest: str  # of the record's content
    detail: str  # file, line and problem


class Log:
    """What a task met in one span. `expected` names the format, for a file in which nothing is sound."""

    def __init__(self, task: Task[Any], file: File, expected: str, unit: str = "line") -> None:
        self._task = task
        self._source = {
            "path": file.path.encode(errors="surrogateescape"),
            "expected": expected,
            "unit": unit,
        }
        self._entries: list[dict[str, object]] = []
        self.lines = 0
        self.any_sound = False

    def skip(self, line: int, problem: str, content: bytes | str = "") -> None:
        """`line` counts from 1 at the start of the span."""
        self._task.tally("malformed")
        self._entries.append(self._source | {"line": line, "problem": problem, "digest": make_id(content)})
        if len(self._entries) >= 10_000:
            self._send()

    def close(self) -> None:
        self._entries.append(self._source | {"line": self.lines, "any_sound": self.any_sound})
        self._send()

    def _send(self) -> None:
        self._task.send(0, pa.Table.from_pylist(self._entries, _ENTRY), CHANNEL)
        self._entries.clear()


def report(task: Task[Any]) -> Iterator[Skipped]:
    """Every skipped record. Notes each file that has some, and refuses one that has nothing else."""
    entries = (entry for batch in task.receive_batches(CHANNEL) for entry in batch.to_pylist())
    for (raw_path, expected, unit), of_file in groupby(entries, itemgetter("path", "expected", "unit")):
        path = raw_path.decode(errors="replace")
        name = path.rpartition("/")[2]  # notes and the ledger are published
        lines_before = count = 0
        any_sound = False
        listed: list[str] = []
        for entry in of_file:
            if entry["problem"] is None:
                lines_before += entry["line"]
                any_sound |= entry["any_sound"]
                continue
            count += 1
            place = f"{unit} {lines_before + entry['line']}: {entry['problem']}"
            listed += [place][: LISTED - len(listed)]
            yield Skipped(entry["digest"], f"{plain_name(name)}, {place}")
        if count and not any_sound:
            raise wrong_format(path, expected, listed[0])
        if count:
            records = "1 malformed record" if count == 1 else f"{count:,} malformed records"
            task.note(f"{name}: skipped {records} ({'; '.join(listed)}{'; ...' * (count > LISTED)})")


def wrong_format(path: str, expected: str, why: str) -> InputError:
    return InputError(f"{path} is not {expected} ({why})")
