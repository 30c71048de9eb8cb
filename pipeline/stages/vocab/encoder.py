"""Opens a build's tokenizer, wherever it is stored."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TypeAlias

from webtext.pipeline.io import storage
from webtext.tokenizer import files
from webtext.tokenizer.bpe import Tokenizer
from webtext.tokenizer.foreign import ForeignTokenizer, open_any

TOKENIZER = "tokenizer"  # the output that holds its files

Encoder: TypeAlias = Tokenizer | ForeignTokenizer


def load_encoder(folder: str) -> Encoder:
    """The tokenizer in `folder`. A process keeps the last one, and its warm cache, until the files change."""
    found = _read_folder(folder)
    return _open(folder, tuple(found.contents.items()))


def spell_out(encoder: Encoder, ids: Sequence[int]) -> Iterator[tuple[str, list[int]]]:
    """Each token's text and id. Tokens that share a character come as one text, with all their ids."""
    data, run = b"", []
    for place, token in enumerate(ids, 1):
        data += encoder.token_bytes(token)
        run.append(token)
        following = encoder.token_bytes(ids[place]) if place < len(ids) else b""
        if not b"\x80" <= following < b"\xc0":  # those bytes continue a character
            yield data.decode(errors="backslashreplace"), run
            data, run = b"", []


def read_source(source: str) -> files.Files:
    """Whatever `Tokenizer.load` reads, and the same on gs:// or s3://."""
    if not storage.is_remote(source):
        return files.read(source)
    folder, _, name = source.rpartition("/")
    if name in files.FOLDER_NAMES:
        return _read_folder(folder)
    if name.endswith((".json", files.RANKS_SUFFIX)):
        return files.single(source, storage.read_bytes(source))
    return _read_folder(storage.absolute(source))


def _read_folder(folder: str) -> files.Files:
    def fetch(name: str) -> bytes | None:
        return storage.read_bytes(f"{folder}/{name}") if storage.exists(f"{folder}/{name}") else None

    return files.gather(folder, fetch)


@lru_cache(maxsize=1)
def _open(folder: str, contents: tuple[tuple[str, bytes], ...]) -> Encoder:
    return open_any(files.Files(folder, dict(contents)))
