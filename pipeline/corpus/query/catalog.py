"""A table with a row for each row of the ledger, but for those that were taken down.

Its columns come from the ledger, the stored documents and measures/. Each is read when a query first needs
it, and is kept only while the process runs. Texts stay where they are.
"""

import threading
from collections.abc import Collection, Iterator
from itertools import groupby

import pyarrow as pa

from webtext.pipeline.corpus.query.database import Database, Stream, published, quoted, schema_of
from webtext.pipeline.corpus.query.snapshot import NO_TEXT, PLACE, Snapshot, in_threads
from webtext.pipeline.stages.select import attributes, sql
from webtext.pipeline.stages.select.expressions import Expression
from webtext.schemas import tables
from webtext.schemas.reasons.links import LinkReason

LEDGER, STORED, SITE = "ledger", "stored", "site"
AT = quoted(PLACE)

_COUNTED = {"words": tables.WORDS, "duplicates": tables.DUPLICATES}


class Catalog:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, dataset = snapshot, snapshot.dataset
        self.database = Database(snapshot.manifest.rows("ledger"))
        series = groupby(snapshot.manifest.files_in("measures"), lambda file: file.series)
        self.measures = {f"{name}_measures": list(files) for name, files in series}

        stored = [field for field in snapshot.schema if not field.name.startswith("webtext.")]
        self._counted = {
            name: own
            for name, own in _COUNTED.items()
            if own in snapshot.schema.names and name not in map(str.lower, snapshot.schema.names)
        }
        stored += [snapshot.schema.field(own).with_name(name) for name, own in self._counted.items()]
        origins = {
            LEDGER: tables.LEDGER,
            STORED: [*stored, *tables.TEXT, *tables.SCORES],
            SITE: [pa.field(SITE, pa.string())],
            **{name: schema_of(dataset, files[0]) for name, files in self.measures.items()},
        }
        found: dict[str, tuple[pa.Field, str]] = {}  # SQL ignores case, and the first of a name wins
        for origin, fields in origins.items():
            for field in fields:
                found.setdefault(field.name.lower(), (field, origin))
        self.schema = pa.schema(field for field, _ in found.values())
        self._origins = {field.name: origin for field, origin in found.values()}
        self._tables: dict[str, str] = {}  # by column, the table that it was loaded into
        self._loading = threading.Lock()

    def condition(self, where: str) -> tuple[str, list[str]]:
        """A user's condition as checked SQL, and the columns that it reads. It means what select's does."""
        expression = Expression("where", where)
        for name in expression.missing(self.schema):
            own = ", ".join(each for each, origin in self._origins.items() if origin not in self.measures)
            raise expression.fault(f"there is no column `{name}`, only {own} and those of measures/")
        names = expression.columns(self.schema)
        schema = pa.schema(map(self.schema.field, names))
        expression.truths(schema.empty_table() if names else pa.table({"id": [""]}))
        return sql.with_safe_comparisons(sql.as_sql(expression.tree(schema)), schema), names

    def having(self, names: Collection[str]) -> str:
        """A FROM clause that has these columns and AT. It loads those that are missing."""
        names = list(dict.fromkeys(["id", "reason", *(name for name in names if name != "text")]))
        if not self._tables.keys() >= set(names):
            with self._loading:
                self._load([name for name in names if name not in self._tables])
        first, *others = dict.fromkeys(self._tables[name] for name in names)
        return " ".join([first, *(f"JOIN {other} USING ({AT})" for other in others)])

    def _load(self, names: list[str]) -> None:
        """Tables are in order of place, so that a search finds one piece's rows without a scan."""
        if not names:
            return
        table, is_first = f"columns_{len(self._tables)}", not self._tables
        by_origin: dict[str, list[str]] = {STORED: []} if is_first else {}
        for name in names:
            by_origin.setdefault(self._origins[name].replace(SITE, LEDGER), []).append(name)
        streams = {origin: self._stream(origin, own) for origin, own in by_origin.items()}
        values = ", ".join(map(self._value, names))
        if is_first:
            distinct = f"(SELECT DISTINCT ON (id) * FROM stored ORDER BY {AT})"
            stored = distinct if self.snapshot.has_repeats else STORED
            source = f"(FROM ledger WHERE reason != '{LinkReason.REMOVED}') LEFT JOIN {stored} USING (id)"
            place = f"coalesce({AT}, {NO_TEXT} + (hash(id) >> 3)::BIGINT)"
        else:
            source, place = f"(SELECT id, {AT} FROM {self._tables['id']})", AT
            source += f" LEFT JOIN stored USING ({AT})" if STORED in streams else ""
        by_id = [origin for origin in streams if origin != STORED and not (is_first and origin == LEDGER)]
        source += "".join(f" LEFT JOIN {quoted(origin)} USING (id)" for origin in by_id)
        query = f"CREATE TABLE {table} AS SELECT {place} AS {AT}, {values} FROM {source} ORDER BY 1"
        self.database.run(query, **streams)
        self._tables = self._tables | dict.fromkeys(names, table)

    def _value(self, name: str) -> str:
        """SQL for a column, with NaN as null."""
        column = quoted(name)
        is_float = pa.types.is_floating(self.schema.field(name).type)
        return f"CASE WHEN NOT isnan({column}) THEN {column} END AS {column}" if is_float else column

    def _stream(self, origin: str, names: list[str]) -> Stream:
        keys = [pa.field(PLACE, pa.int64())] if origin == STORED else []
        if origin != STORED or not self._tables:
            names = list(dict.fromkeys(["id", *names]))
        schema = pa.schema([*keys, *map(self.schema.field, names)])
        if origin == STORED:
            return Stream(schema, self._stored(names))
        if origin == LEDGER:
            return Stream(schema, self._ledger(names))
        return Stream(schema, published(self.snapshot.dataset, self.measures[origin], names))

    def _stored(self, names: list[str]) -> Iterator[pa.Table]:
        renamed = {own: name for name, own in self._counted.items() if name in names}
        numbers = range(len(self.snapshot.pieces))
        for table in in_threads(lambda number: self.snapshot.read(number, {*names, *renamed}), numbers):
            yield table.rename_columns(renamed)

    def _ledger(self, names: list[str]) -> Iterator[pa.Table]:
        wanted = [*names, *(attributes.URLS if SITE in names else ())]
        for table in published(self.snapshot.dataset, self.snapshot.manifest.files_in("ledger"), wanted):
            yield table.append_column(SITE, attributes.sites(table)) if SITE in names else table
