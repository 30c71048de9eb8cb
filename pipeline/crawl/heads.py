"""The status line and headers of an answer, read as forgivingly as a browser reads them."""

import re
from typing import NamedTuple

END = re.compile(rb"\n\r?\n")

_STATUS = re.compile(rb"\s*HTTP/(\d(?:\.\d)?) +([1-9]\d\d)(?!\d)", re.IGNORECASE)
_FOLD = re.compile(rb"\r?\n[ \t]+")
_FIELD = re.compile(rb"\n([!-9;-~]++)[ \t]*+:[ \t]*+([^\r\n]*+)")


class Head(NamedTuple):
    status: int
    headers: dict[str, str]  # names in lower case, and the values of a repeated one joined by commas
    raw_headers: list[tuple[bytes, bytes]]
    framing: str  # the one header line that says where the body ends. With none, it ends with the connection
    keeps_alive: bool


def parse(text: bytes) -> Head:
    """Lines that are no header are skipped. A ValueError if it is not HTTP, or its length is ambiguous."""
    if not (start := _STATUS.match(text)):
        raise ValueError("no status line")
    raw_headers = _FIELD.findall(_FOLD.sub(b" ", text) if b"\n " in text or b"\n\t" in text else text)
    headers: dict[str, str] = {}
    for raw_name, raw_value in raw_headers:
        name, value = raw_name.decode().lower(), raw_value.decode("latin-1").rstrip(" \t")
        if name not in headers:
            headers[name] = value
        elif name not in ("location", "retry-after"):  # which are not lists
            headers[name] += f", {value}"
    wish = headers.get("connection", "").lower()
    keeps_alive = "close" not in wish and (start[1] == b"1.1" or "keep-alive" in wish)
    return Head(int(start[2]), headers, raw_headers, _framing(headers), keeps_alive)


def _framing(headers: dict[str, str]) -> str:
    if "chunked" in headers.get("transfer-encoding", "").lower():
        return "Transfer-Encoding: chunked\r\n"
    stated = map(str.strip, headers.get("content-length", "").split(","))
    lengths = {int(length) for length in stated if length.isdecimal()}
    if len(lengths) > 1:
        raise ValueError("several lengths")
    return f"Content-Length: {lengths.pop()}\r\n" if lengths else ""
