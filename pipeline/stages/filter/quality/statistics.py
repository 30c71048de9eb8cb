"""One pass over each text that counts all that the quality rules ask about. Blank lines count for nothing."""

from functools import cache
from typing import NamedTuple

import numpy as np

from webtext.kernels.compiling import inlined, lean_kernel
from webtext.kernels.hashing import EMPTY, combine, hash_bytes, mix
from webtext.kernels.intrinsics import LANES
from webtext.kernels.strings import Strings, Texts, as_strings
from webtext.kernels.unicode import LETTER, NUMBER, SPACE, UNSPACED, decode_utf8, flags_of
from webtext.pipeline.stages.filter.quality.repetition import REPEATS, Workspace, find_repeats
from webtext.pipeline.stages.filter.quality.segmenting import (
    BLANK,
    BRACKET,
    BULLET,
    COUNTS,
    DOT,
    ELLIPSIS,
    MOST_STOP_WORDS,
    SPACED,
    STOP,
    TABLE_BAR,
    Items,
    append,
    extend_key,
    read_plain_words,
    read_word,
    role_of,
)

MOST_ITEMS = 1 << 20  # repetition is measured on this many words, lines and paragraphs, which bounds memory
WIDEST_LAYOUT = 4  # a line this short with no word, such as "});", never counts as a repeat
LONG_WORD = 12
NEWLINE = ord("\n")
SECTION = "\f"
SECTION_BYTE = ord(SECTION)
# The weight of a first repeat. A restated headline passes, and a text that is all there twice does not.
FIRST_REPEAT_WEIGHT = 0.25
MOST_SPACED_MARKS = 3  # in a row, as in "Viens ! » —". Any more are symbols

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

    With `is_prose`, nothing repeats across a line that starts with SECTION, and FIRST_REPEAT_WEIGHT applies.
    """
    strings = as_strings(texts)
    lists = np.zeros(len(texts), np.int64)
    for row, language in enumerate(STOP_WORDS if languages is not None else (), 1):
        lists[languages == language] = row
    room = min(MOST_ITEMS, int(np.diff(strings.offsets).max(initial=0)) // 2 + LANES)
    items = tuple(Items(np.empty(room, np.uint64), np.zeros(room + 1, np.int64)) for _ in range(3))
    ngrams, lines, paragraphs = (np.zeros((len(texts), n), REPEATS) for n in (longest_ngram, 1, 1))
    found = Statistics(
        np.zeros(len(texts), COUNTS), ngrams, lines, paragraphs, np.zeros(len(texts), np.int64)
    )
    _gather(strings, _stop_word_keys(), lists, short_line, is_prose, items, Workspace.holding(room), found)
    return found


@cache
def _stop_word_keys() -> np.ndarray:
    """A row for no language, and then one for each in STOP_WORDS."""
    keys = np.full((1 + len(STOP_WORDS), MOST_STOP_WORDS), EMPTY)
    for row, words in enumerate(STOP_WORDS.values(), 1):
        for place, word in enumerate(words.split()):
            key = np.uint64(0)
            for width, letter in enumerate(word):
                with np.errstate(over="ignore"):
                    key = extend_key(key, ord(letter), width)
            keys[row, place] = key
    return keys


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
            _find_stop_words(words, words_before, section, stop_words[lists[row]], counts)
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
        weight = FIRST_REPEAT_WEIGHT if is_prose else 1.0
        for kind, repeats in enumerate((found.ngrams, found.lines, found.paragraphs)):
            find_repeats(items[kind], sizes[kind], weight, space, repeats[row])


@inlined
def _find_stop_words(words: Items, first: int, section: np.uint64, keys: np.ndarray, counts: np.void) -> None:
    """Among the words from `first` on. Those that are found already are not looked for."""
    bits, hashes = counts["stop_word_bits"], words.hashes[first : counts["words"]]
    for place in range(MOST_STOP_WORDS):
        if not bits >> place & 1 and keys[place] != EMPTY:
            key, matches = keys[place] ^ section, 0
            for index in range(len(hashes)):
                matches += hashes[index] == key
            bits |= (matches > 0) << place
    counts["stop_word_bits"] = bits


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
    line_width = spaces = roles = sentence_words = lone_marks = 0
    while position < end:
        size, sentence_words = read_plain_words(data, position, end, counts, words, section, sentence_words)
        if size:
            first = first if line_width else position
            line_width = (line_width + spaces if line_width else 0) + size - 1
            position, last = position + size, position + size - 1
            spaces, roles, lone_marks = 1, STOP * (data[np.uint64(last - 1)] == DOT), 0
            if data[np.uint64(last)] == NEWLINE:
                break
            if size > LANES - LONG_WORD or position == end:  # otherwise a word that is not plain is next
                continue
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
            append(words, counts["words"], key ^ section, whole_width + 1)
            counts["words"] += 1
            counts["letter_words"] += flags & LETTER != 0
            counts["word_width"] += width
            sentence_words, roles, lone_marks = sentence_words + 1, ending, 0
        else:  # bullets, a table's bars and punctuation between spaces are no symbols
            lone_marks += 1
            is_punctuation = role_of(code_point) & ending & SPACED and lone_marks <= MOST_SPACED_MARKS
            counts["symbol_words"] += not (is_bullet or ending & TABLE_BAR or is_punctuation)
            roles = roles | ending if ending & ~SPACED == BRACKET else ending
        if roles & STOP and sentence_words > (
            0 if flags & UNSPACED else 1
        ):  # "1." and "Dr." are no sentences
            counts["sentences"] += 1
            sentence_words = 0
        counts["bullet_lines"] += is_bullet
        line_width, last, spaces = line_width + spaces + whole_width, position, 0
        if position < end and data[np.uint64(position)] == BLANK:
            position, spaces = position + 1, 1
    counts["sentences"] += sentence_words > 0
    counts["punctuated_lines"] += roles & STOP != 0
    counts["ellipsis_lines"] += roles & ELLIPSIS != 0
    return position, hash_bytes(data, first, last) ^ section, line_width
