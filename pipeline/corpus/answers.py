"""The answers that `webtext ask` has received, in a build's private/answers/.

Each is a file of its own, so that it is safe as soon as it arrives, on any store, and a takedown rewrites
nothing. The file's name holds its `Key`, so a lookup opens no other file.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import msgspec

from webtext.pipeline.io import storage

FOLDER = "private/answers"

_NAME = re.compile(r"([0-9a-f]+)-([0-9a-f]+)-([0-9a-f]+)\.json")


class Key(NamedTuple):
    document: str  # its id
    text: str  # `make_id` of its published text, which stays the same where an id may change
    request: str  # a digest of all that decides the answer


class Answer(msgspec.Struct, frozen=True):
    text: str
    finish_reason: str | None  # as the server gave it
    max_tokens: int | None  # the limit that it was asked with
    characters: int  # of the document, that the model was shown
    url: str | None = None  # the document's

    @property
    def is_aborted(self) -> bool:
        """Whether the server broke it off, as in a restart, so that the same request may succeed later."""
        return self.finish_reason in ("abort", "error")

    @property
    def is_cut_off(self) -> bool:
        return self.is_aborted or self.finish_reason in ("length", "content_filter")


class AnswerStore:
    """Only one may write in a build at a time."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._keys = {key.request: key for path, key in _files(folder) if path == _path(folder, key)}

    def find(self, request: str) -> Answer | None:
        """The answer to this request, for whichever document it was made. A damaged one counts as absent."""
        key = self._keys.get(request)
        return _read(_path(self._folder, key)) if key else None

    def save(self, key: Key, answer: Answer) -> None:
        earlier = self._keys.get(key.request, key)
        storage.write_bytes(_path(self._folder, earlier), msgspec.json.encode(answer))
        self._keys[key.request] = earlier

    def link(self, key: Key) -> None:
        """Records that a stored answer also serves this document, so that its takedown deletes the answer."""
        path = f"{_path(self._folder, key)}.link"
        if self._keys[key.request] != key and not storage.exists(path):
            storage.write_bytes(path, b"")


def ids_by_url(folder: str, is_listed: Callable[[str | None], bool]) -> set[str]:
    """Those whose URL is listed, which may have left the ledger since. It reads every answer."""
    files = list(_files(folder))
    found = zip(files, storage.each(_read, (path for path, _ in files), near=folder), strict=True)
    return {key.document for (_, key), answer in found if answer and is_listed(answer.url)}


def delete(folder: str, document_ids: Iterable[str], text_hashes: Iterable[str] = ()) -> None:
    """Deletes for good every answer about these documents, also under a copy's id. It can be repeated."""
    documents, files = set(document_ids), list(_files(folder))
    texts = {*text_hashes, *(key.text for _, key in files if key.document in documents)}
    requests = {key.request for _, key in files if key.text in texts}
    found = [(path, key) for path, key in files if key.request in requests]
    # The files that name these documents go last, so that a rerun after a kill finds the others again.
    storage.remove(path for path, key in found if key.text not in texts)
    storage.remove(path for path, key in found if key.text in texts and key.document not in documents)
    storage.remove(path for path, key in found if key.document in documents)


def _read(path: str) -> Answer | None:
    try:
        return msgspec.json.decode(storage.read_bytes(path), type=Answer)
    except msgspec.DecodeError:
        return None


def _path(folder: str, key: Key) -> str:
    return f"{folder}/{FOLDER}/{key.request[:2]}/{'-'.join(key)}.json"


def _files(folder: str) -> Iterator[tuple[str, Key]]:
    """With links, and with what a killed write has left."""
    for path in storage.walk(f"{folder}/{FOLDER}"):
        if name := _NAME.search(path.rpartition("/")[2]):
            yield path, Key(*name.groups())
