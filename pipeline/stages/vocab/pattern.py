"""Chooses the pattern for `vocab.pattern = "auto"`.

GPT-2's pattern does not count a combining mark as a letter, so it cuts Hindi, Tamil or Thai at every vowel
sign. o200k's keeps such words whole.
"""

import numpy as np
import pyarrow as pa

from webtext.schemas import tables
from webtext.schemas.settings.vocab import AUTO, VocabSettings
from webtext.tokenizer import patterns

BYTES_PER_MARK = 40  # a document with fewer bytes per combining mark is "marked". Hindi has 8, and Thai 15
MARKED_THRESHOLD = 0.05  # the share of marked text, in bytes, from which o200k is chosen


def marked_bytes(documents: pa.Table) -> int:
    """The size of those documents whose words hold combining marks."""
    sizes = documents[tables.BYTES].to_numpy()
    return int(np.sum(sizes, where=documents[tables.MARKS].to_numpy() * BYTES_PER_MARK > sizes))


def name_for(settings: VocabSettings, marked_share: float) -> str:
    if settings.pattern != AUTO:
        return settings.pattern
    return "o200k" if marked_share >= MARKED_THRESHOLD else "gpt2"


def pattern_for(settings: VocabSettings, marked_share: float = 0) -> patterns.Pattern:
    return patterns.choose(name_for(settings, marked_share), settings.max_digits)


def warning(settings: VocabSettings, marked_share: float) -> str | None:
    cuts_at_marks = pattern_for(settings, marked_share).family in (patterns.GPT2, patterns.CL100K)
    if marked_share < MARKED_THRESHOLD or not cuts_at_marks:
        return None
    return (
        f"vocab.pattern cuts words at vowel signs and other combining marks, as in {marked_share:.0%} of "
        'this text, which so takes many more tokens: set vocab.pattern to "auto" or "o200k"'
    )
