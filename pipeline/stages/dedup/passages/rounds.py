"""The phases. A round finds the shared anchors, elects an owner for each passage there, and cuts the rest.

A cut joins the text on its two sides, and that can make a passage which another document has too. So the
next round looks at the documents that changed. The last round cuts each to its end, which joins nothing.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common.ids import ranges
from webtext.pipeline.common.matching import words
from webtext.pipeline.common.matching.keyed import is_among, least_in_group, places, run_starts
from webtext.pipeline.engine.parts import read
from webtext.pipeline.engine.stage import Phase, State, if_sent, partitions
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.dedup import ranks
from webtext.pipeline.stages.dedup.channels import Channel
from webtext.pipeline.stages.dedup.passages import cutting
from webtext.pipeline.stages.dedup.passages.anchors import Passages, find_passages
from webtext.pipeline.stages.dedup.pieces import UNCUT, DocumentPiece, divide
from webtext.schemas import tables
from webtext.schemas.columns import with_column
from webtext.schemas.reasons.dedup import DedupReason
from webtext.schemas.settings import MAIN, Settings
from webtext.schemas.settings.filter import FilterSettings

ROUNDS = 4
LEAST_ROW_BYTES = 200  # what a document weighs, however short its text

# The anchors of a piece's documents at a round's start, in order. Those of a text that just changed are new.
ANCHORS = Channel("anchors", key=np.uint64, row=np.int32, is_new=bool)
# That a piece has an anchor. In the answer, only those that are new somewhere and occur more than once.
OCCURRENCES = Channel("occurrences", key=np.uint64, piece=np.int32, is_new=bool, is_repeated=bool)
# The passages under those anchors, in a piece's best document with each, and in its others.
# `end` counts a text's words up to the passage's last.
CLAIMED = Channel("claimed", key=np.uint64, row=np.int32, end=np.int32)
OUTRANKED = Channel("outranked", key=np.uint64, row=np.int32, end=np.int32)
# A piece's best document with each of those passages.
CLAIMS = Channel("claims", key=np.uint64, piece=np.int32, rank=ranks.RANK)
LOSSES = Channel("losses", key=np.uint64)

CUT = "cut"  # the output in which each round saves the texts that it changed


def phases() -> list[Phase]:
    found = [Phase(send_anchors, over=_pieces, weight=8)]
    for number in range(ROUNDS):
        weight = 1 / 4**number
        found += [
            Phase(find_shared_anchors, over=if_sent(partitions), weight=weight),
            Phase(partial(claim_passages, number), over=if_sent(_pieces), weight=6 * weight),
            Phase(elect_owners, over=if_sent(partitions), weight=weight),
            Phase(partial(cut_passages, number), over=partial(_if_outranked, number), weight=6 * weight),
        ]
    return [*found, Phase(write_results, over=_pieces, weight=8)]


def least_words(settings: Settings) -> dict[str, int]:
    """By source, what must be left of a document that was cut: what its filter asked, or else one passage."""

    def asked(by: FilterSettings) -> int:
        return max(by.min_words, by.gopher_quality.min_words if "gopher_quality" in by.rules else 0)

    filters = {source: settings.of(source).filter for source in settings.source_names}
    return {source: asked(each) or settings.dedup.passage_words for source, each in filters.items()}


def _pieces(state: State) -> list[DocumentPiece]:
    parts = state.input
    if state.build.settings.dedup.threshold is not None:
        parts = [part.under(layer) for part, layer in zip(parts, state.current.of(UNCUT), strict=True)]
    return divide(state, parts, LEAST_ROW_BYTES)


def _if_outranked(number: int, state: State) -> Sequence[DocumentPiece]:
    is_outranked_in_a_piece = state.current.of(OUTRANKED.numbered(number).name)
    return _pieces(state) if is_outranked_in_a_piece else if_sent(_pieces)(state)


def send_anchors(task: Task[DocumentPiece]) -> None:
    anchors = [
        _anchors_of(task, np.arange(start, start + len(batch)), batch["text"])
        for start, batch in task.piece.batches(["text"])
    ]
    _send_anchors(task, 0, np.concatenate([np.empty(0, ANCHORS.dtype), *anchors]))


def _passages(
    task: Task[DocumentPiece], rows: np.ndarray, texts: Any
) -> Iterator[tuple[np.ndarray, Passages]]:
    """A few texts at a time, with their rows."""
    for start, batch in words.batches(texts):
        yield rows[start:], find_passages(words.hash_words(batch), task.settings.dedup.passage_words)


def _anchors_of(task: Task[DocumentPiece], rows: np.ndarray, texts: Any) -> np.ndarray:
    found = [
        ANCHORS.records(key=passages.anchors, row=own[passages.run_rows()], is_new=True)
        for own, passages in _passages(task, rows, texts)
    ]
    return np.concatenate([np.empty(0, ANCHORS.dtype), *found])


def _send_anchors(task: Task[DocumentPiece], number: int, anchors: np.ndarray) -> None:
    ANCHORS.numbered(number).save(task, anchors)
    keys, counts = np.unique(anchors["key"], return_counts=True)
    is_new = is_among(keys, anchors["key"][anchors["is_new"]])
    occurrences = OCCURRENCES.records(key=keys, piece=task.index, is_new=is_new, is_repeated=counts > 1)
    OCCURRENCES.send(task, ranges(keys, task.partitions), occurrences)


def find_shared_anchors(task: Task[int]) -> None:
    occurrences = OCCURRENCES.receive(task)
    keys = occurrences["key"]
    occurrences = occurrences[is_among(keys, keys[occurrences["is_repeated"] | (places(keys) > 0)])]
    shared = occurrences[is_among(occurrences["key"], occurrences["key"][occurrences["is_new"]])]
    OCCURRENCES.send(task, shared["piece"], shared)


def claim_passages(number: int, task: Task[DocumentPiece]) -> None:
    if not len(shared := OCCURRENCES.receive(task)["key"]):
        return
    anchors, is_own = ANCHORS.numbered(number).load(task), task.piece.build == ranks.THIS_BUILD
    is_shared = is_among(anchors["key"], shared)
    rows = anchors["row"][is_shared]
    rows = rows[run_starts(rows)]
    documents = _current(task, rows, [*ranks.COLUMNS, *["source"] * is_own])
    shared_passages = _shared_passages(task, documents["text"], is_shared[np.isin(anchors["row"], rows)])
    rank = ranks.ranks_of(documents, task.piece.build, task.settings.source_names)
    is_outranked = _is_outranked(shared_passages["key"], rank, shared_passages["row"])

    best = shared_passages[~is_outranked]
    best = best[places(best["key"]) == 0]
    claims = CLAIMS.records(key=best["key"], piece=task.index, rank=rank[best["row"]])
    CLAIMS.send(task, ranges(best["key"], task.partitions), claims)
    if is_own:  # an earlier build is never cut
        shared_passages["row"] = rows[shared_passages["row"]]
        OUTRANKED.numbered(number).save(task, shared_passages[is_outranked])
        CLAIMED.numbered(number).save(task, shared_passages[~is_outranked])


def _shared_passages(task: Task[DocumentPiece], texts: pa.ChunkedArray, is_shared: np.ndarray) -> np.ndarray:
    """The passages under shared anchors. `is_shared` has a value for each anchor of the texts, in order."""
    found = []
    for rows, passages in _passages(task, np.arange(len(texts)), texts):
        is_chosen, is_shared = np.split(is_shared, [len(passages.anchors)])
        keys, own, ends = passages.in_runs(is_chosen)
        found.append(CLAIMED.records(key=keys, row=rows[own], end=ends))
    return np.concatenate(found)


def _is_outranked(keys: np.ndarray, rank: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Whether a better-ranked document than that of `rows[i]` has `keys[i]` too."""
    order = np.unique(rank, return_inverse=True)[1][rows]
    return order > least_in_group(keys, order)


def elect_owners(task: Task[int]) -> None:
    claims = CLAIMS.receive(task)
    claims = claims[is_among(claims["key"], claims["key"][places(claims["key"]) > 0])]
    starts = run_starts(claims["rank"])  # ranks are slow to sort, and a document's claims come together
    rows = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(claims)))
    outranked = claims[_is_outranked(claims["key"], claims["rank"][starts], rows)]
    LOSSES.send(task, outranked["piece"], LOSSES.records(key=outranked["key"]))


def cut_passages(number: int, task: Task[DocumentPiece]) -> None:
    """Also opens the next round."""
    claimed = CLAIMED.numbered(number).load(task)
    claimed = claimed[is_among(claimed["key"], LOSSES.receive(task)["key"])]
    lost = np.concatenate([claimed, OUTRANKED.numbered(number).load(task)])
    is_last = number == ROUNDS - 1
    anchors = ANCHORS.numbered(number).load(task)
    anchors = anchors[~np.isin(anchors["row"], lost["row"])]
    anchors["is_new"], fresh = False, []
    for changed in _cut(task, lost[np.argsort(lost["row"], kind="stable")], to_the_end=is_last):
        task.write(CUT, changed)
        fresh.append(_anchors_of(task, changed["row"].to_numpy(), changed["text"]))
    if not is_last:
        anchors = np.concatenate([anchors, *fresh])
        _send_anchors(task, number + 1, anchors[np.argsort(anchors["row"], kind="stable")])


def _cut(task: Task[DocumentPiece], lost: np.ndarray, *, to_the_end: bool) -> Iterator[pa.Table]:
    """What is left of the documents that lose these passages. One that is left too short has no text."""
    if not len(lost):
        return
    starts = run_starts(lost["row"])
    rows, bounds = lost["row"][starts], np.append(starts, len(lost))
    documents = _current(task, rows, ["source"])
    least = least_words(task.settings)
    sizes = pc.binary_length(documents["text"]).to_numpy()
    for start, stop in pairwise([*run_starts(sizes.cumsum() // words.BATCH_BYTES), len(rows)]):
        some, own = documents[start:stop].to_pydict(), lost[bounds[start] : bounds[stop]]
        texts, words_left = cutting.cut(
            some["text"],
            np.searchsorted(rows[start:stop], own["row"]),
            own["end"],
            task.settings.dedup.passage_words,
            to_the_end=to_the_end,
        )
        is_short = words_left < [least[source or MAIN] for source in some["source"]]
        left = pa.array(texts, pa.large_string(), mask=is_short)
        yield pa.table({"row": rows[start:stop], "text": left, "words": words_left})


def _changes(task: Task[DocumentPiece]) -> pa.Table | None:
    """The latest for each row, in order of row."""
    if not (parts := [part for part in task.piece.scratch if part.output == CUT]):
        return None
    changes = read(parts)
    latest = np.unique(changes["row"].to_numpy()[::-1], return_index=True)[1]
    return changes.take(len(changes) - 1 - latest)


def _changed(documents: pa.Table, rows: np.ndarray, changes: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The documents of these rows with their latest texts, and the change to each, which may be null."""
    own = changes.take(pc.index_in(pa.array(rows, pa.int32()), changes["row"].combine_chunks()))
    texts = pc.if_else(own["row"].is_valid(), own["text"], documents["text"])
    return with_column(documents, "text", texts), own


def _current(task: Task[DocumentPiece], rows: np.ndarray, columns: Sequence[str]) -> pa.Table:
    """The documents of these sorted rows, with their texts as the rounds so far have left them."""
    documents, changes = task.piece.take(rows, [*columns, "text"]), _changes(task)
    return _changed(documents, rows, changes)[0] if changes else documents


def write_results(task: Task[DocumentPiece]) -> None:
    changes = _changes(task)
    for part, rows in task.piece.parts():
        if not changes or not part.rows:
            task.keep_part(part, changes=read([part], ["train_only"]))
            continue
        batch = read([part], [*tables.ORIGIN.names, "language", "train_only", "text"])
        documents, own = _changed(batch, np.arange(rows.start, rows.stop), changes)
        before, after = (
            pc.binary_length(each["text"]).fill_null(0).to_numpy() for each in (batch, documents)
        )
        stays = documents["text"].is_valid().to_numpy()
        details = [
            f"cut {old - new:,} of {old:,} bytes as repeated passages" if new < old else None
            for old, new in zip(before[stays].tolist(), after[stays].tolist(), strict=True)
        ]
        kept = pa.table({"train_only": batch["train_only"], "text": own["text"]}).filter(stays)
        task.keep_part(part, stays, tables.with_detail(kept, details))
        task.tally_rows("cut_documents", batch.select(["source"]).filter(stays & (after < before)))
        task.tally("cut_bytes", (before - after)[stays].sum())
        _drop(task, batch.filter(~stays), own["words"].filter(~stays).to_pylist())


def _drop(task: Task[DocumentPiece], documents: pa.Table, words_left: list[int]) -> None:
    least = least_words(task.settings)
    details = [
        f"words left: {left:,}, below {least[source or MAIN]:,} (dedup.passage_words)"
        for left, source in zip(words_left, documents["source"].to_pylist(), strict=True)
    ]
    task.drop(documents, DedupReason.REPEATED_PASSAGES.value, details)
