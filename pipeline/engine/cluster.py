"""Runs the job on Flink or Dataflow."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.runner import add_stages, quiet_beam
from webtext.pipeline.engine.stage import Stage


def prepare(build: Build, runner: str, beam_options: Sequence[str]) -> tuple[Build, Any]:
    """Checks Beam's options. Returns the build as they shape it, and the options if it is to run elsewhere.

    Called before any file is touched, and only if there is another runner or there are options.
    """
    with quiet_beam():
        from apache_beam.options.pipeline_options import PipelineOptions

        options = PipelineOptions(list(beam_options), runner=runner)
        storage_options = options.get_all_options(drop_default=True)
    remote = runner != "DirectRunner"
    return replace(build, storage_options=storage_options, clustered=remote), options if remote else None


def run(build: Build, stages: Sequence[Stage], options: Any, progress: Progress) -> None:
    from apache_beam import Pipeline

    with quiet_beam(), Pipeline(options=options) as pipeline:
        add_stages(pipeline, build, stages)
