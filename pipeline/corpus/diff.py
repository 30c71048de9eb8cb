"""What differs between two builds: the kept documents, and the settings."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from webtext.pipeline.corpus import explain
from webtext.pipeline.corpus.query.database import Database, Stream, published
from webtext.pipeline.corpus.query.pieces import Piece
from webtext.pipeline.corpus.query.snapshot import Row, Snapshot, in_threads
from webtext.pipeline.engine.layers import ROW
from webtext.schemas import tables
from webtext.schemas.reasons import KEPT
from webtext.schemas.reasons.links import LinkReason

ADDED, REMOVED, CHANGED = CHANGES = ("added", "removed", "changed")
ABSENT, OTHER_TEXT = "not_in_input", "other_text"  # beside the ledger's reasons
TAKEN_DOWN = LinkReason.REMOVED.value

_VERDICTS = pa.schema(map(tables.LEDGER.field, ("id", "reason")))
_HASHES = pa.schema([("id", pa.string()), ("hash", pa.uint64())])


class Group(NamedTuple):
    change: str
    reason: str  # why the build that lacks them does
    documents: int


class Setting(NamedTuple):
    name: str
    before: Any
    after: Any


class Diff:
    """A document is added if only the second build keeps it. Takedowns are counted, and never listed."""

    def __init__(self, before: Snapshot, after: Snapshot) -> None:
        self.before, self.after = before, after
        self._database = Database(before.manifest.rows("ledger") + after.manifest.rows("ledger"))
        self._database.run(
            f"""CREATE TABLE changes AS
            SELECT id, if(b.reason = '{KEPT}', '{ADDED}', '{REMOVED}') AS change,
                coalesce(if(b.reason = '{KEPT}', a.reason, b.reason), '{ABSENT}') AS reason
            FROM a FULL JOIN b USING (id)
            WHERE coalesce(a.reason = '{KEPT}', false) != coalesce(b.reason = '{KEPT}', false)""",
            a=_verdicts(before),
            b=_verdicts(after),
        )
        shared = _fingerprints(before) & _fingerprints(after)
        self._database.run(
            f"""INSERT INTO changes SELECT DISTINCT id, '{CHANGED}', '{OTHER_TEXT}'
            FROM a JOIN b USING (id) ANTI JOIN changes USING (id)
            SEMI JOIN (FROM verdicts WHERE reason = '{KEPT}') USING (id) WHERE a.hash != b.hash""",
            a=_hashes(before, shared),
            b=_hashes(after, shared),
            verdicts=_verdicts(after),
        )
        found = self._database.run(
            "SELECT change, reason, count(*) FROM changes GROUP BY ALL ORDER BY 3 DESC, 2"
        )
        self.groups = sorted((Group(*row.values()) for row in found), key=lambda it: CHANGES.index(it.change))
        self.check()

    def check(self) -> None:
        self.before.check()
        self.after.check()

    @property
    def counts(self) -> dict[str, int]:
        return {name: sum(it.documents for it in self.groups if it.change == name) for name in CHANGES}

    @cached_property
    def settings(self) -> list[Setting]:
        """Those that differ, with the inputs and the arguments that a manifest records."""
        old, new = _recipe(self.before), _recipe(self.after)
        return [
            Setting(name, old.get(name), new.get(name))
            for name in old | new
            if old.get(name) != new.get(name)
        ]

    def meaning(self, group: Group) -> str:
        lacking, name = (self.before, "first") if group.change == ADDED else (self.after, "second")
        own = {
            ABSENT: f"The {name} build's input does not have it",
            OTHER_TEXT: "Both keep it, and its text differs",
        }
        return own.get(group.reason) or lacking.meaning(group.reason)

    def page(self, change: str, reason: str, start: int, count: int) -> list[Row]:
        """Each with its ledger row and text from a build that keeps it. An empty string stands for any."""
        found = self._database.run(
            f"""SELECT id, change, reason AS why FROM changes
            WHERE reason != '{TAKEN_DOWN}' AND ? IN ('', change) AND ? IN ('', reason)
            ORDER BY id LIMIT {count:d} OFFSET {start:d}""",
            [change, reason],
        )

        def described(row: Row) -> Row:
            return (_version(self.before if row["change"] == REMOVED else self.after, row["id"]) or {}) | row

        return list(in_threads(described, found))

    def versions(self, row_id: str) -> Sequence[Row | None]:
        """A document in each build. It is in neither if either took it down."""
        found = [_version(snapshot, row_id) for snapshot in (self.before, self.after)]
        return [None, None] if any(row and row["reason"] == TAKEN_DOWN for row in found) else found


def _version(snapshot: Snapshot, row_id: str) -> Row | None:
    for row in explain.by_id(snapshot.dataset, row_id):
        return {"text": None} | ((row["shard"] and explain.document(snapshot.dataset, row)) or {}) | row
    return None


def _verdicts(snapshot: Snapshot) -> Stream:
    return Stream(
        _VERDICTS, published(snapshot.dataset, snapshot.manifest.files_in("ledger"), _VERDICTS.names)
    )


def _fingerprints(snapshot: Snapshot) -> set[object]:
    return {piece.fingerprint() for piece in snapshot.pieces}


def _hashes(snapshot: Snapshot, shared: set[object]) -> Stream:
    """Of the texts, but for the pieces that both builds have."""

    def of_piece(piece: Piece) -> pa.Table:
        ids, rows, hashes = piece.read(["id"]), [np.empty(0, int)], list[int]()
        for own, texts in piece.texts():
            rows.append(own)
            hashes += map(xxh3_64_intdigest, texts.cast(pa.large_binary()).to_pylist())
        if not hashes:
            return _HASHES.empty_table()
        found = pa.table({ROW: np.concatenate(rows), "hash": pa.array(hashes, pa.uint64())})
        return ids.join(found, ROW, join_type="inner", use_threads=False)

    return Stream(
        _HASHES, in_threads(of_piece, (it for it in snapshot.pieces if it.fingerprint() not in shared))
    )


def _recipe(snapshot: Snapshot) -> dict[str, Any]:
    manifest = snapshot.manifest
    inputs = {f"input {entry.name}": f"{entry.size:,} bytes" for entry in manifest.inputs}
    arguments = {"until": manifest.until, "sample": manifest.sample, "version": manifest.webtext_version}
    return dict(_dotted(manifest.settings)) | arguments | inputs


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        yield from _dotted(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]
