"""Sees a row of stages through on the runner that the user chose."""

from collections.abc import Sequence
from typing import Any

from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.records import Record
from webtext.pipeline.engine.stage import Stage
from webtext.pipeline.executors.beam import driver, local


def run_job(
    build: Build, stages: Sequence[Stage], *, progress: Progress | None = None, cluster_options: Any = None
) -> dict[str, Record]:
    """The stages' records, by label. Runs here, unless given the PipelineOptions of a cluster.

    There are none after a dry run, or where the job is left for Dataflow to start.
    """
    stages = [stage.prepared(build) for stage in stages]
    if cluster_options is None:
        return local.run(build, stages, progress)
    return driver.run(build, stages, cluster_options, progress or Progress())
