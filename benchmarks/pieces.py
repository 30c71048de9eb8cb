"""How requests, bytes and memory grow with the pieces of a build: real builds, cut into very small pieces.

Each takes JSON Lines files from a store that counts, and writes shuffled text shards and the ledger to it.
One forked worker runs the tasks. With --whole, dedup and the tokenizer run too, which takes far longer.
With --largest, each piece is as large as a snapshot's and every stage runs, to show a task's memory.
"""

import argparse
import json
import math
import multiprocessing
import random
import time
from concurrent.futures import Future, ProcessPoolExecutor

from counted_store import BUCKET, counted_store, peak_megabytes
from snapshot import PAGE_BYTES, english_pages

from webtext.pipeline.chain import branches_of, chain
from webtext.pipeline.engine import loop, parts
from webtext.pipeline.engine.build import Build, Inputs
from webtext.pipeline.engine.records import Outcome
from webtext.pipeline.engine.task import Order, Supervisor, run_task
from webtext.pipeline.io import storage
from webtext.pipeline.stages.extract import planning
from webtext.pipeline.stages.publish.stage import publish_stage
from webtext.schemas.configuration import load_settings

DOCUMENTS, DOCUMENT_BYTES = 100, 200  # of one piece
PIECE_BYTES = 30_000  # a little under what they take as Arrow, so that each file makes a part


class Worker(ProcessPoolExecutor):
    tasks = references = 0

    def submit(self, order: Order) -> Future[Outcome]:
        self.tasks += 1
        self.references += len(order.inbox.places)
        return super().submit(run_task, order, Supervisor())

    def peak_megabytes(self) -> int:
        return super().submit(peak_megabytes).result()


def measure(pieces: int, whole: bool, largest: bool) -> dict[str, int]:
    size = parts.LARGEST_PIECE if largest else PIECE_BYTES
    parts.SMALLEST_PIECE = parts.USUAL_PIECE = parts.LARGEST_PIECE = size
    planning.FEW_FILES = pieces  # or else small files would share a piece
    chance, until = random.Random(0), "shards" if whole or largest else "filter"
    settings = load_settings("as-is", None, {"dedup.threshold": 0.7, "vocab.size": 1000} if whole else {})
    documents = size // (PAGE_BYTES + 400) if largest else DOCUMENTS
    if largest:
        settings = load_settings(None, None, {"select.max_spam": 1, "select.max_adult": 1})
    with counted_store() as store, Worker(1, multiprocessing.get_context("fork")) as worker:
        worker.peak_megabytes()  # forks it while the driver is small
        with store.not_counting():
            for number in range(pieces):
                texts = (chance.randbytes(DOCUMENT_BYTES // 7 * 3).hex(" ", 3) for _ in range(DOCUMENTS))
                pages = english_pages(documents, seed=number) if largest else texts
                lines = "".join(json.dumps({"text": text}) + "\n" for text in pages)
                storage.write_bytes(f"{BUCKET}/in/{number:05d}.jsonl", lines.encode())
        branches = branches_of({"main": Inputs(text=tuple(storage.list_files(f"{BUCKET}/in")))})
        build = Build(output=f"{BUCKET}/out", settings=settings, branches=branches)
        state = loop.run_stages(
            build, [*chain(branches, until, settings), publish_stage(build, until, "")], worker
        )
        counts = [*state.records.values()][-2].counts  # of the shards
        assert counts["train_documents"] + counts["validation_documents"] > 0.95 * pieces * documents
        return {
            "Pieces": len(parts.bundle(state.records["extract (main/files)"].of("kept"))),
            "Tasks": worker.tasks,
            "References": worker.references,
            "Requests": store.requests,
            "MB moved": store.bytes_moved >> 20,
            "Driver, MB": peak_megabytes(),
            "Worker, MB": worker.peak_megabytes(),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pieces", type=int, nargs="*", default=[100, 1000, 10_000])
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--largest", action="store_true")
    args, last = parser.parse_args(), None
    for pieces in args.pieces:
        started = time.monotonic()
        with ProcessPoolExecutor(1) as fresh:  # so that each build has a peak of its own
            row = fresh.submit(measure, pieces, args.whole, args.largest).result()
        if not last:
            print("|", " | ".join(row), "| Power of requests | Seconds |\n" + "|---" * (len(row) + 2) + "|")
        power = last and math.log(row["Requests"] / last["Requests"], row["Pieces"] / last["Pieces"])
        cells = *(f"{value:,}" for value in row.values()), f"{power:.2f}" if power else ""
        print("|", " | ".join(cells), f"| {time.monotonic() - started:.0f} |", flush=True)
        last = row


if __name__ == "__main__":
    main()
