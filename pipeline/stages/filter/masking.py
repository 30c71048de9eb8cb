"""The step that masks what is private, in the text and in every string that came with it."""

from collections.abc import Callable
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.common.url_secrets import mask_secrets
from webtext.pipeline.stages.filter.private_data import mask
from webtext.pipeline.stages.filter.step import Columns
from webtext.schemas import tables
from webtext.schemas.columns import is_json

LINK = r"^\s*(?i:https?://|www\.|/)\S+\s*$"


def mask_private_data(documents: pa.Table) -> Columns:
    masked = {"text": mask(documents["text"])}
    for field in documents.schema:
        is_carried = tables.is_open(field.name) or field.name in tables.DECLARED.names
        if is_carried and not pa.types.is_primitive(field.type):
            column = documents[field.name].combine_chunks()
            masked[field.name] = _mask_json(column) if is_json(field) else _mask_strings(column)
    return masked


def _mask_strings(values: pa.Array) -> pa.Array:
    """The same array with its strings masked, however deep they lie."""
    kind = values.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return _mask_field(values) if values.null_count < len(values) else values
    if pa.types.is_struct(kind) and kind.num_fields:
        members = [_mask_strings(values.field(index)) for index in range(kind.num_fields)]
        return pa.StructArray.from_arrays(members, fields=list(kind), mask=values.is_null())
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):  # a map is a list too
        buffers, items = values.buffers()[: kind.num_buffers], [_mask_strings(values.values)]
        return pa.Array.from_buffers(kind, len(values), buffers, offset=values.offset, children=items)
    return values


def _mask_field(values: pa.Array) -> pa.Array:
    """As the text is masked. A link is also masked as the `url` column is, which hides more."""
    is_link = pc.match_substring_regex(values, LINK).fill_null(False)
    if is_link.true_count:
        values = pc.replace_with_mask(values, is_link, mask_secrets(values.filter(is_link)))
    return mask(values)


def _mask_json(texts: pa.Array) -> pa.Array:
    """Masks the strings inside, since a stand-in could break an escape in the JSON text itself."""
    values = [text and msgspec.json.decode(text) for text in texts.to_pylist()]
    strings: list[str] = []
    _replace_strings(values, strings.append)
    masked = iter(_mask_strings(pa.array(strings, pa.string())).to_pylist())
    values = _replace_strings(values, lambda _: next(masked))
    return pa.array([None if value is None else msgspec.json.encode(value) for value in values], pa.string())


def _replace_strings(value: Any, replace: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {replace(key): _replace_strings(item, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_strings(item, replace) for item in value]
    return replace(value) if isinstance(value, str) else value
