"""Cloudflare hides all that looks like an e-mail address, package@1.2 too, for its script to restore."""

import re
from html import escape

_ATTRIBUTE = re.compile(rb"""data-cfemail=["']?((?:[0-9a-fA-F]{2})++)[^<>]*>[^<]*</\w+>""")


def with_addresses(html: bytes) -> bytes:
    """Puts each address in the place of the element that hides it."""
    parts: list[bytes] = []
    position = 0
    for found in _ATTRIBUTE.finditer(html):
        key, *hidden = bytes.fromhex(found[1].decode())
        address = bytes(byte ^ key for byte in hidden).decode(errors="replace")
        start = max(html.rfind(b"<", position, found.start()), position)
        parts += html[position:start], escape(address).encode()
        position = found.end()
    return b"".join([*parts, html[position:]])
