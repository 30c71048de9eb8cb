"""The step that masks what is private, in the text and in the fields that came with it."""

from collections.abc import Collection

import pyarrow as pa

from webtext.pipeline.stages.filter.private.fields import FieldMasker, masked_keys
from webtext.pipeline.stages.filter.private_data import mask
from webtext.pipeline.stages.filter.step import Columns
from webtext.schemas import tables

MOST_NAMED = 20  # fields in a note


def mask_private_data(documents: pa.Table, redacted: set[str] | None = None) -> Columns:
    """The columns that change. The fields that it takes for credentials are added to `redacted`."""
    texts = _one_array(documents["text"])
    masked = {} if (new := mask(texts)) is texts else {"text": new}
    for field in documents.schema:
        is_carried = tables.is_open(field.name) or field.name in tables.DECLARED.names
        if is_carried and not pa.types.is_primitive(field.type):
            masker, values = FieldMasker(), _one_array(documents[field.name])
            new = masker.mask_column(field.name, values)
            # A step's dictionary column is decoded, and must have one type in every batch.
            if new is not values or pa.types.is_dictionary(field.type):
                masked[field.name] = new
            if redacted is not None:
                redacted |= {
                    name if name == field.name else f"{name} (in {field.name})" for name in masker.redacted
                }
    return masked


def mask_column_names(documents: pa.Table) -> pa.Table:
    """The keys of a record are the names of columns, and may be addresses too."""
    names = masked_keys(documents.column_names)
    return documents if names == documents.column_names else documents.rename_columns(names)


def redaction_note(redacted: Collection[str]) -> str:
    names = masked_keys(sorted(redacted)[:MOST_NAMED]) + ["others"] * (len(redacted) > MOST_NAMED)
    return (
        f"filter.mask_pii redacted the values of fields that are named like credentials: {', '.join(names)}"
    )


def _one_array(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
