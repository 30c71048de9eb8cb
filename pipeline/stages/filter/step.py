"""What a step is, and what is done with its answer. Ours and users' are alike.

A step takes an Arrow table of documents, and returns columns with one value for each:

    text       replaces the text
    drop       the reason why a document goes, or null if it stays
    detail     what the ledger says beside that reason
    measures   a dictionary of numbers, for measures/ alone
    any other  becomes a column of the documents

>>> documents = pa.table({"id": ["a", "b"], "text": ["Why?", "Because."]})
>>> answer = apply("asks", lambda documents: {"asks": [1, 0], "drop": ["a question", None]}, documents)
>>> answer.documents.to_pydict(), answer.reasons.to_pylist()
({'id': ['a', 'b'], 'text': ['Why?', 'Because.'], 'asks': [1, 0]}, ['a question', None])
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.engine.user_code.running import call_on, describe_batch
from webtext.schemas import columns, tables
from webtext.schemas.errors import WebtextError
from webtext.schemas.reasons import KEPT

Columns = dict[str, Any]
Step = Callable[[pa.Table], Mapping[str, Any] | None]

_SETTABLE = {name: tables.DOCUMENTS.field(name) for name in ("text", "language", *tables.DECLARED.names)}
_VERDICT = {name: pa.field(name, pa.string()) for name in ("drop", "detail")}


class Answer(NamedTuple):
    documents: pa.Table  # with the step's columns, the dropped ones among them
    reasons: pa.Array
    details: pa.Array
    measures: dict[str, pa.Array]  # every number that the step gave


def dropping(reason: str, details: Sequence[str | None]) -> Columns:
    """The columns that drop each document that has a detail."""
    column = pa.array(details, pa.string())
    return {"drop": pc.if_else(column.is_valid(), str(reason), None), "detail": column}


def apply(name: str, step: Step, documents: pa.Table) -> Answer:
    """Calls a step, and refuses an answer that is not of the form above."""
    shown = documents.select([column for column in documents.column_names if tables.is_shown(column)])
    returned = call_on(shown, step, f"step {name}")
    try:
        return _answer(name, {} if returned is None else returned, documents)
    except (ValueError, TypeError, pa.ArrowNotImplementedError) as problem:
        raise WebtextError(f"step {name}, on {describe_batch(documents)}, {problem}") from None


def _answer(name: str, returned: Any, documents: pa.Table) -> Answer:
    if not isinstance(returned, Mapping):
        raise ValueError(f"returned a {type(returned).__name__}: return a dictionary of columns")
    verdict = dict.fromkeys(_VERDICT, pa.nulls(len(documents), pa.string()))
    measures = {}
    for key, values in dict(returned.get("measures", {})).items():
        measures[key] = _column(key, values, len(documents), pa.field(key, pa.float32()))[1]
    for key, values in returned.items():
        if key == "measures":
            continue
        if not isinstance(key, str) or not (tables.is_open(key) or key in _SETTABLE or key in _VERDICT):
            raise ValueError(f"returned {key!r}, which is a column of webtext's own: choose another name")
        field, array = _column(key, values, len(documents), _SETTABLE.get(key))
        if key in _VERDICT:
            if key == "drop" and pa.types.is_boolean(array.type):
                array = pc.if_else(array, name, None)
            verdict[key] = array.cast(pa.string())
            continue
        own = documents.schema.field(key) if key in documents.column_names else None
        if own and columns.is_mixed(own) and own.type == field.type:
            field = own
        elif tables.is_open(key) and not columns.is_mixed(field):
            field, array = columns.from_array(key, array)
        if pa.types.is_integer(field.type) or pa.types.is_floating(field.type):
            measures[key] = array
        documents = columns.with_column(documents, field, array)
    if pc.any(pc.is_in(verdict["drop"], pa.array(["", KEPT]))).as_py():
        raise ValueError(f'gave "" or "{KEPT}" as a reason to drop: give None for a document that stays')
    if documents["text"].null_count and documents["text"].filter(verdict["drop"].is_null()).null_count:
        raise ValueError("returned no text for a document that it does not drop")
    return Answer(documents, verdict["drop"], verdict["detail"], measures)


def _column(name: str, values: Any, rows: int, field: pa.Field | None) -> tuple[pa.Field, pa.Array]:
    """From an Arrow or numpy array, a list or the like. In a given field, NaN becomes null."""
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__len__"):
        raise ValueError(f"returned one {type(values).__name__} as {name!r}: give a value for each document")
    if len(values) != rows:
        raise ValueError(f"returned {len(values):,} values of {name!r} for {rows:,} documents")
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    elif not isinstance(values, pa.Array) and getattr(values, "ndim", 0) == 1:
        values = pa.array(values, from_pandas=field is not None)
    elif not isinstance(values, pa.Array):  # a list, or a matrix with a row for each document
        found, values = columns.from_values(name, list(values))
        if not field:
            return found, values
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    field = field or pa.field(name, values.type)
    try:
        return field, values.cast(field.type, safe=False)
    except pa.ArrowException:
        raise ValueError(f"returned {name!r} as {values.type}, where it must be {field.type}") from None
