"""Reads the TeX of a formula that is shown as a picture, from its `alt` or from its address."""

import re
from urllib.parse import unquote, unquote_plus

from selectolax.lexbor import LexborNode

from webtext.pipeline.stages.extract.html.formulas.tex import has_words, is_tex
from webtext.pipeline.stages.extract.html.nodes import classes_of

_CLASS = re.compile(r"(?<![^ -])(?:latex|math|tex|formula(?:Inl|Dsp))(?![^ -])")
_HINT = re.compile(r"(?<![a-z])(?:(?:la|mime|math)tex|math|equation|formula)s?(?![a-z])|cht=tx", re.I)
# Services that draw TeX take it as one field of the query, or as all the rest of the address
_IN_FIELD = re.compile(r"(?:[?&](?:latex|tex|math|formula)|\bmath\.[\w.]+/?\?(?:from|inline)|&chl)=([^&]+)")
_AS_REST = re.compile(
    r"(?:codecogs\.com/[\w.]+\?|tex\.(?:cgi|exe)\?|(?:upmath\.me|s2cms\.ru)/(?:svg|png)/)(.+)", re.S
)
_DRAWING_OPTIONS = re.compile(
    r"(?:\s*\\(?:(?:dpi|bg|fn)(?:\{\w+\}|_[a-z]+)|(?:inline|tiny|small|large|huge)\b))*", re.IGNORECASE
)


def read_picture(picture: LexborNode) -> str:
    """The TeX, or "" if the picture is no formula."""
    attributes = picture.attributes
    alt = (attributes.get("alt") or "").strip()
    address = attributes.get("data-src") or attributes.get("src") or ""
    if is_tex(alt):
        return alt
    if tex := _tex_in(address):
        return tex
    if _CLASS.search(classes_of(picture)):
        return "" if re.match(r"[A-Za-z]{3,} [a-z]{2,} [a-z]{2,}", alt) else alt
    is_hinted = _HINT.search(f"{classes_of(picture)} {classes_of(picture.parent)} {address}")
    return alt if is_hinted and not has_words(alt) and not re.fullmatch(r"[A-Za-z]{4,}", alt) else ""


def _tex_in(address: str) -> str:
    if found := _AS_REST.search(address):
        tex = unquote(found[1]).replace("&space;", " ").replace("&plus;", "+")
    elif (found := _IN_FIELD.search(address)) and _HINT.search(address):
        tex = unquote_plus(found[1])
    else:
        return ""
    return _DRAWING_OPTIONS.sub("", tex, count=1).strip()
