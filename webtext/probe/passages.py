"""The texts that a probe is scored on."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from webtext.loader import open_shard
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.documents import read_texts
from webtext.pipeline.io.readers.formats import Format, format_by_name
from webtext.pipeline.io.readers.lines import read_text
from webtext.pipeline.stages.vocab.encoder import Encoder
from webtext.schemas.errors import InputError
from webtext.terminal import tell


class Passage(NamedTuple):
    name: str
    documents: int
    bytes: int  # in UTF-8
    tokens: np.ndarray  # with end-of-text before the first document and after each

    def bits_per_byte(self, nats: float) -> float:
        return nats / math.log(2) / self.bytes


def encode(name: str, texts: Sequence[str], encoder: Encoder) -> Passage:
    if not (size := sum(len(text.encode()) for text in texts)):
        raise InputError(f"{name} holds no text")
    ids = encoder.encode_documents(texts).flatten().to_numpy()
    return Passage(name, len(texts), size, np.insert(ids, 0, encoder.end_of_text))


def validation_texts(dataset: Dataset, most_bytes: int) -> Iterator[str]:
    """The start of the validation split. It is cut by bytes, so that every tokenizer gets the same text."""
    for entry in dataset.require("text", "validation"):
        with open_shard(dataset, entry) as shard:
            for rows in shard.iter_batches(128, columns=["text"]):
                for text in map(str.encode, rows["text"].to_pylist()):
                    yield text[:most_bytes].decode(errors="ignore")
                    if (most_bytes := most_bytes - len(text)) <= 0:
                        return


def file_texts(path: str) -> list[str]:
    """Each `text` of a JSON Lines or Parquet file, or any other file as one document."""
    file = storage.describe(storage.absolute(path))
    if format_by_name(file) in (Format.JSON, Format.PARQUET):
        return list(read_texts([file], tell))
    return [read_text(file)]
