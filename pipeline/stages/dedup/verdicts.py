"""The last phases: decide in rounds which documents stay.

An edge leads from a document to a better-ranked rival whose similarity reaches the threshold. A document is
removed once a rival is kept, and is kept once all its rivals are removed. With edges C -> B -> A, round 1
keeps A, round 2 removes B, and round 3 keeps C.

A round acts only on the verdicts of earlier rounds, even within a piece, so the layout decides nothing.
"""

import numpy as np
import pyarrow as pa

from webtext.pipeline.common.matching.keyed import join, places
from webtext.pipeline.engine.parts import read
from webtext.pipeline.engine.task import Task
from webtext.pipeline.stages.dedup import containment, ranks
from webtext.pipeline.stages.dedup.channels import (
    COPIES,
    EDGES,
    LISTENERS,
    UNCHECKED,
    VERDICTS,
    address_of,
    row_of,
)
from webtext.pipeline.stages.dedup.pieces import KEEPERS, MinHashPiece, name_of
from webtext.schemas import tables
from webtext.schemas.reasons.dedup import DedupReason

ROUNDS = 6
KEPT, REMOVED, UNDECIDED = range(3)


def open_first_round(task: Task[MinHashPiece], edges: np.ndarray) -> None:
    """A piece learns its own verdicts as the others do: by listening."""
    own = LISTENERS.records(
        address=address_of(task, np.unique(edges["row"])), piece=task.index, for_ledger=True
    )
    _decide(task, edges, np.concatenate([LISTENERS.receive(task), own]), KEPT)


def next_round(task: Task[MinHashPiece]) -> None:
    _decide(task, EDGES.receive(task), LISTENERS.receive(task), KEPT)


def last_round(task: Task[MinHashPiece]) -> None:
    """Keeps nothing, since no document could then be removed on its account."""
    _decide(task, EDGES.receive(task), LISTENERS.receive(task), UNDECIDED)


def _decide(
    task: Task[MinHashPiece], edges: np.ndarray, listeners: np.ndarray, fate_if_unrivalled: int
) -> None:
    """Sends out new verdicts. Saves those heard, and hands on the open edges and the listeners who wait."""
    heard = VERDICTS.receive(task)
    VERDICTS.save(task, heard[heard["for_ledger"]])
    heard = _by_address(heard)
    settled, verdict = join(edges["rival"], heard["address"])
    fatal = edges[settled[heard["fate"][verdict] == KEPT]]
    fatal = fatal[np.lexsort((fatal["rank"], -fatal["similarity"], fatal["row"]))]
    fatal = fatal[places(fatal["row"]) == 0]
    edges = np.delete(edges, settled)
    edges = edges[~np.isin(edges["row"], fatal["row"]) & (fate_if_unrivalled == KEPT)]
    EDGES.send(task, task.index, edges)

    is_waiting = np.isin(row_of(listeners["address"]), edges["row"])
    LISTENERS.send(task, task.index, listeners[is_waiting])
    told = listeners[~is_waiting]
    news = VERDICTS.records(address=told["address"], fate=fate_if_unrivalled, for_ledger=told["for_ledger"])
    removed, edge = join(row_of(told["address"]), fatal["row"])
    news["fate"][removed] = REMOVED
    removed, edge = removed[told["for_ledger"][removed]], edge[told["for_ledger"][removed]]
    news["keeper"][removed], news["similarity"][removed] = fatal["rank"][edge], fatal["similarity"][edge]
    VERDICTS.send(task, told["piece"], news)


def _by_address(heard: np.ndarray) -> np.ndarray:
    """One verdict for each address, in order."""
    return heard[np.unique(heard["address"], return_index=True)[1]]


def drop_duplicates(task: Task[MinHashPiece]) -> None:
    if task.piece.build != ranks.THIS_BUILD:
        return
    heard = np.concatenate([VERDICTS.load(task), VERDICTS.receive(task)])
    heard = _by_address(heard[heard["for_ledger"]])
    copies, unchecked = COPIES.load(task), UNCHECKED.load(task)["address"]
    fates = []
    for part, own in task.piece.parts():
        batch = read([part], [*tables.ORIGIN.names, "language"])
        verdicts = VERDICTS.records(address=address_of(task, np.arange(own.start, own.stop)), fate=KEPT)
        # An exact copy goes where its original went: to that one's keeper, at the same similarity.
        is_copy = np.zeros(len(batch), bool)
        copied, copy = join(row_of(verdicts["address"]), copies["row"])
        is_copy[copied], verdicts["address"][copied] = True, copies["rival"][copy]
        rows, verdict = join(verdicts["address"], heard["address"])
        verdicts[rows] = heard[verdict]
        has_original = verdicts["fate"][copied] != REMOVED
        verdicts["keeper"][copied[has_original]] = copies["rank"][copy[has_original]]
        verdicts["similarity"][copied[has_original]] = 1
        stays = ~is_copy & (verdicts["fate"] != REMOVED)
        undecided = stays & (verdicts["fate"] == UNDECIDED)
        task.tally("undecided", undecided.sum())
        train_only = undecided | (stays & np.isin(verdicts["address"], unchecked))
        fates.append(containment.FATES.records(stays=stays, train_only=train_only))
        _drop(task, batch.filter(~stays), verdicts[~stays])
    containment.send_fingerprints(task, np.concatenate(fates))


def _drop(task: Task[MinHashPiece], documents: pa.Table, verdicts: np.ndarray) -> None:
    names = [name_of(folder) for folder in task.settings.dedup.against]
    builds = ranks.builds_of(verdicts["keeper"]).tolist()
    reasons, details = [], []
    fates, similarities = verdicts["fate"].tolist(), verdicts["similarity"].tolist()
    for build, fate, value in zip(builds, fates, similarities, strict=True):
        if build != ranks.THIS_BUILD:
            reasons.append(DedupReason.IN_EARLIER_BUILD)
            details.append(f"Jaccard {value:.4f}, in {names[build]}")
        else:
            reasons.append(DedupReason.NEAR_DUPLICATE if fate == REMOVED else DedupReason.EXACT_DUPLICATE)
            details.append(f"Jaccard {value:.4f}")
    keepers = pa.array(ranks.ids_of(verdicts["keeper"]), pa.string())
    task.drop(documents, reasons, details, keepers)
    task.write(KEEPERS, pa.table({"id": keepers}).filter(np.array(builds, int) == ranks.THIS_BUILD))
