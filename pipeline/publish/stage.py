"""Writes the ledger, the card and the report, then swaps the new build in."""

from functools import partial

from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.records import FILES
from webtext.pipeline.engine.stage import Stage, State, Step
from webtext.pipeline.engine.task import Task
from webtext.pipeline.publish import card, funnel, ledger, swap
from webtext.pipeline.publish.manifest import describe, published_parts
from webtext.schemas.errors import WebtextError
from webtext.schemas.manifest import Manifest


def publish_stage(until: str, key: str) -> Stage:
    """`key` stands for the whole request, so that the same command can see that it has nothing to do."""

    def manifest(state: State) -> list[tuple[Manifest, list[Part]]]:
        return [(describe(state, until, key), published_parts(state))]

    return Stage(
        "publish",
        version=1,
        unit="ledger rows",
        recipe=lambda build: key,
        is_final=lambda build, record: False,  # its parts leave its folder
        steps=(
            Step(ledger.deal, over=partial(ledger.verdicts, until)),
            Step(_write_ledger, over=ledger.files, weight=2),
            Step(_write_documents, over=manifest),
            Step(_swap, over=manifest, weight=0.1),
        ),
    )


def _write_ledger(task: Task[int]) -> None:
    ledger.write(task, FILES)


def _write_documents(task: Task[tuple[Manifest, list[Part]]]) -> None:
    manifest, _ = task.piece
    with task.create(FILES, swap.CARD) as file:
        file.write(card.render(manifest).encode())


def _swap(task: Task[tuple[Manifest, list[Part]]]) -> None:
    manifest, parts = task.piece
    previous = swap.previous_manifest(task.build.output)
    if previous and previous.kept and not manifest.kept:
        raise WebtextError(f"{funnel.why_nothing_survived(manifest)}. The earlier build is left as it was")
    swap.swap(task.build.output, manifest, parts)
