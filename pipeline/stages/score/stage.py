"""There is one stage for each score, all named "score". None copies a document or reads another's column."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.pipeline.common import ids
from webtext.pipeline.engine import layers, redo
from webtext.pipeline.engine.build import Build, work_folder
from webtext.pipeline.engine.parts import Part, bundle, common_schema, read
from webtext.pipeline.engine.records import digest
from webtext.pipeline.engine.stage import Phase, Stage, State, if_sent, once, partitions
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.score import cache
from webtext.pipeline.stages.score.cache import HASH, CacheFile
from webtext.pipeline.stages.score.computing import Computer
from webtext.pipeline.stages.score.finding import check_name, extra_of, find_scorer
from webtext.pipeline.stages.score.scorers import BuiltIn, CodeScorer, Scorer, unload
from webtext.schemas import columns, tables

_TASK, _SERIAL = "webtext.task", "webtext.serial"  # a document's task, and its place among that task's rows
_STORED = "stored"  # a channel


class Scoring(NamedTuple):
    parts: Sequence[Part]
    schema: pa.Schema  # what the scorer is shown
    folder: str  # in the cache, for this task on this input
    files: Sequence[CacheFile] = ()  # that it reads
    names: Sequence[str] = ()  # of the columns of all documents, which a score's name may clash with


def _cache_folders(scorer: Scorer, state: State) -> list[str]:
    """A user's scores may have cost money, so they outlast our upgrades, and no build tidies them away."""
    is_users = isinstance(scorer, CodeScorer)
    name = f"cache-{digest([state.current.variant, scorer])}" if is_users else f"score-cache-{state.key}"
    return [f"{work_folder(output)}/{name}" for output in (state.build.output, *state.build.reuse)]


def scorings(scorer: Scorer, state: State) -> list[Scoring]:
    shown = common_schema(state.input)
    schema = pa.schema(
        field for field in shown if field.name in (scorer.reads or filter(tables.is_shown, shown.names))
    )
    prefix = f"{_cache_folders(scorer, state)[0]}/{os.path.basename(state.current.folder)}"
    return [
        Scoring(parts, schema, f"{prefix}-{index}", names=shown.names)
        for index, parts in enumerate(bundle(state.input))
    ]


def lookups(scorer: Scorer, state: State) -> list[Scoring]:
    """The documents and the cache's files, if there are any. A task finds what it saved itself later on."""
    folders, pieces = _cache_folders(scorer, state), scorings(scorer, state)
    if state.current.stage in state.build.redo:
        redo.clear(state.build, folders[0])
        return []
    own = {piece.folder for piece in pieces}
    files = [file for file in cache.list_files(folders) if os.path.dirname(file.path) not in own]
    return (
        [*pieces, *(Scoring((), pa.schema([]), "", some) for some in bundle(files))]
        if files and pieces
        else []
    )


def _shown(part: Part, schema: pa.Schema) -> pa.Table:
    return columns.widen(read([part], [name for name in part.schema().names if name in schema.names]), schema)


def send_hashes(task: Task[Scoring]) -> None:
    first = 0
    for part in task.piece.parts:
        hashes = cache.hashes(_shown(part, task.piece.schema))
        wanted = pa.table(
            {HASH: hashes, _TASK: np.full(part.rows, task.index), _SERIAL: first + np.arange(part.rows)}
        )
        task.send(ids.partition(hashes, task.partitions), wanted)
        first += part.rows
    for scores in cache.read(task, task.piece.files):
        task.send(ids.partition(scores[HASH], task.partitions), scores, _STORED)


def return_stored(task: Task[int]) -> None:
    wanted, stored = list(task.receive_batches()), list(task.receive_batches(_STORED))
    if wanted and stored:
        documents = pa.concat_tables(wanted)
        is_found, scores = cache.look_up(documents[HASH], columns.concat(stored))
        found = documents.filter(is_found)
        task.send(found[_TASK].to_numpy(), scores.append_column(_SERIAL, found[_SERIAL]))


def add_scores(scorer: Scorer, task: Task[Scoring]) -> None:
    task.retain(os.path.dirname(task.piece.folder))
    stored = task.receive(pa.schema({_SERIAL: pa.int64()})).sort_by(_SERIAL)
    serials, first, total = stored[_SERIAL].to_numpy(), 0, sum(part.rows for part in task.piece.parts)
    computer = Computer(scorer, task, task.piece.folder)
    with computer.writer:
        for part in task.piece.parts:
            start, stop = serials.searchsorted([first, first + part.rows])
            found = [(serials[start:stop] - first, stored[start:stop].drop_columns(_SERIAL))]
            if len(missing := np.setdiff1d(np.arange(part.rows), found[0][0])):
                documents, own_ids = _shown(part, task.piece.schema), read([part], ["id"])["id"]
                if len(missing) < part.rows:
                    documents, own_ids = documents.take(missing), own_ids.take(missing)
                found += [(missing[rows], scores) for rows, scores in computer.scores(documents, own_ids)]
            rows, scores = zip(*(each for each in found if len(each[0])), strict=True)
            added = columns.concat(scores).take(np.concatenate(rows).argsort())
            task.keep_part(part, changes=layers.beside(added, task.piece.names), output=layers.COLUMNS)
            first += part.rows
            task.advance(stop - start, first / total)
    for old, new in layers.renamings(added.column_names, task.piece.names).items():
        task.note(f"`{old}` is a score, so the input's field of that name is kept as `{new}`")


def free_memory(task: Task[None]) -> None:
    """Runs in the process that ran the tasks before it, and still holds their model."""
    unload()


def phases(build: Build, scorer: Scorer) -> list[Phase]:
    return [
        Phase(send_hashes, over=partial(lookups, scorer), weight=0.1),
        Phase(return_stored, over=if_sent(partitions), weight=0.02),
        Phase(
            partial(add_scores, scorer),
            over=partial(scorings, scorer),
            alone=scorer.alone,
            memory_gb=scorer.memory_gb,
        ),
        *[Phase(free_memory, over=once, weight=0.01, alone=True)] * scorer.alone,
    ]


SCORE = Stage(
    "score",
    needs=("documents",),
    gives=tables.SCORES.names,
    adds_columns=True,
    find=lambda build: BuiltIn(),
    make_phases=phases,
    input_bytes=lambda state: 256 * sum(part.rows for part in state.input),  # a hash, and its scores
)


def score_stages(names: Iterable[str]) -> list[Stage]:
    """One for each name in the settings."""
    return list(map(_users_score, sorted(names)))


def _users_score(name: str) -> Stage:
    return replace(
        SCORE,
        variant=name,
        settings=(f"scores.{name}",),
        gives=(name,),
        check=partial(check_name, name),
        find=partial(find_scorer, name),
        extra_for=extra_of,
    )
