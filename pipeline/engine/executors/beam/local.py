"""Runs the job on this machine, with one transform for each stage.

Beam's runner works on one bundle at a time, so a stage hands its tasks to a pool of processes itself.
The graph that a cluster needs to deal them out would cost each build seconds to set up.
"""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from webtext.pipeline.engine import loop
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors.pool import Pool
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.records import Record
from webtext.pipeline.engine.stage import Stage, State
from webtext.pipeline.io import storage


@contextmanager
def quiet_beam() -> Iterator[None]:
    """Silences Beam's log. It writes to the root logger too, which would install a handler."""
    beam_log, mute = logging.getLogger("apache_beam"), logging.NullHandler()
    level = beam_log.level
    beam_log.setLevel(logging.CRITICAL)
    logging.root.addHandler(mute)
    try:
        yield
    finally:
        logging.root.removeHandler(mute)
        beam_log.setLevel(level)


@dataclass
class _Job:
    """What stays in the driver's process. The element that passes through the graph is its run id."""

    stages: Sequence[Stage]
    pool: Pool
    state: State
    errors: list[Exception] = field(default_factory=list)  # as they were raised, before Beam rewords them


_jobs: dict[str, _Job] = {}


def run(build: Build, stages: Sequence[Stage], progress: Progress) -> dict[str, Record]:
    """FnApiRunner in memory: unlike DirectRunner's other modes, it opens no port and downloads nothing."""
    modules = {phase.function.__module__ for stage in stages for phase in stage.phases}
    # The job has a thread of its own, so that Ctrl-C can close the pool under it.
    with quiet_beam(), ThreadPoolExecutor(1) as thread, Pool(build.workers, progress) as pool:
        pool.warm_up(sorted(modules - {"__main__"}))
        pipeline = _pipeline(build.run_id, stages)
        job = _jobs[build.run_id] = _Job(stages, pool, State(build))
        ending = thread.submit(pipeline.run)
        ending.add_done_callback(lambda _: _jobs.pop(build.run_id))
        try:
            ending.result()
        except KeyboardInterrupt:
            storage.retries.give_up()
            raise
        if job.errors:
            raise job.errors[0]
        return job.state.records


def _pipeline(run_id: str, stages: Sequence[Stage]) -> Any:
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    pipeline = beam.Pipeline(FnApiRunner(), PipelineOptions([], pipeline_type_check=False))
    jobs = pipeline | beam.Impulse() | "Start" >> beam.Map(lambda _: run_id)
    for number, stage in enumerate(stages):
        jobs |= title(stage) >> beam.FlatMap(_run_stage, number)
    return pipeline


def title(stage: Stage) -> str:
    """The name of a stage's transform. Beam takes a slash for a step down."""
    return stage.label[0].upper() + stage.label[1:].replace("/", ": ")


def _run_stage(run_id: str, number: int) -> list[str]:
    job = _jobs[run_id]
    try:
        job.state = loop.run_stage(job.state, job.stages[number], job.pool, job.pool.progress)
    except Exception as error:
        job.errors.append(error)
        return []
    return [run_id]
