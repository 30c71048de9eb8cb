"""Runs a row of stages as one Beam job."""

import importlib
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import msgspec

from webtext.pipeline import storage
from webtext.pipeline.engine.build import Build, work_folder
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.records import Record
from webtext.pipeline.engine.stage import Stage, State
from webtext.pipeline.executors.pool import Pool


def run_job(
    build: Build, stages: Sequence[Stage], *, progress: Progress | None = None, cluster_options: Any = None
) -> dict[str, Record]:
    """The stages' records, by name. Runs here, unless given the PipelineOptions of a cluster.

    There are none after a dry run, or where the job is left for Dataflow to start.
    """
    stages = [stage.prepared(build) for stage in stages]
    if cluster_options is None:
        _run_here(build, stages, progress)
    else:
        from webtext.pipeline.executors.beam import driver

        if not driver.run(build, stages, cluster_options, progress or Progress()):
            return {}
    return msgspec.json.decode(storage.read_bytes(result_path(build)), type=dict[str, Record])


def add_stages(pipeline: Any, build: Build, stages: Sequence[Stage]) -> None:
    import apache_beam as beam

    from webtext.pipeline.executors.beam.transforms import RunStage

    states = pipeline | "Start" >> beam.Create([State(build)], reshuffle=False).with_output_types(Any)
    for stage in stages:
        states |= RunStage(stage, build)
    states | "Finish" >> beam.Map(_save_result)


def result_path(build: Build) -> str:
    return f"{work_folder(build.output)}/run-{build.run_id}.json"


def _save_result(state: Any) -> None:
    storage.configure(state.build.storage_options)
    storage.write_bytes(result_path(state.build), msgspec.json.encode(state.records))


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


def _run_here(build: Build, stages: Sequence[Stage], progress: Progress | None) -> None:
    """FnApiRunner in memory: unlike DirectRunner's other modes, it opens no port and downloads nothing."""
    modules = {phase.function.__module__ for stage in stages for phase in stage.phases}
    # The job has a thread of its own, so that Ctrl-C can close the pool under it.
    with quiet_beam(), ThreadPoolExecutor(1) as thread, Pool(build.workers, progress) as pool:
        pool.warm_up(sorted(modules - {"__main__"}))
        transforms = importlib.import_module("webtext.pipeline.executors.beam.transforms")
        from apache_beam import Pipeline
        from apache_beam.options.pipeline_options import PipelineOptions
        from apache_beam.runners.portability.fn_api_runner import FnApiRunner

        pipeline = Pipeline(FnApiRunner(), PipelineOptions([], pipeline_type_check=False))
        add_stages(pipeline, build, stages)
        transforms.lent_pools[build.run_id] = pool
        job = thread.submit(pipeline.run)
        job.add_done_callback(lambda _: transforms.lent_pools.pop(build.run_id))
        if error := job.exception():
            raise transforms.failures.pop(build.run_id, error) from None
