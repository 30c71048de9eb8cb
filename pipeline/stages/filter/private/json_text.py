"""Finds and replaces the strings in JSON text, and leaves every other byte as it is.

It reads tokens and builds no tree, so any depth will do, and so will JSON that is cut short and a dictionary
as Python prints it.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from webtext.pipeline.stages.filter.private.credentials import NAME_MEMBERS, VALUE_MEMBER, names_credential

_TOKEN = re.compile(
    r"""(?P<quote>"|(?<!\w)')(?P<body>(?:[^"'\\]++|\\.?|(?!(?P=quote))["'])*+)"""
    r"""(?P=quote)?(?P<colon>\s*+:)?|[\[\]{}]""",
    re.DOTALL,
)


class String(NamedTuple):
    start: int  # of what lies between its quotes
    end: int
    value: str
    key_of: int | None  # for a key, where its object starts
    credential: str | None  # for a value, the name of the credential that it lies under


@dataclass
class _Container:
    start: int
    credential: str | None  # which all of it lies under
    key: str = ""  # the latest
    name: str = ""  # its member "name" or "key"


def strings_in(text: str, credential: str | None = None) -> Iterator[String]:
    """`credential` is the name that the whole text lies under, if that is a credential's.

    >>> [(each.value, each.credential) for each in strings_in('{"cookie": ["a=1"], "n": "b"}')]
    [('cookie', None), ('a=1', 'cookie'), ('n', None), ('b', None)]
    """
    nesting = [_Container(-1, credential)]
    for token in _TOKEN.finditer(text):
        inner = nesting[-1]
        field = inner.name if inner.key.lower() == VALUE_MEMBER else inner.key
        credential = field if names_credential(field) else inner.credential
        if token["colon"]:
            inner.key = _decoded(token["body"])
            yield String(*token.span("body"), inner.key, inner.start, None)
        elif token["quote"]:
            value = _decoded(token["body"])
            if inner.key.lower() in NAME_MEMBERS:
                inner.name = value
            yield String(*token.span("body"), value, None, credential)
        elif token[0] in "[{":
            nesting.append(_Container(token.start(), credential))
        elif len(nesting) > 1:
            nesting.pop()


def replaced(text: str, changes: Iterable[tuple[String, str]]) -> str:
    """The text with new values for some of its strings, which come in order."""
    pieces: list[str] = []
    copied = 0
    for string, value in changes:
        was_decoded = string.value != text[string.start : string.end]
        body = msgspec.json.encode(value).decode()[1:-1] if was_decoded else value
        pieces += text[copied : string.start], body
        copied = string.end
    return "".join([*pieces, text[copied:]])


def _decoded(body: str) -> str:
    """With an escape that JSON lacks, it stays as written."""
    if "\\" in body:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(f'"{body}"')
    return body
