"""A folder on a store with more files than the driver opens."""

import gzip
import json

import pytest
from support import make_build, rows, run_stages

from webtext.pipeline.engine import lifecycle
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.records import Outcome
from webtext.pipeline.engine.stage import State
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.inputs import find_inputs
from webtext.pipeline.stages.extract import unopened
from webtext.pipeline.stages.extract.stage import EXTRACT
from webtext.schemas.errors import InputError

RECORD = "WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: {}\r\n\r\n{}\r\n\r\n"
KINDS = {
    "warc": ("warc.gz", lambda text: gzip.compress(RECORD.format(len(text), text).encode())),
    "text": ("jsonl", lambda text: json.dumps({"text": text}).encode()),
}


def build_of(kind, count, folder):
    ending, content = KINDS[kind]
    for number in range(count):
        storage.write_bytes(f"s3://bucket/in/{number:04d}.{ending}", content(f"Document {number:04d}."))
    return make_build(folder, inputs=find_inputs(str(folder), **{kind: "s3://bucket/in"}))


@pytest.mark.parametrize("kind", KINDS)
def test_the_driver_opens_no_more_however_many_there_are(kind, memory, tmp_path, monkeypatch):
    monkeypatch.setattr(unopened, "MOST_OPENED", 4)
    reads = []
    for count in (10, 100):
        build = build_of(kind, count, tmp_path)
        memory.reads.clear()
        lifecycle.plan(
            lifecycle.begin(State(build), stage := EXTRACT.prepared(build)),
            stage,
            lifecycle.Step(0, False),
            Progress(),
        )
        reads.append(len(memory.reads))
    assert reads[0] == reads[1] > 0
    kept = rows(run_stages(build, EXTRACT), "extract")
    assert sorted(row["text"] for row in kept) == [f"Document {number:04d}." for number in range(100)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_task_refuses_the_file_that_the_driver_would_have(kind, memory, tmp_path, monkeypatch):
    storage.write_bytes(f"s3://bucket/in/odd.{KINDS[kind][0]}", b'{"body": "x"}')
    complaints = []
    for most in (4, 100):
        monkeypatch.setattr(unopened, "MOST_OPENED", most)
        with pytest.raises(InputError, match="in/odd") as refusal:
            run_stages(build_of(kind, 10, tmp_path), EXTRACT)
        complaints.append(str(refusal.value))
    assert complaints[0] == complaints[1]


def test_adding_up_a_count_for_each_file_copies_none_of_the_earlier_ones():
    total = Outcome(counts={"read from a": 2, "held": 1})
    before, counts = total.copy(), total.counts
    total.add(Outcome(counts={"read from b": 3, "held": -1}))
    assert total.counts is counts and counts == {"read from a": 2, "read from b": 3}
    assert before.counts == {"read from a": 2, "held": 1}
