"""Crawled pages, archives, HTML files and text files in, documents out.

Only the first phase reads the inputs, and its work is kept for each file. The others look at ids alone.
"""

from collections import deque
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from webtext.pipeline.common.domains import domain_files
from webtext.pipeline.common.ids import assign_to, make_id
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part, common_schema, read
from webtext.pipeline.engine.stage import Phase, Stage, State, if_sent, partitions
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io.readers import documents, fields, malformed, unread_urls, warc
from webtext.pipeline.io.readers.streams import for_each_file
from webtext.pipeline.stages.extract import planning, unique_ids
from webtext.pipeline.stages.extract.collector import DOCUMENTS, Collector
from webtext.pipeline.stages.extract.planning import Work
from webtext.pipeline.stages.extract.texts import MALFORMED, UNREADABLE, tally_records
from webtext.pipeline.stages.extract.unopened import set_aside
from webtext.schemas import tables
from webtext.schemas.reasons.base import meanings
from webtext.schemas.reasons.crawl import CrawlReason
from webtext.schemas.reasons.extract import ExtractReason
from webtext.schemas.reasons.links import LinkReason


class Faults(NamedTuple):
    malformed: list[Part]
    unreadable: list[Part]
    notes: list[str]


def check(build: Build) -> None:
    opened = set_aside(build.inputs)[0]
    to_check = {file.listing or file.path: file for file in reversed(opened.warc)}  # a listing's first
    deque(for_each_file(warc.check, list(to_check.values())[::-1]), maxlen=0)
    documents.check(opened.text, build.settings.extract)


def read_inputs(task: Task[Work]) -> None:
    found = Collector(task, task.piece.part_bytes)
    total, done = sum(split.nbytes for split in task.piece.splits) or 1, 0
    for split in task.piece.splits:
        # A listing's files were sampled whole.
        found.sample = 1.0 if split.file and split.file.listing else task.build.sample
        count = 0
        for records, fraction in split.read(task, found):
            count += records
            task.advance(records, (done + fraction * split.nbytes) / total)
        if split.file:
            tally_records(task, split.file, count)
        done += split.nbytes
    found.close()


def faults(state: State) -> list[Faults]:
    schema = common_schema(state.current.of(DOCUMENTS))
    fields.check_width(list(filter(tables.is_open, schema.names)), "the input")
    settings, notes = state.build.settings, []
    if state.build.inputs.text and (missing := fields.Fields(settings.extract).missing(schema)):
        notes.append(f"extract.columns: no record has {fields.listed(missing)}")
    if state.build.inputs.text and (settings.links.block_domains or settings.links.only_domains):
        notes += filter(None, [unread_urls.check_source(state.current.counts)])
    found = Faults(state.current.of(MALFORMED), state.current.of(UNREADABLE), notes)
    return [found] if any(found) else []


def report_faults(task: Task[Faults]) -> None:
    """Enters the malformed records in the ledger, now that their lines are known."""
    entries = (batch for part in task.piece.malformed for batch in part.batches())
    skipped = enumerate(malformed.review(entries, task.note))
    while batch := list(islice(skipped, 10_000)):
        ids = [make_id(str(number), record.digest) for number, record in batch]
        rows = assign_to(task.build.source, pa.table({"id": ids}))
        task.drop(rows, ExtractReason.MALFORMED, [record.detail for _, record in batch])
        task.tally("malformed", len(batch))
    if task.piece.unreadable:
        task.note(documents.unreadable_note(read(task.piece.unreadable)["name"].to_pylist()))
    for note in task.piece.notes:
        task.note(note)


EXTRACT = Stage(
    "extract",
    settings=("extract", "links.block_domains", "links.allow_domains", "links.only_domains"),
    needs=("inputs", "sample", "takedowns"),
    gives=[name for name in tables.DOCUMENTS.names if name != "language"],
    reasons=meanings(ExtractReason, CrawlReason, LinkReason),
    check=check,
    find=lambda build: domain_files(build.settings.links),
    phases=(
        Phase(read_inputs, over=planning.plan, cache_key=Work.cache_key, weight=40),
        Phase(report_faults, over=faults, weight=0.1),
        Phase(unique_ids.send_ids, over=unique_ids.pieces_from_files),
        Phase(unique_ids.rename_repeats, over=if_sent(partitions)),
        Phase(unique_ids.keep_or_drop, over=unique_ids.pieces),
    ),
    input_bytes=unique_ids.id_bytes,
)
