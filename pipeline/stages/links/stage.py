"""Posts and URL lists in, one row for each distinct link out."""

from collections import deque
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import ids
from webtext.pipeline.corpus import takedowns
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import bundle, piece_bytes
from webtext.pipeline.engine.records import READ_FROM
from webtext.pipeline.engine.stage import Phase, Stage, State, partitions
from webtext.pipeline.engine.task import Task
from webtext.pipeline.io.readers import lines, malformed, reddit, url_lists
from webtext.pipeline.io.readers.streams import Span
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.links import listed, mentions, posts, rules
from webtext.schemas import tables
from webtext.schemas.reasons.base import meanings
from webtext.schemas.reasons.links import LinkReason

MENTION_BYTES = 240  # about, for each line of input, with the copy that sorting makes


class InputSplit(NamedTuple):
    """As much of one file as one task reads."""

    span: Span
    is_dump: bool

    @property
    def nbytes(self) -> int:
        return self.span.nbytes


def check(build: Build) -> None:
    rules.LinkRules(build.settings.links)  # refuses a faulty list
    for file in build.inputs.reddit:
        reddit.check(file)
    for file in build.inputs.urls:
        listed.check(file)


def splits(state: State) -> list[list[InputSplit]]:
    inputs = state.build.inputs
    limit = piece_bytes(sum(file.size for file in (*inputs.reddit, *inputs.urls)))
    dumps = [InputSplit(span, True) for file in inputs.reddit for span in lines.split(file, limit)]
    lists = [InputSplit(span, False) for file in inputs.urls for span in url_lists.split(file, limit)]
    return bundle(dumps + lists)


def find_links(task: Task[list[InputSplit]]) -> None:
    """Sends all mentions of a link to one task."""
    for done, (span, is_dump) in enumerate(task.piece):
        for found, fraction in (posts.read if is_dump else listed.read)(task, span):
            task.send(ids.partition(found["id"], task.partitions), found)
            task.tally(READ_FROM + span.file.path, len(found))
            task.advance(0, (done + (fraction or 0)) / len(task.piece))


def choose_links(task: Task[int]) -> None:
    deque(malformed.report(task), maxlen=0)  # what is no link has no ledger row
    posts.note_early_scores(task)
    received = task.receive(mentions.MENTIONS)
    if not len(received):
        return
    links = mentions.best_of_each(received, task.settings.links)
    task.tally("repeated_links", len(received) - len(links))
    in_sample = ids.sampled(links["id"], task.build.sample)
    task.tally("unsampled", len(links) - in_sample.sum())

    links = ids.assign_to(task.build.source, links)
    is_removed = takedowns.matching(links, task.build.takedowns) & in_sample
    task.drop(links.filter(is_removed), LinkReason.REMOVED)
    in_sample &= ~is_removed
    passes = pc.is_null(links["reason"]).to_numpy()
    failed, links = links.filter(in_sample & ~passes), links.filter(in_sample & passes)
    task.drop(failed, failed["reason"], failed["detail"])
    verdict = rules.LinkRules(task.settings.links, pdf=task.settings.extract.pdf).verdict_on_canonical
    reasons = pa.array(map(verdict, links["url"].to_pylist()), pa.string())
    task.drop(links.filter(reasons.is_valid()), reasons.drop_null())
    task.keep(tables.conform(links.filter(reasons.is_null()), tables.ORIGIN))


def expected_bytes(state: State) -> int:
    """Of all mentions. Files differ tenfold in bytes for each line, so the start of each is measured."""
    inputs = state.build.inputs
    return sum(map(_expected_lines, (*inputs.reddit, *inputs.urls))) * MENTION_BYTES


def _expected_lines(file: File) -> int:
    start = list(islice(lines.blocks(Span.whole(file)), 2))
    return int(sum(block.count(b"\n") for block, _ in start) / start[-1][1]) if start else 0


LINKS = Stage(
    "links",
    settings=("links", "extract.pdf"),
    needs=("inputs", "sample", "takedowns"),
    reasons=meanings(LinkReason),
    check=check,
    find=lambda build: rules.list_files(build.settings.links),
    phases=(
        Phase(find_links, over=splits, weight=4, memory_gb=4),  # a dump's zstd window is 2 GiB
        Phase(choose_links, over=partitions),
    ),
    unit="posts",
    keeps="links",
    input_bytes=expected_bytes,
)
