"""`webtext.build`: checks a request, and sees it through."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from importlib.metadata import version
from typing import Any

from webtext import idle_settings, recipes
from webtext.display import print_summary, show_progress
from webtext.pipeline.chain import branches_of, chain, redone, stage_names
from webtext.pipeline.corpus import remove
from webtext.pipeline.corpus.dataset import Dataset, previous_manifest
from webtext.pipeline.engine import lifecycle, machine, records
from webtext.pipeline.engine.build import Build, Inputs, work_folder
from webtext.pipeline.engine.code_digest import code_digest
from webtext.pipeline.engine.executors.lock import locked
from webtext.pipeline.engine.executors.running import Runner, choose, run_job
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.stage import Stage
from webtext.pipeline.engine.user_code import stages as users
from webtext.pipeline.engine.user_code.packing import name_objects
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.inputs import Paths, download_notice, each_path, find_inputs
from webtext.pipeline.stages.publish import funnel, replacing, runs, swap
from webtext.pipeline.stages.publish.stage import publish_stage
from webtext.schemas.configuration import publishable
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
    steps: Sequence[Callable[..., Any] | str] = (),
    stages: Sequence[users.Stage] = (),
    until: str | None = None,
    sample: float | None = None,
    reuse: Paths = (),
    replace: bool = False,
    redo: str | Sequence[str] = (),
    workers: int | None = None,
    runner: Any = "DirectRunner",
    scheduler: str | None = None,
    beam_options: Sequence[str] = (),
    progress: bool = True,
    summary: bool = False,
) -> Manifest | None:
    """Builds a corpus in `output`, or resumes one. The arguments are those of `webtext build`.

        manifest = build("corpus", text="books/*.jsonl", settings={"vocab.size": 32768})
        print(manifest.kept, manifest.tokens("train"))

    With no inputs, the other arguments change the recipe of the build that is in `output`.
    `steps` are your own functions or classes, which every source's documents pass after `filter.steps`.
    `stages` are your own `webtext.Stage`s, for work that compares documents with each other.
    `runner` may also be a Dask client.
    `summary` prints the closing funnel, as the command does.

    Returns the manifest, or None after a dry run or a template launch, where no job has run yet.
    Raises `UsageError` before any work, `InputError` for a damaged file, and `WebtextError` otherwise.
    """
    redo = (redo,) if isinstance(redo, str) else tuple(redo)
    steps = [steps] if callable(steps) or isinstance(steps, str) else steps
    stages = [stages] if isinstance(stages, users.Stage) else stages
    _check_arguments(os.fspath(output), workers, redo, stage_names(stages))
    storage_options, beam_options = storage.options.split_off(beam_options)
    storage.configure(storage_options)
    named, user_code = name_objects({"settings": settings or {}, "steps": steps})
    paths = {"reddit": reddit, "urls": urls, "warc": warc, "html": html, "text": text}
    arguments = recipes.Arguments(
        inputs={kind: found for kind, given in paths.items() if (found := each_path(given))},
        preset=preset,
        config=config,
        until=until,
        sample=sample,
        objects=user_code,
        stages=[getattr(stage, "name", "") for stage in stages],
        **named,
    )
    plan = recipes.plan(storage.absolute(output), arguments)
    request = Build(
        output=storage.absolute(output),
        settings=plan.settings,
        user_code=user_code,
        sample=plan.recipe.sample,
        reuse=tuple(each_path(reuse) or plan.start.reuse),
        takedowns=plan.start.takedowns,
        redo=redone(redo),
        workers=workers or machine.default_workers(),
        storage_options=storage_options,
    )
    request, chosen = choose(request, runner, scheduler, beam_options, workers)
    with recipes.naming_wanted_files(plan):
        request = _with_inputs(request, plan.recipe.inputs)
    display = show_progress(names_branches=len(request.branches) > 1)
    with display if progress else nullcontext(Progress()) as watcher:
        manifest, notes = _run(request, stages, plan, replace, watcher, chosen)
        if not summary:  # which ends with them
            for note in notes:
                watcher.note(note)
    if manifest and not manifest.kept:
        raise WebtextError(funnel.why_nothing_survived(manifest))
    if manifest and summary:
        print_summary(manifest, os.fspath(output), notes)
    return manifest


def _check_arguments(output: str, workers: int | None, redo: Sequence[str], names: Sequence[str]) -> None:
    if workers is not None and workers < 1:
        raise UsageError(f"--workers must be at least 1, not {workers}")
    if not output:
        raise UsageError("the output folder's name is empty")
    if storage.is_web(output):
        raise UsageError("the output folder must be local, s3:// or gs://")
    if unknown := set(redo) - set(names):
        raise UsageError(f"--redo takes {', '.join(names)}, not {unknown.pop()}")


def _with_inputs(request: Build, given: Mapping[str, list[str]]) -> Build:
    """Finds each source's files. Those that are `given` belong to the main source."""
    sources: dict[str, Inputs] = {}
    for name in request.settings.source_names:
        source = request.settings.sources.get(name, Source())
        paths = {kind: list(getattr(source, kind)) for kind in Inputs._fields}
        if name == MAIN:
            paths = {kind: paths[kind] + given.get(kind, []) for kind in paths}
        if any(paths.values()):
            sources[name] = find_inputs(
                request.output,
                sample=request.sample,
                common_crawl_url=request.settings.crawl.common_crawl_url,
                **paths,
            )
        elif name in request.settings.sources:
            raise UsageError(f"sources.{name} has no input: give it one of {', '.join(paths)}")
    if not sources:
        raise UsageError("there is no input: give --reddit, --urls, --warc, --html or --text")
    return dataclasses.replace(
        request, branches=branches_of(sources), storage_options=storage.configuration()
    )


def _run(
    request: Build,
    own: Sequence[users.Stage],
    plan: recipes.Plan,
    may_shrink: bool,
    progress: Progress,
    runner: Runner,
) -> tuple[Manifest | None, list[str]]:
    """The manifest, and what the user should know about this run."""
    output, until = request.output, plan.recipe.until or stage_names()[-1]
    for other in request.reuse:
        if not storage.exists(f"{other}/{swap.NOTICE}"):
            raise UsageError(f"--reuse {other} is not a build with its private/ folder")
    swap.check_owner(output)
    stages = [stage.prepared(request) for stage in chain(request.branches, until, request.settings, own)]
    asked = publishable(request.settings), until, request.sample, [*request.branches.items()]
    key = records.digest(
        [version("webtext"), asked, [stage.key for stage in stages], code_digest([publish_stage.__module__])]
    )
    checksums = recipes.checked_files(request, plan)
    for note in (*recipes.notes(plan), *idle_settings.notes(request)):
        progress.note(note)
    swap.claim(output)
    with locked(request, progress):
        swap.finish_amendment(output)
        previous = previous_manifest(output)
        if previous and not may_shrink:
            request = _with_earlier_crawls(request, previous, progress)
        listed = remove.catch_up(output, [*request.reuse, *request.settings.dedup.against], request.takedowns)
        request = dataclasses.replace(request, takedowns=listed)
        if previous := previous_manifest(output):
            if _is_up_to_date(request, previous, key):
                progress.note(f"{output} is up to date")
                return previous, []
            if not may_shrink:
                replacing.refuse_less(request, previous, until, stage_names(own))
            replacing.keep_tokenizer(output, previous)
        baseline = replacing.baseline(request, previous) if previous and not may_shrink else None
        publish = publish_stage(request, until, key, recipes.published(plan, checksums.entries), baseline)
        save_run = partial(runs.save, request, plan.recipe, checksums.known)
        manifest = _run_stages(request, [*stages, publish], save_run, progress, runner)
        if not (previous and manifest):
            return manifest, []
        notes = replacing.settings_note(previous, manifest)
        return manifest, notes + replacing.tokenizer_notes(output, previous, manifest)


def _run_stages(
    request: Build, stages: list[Stage], save_run: Callable[..., None], progress: Progress, runner: Runner
) -> Manifest | None:
    """Runs the job, and records in private/ what later commands must know of it."""
    save_run()
    if notice := download_notice(request.files):
        progress.note(notice)
    done = run_job(request, stages, progress=progress, runner=runner)
    if not done:
        return None
    save_run(done.values())
    runs.forget_others(request)
    lifecycle.tidy(work_folder(request.output), list(done.values()))
    return Dataset.open(request.output).manifest


def _with_earlier_crawls(request: Build, previous: Manifest, progress: Progress) -> Build:
    """A rerun goes on reading the crawls that the last run reused."""
    others = replacing.crawls_left_out(request, previous)
    for other in others:
        progress.note(f"Reading the crawl in {other} again. To fetch its pages anew, add --replace")
    return dataclasses.replace(request, reuse=(*request.reuse, *others))


def _is_up_to_date(request: Build, previous: Manifest, key: str) -> bool:
    return (
        previous.key == key
        and not request.redo
        and swap.is_whole(request.output, previous)
        and runs.files_are_unchanged(request.output, previous)
    )
