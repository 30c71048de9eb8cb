"""Which shared n-grams show that a text holds a benchmark's item."""

import string

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.kernels.strings import Strings, as_arrow, as_strings
from webtext.pipeline.common.matching.ngrams import hash_ngrams
from webtext.pipeline.common.matching.words import Hashes, hash_words

FEWEST_WORDS = 3  # that are not numbers, in an n-gram that counts
_DIGITS = "[0-9٠-٩۰-۹०-९０-９]+"
_COMMON_SEQUENCES = (
    " ".join(string.ascii_lowercase),
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    " seventeen eighteen nineteen twenty",
)

_LETTER, _CAPITAL = "[A-Ja-jА-Еа-еＡ-Ｊ]", "[A-JА-ЕＡ-Ｊ]"
_NAME = rf"(?:{_LETTER}|[0-9]|10|(?i:i{{2,3}}|i[vx]|vi{{0,3}}|x))"
_CHOICE = "(?i:option|choice|answer|alternative|response)"
_DASH = r"[ \t]?[-–—|][ \t]"
_CIRCLED = "[①-⑳⑴-⒇⒜-ⓩ❶-❿]"
_LABEL = "|".join(
    (
        rf"{_CHOICE}[ _#(\[]*(?:{_NAME}|(?i:one|two|three|four|five))\b",  # Choice 1
        rf"{_NAME}(?:[)\]）、．：]|[.:](?:\s|$|\*))",  # (i), 1) and b.
        rf"{_CAPITAL}(?:\.|{_DASH})",
        rf"(?i:(?:answer |possible )?){_CHOICE}(?i:s)(?::|\**\n)",  # their heading
        _CIRCLED,
    )
)
# In order, each pattern and its replacement.
_LABELS = (
    # A bare "A" is a label only before "B", and "1" before "2".
    (r"(?m)^([\s*|-]*)[A1][ \t](.*\n[\s*|-]*)[B2][ \t]", r"\1\2"),
    (r"(?m)^[ \t*|-]*[C-J3-5][ \t]", " "),
    (rf"(?:^|[\s(\[（？。?*])(?:[\s(*]*(?:{_LABEL}))+|{_CIRCLED}", " "),
    # Within a line, "2 - " is a label before a word, and not before the "1" or "x" of a subtraction.
    (rf"(?m)^[ \t|]*{_NAME}{_DASH}|[ \t]{_NAME}{_DASH}(\pL\pL|(?i:a) \pL)", r" \1"),
)


def without_labels(texts: pa.Array) -> pa.Array:
    r"""Without the letters or numbers of a question's choices, which pages add, change and leave out.

    >>> without_labels(pa.array(["Which?\nA. a cat\n(b) a dog 3) 4.5"]))[0].as_py().split()
    ['Which', 'a', 'cat', 'a', 'dog', '4.5']
    """
    for pattern, replacement in _LABELS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def distinctive_ngrams(fields: Strings, bounds: list[int], length: int) -> np.ndarray:
    """The n-grams of each run of fields between `bounds`, but not those that any page may hold.

    These are the alphabet, counting, and numbers with hardly a word. A run's first n-gram needs just one
    word, so that "Sort: 83, 12, 977, ..." is still found.
    """
    words = hash_words(fields)
    ngrams = hash_ngrams(Hashes(words.values, words.offsets[bounds]), length)
    zeroed = pc.replace_substring_regex(as_arrow(fields, pa.large_string()), _DIGITS, "0")
    is_word = hash_words(as_strings(zeroed)).values != hash_words(as_strings(["0"])).values[0]
    words_before = np.append(0, is_word.cumsum(dtype=np.int32))
    # A run's last n-gram ends with its last word, and each other one a word before the next.
    shifts = words.offsets[bounds][1:] - ngrams.offsets[1:]
    ends = np.arange(1, len(ngrams.values) + 1) + np.repeat(shifts, np.diff(ngrams.offsets))
    counts = words_before[ends] - words_before[ends - length]
    is_distinctive = counts >= FEWEST_WORDS
    firsts = ngrams.offsets[:-1][np.diff(ngrams.offsets) > 0]
    is_distinctive[firsts] |= counts[firsts] > 0
    common = hash_ngrams(hash_words(as_strings(_COMMON_SEQUENCES)), length).values
    return ngrams.values[is_distinctive & np.isin(ngrams.values, common, invert=True)]
