"""`webtext.build`: checks a request, and sees it through."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from webtext.display import show_progress
from webtext.pipeline import storage
from webtext.pipeline.chain import branches_of, chain, stage_names
from webtext.pipeline.dataset import Dataset
from webtext.pipeline.engine import lifecycle, machine, records
from webtext.pipeline.engine.build import Build, Inputs, work_folder
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.executors.beam import driver
from webtext.pipeline.executors.beam.beam_options import split_off_storage
from webtext.pipeline.executors.lock import locked
from webtext.pipeline.executors.running import run_job
from webtext.pipeline.publish import funnel, swap
from webtext.pipeline.publish.stage import publish_stage
from webtext.pipeline.readers.inputs import Paths, each_path, find_inputs
from webtext.schemas.configuration import load_settings, publishable
from webtext.schemas.errors import UsageError, WebtextError
from webtext.schemas.manifest import Manifest
from webtext.schemas.settings import MAIN, Source


def build(
    output: str | os.PathLike[str],
    *,
    reddit: Paths = (),
    urls: Paths = (),
    warc: Paths = (),
    html: Paths = (),
    text: Paths = (),
    preset: str | None = None,
    config: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    until: str | None = None,
    sample: float = 1.0,
    reuse: Paths = (),
    workers: int | None = None,
    runner: str = "DirectRunner",
    beam_options: Sequence[str] = (),
    progress: bool = True,
) -> Manifest | None:
    """Builds a corpus in `output`, or resumes one. The arguments are those of `webtext build`.

        manifest = build("corpus", text="books/*.jsonl", settings={"vocab.size": 32768})
        print(manifest.kept, manifest.tokens("train"))

    Returns the manifest, or None after a dry run or a template launch, where no job has run yet.
    Raises `UsageError` before any work, `InputError` for a damaged file, and `WebtextError` otherwise.
    """
    if not 0 < sample <= 1:
        raise UsageError(f"--sample takes a fraction above 0 and at most 1, not {sample}")
    if workers is not None and workers < 1:
        raise UsageError(f"--workers must be at least 1, not {workers}")
    if not os.fspath(output):
        raise UsageError("the output folder's name is empty")
    storage_options, beam_options = split_off_storage(beam_options)
    storage.configure(storage_options)
    request = Build(
        output=storage.absolute(output),
        settings=load_settings(preset, config, settings, storage.read_bytes),
        sample=float(sample),
        reuse=tuple(each_path(reuse)),
        workers=workers or machine.default_workers(),
        storage_options=storage_options,
    )
    request, cluster_options = driver.prepare(request, runner, beam_options, workers)
    given = {"reddit": reddit, "urls": urls, "warc": warc, "html": html, "text": text}
    request = replace(request, branches=branches_of(_find_sources(request, given)))
    display = show_progress(names_branches=len(request.branches) > 1)
    with display if progress else nullcontext(Progress()) as watcher:
        manifest = _run(request, until or stage_names()[-1], watcher, cluster_options)
    if manifest and not manifest.kept:
        raise WebtextError(funnel.why_nothing_survived(manifest))
    return manifest


def _find_sources(request: Build, given: Mapping[str, Paths]) -> dict[str, Inputs]:
    sources = {}
    for name in request.settings.source_names:
        source = request.settings.sources.get(name, Source())
        paths = {kind: [*getattr(source, kind), *each_path(given[kind]) * (name == MAIN)] for kind in given}
        if any(paths.values()):
            sources[name] = find_inputs(request.output, **paths)
        elif name in request.settings.sources:
            raise UsageError(f"sources.{name} has no input: give it {', '.join(given)}")
    if not sources:
        raise UsageError("there is no input: give --reddit, --urls, --warc, --html or --text")
    return sources


def _run(request: Build, until: str, progress: Progress, cluster_options: Any) -> Manifest | None:
    output = request.output
    for other in request.reuse:
        if not storage.exists(f"{other}/{swap.NOTICE}"):
            raise UsageError(f"--reuse {other} is not a build with its private/ folder")
    swap.check_owner(output)
    stages = [stage.prepared(request) for stage in chain(request.branches, until)]
    key = records.digest([version("webtext"), publishable(request.settings), until, [s.key for s in stages]])
    swap.claim(output)
    with locked(request, progress):
        previous = swap.previous_manifest(output)
        if previous and previous.key == key and swap.is_whole(output, previous):
            progress.note(f"{output} is up to date")
            return previous
        stages.append(publish_stage(request.branches.values(), until, key))
        done = run_job(request, stages, progress=progress, cluster_options=cluster_options)
        if not done:
            return None
        lifecycle.tidy(work_folder(output), list(done.values()))
        return Dataset.open(output).manifest
