"""manifest.json: what a build holds, and how it was made. A folder without one is not a finished build."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import astuple

FORMAT = "webtext"
FORMAT_VERSION = 3
SPLITS = ("train", "validation")

Sketch = Annotated[str, Meta(pattern="^[0-9a-f]{128}$")]


class InputEntry(Struct, frozen=True):
    kind: str  # reddit, urls, warc, html or text
    name: str  # without its folder, which may name a person
    size: int
    source: str = "main"


class FileEntry(Struct, frozen=True, omit_defaults=True):
    path: str  # below the build's folder
    size: int
    sha256: str
    rows: int | None = None
    tokens: int | None = None  # in tokens/ only, end-of-text included

    @property
    def series(self) -> str:
        """What a numbered file's name starts with, such as its split."""
        return re.sub(r".*/|-\d+-of-\d+\.parquet$", "", self.path)


class StageEntry(Struct, frozen=True):
    name: str
    kept: int | None  # None for a stage that passes no verdicts
    drops: dict[str, int]
    counts: dict[str, int]
    facts: dict[str, Any]
    notes: list[str]
    seconds: float  # of the run that did the work
    cpu_seconds: float
    longest_task_seconds: float  # of CPU time
    exchanged_bytes: int  # what its tasks sent to each other
    reused: bool
    keeps: str = "documents"  # what its rows are
    meanings: dict[str, str] = {}  # of the reasons in `drops`


class Takedowns(Struct, frozen=True):
    """Hashes of what `webtext remove` has taken down, each list in order."""

    ids: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()  # of single documents, whose ids change with their file's name and fields
    sketches: tuple[Sketch, ...] = ()  # of the same texts, to recognise their near-copies
    names: tuple[str, ...] = ()  # of source_ids and masked URLs. They match no row: commands look them up

    def __bool__(self) -> bool:
        return any(astuple(self))

    def __or__(self, other: "Takedowns") -> "Takedowns":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Takedowns(*(tuple(sorted({*ours, *theirs})) for ours, theirs in pairs))

    def __sub__(self, other: "Takedowns") -> "Takedowns":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Takedowns(*(tuple(sorted(set(ours) - set(theirs))) for ours, theirs in pairs))


class RecipeFile(Struct, frozen=True, order=True, omit_defaults=True):
    """An input or a model."""

    setting: str  # that names it, or the kind of an input on the command line
    name: str
    size: int
    sha256: str = ""


class Recipe(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a build was asked to do. Only the copy in private/ names folders."""

    version: str
    until: str | None = None
    sample: float = 1.0
    inputs: dict[str, list[str]] = {}  # those on the command line, by kind
    settings: dict[str, Any] = {}  # those that differ from the defaults, by dotted key
    steps: list[str] = []
    needs: list[str] = []  # Python objects and secrets, which the next run must be given again
    files: list[RecipeFile] = []
    amended: bool = False  # `webtext remove` changed the build after this recipe had made it


class Manifest(Struct, frozen=True, kw_only=True):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    webtext_version: str
    key: str | None  # of the request; None if the same command, run again, could do more
    until: str
    sample: float
    settings: dict[str, Any]
    inputs: list[InputEntry]
    stages: list[StageEntry]  # each summed over the sources
    vocab_size: int | None
    end_of_text: int | None
    files: list[FileEntry]
    sources: dict[str, list[StageEntry]] = {}  # each one's share of the stages that give verdicts
    takedowns: Takedowns = Takedowns()
    run_id: str = ""  # names a file in private/runs/
    opened_files: int = 0  # that users' code read
    recipe: Recipe | None = None  # from format 3 on
    languages: dict[str, int] = {}  # the documents in text/, by language
    licenses: dict[str, int] = {}  # and by the licence that they declare

    def files_in(self, folder: str, split: str = "") -> list[FileEntry]:
        """The files of a folder such as tokens/, in order."""
        files = (file for file in self.files if file.path.startswith(f"{folder}/"))
        return [file for file in files if split in ("", file.series)]

    @property
    def splits(self) -> list[str]:
        """The names of those that hold documents, in the order in which the ledger looks for one."""
        names = {file.series for file in self.files_in("text")}
        return [name for name in ("train", *self.settings.get("splits", ()), "validation") if name in names]

    @property
    def kept(self) -> int:
        return next(stage.kept for stage in reversed(self.stages) if stage.kept is not None)

    def rows(self, folder: str, split: str = "") -> int:
        return sum(file.rows or 0 for file in self.files_in(folder, split))

    def tokens(self, split: str = "") -> int:
        return sum(file.tokens or 0 for file in self.files_in("tokens", split))
