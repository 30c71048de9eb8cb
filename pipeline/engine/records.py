"""What a finished task or stage leaves behind, so that it need not run again."""

import gzip
import hashlib
import os
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from webtext.pipeline.engine.layers import COLUMNS, LAYERS
from webtext.pipeline.engine.parts import Part, are_intact
from webtext.pipeline.io import storage

# Outputs that the engine knows by name.
KEPT = "kept"  # new links or documents for the next stage. Verdicts on those that came are in layers
LEDGER = "ledger"  # the dropped ones
MEASURES = "measures"  # the numbers by which documents were judged
SPILL = "spill"  # what a task sent through the exchange
FILES = "files"  # those that move into the build's folder at the end, under their own names
PLACES = "places"  # in which of those files each kept document lies, for the ledger
REPORTS = (LEDGER, MEASURES)  # published, but read by no stage

VARIABLE = "$"  # starts the name of an environment variable, among the paths of files
READ_FROM = "read from "  # starts the name of the count of an input file's records, before its path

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
    opened: dict[str, str | None] = {}  # files and environment variables that a user's code read, with stamps
    caches: list[str] = []  # the names of other folders in work/ that a later run will want
    folder: str = ""  # where it was saved
    cpu_seconds: float = 0.0
    longest_task_seconds: float = 0.0  # of CPU time
    exchanged_bytes: int = 0
    addresses: bytes = b""  # an array of ADDRESS

    def of(self, output: str) -> list[Part]:
        return [part for part in self.parts if part.output == output]

    def copy(self) -> Self:
        """One that can be added to, while this stays as it is."""
        return replace(
            self, parts=[*self.parts], counts={**self.counts}, facts={**self.facts}, caches=[*self.caches]
        )

    def add(self, other: "Outcome") -> None:
        self.parts += [part for part in other.parts if part.output != SPILL]
        self.drops = _sum(self.drops, other.drops)
        _add_to(self.counts, other.counts)  # in place, as there may be one for each input file
        self.by_source = self.by_source | {
            source: _sum(self.by_source.get(source, {}), fates) for source, fates in other.by_source.items()
        }
        self.facts |= other.facts
        self.caches += other.caches
        self.opened = self.opened | other.opened
        self.notes = list(dict.fromkeys(self.notes + other.notes))[:MAX_NOTES]
        self.cpu_seconds += other.cpu_seconds
        self.longest_task_seconds = max(self.longest_task_seconds, other.longest_task_seconds)
        self.exchanged_bytes += other.exchanged_bytes


def _sum(counts: Mapping[str, int], more: Mapping[str, int]) -> dict[str, int]:
    _add_to(total := dict(counts), more)
    return total


def _add_to(counts: dict[str, int], more: Mapping[str, int]) -> None:
    """Leaves out the names whose sum is zero."""
    for name, count in more.items():
        counts[name] = counts.get(name, 0) + count
        if not counts[name]:
            del counts[name]


class Record(Outcome, kw_only=True):
    """The result of a stage."""

    stage: str
    branch: str = ""
    variant: str = ""
    source: str | None = None  # that of its branch
    keeps: str = "documents"
    entered: int | None = None  # how many rows reached it. None for the first of a branch
    meanings: dict[str, str] = {}  # of the reasons in `drops`
    started: float
    seconds: float = 0.0
    final: bool = True  # false if the same command, run again, could do more
    reused: bool = False

    @property
    def kept(self) -> int:
        return sum(part.rows for part in self.parts if part.output in (KEPT, LAYERS))

    @property
    def gives_verdicts(self) -> bool:
        """If not, its input goes on as it was. On a branch, a stage that no row reached has kept none."""
        return bool(self.kept or self.drops or self.entered is None or (self.branch and not self.entered))


def passed_on(done: Iterable[Record], branch: str = "", *, scored: bool = True) -> list[Part]:
    """The rows that these stages leave on a branch, or on all together.

    Without `scored`, the columns are left out that stages have added since the last verdicts.
    """
    parts: dict[str, list[Part]] = {}
    added: list[list[Part]] = []
    for record in done:
        if not record.branch:
            parts = {"": [part for own in parts.values() for part in own]}
        if record.gives_verdicts:
            layered = _under([*added, record.of(LAYERS)], parts.get(record.branch, []))
            parts[record.branch], added = layered if record.of(LAYERS) else record.of(KEPT), []
        elif record.of(COLUMNS):
            added.append(record.of(COLUMNS))
    found = parts.get(branch, []) if branch else [part for own in parts.values() for part in own]
    return _under(added, found) if scored else found


def _under(stages: Sequence[Sequence[Part]], parts: list[Part]) -> list[Part]:
    """Each stage has a layer for each part, in order. A part that is left with no rows goes."""
    for layers in filter(None, stages):
        parts = [part.under(layer) for part, layer in zip(parts, layers, strict=True) if layer.rows]
    return parts


Saved = TypeVar("Saved", bound=Outcome)


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(_plain(value), order="deterministic")).hexdigest()[:20]


def _plain(value: Any) -> Any:
    """An object with an `identity` method is known by what that returns."""
    if hasattr(type(value), "identity"):
        return _plain(value.identity())
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()  # a file's name may be no UTF-8
    return [*map(_plain, value)] if isinstance(value, list | tuple) else value


def path_of(folder: str, name: str) -> str:
    return f"{folder}/{name}.json.gz"  # packed, so that gzip's checksum shows any damage


def save(outcome: Outcome, folder: str, name: str) -> None:
    outcome.folder = folder
    storage.write_bytes(path_of(folder, name), gzip.compress(msgspec.json.encode(outcome), 1, mtime=0))


def read(kind: type[Saved], folder: str, name: str) -> Saved | None:
    """A saved result, unless it is lost or damaged. The folder may have been moved."""
    try:
        outcome = msgspec.json.decode(gzip.decompress(storage.read_bytes(path_of(folder, name))), type=kind)
    except (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError):
        return None
    old, new = os.path.dirname(outcome.folder), os.path.dirname(folder)

    def moved(part: Part) -> Part:
        parent, own = os.path.split(part.folder)  # another parent is the work folder of a reused build
        return replace(
            part, folder=f"{new if parent == old else parent}/{own}", layers=(*map(moved, part.layers),)
        )

    outcome.folder, outcome.parts = folder, [*map(moved, outcome.parts)] if old != new else outcome.parts
    return outcome


def load(kind: type[Saved], folder: str, name: str) -> Saved | None:
    """The same, unless a part is lost or damaged, or a file that it depends on has changed."""
    outcome = read(kind, folder, name)
    with suppress(FileNotFoundError):
        if outcome and stamps(outcome.opened) == outcome.opened and are_intact(outcome.parts):
            return outcome
    return None


def stamps(names: Iterable[str]) -> dict[str, str | None]:
    """For each file or variable, something that differs whenever it may. None where there is none."""
    return {name: _stamp(name) for name in names}


def _stamp(name: str) -> str | None:
    if name.startswith(VARIABLE):
        value = os.environ.get(name.removeprefix(VARIABLE))
        return None if value is None else digest([name, value])
    return storage.describe(name).stamp if storage.exists(name) else None
