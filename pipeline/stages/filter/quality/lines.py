"""Tells prose from code, tables, labels and logs, line by line. Text carries no markers for these."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

LONG_LINE = 50  # letters. A line this long needs no full stop to be prose
LABEL_WORDS = 4
FEWEST_CODE_LINES = 5  # beside this many, lines that are mostly numbers are what the code prints
# Code and tables are spared only if this share of their lines is distinct, or else this many lines.
LEAST_NEW_CODE, ENOUGH_NEW_CODE = 0.2, 40

# RE2's \W takes every letter beyond ASCII for a sign. These ranges do not, and are far quicker than \PL.
_SIGNS = (
    r"\x00-/:-@\[-^`{-\x{BF}×÷،؛؟۔।॥\x{2000}-\x{2BFF}\x{3000}-\x{3004}\x{3008}-\x{3020}\x{FE00}-\x{FE6F}"
    r"\x{FEFF}-\x{FF0F}\x{FF1A}-\x{FF20}\x{FF5B}-\x{FF65}\x{1F000}-\x{1FAFF}"
)
NOT_WORD, WORD = f"[{_SIGNS}]", f"[^{_SIGNS}]"
LINK = r"</?a\b[^<>]*>|\]\([^()]*\)|(?:https?://|www\.)\S+"
STOP = r"[.!?。！？।॥؟۔։።။។།]"
ENDS_SENTENCE = rf"{STOP}[\"'”’»)」]?\s*$"
STOPS_WITHIN = rf"[^\s\d]{{2}}{STOP} |。"
# Small letters, and scripts without case. Whole ranges, since \p{Ll} makes the search thirty times slower.
SMALL = r"a-z\x{DF}-\x{390}\x{3AC}-\x{3FF}\x{430}-\x{1FFF}\x{3040}-\x{D7FF}"
UNSPACED = r"\x{900}-\x{1DFF}\x{3040}-\x{D7FF}"
PLAIN_WORDS = rf"(?:^|\s)(?:[{SMALL}][{SMALL}'’-]*[,;]? ){{3}}[{SMALL}]|[{UNSPACED}]{{12}}"
LIST_MARK = r"^\s*(?:[-*•]|\d+\.) "
FIELD = r"^[A-Z][a-z]+(?: [A-Za-z]+){0,2}:(?: [A-Za-z]+){1,3}$|^[.*·⁂ ]{1,5}$"  # "Type: String", "* * *"
CODE = (
    r"[A-Za-z_>]\w*\(|\w \(\)|[A-Za-z]_+[A-Za-z]|\w::\w|\b[a-z]{2,}[A-Z][a-z]|\b[a-z]\w+\.[A-Za-z]\w+\.\w"
    r"|[;{}]\s*$|[\w\])] (?:[-+*:]?=|<-) \S|->|</?[a-z]\w*[ >]|\w< ?\w.*>"
    r"|^\s*(?:>>>|R> |\.\.\.(?: |$)|\$ \D|#include|#define|//|/\*|--?[a-z]|```|\"\w+\":)"
)
LOG = (
    r"^.{0,24}\d\d:\d\d:\d\d|\d{4}(?:-\d\d-\d\dT|:)\d\d:\d\d"
    rf"|^{NOT_WORD}*(?:DEBUG|INFO|WARN|WARNING|ERROR|FATAL|TRACE){NOT_WORD}"
    r"|^\[ *\d+\.\d+\]|^\s*at [\w$.<>]+ ?\(.*\)|^\s*File \".*\", line \d|^#\d+ +0x"
    r"| in /\S+ on line \d+$"
)


class Lines(NamedTuple):
    """The lines of many texts. `owners` gives the row of each line's text."""

    texts: pa.Array
    owners: np.ndarray
    owner_count: int

    def match(self, pattern: str) -> np.ndarray:
        return np.asarray(pc.match_substring_regex(self.texts, pattern))

    def replace(self, pattern: str, by: str, where: np.ndarray) -> "Lines":
        changed = pc.replace_substring_regex(self.texts.filter(where), pattern, by)
        return self._replace(texts=pc.replace_with_mask(self.texts, pa.array(where), changed))

    def total(self, amounts: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, amounts, self.owner_count)

    def joined(self, is_kept: np.ndarray) -> pa.Array:
        offsets = np.searchsorted(self.owners[is_kept], np.arange(self.owner_count + 1))
        lists = pa.LargeListArray.from_arrays(offsets, self.texts.filter(is_kept))
        return pc.binary_join(lists, pa.scalar("\n", self.texts.type))


class Kinds(NamedTuple):
    is_prose: np.ndarray
    has_sentence: np.ndarray  # prose in which a sentence ends
    is_structure: np.ndarray  # code, or a table's row. A row may be prose too
    starts_entry: np.ndarray  # such a line with a word, where it first occurs
    is_label: np.ndarray  # a few words over prose, a field of a reference, or a divider


def kinds_of(lines: Lines, counts: np.ndarray) -> Kinds:
    """`counts` are each line's statistics. A line of a log is of no kind, whatever it looks like."""
    is_blank, has_letters = counts["lines"] == 0, counts["letter_words"] > 0
    is_log, has_stop = lines.match(LOG) & (counts["letter_words"] > 1), lines.match(ENDS_SENTENCE)
    has_signs = lines.replace(LINK, "", lines.match(LINK)).match(CODE) & ~has_stop
    is_wordy = 2 * counts["letter_words"] >= counts["words"] + counts["symbol_words"]
    is_long = has_stop | (counts["word_width"] >= LONG_LINE)
    is_prose = lines.match(PLAIN_WORDS) & is_wordy & is_long & ~has_signs & ~is_log

    is_output = (~has_letters | ~is_wordy) & (lines.total(has_signs & ~is_log) >= FEWEST_CODE_LINES)[
        lines.owners
    ]
    is_code = (_code(lines, has_signs, is_blank) | is_output) & ~is_prose
    is_structure = (is_code | _table_rows(lines)) & ~is_log & ~is_blank
    is_new = is_structure & _is_first(lines)
    needed = np.minimum(LEAST_NEW_CODE * lines.total(is_structure), ENOUGH_NEW_CODE)
    is_structure &= (lines.total(is_new) >= needed)[lines.owners]
    is_label = (counts["words"] <= LABEL_WORDS) & ~has_stop & _precedes(is_prose, is_blank, lines.owners)
    is_label |= lines.match(FIELD) & ~is_log
    has_sentence = is_prose & (has_stop | lines.match(STOPS_WITHIN))
    return Kinds(is_prose, has_sentence, is_structure, is_structure & is_new & has_letters, is_label)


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
