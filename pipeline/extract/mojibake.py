"""Mends UTF-8 that was read in another charset, such as "cafÃ©", and tells text that is beyond mending."""

import html
import re

# What UTF-8 turns into in Windows-1252, and most often in Windows-1251 and Mac Roman. One class of characters
# comes first, as that is searched for fastest
_FOLLOWER = "[\x80-¿ŒœŠšŸŽžƒˆ˜–—‘-•…‰‹›€™]"
_SUSPECT = re.compile(
    "[Â-ÅÎ-ÑØÙà-íðвР‚√]"
    f"(?:(?<=[Â-Ù])(?!(?<=[A-ZÇ]Ã)[»”’…]){_FOLLOWER}|(?<=[à-ð])(?![\xa0«»“”’…]{{2}}){_FOLLOWER}{{2}}|(?<=в)Ђ|(?<=Р)[°ѕµ]|(?<=‚)Ä[îôúù]|(?<=√)[©§º∂])"
)
_STRETCH = re.compile(r"[^<>\n]+")
_ENTITY = re.compile(r"&#?\w+;")


def is_suspect(text: str) -> bool:
    """A quick look, which spares nearly all texts the mending."""
    return not text.isascii() and bool(_SUSPECT.search(text))


def mend(source: str, *, is_html: bool) -> str:
    """Takes a page and not its text, since extraction drops the control codes that stand for some bytes."""
    import ftfy

    if is_html:
        source = _ENTITY.sub(lambda entity: _spelt_out(entity[0]), source)
    return _STRETCH.sub(lambda each: ftfy.fix_encoding(each[0]) if is_suspect(each[0]) else each[0], source)


def _spelt_out(entity: str) -> str:
    character = html.unescape(entity)
    return character if len(character) == 1 and not character.isascii() else entity


def is_mostly_undecodable(text: str) -> bool:
    """Whether over half of the characters that are not blanks are U+FFFD."""
    return "\ufffd" in text and 2 * text.count("\ufffd") > len("".join(text.split()))
