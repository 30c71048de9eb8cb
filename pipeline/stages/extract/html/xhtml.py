"""XHTML, which an HTML parser misreads: to it, <script/> starts a script that runs to the end of the page."""

import re
from html import escape

_DECLARATION = re.compile(rb"<\?xml|<!DOCTYPE[^>]{0,40}XHTML|w3\.org/1999/xhtml", re.IGNORECASE)
_SELF_CLOSED = re.compile(rb"<(?!br\b)([a-zA-Z][\w:-]*+)((?:\s[^<>]*)?)/>")
_CDATA = re.compile(rb"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)


def is_xhtml(page: bytes) -> bool:
    return bool(_DECLARATION.search(page, 0, 1000))


def as_html(page: bytes) -> bytes:
    """Gives self-closed elements an end tag, and escapes the text of CDATA sections."""
    return _SELF_CLOSED.sub(rb"<\1\2></\1>", _CDATA.sub(_escaped, page))


def _escaped(section: re.Match[bytes]) -> bytes:
    is_within_element = section[0].endswith(b"]]>") and b"</script" not in section[1].lower()
    return escape(section[1].decode(), quote=False).encode() if is_within_element else section[0]
