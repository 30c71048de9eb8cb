"""Crawled pages, archives, HTML files and text files in, documents out."""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from webtext.pipeline.common.domains import domain_recipe
from webtext.pipeline.common.ids import assign_to, make_id
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import MOST_PIECES, Part, bundle, common_schema, piece_bytes
from webtext.pipeline.engine.stage import Phase, Stage, State, partitions
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io.readers import documents, fields, malformed, streams, warc
from webtext.pipeline.io.readers.streams import for_each_file
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.extract import collector
from webtext.pipeline.stages.extract.archives import Archive
from webtext.pipeline.stages.extract.collector import Advance, Collector
from webtext.pipeline.stages.extract.pages import CrawledPages, SavedPage
from webtext.pipeline.stages.extract.texts import LeftOut, Texts, note_unreadable
from webtext.pipeline.stages.extract.unopened import set_aside
from webtext.schemas import tables
from webtext.schemas.reasons.extract import ExtractReason

MAX_PART_BYTES = 48 << 20


class Portion(Protocol):
    """As much of one input as one task reads."""

    @property
    def nbytes(self) -> int:
        """A measure of the work, in stored bytes."""

    @property
    def file(self) -> File | None: ...

    def read(self, task: Task[Any], collector: Collector) -> Iterator[Advance]: ...


class Work(NamedTuple):
    portions: list[Portion]
    part_bytes: int


class Collected(NamedTuple):
    parts: list[Part]  # of one task
    schema: pa.Schema  # common to the documents of all tasks
    missing: list[str]  # the fields in `extract.columns` that it lacks


def recipe(build: Build) -> object:
    inputs, opened = build.inputs, set_aside(build.inputs)[0]
    to_check = {file.listing or file.path: file for file in reversed(opened.warc)}  # a listing's first
    deque(for_each_file(warc.check, list(to_check.values())[::-1]), maxlen=0)
    documents.check(opened.text, build.settings.extract)
    domains = domain_recipe(build.settings.links) if inputs.warc or inputs.text else None
    return inputs.warc, inputs.html, inputs.text, build.sample, build.settings.extract, domains


def portions(state: State) -> list[Work]:
    inputs, crawled = state.build.inputs, state.input
    found: list[Portion] = [SavedPage(file) for file in inputs.html]
    page_bytes = sum(page.nbytes for page in found) + sum(part.nbytes for part in crawled)
    total = page_bytes + sum(file.size for file in (*inputs.warc, *inputs.text))
    limit = max(piece_bytes(total), total // MOST_PIECES)  # a task here never holds its piece in memory
    inputs, unopened = set_aside(inputs)
    found += unopened
    found += [pages for part in crawled for pages in CrawledPages.split(part, limit)]
    found += map(Archive, chain(*for_each_file(lambda file: warc.split(file, limit), inputs.warc)))
    readers = documents.choose_readers(inputs.text, state.build.settings.extract)
    splits = {file: reader.split for file, reader in readers.items() if reader}
    found += map(Texts, chain(*for_each_file(lambda file: splits[file](file, limit), list(splits))))
    if left_out := list(readers.values()).count(None):
        found.append(LeftOut(left_out))
    part_bytes = min(piece_bytes(expected_bytes(state)), MAX_PART_BYTES)
    return [Work(some, part_bytes) for some in bundle(found, least_bytes=total // MOST_PIECES)]


def read_portions(task: Task[Work]) -> None:
    # Links are distinct already. Checking a full crawl's again would take millions of tiny messages.
    has_files = not all(isinstance(portion, CrawledPages) for portion in task.piece.portions)
    found = Collector(task, task.piece.part_bytes, ids_may_repeat=has_files)
    total, done = sum(portion.nbytes for portion in task.piece.portions) or 1, 0
    for portion in task.piece.portions:
        # A listing's files were sampled whole.
        found.sample = 1.0 if portion.file and portion.file.listing else task.build.sample
        for records, fraction in portion.read(task, found):
            task.advance(records, (done + fraction * portion.nbytes) / total)
        done += portion.nbytes
    found.close()


def check_ids(task: Task[int]) -> None:
    """Also enters the malformed records in the ledger, now that their lines are known."""
    skipped = enumerate(malformed.report(task))
    while batch := list(islice(skipped, 10_000)):
        ids = [make_id(str(number), record.digest) for number, record in batch]
        rows = assign_to(task.build.source, pa.table({"id": ids}))
        task.drop(rows, ExtractReason.MALFORMED, [record.detail for _, record in batch])
    note_unreadable(task)
    collector.rename_repeats(task)


def collected_by_task(state: State) -> list[Collected]:
    by_task = defaultdict(list)
    for part in state.current.parts:
        if part.output in (collector.DOCUMENTS, collector.DROPPED):
            by_task[part.task].append(part)
    schema = common_schema(state.current.of(collector.DOCUMENTS))
    fields.check_width(list(filter(tables.is_open, schema.names)), "the input")
    missing = fields.Fields(state.build.settings.extract).missing(schema) if state.build.inputs.text else []
    return [Collected(by_task[index], schema, missing) for index in range(max(by_task, default=-1) + 1)]


def release(task: Task[Collected]) -> None:
    if task.index == 0 and task.piece.missing:
        task.note(f"extract.columns: no record has {fields.listed(task.piece.missing)}")
    collector.release(task, task.piece.parts, task.piece.schema)


def expected_bytes(state: State) -> int:
    inputs = state.build.inputs
    files = (*inputs.warc, *inputs.text, *inputs.html)
    return sum(map(streams.expected_size, files)) + sum(part.nbytes for part in state.input)


def id_bytes(state: State) -> int:
    """At most about this much goes through the exchange: an id for each record of a file."""
    inputs = state.build.inputs
    archived, plain = (sum(map(streams.expected_size, files)) for files in (inputs.warc, inputs.text))
    return archived // 128 + plain // 8 + len(inputs.html) * 64


EXTRACT = Stage(
    "extract",
    version="48ad06d5",
    recipe=recipe,
    phases=(
        Phase(read_portions, over=portions, weight=30),
        Phase(check_ids, over=partitions),
        Phase(release, over=collected_by_task),
    ),
    input_bytes=id_bytes,
)
