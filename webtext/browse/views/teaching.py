"""Marks documents, trains a classifier on the marks, and shows next the one that it is least sure of."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from webtext.browse import marks
from webtext.browse.marks import Mark
from webtext.browse.session import Session
from webtext.browse.views import document, documents
from webtext.browse.views.documents import Query
from webtext.pipeline.corpus.query import listing
from webtext.pipeline.corpus.query.snapshot import PLACE
from webtext.pipeline.engine.build import models_folder
from webtext.pipeline.io import storage
from webtext.schemas.errors import InputError, UsageError

if TYPE_CHECKING:
    from webtext.pipeline.stages.score.classifier.model import Classifier

SCORE, HEAD = "taught", "good"
LEAST_MARKS = 5  # of each kind
MARKS_FOR_A_ROUND = 5  # after which the classifier is trained again
CANDIDATES, NEIGHBOURS = 3072, 32
MOST_CHARACTERS = 10_000  # of a candidate, for scoring and for showing
RECENT = 6
ELIGIBLE = "reason = 'kept' or starts_with(reason, 'select_')"  # what a score could choose among


class Candidates(NamedTuple):
    ids: list[str]
    texts: pa.Array


class Trained(NamedTuple):
    model: "Classifier"
    marks: int
    truths: np.ndarray  # of the held-out marks
    predictions: np.ndarray

    def right(self, label: bool | None = None) -> tuple[int, int]:
        """How many held-out marks it got right, and of how many."""
        is_counted = np.ones(len(self.truths), bool) if label is None else self.truths == label
        return int((self.truths == self.predictions)[is_counted].sum()), int(is_counted.sum())


def view(session: Session, query: Query) -> dict[str, Any]:
    marked, filters = marks.load(session.snapshot), documents.filters_in(query)
    good = sum(mark.label for mark in marked.values())
    values: dict[str, Any] = {"marks": marked, "good": good, "bad": len(marked) - good, "filters": filters}
    values |= {"recent": list(marked.values())[: -RECENT - 1 : -1], "least": LEAST_MARKS}
    found, scan = documents.narrowed(session, (filters or {"where": ELIGIBLE}) | {"stopped": "1"})
    key = *filters.items(), scan and len(scan.places)
    candidates = session.cached("candidates", key, lambda: _candidates(session, found))
    order, scores = np.random.default_rng(0).permutation(len(candidates.ids)), None
    if taught := _taught(session, list(marked.values()), "train" in query):
        scores = session.cached(
            "scores", (key, id(taught)), lambda: taught.model.predict(candidates.texts)[HEAD]
        )
        order = np.argsort(abs(scores - 0.5), kind="stable")
        settings = ["--set", f"scores.{SCORE}.model={_model_path(session)}", "--set", f"select.by={SCORE}"]
        values |= {
            "taught": taught,
            "command": shlex.join(["webtext", "build", "-o", session.folders[0], *settings]),
        }
    skipped = query.get("skipped", "").split()
    for number in (each for each in order if candidates.ids[each] not in marked):
        if candidates.ids[number] not in skipped:
            [row] = listing.by_ids(session.catalog, [candidates.ids[number]])
            values |= {"row": row, "text": row["text"][:MOST_CHARACTERS]}
            values |= {"score": None if scores is None else float(scores[number])}
            return values | {"skipped": " ".join([*skipped[-200:], row["id"]])}
    if scan and not scan.is_done:
        scan.advance(documents.SCAN_SECONDS)
        values["is_scanning"] = True
    return values


def mark(session: Session, row_id: str, label: bool | None) -> None:
    """A mark can be changed even if a rebuild has lost its document."""
    if earlier := marks.load(session.snapshot).get(row_id):
        row = {"id": row_id, "url": earlier.url, "text": earlier.text}
    elif not (row := document.find(session, row_id))["text"]:
        raise UsageError("a document with no text can't be marked")
    marks.save(session.snapshot, row, label)


def _candidates(session: Session, found: listing.Listing) -> Candidates:
    sample, ids, texts = found.sample(CANDIDATES, NEIGHBOURS), [], []
    for start in range(0, len(sample), 16 * NEIGHBOURS):  # whole texts may be long
        rows = {row[PLACE]: row["id"] for row in sample[start : start + 16 * NEIGHBOURS]}
        for place, row in session.snapshot.documents(rows).items():
            ids.append(rows[place])
            texts.append(row["text"][:MOST_CHARACTERS])
    return Candidates(ids, pa.array(texts, pa.large_string()))


def _taught(session: Session, marked: Sequence[Mark], at_once: bool) -> Trained | None:
    """Trained when there are first enough marks, after each round of them, and if an earlier one changes."""
    labels = [mark.label for mark in marked]
    if min(sum(labels), len(labels) - sum(labels)) < LEAST_MARKS:
        return None
    used = session.cached("used", None, list[Mark])
    if at_once or list(marked[: len(used)]) != used or len(marked) >= len(used) + MARKS_FOR_A_ROUND:
        used[:] = marked
    return session.cached("taught", tuple(used), lambda: _train(session, used))


def _train(session: Session, marked: Sequence[Mark]) -> Trained | None:
    from webtext.pipeline.stages.score.classifier import examples, training_set  # loads numba

    session.forget("scores")
    good, bad = (
        [examples.example_of(mark.text, mark.url, label) for mark in marked if mark.label == label]
        for label in (True, False)
    )
    try:
        trained = (data := training_set.from_good_and_bad(good, bad)).train()
    except InputError:  # too many of the texts are the same
        return None
    storage.write_bytes(_model_path(session), trained.model.to_bytes())
    truths = data.target.values[trained.held_out].astype(bool)
    return Trained(trained.model, len(marked), truths, trained.predictions[HEAD] > 0.5)


def _model_path(session: Session) -> str:
    return f"{models_folder(session.snapshot.dataset.folder)}/{SCORE}.model"
