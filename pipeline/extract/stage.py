"""Crawled pages, archives, HTML files and text files in, documents out."""

from collections import defaultdict
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from webtext.pipeline.engine.build import Build, Inputs
from webtext.pipeline.engine.parts import Part, bundle, piece_bytes
from webtext.pipeline.engine.stage import Phase, Stage, State, partitions
from webtext.pipeline.engine.task import Task
from webtext.pipeline.extract import findings, parquet
from webtext.pipeline.extract.archives import Archive
from webtext.pipeline.extract.findings import Findings
from webtext.pipeline.extract.pages import CrawledPages, SavedPage
from webtext.pipeline.extract.source import FILE_OVERHEAD, FileSource, Source
from webtext.pipeline.extract.texts import JsonLines, PlainText, TextSource, is_plain_text
from webtext.pipeline.ids import make_id
from webtext.pipeline.readers import malformed, streams
from webtext.pipeline.storage import File
from webtext.schemas.reasons.extract import ExtractReason

MAX_PART_BYTES = 48 << 20


class Work(NamedTuple):
    sources: list[Source]
    part_bytes: int


def _files_with_formats(inputs: Inputs) -> list[tuple[File, type[FileSource]]]:
    return [(file, Archive) for file in inputs.warc] + [(file, text_format(file)) for file in inputs.text]


def text_format(file: File) -> type[TextSource]:
    if is_plain_text(file):
        return PlainText
    name = streams.plain_name(file.name).lower()
    if name.endswith(".parquet") or (not name.endswith(".jsonl") and streams.head(file, 4) == parquet.MAGIC):
        return parquet.RowGroups
    return JsonLines


def recipe(build: Build) -> object:
    inputs = build.inputs
    for file, form in _files_with_formats(inputs):
        form.check(file)
    return inputs.warc, inputs.html, inputs.text, build.sample, build.settings.extract


def sources(state: State) -> list[Work]:
    inputs, crawled = state.build.inputs, state.parts("crawl")
    found: list[Source] = [SavedPage(file.size + FILE_OVERHEAD, file) for file in inputs.html]
    files = _files_with_formats(inputs)
    page_bytes = sum(page.nbytes for page in found) + sum(part.nbytes for part in crawled)
    limit = piece_bytes(page_bytes + sum(file.size for file, _ in files))
    found += [source for part in crawled for source in CrawledPages.split(part, limit)]
    found += [source for file, form in files for source in form.split(file, limit)]
    part_bytes = min(piece_bytes(expected_bytes(state)), MAX_PART_BYTES)
    return [Work(some, part_bytes) for some in bundle(found)]


def read_sources(task: Task[Work]) -> None:
    # Links are distinct already. Checking a full crawl's again would take millions of tiny messages.
    has_files = not all(isinstance(source, CrawledPages) for source in task.piece.sources)
    found = Findings(task, task.piece.part_bytes, ids_may_repeat=has_files)
    total, done = sum(source.nbytes for source in task.piece.sources) or 1, 0
    for source in task.piece.sources:
        for records, fraction in source.read(task, found):
            task.advance(records, (done + fraction * source.nbytes) / total)
        done += source.nbytes
    found.close()


def check_ids(task: Task[int]) -> None:
    """Also enters the malformed records in the ledger, now that their lines are known."""
    skipped = enumerate(malformed.report(task))
    while batch := list(islice(skipped, 10_000)):
        ids = [make_id(str(number), record.digest) for number, record in batch]
        task.drop(pa.table({"id": ids}), ExtractReason.MALFORMED, [record.detail for _, record in batch])
    findings.rename_repeats(task)


def findings_by_task(state: State) -> list[list[Part]]:
    by_task = defaultdict(list)
    for part in state.current.parts:
        if part.output in (findings.DOCUMENTS, findings.DROPPED):
            by_task[part.task].append(part)
    return [by_task[index] for index in range(max(by_task, default=-1) + 1)]


def expected_bytes(state: State) -> int:
    inputs = state.build.inputs
    files = (*inputs.warc, *inputs.text, *inputs.html)
    return sum(map(streams.expected_size, files)) + sum(part.nbytes for part in state.parts("crawl"))


def id_bytes(state: State) -> int:
    """At most about this much goes through the exchange: an id for each record of a file."""
    inputs = state.build.inputs
    archived, plain = (sum(map(streams.expected_size, files)) for files in (inputs.warc, inputs.text))
    return archived // 128 + plain // 8 + len(inputs.html) * 64


EXTRACT = Stage(
    "extract",
    version=3,
    needs=("crawl",),
    recipe=recipe,
    ends_input=True,
    phases=(
        Phase(read_sources, over=sources, weight=30),
        Phase(check_ids, over=partitions),
        Phase(findings.release, over=findings_by_task),
    ),
    input_bytes=id_bytes,
)
