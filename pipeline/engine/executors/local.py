"""Runs the job on this machine: the driver plans, and a pool of child processes works."""

from collections.abc import Sequence

from webtext.pipeline.engine import loop
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors.pool import Pool
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.records import Record
from webtext.pipeline.engine.stage import Stage
from webtext.pipeline.io import storage


def run(build: Build, stages: Sequence[Stage], progress: Progress) -> dict[str, Record]:
    modules = {phase.function.__module__ for stage in stages for phase in stage.phases}
    with Pool(build.workers, progress) as pool:
        pool.warm_up([*sorted(modules - {"__main__"}), "webtext.kernels.compiler"])
        try:
            return loop.run_stages(build, stages, pool, progress).records
        except KeyboardInterrupt:
            storage.retries.give_up()
            raise
