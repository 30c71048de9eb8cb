from contextlib import suppress
from unittest.mock import Mock, call

import pytest
from engine import toy_stages as toys
from support import make_build

from webtext.pipeline.engine.executors import jobs
from webtext.pipeline.engine.executors.beam import driver, relay
from webtext.pipeline.engine.records import Record
from webtext.schemas.errors import InputError


@pytest.fixture
def build(tmp_path):
    build = make_build(tmp_path)
    jobs.register(build.output, jobs.Job(build.run_id, "job", ""))
    return build


def test_progress_reaches_the_driver_once_and_in_order(build):
    record = Record(stage="toy", folder="", started=0, drops={"too_short": 2})
    with relay.on_worker(build) as pool:
        pool.progress.phase_started(toys.SHUFFLE, 1, 3)
        for fraction in (0.1, None, 1):
            pool.progress.advance(2, 5, fraction)
        pool.progress.note("hello")
        pool.progress.stage_finished(record)
    relay.Sender(make_build(build.output)).note("from another job")
    receiver = relay.Receiver(build, [toys.SHUFFLE], progress := Mock())
    receiver.collect()
    receiver.collect()
    assert progress.mock_calls == [
        call.phase_started(toys.SHUFFLE, 1, 3),
        call.advance(2, 15, 1),
        call.note("hello"),
        call.stage_finished(record),
    ]


def test_an_error_keeps_its_kind_until_the_job_gets_past_it(build):
    receiver = relay.Receiver(build, [toys.SHUFFLE], Mock())
    with suppress(InputError), relay.on_worker(build):
        raise InputError("can't reach http://me:secret@proxy/")
    receiver.collect()
    assert repr(receiver.error) == repr(InputError("can't reach http://proxy/"))
    relay.Sender(build).phase_started(toys.SHUFFLE, 0, 1)
    receiver.collect()
    assert receiver.error is None


def test_the_cause_is_found_in_nested_stack_traces():
    message = """Pipeline job failed in state FAILED: java.lang.RuntimeException: Error from SDK harness:
    Traceback (most recent call last):
      File "relay.py", line 50, in check_registered
    webtext.schemas.errors.WebtextError: this job has no claim [while running 'Links/Begin']
    \tat java.base/java.lang.Thread.run(Thread.java:840)"""
    assert driver._cause(RuntimeError(message)) == "this job has no claim"
