"""Mends UTF-8 that was read in another charset, such as "cafÃ©", and finds text that is beyond mending."""

import html
import re
from functools import lru_cache

# What UTF-8 turns into in Windows-1252, and most often in Windows-1251 and Mac Roman. One class of characters
# comes first, as that is searched for fastest
_FOLLOWER = "[\x80-¿ŒœŠšŸŽžƒˆ˜–—‘-•…‰‹›€™]"
_SUSPECT = re.compile(
    "[Â-ÅÎ-ÑØÙà-íðвР‚√]"
    f"(?:(?<=[Â-Ù])(?!(?<=[A-ZÇ]Ã)[»”’…]){_FOLLOWER}|(?<=[à-ð])(?![\xa0«»“”’…]{{2}}){_FOLLOWER}{{2}}|(?<=в)Ђ|(?<=Р)[°ѕµ]|(?<=‚)Ä[îôúù]|(?<=√)[©§º∂])"
)
# ftfy is slow, so it gets one stretch of text at a time. Plain ASCII is passed over, and scripts but JSON-LD
_PLAIN_STRETCHES = r"(?:[^<>\n&\x80-\U0010ffff]*+(?:[>\n]|<(?!script\b)))++"
_STRETCH = re.compile(rf"{_PLAIN_STRETCHES}|<script\b(?![^>]*ld\+json)[^<]*|([^<>\n]+)")
_WITH_CONTROL = re.compile(rb"\xc3[\xa2\x83-\x85\xb0]\xc2[\x80-\x9f]")
_ENTITY = re.compile(r"&#?\w+;")


def is_suspect(text: str) -> bool:
    """A quick test, so that ftfy runs on very few texts."""
    return not text.isascii() and bool(_SUSPECT.search(text))


def has_lost_controls(text: str, page: bytes) -> bool:
    """Read as Latin-1, a dash is "â" and two control codes. The page's text then has only the "â"."""
    return any(letter in text for letter in "âÃÄÅð") and bool(_WITH_CONTROL.search(page))


def mend(source: str, *, is_html: bool) -> str:
    """Takes a page and not its text, since extraction drops the control codes that stand for some bytes."""
    import ftfy

    def mended(stretch: re.Match[str]) -> str:
        if not (text := stretch[1]):
            return stretch[0]
        text = _ENTITY.sub(lambda entity: _spelt_out(entity[0]), text) if is_html and "&" in text else text
        return ftfy.fix_encoding(text) if is_suspect(text) else stretch[0]

    return _STRETCH.sub(mended, source)


@lru_cache(1024)
def _spelt_out(entity: str) -> str:
    character = html.unescape(entity)
    return character if len(character) == 1 and not character.isascii() else entity


def is_mostly_undecodable(text: str) -> bool:
    """Whether over half of the characters that are not blanks are U+FFFD."""
    return "\ufffd" in text and 2 * text.count("\ufffd") > len("".join(text.split()))
