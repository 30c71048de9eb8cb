"""Reads the examples that `webtext classifier train` learns from, out of files and builds."""

import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import xxhash

from webtext.pipeline.common.urls import host_of
from webtext.pipeline.corpus.dataset import MANIFEST, Dataset
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import documents
from webtext.pipeline.io.readers.fields import Fields, Record, listed
from webtext.pipeline.io.readers.inputs import each_path, files_named
from webtext.pipeline.io.readers.records import paths_in
from webtext.schemas import columns, mixed_values
from webtext.schemas.errors import InputError
from webtext.schemas.settings.extract import ExtractSettings

MAX_CHARACTERS = 30_000  # of one example, from its middle


class Example(NamedTuple):
    key: int  # a hash of the text
    text: str
    group: str  # its host, or else the key: examples of one group are held out together
    label: Any


def example_of(text: str, url: object = None, label: Any = None) -> Example:
    key = xxhash.xxh3_64_intdigest(text.encode())
    host = isinstance(url, str) and host_of(url)
    return Example(key, middle(text, MAX_CHARACTERS), host or str(key), label)


class ReadOptions(NamedTuple):
    text_field: str
    label_field: str | None
    most: int
    note: Callable[[str], None]


def read_examples(paths: Sequence[str], options: ReadOptions) -> list[Example]:
    """Those with the lowest keys: a fair sample, whatever the order of the files and of their lines."""
    streams = [_examples_at(path, options) for path in each_path(paths)]
    examples = heapq.nsmallest(options.most, itertools.chain(*streams), key=lambda example: example.key)
    if not examples:
        lacking = f" with a value in `{options.label_field}`" if options.label_field else ""
        raise InputError(f"there is no document{lacking} in {', '.join(paths)}{_fields(paths, options)}")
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


def _examples_at(path: str, options: ReadOptions) -> Iterator[Example]:
    files, is_build = _files_at(path)
    if is_build:
        return itertools.islice(_examples_in(files, options._replace(text_field="text")), options.most)
    return _examples_in(files, options)


def _examples_in(files: Sequence[storage.File], options: ReadOptions) -> Iterator[Example]:
    label = options.label_field
    spellings = _spellings(label, files, options.text_field) if label else ()
    settings = ExtractSettings(text_field=options.text_field, id_field="", columns=spellings)
    for batch in documents.read_batches(files, settings, options.note):
        labels = (_values_of(*column) for column in batch.carried)
        for text, url, *values in zip(batch.texts, batch.urls, *labels, strict=True):
            value = next((value for value in values if value is not None and str(value).strip()), None)
            if text.strip() and not (label and value is None):
                yield example_of(text, url, value)


def _spellings(label: str, files: Sequence[storage.File], text_field: str) -> tuple[str, ...]:
    """The label as given, and then the fields of each file's first records that differ from it in case."""
    paths = (path for record in _first_records(files, text_field) for path in paths_in(record))
    return tuple(dict.fromkeys([label, *(path for path in paths if path.lower() == label.lower())]))


def _first_records(files: Sequence[storage.File], text_field: str) -> Iterator[Record]:
    settings = ExtractSettings(text_field=text_field)
    for file, reader in documents.choose_readers(files, settings).items():
        yield from reader.check(file, Fields(settings)) if reader else ()


def _values_of(field: pa.Field, column: pa.Array) -> list[Any]:
    """A batch whose labels differ in type holds them as text."""
    values = column.to_pylist()
    return list(map(mixed_values.parsed, values)) if columns.is_mixed(field) else values


def _fields(paths: Sequence[str], options: ReadOptions) -> str:
    """Those of the first record, for a message."""
    files, is_build = _files_at(each_path(paths)[0])
    first = next(_first_records(files, "text" if is_build else options.text_field), None)
    return f". The first has the fields {listed(paths_in(first))}" if first else ""
