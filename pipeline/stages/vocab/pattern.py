"""Chooses the pattern for `vocab.pattern = "auto"`.

GPT-2's pattern does not count a combining mark as a letter, so it cuts Hindi, Tamil or Thai at every vowel
sign. o200k's keeps such words whole.
"""

import numpy as np
import pyarrow as pa

from webtext.schemas import tables
from webtext.schemas.settings.vocab import AUTO, VocabSettings
from webtext.tokenizer import patterns

MARKED_THRESHOLD = 0.05  # the share of marked text, in bytes, from which o200k is chosen


def marked_bytes(documents: pa.Table) -> int:
    """The size of those documents whose words hold combining marks."""
    sizes = documents[tables.BYTES].to_numpy()
    return int(np.sum(sizes, where=documents[tables.MARKS].to_numpy() * patterns.BYTES_PER_MARK > sizes))


def name_for(settings: VocabSettings, marked_share: float) -> str:
    if settings.pattern != AUTO:
        return settings.pattern
    return "o200k" if marked_share >= MARKED_THRESHOLD else "gpt2"


def pattern_for(settings: VocabSettings, marked_share: float = 0) -> patterns.Pattern:
    return patterns.choose(name_for(settings, marked_share), settings.max_digits)


def warning(settings: VocabSettings, marked_share: float) -> str | None:
    if marked_share < MARKED_THRESHOLD or not pattern_for(settings, marked_share).cuts_at_marks:
        return None
    return (
        f"vocab.pattern cuts words at vowel signs and other combining marks, as in {marked_share:.0%} of "
        'this text, which so takes many more tokens: set vocab.pattern to "auto" or "o200k"'
    )
