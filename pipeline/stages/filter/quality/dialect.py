"""Tells English in dialect from keywords and boilerplate. All three may lack "the", "and" and "of"."""

import re

LEAST_SHARE = 0.2  # of function words, in running text
FEWEST_RESPELLED = 3  # distinct words
MOST_CHARACTERS = 1 << 14

_STANDARD = """
    a an i me my you your he him his she her it we us our they them is was am are do did got in on at by up
    out so no not but if when what who all as or for from this there the be to of and that have with
"""
_RESPELLED = """
    de da duh di d t th thuh ze tha en n dat thet wid wi wiv wif wit o ob uv ov ter tae tuh fi hab hev hae hav
    ave dis dem dey dere dar dah thar ah ma mah mi yo ye yer ya yuh yu im em wuz wus iz fu fer fur fo frae ef
    wen whut wot ez es nae na jes jist sich git gwine
"""
STANDARD, RESPELLED = frozenset(_STANDARD.split()), frozenset(_RESPELLED.split())
_WORD = re.compile(r"'?\w+(?:'\w+)*'?")
_CONTRACTION = re.compile(r"(?<=\w)'(?:s|se|ll|d|m|re|ve)$|'")
_ELIDED = re.compile(r"\w*(?:[ai]n|l|o)'")  # as in "an'", "singin'" and "ol'"


def is_dialect(text: str) -> bool:
    """Whether it is running text in which several words are spelt as they are spoken.

    >>> is_dialect("Dey's gone down de road, an' I ain't seen 'em"), is_dialect("Is this your shop? Claim it")
    (True, False)
    """
    written = _WORD.findall(text[:MOST_CHARACTERS].lower().replace("’", "'"))
    words = [_CONTRACTION.sub("", word) for word in written]
    respelled = RESPELLED.intersection(words) | {word[:-1] for word in written if _ELIDED.fullmatch(word)}
    function_words = sum(word in STANDARD or word in RESPELLED for word in words)
    return len(respelled) >= FEWEST_RESPELLED and function_words >= LEAST_SHARE * len(words)
