"""Runs the job on this machine."""

import importlib
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.stage import Stage
from webtext.pipeline.executors.pool import Pool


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


def run(build: Build, stages: Sequence[Stage], progress: Progress | None) -> None:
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
        transforms.add_stages(pipeline, build, stages)
        transforms.lent_pools[build.run_id] = pool
        job = thread.submit(pipeline.run)
        job.add_done_callback(lambda _: transforms.lent_pools.pop(build.run_id))
        if error := job.exception():
            raise transforms.failures.pop(build.run_id, error) from None
