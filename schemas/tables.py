"""The Arrow tables that pass between stages, and those that a build publishes."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from webtext.schemas.columns import storable, with_column

TIME = pa.timestamp("ms", tz="UTC")  # Parquet has no coarser unit

# Where a link or document came from. Every table carries these, so that any stage can write the ledger.
ORIGIN = pa.schema(
    [
        ("id", pa.string()),
        ("source_id", pa.string()),  # the input's own id: a post's, a record's, or a file's name
        ("url", pa.string()),  # as requested, before any redirect
        ("karma", pa.int64()),
        ("subreddit", pa.string()),
        ("created", TIME),  # of the best post
        ("fetched", TIME),
        ("final_url", pa.string()),  # where redirects led, if anywhere
        ("source", pa.string()),  # the name of its source in the settings
        ("archive", pa.string()),  # such as a crawl of Common Crawl, if that gave a link's page
    ]
)

# What a page, or an input's record, says about itself.
DECLARED = pa.schema([("title", pa.string()), ("published", TIME), ("license", pa.string())])

# Any other columns follow these: see columns.py.
DOCUMENTS = pa.schema(
    [
        *ORIGIN,
        ("text", pa.large_string()),
        ("language", pa.string()),
        ("train_only", pa.bool_()),  # true if it may resemble another kept document, so is never held out
        *DECLARED,
    ]
)

# What the built-in models say of a document. A score that its language lacks is null.
SCORES = pa.schema(
    [
        *((name, pa.float32()) for name in ("quality", "spam", "adult")),
        *((name, pa.string()) for name in ("kind", "topic")),
    ]
)

LEDGER = pa.schema(
    [
        *list(ORIGIN)[:3],
        ("stage", pa.string()),
        ("reason", pa.string()),
        ("detail", pa.string()),
        ("duplicate_of", pa.string()),
        *list(ORIGIN)[3:],
        ("language", pa.string()),
        ("text_bytes", pa.int64()),  # of a kept document
        ("shard", pa.string()),  # the file name, in both text/ and tokens/, of a kept document
        ("row", pa.int64()),
    ]
)

TEXT = pa.schema(
    [*list(ORIGIN)[:3], ("text", pa.string()), ("language", pa.string()), *list(ORIGIN)[3:], *DECLARED]
)

COPY_NUMBER = "copy_number"  # in text/, if documents are repeated: 0, then 1 for the first copy, and so on
DETAIL = "webtext.detail"  # what the ledger is to say of a kept document

# Counted once, before select, so that choosing reads no text. MARKS are combining marks, such as vowel signs.
BYTES, WORDS, MARKS = "webtext.bytes", "webtext.words", "webtext.marks"
DUPLICATES = "webtext.duplicates"  # how many copies dedup removed in its favour
SITE_HASH = "webtext.site"  # 0 if it has no URL

# In measures/select-*: "kept" or the reason for dropping, and the value of `select.by`. The rest are scores.
FATE, MERIT = "select.reason", "select.by"

# Names that an input's field can't keep, and that a step can't give to a column of its own.
RESERVED = frozenset(
    [*DOCUMENTS.names, *LEDGER.names, *SCORES.names, COPY_NUMBER, "input_ids", "drop", "measures"]
)


def text_schema(documents: pa.Schema) -> pa.Schema:
    """The columns of text/: ours, and then the open ones of these documents."""
    added = [field for field in documents if field.name in (COPY_NUMBER, *SCORES.names)]
    return pa.schema(
        [*TEXT, *added, *storable(pa.schema(field for field in documents if is_open(field.name)))]
    )


def is_open(name: str) -> bool:
    """A stage's working columns start with "webtext.", so that no input's field is taken for one."""
    return name not in RESERVED and not name.startswith("webtext.")


def is_shown(name: str) -> bool:
    """Whether users' code sees this column."""
    return name != "train_only" and not name.startswith("webtext.")


def with_detail(documents: pa.Table, details: Sequence[str | None]) -> pa.Table:
    """Adds to what the ledger is to say of each."""
    column = pa.array(details, pa.string())
    if DETAIL in documents.column_names:
        both = pc.binary_join_element_wise(documents[DETAIL], column, "; ")
        column = pc.coalesce(both, documents[DETAIL], column)
    return with_column(documents, DETAIL, column)


def tokens_schema(id_type: pa.DataType) -> pa.Schema:
    """`id_type` is uint16, or uint32 above 65,536 tokens."""
    return pa.schema([("id", pa.string()), ("url", pa.string()), ("input_ids", pa.list_(id_type))])


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """`table` with exactly the columns of `schema`. Those that it lacks are null."""
    present = set(table.column_names)
    columns = [
        table[field.name] if field.name in present else pa.nulls(len(table), field.type) for field in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)
