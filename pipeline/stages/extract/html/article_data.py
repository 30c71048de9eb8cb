"""The text that a page gives search engines as JSON-LD. On a page that scripts build, it is all there is."""

import html
import json
import re
from contextlib import suppress

_BODY = re.compile(rb'"articleBody"\s*:\s*("(?:[^"\\]|\\.)*+")', re.DOTALL)
_MARKUP = re.compile(r"</?(?:p|br|div|h\d|li|a|b|i|em|strong|span)\b[^<>]*>", re.IGNORECASE)


def article_body(page: bytes) -> bytes:
    """As HTML, or empty."""
    with suppress(ValueError):
        if found := _BODY.search(page):
            body = json.loads(found[1], strict=False)
            body = html.unescape(body) if "&lt;p" in body else body
            lines = [body] if _MARKUP.search(body) else body.replace("<", "&lt;").splitlines()
            return "".join(f"<p>{line}" for line in lines).encode(errors="replace")
    return b""
