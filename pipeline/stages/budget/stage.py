"""The budget stage: fills `tokens` in each split that has it, counted by the build's own tokenizer.

    count_tokens     for each piece: encodes the documents
    fill             one task: divides each budget among sources and groups, and fills each share best first
    write_verdicts   for each piece: the ledger, and a layer with each split's final copies

A repeated document is still one row here. The shards stage makes its copies.
"""

import os
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import split
from webtext.pipeline.engine.build import Build
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.stage import Phase, Stage, State
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.budget import allocation, shares
from webtext.pipeline.stages.select import pieces, reporting, rules
from webtext.pipeline.stages.select.pieces import SelectionInput
from webtext.pipeline.stages.select.rules import Split, splits_of
from webtext.pipeline.stages.vocab.encoder import TOKENIZER, load_encoder
from webtext.schemas import tables
from webtext.schemas.reasons import KEPT
from webtext.schemas.reasons.select import SelectReason

LISTING = "listing"  # a scratch output
_TAKEN = np.dtype([("address", np.int64), ("copies", np.int32)])


def _with_tokenizer(state: State) -> list[SelectionInput]:
    return [piece._replace(saved={TOKENIZER: state.output(TOKENIZER)}) for piece in pieces.pieces(state)]


def count_tokens(task: Task[SelectionInput]) -> None:
    encoder = load_encoder(os.path.dirname(task.piece.saved[TOKENIZER][0].path))
    texts = (batch["text"] for part in task.piece.parts for batch in part.batches(["text"]))
    tokens = np.concatenate([pc.list_value_length(encoder.encode_documents(each)) for each in texts])
    task.write(
        LISTING, allocation.listing(task.piece.read(allocation.listed_columns(task.piece.schema)), tokens)
    )
    task.advance(len(tokens))


def _listings(state: State) -> list[tuple[list[Part], list[Part]]]:
    return [(state.current.of(LISTING), state.output(split.CUTOFF))] if state.input else []


def fill(splits: list[Split], task: Task[tuple[list[Part], list[Part]]]) -> None:
    listing_parts, cutoff_parts = task.piece
    listings, cutoff = partial(pieces.read_with_addresses, listing_parts), split.read_cutoff(cutoff_parts)
    delivered, cuts = [], []
    for each, allocated in zip(splits, allocation.allocations(splits, listings, cutoff), strict=True):
        pieces.send_back(
            task, (batch[["address", "copies"]].astype(_TAKEN) for batch in allocated), each.name
        )
        delivered += [{"split": each.name, **share._asdict()} for share in allocated.shares]
        cuts += allocated.cuts
        for note in shares.notes(each, allocated.shares):
            task.note(note)
    delivered.sort(key=lambda row: (-row["asked"], str(row)))
    reporting.record_largest(task, "shares", delivered, splits)
    reporting.save_cuts(task, cuts, splits)


def write_verdicts(splits: list[Split], task: Task[SelectionInput]) -> None:
    names = *tables.ORIGIN.names, "language", tables.DETAIL, *reporting.score_names(task)
    documents = task.piece.read([*names, *allocation.listed_columns(task.piece.schema)])
    changes = {}
    for each in splits:
        rows, taken = pieces.received(task, _TAKEN, each.name)
        changes[split.COPIES + each.name] = copies = np.zeros(len(documents), np.int32)
        copies[rows] = taken["copies"]
    stays = np.logical_or.reduce([copies > 0 for copies in changes.values()])

    details = _details(splits, documents, stays, task)
    fates = pa.array(np.where(stays, KEPT, SelectReason.TOKENS.value), pa.string())
    reporting.save_measures(task, documents, fates, splits[0], documents[split.SCORE + splits[0].name])
    task.drop(documents.filter(~stays), SelectReason.TOKENS.value, pa.array(details[~stays], pa.string()))
    changes[tables.DETAIL] = tables.with_detail(documents, details.tolist())[tables.DETAIL]
    pieces.keep(task, stays, pa.table(changes))


def _details(
    splits: list[Split], documents: pa.Table, stays: np.ndarray, task: Task[SelectionInput]
) -> np.ndarray:
    """For the ledger: each document's score, and the cut of the first split that select kept it for."""
    cuts, sources = reporting.load_cuts(task.piece.saved[reporting.CUTS]), splits[0].source_numbers(documents)
    details = np.full(len(documents), None, object)
    first_split = np.argmax([split.copies(documents, each.name) > 0 for each in splits], axis=0)
    for number, each in enumerate(splits):
        scores, groups = (
            documents[split.SCORE + each.name].to_numpy(),
            allocation.share_labels(each, documents),
        )
        for source in np.unique(sources) if each.tokens else ():
            rule = each.rules[source]
            rows = np.flatnonzero((first_split == number) & (sources == source) & (~stays | bool(rule.by)))
            labels = groups.take(rows).to_pylist()
            details[rows] = reporting.cut_details(each, rule, "tokens", scores[rows], labels, cuts)
            task.tally("missing_score", (np.isnan(scores[rows]) & ~stays[rows]).sum() if rule.by else 0)
    return details


def _phases(build: Build, splits: list[Split]) -> list[Phase]:
    return [
        Phase(count_tokens, over=_with_tokenizer, weight=4),
        Phase(partial(fill, splits), over=_listings),
        Phase(partial(write_verdicts, splits), over=partial(pieces.pieces, shared=[reporting.CUTS])),
    ]


BUDGET = Stage(
    "budget",
    settings=(*rules.SETTINGS, "scores"),
    needs=("documents", TOKENIZER, split.CUTOFF),
    reasons={SelectReason.TOKENS.value: SelectReason.TOKENS.meaning},
    find=splits_of,
    make_phases=_phases,
)
