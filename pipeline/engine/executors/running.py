"""Runs stages on the runner that the user chose."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.executors import local
from webtext.pipeline.engine.executors.beam import beam_options, driver
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.records import Record
from webtext.pipeline.engine.stage import Stage
from webtext.schemas.errors import UsageError

DASK = "Dask"

# Returns the stages' records, by label. There are none after a dry run, or if Dataflow is to start the job.
Runner = Callable[[Build, Sequence[Stage], Progress], dict[str, Record]]


def choose(
    build: Build, runner: Any, scheduler: str | None, arguments: Sequence[str], workers: int | None
) -> tuple[Build, Runner]:
    """Checks the options of a runner, which is a name or a Dask client. Returns the build to run on it.

    `workers` is the user's choice, if they made one.
    """
    if runner in beam_options.RUNNERS:
        if scheduler:
            raise UsageError(f"--scheduler needs --runner {DASK}")
        build, options = driver.prepare(build, runner, arguments, workers)
        return build, local.run if options is None else partial(driver.run, options)
    if isinstance(runner, str) and runner != DASK:
        raise UsageError(f"--runner takes {', '.join([*beam_options.RUNNERS, DASK])}, not {runner}")
    beam_options.refuse_unknown(arguments, DASK)
    try:
        from webtext.pipeline.engine.executors.dask import driver as dask
    except ModuleNotFoundError:
        raise UsageError(f"--runner {DASK} needs webtext's [dask] extra") from None
    if not isinstance(runner, str | dask.Client):
        raise UsageError(f"runner takes a name or a Dask client, not a {type(runner).__name__}")
    if (runner == DASK) != bool(scheduler):
        raise UsageError(f"--runner {DASK} and --scheduler ADDRESS go together")
    return replace(build, clustered=True), partial(dask.run, scheduler or runner, workers)


def run_job(
    build: Build, stages: Sequence[Stage], *, progress: Progress | None = None, runner: Runner = local.run
) -> dict[str, Record]:
    stages = [stage.prepared(build) for stage in stages]
    extras = tuple(sorted({stage.extra for stage in stages} - {""}))
    return runner(replace(build, extras=extras), stages, progress or Progress())
