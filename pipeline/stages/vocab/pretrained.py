"""Checks the tokenizer that `vocab.pretrained` names, and gathers the files to publish."""

import zlib
from typing import NamedTuple

import msgspec

from webtext.pipeline.stages.vocab.encoder import read_source
from webtext.schemas.errors import InputError, UsageError
from webtext.tokenizer import files
from webtext.tokenizer.bpe import Tokenizer
from webtext.tokenizer.foreign import open_any
from webtext.tokenizer.patterns import Pattern
from webtext.tokenizer.saving import ANY_DESIGN, write_config, write_vocabulary


class Finished(NamedTuple):
    """A tokenizer, ready to be written."""

    files: dict[str, bytes]
    vocab_size: int
    end_of_text: int

    def pack(self) -> bytes:
        return zlib.compress(msgspec.msgpack.encode(self), 1)  # a job's graph has a limit on its size

    @classmethod
    def unpack(cls, packed: bytes) -> "Finished":
        return msgspec.msgpack.decode(zlib.decompress(packed), type=cls)


def find_pretrained(source: str, pattern: Pattern | None) -> Finished:
    try:
        found = read_source(source)
        tokenizer = open_any(found, pattern)
    except (InputError, UsageError, OSError) as error:
        raise UsageError(f"vocab.pretrained: {error}") from None
    config = found.json(files.SPECIAL_TOKENS) | found.json(files.CONFIG)
    # AutoTokenizer must run tokenizer.json as we do. A model's own class may replace its way of splitting.
    config = {key: value for key, value in config.items() if key not in ("tokenizer_class", "auto_map")}
    if isinstance(tokenizer, Tokenizer):
        contents = write_vocabulary(tokenizer.vocabulary)
        config = msgspec.json.decode(contents[files.CONFIG]) | config
    else:
        contents = {files.TOKENIZER: found.text(files.TOKENIZER).encode()}
        config = {"tokenizer_class": ANY_DESIGN} | config
    # The model's config.json is not copied, and may have been the only file to name this token.
    config["eos_token"] = config.get("eos_token") or tokenizer.token_bytes(tokenizer.end_of_text).decode()
    contents[files.CONFIG] = write_config(config)
    contents |= {name: found.contents[name] for name in files.CHAT_TEMPLATES if name in found.contents}
    return Finished(contents, tokenizer.vocab_size, tokenizer.end_of_text)
