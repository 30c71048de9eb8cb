"""Carries a user's edits to the card over to the next card."""

import hashlib
from codecs import BOM_UTF8
from collections.abc import Sequence
from difflib import SequenceMatcher

import msgspec

from webtext.pipeline.corpus.dataset import CARD, previous_manifest
from webtext.pipeline.io import storage
from webtext.pipeline.stages.publish import card

_SAVED = "private/edited-card.msgpack"  # the card as it was written, and as it was found


def remember(output: str) -> None:
    """Saves the edits before the card is removed. If there is no manifest, a killed run has saved them."""
    if not (manifest := previous_manifest(output)):
        return
    found = storage.read_bytes(f"{output}/{CARD}") if storage.exists(f"{output}/{CARD}") else None
    if found is None or hashlib.sha256(found).hexdigest() in (file.sha256 for file in manifest.files):
        storage.remove([f"{output}/{_SAVED}"])
    else:
        written = card.render(manifest).encode()
        storage.write_bytes(f"{output}/{_SAVED}", msgspec.msgpack.encode([written, found]))


def applied(output: str, new: bytes) -> bytes:
    if not storage.exists(f"{output}/{_SAVED}"):
        return new
    old, edited = msgspec.msgpack.decode(storage.read_bytes(f"{output}/{_SAVED}"))
    return merge(old, edited, new)


def merge(old: bytes, edited: bytes, new: bytes) -> bytes:
    r"""`edited`, with each line that it still shares with `old` brought up to date.

    >>> merge(b"Corpus\n5 documents\n", b"My corpus\n5 documents\nBy me\n", b"Corpus\n9 documents\n")
    b'My corpus\n9 documents\nBy me\n'
    """
    base, theirs, ours = (text.removeprefix(BOM_UTF8).splitlines() for text in (old, edited, new))
    opening: list[bytes] = []
    updates: list[list[bytes]] = []  # what stands for each line of `base` in `ours`
    for _, start, stop, new_start, new_stop in _differences(base, ours):
        lines = ours[new_start:new_stop]
        updates += [lines[index : index + 1] for index in range(stop - start)]
        (updates[-1] if updates else opening).extend(lines[stop - start :])
    merged = opening
    for tag, start, stop, own_start, own_stop in _differences(base, theirs):
        if tag == "equal":
            merged += [line for lines in updates[start:stop] for line in lines]
        else:
            merged += theirs[own_start:own_stop]
    return b"\n".join(merged) + b"\n"


def _differences(old: list[bytes], new: list[bytes]) -> Sequence[tuple[str, int, int, int, int]]:
    return SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
