"""What the training split is made of, as counts for the manifest such as "mix.topic.science"."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

COLUMNS = ("source", "kind", "topic")


def counts(documents: pa.Table, tokens: np.ndarray) -> Counter[str]:
    """The tokens under each label. A document that has none, as one in another language, is "unknown"."""
    found: Counter[str] = Counter()
    for column in (name for name in COLUMNS if name in documents.column_names):
        labels = documents[column].fill_null("unknown").combine_chunks().dictionary_encode()
        totals = np.bincount(labels.indices.to_numpy(), tokens, len(labels.dictionary))
        for label, total in zip(labels.dictionary.to_pylist(), totals, strict=True):
            found[f"mix.{column}.{label}"] = int(total)
    return found


def tokens_by(column: str, stage_counts: Mapping[str, int]) -> Counter[str]:
    start = f"mix.{column}."
    return +Counter(
        {name[len(start) :]: count for name, count in stage_counts.items() if name.startswith(start)}
    )
