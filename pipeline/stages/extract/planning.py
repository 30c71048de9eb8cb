"""Cuts the inputs into pieces of work, so that adding a file leaves the pieces of the others as they were."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple, Protocol

import xxhash

from webtext.pipeline.engine.parts import MOST_PIECES, piece_bytes
from webtext.pipeline.engine.stage import State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import documents, streams, warc
from webtext.pipeline.io.readers.fields import Partition
from webtext.pipeline.io.readers.streams import for_each_file
from webtext.pipeline.io.readers.text_formats.base import RowReader
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.extract.archives import Archive
from webtext.pipeline.stages.extract.collector import Advance, Collector
from webtext.pipeline.stages.extract.pages import CrawledPages, SavedPage
from webtext.pipeline.stages.extract.texts import LeftOut, SmallFiles, Texts
from webtext.pipeline.stages.extract.unopened import set_aside

MAX_PART_BYTES = 48 << 20
# A task for each of a million small files would be slow, so they share tasks of about this size.
GROUP_BYTES, GROUP_FILES = 4 << 20, 1024
REMOTE_GROUP_FILES = 64  # a task waits for each in turn
FEW_FILES = 64  # so many files of records get a task each, however small


class InputSplit(Protocol):
    """As much of one input as one task reads. Its `repr` must hold all that decides its documents."""

    @property
    def nbytes(self) -> int:
        """A measure of the work, in stored bytes."""

    @property
    def file(self) -> File | None: ...

    def read(self, task: Task[Any], collector: Collector) -> Iterator[Advance]: ...


class Work(NamedTuple):
    splits: list[InputSplit]
    part_bytes: int

    def cache_key(self) -> object:
        """Crawled pages are known by their rows, since the folder of those changes with each new link."""
        own = (
            (each.part.digest, str(each.rows)) if isinstance(each, CrawledPages) else repr(each)
            for each in self.splits
        )
        return [*own, self.part_bytes]


def plan(state: State) -> list[Work]:
    return [Work(_joined(splits), _part_bytes(splits)) for splits in _groups(_splits(state))]


def _splits(state: State) -> list[InputSplit]:
    total = sum(file.size for files in state.build.inputs for file in files)
    least = 1 << (total // MOST_PIECES).bit_length()  # a power of two, so that it seldom changes

    def split_archive(file: File) -> Iterable[Any]:
        return warc.split(file, max(piece_bytes(file.size), least))

    def split_text(file: File) -> Iterable[Any]:
        return split[file](file, max(_text_piece_bytes(file), least))

    inputs, unopened = set_aside(state.build.inputs)
    found: list[InputSplit] = [*map(SavedPage, inputs.html), *unopened]
    found += [pages for part in state.input for pages in CrawledPages.split(part, piece_bytes(part.nbytes))]
    found += map(Archive, chain(*for_each_file(split_archive, inputs.warc)))
    readers = documents.choose_readers(inputs.text, state.build.settings.extract)
    split = {file: reader.split for file, reader in readers.items() if reader}
    found += map(Texts, chain(*for_each_file(split_text, list(split))))
    if left_out := list(readers.values()).count(None):
        found.append(LeftOut(left_out))
    return found


def _groups(splits: Sequence[InputSplit]) -> list[list[InputSplit]]:
    """A group of small files ends where a path's hash says so, and a new file therefore changes one group."""
    small = [each for each in splits if each.file and each.file.size < GROUP_BYTES // 4]
    of_records = list(filter(_has_records, small))
    grouped = set(map(id, small)) - set(map(id, of_records if len(of_records) <= FEW_FILES else ()))
    groups: list[list[InputSplit]] = []
    is_open = False
    for split in splits:
        if not (is_open and id(split) in grouped):
            groups.append([])
        groups[-1].append(split)
        is_open = id(split) in grouped and _path_hash(split) > _share_of_group(split)
    return groups


def _share_of_group(split: InputSplit) -> float:
    is_remote = split.file and storage.is_remote(split.file.path)
    return max(split.nbytes / GROUP_BYTES, 1 / (REMOTE_GROUP_FILES if is_remote else GROUP_FILES))


def _joined(group: Sequence[InputSplit]) -> list[InputSplit]:
    """With each run of files that are read as rows, and lie in one partition, as one split."""

    def partition(split: InputSplit) -> Partition | None:
        reader = split.reader if isinstance(split, Texts) else None
        return reader.partition if isinstance(reader, RowReader) and not reader.file.listing else None

    joined: list[InputSplit] = []
    for key, run in groupby(group, partition):
        splits: list[Any] = list(run)
        is_joined = key is not None and len(splits) > 1
        joined += [SmallFiles(tuple(each.reader for each in splits))] if is_joined else splits
    return joined


def _has_records(split: InputSplit) -> bool:
    return isinstance(split, Archive) or bool(split.file and documents.is_named_as_data(split.file))


def _path_hash(split: InputSplit) -> float:
    """Uniform from 0 to 1, and the same wherever the input's folder lies."""
    name = split.file.subfolder + split.file.name if split.file else ""
    return xxhash.xxh32_intdigest(name.encode(errors="surrogateescape")) / 2**32


def _text_piece_bytes(file: File) -> int:
    """A quarter of the text, and not a sixteenth: it is quick to read, and each part costs every stage."""
    return min(piece_bytes(4 * streams.expected_size(file)), MAX_PART_BYTES * 3 // 4)


def _part_bytes(splits: Sequence[InputSplit]) -> int:
    """A file that can't be split still gives parts to share out. A split that is a bit large gives one."""
    file = splits[0].file
    return min(_text_piece_bytes(file) * 3 // 2, MAX_PART_BYTES) if file else piece_bytes(0)
