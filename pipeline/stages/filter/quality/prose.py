"""Rewrites a text so that Gopher's rules, which were set on prose, judge it fairly.

Code, rows of tables, formulas, the labels over prose and the numbers within it are taken out. All else
stays, so lists, logs and strings of keywords are judged as before. A reference repeats its stock lines under
each name, so each new line of code or row starts a section, and repeats count only within one:

    open(gate)                          SECTION
    Parameters:
    It waits for $t^2$ or 5 seconds.    It waits for or seconds.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.stages.filter.quality.lines import LIST_MARK, Lines, kinds_of
from webtext.pipeline.stages.filter.quality.statistics import SECTION, gather

MOST_CHARACTERS = 1 << 20  # a longer text is judged by its start, which bounds memory
SECTION_BYTES = 1 << 16  # the longer a book, the more of its phrases have come before
# A text has enough prose if its unrepeated words of prose reach three limits: a count, a share of all words,
# and a count for each line with a price. The last keeps shops' lists out.
LEAST_WORDS, LEAST_SHARE, WORDS_PER_PRICE = 50, 0.05, 50

FORMULA = (
    r"\$\$[^$]+\$\$|\\\((?:[^\\\n]|\\[^(\n])*?\\\)|\\\[(?:[^\\\n]|\\[^\[\n])*?\\\]"
    r"|\$(?:[^\s$\d]|[^\s$\d][^$\n]*[^\s$]|\d[^$\n]*[\\^_=+][^$\n]*[^\s$])\$"  # but not "$5 or US$6"
)
MARKUP = r"(?m:^#+ | More\.\.\.$)"  # of Markdown's headings and Doxygen's summaries
NO_LETTERS = r"(\s[^\pL\s…]+)+(\s|$)"
PRICE = r"[$€£¥₹] ?\d|\d ?(?:€|USD|EUR)"


def prose_of(texts: pa.Array, least_words: int = LEAST_WORDS) -> tuple[pa.Array, np.ndarray]:
    """The rewritten texts, and whether each has enough prose to be judged by it."""
    starts = pc.utf8_slice_codeunits(texts, 0, MOST_CHARACTERS)
    split = pc.split_pattern(pc.replace_substring_regex(starts, f"{FORMULA}|{MARKUP}|{SECTION}", ""), "\n")
    lines = Lines(split.flatten(), pc.list_parent_indices(split).to_numpy(), len(texts))
    counts = gather(lines.texts).counts
    kinds = kinds_of(lines, counts)
    prices = lines.total(lines.match(PRICE) & ~kinds.is_prose & ~kinds.is_structure)

    lines = lines.replace(NO_LETTERS, " ", kinds.is_prose).replace(LIST_MARK, "", kinds.has_sentence)
    sentences = gather(lines.joined(kinds.is_prose), longest_ngram=5)
    new_words = sentences.counts["words"] * (1 - sentences.ngrams["share"][:, -1])
    needed = np.maximum(LEAST_SHARE * lines.total(counts["words"]), WORDS_PER_PRICE * prices)
    has_enough = new_words >= needed.clip(max(1, min(least_words, LEAST_WORDS)))

    sizes = pc.binary_length(lines.texts).to_numpy().cumsum()
    spans = (sizes - sizes[np.searchsorted(lines.owners, lines.owners)]) // SECTION_BYTES
    starts_section = kinds.starts_entry | (np.diff(spans, prepend=0) > 0)
    is_out = (kinds.is_structure | kinds.is_label) & ~kinds.is_prose
    lines = lines.replace("^.+", "", is_out & starts_section).replace(
        "^(.*)", f"{SECTION}\\1", starts_section
    )
    return lines.joined(~is_out | starts_section), has_enough
