"""There is one stage for each score, all named "score". None copies a document or reads another's column."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.records import digest
from webtext.pipeline.engine.stage import Phase, Stage, input_parts, once
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.score.finding import find_scorer
from webtext.pipeline.stages.score.scorers import BuiltIn, Scorer, unload
from webtext.schemas import columns

BATCH_ROWS = 1024  # a user's code may hold all of them on a GPU


def add_scores(scorer: Scorer, task: Task[list[Part]]) -> None:
    done, rows = 0, sum(part.rows for part in task.piece)
    for part in task.piece:
        scored = []
        for batch in part.batches(scorer.reads):
            for start in range(0, len(batch), BATCH_ROWS):
                scored.append(scorer.score(batch.slice(start, BATCH_ROWS), task))
                done += len(scored[-1])
                task.advance(len(scored[-1]), done / rows)
        task.add_columns(columns.concat(scored))
        _note_clashes(scored[0].column_names, part, task)


def _note_clashes(scores: list[str], part: Part, task: Task[list[Part]]) -> None:
    fields = part.schema().names
    for name in scores:
        if name in fields or f"input_{name}" in fields:
            task.note(f"`{name}` is a score, so the input's field of that name is kept as `input_{name}`")


def free_memory(task: Task[None]) -> None:
    """Runs in the process that ran the tasks before it, and still holds their model."""
    unload()


class _ScoreStage(Stage):
    """Its `variant` is the score's name in the settings. With none, it is the built-in model's."""

    def prepare(self, build: Build) -> Stage:
        scorer = find_scorer(self.variant, build) if self.variant else BuiltIn()
        work = partial(add_scores, scorer)
        phases = [Phase(work, over=input_parts, alone=scorer.alone, memory_gb=scorer.memory_gb)]
        phases += [Phase(free_memory, over=once, weight=0.01, alone=True)] * scorer.alone
        return replace(self, key=digest([self.version, self.variant, scorer.identity()]), phases=phases)


SCORE: Stage = _ScoreStage("score", version="23c4257f", phases=(), adds_columns=True)


def score_stages(names: Iterable[str]) -> list[Stage]:
    return [SCORE, *(replace(SCORE, variant=name) for name in sorted(names))]
