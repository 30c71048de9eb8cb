"""Undoes what typesetting does to characters: ligatures, loose accents and superscripts."""

import re
import unicodedata

from webtext.pipeline.stages.extract.pdf.lines import OVERLAID, RAISED
from webtext.pipeline.stages.extract.pdf.paragraphs import WRAP

TEX_LIGATURES = dict(
    zip("\x0b\x0c\r\x0e\x0f\x1b\x1c\x1d\x1e\x1f", ["ff", "fi", "fl", "ffi", "ffl"] * 2, strict=True)
)
_TEX_MARKS = {"\x10": "“", "\x11": "”", "\x15": "–", "\x16": "—"}  # of its bitmap fonts, like the ligatures
_ACCENTS = dict(
    zip(
        "`¨¯´¸ˆˇ˘˙˚˛˜˝",
        "\u0300\u0308\u0304\u0301\u0327\u0302\u030c\u0306\u0307\u030a\u0328\u0303\u030b",
        strict=True,
    )
)
_SUPERSCRIPTS = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻", RAISED)
_RAISED_RUN = re.compile(f"{RAISED}.(?:{RAISED}.)*")
_RAISED_NUMBER = re.compile(r"[-−+\d,–]+")
_ACCENTED = re.compile(f"(.){RAISED}?{OVERLAID}{RAISED}?(.)")
# Controls, private use, presentation forms, and the Kangxi radicals that fonts give for some ideographs.
_ODD = re.compile(
    "[\0-\t\x0b-\x1f\x7f-\x9f\xad\u2f00-\u2fd5\ue000-\uf8ff\ufb00-\ufdcf\ufe70-\ufeff\ufffe\uffff]"
)
_IN_WORD = re.compile(r".[a-z]{2}|(?<=[A-Za-z][a-z]).|(?<=[A-Za-z]).[a-z]", re.DOTALL)
_DASH_IN_WORD = re.compile("−(?=−?[A-Za-z]|−)")  # groff sets options and compound names with a minus sign
_STRAY = re.compile(r"\ufffd(?<![^\W\d_]\ufffd)\ufffd*+(?![^\W\d_]) ?")


def mend_glyphs(text: str) -> str:
    """Leaves U+FFFD for each glyph that stands for no character."""
    text = _ODD.sub(_plain, _DASH_IN_WORD.sub("-", text.replace("\rc ", "© ")))
    if OVERLAID in text:
        text = _ACCENTED.sub(_composed, text).replace(OVERLAID, "")
    return _RAISED_RUN.sub(_superscript, text).replace(RAISED, "").replace("ˆ", "^").replace("˜", "~")


def without_strays(text: str) -> str:
    """Drops an unknown glyph that stands alone, such as an ornament. Within a word it shows a lost letter."""
    return _STRAY.sub("", text)


def _plain(found: re.Match[str]) -> str:
    glyph, text, place = found[0], found.string, found.start()
    if glyph in TEX_LIGATURES:
        is_in_word = _IN_WORD.match(text, place)
        return TEX_LIGATURES[glyph] if is_in_word else "\ufffd"
    if glyph == "\xad":
        return glyph if text[place + 1 : place + 2] == WRAP else "-"  # it is drawn, so it is a hyphen
    plain = unicodedata.normalize("NFKC", glyph)
    return plain if plain != glyph else _TEX_MARKS.get(glyph, "\ufffd")


def _composed(found: re.Match[str]) -> str:
    accent, letter = found.groups() if found[1] in _ACCENTS else found.groups()[::-1]
    if accent not in _ACCENTS or not letter.isalpha():
        return found[1] + found[2]
    return unicodedata.normalize("NFC", letter.replace("ı", "i") + _ACCENTS[accent])


def _superscript(run: re.Match[str]) -> str:
    """Flat digits would turn 10² into 102."""
    return run[0].translate(_SUPERSCRIPTS) if _RAISED_NUMBER.fullmatch(run[0][1::2]) else run[0]
