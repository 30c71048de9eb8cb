"""What expressions see: the documents' columns, and `site`, `words` and `duplicates`.

`words` and `duplicates` are stored by earlier stages, so that a change to select reads no text.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile

import pyarrow as pa

from webtext.pipeline.common.counts import sites
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.records import Record, passed_on
from webtext.pipeline.stages.select.expressions import column_named
from webtext.schemas import columns
from webtext.schemas.tables import DUPLICATES, WORDS

DERIVED = pa.schema([("site", pa.string()), ("words", pa.int64()), ("duplicates", pa.int64())])
URLS = ("url", "final_url")
_STORED_AS = {"site": URLS, "words": (WORDS,), "duplicates": (DUPLICATES,)}


def visible_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """The columns that expressions see. An input's own `site`, `words` or `duplicates` hides ours."""
    common = columns.common_schema(schemas)
    ours = [
        field.with_name(column_named(field.name, common) or field.name)
        for field in DERIVED
        if not schemas or not all(column_named(field.name, schema) for schema in schemas)
    ]
    return columns.common_schema([common, pa.schema(ours)])


def pool(done: Iterable[Record]) -> list[Part]:
    """The documents that reached select, with their attributes."""
    return passed_on(takewhile(lambda record: (record.stage, record.variant) != ("select", ""), done))


def schema_of(parts: Sequence[Part]) -> pa.Schema:
    """The visible schema of these parts. Only one part of each kind is opened."""
    return visible_schema([part.schema() for part in {part.columns: part for part in parts}.values()])


def read(parts: Sequence[Part], schema: pa.Schema, names: Collection[str]) -> pa.Table:
    """The named columns as one table, leaving out any that `schema` lacks."""
    wanted = pa.schema(field for field in schema if field.name in names)
    tables = []
    for part in parts:
        own = part.schema()
        derived = [name for name in wanted.names if name.lower() in _STORED_AS and name not in own.names]
        stored = {*wanted.names, *(each for name in derived for each in _STORED_AS[name.lower()])}
        table = pa.concat_tables(part.batches([name for name in own.names if name in stored]))
        for name in derived:
            is_site = name.lower() == "site"
            table = table.append_column(name, sites(table) if is_site else table[_STORED_AS[name.lower()][0]])
        tables.append(columns.widen(table, wanted))
    return pa.concat_tables(tables).combine_chunks()
