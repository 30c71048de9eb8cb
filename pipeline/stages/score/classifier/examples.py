"""Reads the examples that `webtext classifier train` learns from, out of files and builds."""

import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import xxhash

from webtext.pipeline.common.urls import host_of
from webtext.pipeline.corpus.dataset import MANIFEST, Dataset
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import documents
from webtext.pipeline.io.readers.fields import Fields, listed, paths_in
from webtext.pipeline.io.readers.inputs import each_path, files_named
from webtext.schemas.columns import is_json
from webtext.schemas.errors import InputError
from webtext.schemas.settings.extract import ExtractSettings

MOST_CHARACTERS = 30_000  # of one example, from its middle


class Example(NamedTuple):
    key: int  # a hash of the text
    text: str
    group: str  # its host, or else the key: examples of one group are held out together
    label: Any


class Reading(NamedTuple):
    text_field: str
    label_field: str | None
    most: int
    note: Callable[[str], None]


def read_examples(paths: Sequence[str], reading: Reading) -> list[Example]:
    """Those with the lowest keys: a fair sample, whatever the order of the files and of their lines."""
    streams = [_examples_at(path, reading) for path in each_path(paths)]
    examples = heapq.nsmallest(reading.most, itertools.chain(*streams), key=lambda example: example.key)
    if not examples:
        lacking = f" with a value in `{reading.label_field}`" if reading.label_field else ""
        raise InputError(f"there is no document{lacking} in {', '.join(paths)}{_fields(paths, reading)}")
    return examples


def middle(text: str, characters: int) -> str:
    start = max(0, len(text) - characters) // 2
    return text[start : start + characters]


def _files_at(path: str) -> tuple[list[storage.File], bool]:
    """Also whether they are a build's, whose documents are shuffled."""
    if not storage.exists(f"{path}/{MANIFEST}"):
        return files_named(path), False
    dataset = Dataset.open(path)
    return [storage.describe(dataset.path(file)) for file in dataset.require("text")], True


def _examples_at(path: str, reading: Reading) -> Iterator[Example]:
    files, is_build = _files_at(path)
    if is_build:
        return itertools.islice(_examples_in(files, reading._replace(text_field="text")), reading.most)
    return _examples_in(files, reading)


def _examples_in(files: Sequence[storage.File], reading: Reading) -> Iterator[Example]:
    label = reading.label_field
    settings = ExtractSettings(text_field=reading.text_field, id_field="", columns=(label,) if label else ())
    for batch in documents.read_batches(files, settings, reading.note):
        labels = _values_of(*batch.carried[0]) if batch.carried else [None] * len(batch.texts)
        for text, url, value in zip(batch.texts, batch.urls, labels, strict=True):
            if text.strip() and not (label and (value is None or not str(value).strip())):
                key = xxhash.xxh3_64_intdigest(text.encode())
                host = isinstance(url, str) and host_of(url)
                yield Example(key, middle(text, MOST_CHARACTERS), host or str(key), value)


def _values_of(field: pa.Field, column: pa.Array) -> list[Any]:
    """A batch whose labels differ in type holds them as JSON text."""
    values = column.to_pylist()
    return [value and msgspec.json.decode(value) for value in values] if is_json(field) else values


def _fields(paths: Sequence[str], reading: Reading) -> str:
    """Those of the first record, for a message."""
    files, is_build = _files_at(each_path(paths)[0])
    settings = ExtractSettings(text_field="text" if is_build else reading.text_field)
    readers = documents.choose_readers(files, settings).items()
    records = (
        record for file, reader in readers if reader for record in reader.check(file, Fields(settings))
    )
    first = next(records, None)
    return f". The first has the fields {listed(paths_in(first))}" if first else ""
