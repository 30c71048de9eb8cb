"""Joins the lines of each paragraph, and the words that were hyphenated at their ends."""

import re
from collections import Counter
from itertools import repeat
from string import punctuation

from webtext.pipeline.stages.extract.pdf.paragraphs import WRAP

_HYPHENS = "-\u2010\xad"
_PUNCTUATION = punctuation + "“”‘’«»„—–…"
_VOCABULARY_CHARACTERS = 1 << 20
_CONJUNCTIONS = ("and", "or", "und", "oder")  # as in "pre- and post-war"
_ADDRESS = re.compile(r"\w@\w|://")
_BROKEN = re.compile(f"[{_HYPHENS}]{WRAP}")
_AFTER_DASH = re.compile(f"{WRAP}(?<=\\S[/–—]{WRAP})")
# Scripts that have no spaces between words: Thai, Lao, Burmese, Khmer, Chinese and Japanese.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u30ff\u3400-\u9fff\uff00-\uff9f]"
_IN_UNSPACED = re.compile(f"{WRAP}(?<={_UNSPACED}{WRAP})(?={_UNSPACED})")


class Vocabulary:
    """A document's own words, which show whether a hyphen at the end of a line belongs to its word."""

    def __init__(self, text: str) -> None:
        self._counts = Counter(
            map(str.strip, text[:_VOCABULARY_CHARACTERS].lower().split(), repeat(_PUNCTUATION))
        )
        self._parts = {part for word in self._counts if "-" in word for part in word.split("-")}

    def shows_hyphen(self, head: str, tail: str) -> bool | None:
        """Whether the document mostly spells the word with one. None if it has the word nowhere else."""
        head, tail = _bare(head), _bare(tail)
        joined, hyphenated = self._counts[head + tail], self._counts[f"{head}-{tail}"]
        return hyphenated > joined if joined or hyphenated else None

    def suggests_hyphen(self, head: str, tail: str) -> bool:
        """
        >>> words = Vocabulary("an open way to read the source")
        >>> [words.suggests_hyphen(*word.split()) for word in ("open source", "read ing", "non English")]
        [True, False, True]
        >>> words.suggests_hyphen("help", "desk@example.org")
        True
        """
        if not (head[-1].isalpha() and tail[0].isalpha()) or tail[0].isupper() != head[-1].isupper():
            return True
        if _ADDRESS.search(head + tail):  # typesetters add no hyphen to one
            return True
        head, tail = _bare(head), _bare(tail)
        first, last = head.rpartition("-")[2], tail.partition("-")[0]
        return len(first) == 1 or (self._is_word(first, 3) and self._is_word(last, 3 if first != head else 4))

    def _is_word(self, word: str, least_letters: int) -> bool:
        return (len(word) > 2 and word in self._parts) or (
            len(word) >= least_letters and word in self._counts
        )


def _bare(word: str) -> str:
    return word.strip(_PUNCTUATION).lower()


def unwrap(text: str) -> str:
    text = _AFTER_DASH.sub("", _IN_UNSPACED.sub("", text))
    if not (breaks := list(_BROKEN.finditer(text))):
        return text.replace(WRAP, " ")
    vocabulary = Vocabulary(_BROKEN.sub("\0", text).replace(WRAP, " "))
    words = [_halves(text, found) for found in breaks]
    shown = [vocabulary.shows_hyphen(*halves) for halves in words]
    # Word processors mostly break a line only at a hyphen that the word has anyway.
    splits_words = shown.count(True) < 3 * shown.count(False) + 3
    joints = []
    for found, (head, tail), has_hyphen in zip(breaks, words, shown, strict=True):
        if not (head and tail) or (tail in _CONJUNCTIONS and has_hyphen is None):
            joints.append("- ")
        elif has_hyphen is None and found[0][0] != "\xad":
            joints.append("-" if not splits_words or vocabulary.suggests_hyphen(head, tail) else "")
        else:
            joints.append("-" if has_hyphen else "")
    remaining = iter(joints)
    return _BROKEN.sub(lambda _: next(remaining), text).replace(WRAP, " ")


def _halves(text: str, found: re.Match[str]) -> tuple[str, str]:
    before, after = text[max(found.start() - 60, 0) : found.start()], text[found.end() : found.end() + 60]
    return re.split(f"[\\s{WRAP}]", before)[-1], re.split(f"[\\s{WRAP}]", after, maxsplit=1)[0]
