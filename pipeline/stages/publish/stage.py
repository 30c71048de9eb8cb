"""Writes the ledger, the card, the recipe and the report, then swaps the new build in."""

from collections.abc import Callable
from functools import partial

from webtext.pipeline.corpus.dataset import previous_manifest
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.records import FILES, PLACES
from webtext.pipeline.engine.stage import RECORDS, Phase, Stage, State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.publish import descriptions, funnel, ledger, measures, replacing, swap
from webtext.pipeline.stages.publish.manifest import (
    Provenance,
    describe,
    input_entries,
    public_settings,
    published_parts,
)
from webtext.pipeline.stages.publish.replacing import Baseline
from webtext.pipeline.stages.publish.report import evidence
from webtext.pipeline.stages.publish.report.evidence import EvidenceParts
from webtext.pipeline.stages.vocab.encoder import TOKENIZER
from webtext.schemas.errors import UsageError, WebtextError
from webtext.schemas.manifest import Manifest, Recipe
from webtext.schemas.settings import Settings


def publish_stage(
    build: Build, until: str, key: str, recipe: Recipe | None = None, baseline: Baseline | None = None
) -> Stage:
    """`key` stands for the whole request, so that the same command can see that it has nothing to do.

    `baseline` is what the inputs held at the last run, unless this one may shrink the corpus.
    """
    inputs = input_entries(build.branches.values())
    provenance = Provenance(key, until, public_settings(build.settings), inputs, recipe)

    def manifest_of(state: State) -> Manifest:
        return descriptions.with_tallies(describe(state, provenance), EvidenceParts.of(state).statistics())

    def with_manifest(more: Callable[[State], object]) -> Callable[[State], list[object]]:
        return lambda state: [(manifest_of(state), more(state))]

    def refusals(state: State) -> list[str]:
        found = baseline and replacing.shrinkage(
            baseline, describe(state, provenance), state.records.values()
        )
        return [found] if found else []

    return Stage(
        "publish",
        settings=Settings.__struct_fields__,
        needs=(RECORDS, "sample", "takedowns"),
        optional_needs=(PLACES, TOKENIZER),
        unit="ledger rows",
        find=lambda build: key,
        is_final=lambda build, record: False,  # its parts leave its folder
        phases=(
            Phase(_refuse, over=refusals, weight=0),
            Phase(ledger.distribute, over=partial(ledger.verdicts, until)),
            Phase(ledger.write, over=ledger.files, weight=2),
            Phase(measures.write, over=measures.files),
            Phase(evidence.tally_shard, over=evidence.text_shards, weight=0.2),
            Phase(evidence.find_texts, over=evidence.places_to_look, weight=0.2),
            Phase(_write_descriptions, over=with_manifest(EvidenceParts.of), weight=0.2),
            Phase(_clear, over=with_manifest(published_parts), weight=0.1),
            Phase(_place, over=with_manifest(published_parts), weight=0.1),
        ),
    )


def _refuse(task: Task[str]) -> None:
    raise UsageError(task.piece)


def _write_descriptions(task: Task[tuple[Manifest, EvidenceParts]]) -> None:
    manifest, found = task.piece
    for name, text in descriptions.render(manifest, task.settings, found.read()).items():
        with task.create(FILES, name) as file:
            file.write(text.encode())


def _clear(task: Task[tuple[Manifest, list[Part]]]) -> None:
    manifest, parts = task.piece
    previous = previous_manifest(task.build.output)
    if previous and previous.kept and not manifest.kept:
        raise WebtextError(f"{funnel.why_nothing_survived(manifest)}. The earlier build is left as it was")
    swap.clear(task.build.output, parts)


def _place(task: Task[tuple[Manifest, list[Part]]]) -> None:
    swap.place(task.build.output, *task.piece)
