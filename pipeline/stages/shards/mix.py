"""What the training split is made of, as counts for the manifest such as "mix.topic.science"."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

COLUMNS = ("source", "kind", "topic", "language")


def counts(documents: pa.Table, tokens: np.ndarray) -> Counter[str]:
    """The tokens under each label. A document that has none, as one in another language, is "unknown"."""
    found: Counter[str] = Counter()
    for column in (name for name in COLUMNS if name in documents.column_names):
        labels = documents[column].fill_null("unknown").combine_chunks().dictionary_encode()
        totals = np.bincount(labels.indices.to_numpy(), tokens, len(labels.dictionary))
        for label, total in zip(names := labels.dictionary.to_pylist(), totals, strict=True):
            found[f"mix.{column}.{label}"] = int(total)
        if column == "language" and "text" in documents.column_names:
            sizes = np.bincount(labels.indices.to_numpy(), pc.binary_length(documents["text"]).to_numpy())
            found.update(dict(zip((f"mix.bytes.{name}" for name in names), map(int, sizes), strict=True)))
    return found


def tokens_by(column: str, stage_counts: Mapping[str, int]) -> Counter[str]:
    start = f"mix.{column}."
    return +Counter(
        {name[len(start) :]: count for name, count in stage_counts.items() if name.startswith(start)}
    )


def bytes_per_token(stage_counts: Mapping[str, int]) -> dict[str, float]:
    """For each language, from the most tokens to the fewest. End-of-text counts as a token."""
    sizes, tokens = tokens_by("bytes", stage_counts), tokens_by("language", stage_counts)
    return {language: sizes[language] / count for language, count in tokens.most_common() if sizes[language]}
