"""Plans a build of a whole Common Crawl snapshot, and runs none of its tasks. Linux only; takes minutes.

The real driver plans every stage of 90,000 WARC files: 2.7 billion pages and 10 TB of text, nearly all kept.
What a task would write is taken from a small real build, and multiplied. Whenever a phase sends anything,
each of its tasks is taken to send to every receiver, which is the worst case.
"""

import argparse
import gzip
import math
import os
import random
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from itertools import islice, repeat
from pydoc_data.topics import topics
from typing import Any
from unittest.mock import patch

import msgspec
import numpy as np
from counted_store import BUCKET, CountedStore, counted_store, peak_megabytes

from webtext.pipeline.chain import branches_of, chain
from webtext.pipeline.engine import exchange, lifecycle, loop
from webtext.pipeline.engine.build import Build, Inputs
from webtext.pipeline.engine.layers import COLUMNS, LAYERS
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.records import ADDRESS, KEPT, READ_FROM, SPILL, Outcome, Record
from webtext.pipeline.engine.stage import Stage, State
from webtext.pipeline.engine.task import ATTEMPT, RECEIPT, Order, Supervisor, run_task, sort_batches
from webtext.pipeline.io import storage
from webtext.pipeline.io.storage import File
from webtext.pipeline.stages.dedup.pieces import UNCUT
from webtext.pipeline.stages.extract import collector
from webtext.pipeline.stages.extract.planning import MAX_PART_BYTES
from webtext.pipeline.stages.publish.stage import publish_stage
from webtext.schemas.configuration import load_settings

PAGES_IN_A_FILE, FILE_BYTES, PAGE_BYTES = 30_000, 10**9, 3700
SAMPLE_PAGES = 400


def english_pages(count: int, seed: int = 0) -> list[str]:
    """Words at random, which pass the filters and compress as real text does."""
    chance, words = random.Random(seed), re.findall(r"\b[a-z]+\b", " ".join(topics.values()))
    sentences = (" ".join(chance.choices(words, k=14)).capitalize() + "." for _ in repeat(None))
    return [" ".join(islice(sentences, 60))[:PAGE_BYTES] for _ in range(count)]


def sample_archive() -> bytes:
    """A few of its pages are too short or nearly copies, so that every phase has work."""
    texts = english_pages(SAMPLE_PAGES - 10)
    texts += [f"{text} And more." for text in texts[:5]] + [f"Page {number}" for number in range(5)]
    header = (
        "WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: http://example.com/{}\r\nContent-Length: {}"
    )
    pages = (f"{header.format(n, len(text.encode()))}\r\n\r\n{text}\r\n\r\n" for n, text in enumerate(texts))
    return b"".join(gzip.compress(page.encode()) for page in pages)


def stages_of(build: Build) -> list[Stage]:
    return [
        stage.prepared(build)
        for stage in (*chain(build.branches, settings=build.settings), publish_stage(build, "shards", ""))
    ]


def done(outcome: Outcome) -> Future[Outcome]:
    (future := Future[Outcome]()).set_result(outcome)
    return future


def parts_of(piece: Any) -> Sequence[Part]:
    """The parts of the input that a task was given, whichever stage planned it."""
    if isinstance(piece, list):
        return piece
    if isinstance(piece, tuple) and isinstance(piece[0], Part):
        return [piece[0]]
    return piece.slices if hasattr(piece, "slices") else piece.parts


class Sample(Progress):
    """Runs tasks, and keeps what each phase wrote and sent."""

    def __init__(self) -> None:
        self.outcomes: dict[tuple[str, int], list[Outcome]] = defaultdict(list)
        self.files: dict[str, bytes] = {}  # one for each stage and output

    def phase_started(self, stage: Stage, phase: int, tasks: int) -> None:
        self._label = stage.label

    def submit(self, order: Order) -> Future[Outcome]:
        self.outcomes[self._label, order.phase].append(outcome := run_task(order, Supervisor()))
        for part in outcome.parts:
            self.files.setdefault(f"{order.stage}.{part.output}", storage.read_bytes(part.path))
        return done(outcome)


class Simulator(Progress):
    """Answers each order with the outcome that it would have, and prints a row for each stage."""

    def __init__(self, sample: Sample, factor: int, store: CountedStore) -> None:
        self._sample, self._factor, self._store, self._close = sample, factor, store, lifecycle.close
        self._start_row()

    def _start_row(self) -> None:
        self.tasks = self.batches = self.exchanged = self.written = 0
        self._started, self._requests = time.process_time(), self._store.requests

    def stage_finished(self, record: Record) -> None:
        cells = [record.variant or record.stage, f"{self.tasks:,}", f"{self.batches:,}"]
        cells += [f"{size / 1e12:.2f}" for size in (self.exchanged, self.written)]
        driver = self._store.requests - self._requests, time.process_time() - self._started, peak_megabytes()
        print("|", " | ".join([*cells, *(f"{figure:,.0f}" for figure in driver)]), "|", flush=True)
        self._start_row()

    def phase_started(self, stage: Stage, phase: int, tasks: int) -> None:
        self._total = Outcome()
        outcomes = self._sample.outcomes[stage.label, phase]
        for outcome in outcomes:
            self._total.add(outcome)
        sent = np.frombuffer(b"".join(outcome.addresses for outcome in outcomes), ADDRESS)
        self._channels = np.unique(sent["channel"])
        self._sizes = {}  # of what one task writes: rows, bytes in memory, and bytes as stored
        for output in dict.fromkeys(part.output for part in self._total.parts):
            sums = np.sum([(part.rows, part.nbytes, part.size) for part in self._total.of(output)], axis=0)
            grows = output != "texts" and sums[0] and tasks > 1
            self._sizes[output] = [math.ceil(each * (self._factor / tasks if grows else 1)) for each in sums]

    def submit(self, order: Order) -> Future[Outcome]:
        self.tasks += 1
        return done(self._sorted(order) if order.work is sort_batches else self._outcome(order))

    def _outcome(self, order: Order) -> Outcome:
        drops = {name: -(-count * self._factor // order.count) for name, count in self._total.drops.items()}
        outcome = Outcome(drops=drops)
        if order.index == 0:
            outcome.counts = {name: count * self._factor for name, count in self._total.counts.items()}
            outcome.facts = self._total.facts
        if any(name.startswith(READ_FROM) for name in self._total.counts):
            outcome.counts[READ_FROM + order.piece.splits[0].file.path] = PAGES_IN_A_FILE
        if order.receipt == RECEIPT:
            outcome.caches = [name := os.path.basename(order.folder), f"{name}/{ATTEMPT}{order.index:08x}"]
        for output, (rows, nbytes, size) in self._sizes.items():
            if (order.stage, output) == ("extract", KEPT):  # passed on with no copy
                found = (part for part in parts_of(order.piece) if part.output == collector.DOCUMENTS)
                outcome.parts += [msgspec.structs.replace(part, output=KEPT) for part in found]
                continue
            count = math.ceil(nbytes / MAX_PART_BYTES) if output == collector.DOCUMENTS else 1
            shapes = [(-(-rows // count), nbytes // count)] * count
            if output in (LAYERS, COLUMNS, UNCUT):  # one for each part
                given = parts_of(order.piece)
                shapes = [(part.rows, nbytes // len(given)) for part in given]
            self.written += size
            outcome.parts += [self._part(order, output, *shape, n) for n, shape in enumerate(shapes)]
        return outcome

    def _part(self, order: Order, output: str, rows: int, nbytes: int, number: int) -> Part:
        kind, checksum = f"{order.stage}.{output}", f"{random.getrandbits(256):064x}"
        name, size = f"{ATTEMPT}{checksum[:8]}/{kind}/{order.name}-{number}", len(self._sample.files[kind])
        return Part(output, order.index, order.folder, name, size, checksum, rows, nbytes)

    def close(self, state: State, stage: Stage, step: lifecycle.Step, outcomes: list[Outcome]) -> State:
        """Adds the addresses, which can be made only once the next phase's tasks can be counted."""
        state = self._close(state, stage, step, outcomes)
        if step.sorts or not (outcomes and len(self._channels)):
            return state
        with self._store.not_counting():
            coming = stage.phases[step.phase + 1].over(replace(state, senders=[Outcome(addresses=b".")]))
        self._receivers, self._group = len(coming), exchange.group_size(len(outcomes))
        sent = self._total.exchanged_bytes * self._factor // len(outcomes)
        channels = self._channels if self._group == 1 else np.zeros(1)
        for outcome in outcomes:
            self._send(outcome, np.arange(math.ceil(self._receivers / self._group)), channels, sent)
        return state

    def _sorted(self, order: Order) -> Outcome:
        places = order.inbox.places
        first = int(places["offset"][0] // places["size"][0]) * self._group  # a sender's batches are alike
        receivers = np.arange(first, min(first + self._group, self._receivers))
        self._send(outcome := Outcome(), receivers, self._channels, int(places["size"].sum()))
        return outcome

    def _send(self, outcome: Outcome, receivers: np.ndarray, channels: np.ndarray, size: int) -> None:
        addresses = np.empty((len(channels), len(receivers)), ADDRESS)
        addresses["to"], addresses["channel"] = receivers, channels[:, None]
        addresses["size"] = size // addresses.size + 1
        outcome.addresses = addresses.tobytes()
        name, checksum = f"{SPILL}/0-00000-{random.getrandbits(32):08x}", f"{random.getrandbits(256):064x}"
        outcome.parts.append(Part(SPILL, 0, BUCKET, name, size, checksum))
        self.batches += addresses.size
        self.exchanged += size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=90_000)
    files = parser.parse_args().files
    with counted_store() as store:
        storage.write_bytes(path := f"{BUCKET}/sample.warc.gz", archive := sample_archive())
        # No score drops a page. "auto" would look for held-out text in the sample, again and again.
        given = {"select.max_spam": 1, "select.max_adult": 1, "shards.validation_fraction": 0.005}
        settings = load_settings(None, None, given)
        small = Build(
            settings=settings,
            output=f"{BUCKET}/small",
            branches=branches_of({"main": Inputs(warc=(storage.describe(path),))}),
        )
        built = loop.run_stages(small, stages_of(small), sample := Sample(), sample)
        assert built.records["shards"].counts["train_documents"] > 0.9 * SAMPLE_PAGES
        store.stand_ins = sample.files | {"crawl": archive * 100}

        inputs = tuple(
            File(f"{BUCKET}/crawl/{number:05d}.warc.gz", FILE_BYTES, "", found_in="crawl")
            for number in range(files)
        )
        build = Build(
            output=f"{BUCKET}/full",
            branches=branches_of({"main": Inputs(warc=inputs)}),
            settings=settings,
            clustered=True,
        )
        print("| Stage | Tasks | Batches | TB exchanged | TB written | Driver: requests | CPU s | Peak MB |")
        print("|---" * 8 + "|")
        simulator = Simulator(sample, files * PAGES_IN_A_FILE // SAMPLE_PAGES, store)
        with patch.object(lifecycle, "close", simulator.close):
            loop.run_stages(build, stages_of(build), simulator, simulator)


if __name__ == "__main__":
    main()
