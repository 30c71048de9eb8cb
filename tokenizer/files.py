"""Finds a tokenizer's files, on disk or on the Hugging Face hub."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from webtext.schemas.errors import InputError, UsageError
from webtext.tokenizer import hub

TOKENIZER, CONFIG, VOCAB, MERGES = "tokenizer.json", "tokenizer_config.json", "vocab.json", "merges.txt"
SPECIAL_TOKENS, MODEL_CONFIG = "special_tokens_map.json", "config.json"
CHAT_TEMPLATES = ("chat_template.jinja", "chat_template.json")
FOLDER_NAMES = (TOKENIZER, CONFIG, VOCAB, MERGES)  # to name one of these is to name its folder
RANKS_SUFFIX = ".tiktoken"

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


class Files(NamedTuple):
    source: str  # for messages
    contents: dict[str, bytes]  # by name; a .tiktoken file's name is its suffix

    def damaged(self, name: str, problem: object) -> InputError:
        where = self.source if self.source.endswith(name) else f"{name} of {self.source}"
        return InputError(f"{where} is damaged: {problem}")

    def text(self, name: str) -> str:
        try:
            return self.contents[name].decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise self.damaged(name, f"it is not UTF-8 at byte {error.start}") from None

    def json(self, name: str, shape: Any = dict[str, Any]) -> Any:
        """An absent file counts as empty."""
        try:
            return msgspec.json.decode(self.text(name) if name in self.contents else "{}", type=shape)
        except msgspec.DecodeError as error:
            raise self.damaged(name, error) from None


def read(source: str | os.PathLike[str]) -> Files:
    """What is on disk comes first. Only a string that names nothing there is looked up on the hub."""
    path = Path(source).expanduser()
    if path.is_dir():
        if not (path / TOKENIZER).exists() and not (path / VOCAB).exists():
            # It may be a build's folder, or hold one file of ranks.
            inside = [*path.glob(f"tokenizer/{TOKENIZER}"), *path.glob(f"*{RANKS_SUFFIX}")]
            if len(inside) == 1:
                return read(inside[0])
        return gather(str(source), lambda name: _read_if_there(path / name))
    if path.is_file():
        if path.name in FOLDER_NAMES:
            return read(path.parent)
        return single(str(source), path.read_bytes())
    if isinstance(source, str) and _HUB_NAME.fullmatch(source) and path.suffix not in (".json", RANKS_SUFFIX):
        return gather(source, lambda name: _download(source, name))
    raise UsageError(f"no tokenizer at {source}: there is no such file or folder")


def single(source: str, content: bytes) -> Files:
    """A tokenizer that is one file, under any name."""
    return Files(source, {RANKS_SUFFIX if source.endswith(RANKS_SUFFIX) else TOKENIZER: content})


def gather(source: str, fetch: Callable[[str], bytes | None]) -> Files:
    """Collects a folder's files. tokenizer.json is preferred, since only it says how text is split."""

    def fetch_all(*names: str) -> dict[str, bytes]:
        return {name: content for name in names if (content := fetch(name)) is not None}

    contents = fetch_all(TOKENIZER) or fetch_all(VOCAB, MERGES)
    if not contents:
        raise InputError(f"{source} holds no {TOKENIZER}, and no {VOCAB} with {MERGES}")
    if len(contents) == 1 and TOKENIZER not in contents:
        raise InputError(f"{source} holds only one of {VOCAB} and {MERGES}, which belong together")
    return Files(source, contents | fetch_all(CONFIG, SPECIAL_TOKENS, MODEL_CONFIG, *CHAT_TEMPLATES))


def write(folder: str | os.PathLike[str], contents: Mapping[str, bytes]) -> None:
    """Writes every file before it replaces any, so a full disk leaves the old tokenizer whole."""
    folder = Path(folder).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = {name: folder / f".{name}.{os.urandom(6).hex()}.unfinished" for name in contents}
    try:
        for name, path in unfinished.items():
            path.write_bytes(contents[name])
        for name, path in unfinished.items():
            path.replace(folder / name)
    finally:
        for path in unfinished.values():
            path.unlink(missing_ok=True)


def _read_if_there(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _download(model: str, name: str) -> bytes | None:
    try:
        path = hub.download(model, name)
    except hub.HubUnreachable:
        if name == TOKENIZER:
            raise
        return None  # the cache has the tokenizer, and holds no trace of the files that it lacks
    return path.read_bytes() if path else None
