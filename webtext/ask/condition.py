"""`--where`: a condition on published documents, which means what `select.where` does."""

import numpy as np
import pyarrow as pa

from webtext.pipeline.common.counts import sites, text_counts
from webtext.pipeline.corpus.dataset import Dataset
from webtext.pipeline.io.readers.parquet import open_parquet
from webtext.pipeline.stages.select import attributes, comparisons
from webtext.pipeline.stages.select.expressions import Expression, column_named
from webtext.pipeline.stages.select.rules import training_splits
from webtext.schemas import configuration, tables
from webtext.schemas.errors import UsageError

# Columns that text/ does not hold, each with the columns and the function that it is computed from.
_DERIVED = {
    "site": (attributes.URLS, sites),
    "words": (("text",), lambda rows: text_counts(rows["text"])[tables.WORDS]),
}


class Condition:
    def __init__(self, sql: str, dataset: Dataset) -> None:
        """Refuses one that names an unknown column, or that can never match."""
        if not sql.strip():  # as from an unset variable: asking about every document would be costly
            raise UsageError("--where is empty: give a condition, or leave it out")
        self._expression = expression = Expression("--where", sql)
        with open_parquet(dataset.path(dataset.require("text")[0])) as file:
            stored = file.schema_arrow
        derived = [name for name in _DERIVED if not column_named(name, stored)]
        schema = pa.schema([*stored, *map(attributes.DERIVED.field, derived)])
        if missing := expression.missing(schema):
            raise expression.fault(f"there is no column `{missing[0]}`, only {', '.join(schema.names)}")
        settings = configuration.from_published(dataset.manifest.settings)
        rules = training_splits(settings, {entry.source for entry in dataset.manifest.inputs})[0].rules
        comparisons.check(expression, schema, rules, any(rule.is_masked for rule in rules))
        names = expression.columns(schema)
        self._derived = [name for name in names if name in derived]
        self.columns = {*names, *(each for name in self._derived for each in _DERIVED[name][0])}

    def truths(self, rows: pa.Table) -> np.ndarray:
        """`rows` has those of `columns` that text/ holds."""
        for name in self._derived:
            rows = rows.append_column(name, _DERIVED[name][1](rows))
        return self._expression.truths(rows)
