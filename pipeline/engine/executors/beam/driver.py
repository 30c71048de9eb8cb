"""Runs the job on Flink or Dataflow."""

import re
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from typing import Any

from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors import jobs
from webtext.pipeline.engine.executors.beam import beam_options, references, relay
from webtext.pipeline.engine.executors.beam.beam_options import DATAFLOW, LOCAL
from webtext.pipeline.engine.executors.beam.logs import quiet_beam
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.records import Record
from webtext.pipeline.engine.stage import Stage
from webtext.pipeline.io.storage.base import without_passwords
from webtext.schemas.errors import UsageError, WebtextError

POLL_SECONDS = 2
LONGEST_CAUSE = 500
CRAWL_TASKS = 8  # on a cluster whose size the options don't give


def prepare(
    build: Build, runner: str, arguments: Sequence[str], workers: int | None = None
) -> tuple[Build, Any]:
    """Checks Beam's options. Returns the build with its number of workers, and a cluster's options.

    `workers` is the user's choice, if they made one.
    """
    if runner == LOCAL:
        beam_options.refuse_unknown(arguments, runner)
        return build, None
    with quiet_beam():
        options = beam_options.for_cluster(build, runner, arguments)
        given = beam_options.values(options)
    size = max(given.parallelism, given.max_num_workers or 0, given.num_workers or 0)
    return replace(build, clustered=True, workers=workers or size or CRAWL_TASKS), options


def run(options: Any, build: Build, stages: Sequence[Stage], progress: Progress) -> dict[str, Record]:
    """The stages' records. There are none after a dry run, or if Dataflow is to start the job."""
    with quiet_beam():
        given = beam_options.values(options)
        pipeline = _pipeline(build, stages, options)
        if given.dry_run:
            _submit(pipeline, "the dry run failed")
            references.clear(build)
            progress.note("dry run: the job's graph is valid, and nothing was started")
            return {}
        job = _job(build, given)
        jobs.register(build.output, job)  # first, so that no job ever runs unregistered
        result = _submit(pipeline, f"{job} did not start")
        if given.template_location:
            progress.note(f"{job} is ready for the service to start")
            return {}
        progress.note(f"started {job}")
        _follow(result, build, job, relay.Receiver(build, stages, progress))
        return references.load_result(build)


def _pipeline(build: Build, stages: Sequence[Stage], options: Any) -> Any:
    from apache_beam import Pipeline

    from webtext.pipeline.engine.executors.beam.transforms import add_stages

    if on_dataflow := beam_options.values(options).runner == DATAFLOW:
        beam_options.refuse_local_paths(build)
    try:
        pipeline = Pipeline(options=options)
    except ValueError as error:
        raise UsageError(" ".join(str(error).splitlines()[1:]) or str(error)) from None
    add_stages(pipeline, build, stages, splits_bundles=on_dataflow)
    return pipeline


def _job(build: Build, given: Any) -> jobs.Job:
    identity = build.run_id, given.job_name
    if given.runner == DATAFLOW:
        address = (given.dataflow_endpoint or jobs.DATAFLOW_API).rstrip("/")
        created_before = time.time() if given.template_location else None
        return jobs.Job(*identity, "Dataflow", address, given.project, given.region, created_before)
    if beam_options.on_this_machine(given):
        return jobs.Job(*identity, "")
    if given.flink_master not in beam_options.NO_MASTER:
        return jobs.Job(*identity, "Flink", given.flink_master.rstrip("/"))
    return jobs.Job(*identity, "Beam" if given.job_endpoint else "", given.job_endpoint or "")


def _submit(pipeline: Any, complaint: str) -> Any:
    try:
        return pipeline.run()
    except Exception as error:
        raise WebtextError(f"{complaint}: {_cause(error)}") from None


def _follow(result: Any, build: Build, job: jobs.Job, reports: relay.Receiver) -> None:
    """Passes on the job's reports until it ends. Ctrl-C cancels it."""
    ending = _in_background(result.wait_until_finish)
    try:
        while not wait([ending], POLL_SECONDS).done:
            reports.collect()
    except KeyboardInterrupt:
        _unregister(build)  # this stops the job even if the cluster can't be reached
        wait([_in_background(result.cancel)], jobs.SECONDS_TO_ANSWER)
        raise
    reports.collect()
    error = ending.exception()
    if error and not reports.error and not _has_ended(result):
        raise WebtextError(f"lost touch with {job}, which may still be running: {_cause(error)}")
    _unregister(build)
    if error or ending.result() != "DONE":
        raise reports.error or WebtextError(f"{job} failed: {_cause(error or ending.result())}")


def _in_background(function: Any) -> Future[Any]:
    """On a daemon thread, so that a call which hangs does not delay the exit."""
    future: Future[Any] = Future()

    def call() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


def _has_ended(result: Any) -> bool:
    with suppress(Exception):
        state = _in_background(lambda: result.state).result(jobs.SECONDS_TO_ANSWER)
        return state in jobs.ENDED
    return False


def _unregister(build: Build) -> None:
    if jobs.is_registered(build):
        jobs.unregister(build)
        relay.clear(build.output)


def _cause(error: object) -> str:
    """The innermost cause in a runner's message, which may hold stack traces from both Java and Python."""
    text = str(error).strip() or type(error).__name__
    causes = re.findall(r"(?:Error|Exception): (\S.*)|details = \"(.*)\"", text)
    cause = "".join(causes[-1]) if causes else " ".join(text.split())
    return without_passwords(cause.partition(" [while running")[0])[:LONGEST_CAUSE]
