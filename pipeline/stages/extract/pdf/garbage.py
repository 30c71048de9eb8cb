"""Finds text that a font has turned into garbage, because its codes are not those of the letters it draws."""

import re
import unicodedata

import numpy as np

from webtext.pipeline.stages.extract.pdf.spelling import TEX_LIGATURES

MOST_LOST = 0.25  # of a document's text. With more, what is left is not worth keeping either

_LEAST_CHARACTERS = 200  # to judge by
_SAMPLE = 1000
# Each byte as a vowel, a consonant or a blank.
_SOUNDS = bytes(
    ord("v" if byte in b"aeiouyAEIOUY" else "c" if bytes([byte]).isalpha() else " ") for byte in range(256)
)
_UNKNOWN_IN_WORD = re.compile(r"\ufffd(?:(?<=[^\W\d_]{2}\ufffd)|(?=[^\W\d_]{2}))")
# A Latin letter in a Hebrew, Arabic or Indic word: old fonts put those scripts' glyphs at Latin codes.
_MIXED_SCRIPTS = re.compile("[\u0590-\u0dff](?:(?=[A-Za-z])|(?<=[A-Za-z].))")
_LIGATURE_CODES = list(map(ord, TEX_LIGATURES))


def _count(text: bytes, wanted: bytes) -> int:
    return len(text) - len(text.translate(None, wanted))


def blank_unmapped(glyphs: np.ndarray) -> None:
    """Puts U+FFFD for the codes of fonts that name no characters, unless those codes spell words.

    They do in TeX's bitmap fonts, whose codes are ASCII: mostly lower case, with a usual share of vowels.
    """
    if not (is_unmapped := glyphs["is_unmapped"]).any():
        return
    codes = glyphs["code"][is_unmapped]
    lower_case, vowels = (codes >= ord("a")) & (codes <= ord("z")), np.isin(codes, list(b"aeiouy"))
    if len(codes) < 20 or lower_case.mean() < 0.5 or vowels.sum() < 0.3 * lower_case.sum():
        glyphs["code"][is_unmapped] = np.where(np.isin(codes, _LIGATURE_CODES), codes, 0xFFFD)


def is_garbage(paragraph: str) -> bool:
    if unknown := paragraph.count("\ufffd"):
        in_words = len(_UNKNOWN_IN_WORD.findall(paragraph))  # others may be a formula's brackets
        if unknown > max(0.05 * len(paragraph), 2) or in_words > max(0.005 * len(paragraph), 1):
            return True
    if not paragraph.isascii() and len(_MIXED_SCRIPTS.findall(paragraph)) > max(0.03 * len(paragraph), 2):
        return True
    # Code, tables and addresses need not read as words.
    return is_gibberish(paragraph) and not any(mark in paragraph[2:] for mark in ("\n", " | ", "://"))


def is_gibberish(text: str) -> bool:
    """Whether text that is mostly in Latin letters is in no language that uses them.

    Those languages start a syllable at every fourth letter or sooner, and have few words without a vowel.

    >>> is_gibberish("Wkh txlfn eurzq ira mxpsv ryhu wkh odcb grj. " * 5)
    True
    """
    if len(text) < _LEAST_CHARACTERS:
        return False
    text = text[:_SAMPLE]
    sounds = unicodedata.normalize("NFD", text).encode("ascii", "ignore").translate(_SOUNDS)
    letters, syllables = len(sounds) - sounds.count(b" "), sounds.count(b"cv") + sounds.count(b" v")
    if syllables > 0.3 * letters > 0.2 * len(text):  # as nearly all prose has
        return False
    latin = text.encode("latin-1", "ignore")
    visible = len(latin) - latin.count(b" ")
    if len(latin) < 0.9 * len(text):
        return False
    if _count(latin, bytes(range(0xA1, 0x100))) > 0.6 * visible:  # as Cyrillic or Greek is in a Western font
        return True
    if _count(latin, b"!\"#$%&'*+") > 0.25 * visible and len(set(latin)) > 20:  # codes in order of first use
        return True
    words = [word for word in sounds.split() if len(word) > 1]
    if letters < 0.75 * visible or len(words) < 20:
        return False
    without_vowel = sum(b"v" not in word for word in words) / len(words)
    return syllables < (0.3 if without_vowel > 0.2 else 0.23) * letters
