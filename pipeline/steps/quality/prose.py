"""Rewrites a text so that Gopher's rules, which were set on prose, judge it fairly.

Code, rows of tables, formulas, the labels over prose and the numbers within it are taken out. All else
stays, so lists, logs and strings of keywords are judged as before. A reference repeats its stock lines under
each name, so each new line of code or row starts a section, and repeats count only within one:

    open(gate)                          SECTION
    Parameters:
    It waits for $t^2$ or 5 seconds.    It waits for or seconds.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.pipeline.steps.quality.statistics import SECTION, gather

MOST_CHARACTERS = 1 << 20  # a longer text is judged by its start, which bounds memory
SECTION_BYTES = 1 << 16  # the longer a book, the more of its phrases have come before
LABEL_WORDS = 4
FEWEST_CODE_LINES = 5  # beside this many, lines of bare numbers are what the code prints
LEAST_NEW_CODE = 0.2  # "code" with a smaller share of new lines is the same thing over and over

FORMULA = (
    r"\$\$[^$]+\$\$|\\\([^\n]*?\\\)|\\\[[^\n]*?\\\]"
    r"|\$(?:[^\s$\d]|[^\s$\d][^$\n]*[^\s$]|\d[^$\n]*[\\^_=+][^$\n]*[^\s$])\$"  # but not "$5 or US$6"
)
MARKUP = r"(?m:^#+ | More\.\.\.$)"  # of Markdown's headings and Doxygen's summaries
PRICE = r"[$€£¥₹] ?\d|\d ?(?:€|USD|EUR)"
LINK = r"</?a\b[^>]*>|\]\([^)]*\)|(?:https?://|www\.)\S+"
STOP = r"[.!?。！？।॥؟۔։።။។།]"
ENDS_SENTENCE = rf"{STOP}[\"'”’»)」]?\s*$"
PLAIN_WORDS = r"(?:^|\s)(?:[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{M}'’-]*[,;፡]? ){3}[\p{Ll}\p{Lo}]|[\p{Lo}\p{M}་]{12}"
LIST_MARK = r"^\s*(?:[-*•]|\d+\.) "
CODE = (
    r"[A-Za-z_>]\w*\(|\w \(\)|[A-Za-z]_+[A-Za-z]|\w::\w|\b[a-z]{2,}[A-Z][a-z]|\b[a-z]\w+\.[A-Za-z]\w+\.\w"
    r"|[;{}]\s*$|[\w\])] [-+*:]?= \S|->|</?[a-z]\w*[ >]|\w< ?\w.*>"
    r"|^\s*(?:>>>|\.\.\.(?: |$)|\$ \D|#include|#define|//|/\*|--?[a-z]|```|\"\w+\":)"
)
LOG = (
    r"^.{0,24}\d\d:\d\d:\d\d|\d{4}(?:-\d\d-\d\dT|:)\d\d:\d\d|^\W*(?:DEBUG|INFO|WARN|WARNING|ERROR|FATAL|TRACE)\W"
    r"|^\[ *\d+\.\d+\]|^\s*at [\w$.<>]+ ?\(.*\)|^\s*File \".*\", line \d|^#\d+ +0x"
)


class Prose(NamedTuple):
    texts: pa.Array  # rewritten
    new_words: np.ndarray  # in sentences, apart from those in runs of five that came before
    price_lines: np.ndarray  # outside sentences, code and tables


class Lines(NamedTuple):
    texts: pa.Array
    owners: np.ndarray
    count: int  # of owners

    def match(self, pattern: str) -> np.ndarray:
        return np.asarray(pc.match_substring_regex(self.texts, pattern))

    def replace(self, pattern: str, by: str, where: np.ndarray) -> "Lines":
        changed = pc.replace_substring_regex(self.texts.filter(where), pattern, by)
        return self._replace(texts=pc.replace_with_mask(self.texts, pa.array(where), changed))

    def joined(self, is_kept: np.ndarray) -> pa.Array:
        offsets = np.searchsorted(self.owners[is_kept], np.arange(self.count + 1))
        lists = pa.LargeListArray.from_arrays(offsets, self.texts.filter(is_kept))
        return pc.binary_join(lists, pa.scalar("\n", self.texts.type))


def prose_of(texts: pa.Array) -> Prose:
    starts = pc.utf8_slice_codeunits(texts, 0, MOST_CHARACTERS)
    split = pc.split_pattern(pc.replace_substring_regex(starts, f"{FORMULA}|{MARKUP}|{SECTION}", ""), "\n")
    lines = Lines(split.flatten(), pc.list_parent_indices(split).to_numpy(), len(texts))
    counts = gather(lines.texts).counts
    is_blank, is_log, ends_sentence = counts["lines"] == 0, lines.match(LOG), lines.match(ENDS_SENTENCE)
    has_signs = lines.replace(LINK, "", lines.match(LINK)).match(CODE) & ~ends_sentence
    is_wordy = 2 * counts["letter_words"] >= counts["words"] + counts["symbol_words"]
    is_long = ends_sentence | (counts["word_width"] >= 50)
    is_prose = lines.match(PLAIN_WORDS) & is_wordy & is_long & ~has_signs & ~is_log

    has_code = np.bincount(lines.owners, has_signs & ~is_log, lines.count) >= FEWEST_CODE_LINES
    is_output = (counts["letter_words"] == 0) & has_code[lines.owners]
    is_code = (_code(lines, has_signs, is_blank) | is_output) & ~is_prose
    is_structure = (is_code | _table_rows(lines)) & ~is_log & ~is_blank
    is_new = _is_first(lines) & is_structure
    structure, new = (np.bincount(lines.owners, some, lines.count) for some in (is_structure, is_new))
    is_structure &= (new >= LEAST_NEW_CODE * structure)[lines.owners]
    is_label = (counts["words"] <= LABEL_WORDS) & ~ends_sentence & _precedes(is_prose, is_blank, lines.owners)

    price_lines = np.bincount(lines.owners, lines.match(PRICE) & ~is_prose & ~is_structure, lines.count)

    lines = lines.replace(r"(\s[^\pL\s…]+)+(\s|$)", " ", is_prose)
    lines = lines.replace(LIST_MARK, "", is_prose & ends_sentence)
    sentences = gather(lines.joined(is_prose), longest_ngram=5)
    new_words = sentences.counts["words"] * (1 - sentences.ngrams["share"][:, -1])

    is_out = (is_structure | (is_label & ~is_blank)) & ~is_prose
    sizes = pc.binary_length(lines.texts).to_numpy().cumsum()
    pages = (sizes - sizes[np.searchsorted(lines.owners, lines.owners)]) // SECTION_BYTES
    starts_section = (is_structure & is_new & (counts["letter_words"] > 0)) | (np.diff(pages, prepend=0) > 0)
    lines = lines.replace(r"(?s)^.+", "", is_out & starts_section)
    lines = lines.replace(r"(?s)^(.*)", f"{SECTION}\\1", starts_section)
    return Prose(lines.joined(~is_out | starts_section), new_words, price_lines)


def _code(lines: Lines, has_signs: np.ndarray, is_blank: np.ndarray) -> np.ndarray:
    """Lines with signs of code, and the whole paragraph if those and indented ones make up a third of it."""
    is_indented = lines.match(r"^(?:  |\t)") & ~lines.match(LIST_MARK) & ~is_blank
    paragraphs = np.cumsum(is_blank | (np.diff(lines.owners, prepend=0) > 0))
    signs, like, filled = (
        np.bincount(paragraphs, some) for some in (has_signs, has_signs | is_indented, ~is_blank)
    )
    return has_signs | ((signs > 0) & (3 * like >= filled))[paragraphs]


def _table_rows(lines: Lines) -> np.ndarray:
    """One line with bars is a menu or a title."""
    has_bars = lines.match(r" \| |^\||\S\t\S")
    is_pair = has_bars[1:] & has_bars[:-1] & (np.diff(lines.owners) == 0)
    return np.append(is_pair, False) | np.insert(is_pair, 0, False)


def _is_first(lines: Lines) -> np.ndarray:
    """Whether a line has not come before in its text."""
    keys = lines.owners * len(lines.texts) + lines.texts.dictionary_encode().indices.to_numpy()
    is_first = np.zeros(len(keys), bool)
    is_first[np.unique(keys, return_index=True)[1]] = True
    return is_first


def _precedes(is_wanted: np.ndarray, is_blank: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Whether the next line of the same text that is not blank is a wanted one."""
    filled, precedes = np.flatnonzero(~is_blank), np.zeros(len(owners), bool)
    precedes[filled[:-1]] = is_wanted[filled[1:]] & (np.diff(owners[filled]) == 0)
    return precedes
