"""What a finished task or stage leaves behind, so that it need not run again."""

import gzip
import hashlib
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from webtext.pipeline.engine.parts import Part, are_intact
from webtext.pipeline.io import storage

# Outputs that the engine knows by name.
KEPT = "kept"  # the links or documents that go on to the next stage
COLUMNS = "columns"  # added to the input: a part for each of its parts, in order
LEDGER = "ledger"  # the dropped ones
SAMPLES = "samples"  # the start of a few dropped texts
MEASURES = "measures"  # the numbers by which documents were judged
SPILL = "spill"  # what a task sent through the exchange
FILES = "files"  # those that move into the build's folder at the end, under their own names
PLACES = "places"  # in which of those files each kept document lies, for the ledger
REPORTS = (LEDGER, SAMPLES, MEASURES)  # published, but read by no stage

MAX_NOTES = 20

# One for each batch in a task's spill file, in order. `to` is a task of the next phase, or a group of them.
ADDRESS = np.dtype([("to", "<i4"), ("channel", "<u4"), ("size", "<u4")])


class Outcome(Struct, kw_only=True):
    """The result of one task, or the sum of many."""

    parts: list[Part] = []
    drops: dict[str, int] = {}
    by_source: dict[str, dict[str, int]] = {}  # the rows kept, under KEPT, and those dropped, by reason
    counts: dict[str, int] = {}
    facts: dict[str, Any] = {}
    notes: list[str] = []
    opened: dict[str, str | None] = {}  # local files that a user's code read, with their stamps
    cpu_seconds: float = 0.0
    longest_task_seconds: float = 0.0  # of CPU time
    exchanged_bytes: int = 0
    addresses: bytes = b""  # an array of ADDRESS

    def of(self, output: str) -> list[Part]:
        return [part for part in self.parts if part.output == output]

    def add(self, other: "Outcome") -> None:
        self.parts += [part for part in other.parts if part.output != SPILL]
        self.drops, self.counts = _sum(self.drops, other.drops), _sum(self.counts, other.counts)
        self.by_source = self.by_source | {
            source: _sum(self.by_source.get(source, {}), fates) for source, fates in other.by_source.items()
        }
        self.facts |= other.facts
        self.opened = self.opened | other.opened
        self.notes = list(dict.fromkeys(self.notes + other.notes))[:MAX_NOTES]
        self.cpu_seconds += other.cpu_seconds
        self.longest_task_seconds = max(self.longest_task_seconds, other.longest_task_seconds)
        self.exchanged_bytes += other.exchanged_bytes


def _sum(counts: Mapping[str, int], more: Mapping[str, int]) -> dict[str, int]:
    """Without the names that come to nothing."""
    return {name: total for name in {**counts, **more} if (total := counts.get(name, 0) + more.get(name, 0))}


class Record(Outcome, kw_only=True):
    """The result of a stage."""

    stage: str
    branch: str = ""
    variant: str = ""
    source: str | None = None  # that of its branch
    keeps: str = "documents"
    needs: list[str] = []  # the labels of the stages whose output it reads
    entered: int = 0  # rows of their output
    folder: str
    started: float
    seconds: float = 0.0
    final: bool = True  # false if the same command, run again, could do more
    reused: bool = False

    @property
    def kept(self) -> int:
        return sum(part.rows for part in self.of(KEPT))

    @property
    def gives_verdicts(self) -> bool:
        """If not, its input goes on as it was. On a branch, a stage that no row reached has kept none."""
        return bool(self.kept or self.drops or not self.needs or (self.branch and not self.entered))

    def fingerprint(self) -> str:
        """Stands for what the next stages read. A change of settings that leaves it alone stops here."""
        return digest([part.sha256 for part in self.parts if part.output not in REPORTS])


def passed_on(done: Sequence[Record]) -> list[Part]:
    """What these stages kept, with the columns that any of them added."""
    parts = [part for record in done for part in record.of(KEPT)]
    for added in filter(None, (record.of(COLUMNS) for record in done)):
        parts = [part.joined(other) for part, other in zip(parts, added, strict=True)]
    return parts


Saved = TypeVar("Saved", bound=Outcome)


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()[:20]


def path_of(folder: str, name: str) -> str:
    return f"{folder}/{name}.json.gz"  # packed, so that gzip's checksum shows any damage


def save(outcome: Outcome, folder: str, name: str) -> None:
    storage.write_bytes(path_of(folder, name), gzip.compress(msgspec.json.encode(outcome), 1, mtime=0))


def read(kind: type[Saved], folder: str, name: str) -> Saved | None:
    """A saved result, unless it is lost or damaged. The folder may have been moved."""
    try:
        outcome = msgspec.json.decode(gzip.decompress(storage.read_bytes(path_of(folder, name))), type=kind)
    except (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError):
        return None
    outcome.parts = [replace(part, folder=folder) for part in outcome.parts]
    return outcome


def load(kind: type[Saved], folder: str, name: str) -> Saved | None:
    """The same, unless a part is lost or damaged, or a file that it depends on has changed."""
    outcome = read(kind, folder, name)
    with suppress(FileNotFoundError):
        if outcome and stamps(outcome.opened) == outcome.opened and are_intact(outcome.parts):
            return outcome
    return None


def stamps(paths: Iterable[str]) -> dict[str, str | None]:
    """For each path, something that differs whenever the file may. None where there is no file."""
    return {path: storage.describe(path).stamp if storage.exists(path) else None for path in paths}
