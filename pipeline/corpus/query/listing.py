"""Narrows the catalog, and gives a page of it and its counts."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from webtext.pipeline.corpus import explain
from webtext.pipeline.corpus.query.catalog import AT, Catalog
from webtext.pipeline.corpus.query.database import quoted
from webtext.pipeline.corpus.query.snapshot import NO_TEXT, PLACE, Row, Snapshot, in_threads
from webtext.pipeline.stages.filter.private_data import mask
from webtext.pipeline.stages.select.expressions import column_named
from webtext.schemas import tables
from webtext.schemas.errors import UsageError
from webtext.schemas.reasons import KEPT

# The first of these that a document has is its date. Some are the usual names of inputs' own fields.
DATES = ("published", "input_published", "created", "input_created", "date", "timestamp", "fetched")
FACETS = ("fate", "reason", "source", "language", "kind", "topic", "site", "year")
SCORES = ("quality", "spam", "adult")
BINS = 20
MOST_VALUES = 100  # of one facet


class Filters(NamedTuple):
    values: Mapping[str, str] = {}  # by facet. The empty string stands for null
    ranges: Mapping[str, tuple[float, float]] = {}  # by column: from the first, and below the second
    where: str = ""  # if it reads `text`, it belongs to a search
    places: np.ndarray | None = None  # a search's hits


class Bin(NamedTuple):
    low: float
    high: float
    documents: int
    kept: int

    @property
    def dropped(self) -> int:
        return self.documents - self.kept


class Counts(NamedTuple):
    facets: dict[str, list[tuple[str, int]]]  # each one's commonest values
    histograms: dict[str, list[Bin]]

    @property
    def documents(self) -> int:
        return sum(count for _, count in self.facets["fate"])


class Listing:
    def __init__(self, catalog: Catalog, filters: Filters) -> None:
        self._catalog, self._filters = catalog, filters
        self._conditions, self._columns = ["true"], list[str]()
        self._values: list[Any] = []
        for facet, value in filters.values.items():
            expression, names = self._facet(facet)
            self._require(f"coalesce(({expression})::VARCHAR, '') = ?", names, value)
        for name, bounds in filters.ranges.items():
            column = self._number(name)
            self._require(f"{column} >= ? AND {column} < ?", [name], *bounds)
        if filters.where:
            self._require(*catalog.condition(filters.where))

    def counts(self, charted: Sequence[str]) -> Counts:
        """With a histogram for each of the `charted` columns that has values. One scan makes them all."""
        edges = self._edges(charted)
        facets = [self._facet(name) for name in FACETS]
        keys = [expression for expression, _ in facets]
        keys += [_bin_of(self._number(name), own) for name, own in edges.items()]
        names = [*edges, *(name for _, own in facets for name in own)]
        aliases = [f"key{number}" for number in range(len(keys))]
        rows = self._query(", ".join(map("{} AS {}".format, keys, aliases)) + ", reason", names)
        which = " + ".join(f"{number} * (1 - grouping({key}))" for number, key in enumerate(aliases))
        found = self._run(
            f"""SELECT {which} AS which, coalesce({"::VARCHAR, ".join(aliases)}::VARCHAR, '') AS value,
                count(*) AS n, count_if(reason = '{KEPT}')::BIGINT AS kept
            FROM ({rows}) GROUP BY GROUPING SETS ({", ".join(aliases)})
            QUALIFY row_number() OVER (PARTITION BY which ORDER BY n DESC, value) <= {MOST_VALUES + 1}
            ORDER BY n DESC, value"""
        )
        by_key = [
            {row["value"]: row for row in found if row["which"] == number} for number in range(len(keys))
        ]
        counts = Counts({}, {})
        for name, values in zip(FACETS, by_key, strict=False):
            counts.facets[name] = [(value, row["n"]) for value, row in values.items()]
        for (name, own), values in zip(edges.items(), by_key[len(FACETS) :], strict=True):
            bins = (values.get(str(number), {"n": 0, "kept": 0}) for number in range(len(own) - 1))
            chart = [Bin(*ends, it["n"], it["kept"]) for ends, it in zip(pairwise(own), bins, strict=True)]
            if values.keys() - {""}:
                # A score has a last bin for exactly 1, which is usually empty.
                counts.histograms[name] = chart if chart[-1].documents else chart[:-1]
        return counts

    def _edges(self, names: Sequence[str]) -> dict[str, list[float]]:
        """Bin edges that span the listing's values. Our scores span 0 to 1, until one is narrowed."""
        whole = [name for name in names if name in SCORES and name not in self._filters.ranges]
        ends = dict.fromkeys(whole, (0, 1))
        if others := [name for name in names if name not in whole]:
            finite = (f"CASE WHEN isfinite({it}) THEN {it} END" for it in map(self._number, others))
            [row] = self._select(", ".join(f"[min({it}), max({it})]" for it in finite), others)
            ends |= zip(others, row.values(), strict=True)
        return {
            name: round_edges(*ends[name], pa.types.is_integer(self._catalog.schema.field(name).type))
            for name in names
            if None not in ends[name]
        }

    def page(self, sort: str, descending: bool, seed: int | None, start: int, count: int) -> list[Row]:
        """Sorted by a column, or else drawn by a seed, or else as stored. Each has its `sorted` value."""
        value, names, order = "NULL", [], AT
        if sort:
            if sort == "text" or sort not in self._catalog.schema.names:
                raise UsageError(f"there is no column {sort} to sort by")
            value, names = quoted(sort), [sort]
            order = f"{value} {'DESC' if descending else 'ASC'} NULLS LAST, {AT}"
        elif seed is not None:
            order = f"{AT} >= {NO_TEXT}, hash(id, {seed:d})"
        ending = f"ORDER BY {order} LIMIT {count:d} OFFSET {start:d}"
        found = self._select(f"{AT}, id, {value} AS sorted", names, ending)
        return described(self._catalog.snapshot, found)

    def sample(self, count: int, run: int) -> list[Row]:
        """The ids and places of documents with a text, in runs of neighbours, which are quick to read."""
        ending = f"AND {AT} < {NO_TEXT} ORDER BY hash({AT} // {run:d}), {AT} LIMIT {count:d}"
        return self._select(f"{AT}, id", [], ending)

    def _select(self, values: str, names: Sequence[str], ending: str = "") -> list[Row]:
        return self._run(f"{self._query(values, names)} {ending}")

    def _query(self, values: str, names: Sequence[str]) -> str:
        source = self._catalog.having([*self._columns, *names])
        source += "" if self._filters.places is None else f" SEMI JOIN hits USING ({AT})"
        return f"SELECT {values} FROM {source} WHERE {' AND '.join(self._conditions)}"

    def _run(self, query: str) -> list[Row]:
        places = self._filters.places
        given = {} if places is None else {"hits": pa.table({PLACE: places})}
        return self._catalog.database.run(query, self._values, **given)

    def _require(self, condition: str, names: Sequence[str], *values: Any) -> None:
        self._conditions.append(f"({condition})")
        self._columns += names
        self._values += values

    def _facet(self, name: str) -> tuple[str, Sequence[str]]:
        """Its value as text, and the columns that it reads."""
        if name == "fate":
            return f"if(reason = '{KEPT}', '{KEPT}', 'dropped')", []
        if name == "year":
            years = _years(self._catalog.schema)
            return f"coalesce({', '.join(years.values())})", list(years)
        column = column_named(name, self._catalog.schema) or name
        return f"{quoted(column)}::VARCHAR", [column]

    def _number(self, name: str) -> str:
        if name not in numeric_columns(self._catalog):
            raise UsageError(f"there is no column of numbers named {name}")
        return f"{quoted(name)}::DOUBLE"


def preload(catalog: Catalog) -> None:
    """Reads the columns that every page counts into one table, so that those counts need no join."""
    wanted = [*FACETS, *_years(catalog.schema), *scores_of(catalog)]
    if catalog.snapshot.has_dropped_texts:  # or else counting words would read every text
        wanted.append("words")
    names = (column_named(name, catalog.schema) for name in wanted)
    catalog.having([name for name in names if name and name not in ("fate", "year")])


def _years(schema: pa.Schema) -> dict[str, str]:
    """For each column of dates, SQL for its year."""
    years = {}
    for field in (schema.field(name) for name in DATES if name in schema.names):
        column = quoted(field.name)
        if pa.types.is_timestamp(field.type) or pa.types.is_date(field.type):
            years[field.name] = f"year(epoch_ms(epoch_ms({column})))"  # in UTC, which needs no slow calendar
        elif field.type in (pa.string(), pa.large_string()):
            years[field.name] = f"year(try_cast({column}[:10] AS DATE))"
    return years


def numeric_columns(catalog: Catalog) -> list[str]:
    kinds = pa.types.is_integer, pa.types.is_floating
    return [field.name for field in catalog.schema if any(is_kind(field.type) for is_kind in kinds)]


def scores_of(catalog: Catalog) -> list[str]:
    """Ours and the user's."""
    names = (*SCORES, *catalog.snapshot.manifest.settings.get("scores", {}))
    return [name for name in names if name in numeric_columns(catalog)]


def _bin_of(value: str, edges: list[float]) -> str:
    """SQL for a bin's number. Division finds the nearest edge, and an exact comparison the side."""
    bounds = "[" + ", ".join(f"'{edge!r}'" for edge in edges) + "]::DOUBLE[]"
    nearest = f"try_cast(({value} - ({bounds})[1]) / '{edges[1] - edges[0]!r}'::DOUBLE AS INTEGER)"
    return f"{nearest} - ({value} < ({bounds})[{nearest} + 1])::INTEGER"


def round_edges(low: float, high: float, is_integer: bool = False) -> list[float]:
    """At most about BINS bins that hold both ends.

    >>> round_edges(0.31, 0.34)[:3], round_edges(26, 28, is_integer=True)
    ([0.31, 0.312, 0.314], [26.0, 27.0, 28.0, 29.0])
    """
    least = (
        max(high / BINS - low / BINS, abs(high) * 1e-6, abs(low) * 1e-6, 1 if is_integer else 1e-9)
        if high > low
        else abs(low) or 1
    )
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    edges = [
        float(f"{each * step:.12g}")
        for each in range(math.floor(low / step) - 1, math.floor(high / step) + 3)
    ]
    first = max(place for place, edge in enumerate(edges) if edge <= low)
    return edges[first : next(place for place, edge in enumerate(edges) if edge > high) + 1]


def described(snapshot: Snapshot, found: Sequence[Row], names: Collection[str] | None = None) -> list[Row]:
    """Rows with an id and a place, each with its ledger row, and its `text` and columns where it has any."""
    names = ("title", *tables.SCORES.names) if names is None else names
    stored = snapshot.documents((row[PLACE] for row in found), names)
    verdicts = in_threads(lambda row: explain.by_id(snapshot.dataset, row["id"])[0], found)
    rows = [
        {"text": None} | stored.get(row[PLACE], {}) | row | verdict
        for row, verdict in zip(found, verdicts, strict=True)
    ]
    mask_dropped(snapshot, rows)
    return rows


def mask_dropped(snapshot: Snapshot, rows: Sequence[Row]) -> None:
    """What the filter dropped never reached its masking."""
    dropped = [row for row in rows if row["reason"] != KEPT and snapshot.masks(row.get("source"))]
    cells = [
        (row, name)
        for row in dropped
        for name, value in row.items()
        if isinstance(value, str) and name not in tables.LEDGER.names
    ]
    masked = mask(pa.array([row[name] for row, name in cells], pa.large_string())).to_pylist()
    for (row, name), value in zip(cells, masked, strict=True):
        row[name] = value


def by_ids(catalog: Catalog, ids: Sequence[str], names: Collection[str] | None = None) -> list[Row]:
    """Those that the build has, in this order."""
    query = f"SELECT id, {AT} FROM {catalog.having([])} SEMI JOIN wanted USING (id)"
    found = catalog.database.run(query, wanted=pa.table({"id": pa.array(ids, pa.string())}))
    return described(catalog.snapshot, sorted(found, key=lambda row: ids.index(row["id"])), names)
