"""What a later command must know of the run that made a build, and that is too private for its manifest."""

import os
import time
from collections.abc import Collection, Iterable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors.beam import references
from webtext.pipeline.engine.records import READ_FROM, Record, digest, stamps
from webtext.pipeline.io import storage
from webtext.schemas.manifest import Manifest, Recipe


class Run(msgspec.Struct):
    inputs: list[tuple[str, int]]  # each file's path and size
    reuse: list[str]
    opened: dict[str, str | None] = {}  # the files that users' code read, once the run has ended
    against: list[str] = []  # the folders of dedup.against
    stages: list[str] = []  # the names of their folders in work/, in order, once the run has ended
    records: dict[str, int] = {}  # how many each input file had, by its path, once the run has ended
    recipe: Recipe | None = None
    checksums: dict[str, str] = {}  # as `Checksums.known` has them
    takedowns: str = ""  # a digest of those that it obeyed
    saved: float = 0.0


def save(build: Build, recipe: Recipe, checksums: dict[str, str], done: Collection[Record] = ()) -> None:
    run = Run(
        inputs=[(file.path, file.size) for file in build.files],
        reuse=list(build.reuse),
        against=list(map(storage.absolute, build.settings.dedup.against)),
        recipe=recipe,
        checksums=checksums,
        takedowns=digest(build.takedowns),
        saved=time.time(),
    )
    storage.write_bytes(_path(build.output, build.run_id), msgspec.json.encode(_ended(run, done)))


def _ended(run: Run, done: Collection[Record]) -> Run:
    return replace(
        run,
        opened={path: stamp for record in done for path, stamp in record.opened.items()},
        stages=[os.path.basename(record.folder) for record in done],
        records=records_by_file(done),
    )


def records_by_file(done: Iterable[Record]) -> dict[str, int]:
    counts = (each for record in done for each in record.counts.items())
    return {name.removeprefix(READ_FROM): count for name, count in counts if name.startswith(READ_FROM)}


def load(output: str, manifest: Manifest) -> Run | None:
    run = _read(_path(output, manifest.run_id))
    if run and run.recipe and not run.stages:  # a cluster's job has outlived its driver
        with suppress(FileNotFoundError):
            return _ended(run, references.load_result(Build(output=output, run_id=manifest.run_id)).values())
    return run


def save_ending(output: str, manifest: Manifest) -> None:
    """Copies the result of a cluster job that outlived its driver, before a takedown deletes it."""
    if run := load(output, manifest):
        storage.write_bytes(_path(output, manifest.run_id), msgspec.json.encode(run))


def latest(output: str) -> Run | None:
    """For a folder in which no run has finished."""
    found = filter(None, map(_read, storage.walk(f"{output}/private/runs")))
    return max(found, key=lambda run: run.saved, default=None)


def _read(path: str) -> Run | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(storage.read_bytes(path), type=Run)
    return None


def forget_others(build: Build) -> None:
    storage.remove(set(storage.walk(f"{build.output}/private/runs")) - {_path(build.output, build.run_id)})


def files_are_unchanged(output: str, manifest: Manifest) -> bool:
    """Whether all that users' code read is known to be as it was."""
    if not manifest.opened_files:
        return True
    run = load(output, manifest)
    return bool(run and run.opened and stamps(run.opened) == run.opened)


def _path(output: str, run_id: str) -> str:
    return f"{output}/private/runs/{run_id}.json"
