"""C4's line rules."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.stages.filter.quality.statistics import gather
from webtext.schemas.settings.filter import C4Settings

LINES_AT_ONCE = 1 << 16  # a line's statistics are larger than most lines


def remove_lines(texts: pa.Array, is_punctuated: np.ndarray, settings: C4Settings) -> pa.Array:
    """Keeps indentation and paragraph breaks. `is_punctuated` says whose language marks a sentence's end."""
    split = pc.split_pattern(texts, "\n")
    lines, owners = split.flatten(), pc.list_parent_indices(split).to_numpy()
    is_kept, is_blank = np.zeros((2, len(lines)), bool)
    for start in range(0, len(lines), LINES_AT_ONCE):
        some = slice(start, start + LINES_AT_ONCE)
        counts = gather(lines[some]).counts
        is_blank[some] = counts["lines"] == 0
        is_kept[some] = counts["words"] >= settings.min_line_words
        if settings.end_punctuation:
            is_kept[some] &= (counts["punctuated_lines"] > 0) | ~is_punctuated[owners[some]]
    if settings.line_phrases:
        phrases = "|".join(map(re.escape, settings.line_phrases))
        is_kept &= ~np.asarray(pc.match_substring_regex(lines, phrases, ignore_case=True))
    kept = np.flatnonzero(is_kept & ~is_blank)
    # Between two kept lines of a text, the first blank line stays.
    blanks_before = np.cumsum(is_blank)[kept]
    is_break = (np.diff(blanks_before) > 0) & (np.diff(owners[kept]) == 0)
    kept = np.sort(np.concatenate([kept, np.flatnonzero(is_blank)[blanks_before[:-1][is_break]]]))
    offsets = np.searchsorted(owners[kept], np.arange(len(texts) + 1))
    return pc.binary_join(
        pa.LargeListArray.from_arrays(offsets, lines.take(kept)), pa.scalar("\n", texts.type)
    )
