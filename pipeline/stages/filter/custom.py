"""The step for a filter in `filter.custom`, which sees one document at a time, as a dictionary."""

import pyarrow as pa

from webtext.pipeline.engine.user_code.running import Loaded
from webtext.pipeline.stages.filter.step import Columns, dropping
from webtext.schemas.errors import WebtextError
from webtext.schemas.reasons.filter import FilterReason


class CustomFilter:
    def __init__(self, function: Loaded) -> None:
        self._function = function

    def __call__(self, documents: pa.Table) -> Columns:
        name, details = self._function.name, []
        for document in documents.to_pylist():
            detail = self._function(document)
            if not (detail is None or (isinstance(detail, str) and detail)):
                raise WebtextError(
                    f"filter {name}, on document {document['id']}, returned {detail!r:.40}: "
                    "return None to keep, or a reason as a string"
                )
            details.append(detail and f"{name}: {detail}")
        return dropping(FilterReason.CUSTOM, details)
