"""One pass over each text that counts all that the quality rules ask about. Blank lines count for nothing."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.hashing import combine, hash_bytes, mix
from webtext.kernels.strings import Strings, Texts, as_strings
from webtext.kernels.unicode import LETTER, NUMBER, SPACE, UNSPACED, decode_utf8, flags_of
from webtext.pipeline.stages.filter.quality.repetition import REPEATS, Workspace, find_repeats
from webtext.pipeline.stages.filter.quality.segmenting import (
    BRACKET,
    BULLET,
    COUNTS,
    MOST_STOP_WORDS,
    RULING,
    STOP,
    TRAILS_OFF,
    Items,
    append,
    extend_key,
    read_word,
    role_of,
    stop_word_bit,
)

MOST_ITEMS = 1 << 20  # repetition is measured on this many words, lines and paragraphs, which bounds memory
WIDEST_LAYOUT = 4  # a line this short with no word, such as "});", never counts as a repeat
NEWLINE = ord("\n")
SECTION = "\f"
SECTION_BYTE = ord(SECTION)
SECOND_SAYING = (
    0.25  # so a restated headline or quotation passes, and a text that is all there twice does not
)

# Gopher's list for English. The others allow for inflection, and for scripts where a particle is one sign.
STOP_WORDS = {
    "en": "the be to of and that have with",
    "de": "der die das und ist zu mit von den nicht ein für",
    "es": "el la de que y en los es con por un para",
    "fr": "le la les de et des est que pour dans un à",
    "it": "il la di che e è per con un del non in",
    "nl": "de het een en van is dat op te met voor niet",
    "pt": "o a de que e do da em um para com não",
    "ru": "и в не на что с по как это для к из",
    "ja": "の に は を た が で て と し も る",
    "ko": "이 다 는 의 에 을 를 은 가 고 하 로",
    "zh": "的 是 了 在 和 有 不 这 這 也 之 而",
}


class Statistics(NamedTuple):
    counts: np.ndarray  # COUNTS, by text
    ngrams: np.ndarray  # REPEATS, by text and n - 1
    lines: np.ndarray  # REPEATS, by text and 0
    paragraphs: np.ndarray  # the same
    paragraph_counts: np.ndarray


def gather(
    texts: Texts,
    languages: np.ndarray | None = None,
    *,
    longest_ngram: int = 0,
    short_line: int = 0,
    is_prose: bool = False,
) -> Statistics:
    """`languages` chooses each text's stop words. N-grams take half of the time, so ask only if needed.

    With `is_prose`, nothing repeats across a line that starts with SECTION, and SECOND_SAYING applies.
    """
    strings = as_strings(texts)
    stop_words = np.full((1 + len(STOP_WORDS), MOST_STOP_WORDS), -1)
    lists = np.zeros(len(texts), np.int64)
    for row, (language, words) in enumerate(STOP_WORDS.items() if languages is not None else (), 1):
        keys = [reduce(extend_key, map(ord, word), 0) for word in words.split()]
        stop_words[row, : len(keys)] = keys
        lists[languages == language] = row
    room = min(MOST_ITEMS, int(np.diff(strings.offsets).max(initial=0)) // 2 + 1)
    items = tuple(Items(np.empty(room, np.uint64), np.zeros(room + 1, np.int64)) for _ in range(3))
    ngrams, lines, paragraphs = (np.zeros((len(texts), n), REPEATS) for n in (longest_ngram, 1, 1))
    found = Statistics(
        np.zeros(len(texts), COUNTS), ngrams, lines, paragraphs, np.zeros(len(texts), np.int64)
    )
    _gather(strings, stop_words, lists, short_line, is_prose, items, Workspace.holding(room), found)
    return found


@lean_kernel
def _gather(
    texts: Strings,
    stop_words: np.ndarray,
    lists: np.ndarray,
    short_line: int,
    is_prose: bool,
    items: tuple[Items, ...],
    space: Workspace,
    found: Statistics,
) -> None:
    words, lines, paragraphs = items
    for row in range(len(found.counts)):
        counts = found.counts[row]
        position, end = texts.offsets[row], texts.offsets[row + 1]
        paragraph_count, paragraph_hash, paragraph_width = 0, np.uint64(0), 0
        section = np.uint64(0)  # changes every hash within it
        while position < end:
            words_before = counts["words"]
            if is_prose and texts.data[position] == SECTION_BYTE:
                section = mix(np.uint64(position))
            position, line_hash, width = _read_line(
                texts.data, position, end, stop_words[lists[row]], counts, words, section
            )
            if width:
                is_layout = width <= WIDEST_LAYOUT and counts["words"] == words_before
                append(lines, counts["lines"], mix(np.uint64(position)) if is_layout else line_hash, width)
                counts["lines"] += 1
                counts["short_lines"] += width <= short_line
                paragraph_hash, paragraph_width = combine(paragraph_hash, line_hash), paragraph_width + width
            if paragraph_width and (not width or position >= end):
                append(paragraphs, paragraph_count, paragraph_hash, paragraph_width)
                paragraph_count, paragraph_hash, paragraph_width = paragraph_count + 1, np.uint64(0), 0
        found.paragraph_counts[row] = paragraph_count
        sizes = counts["words"], counts["lines"], paragraph_count
        for kind, repeats in enumerate((found.ngrams, found.lines, found.paragraphs)):
            find_repeats(items[kind], sizes[kind], SECOND_SAYING if is_prose else 1.0, space, repeats[row])


@inlined
def _read_line(
    data: np.ndarray,
    position: int,
    end: int,
    stop_words: np.ndarray,
    counts: np.void,
    words: Items,
    section: np.uint64,
) -> tuple[int, np.uint64, int]:
    """Counts a line. Returns the position after it, and its hash and width without the space around it."""
    first = last = position
    line_width = spaces = roles = open_words = 0
    while position < end:
        code_point, after = decode_utf8(data, position)
        if flags_of(code_point) & SPACE:
            position, spaces = after, 1
            if code_point == NEWLINE:
                break
            continue
        is_bullet = not line_width and role_of(code_point) & BULLET != 0
        if not line_width:
            first, spaces = position, 0
        position, key, flags, width, whole_width, ending = read_word(data, position, end, stop_words, counts)
        if flags & (LETTER | NUMBER):
            append(words, counts["words"], np.uint64(key) ^ section, whole_width + 1)
            counts["words"] += 1
            counts["letter_words"] += flags & LETTER != 0
            counts["word_width"] += width
            counts["stop_word_bits"] |= stop_word_bit(stop_words, key)
            open_words, roles = open_words + 1, ending
        else:  # bullets and a table's bars are layout, not symbols
            counts["symbol_words"] += not (is_bullet or ending & RULING)
            roles = roles | ending if ending == BRACKET else ending
        if roles & STOP and open_words > (0 if flags & UNSPACED else 1):  # "1." and "Dr." are no sentences
            counts["sentences"] += 1
            open_words = 0
        counts["bullet_lines"] += is_bullet
        line_width, last, spaces = line_width + spaces + whole_width, position, 0
    counts["sentences"] += open_words > 0
    counts["punctuated_lines"] += roles & STOP != 0
    counts["ellipsis_lines"] += roles & TRAILS_OFF != 0
    return position, hash_bytes(data, first, last) ^ section, line_width
