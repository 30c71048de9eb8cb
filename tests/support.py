"""What tests share: sample text, and a way to run stages in this process, with no pool of children."""

import gzip
import json
import pickle
import random
import re
import time
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from webtext.pipeline.common.ids import make_id
from webtext.pipeline.engine import loop, parts, records
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.stage import Phase, Stage
from webtext.pipeline.engine.task import Supervisor, run_task
from webtext.schemas import tables
from webtext.schemas.settings import Settings


def make_build(folder, settings=None, **fields):
    """`settings` is nested, as in TOML: {"dedup": {"threshold": 0.5}}."""
    return Build(output=str(folder), settings=msgspec.convert(settings or {}, Settings), **fields)


def documents(texts, **columns):
    ids = [make_id(str(index), text) for index, text in enumerate(texts)]
    return tables.conform(pa.table({"id": ids, "text": texts} | columns), tables.DOCUMENTS)


def given(stage, *row_tables):
    """A stand-in for `stage` that keeps these tables, one part each."""
    phase = Phase(_keep_piece, over=lambda state: row_tables)
    return Stage(stage, find=lambda build: time.time_ns(), gives=tables.DOCUMENTS.names, phases=[phase])


def _keep_piece(task):
    task.keep(task.piece)


class InThisProcess:
    """An executor."""

    def submit(self, order):
        future = Future()
        future.set_result(run_task(pickle.loads(pickle.dumps(order)), Supervisor()))
        return future


def run_stages(build, *stages):
    return loop.run_stages(build, stages, InThisProcess())


def rows(state, stage, output=records.KEPT):
    """A stage's "kept", "ledger" or other output, as dictionaries."""
    found = state.records[stage].of(output)
    if output == records.KEPT and state.records[stage].gives_verdicts:
        done = list(state.records.values())[: list(state.records).index(stage) + 1]
        found = records.passed_on(done, state.records[stage].branch)
    return parts.read(found).to_pylist() if found else []


@cache
def _sentences():
    text = " ".join(" ".join(topics.values()).split())
    return sorted(set(re.findall(r"(?<=\. )[A-Z][a-z]* [a-z ,]{40,200}\.", text)))


def prose(count, seed=0):
    """Distinct English documents that pass the default filters: sentences of Python's reference, redealt."""
    rng = random.Random(seed)
    return [" ".join(rng.sample(_sentences(), rng.randint(8, 14))) for _ in range(count)]


def write_jsonl(path, texts):
    path.write_text(
        "".join(json.dumps({"id": index, "text": text}) + "\n" for index, text in enumerate(texts))
    )
    return path


def published(folder, name):
    """The rows of a build's tokens/, text/ or ledger/, in order."""
    return [
        row
        for path in sorted(Path(folder, name).glob("*.parquet"))
        for row in pq.read_table(path).to_pylist()
    ]


def everything_in(folder, private=True):
    """All that a build's files hold, unpacked, as one text."""
    readers = {
        ".parquet": lambda path: str(pq.read_table(path).to_pylist()),
        ".arrow": lambda path: str(pa.ipc.open_file(path).read_all().to_pylist()),
        ".gz": lambda path: str(gzip.decompress(path.read_bytes())),
    }
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return "\n".join(
        readers.get(path.suffix, lambda path: str(path.read_bytes()))(path)
        for path in paths
        if private or path.relative_to(folder).parts[0] != "private"
    )
