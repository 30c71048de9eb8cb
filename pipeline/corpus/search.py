"""Scans a build's texts, kept and dropped, for a phrase and a condition. There is no index."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common.url_secrets import publishable
from webtext.pipeline.corpus.query.catalog import AT, Catalog
from webtext.pipeline.corpus.query.snapshot import PLACE, Snapshot, in_threads, places_of
from webtext.pipeline.stages.select.expressions import Expression
from webtext.schemas.columns import with_column
from webtext.schemas.errors import UsageError
from webtext.schemas.reasons import KEPT

CONTEXT = 80  # characters on each side of the phrase
LONGEST_PHRASE = 1000
SHORTEST_TAIL = 4

_MATCHES = pa.schema([(PLACE, pa.int64()), ("text", pa.large_string())])


class Excerpt(NamedTuple):
    before: str
    match: str
    after: str


class Hit(NamedTuple):
    id: str
    url: str | None
    source_id: str | None
    reason: str
    excerpt: Excerpt


class Search:
    """The phrase is literal, and its case is ignored."""

    def __init__(self, snapshot: Snapshot, phrase: str, where: str = "", catalog: Catalog | None = None):
        if len(phrase) > LONGEST_PHRASE:
            raise UsageError(f"a phrase may have at most {LONGEST_PHRASE:,} characters")
        self.snapshot, self.phrase, self._where = snapshot, phrase, where
        if catalog:
            self.catalog = catalog
        self._condition, self._columns = self.catalog.condition(where) if where else ("", [])
        self._total = sum(piece.size for piece in snapshot.pieces) or 1
        self.progress = 0.0

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.snapshot)

    def places(self) -> Iterator[np.ndarray]:
        """Of the hits, a piece at a time. Without a condition, some may be of rows that the catalog lacks."""
        for number, found in self._scan(with_kept_texts="text" in self._columns):
            yield (self._judged if self._where else self._masked)(number, found)[PLACE].to_numpy()

    def hits(self) -> Iterator[Hit]:
        for number, found in self._scan(with_kept_texts=True):
            if len(found):
                yield from self._hits(number, found)
        self.snapshot.check()

    def _hits(self, number: int, found: pa.Table) -> Iterator[Hit]:
        rows = found[PLACE].to_numpy() - places_of(number, np.zeros(1))
        stored = publishable(self.snapshot.read(number, {"id", "url", "source_id", *self._columns}, rows))
        for some in self._verdicts(number, stored.append_column("text", found["text"]), rows):
            self.snapshot.check()
            for batch in some.select(["id", "url", "source_id", "reason", "text"]).to_batches(256):
                for *fields, text in map(dict.values, batch.to_pylist()):
                    yield Hit._make([*fields, excerpt(text, self.phrase)])

    def _verdicts(self, number: int, found: pa.Table, rows: np.ndarray) -> Iterator[pa.Table]:
        """Kept documents come first where their piece can judge them, since the ledger is slow to load."""
        snapshot, is_judged = self.snapshot, np.zeros(len(rows), bool)
        has_columns = {*found.column_names, "reason"} >= set(self._columns)
        if has_columns and not snapshot.has_repeats:
            kept = found.filter(is_judged := np.isin(rows, snapshot.pieces[number].kept_rows()))
            kept = kept.append_column("reason", pa.repeat(KEPT, len(kept)))
            yield kept.filter(Expression("where", self._where).truths(kept)) if self._where else kept
        yield self._judged(number, found.filter(~is_judged))

    def _scan(self, with_kept_texts: bool) -> Iterator[tuple[int, pa.Table]]:
        """Each piece's number, and the places and texts of its documents that hold the phrase."""
        pieces, done = self.snapshot.pieces, 0

        def matches(number: int) -> pa.Table:
            found, kept = [_MATCHES.empty_table()], cache(pieces[number].kept_rows)
            for rows, texts in pieces[number].texts():
                if len(hits := np.flatnonzero(self._holds(texts))):
                    wanted = pa.array(hits, mask=None if with_kept_texts else np.isin(rows[hits], kept()))
                    found.append(
                        pa.table([places_of(number, rows[hits]), texts.take(wanted)], schema=_MATCHES)
                    )
            return pa.concat_tables(found)

        for number, found in enumerate(in_threads(matches, range(len(pieces)))):
            done += pieces[number].size
            self.progress = done / self._total
            yield number, found.sort_by(PLACE)

    def _holds(self, texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
        """A null stands for a text that is known to hold it."""
        # RE2 is four times as slow if a phrase starts with s or k, which have a third case beyond ASCII.
        tail = self.phrase.lstrip("sSkK")
        first = tail if len(tail) >= SHORTEST_TAIL else self.phrase
        holds = np.array(pc.match_substring(texts, first, ignore_case=True).fill_null(True))
        if first != self.phrase and holds.any():
            holds[holds] = pc.match_substring(texts.filter(holds), self.phrase, ignore_case=True).fill_null(
                True
            )
        return holds

    def _judged(self, number: int, found: pa.Table) -> pa.Table:
        """The rows that the ledger has and that meet the condition, with their reasons."""
        if not len(found := self._masked(number, found)):
            return found.append_column("reason", pa.array([], pa.string()))
        verdicts = self.catalog.database.table(
            f"SELECT {AT}, reason FROM {self.catalog.having(self._columns)} JOIN found USING ({AT})"
            f" WHERE {AT} BETWEEN ? AND ? AND ({self._condition or 'true'}) ORDER BY 1",
            [found[PLACE][0].as_py(), found[PLACE][-1].as_py()],
            found=found.select([PLACE, *{"text"}.intersection(self._columns)]),
        )
        found = found.filter(pc.is_in(found[PLACE], verdicts[PLACE]))
        return found.append_column("reason", verdicts["reason"])

    def _masked(self, number: int, found: pa.Table) -> pa.Table:
        """What the filter dropped never reached its masking. A hit must outlast that."""
        if not len(found):
            return found
        snapshot = self.snapshot
        is_dropped = ~np.isin(found[PLACE], places_of(number, snapshot.pieces[number].kept_rows()))
        if not (is_dropped.any() and snapshot.masks(snapshot.read(number, ["source"])["source"][0].as_py())):
            return found
        from webtext.pipeline.stages.filter.private_data import mask  # loads numba

        texts = found["text"].combine_chunks()
        texts = pc.replace_with_mask(texts, is_dropped, mask(texts.filter(is_dropped)))
        return with_column(found, "text", texts).filter(self._holds(texts))


def excerpt(text: str, phrase: str, context: int = CONTEXT) -> Excerpt:
    """The phrase where it first occurs, or else the start of the text, on one line.

    >>> excerpt("Ask not for whom the bell tolls, it tolls for thee", "THE BELL", 12)
    Excerpt(before='… for whom ', match='the bell', after=' tolls, it …')
    """
    found = re.search(re.escape(phrase), text, re.IGNORECASE) if phrase else None
    start, end = found.span() if found else (0, 0)
    reach = context if found else 2 * context
    before, after = text[max(start - context, 0) : start], text[end : end + reach]
    if start > context:
        before = "… " + re.sub(r"^\S{0,20}\s", "", before)
    if end + reach < len(text):
        after = re.sub(r"\s\S{0,20}\Z", "", after) + " …"
    return Excerpt(*(re.sub(r"\s+", " ", each) for each in (before, text[start:end], after)))
