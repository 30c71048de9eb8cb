"""What a finished task or stage leaves behind, so that it need not run again."""

import hashlib
from collections import Counter
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from webtext.pipeline import storage
from webtext.pipeline.engine.parts import Part

# Outputs that the engine knows by name.
KEPT = "kept"  # the links or documents that go on to the next stage
LEDGER = "ledger"  # the dropped ones
SAMPLES = "samples"  # the start of a few dropped texts
SPILL = "spill"  # what a task sent through the exchange
FILES = "files"  # those that move into the build's folder at the end, under their own names

MAX_NOTES = 20


class Address(NamedTuple):
    """Where in a task's spill file one message lies, and which task of the next phase it is for."""

    to: int
    channel: str
    offset: int
    size: int


class Outcome(Struct, kw_only=True):
    """The result of one task, or the sum of many."""

    parts: list[Part] = []
    drops: dict[str, int] = {}
    counts: dict[str, int] = {}
    facts: dict[str, Any] = {}
    notes: list[str] = []
    cpu_seconds: float = 0.0
    longest_task_seconds: float = 0.0  # of CPU time
    exchanged_bytes: int = 0
    receivers: set[int] = set()  # the tasks of the next phase that it sent rows to
    addresses: list[Address] = []

    def of(self, output: str) -> list[Part]:
        return [part for part in self.parts if part.output == output]

    def add(self, other: "Outcome") -> None:
        self.parts += other.parts
        self.drops = dict(Counter(self.drops) + Counter(other.drops))
        self.counts = dict(Counter(self.counts) + Counter(other.counts))
        self.facts |= other.facts
        self.notes = list(dict.fromkeys(self.notes + other.notes))[:MAX_NOTES]
        self.cpu_seconds += other.cpu_seconds
        self.longest_task_seconds = max(self.longest_task_seconds, other.longest_task_seconds)
        self.exchanged_bytes += other.exchanged_bytes


class Record(Outcome, kw_only=True):
    """The result of a stage."""

    stage: str
    folder: str
    started: float
    seconds: float = 0.0
    final: bool = True  # false if the same command, run again, could do more
    reused: bool = False

    @property
    def kept(self) -> int:
        return sum(part.rows for part in self.of(KEPT))

    def fingerprint(self) -> str:
        """Stands for what the next stages read. A change of settings that leaves it alone stops here."""
        return digest([part.sha256 for part in self.parts if part.output not in (LEDGER, SAMPLES)])


Saved = TypeVar("Saved", bound=Outcome)


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()[:20]


def save(outcome: Outcome, folder: str, name: str) -> None:
    storage.write_bytes(f"{folder}/{name}.json", msgspec.json.encode(outcome))


def load(kind: type[Saved], folder: str, name: str) -> Saved | None:
    """A saved result, if it and all its parts are still there. The folder may have been moved."""
    path = f"{folder}/{name}.json"
    if not storage.exists(path):
        return None
    try:
        outcome = msgspec.json.decode(storage.read_bytes(path), type=kind)
        outcome.parts = [replace(part, folder=folder) for part in outcome.parts]
        # On an object store, one listing is far quicker than a request for each of many parts.
        many = len(outcome.parts) > 100
        files = (
            storage.list_files(folder) if many else [storage.describe(part.path) for part in outcome.parts]
        )
    except (msgspec.DecodeError, FileNotFoundError):
        return None
    sizes = {file.path: file.size for file in files}
    return outcome if all(sizes.get(part.path) == part.size for part in outcome.parts) else None
