"""The output folder: whose it is, and how a new build replaces the old one."""

import os
import re
from collections.abc import Sequence

import msgspec

from webtext.pipeline.dataset import MANIFEST, Dataset
from webtext.pipeline.engine import storage
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.records import FILES
from webtext.schemas.errors import UsageError, WebtextError
from webtext.schemas.manifest import Manifest

CARD, REPORT = "README.md", "report.html"
NOTICE = "private/NOTICE.txt"
NOTICE_TEXT = """This folder belongs to a webtext build. Do not publish it.

crawl/ holds the pages as they were fetched, unmasked. If you delete it, they are fetched again.
work/ holds intermediate results. If you delete it, they are computed again.
"""

_TABLE = re.compile(r"(train|validation|part)-\d{5,}-of-\d{5,}\.parquet")
_CLUTTER = {".DS_Store", ".gitkeep", "lost+found"}


def previous_manifest(output: str) -> Manifest | None:
    try:
        return Dataset.open(output).manifest
    except WebtextError:
        return None


def check_owner(output: str) -> None:
    """Refuses a folder that holds files, unless an earlier build put them there."""
    if storage.exists(output):
        raise UsageError(f"the output {output} is a file, not a folder")
    if storage.exists(f"{output}/{NOTICE}"):
        return
    if storage.exists(f"{output}/{MANIFEST}") and previous_manifest(output):
        return
    for path in storage.walk(output):
        name = path.removeprefix(f"{output}/")
        if name.split("/")[0] not in _CLUTTER and not name.endswith((storage.UNFINISHED, "/")):
            raise UsageError(
                f"{output} holds files that webtext did not write, such as {name}: choose another"
            )


def claim(output: str) -> None:
    if not storage.exists(f"{output}/{NOTICE}"):
        storage.write_bytes(f"{output}/{NOTICE}", NOTICE_TEXT.encode())


def is_whole(output: str, manifest: Manifest) -> bool:
    """A quick look, by size alone. The card is the user's to edit."""
    try:
        sizes = [(file, storage.describe(f"{output}/{file.path}").size) for file in manifest.files]
    except FileNotFoundError:
        return False
    return all(size == file.size or file.path == CARD for file, size in sizes)


def swap(output: str, manifest: Manifest, parts: Sequence[Part]) -> None:
    """Takes the old build away, manifest first, then puts the new one in place, manifest last.

    Old and new files never stand side by side, and a repeat after an interruption does no harm.
    """
    staged = [part for part in parts if storage.exists(part.path)]
    moved_already = {f"{output}/{part.name}" for part in set(parts) - set(staged)}
    storage.remove([f"{output}/{MANIFEST}"])
    storage.remove([f"{output}/{CARD}", f"{output}/{REPORT}"] if not moved_already else [])
    for folder in ("tokens", "text", "ledger", "tokenizer"):
        old = (path for path in storage.walk(f"{output}/{folder}") if path not in moved_already)
        storage.remove(path for path in old if _is_ours(folder, os.path.basename(path)))
        storage.remove_empty_folders(f"{output}/{folder}")
    for part in sorted(staged, key=lambda part: part.name == CARD):  # loaders follow the card: it goes last
        if part.output == FILES:
            storage.move(part.path, f"{output}/{part.name}")
        else:  # the tokenizer stays with its stage too, to be reused
            storage.write_bytes(f"{output}/{part.name}", storage.read_bytes(part.path))
    if not is_whole(output, manifest):
        raise WebtextError(f"files vanished from {output} during the build: run it again")
    storage.write_bytes(f"{output}/{MANIFEST}", msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def _is_ours(folder: str, name: str) -> bool:
    if folder == "tokenizer" and name in (
        "tokenizer.json",
        "tokenizer_config.json",
        "vocab.json",
        "merges.txt",
    ):
        return True
    return bool(_TABLE.fullmatch(name)) or name.endswith(storage.UNFINISHED)
