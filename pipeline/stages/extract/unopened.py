"""A store's files that the driver leaves to the tasks, as opening 90,000 of them would take an hour."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from webtext.pipeline.engine.build import Inputs
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers import documents, warc
from webtext.pipeline.io.readers.streams import Span
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.extract.archives import Archive
from webtext.pipeline.stages.extract.collector import Advance, Collector
from webtext.pipeline.stages.extract.texts import LeftOut, Texts

MOST_OPENED = 512  # of one folder or pattern: the largest, which gain most from being split


@dataclass(frozen=True)
class Unopened:
    """One task checks it, and reads all of it."""

    file: File
    is_archive: bool

    @property
    def nbytes(self) -> int:
        return self.file.size

    def read(self, task: Task[Any], collector: Collector) -> Iterator[Advance]:
        if self.is_archive:
            warc.check(self.file)
            yield from Archive(Span.whole(self.file)).read(task, collector)
        elif reader := documents.reader_in_data_set(self.file, task.settings.extract):
            for whole in reader.split(self.file, sys.maxsize):
                yield from Texts(whole).read(task, collector)
        else:
            yield from LeftOut(1).read(task, collector)


def set_aside(inputs: Inputs) -> tuple[Inputs, list[Unopened]]:
    """The inputs that the driver opens, and the rest."""
    unopened = [Unopened(file, True) for files in _by_folder(inputs.warc) for file in _all_but_largest(files)]
    for files in _by_folder(inputs.text):
        data = list(filter(documents.is_named_as_data, files))
        if len(files) - len(data) < MOST_OPENED // 2:  # so those that are opened still make a data set
            unopened += [Unopened(file, False) for file in _all_but_largest(data)]
    rest = {(each.file, each.is_archive) for each in unopened}
    opened = inputs._replace(
        warc=tuple(file for file in inputs.warc if (file, True) not in rest),
        text=tuple(file for file in inputs.text if (file, False) not in rest),
    )
    return opened, unopened


def _by_folder(files: Sequence[File]) -> list[list[File]]:
    found = defaultdict(list)
    for file in files:
        if file.found_in and storage.is_remote(file.path):
            found[file.found_in].append(file)
    return list(found.values())


def _all_but_largest(files: Sequence[File]) -> list[File]:
    return sorted(sorted(files, key=lambda file: -file.size)[MOST_OPENED:])
