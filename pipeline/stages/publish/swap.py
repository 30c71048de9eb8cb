"""The output folder: whose it is, and how a new build replaces the old one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

import msgspec

from webtext.pipeline.corpus.dataset import (
    AMENDMENT,
    CARD,
    FOLDERS,
    MANIFEST,
    RECIPE,
    REPORT,
    previous_manifest,
)
from webtext.pipeline.engine.build import models_folder
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.records import FILES
from webtext.pipeline.io import storage
from webtext.pipeline.stages.publish import card_edits
from webtext.schemas.errors import UsageError, WebtextError
from webtext.schemas.manifest import FileEntry, Manifest

NOTICE = "private/NOTICE.txt"
NOTICE_TEXT = """This folder belongs to a webtext build. Do not publish it.

crawl/ holds the pages as they were fetched, unmasked. If you delete it, they are fetched again.
work/ holds intermediate results, dropped texts among them. If you delete it, they are computed again.
runs/ holds the last run's recipe, with the paths of its inputs.
report.html is the build's report with samples of the dropped texts.
"""

_OURS = re.compile(
    r"/[\w-]+-\d{5,}-of-\d{5,}\.parquet$"
    r"|/tokenizer/(tokenizer\.json|tokenizer_config\.json|vocab\.json|merges\.txt)$"
)
_IGNORED = {".DS_Store", ".gitkeep", "lost+found"}


def check_owner(output: str) -> None:
    """Refuses a folder that holds files, unless an earlier build put them there."""
    if storage.exists(output):
        raise UsageError(f"the output {output} is a file, not a folder")
    previous = previous_manifest(output)
    if previous and not previous.recipe and storage.exists(f"{output}/{RECIPE}"):
        raise UsageError(f"the build would replace {output}/{RECIPE}, which it did not write: move that")
    if previous or storage.exists(f"{output}/{NOTICE}"):
        return
    for path in storage.walk(output):
        if path.startswith(f"{models_folder(output)}/"):  # downloaded for a build that was then refused
            continue
        name = path.removeprefix(f"{output}/")
        if name.split("/")[0] not in _IGNORED and not name.endswith((storage.UNFINISHED, "/")):
            raise UsageError(
                f"{output} holds files that webtext did not write, such as {name}: choose another"
            )


def claim(output: str) -> None:
    if not storage.exists(f"{output}/{NOTICE}"):
        storage.write_bytes(f"{output}/{NOTICE}", NOTICE_TEXT.encode())


def is_whole(output: str, manifest: Manifest) -> bool:
    """A quick look, by size alone. The card is the user's to edit."""

    def fits(file: FileEntry) -> bool:
        with suppress(FileNotFoundError):
            return storage.describe(f"{output}/{file.path}").size == file.size or file.path == CARD
        return False

    return all(storage.each(fits, manifest.files, near=output))


def clear(output: str, parts: Sequence[Part]) -> None:
    """Takes the old build away, manifest first, so that old and new files never stand side by side."""
    folders = [f"{output}/{name}" for name in FOLDERS]
    old = [path for folder in folders for path in storage.walk(folder) if _is_ours(path)]
    are_waiting = storage.each(storage.exists, [part.path for part in parts], near=output)
    if all(are_waiting):  # or this is a repeat, and those are the new files
        card_edits.remember(output)
        storage.remove([f"{output}/{MANIFEST}"])
        storage.remove([f"{output}/{CARD}", f"{output}/{REPORT}", f"{output}/{RECIPE}", *old])
        for folder in folders:
            storage.remove_empty_folders(folder)


def place(output: str, manifest: Manifest, parts: Sequence[Part]) -> None:
    """Puts the new build in place. Loaders follow the card, so only the manifest comes after it."""

    def put(part: Part) -> None:
        if part.output != FILES:  # the tokenizer stays with its stage too, to be reused
            storage.write_bytes(f"{output}/{part.name}", storage.read_bytes(part.path))
        else:
            _move_in(output, part.path, part.name)

    for _, some in groupby(sorted(parts, key=_order), _order):
        list(storage.each(put, some, near=output))
    if not is_whole(output, manifest):
        raise WebtextError(f"files vanished from {output} during the build: run it again")
    _write_manifest(output, manifest)


def _order(part: Part) -> tuple[bool, bool]:
    """Sorts the moved files first, then the copied ones, and the card last."""
    return part.name == CARD, part.output != FILES


class Amendment(msgspec.Struct):
    """A change to some of a finished build's files. Once it is saved, any later command can finish it."""

    manifest: Manifest
    moves: list[tuple[str, str]]  # from and to, both below the build's folder
    removals: list[str]


def amend(output: str, amendment: Amendment) -> None:
    card_edits.remember(output)
    storage.write_bytes(f"{output}/{AMENDMENT}", msgspec.json.encode(amendment))
    finish_amendment(output)


def finish_amendment(output: str) -> None:
    if not storage.exists(f"{output}/{AMENDMENT}"):
        return
    amendment = msgspec.json.decode(storage.read_bytes(f"{output}/{AMENDMENT}"), type=Amendment)
    storage.remove([f"{output}/{MANIFEST}"])
    storage.remove(f"{output}/{name}" for name in amendment.removals)
    for source, name in amendment.moves:
        _move_in(output, f"{output}/{source}", name)
    _write_manifest(output, amendment.manifest)
    storage.remove([f"{output}/{AMENDMENT}"])


def _move_in(output: str, path: str, name: str) -> None:
    with suppress(FileNotFoundError):  # an earlier attempt, or one that runs at the same time, has moved it
        if name == CARD:
            storage.write_bytes(f"{output}/{name}", card_edits.applied(output, storage.read_bytes(path)))
            storage.remove([path])
        else:
            storage.move(path, f"{output}/{name}")


def _write_manifest(output: str, manifest: Manifest) -> None:
    storage.write_bytes(f"{output}/{MANIFEST}", msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def _is_ours(path: str) -> bool:
    return bool(_OURS.search(path)) or path.endswith(storage.UNFINISHED)
