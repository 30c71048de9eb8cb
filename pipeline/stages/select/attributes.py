"""What expressions see: the documents' columns, and `site`, `words` and `duplicates`.

counting.py stores these once for all the choices to come, so that no choice has to read text.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile

import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common import urls
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.records import Record, passed_on
from webtext.pipeline.stages.select.expressions import column_named
from webtext.schemas import columns
from webtext.schemas.tables import DUPLICATES, WORDS

DERIVED = pa.schema([("site", pa.string()), ("words", pa.int64()), ("duplicates", pa.int64())])
URLS = ("url", "final_url")
_STORED_AS = {"site": URLS, "words": (WORDS,), "duplicates": (DUPLICATES,)}
_UP_TO_PATH = r"^(?P<start>(?:[^/?#]*//)?[^/?#]*)"


def visible_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Of documents with these schemas. Where an input has a field of its own by one of our names, it wins."""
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
    """Only one part of each schema is opened."""
    return visible_schema([part.schema() for part in {part.columns: part for part in parts}.values()])


def read(parts: Sequence[Part], schema: pa.Schema, names: Collection[str]) -> pa.Table:
    """Those of these columns that the visible schema has, as one table."""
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


def sites(documents: pa.Table) -> pa.Array:
    """The registered domain of each document, after any redirect. Null where there is no URL."""
    addresses = pc.coalesce(documents["final_url"], documents["url"]).combine_chunks()
    starts = pc.struct_field(pc.extract_regex(addresses, _UP_TO_PATH), "start").dictionary_encode()
    names = [urls.registrable_domain(urls.host_of(start)) or None for start in starts.dictionary.to_pylist()]
    return pa.array(names, pa.string()).take(starts.indices)
