"""One document: its text, its fate, its columns and measures, and its duplicate, tokens or page."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from webtext.browse import marks, originals
from webtext.browse.differences import differences
from webtext.browse.originals import PageSources
from webtext.browse.session import NotFound, Session
from webtext.browse.views.documents import Query
from webtext.pipeline.corpus import explain
from webtext.pipeline.corpus.query import listing
from webtext.pipeline.corpus.query.snapshot import Row
from webtext.pipeline.io import storage
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.pipeline.stages.filter.quality.limits import rules_in_force
from webtext.schemas import tables
from webtext.schemas.configuration import from_published
from webtext.schemas.errors import UsageError
from webtext.schemas.settings import MAIN

MOST_CHARACTERS, MOST_FOR_TOKENS = 100_000, 20_000  # that are shown at first
QUICK_ARCHIVE_BYTES = 128 << 20  # larger archives are searched only on request

BEFORE_PAGES = ("links", "lookup", "crawl")  # stages whose drops were never pages
_SHOWN_ELSEWHERE = ("text", "title", "url", "stage", "reason", "detail", "duplicate_of")


class Measure(NamedTuple):
    label: str
    column: str
    value: float
    setting: str = ""
    limit: float | None = None
    is_minimum: bool = False

    @property
    def nearness(self) -> float:
        """From 0 when it is far from its limit to 1 at the limit."""
        least, most = sorted((self.value, self.limit or 0))
        return least / most if most > 0 else 0

    @property
    def fails(self) -> bool:
        return self.limit is not None and (
            self.value < self.limit if self.is_minimum else self.value > self.limit
        )


def view(session: Session, query: Query, id: str) -> dict[str, Any]:
    row, dataset = find(session, id), session.snapshot.dataset
    most = None if "all" in query else MOST_CHARACTERS
    text = (row["text"] or "")[:most]
    replacement = (
        next(iter(listing.by_ids(session.catalog, [row["duplicate_of"]])), None)
        if row["duplicate_of"]
        else None
    )
    offered = {
        "duplicate": replacement and replacement["text"],
        "text": True,
        "tokens": dataset.manifest.files_in("tokenizer"),
    }
    tabs = [name for name, is_offered in offered.items() if is_offered and text]
    tab = query["show"] if query.get("show") in tabs else next(iter(tabs), None)
    scores = listing.scores_of(session.catalog)
    measures = sorted(
        _measures(session, row), key=lambda it: (not it.fails, 0 if it.column in scores else 1 - it.nearness)
    )
    elsewhere = {*_SHOWN_ELSEWHERE, *(measure.column for measure in measures)}
    shown = (name for name in row if name not in elsewhere and not name.startswith("webtext."))
    values: dict[str, Any] = {
        "row": row,
        "text": text,
        "replacement": replacement,
        "tabs": tabs,
        "tab": tab,
        "measures": measures,
    }
    values["columns"] = {name: row[name] for name in shown if row[name] is not None}
    values["duplicates"] = row.get(tables.DUPLICATES)
    if tab == "duplicate" and replacement:
        values["runs"] = differences(replacement["text"][:MOST_CHARACTERS], text[:MOST_CHARACTERS])
    if tab == "tokens":
        values["text"] = text[: most and MOST_FOR_TOKENS]
        values["tokens"] = _tokens(f"{dataset.folder}/tokenizer", values["text"])
    if row["stage"] not in BEFORE_PAGES and (sources := PageSources.of(dataset, row)):
        size = sum(file.size for file in sources.archives)
        is_slow = size > QUICK_ARCHIVE_BYTES or any(storage.is_remote(file.path) for file in sources.archives)
        name = (row["final_url"] or row["url"] or row["source_id"] or "").partition("?")[0].lower()
        values["original"] = {
            "archive_bytes": size * (is_slow and "look" not in query),
            "is_pdf": name.endswith(".pdf"),
        }
    return values | {"marks": marks.load(session.snapshot)}


def find(session: Session, row_id: str) -> Row:
    """With all its columns."""
    snapshot = session.snapshot
    for row in listing.by_ids(session.catalog, [row_id], snapshot.schema.names):
        if row["text"] is None and not snapshot.has_dropped_texts:  # an older build's work may have it
            stored = explain.document(snapshot.dataset, row) or {}
            row = stored | row | {"text": stored.get("text")}
            listing.mask_dropped(snapshot, [row])
        return row
    raise NotFound("This build has no such document.")


def original(session: Session, cancelled: threading.Event, id: str) -> originals.Response:
    row, dataset = find(session, id), session.snapshot.dataset
    if not (page := PageSources.of(dataset, row).find(dataset, row, cancelled)):
        raise NotFound("Neither the stored crawl nor the input has this page any more.")
    return originals.made_safe(page, row["final_url"] or row["url"])


def _measures(session: Session, row: Row) -> Iterator[Measure]:
    """Scores first, and then the filter's measures. An older release's settings may give no limits."""
    values: Row = {name: row.get(name) for name in listing.scores_of(session.catalog)} | _filter_measures(
        session, row
    )
    values = {
        name: value for name, value in values.items() if isinstance(value, int | float) and value == value
    }
    limited = []
    with suppress(UsageError):
        settings = from_published(session.snapshot.manifest.settings).of(row.get("source") or MAIN)
        for name in {"spam", "adult"} & values.keys():
            limit = getattr(settings.select, f"max_{name}")
            limited.append(
                Measure(name, name, values[name], f"select.max_{name}", limit if limit < 1 else None)
            )
        limited += [
            Measure(
                it.label, it.column, values[it.column], it.setting, it.limit(settings.filter), it.is_minimum
            )
            for it in rules_in_force(settings.filter)
            if it.column in values
        ]
    for name, value in values.items():
        yield from [measure for measure in limited if measure.column == name] or [Measure(name, name, value)]


def _filter_measures(session: Session, row: Row) -> Row:
    for file in (
        session.snapshot.manifest.files_in("measures", "filter") if row["language"] or row["text"] else ()
    ):
        with open_parquet(session.snapshot.dataset.path(file), by_chunk=True) as parquet:
            for group in range(parquet.num_row_groups):
                if (place := pc.index(parquet.read_row_group(group, ["id"])[0], row["id"]).as_py()) >= 0:
                    found = parquet.read_row_group(group).slice(place, 1)
                    return {name: _as_stored(found[name]) for name in found.column_names}
    return {}


def _as_stored(value: pa.ChunkedArray) -> Any:
    """A 32-bit 0.1 would be above a limit of 0.1."""
    return (value.cast(pa.string()).cast(pa.float64()) if value.type == pa.float32() else value)[0].as_py()


def _tokens(folder: str, text: str) -> list[tuple[str, list[int]]]:
    from webtext.pipeline.stages.vocab.encoder import load_encoder, spell_out  # loads numba

    encoder = load_encoder(folder)
    return list(spell_out(encoder, encoder.encode(text)))
