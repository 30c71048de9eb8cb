"""The step that applies the quality rules. quality/ holds their measures and limits."""

import pyarrow as pa

from webtext.pipeline.stages.filter.quality.measures import measure
from webtext.pipeline.stages.filter.step import Columns
from webtext.schemas.settings.filter import FilterSettings


class Rules:
    def __init__(self, settings: FilterSettings) -> None:
        self._settings = settings

    def __call__(self, documents: pa.Table) -> Columns:
        languages = documents["language"].to_numpy().astype(str)
        texts = documents["text"]
        measured = measure(texts, languages, self._settings)
        reasons, details = measured.verdicts(self._settings)
        measures = {rule.column: values for rule, values in measured.values.items()}
        verdicts = {"drop": reasons, "detail": details, "measures": measures}
        return verdicts if measured.texts is texts else verdicts | {"text": measured.texts}
