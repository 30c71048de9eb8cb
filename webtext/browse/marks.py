"""The documents that the user marked good or bad. `classifier train --label label` reads the file."""

import threading

import msgspec

from webtext.pipeline.corpus.dataset import saved_takedowns
from webtext.pipeline.corpus.query.snapshot import Row, Snapshot
from webtext.pipeline.corpus.remove.private import MARKS, clean_marks
from webtext.pipeline.io import storage
from webtext.schemas.errors import InputError


class Mark(msgspec.Struct, frozen=True):
    id: str
    url: str | None
    text: str
    label: bool  # true for good


_writing = threading.Lock()


def path_of(snapshot: Snapshot) -> str:
    return f"{snapshot.dataset.folder}/{MARKS}"


def load(snapshot: Snapshot) -> dict[str, Mark]:
    """By id, the oldest first."""
    if not storage.exists(path := path_of(snapshot)):
        return {}
    try:
        marks = msgspec.json.Decoder(Mark, strict=False).decode_lines(storage.read_bytes(path))
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}): mend or delete it") from None
    return {mark.id: mark for mark in marks}


def save(snapshot: Snapshot, document: Row, label: bool | None) -> None:
    """None takes the document's mark away."""
    folder = snapshot.dataset.folder
    with _writing:
        marks = load(snapshot)
        marks.pop(document["id"], None)
        if label is not None:
            marks[document["id"]] = Mark(document["id"], document["url"], document["text"], label)
        storage.write_bytes(path_of(snapshot), msgspec.json.Encoder().encode_lines(marks.values()))
        if begun := saved_takedowns(folder) - snapshot.manifest.takedowns:
            # That takedown may have cleaned the file between our read and our write.
            clean_marks(folder, begun)
